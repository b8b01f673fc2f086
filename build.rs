//! Lists the files of `cpus/`, and orders the functions of the released program.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    list_cpus()?;
    order_functions()
}

/// With this list, adding a CPU takes a data file and no code.
fn list_cpus() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=cpus");
    let mut names = Vec::new();
    for entry in fs::read_dir("cpus")? {
        let file = entry?.file_name();
        names.extend(
            file.to_string_lossy()
                .strip_suffix(".toml")
                .map(str::to_owned),
        );
    }
    names.sort();
    let rows = names.iter().map(|name| {
        format!(
            r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cpus/{name}.toml"))),"#
        )
    });
    let list = format!("&[{}]", rows.collect::<String>());
    fs::write(Path::new(&env::var("OUT_DIR")?).join("cpus.rs"), list)?;
    Ok(())
}

/// Rust's own linkers read the script. mold and gold cannot, so whoever chooses a linker goes without.
fn order_functions() -> Result<(), Box<dyn Error>> {
    const SCRIPT: &str = "packaging/function-order.ld";
    println!("cargo::rerun-if-changed={SCRIPT}");
    // `mold -run` sets the second.
    let has_chosen_linker = ["RUSTC_LINKER", "MOLD_PATH"]
        .iter()
        .any(|it| env::var_os(it).is_some())
        || env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    let is_for_linux = env::var("CARGO_CFG_TARGET_OS")? == "linux";
    if is_for_linux && env::var("PROFILE")? == "release" && !has_chosen_linker {
        let script = env::current_dir()?.join(SCRIPT);
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}
