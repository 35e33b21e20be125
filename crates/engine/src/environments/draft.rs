//! `driftscope init`: a first `driftscope.toml`, from what the repository shows.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use driftscope_model::text::printable;
use driftscope_terraform::hcl::Config;

use super::NAME;
use super::labels::Label;
use crate::Options;
use crate::backend_config::{BackendSetting, Backends};
use crate::load::survey::{self, Sort};

const HEAD: &str = "\
# The environments of this repository, for `driftscope --env NAME` and `driftscope audit --all`.
# Paths are relative to this file. Check each guess. An environment can also have a profile, and read_only = true.
";
/// Folders that say nothing about the stacks in them.
const HOLDERS: [&str; 9] = [
    "env",
    "environments",
    "envs",
    "infra",
    "infrastructure",
    "live",
    "stacks",
    "terraform",
    "terragrunt",
];

pub struct Written {
    pub environments: Vec<String>,
    pub guesses: usize,
}

/// One table of the file.
#[derive(Default)]
struct Table {
    directory: PathBuf,
    /// What tells it from the directory's other environments.
    label: String,
    /// Each with the ground for it, where it is a guess.
    settings: Vec<(&'static str, toml::Value, Option<String>)>,
    remarks: Vec<String>,
}

/// A root module, with the files that its environments choose from.
struct Root<'a> {
    options: &'a Options,
    directory: &'a Path,
    config: Config,
    variable_files: Vec<String>,
    backend_files: Vec<String>,
}

impl Table {
    fn guess(&mut self, key: &'static str, value: impl Into<toml::Value>, ground: &str) {
        self.settings
            .push((key, value.into(), Some(ground.to_owned())));
    }

    fn text(&self, name: &str) -> String {
        let mut text = format!("\n[env.{name}]\n");
        let directory = toml::Value::from(self.directory.display().to_string());
        text += &format!("dir = {directory}\n");
        for (key, value, ground) in &self.settings {
            let mark = ground.as_ref().map(|ground| format!("  # guess: {ground}"));
            text += &format!("{key} = {value}{}\n", mark.unwrap_or_default());
        }
        text + &comments(&self.remarks)
    }

    /// Only what a bare TOML key and a shell word can hold.
    fn name(&self, all: &[Table]) -> String {
        let is_only_directory = all.iter().all(|table| table.directory == self.directory);
        let folders = self.directory.iter().map(|folder| folder.to_string_lossy());
        let mut parts: Vec<_> = folders
            .filter(|folder| !HOLDERS.contains(&&**folder))
            .filter(|_| !is_only_directory || self.label.is_empty())
            .collect();
        parts.push(self.label.as_str().into());
        let joined = parts.join("-");
        let words = joined.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            "default".to_owned()
        } else {
            words.join("-")
        }
    }
}

fn comments(remarks: &[String]) -> String {
    let line = |remark: &String| format!("# {}\n", printable(remark));
    remarks.iter().map(line).collect()
}

impl Root<'_> {
    fn paths(&self, files: &[&String]) -> Vec<String> {
        let path = |file: &&String| self.directory.join(file).display().to_string();
        let plain = |path: String| path.trim_start_matches("./").to_owned();
        files.iter().map(path).map(plain).collect()
    }

    /// Each state of the root: the backend files that select it, and its workspace.
    async fn tables(&self) -> Vec<Table> {
        let (common, own): (Vec<_>, Vec<_>) =
            (self.backend_files.iter()).partition(|file| Label::of(file).is_common());
        let mut choices: Vec<_> = (own.iter())
            .map(|file| (Label::of(file).text, [&common[..], &[*file]].concat()))
            .collect();
        if choices.is_empty() {
            choices.push((String::new(), common));
        }
        let mut tables = Vec::new();
        for (label, files) in choices {
            tables.extend(self.tables_of_backend(&label, &files).await);
        }
        let states = tables.len();
        let mut unused: BTreeSet<_> = self.variable_files.iter().collect();
        for table in &mut tables {
            let (files, ground) = self.variables_for(&table.label, states);
            unused.retain(|file| !files.contains(file));
            if !files.is_empty() {
                table.guess("var_files", self.paths(&files), ground);
            }
        }
        if let Some(last) = tables.last_mut() {
            let unused = self.paths(&Vec::from_iter(unused));
            let remark = |file| format!("No state was found that goes with {file}.");
            last.remarks.extend(unused.iter().map(remark));
        }
        tables
    }

    async fn tables_of_backend(&self, label: &str, files: &[&String]) -> Vec<Table> {
        let settings: Vec<_> = (files.iter())
            .map(|file| BackendSetting::File((*file).clone()))
            .collect();
        let disk = self.options.disk(self.directory);
        let backends = Backends::new(&disk, &self.config, &settings);
        let mut remarks = Vec::new();
        if backends.as_ref().is_ok_and(Backends::is_partial) {
            remarks.push("Its backend is partial: give the rest in backend_config.".to_owned());
        }
        let listed = async { backends?.workspaces_with_state(&*self.options.cloud).await }.await;
        let (mut workspaces, ground) = match listed {
            Ok(workspaces) => (workspaces, None),
            Err(why) => {
                remarks.push(format!("Its workspaces could not be listed: {why:#}."));
                let guessed = self.guessed_workspaces(label);
                (guessed, Some("a variable file has this name".to_owned()))
            }
        };
        if workspaces.is_empty() {
            workspaces.push("default".to_owned());
        }
        let table = |workspace: String| {
            let mut table = Table {
                directory: self
                    .directory
                    .strip_prefix(".")
                    .unwrap_or(self.directory)
                    .to_owned(),
                label: label.to_owned(),
                remarks: remarks.clone(),
                ..Table::default()
            };
            if table.directory.as_os_str().is_empty() {
                table.directory.push(".");
            }
            if workspace != "default" {
                if Label::of(label) != Label::of(&workspace) {
                    table.label = format!("{label}-{workspace}");
                }
                (table.settings).push(("workspace", workspace.into(), ground.clone()));
            }
            if !files.is_empty() {
                table.guess("backend_config", self.paths(files), "from the file's name");
            }
            table
        };
        workspaces.into_iter().map(table).collect()
    }

    /// Where one backend serves several variable files, workspaces are likely what keeps their states apart.
    fn guessed_workspaces(&self, backend_label: &str) -> Vec<String> {
        let labels = self.variable_files.iter().map(|file| Label::of(file));
        let names: BTreeSet<_> = labels
            .filter(|label| !label.is_common())
            .map(|label| label.text)
            .collect();
        if names.len() > 1 && backend_label.is_empty() {
            names.into_iter().collect()
        } else {
            Vec::new()
        }
    }

    fn variables_for(&self, label: &str, states: usize) -> (Vec<&String>, &'static str) {
        if states == 1 && self.variable_files.len() == 1 {
            return (self.variable_files.iter().collect(), "it is the only one");
        }
        let label = Label::of(if label.is_empty() { "default" } else { label });
        let own = label.pick(&self.variable_files);
        let is_common = |file: &&String| Label::of(file).is_common() && !own.contains(file);
        let common: Vec<_> = self.variable_files.iter().filter(is_common).collect();
        // Choosing the common files alone would pass their values off as the whole.
        if own.is_empty() && common.len() < self.variable_files.len() {
            return (Vec::new(), "");
        }
        ([common, own].concat(), "from the names")
    }
}

async fn find(options: &Options) -> (Vec<Table>, Vec<String>) {
    let mut tables = Vec::new();
    let mut remarks = Vec::new();
    for (directory, sort) in survey::beneath(options, Path::new("."), &BTreeSet::new()) {
        match sort {
            Sort::Root => {
                let disk = options.disk(&directory);
                let config = Config::load(&disk);
                let root = Root {
                    options,
                    directory: &directory,
                    variable_files: survey::variable_files(&disk, &config),
                    backend_files: survey::backend_files(&disk, &config),
                    config,
                };
                tables.extend(root.tables().await);
            }
            Sort::Unit => tables.push(Table {
                directory: crate::disk::from_here(&directory),
                ..Table::default()
            }),
            Sort::Unloadable(why) => {
                let directory = crate::disk::from_here(&directory);
                remarks.push(format!("{} is left out: {why}.", directory.display()));
            }
        }
    }
    (tables, remarks)
}

/// Writes the file in the current directory, unless one is there.
pub async fn init(options: &Options) -> Result<Written> {
    options.mode.permit()?;
    ensure!(
        Path::new(NAME).symlink_metadata().is_err(),
        "{NAME} is here already, and is left as it is; move it away to start afresh"
    );
    let (tables, remarks) = find(options).await;
    ensure!(
        !tables.is_empty(),
        "no directory here has Terraform state, a backend or a terragrunt.hcl, so nothing was written"
    );
    let mut text = HEAD.to_owned() + &comments(&remarks);
    let mut environments: Vec<String> = Vec::new();
    for table in &tables {
        let plain = table.name(&tables);
        let mut name = plain.clone();
        let mut number = 1;
        while environments.contains(&name) {
            number += 1;
            name = format!("{plain}-{number}");
        }
        text += &table.text(&name);
        environments.push(name);
    }
    std::fs::File::create_new(NAME)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {NAME}"))?;
    let settings = tables.iter().flat_map(|table| &table.settings);
    Ok(Written {
        environments,
        guesses: settings.filter(|(_, _, ground)| ground.is_some()).count(),
    })
}
