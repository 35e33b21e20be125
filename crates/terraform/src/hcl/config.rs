//! The tree of modules under a root directory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use driftscope_model::{Address, Value};

use super::ast::Lines;
use super::{Attribute, Block, Body, Files, Form, Place, Sources, Span};

const DEEPEST_MODULE: usize = 32;
const MOST_MODULES: usize = 10_000;
const MOST_PROBLEMS: usize = 50;
pub const MANIFEST: &str = ".terraform/modules/modules.json";
pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub directory: String,
    /// Fetched by `terraform init`, and so never edited.
    pub downloaded: bool,
    /// False when a file could not be parsed: then what is missing may well be declared.
    pub complete: bool,
    pub blocks: Vec<Block>,
    index: BTreeMap<String, usize>,
    overridden: BTreeSet<String>,
    pub locals: BTreeMap<String, Attribute>,
    pub children: BTreeMap<String, Arc<Module>>,
}

#[derive(Clone, Default)]
pub struct Config {
    pub root: Arc<Module>,
    pub sources: Sources,
    pub problems: Vec<String>,
    /// Files that could not be parsed, so that their secrets cannot be told from the rest.
    pub broken: Vec<String>,
    loaded: usize,
    /// While loading, the module from each directory and whether it was downloaded. Its calls share it.
    parsed: BTreeMap<(String, bool), Arc<Module>>,
    /// Made on first use, since loading a stack still adds to the sources.
    lines: OnceLock<BTreeMap<String, Lines>>,
}

/// Where a module stands in the tree that is being loaded.
struct ModuleSite {
    /// The names of the calls that lead to it, joined by dots, as the manifest has them.
    key: String,
    directory: String,
    /// The directories of the modules above it.
    callers: Vec<String>,
    downloaded: bool,
    /// The module as it was loaded before an edit.
    earlier: Option<Arc<Module>>,
}

fn joined(directory: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    let start = if relative.starts_with('/') {
        ""
    } else {
        directory
    };
    for part in start.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            part => parts.push(part),
        }
    }
    let path = parts.join("/");
    if relative.starts_with('/') || start.starts_with('/') {
        format!("/{path}")
    } else {
        path
    }
}

pub fn is_config_file(name: &str) -> bool {
    [".tf", ".tofu", ".tf.json", ".tofu.json"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && !name.starts_with(['.', '#'])
}

/// Such a file can only change blocks that other files declare.
pub fn is_override_file(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    let name = name.trim_end_matches(".json");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

/// What the override sets replaces what was there, but a `lifecycle` is merged. Each part keeps its own place.
fn merge(base: &mut Body, over: Body) {
    let (lifecycles, blocks): (Vec<_>, Vec<_>) = over
        .blocks
        .into_iter()
        .partition(|block| block.kind == "lifecycle");
    let is_replaced = |name: &str| {
        over.attributes.iter().any(|new| new.name == name)
            || blocks.iter().any(|new| new.sets() == name)
    };
    base.attributes.retain(|old| !is_replaced(&old.name));
    base.blocks.retain(|old| !is_replaced(old.sets()));
    base.attributes.extend(over.attributes);
    base.blocks.extend(blocks);
    for mut lifecycle in lifecycles {
        // Terraform takes neither triggers nor conditions from an override.
        let arguments = &mut lifecycle.body.attributes;
        arguments.retain(|argument| argument.name != "replace_triggered_by");
        lifecycle.body.blocks.clear();
        match base.blocks.iter_mut().find(|old| old.kind == "lifecycle") {
            Some(old) => merge_lifecycle(&mut old.body, lifecycle.body),
            None => base.blocks.push(lifecycle),
        }
    }
}

fn merge_lifecycle(base: &mut Body, over: Body) {
    for new in over.attributes {
        // An empty list overrides nothing, and nothing overrides `all`.
        let is_void = new.name == "ignore_changes"
            && base.expr("ignore_changes").is_some_and(|old| {
                matches!(&new.value.form, Form::List(paths) if paths.is_empty())
                    || old.reference().is_some_and(|word| word == "all")
            });
        if !is_void {
            base.attributes.retain(|old| old.name != new.name);
            base.attributes.push(new);
        }
    }
}

pub fn key_of(block: &Block) -> String {
    let mut names = vec![block.kind.as_str()];
    names.extend(block.labels.iter().map(String::as_str));
    if block.kind == "provider"
        && let Some(alias) = block.body.literal("alias").some_text()
    {
        names.push(alias);
    }
    names.join(".")
}

impl Module {
    /// A labelled block by its dotted name, such as `variable.size` or `resource.aws_lb.public`.
    pub fn block(&self, key: &str) -> Option<&Block> {
        self.index.get(key).map(|index| &self.blocks[*index])
    }

    /// Whether a second block with this dotted name changes the first.
    pub fn is_overridden(&self, key: &str) -> bool {
        self.overridden.contains(key)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn all_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.blocks
            .iter()
            .flat_map(|block| block.body.all_attributes())
            .chain(self.locals.values())
    }

    /// A later block of the same name is an override.
    fn add(&mut self, body: Body) {
        for block in body.blocks {
            if block.kind == "locals" {
                self.locals.extend(
                    block
                        .body
                        .attributes
                        .into_iter()
                        .map(|local| (local.name.clone(), local)),
                );
            } else if let Some(index) = self.index.get(&key_of(&block)) {
                self.overridden.insert(key_of(&block));
                merge(&mut self.blocks[*index].body, block.body);
            } else {
                if !block.labels.is_empty() {
                    self.index.insert(key_of(&block), self.blocks.len());
                }
                self.blocks.push(block);
            }
        }
    }
}

fn mark_downloaded(module: &mut Arc<Module>) {
    let module = Arc::make_mut(module);
    module.downloaded = true;
    for child in module.children.values_mut() {
        mark_downloaded(child);
    }
}

impl Config {
    /// For a root module that is itself a download.
    pub fn mark_downloaded(&mut self) {
        mark_downloaded(&mut self.root);
    }

    pub fn load(files: &dyn Files) -> Self {
        Self::load_after(None, files)
    }

    /// The code that `root` was loaded from, after an edit. Downloaded modules are never edited, so they are kept.
    pub(crate) fn edited(root: &Arc<Module>, sources: Sources) -> Self {
        let loaded = Self::load_after(Some(root.clone()), &sources);
        Self { sources, ..loaded }
    }

    fn load_after(earlier: Option<Arc<Module>>, files: &dyn Files) -> Self {
        let mut config = Self::default();
        for file in [MANIFEST, LOCK_FILE] {
            if let Ok(text) = files.read(file) {
                config.sources.insert(file.to_owned(), text);
            }
        }
        let mut manifest: Value = config
            .sources
            .get(MANIFEST)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        // A module's source address can hold credentials, and is not needed.
        manifest.update("Modules", |modules| {
            modules
                .items()
                .iter()
                .map(|m| driftscope_model::object! { "Key" => &m["Key"], "Dir" => &m["Dir"] })
                .collect()
        });
        config
            .sources
            .entry(MANIFEST.to_owned())
            .and_modify(|text| *text = manifest.to_report().to_string().into());
        let root = ModuleSite {
            key: String::new(),
            directory: String::new(),
            callers: Vec::new(),
            downloaded: false,
            earlier,
        };
        config.root = config.load_module(files, &manifest, &root);
        config.parsed.clear();
        config
    }

    /// Whether there is any configuration at all.
    pub fn exists(&self) -> bool {
        self.root.complete || !self.root.blocks.is_empty()
    }

    fn load_module(
        &mut self,
        files: &dyn Files,
        manifest: &Value,
        site: &ModuleSite,
    ) -> Arc<Module> {
        if let Some(kept) = site.earlier.as_ref().filter(|module| module.downloaded) {
            return kept.clone();
        }
        self.loaded += 1;
        let identity = (site.directory.clone(), site.downloaded);
        let mut module = match self.parsed.remove(&identity) {
            Some(known) => known,
            None => Arc::new(self.read_module(files, site)),
        };
        let mut children = BTreeMap::new();
        for call in module.blocks_of("module") {
            let name = call.label(0);
            let key = if site.key.is_empty() {
                name.to_owned()
            } else {
                format!("{}.{name}", site.key)
            };
            match self.locate(files, manifest, site, call, &key) {
                Ok(child) => {
                    children.insert(name.to_owned(), self.load_module(files, manifest, &child));
                }
                Err(why) if self.problems.len() < MOST_PROBLEMS => {
                    self.problems
                        .push(format!("module {key} was left out: {why}"));
                }
                Err(_) => {}
            }
        }
        // The manifest can give each call other modules below it.
        let below = |children: &BTreeMap<String, Arc<Module>>| {
            Vec::from_iter(
                children
                    .iter()
                    .map(|(name, child)| (name.clone(), Arc::as_ptr(child))),
            )
        };
        if below(&module.children) != below(&children) {
            Arc::make_mut(&mut module).children = children;
        }
        self.parsed.insert(identity, module.clone());
        module
    }

    /// Parses the module's own files. A `.tofu` file hides its `.tf` twin, and overrides come last.
    fn read_module(&mut self, files: &dyn Files, site: &ModuleSite) -> Module {
        let all = files.list(&site.directory);
        let shadowed =
            |name: &str| name.contains(".tf") && all.contains(&name.replace(".tf", ".tofu"));
        let mut names: Vec<_> = all
            .iter()
            .filter(|name| is_config_file(name) && !shadowed(name))
            .collect();
        names.sort_by_key(|name| is_override_file(name));
        let mut module = Module {
            directory: site.directory.clone(),
            downloaded: site.downloaded,
            complete: !names.is_empty(),
            ..Module::default()
        };
        for name in names {
            let file = joined(&site.directory, name);
            match self.read_file(files, &file) {
                Ok(body) => module.add(body),
                Err(why) => {
                    module.complete = false;
                    self.problems.push(format!("{file} was left out: {why}"));
                    self.broken.push(file);
                }
            }
        }
        module
    }

    fn read_file(&mut self, files: &dyn Files, file: &str) -> Result<Body, String> {
        let text = files.read(file)?;
        self.sources.insert(file.to_owned(), text.clone());
        super::parse(file, &text)
    }

    /// Where the called module is, or why it is left out.
    fn locate(
        &self,
        files: &dyn Files,
        manifest: &Value,
        caller: &ModuleSite,
        call: &Block,
        key: &str,
    ) -> Result<ModuleSite, &'static str> {
        let source = call.body.literal("source").text();
        let is_local = source.starts_with("./") || source.starts_with("../");
        let directory = if is_local {
            Some(joined(&caller.directory, source))
        } else {
            let mut installed = manifest["Modules"].items().iter();
            let entry = installed.find(|entry| entry["Key"].text() == key);
            entry.map(|entry| joined("", entry["Dir"].text()))
        };
        let mut callers = caller.callers.clone();
        callers.push(caller.directory.clone());
        if directory
            .as_ref()
            .is_some_and(|directory| callers.contains(directory))
        {
            return Err("it calls itself");
        }
        if callers.len() > DEEPEST_MODULE || self.loaded > MOST_MODULES {
            return Err("modules go past the limit of 32 deep or 10,000 in all");
        }
        let directory = directory
            .filter(|directory| !files.list(directory).is_empty())
            .ok_or("it is not installed; run `terraform init`")?;
        Ok(ModuleSite {
            key: key.to_owned(),
            directory,
            callers,
            downloaded: caller.downloaded || !is_local,
            earlier: (caller.earlier.as_ref())
                .and_then(|module| module.children.get(call.label(0)).cloned()),
        })
    }

    /// The module that declares the resource.
    pub fn module_of(&self, modules: &[(String, driftscope_model::Key)]) -> Option<&Module> {
        modules.iter().try_fold(&*self.root, |module, (name, _)| {
            module.children.get(name).map(Arc::as_ref)
        })
    }

    pub fn block_of(&self, address: &Address) -> Option<&Block> {
        let kind = if address.is_data { "data" } else { "resource" };
        self.module_of(&address.modules)?
            .block(&format!("{kind}.{}.{}", address.type_name, address.name))
    }

    pub fn modules(&self) -> Vec<&Module> {
        let mut all = vec![&*self.root];
        let mut next = 0;
        while let Some(module) = all.get(next) {
            all.extend(module.children.values().map(Arc::as_ref));
            next += 1;
        }
        all
    }

    pub fn text(&self, file: &str, span: &Span) -> &str {
        // Expressions in JSON have no spans.
        if file.ends_with(".json") {
            return "";
        }
        self.sources
            .get(file)
            .and_then(|text| text.get(span.clone()))
            .unwrap_or("")
    }

    fn indexed(&self, file: &str) -> Option<(&str, &Lines)> {
        let lines = self.lines.get_or_init(|| {
            let sources = self.sources.iter();
            sources
                .map(|(file, text)| (file.clone(), Lines::new(file, text)))
                .collect()
        });
        Some((&**self.sources.get(file)?, lines.get(file)?))
    }

    /// The span with its line, if the file has it.
    pub fn place(&self, file: &str, span: &Span) -> Option<Place> {
        let (text, lines) = self.indexed(file)?;
        text.is_char_boundary(span.start)
            .then(|| lines.place(span.clone()))
    }

    /// The whole lines that a place covers.
    pub fn excerpt(&self, place: &Place) -> Vec<&str> {
        let length = self.text(&place.file, &place.span).lines().count().max(1);
        let rest = self
            .indexed(&place.file)
            .and_then(|(text, lines)| text.get(lines.start_of(place.line)?..));
        rest.unwrap_or("").lines().take(length).collect()
    }

    /// The AWS provider's version, from the lock file.
    pub fn provider_version(&self) -> Option<String> {
        let locks = super::parse(LOCK_FILE, self.sources.get(LOCK_FILE)?).ok()?;
        let aws = locks
            .blocks_of("provider")
            .find(|provider| provider.label(0).ends_with("/aws"))?;
        aws.body.literal("version").scalar()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)]) -> Config {
        let sources: Sources = files
            .iter()
            .map(|&(file, text)| (file.to_owned(), text.into()))
            .collect();
        Config::load(&sources)
    }

    #[test]
    fn places_and_excerpts_know_their_lines() {
        let text = "locals {\r\n  a = [\r\n    1]\r\n}";
        let config = load(&[("main.tf", text)]);
        let found = |part: &str| {
            let start = text.find(part).unwrap();
            let place = config
                .place("main.tf", &(start..start + part.len()))
                .unwrap();
            (place.line, config.excerpt(&place))
        };
        assert_eq!(found("locals"), (1, vec!["locals {"]));
        assert_eq!(found("[\r\n    1]"), (2, vec!["  a = [", "    1]"]));
        assert_eq!(found("}"), (4, vec!["}"]));
        assert!(config.place("main.tf", &(99..100)).is_none());
        assert!(config.place("other.tf", &(0..1)).is_none());
    }

    /// The arguments of the merged `lifecycle`, as they are written and where.
    fn lifecycle(base: &str, over: &str) -> Vec<String> {
        let file = |body| format!("resource \"aws_lb\" \"a\" {{\nlifecycle {{\n{body}\n}}\n}}");
        let config = load(&[("main.tf", &file(base)), ("a_override.tf", &file(over))]);
        let resource = config.root.block("resource.aws_lb.a").unwrap();
        let [lifecycle] = &resource.body.blocks[..] else {
            panic!("{resource:#?}");
        };
        let places = lifecycle.body.attributes.iter().map(|it| &it.place);
        places
            .map(|place| format!("{}: {}", place.file, config.text(&place.file, &place.span)))
            .collect()
    }

    #[test]
    fn a_lifecycle_is_overridden_argument_by_argument() {
        const TAGS: &str = "ignore_changes = [tags]";
        assert_eq!(
            lifecycle(TAGS, "create_before_destroy = true"),
            [
                "main.tf: ignore_changes = [tags]",
                "a_override.tf: create_before_destroy = true"
            ]
        );
        assert_eq!(
            lifecycle("ignore_changes = [name]", TAGS),
            ["a_override.tf: ignore_changes = [tags]"]
        );
        for void in ["ignore_changes = []", "replace_triggered_by = [a.b]"] {
            assert_eq!(lifecycle(TAGS, void), ["main.tf: ignore_changes = [tags]"]);
        }
        assert_eq!(
            lifecycle("ignore_changes = all", TAGS),
            ["main.tf: ignore_changes = all"]
        );
    }

    #[test]
    fn calls_share_a_module_unless_what_it_calls_differs() {
        let calls = |name| format!("module \"{name}\" {{ source = \"./m\" }}\n");
        let manifest = r#"{"Modules": [{"Key": "c.far", "Dir": "far"}]}"#;
        let config = load(&[
            ("main.tf", &["a", "b", "c"].map(calls).concat()),
            ("m/main.tf", r#"module "far" { source = "x/y/aws" }"#),
            ("far/main.tf", ""),
            (MANIFEST, manifest),
        ]);
        let [a, b, c] = ["a", "b", "c"].map(|name| &config.root.children[name]);
        assert!(Arc::ptr_eq(a, b));
        assert_eq!([a.children.len(), c.children.len()], [0, 1]);
    }

    #[test]
    fn a_module_that_is_left_out_is_named() {
        let config = load(&[
            ("main.tf", r#"module "a" { source = "./a" }"#),
            ("a/main.tf", r#"module "up" { source = "../" }"#),
            ("a/more.tf", r#"module "far" { source = "x/y/aws" }"#),
        ]);
        assert_eq!(config.root.children["a"].directory, "a");
        assert_eq!(
            config.problems,
            [
                "module a.up was left out: it calls itself",
                "module a.far was left out: it is not installed; run `terraform init`"
            ]
        );
    }
}
