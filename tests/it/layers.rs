//! A module imports only from the layers below it, and few may be unsafe.

use std::{
    fs,
    path::{Path, PathBuf},
};

const TOP_TO_BOTTOM: &[&str] = &[
    "cli",
    "commands",
    "tui",
    "session",
    "report",
    "measure",
    "model",
    "recording",
    "process",
    "source",
    "plan",
    "registry",
    "formula",
    "problem",
    "machine",
    "region",
    "files",
    "text",
    "value",
    "skip",
];

/// Each source file's path below `src`, and its text without comments.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut pending = vec![root.clone()];
    let mut sources = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            let name = path.strip_prefix(&root).unwrap().to_owned();
            sources.push((name, code.collect::<Vec<_>>().join("\n")));
        }
    }
    sources
}

/// The first segment of every path that starts with `crate::`, also inside `crate::{...}`.
fn imports(code: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        let text = text.trim_start();
        &text[..text
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len())]
    }
    let mut modules = Vec::new();
    for rest in code.split("crate::").skip(1) {
        modules.push(word(rest));
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match character {
                _ if depth == 0 => break,
                '{' | ',' if depth == 1 => modules.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    modules
}

#[test]
fn modules_import_only_from_below() {
    let depth = |module: &str| TOP_TO_BOTTOM.iter().position(|layer| *layer == module);
    for (path, code) in sources() {
        let first = Path::new(path.iter().next().unwrap());
        let module = first.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = depth(module).unwrap_or_else(|| panic!("{module} has no layer"));
        for import in imports(&code) {
            let Some(other) = depth(import) else { continue };
            let allowed = if module == "region" {
                other == own
            } else {
                other >= own
            };
            assert!(allowed, "{} imports {import}", path.display());
        }
    }
}

#[test]
fn unsafe_stays_beside_the_kernel() {
    for (path, code) in sources() {
        let allowed = ["source/linux", "process", "region"]
            .iter()
            .any(|folder| path.starts_with(folder));
        assert!(
            allowed || !code.contains("unsafe_code"),
            "{}",
            path.display()
        );
    }
}
