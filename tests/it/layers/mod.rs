//! The rules of `docs/architecture.md` that the compiler does not hold.

mod source_tree;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use self::source_tree::SourceTree;

const TOP_TO_BOTTOM: &[&str] = &[
    "lib",
    "cli",
    "commands",
    "tui",
    "session",
    "report",
    "measure",
    "explain",
    "model",
    "recording",
    "process",
    "source",
    "symbols",
    "plan",
    "registry",
    "formula",
    "problem",
    "machine",
    "files",
    "text",
    "value",
    "region",
];

/// The modules that make system calls of their own.
const PLATFORM: [&str; 3] = ["source", "process", "region"];

fn layer(path: &Path) -> &str {
    let first = Path::new(path.iter().next().unwrap());
    first.file_stem().unwrap().to_str().unwrap()
}

fn depth(path: &Path) -> usize {
    let position = TOP_TO_BOTTOM.iter().position(|it| *it == layer(path));
    position.unwrap_or_else(|| panic!("{} is in no layer", path.display()))
}

#[test]
fn imports_are_followed_through_reexports() {
    let tree = SourceTree::read();
    let imports = &tree.imports()[Path::new("commands/doctor.rs")];
    assert!(
        imports.contains(Path::new("session/failure.rs")),
        "{imports:?}"
    );
    assert!(
        !imports.contains(Path::new("session/mod.rs")),
        "{imports:?}"
    );
}

#[test]
fn a_cycle_through_three_files_is_found() {
    let [a, b, c] = ["a", "b", "c"].map(Path::new);
    let imports = BTreeMap::from([(a, [b].into()), (b, [c].into()), (c, [a].into())]);
    assert_eq!(shortest_cycle(&imports, a), Some(vec![a, b, c]));
}

#[test]
fn modules_import_only_from_below() {
    for (file, imports) in SourceTree::read().imports() {
        for import in imports {
            assert!(depth(import) >= depth(file), "{file:?} imports {import:?}");
        }
    }
}

#[test]
fn no_files_import_each_other() {
    let tree = SourceTree::read();
    let imports = tree.imports();
    let mut cycles = BTreeSet::new();
    for file in imports.keys() {
        cycles.extend(shortest_cycle(&imports, file).map(BTreeSet::from_iter));
    }
    assert!(cycles.is_empty(), "{cycles:#?}");
}

/// The files on the shortest chain of imports that leads from `start` back to it.
fn shortest_cycle<'a>(
    imports: &BTreeMap<&'a Path, BTreeSet<&'a Path>>,
    start: &'a Path,
) -> Option<Vec<&'a Path>> {
    let mut seen = BTreeSet::new();
    let mut chains = std::collections::VecDeque::from([vec![start]]);
    while let Some(chain) = chains.pop_front() {
        for &next in &imports[chain.last()?] {
            if next == start {
                return Some(chain);
            }
            if seen.insert(next) {
                chains.push_back([&chain[..], &[next]].concat());
            }
        }
    }
    None
}

#[test]
fn nothing_above_the_platform_modules_asks_for_the_operating_system() {
    let above = 1..depth(Path::new("process"));
    for file in SourceTree::read().files() {
        let asks = file.text.contains("target_os");
        assert!(
            !asks || !above.contains(&depth(&file.path)),
            "{:?}",
            file.path
        );
    }
}

#[test]
fn unsafe_stays_in_the_platform_modules() {
    for file in SourceTree::read().files() {
        let may_be_unsafe = PLATFORM.contains(&layer(&file.path));
        assert!(
            may_be_unsafe || !file.text.contains("unsafe_code"),
            "{:?}",
            file.path
        );
    }
}

#[test]
fn no_two_types_share_a_name() {
    let tree = SourceTree::read();
    let mut places: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    // It has the other systems' versions of Linux's types.
    let files = (tree.files()).filter(|file| file.path != Path::new("process/unsupported.rs"));
    for file in files {
        for name in &file.types {
            places.entry(name).or_default().push(&file.path);
        }
    }
    places.retain(|_, files| files.len() > 1);
    assert!(places.is_empty(), "{places:?}");
}
