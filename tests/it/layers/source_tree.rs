//! The crate's files, parsed, with each import resolved to the file that defines it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

/// The names from the crate's root down to a module or an item.
type Segments = Vec<String>;

/// One file that is not only for tests.
#[derive(Default)]
pub struct SourceFile {
    /// Below `src`.
    pub path: PathBuf,
    pub text: String,
    /// The names of its structs, enums, traits and type aliases.
    pub types: Vec<String>,
    /// What each name that it imports or re-exports stands for, as written.
    aliases: BTreeMap<String, Segments>,
    /// The paths that its code uses. A re-export is no use.
    used: Vec<Segments>,
}

/// The files of the library, by their modules.
pub struct SourceTree(BTreeMap<Segments, SourceFile>);

impl SourceTree {
    pub fn read() -> Self {
        let mut tree = Self(BTreeMap::new());
        tree.add(Vec::new(), "lib.rs".into());
        tree
    }

    fn add(&mut self, module: Segments, path: PathBuf) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut file = SourceFile {
            text: fs::read_to_string(root.join(&path)).unwrap(),
            path,
            ..SourceFile::default()
        };
        for item in syn::parse_file(&file.text).unwrap().items {
            match &item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Mod(child) if child.content.is_none() => {
                    let child = [module.clone(), vec![child.ident.to_string()]].concat();
                    let folder: PathBuf = child.iter().collect();
                    if root.join(&folder).join("mod.rs").exists() {
                        self.add(child, folder.join("mod.rs"));
                    } else {
                        self.add(child, folder.with_extension("rs"));
                    }
                }
                Item::Use(import) if is_for_tests(&import.attrs) => {}
                Item::Struct(syn::ItemStruct { ident, .. })
                | Item::Enum(syn::ItemEnum { ident, .. })
                | Item::Trait(syn::ItemTrait { ident, .. })
                | Item::Type(syn::ItemType { ident, .. }) => {
                    file.types.push(ident.to_string());
                    file.visit_item(&item);
                }
                _ => file.visit_item(&item),
            }
        }
        self.0.insert(module, file);
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.0.values()
    }

    /// For each file, the other files from which it uses something.
    pub fn imports(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut imports = BTreeMap::new();
        for (module, file) in &self.0 {
            let used = file
                .used
                .iter()
                .filter_map(|path| self.resolve(module, path));
            let others = used.filter(|other| other != module);
            let paths = others.map(|other| self.0[&other].path.as_path());
            imports.insert(file.path.as_path(), paths.collect());
        }
        imports
    }

    /// The module that defines what a path names. None for another crate's item, and for a module.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<Segments> {
        let (first, rest) = path.split_first()?;
        let child = [module, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(module, rest),
            "super" => self.resolve(module.split_last()?.1, rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.resolve(&child, rest),
            _ => match self.0[module].aliases.get(first) {
                // A path that starts with its own name is another crate's.
                Some(alias) if alias[0] == *first && !self.0.contains_key(&child) => None,
                Some(alias) => self.resolve(module, &[alias, rest].concat()),
                None if self.0.contains_key(&child) => None,
                None => Some(module.to_vec()),
            },
        }
    }
}

impl SourceFile {
    fn add_use(&mut self, mut prefix: Segments, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use(prefix, &path.tree, is_reexport);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(prefix.clone(), item, is_reexport);
                }
                return;
            }
            UseTree::Name(it) => (it.ident.to_string(), None),
            UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
            UseTree::Glob(_) => ("*".to_owned(), None),
        };
        if name != "self" {
            prefix.push(name);
        }
        let alias = alias.unwrap_or_else(|| prefix.last().unwrap().clone());
        if !is_reexport {
            self.used.push(prefix.clone());
        }
        self.aliases.insert(alias, prefix);
    }
}

impl Visit<'_> for SourceFile {
    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        let is_reexport = !matches!(import.vis, Visibility::Inherited);
        self.add_use(Vec::new(), &import.tree, is_reexport);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|it| it.ident.to_string());
        self.used.push(segments.collect());
        syn::visit::visit_path(self, path);
    }
}

/// Whether an item has `cfg(test)`.
fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes
        .iter()
        .filter_map(|it| it.meta.require_list().ok());
    lists.any(|list| list.tokens.to_string() == "test")
}
