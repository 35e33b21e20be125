//! The tree of modules under a root directory.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftscope_model::{Address, Value};

use super::{Attribute, Block, Body, Place};

const DEEPEST_MODULE: usize = 32;
const MOST_MODULES: usize = 10_000;
pub const MANIFEST: &str = ".terraform/modules/modules.json";
pub const LOCK_FILE: &str = ".terraform.lock.hcl";

pub type Sources = BTreeMap<String, Arc<str>>;

/// Where configuration is read from. Paths are relative to the root module.
pub trait Files {
    fn read(&self, file: &str) -> Result<Arc<str>, String>;

    /// The names of the files in a directory, sorted.
    fn list(&self, directory: &str) -> Vec<String>;
}

impl Files for Sources {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        self.get(file)
            .cloned()
            .ok_or_else(|| format!("{file} is not at hand"))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let split = self
            .keys()
            .map(|file| file.rsplit_once('/').unwrap_or(("", file)));
        split
            .filter(|(parent, _)| *parent == directory)
            .map(|(_, name)| name.to_owned())
            .collect()
    }
}

#[derive(Debug, Default)]
pub struct Module {
    pub directory: String,
    /// Fetched by `terraform init`, and so never edited.
    pub downloaded: bool,
    /// False when a file could not be parsed: then what is missing may well be declared.
    pub complete: bool,
    pub blocks: Vec<Block>,
    index: BTreeMap<String, usize>,
    pub locals: BTreeMap<String, Attribute>,
    pub children: BTreeMap<String, Arc<Module>>,
}

#[derive(Default)]
pub struct Config {
    pub root: Arc<Module>,
    pub sources: Sources,
    pub problems: Vec<String>,
    /// Files that could not be parsed, so that their secrets cannot be told from the rest.
    pub broken: Vec<String>,
    loaded: usize,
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
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    format!(
        "{}{}",
        if relative.starts_with('/') || start.starts_with('/') {
            "/"
        } else {
            ""
        },
        parts.join("/")
    )
}

pub fn is_config_file(name: &str) -> bool {
    [".tf", ".tofu", ".tf.json", ".tofu.json"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && !name.starts_with(['.', '#'])
}

pub fn key_of(block: &Block) -> String {
    let alias = block
        .body
        .literal("alias")
        .some_text()
        .filter(|_| block.kind == "provider");
    [block.kind.as_str()]
        .into_iter()
        .chain(block.labels.iter().map(String::as_str))
        .chain(alias)
        .collect::<Vec<_>>()
        .join(".")
}

impl Module {
    /// A labelled block by its dotted name, such as `variable.size` or `resource.aws_lb.public`.
    pub fn block(&self, key: &str) -> Option<&Block> {
        self.index.get(key).map(|index| &self.blocks[*index])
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

    /// A later block of the same name is an override: what it sets replaces what was there.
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
                let base = &mut self.blocks[*index].body;
                base.attributes
                    .retain(|old| block.body.attribute(&old.name).is_none());
                base.blocks
                    .retain(|old| block.body.blocks.iter().all(|new| new.sets() != old.sets()));
                base.attributes.extend(block.body.attributes);
                base.blocks.extend(block.body.blocks);
            } else {
                if !block.labels.is_empty() {
                    self.index.insert(key_of(&block), self.blocks.len());
                }
                self.blocks.push(block);
            }
        }
    }
}

impl Config {
    pub fn load(files: &dyn Files) -> Self {
        let mut config = Self::default();
        for file in [MANIFEST, LOCK_FILE] {
            config
                .sources
                .extend(files.read(file).ok().map(|text| (file.to_owned(), text)));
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
        config.root = config.load_module(files, &manifest, "", &[String::new()], false);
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
        key: &str,
        ancestry: &[String],
        downloaded: bool,
    ) -> Arc<Module> {
        let directory = ancestry.last().cloned().unwrap_or_default();
        let all = files.list(&directory);
        let shadowed =
            |name: &str| name.contains(".tf") && all.contains(&name.replace(".tf", ".tofu"));
        let mut names: Vec<_> = all
            .iter()
            .filter(|name| is_config_file(name) && !shadowed(name))
            .collect();
        names.sort_by_key(|name| name.starts_with("override.") || name.contains("_override."));
        let mut module = Module {
            directory: directory.clone(),
            downloaded,
            complete: !names.is_empty(),
            ..Module::default()
        };
        self.loaded += 1;
        for name in names {
            let file = joined(&directory, name);
            let text = files
                .read(&file)
                .inspect(|text| drop(self.sources.insert(file.clone(), text.clone())));
            match text.and_then(|text| super::parse(&file, &text)) {
                Ok(body) => module.add(body),
                Err(why) => {
                    module.complete = false;
                    self.problems.push(format!("{file} was left out: {why}"));
                    self.broken.push(file);
                }
            }
        }
        let calls: Vec<_> = module
            .blocks_of("module")
            .map(|call| {
                (
                    call.label(0).to_owned(),
                    call.body.literal("source").clone(),
                )
            })
            .collect();
        for (name, source) in calls {
            let key = if key.is_empty() {
                name.clone()
            } else {
                format!("{key}.{name}")
            };
            let is_local = source.text().starts_with("./") || source.text().starts_with("../");
            let installed = manifest["Modules"]
                .items()
                .iter()
                .find(|entry| entry["Key"].text() == key);
            let path = if is_local {
                Some(joined(&directory, source.text()))
            } else {
                installed.map(|entry| joined("", entry["Dir"].text()))
            };
            let problem = match path {
                Some(path) if ancestry.contains(&path) => "it calls itself",
                _ if ancestry.len() > DEEPEST_MODULE || self.loaded > MOST_MODULES => {
                    "modules go past the limit of 32 deep or 10,000 in all"
                }
                Some(path) if !files.list(&path).is_empty() => {
                    let child = self.load_module(
                        files,
                        manifest,
                        &key,
                        &[ancestry, &[path]].concat(),
                        downloaded || !is_local,
                    );
                    module.children.insert(name, child);
                    continue;
                }
                _ => "it is not installed; run `terraform init`",
            };
            if self.problems.len() < 50 {
                self.problems
                    .push(format!("module {key} was left out: {problem}"));
            }
        }
        Arc::new(module)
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

    pub fn text(&self, file: &str, span: &super::Span) -> &str {
        self.sources
            .get(file)
            .filter(|_| !file.ends_with(".json"))
            .and_then(|text| text.get(span.clone()))
            .unwrap_or("")
    }

    /// The whole lines that a place covers.
    pub fn excerpt(&self, place: &Place) -> Vec<&str> {
        let length = self.text(&place.file, &place.span).lines().count().max(1);
        self.sources
            .get(&*place.file)
            .map(|text| text.lines().skip(place.line - 1).take(length).collect())
            .unwrap_or_default()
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
