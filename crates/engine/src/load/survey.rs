//! Finds the root modules and Terragrunt units of a repository, and the files that their environments choose from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driftscope_terraform::hcl::config::is_config_file;
use driftscope_terraform::hcl::{self, Attribute, Config, Files};
use driftscope_terraform::variables;

use crate::backend_config::backend_block;
use crate::disk::{self, Disk};
use crate::{Options, backend, terragrunt};

const DEEPEST_STACK: usize = 16;
const DEEPEST_FILE: usize = 3;
const GENERATED_UNITS: &str = ".terragrunt-stack";
const BARE: &str = "its backend block is empty, so it is taken for the source of a Terragrunt unit";
const UNGENERATED: &str = "its units are not generated; run `terragrunt stack generate`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Root,
    Unit,
    /// It may stand for a state, and this is why it cannot be loaded.
    Unloadable(&'static str),
}

fn children(directory: &Path) -> Vec<String> {
    let mut names = disk::folders(directory);
    names.retain(|name| {
        name == GENERATED_UNITS
            || !name.starts_with('.') && !matches!(&**name, "node_modules" | "terraform.tfstate.d")
    });
    names
}

fn has_code(names: &[String]) -> bool {
    names.iter().any(|name| is_config_file(name))
}

/// Whether it leaves all of its backend to someone else, and has no files to choose from.
fn is_bare(disk: &Disk, config: &Config) -> bool {
    backend_block(config).is_some_and(|block| block.body.attributes.is_empty())
        && !disk.data.join("terraform.tfstate").exists()
        && !disk.root.join("terraform.tfstate").exists()
        && backend_files(disk, config).is_empty()
}

struct Walk<'a> {
    options: &'a Options,
    known: &'a BTreeSet<PathBuf>,
    found: Vec<(PathBuf, Sort)>,
    has_units: bool,
}

impl Walk<'_> {
    /// Returns whether there is a unit at or beneath the directory.
    fn visit(&mut self, directory: &Path, depth: usize) -> bool {
        let position = self.found.len();
        let mut has_units = false;
        for child in children(directory) {
            has_units |= depth < DEEPEST_STACK && self.visit(&directory.join(child), depth + 1);
        }
        let disk = self.options.disk(directory);
        let names = disk.list("");
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let is_unit = terragrunt::FILES.into_iter().any(has);
        self.has_units |= is_unit;
        let sort = if self.known.contains(&disk::real_path(directory)) {
            None
        } else if is_unit {
            // Above other units, the file is more often the one that they include.
            (!has_units || has_code(&names) || is_included_by_none(&disk)).then_some(Sort::Unit)
        } else if has("terragrunt.stack.hcl") && !directory.join(GENERATED_UNITS).exists() {
            Some(Sort::Unloadable(UNGENERATED))
        } else if has_code(&names) || has("terraform.tfstate") {
            let config = Config::load(&disk);
            let sort = if is_bare(&disk, &config) {
                Sort::Unloadable(BARE)
            } else {
                Sort::Root
            };
            backend::is_root_module(&disk, &config).then_some(sort)
        } else {
            None
        };
        if let Some(sort) = sort {
            self.found.insert(position, (directory.to_owned(), sort));
        }
        has_units || is_unit
    }
}

/// Includes do not nest, so a file that has one is a unit's own.
fn is_included_by_none(disk: &Disk) -> bool {
    let file = terragrunt::FILES[0];
    let body = disk.read(file).and_then(|text| hcl::parse(file, &text));
    body.is_ok_and(|body| body.block("include").is_some())
}

/// In the order of their paths. `known` holds the real paths of those to leave out.
pub fn beneath(
    options: &Options,
    directory: &Path,
    known: &BTreeSet<PathBuf>,
) -> Vec<(PathBuf, Sort)> {
    let mut walk = Walk {
        options,
        known,
        found: Vec::new(),
        has_units: false,
    };
    walk.visit(directory, 0);
    for (_, sort) in &mut walk.found {
        if *sort == Sort::Unloadable(BARE) && !walk.has_units {
            *sort = Sort::Root;
        }
    }
    walk.found
}

/// The files of a root module's folders, apart from those that hold other code.
fn own_files(disk: &Disk, folder: &str, depth: usize) -> Vec<String> {
    let names = disk.list(folder);
    if depth > DEEPEST_FILE || depth > 0 && has_code(&names) {
        return Vec::new();
    }
    let mut files: Vec<_> = names.iter().map(|name| format!("{folder}{name}")).collect();
    files.retain(|file| !file.contains("example") && !file.contains("sample"));
    for child in children(&disk.root.join(folder)) {
        files.extend(own_files(disk, &format!("{folder}{child}/"), depth + 1));
    }
    files
}

fn assignments(disk: &Disk, file: &str) -> Vec<Attribute> {
    let body = disk.read(file).and_then(|text| hcl::parse(file, &text));
    body.map(|body| body.attributes).unwrap_or_default()
}

fn is_backend_file(disk: &Disk, file: &str) -> bool {
    let endings = [".hcl", ".conf", ".config", ".cfg", ".tfvars", ".backend"];
    let is_placing =
        |set: &Attribute| ["bucket", "key", "path", "prefix", "address"].contains(&&*set.name);
    file.ends_with(".tfbackend")
        || file.contains("backend")
            && endings.iter().any(|ending| file.ends_with(ending))
            && assignments(disk, file).iter().any(is_placing)
}

/// Those that look made for `-backend-config`.
pub fn backend_files(disk: &Disk, config: &Config) -> Vec<String> {
    if backend_block(config).is_none() {
        return Vec::new();
    }
    let mut files = own_files(disk, "", 0);
    files.retain(|file| is_backend_file(disk, file));
    files
}

/// Those that set one of the module's variables, and that Terraform loads only when told to.
pub fn variable_files(disk: &Disk, config: &Config) -> Vec<String> {
    let is_declared = |set: &Attribute| {
        config
            .root
            .block(&format!("variable.{}", set.name))
            .is_some()
    };
    let mut files = own_files(disk, "", 0);
    files.retain(|file| {
        variables::is_variables_file(file)
            && (file.contains('/') || !variables::loads_by_itself(file))
            && !is_backend_file(disk, file)
            && assignments(disk, file).iter().any(is_declared)
    });
    files
}
