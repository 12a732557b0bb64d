//! The shape of the code: what the planners link, and which files of a crate import which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use petgraph::Graph;
use syn::visit::Visit;

fn cargo(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO")).args(arguments).arg("--frozen").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn no_planner_links_the_bus_the_store_or_an_http_client() {
    let io_of = |package| {
        let tree = cargo(&["tree", "--package", package, "--edges=normal", "--prefix=none"]);
        let names = BTreeSet::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
        Vec::from_iter(
            ["async-nats", "sled", "reqwest", "hyper"].into_iter().filter(|it| names.contains(it)),
        )
    };
    for planner in
        ["discriminator", "scaler", "partitioner", "placer", "receiver-allocator", "tier-manager"]
    {
        assert_eq!(io_of(planner), [""; 0], "{planner}");
    }
    assert_eq!(io_of("console").len(), 4);
}

#[test]
fn no_files_of_a_crate_import_each_other() {
    let metadata = cargo(&["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let targets = packages.flat_map(|package| package["targets"].as_array().unwrap());
    let roots = targets.filter(|target| target["kind"][0] != "test");
    let found = roots.flat_map(|root| circles(Path::new(root["src_path"].as_str().unwrap())));
    assert_eq!(Vec::from_iter(found), Vec::<Vec<PathBuf>>::new());
}

#[test]
fn a_circle_is_found_behind_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::*; pub use b::B;"),
        ("a.rs", "pub struct A(crate::B);"),
        ("b.rs", "use super::A; pub struct B;"),
        ("c.rs", "use crate::{A, B};"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let circle = ["a.rs", "b.rs"].map(|name| folder.path().join(name));
    assert_eq!(circles(&folder.path().join("lib.rs")), [circle]);
}

type Segments = Vec<String>;
type Tried = BTreeSet<(Segments, Segments)>;

/// One file, without its tests.
#[derive(Default)]
struct Module {
    file: PathBuf,
    children: Vec<String>,
    defined: Vec<String>,
    /// The path of each `use`, which may end in `*`.
    imported: Vec<Segments>,
    /// Every path that it needs. A re-export is not one.
    needed: Vec<Segments>,
}

fn paths_of(tree: &syn::UseTree, before: &[String]) -> Vec<Segments> {
    let with = |name: &dyn ToString| [before, &[name.to_string()]].concat();
    match tree {
        syn::UseTree::Path(it) => paths_of(&it.tree, &with(&it.ident)),
        syn::UseTree::Name(it) => vec![with(&it.ident)],
        syn::UseTree::Rename(it) => vec![with(&it.ident)],
        syn::UseTree::Glob(_) => vec![with(&"*")],
        syn::UseTree::Group(it) => it.items.iter().flat_map(|it| paths_of(it, before)).collect(),
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(it) if it.content.is_none() => self.children.push(it.ident.to_string()),
            syn::Item::Mod(_) => return,
            syn::Item::Use(it) => {
                self.imported.extend(paths_of(&it.tree, &[]));
                if matches!(it.vis, syn::Visibility::Inherited) {
                    self.needed.extend(paths_of(&it.tree, &[]));
                }
            }
            syn::Item::Const(it) => self.defined.push(it.ident.to_string()),
            syn::Item::Enum(it) => self.defined.push(it.ident.to_string()),
            syn::Item::Fn(it) => self.defined.push(it.sig.ident.to_string()),
            syn::Item::Struct(it) => self.defined.push(it.ident.to_string()),
            syn::Item::Trait(it) => self.defined.push(it.ident.to_string()),
            syn::Item::Type(it) => self.defined.push(it.ident.to_string()),
            _ => {}
        }
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.needed.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(&mut self, name: Segments, file: PathBuf, folder: &Path) {
        let syntax = syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let mut module = Module { file, ..Module::default() };
        module.visit_file(&syntax);
        for child in module.children.clone() {
            let folder = folder.join(&child);
            let files = [folder.with_extension("rs"), folder.join("mod.rs")];
            let file = files.into_iter().find(|file| file.exists()).unwrap();
            self.read([name.clone(), vec![child]].concat(), file, &folder);
        }
        self.0.insert(name, module);
    }

    /// The module that defines what `path` names in module `from`.
    fn home_of(&self, from: &[String], path: &[String], tried: &mut Tried) -> Option<Segments> {
        // Glob imports may lead back to where they began.
        tried.insert((from.to_vec(), path.to_vec())).then_some(())?;
        let (first, rest) = path.split_first()?;
        let module = &self.0[from];
        match first.as_str() {
            "crate" => self.home_of(&[], rest, tried),
            "self" => self.home_of(from, rest, tried),
            "super" => self.home_of(from.split_last()?.1, rest, tried),
            _ if module.children.contains(first) && !rest.is_empty() => {
                self.home_of(&[from, &path[..1]].concat(), rest, tried)
            }
            _ if module.defined.contains(first) => Some(from.to_vec()),
            _ => module.imported.iter().find_map(|import| {
                let (last, before) = import.split_last()?;
                let is_own = ["crate", "self", "super"].contains(&import[0].as_str())
                    || module.children.contains(&import[0]);
                let provides = last == first || last == "*" || last == "self";
                let before = if last == "self" { before.strip_suffix(&path[..1])? } else { before };
                (is_own && provides).then(|| self.home_of(from, &[before, path].concat(), tried))?
            }),
        }
    }
}

fn circles(root: &Path) -> Vec<Vec<PathBuf>> {
    let mut modules = Crate::default();
    modules.read(vec![], root.into(), root.parent().unwrap());
    let mut graph = Graph::<&Path, ()>::new();
    let nodes = modules.0.iter().map(|(name, module)| (name, graph.add_node(&module.file)));
    let nodes = BTreeMap::from_iter(nodes);
    for (name, module) in &modules.0 {
        for home in
            module.needed.iter().filter_map(|path| modules.home_of(name, path, &mut Tried::new()))
        {
            graph.update_edge(nodes[name], nodes[&home], ());
        }
    }
    let circles = petgraph::algo::tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1);
    let files = |circle: Vec<_>| BTreeSet::from_iter(circle.into_iter().map(|it| graph[it]));
    circles.map(|circle| files(circle).into_iter().map(PathBuf::from).collect()).collect()
}
