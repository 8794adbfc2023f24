//! The source keeps its layers in order, no files import each other in a circle, and each type has a
//! name of its own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

/// Each may use only those before it.
const LAYERS: [&str; 18] = [
    "pg", "threads", "spill", "source", "wal", "rmgr", "cluster", "xact", "heap", "catalog",
    "changes", "inspect", "rewind", "check", "report", "replay", "api", "cli",
];
/// These may use anything.
const TEST_MODULES: [&str; 3] = ["tests", "testing", "fuzz"];

/// A path from the crate's root, such as `["wal", "scan"]`.
type ItemPath = Vec<String>;

/// One source file, without its comments and unit tests.
struct Module {
    code: String,
    /// What its `use` declarations bring in, and whether they pass it on to other modules.
    uses: Vec<(ItemPath, bool)>,
}

struct Crate(BTreeMap<ItemPath, Module>);

impl Module {
    fn read(file: &Path) -> Self {
        let text = fs::read_to_string(file).unwrap().replace("pub(in crate::", "pub(in_");
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let mut lines = lines.filter(|line| !line.trim_start().starts_with("//"));
        let (mut code, mut uses) = (String::new(), Vec::new());
        while let Some(line) = lines.next() {
            let is_public = line.starts_with("pub");
            let statement =
                line.split_once(' ').filter(|_| is_public).map_or(line, |(_, rest)| rest);
            let Some(tree) = statement.strip_prefix("use ") else {
                code += &format!("{line}\n");
                continue;
            };
            let mut tree = tree.to_owned();
            while !tree.ends_with(';') {
                tree += lines.next().unwrap();
            }
            uses.extend(flatten(&tree).into_iter().map(|path| (path, is_public)));
        }
        Self { code, uses }
    }

    /// The paths that it imports for itself or spells out.
    fn paths(&self) -> impl Iterator<Item = ItemPath> {
        let words = self.code.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':'));
        let spelt = words.filter(|word| word.contains("::")).flat_map(flatten);
        spelt.chain(self.uses.iter().filter(|(_, is_public)| !is_public).map(|it| it.0.clone()))
    }
}

/// Turns `a::{b, c::d}` into `a::b` and `a::c::d`.
fn flatten(tree: &str) -> Vec<ItemPath> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), vec![ItemPath::new()], ItemPath::new());
    for piece in format!("{tree};").split_inclusive(['{', '}', ',', ';']) {
        let (names, mark) = piece.split_at(piece.len() - 1);
        let names: Vec<_> =
            names.split("::").filter_map(|name| name.split_whitespace().next()).collect();
        path.clone_from(prefixes.last().unwrap());
        path.extend(names.iter().map(|&name| name.to_owned()));
        match mark {
            "{" => prefixes.push(path.clone()),
            _ if names.is_empty() => {}
            _ => paths.push(path.clone()),
        }
        if mark == "}" {
            prefixes.pop();
        }
    }
    paths
}

impl Crate {
    fn read() -> Self {
        let mut modules = BTreeMap::new();
        let mut folders =
            vec![(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), ItemPath::new())];
        while let Some((folder, parent)) = folders.pop() {
            for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let name = file.file_stem().unwrap().to_str().unwrap();
                let path = [parent.clone(), vec![name.to_owned()]].concat();
                if TEST_MODULES.contains(&name) || path == ["main"] {
                    continue;
                } else if file.is_dir() {
                    folders.push((file, path));
                } else if file.extension().is_some_and(|extension| extension == "rs") {
                    let is_root = ["mod", "lib"].contains(&name);
                    modules
                        .insert(if is_root { parent.clone() } else { path }, Module::read(&file));
                }
            }
        }
        Self(modules)
    }

    /// The file that defines what `path` names in the module `from`; `None` for another crate's item.
    fn resolve(&self, from: &ItemPath, path: &[String]) -> Option<ItemPath> {
        let Some((first, rest)) = path.split_first() else { return Some(from.clone()) };
        let child = [from.clone(), vec![first.clone()]].concat();
        match first.as_str() {
            "crate" => return self.resolve(&ItemPath::new(), rest),
            "self" => return self.resolve(from, rest),
            "super" => return self.resolve(&from.split_last()?.1.to_vec(), rest),
            _ if self.0.contains_key(&child)
                && !self.imports(from, first).any(|_| rest.is_empty()) =>
            {
                return self.resolve(&child, rest);
            }
            _ => {}
        }
        if let Some(import) = self.imports(from, first).find(|import| import[0] != *first) {
            return self.resolve(from, &[import, rest].concat());
        }
        if let Some(import) = self.imports(from, first).find(|import| import.len() > 1) {
            let child = [from.clone(), vec![import[0].clone()]].concat();
            return self.0.contains_key(&child).then_some(child);
        }
        let globs =
            self.imports(from, "*").filter_map(|glob| self.resolve(from, &glob[..glob.len() - 1]));
        globs.chain([from.clone()]).find(|module| self.0[module].code.contains(first.as_str()))
    }

    fn imports(&self, module: &ItemPath, name: &str) -> impl Iterator<Item = &[String]> {
        let paths = self.0[module].uses.iter().map(|(path, _)| path.as_slice());
        let paths = paths.map(|path| path.strip_suffix(&["self".to_owned()]).unwrap_or(path));
        paths.filter(move |path| path.last().is_some_and(|last| last == name))
    }

    /// For each file, the other files that it takes something from.
    fn dependencies(&self) -> BTreeMap<&ItemPath, BTreeSet<ItemPath>> {
        let of = |from: &ItemPath| {
            let found = self.0[from].paths().filter_map(|path| self.resolve(from, &path));
            found.filter(|to| to != from).collect()
        };
        self.0.keys().filter(|path| !path.is_empty()).map(|path| (path, of(path))).collect()
    }
}

#[test]
fn a_layer_uses_only_the_layers_before_it() {
    let rank = |path: &ItemPath| {
        let rank = LAYERS.iter().position(|layer| path.first().is_some_and(|first| first == layer));
        rank.unwrap_or_else(|| panic!("{path:?} is in no layer"))
    };
    let source = Crate::read();
    let dependencies = source.dependencies();
    let pairs =
        || dependencies.iter().flat_map(|(&from, all)| all.iter().map(move |to| (from, to)));
    assert!(pairs().any(|(from, to)| from[0] == "catalog" && *to == ["heap", "pages"]));
    let upward: Vec<_> = pairs().filter(|(from, to)| rank(from) < rank(to)).collect();
    assert!(upward.is_empty(), "{upward:?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Crate::read();
    let dependencies = source.dependencies();
    let circles = dependencies.keys().filter_map(|&file| shortest_circle(&dependencies, file));
    let line = |circle: Vec<&ItemPath>| {
        circle.iter().map(|file| file.join("::")).collect::<Vec<_>>().join(" -> ") + "\n"
    };
    let circles: String = circles.map(line).collect();
    assert!(circles.is_empty(), "{circles}");
}

/// Each layer has its `Error`, and `api` wraps inner types under their own names.
#[test]
fn no_name_stands_for_two_types() {
    let source = Crate::read();
    let mut modules: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (path, module) in source.0.iter().filter(|(path, _)| !path.starts_with(&["api".into()])) {
        for line in module.code.lines().filter(|line| !line.starts_with(' ')) {
            let words = line.split([' ', '<', '(', ':', ';']);
            let mut words =
                words.skip_while(|it| !["struct", "enum", "trait", "type"].contains(it));
            if let Some(name) = words.nth(1).filter(|&name| name != "Error") {
                modules.entry(name).or_default().push(path.join("::"));
            }
        }
    }
    assert_eq!(modules["Lsn"], ["pg::lsn"]);
    modules.retain(|_, modules| modules.len() > 1);
    assert!(modules.is_empty(), "{modules:#?}");
}

fn shortest_circle<'a>(
    dependencies: &'a BTreeMap<&ItemPath, BTreeSet<ItemPath>>,
    start: &'a ItemPath,
) -> Option<Vec<&'a ItemPath>> {
    let (mut chains, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(chain) = chains.pop_front() {
        for next in &dependencies[chain[chain.len() - 1]] {
            if next == start {
                return Some(chain);
            } else if seen.insert(next) {
                chains.push_back([&chain[..], &[next]].concat());
            }
        }
    }
    None
}
