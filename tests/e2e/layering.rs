//! Imports point one way, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;
use syn::{Item, UseTree};

use crate::prelude::*;

/// A module imports only from those before it.
const ORDER: [&str; 20] = [
    "text", "pgoutput", "evidence", "boundary", "files", "spool", "driven", "config", "pg",
    "source", "mirror", "plugin", "store", "pipeline", "sinks", "query", "witness", "ops", "api",
    "cli",
];
const FORBIDDEN: [(&str, &[&str]); 3] = [
    ("store", &["plugin", "source"]),
    ("api", &["store", "source", "pg"]),
    ("cli", &["store", "source", "pg"]),
];

/// From the crate's root.
type Name = Vec<String>;

/// Every path that a file mentions, outside its tests.
#[derive(Default)]
struct Mentions {
    paths: Vec<Name>,
    prefix: Name,
}

impl Visit<'_> for Mentions {
    fn visit_use_tree(&mut self, tree: &UseTree) {
        let last = match tree {
            UseTree::Path(path) => {
                self.prefix.push(path.ident.to_string());
                self.visit_use_tree(&path.tree);
                self.prefix.pop();
                return;
            }
            UseTree::Group(group) => return syn::visit::visit_use_group(self, group),
            UseTree::Name(name) => name.ident.to_string(),
            UseTree::Rename(rename) => rename.ident.to_string(),
            UseTree::Glob(_) => "*".into(),
        };
        self.paths.push([&self.prefix[..], &[last]].concat());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_item(&mut self, item: &Item) {
        if !matches!(item, Item::Mod(module) if module.ident == "tests") {
            syn::visit::visit_item(self, item);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn read_modules(folder: &Path, module: &[String], found: &mut BTreeMap<Name, Vec<Name>>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let name = if stem == "mod" {
            module.to_vec()
        } else {
            [module, std::slice::from_ref(&stem)].concat()
        };
        if ["tests", "conformance", "lib", "main"].contains(&&*stem) {
            continue;
        } else if path.is_dir() {
            read_modules(&path, &name, found);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let mut mentions = Mentions::default();
            mentions
                .visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            let paths = mentions.paths.iter().filter(|path| path.len() > 1);
            found.insert(name.clone(), paths.map(|path| absolute(&name, path)).collect());
        }
    }
}

fn absolute(module: &[String], path: &[String]) -> Name {
    let mut name = module.to_vec();
    for part in path {
        match &**part {
            "crate" => name.clear(),
            "super" => drop(name.pop()),
            "self" => {}
            _ => name.push(part.clone()),
        }
    }
    name
}

/// For each file, the others that it imports from.
fn imports() -> BTreeMap<Name, BTreeSet<Name>> {
    let mut modules = BTreeMap::new();
    read_modules(&repository().join("host/src"), &[], &mut modules);
    let file_of = |path: &Name| {
        let file =
            (1..=path.len()).rev().map(|len| &path[..len]).find(|it| modules.contains_key(*it));
        file.map(<[_]>::to_vec)
    };
    // What a module only passes on counts as imported from where it is defined.
    let home_of = |path: &Name| {
        let file = file_of(path)?;
        let item = path.get(file.len());
        let passed_on = modules[&file].iter().filter(|it| it.last() == item).filter_map(file_of);
        Some(passed_on.max_by_key(Vec::len).filter(|it| it.starts_with(&file)).unwrap_or(file))
    };
    let imported = |(file, paths): (&Name, &Vec<Name>)| {
        (file.clone(), paths.iter().filter_map(home_of).filter(|it| it != file).collect())
    };
    modules.iter().map(imported).collect()
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let rank = |file: &Name| ORDER.iter().position(|it| *it == file[0]).expect("a known module");
    let (mut crossings, mut wrong) = (0, Vec::new());
    for (file, imported) in imports() {
        for other in imported.iter().filter(|other| other[0] != file[0]) {
            let forbids =
                |(from, to): &(&str, &[&str])| *from == file[0] && to.contains(&&*other[0]);
            if rank(other) > rank(&file) || FORBIDDEN.iter().any(forbids) {
                wrong.push(format!("{} imports {}", file.join("::"), other.join("::")));
            }
            crossings += 1;
        }
    }
    assert!(crossings > 300 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_files_of_witness_and_evidence_import_in_no_circle() {
    let mut left = imports();
    left.retain(|file, _| ["witness", "evidence"].contains(&&*file[0]));
    assert!(left.len() > 50);
    let is_leaf = |left: &BTreeMap<Name, BTreeSet<Name>>, file: &Name| {
        left[file].iter().all(|other| !left.contains_key(other))
            || left.values().all(|imported| !imported.contains(file))
    };
    while let Some(file) = left.keys().find(|file| is_leaf(&left, file)).cloned() {
        left.remove(&file);
    }
    assert!(left.is_empty(), "{:#?}", left.keys().map(|it| it.join("::")).collect::<Vec<_>>());
}
