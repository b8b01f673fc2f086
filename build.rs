//! Lists the files of `cpus/`, so that adding a CPU takes a data file and no code.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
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
