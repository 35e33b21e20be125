//! The states around those that were loaded: who else runs a stack's code, and what a sweep did not check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use driftscope_core::analysis::Incomplete;
use driftscope_terraform::Stack;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::stack::OtherEnvironment;
use driftscope_terraform::variables::{self, Given};

use super::code::Code;
use super::target::Target;
use super::{Options, Selection, survey};
use crate::backend::Backend;
use crate::backend_config::{BackendSetting, Backends};
use crate::disk;
use crate::environments::labels::Pairing;

/// The workspaces of each backend that was opened, or why they are not known, by the identity of its default one.
pub struct Workspaces(BTreeMap<String, Result<Vec<String>, String>>);

impl Options {
    /// Whether the user asked for everything, and so expects to hear what that left out.
    pub(super) fn is_sweep(&self) -> bool {
        self.recursive || self.selection == Selection::All
    }
}

impl Workspaces {
    pub async fn list(options: &Options, opened: &[(&Target, &Code)]) -> Self {
        let distinct: BTreeMap<_, _> = (opened.iter())
            .filter(|_| options.state.is_none())
            .map(|(_, code)| (code.backends.identity("default"), *code))
            .collect();
        let mut listings = Vec::new();
        for (identity, code) in distinct {
            listings.push(async move {
                let mut listed = code.backends.workspaces(&*options.cloud).await;
                let is_pulled = matches!(code.backends.of("default"), Backend::Pull(_));
                if listed.is_err() && is_pulled && options.is_sweep() {
                    listed = code.terraform.workspaces().await;
                }
                (identity, listed.map_err(|error| format!("{error:#}")))
            });
        }
        Self(
            futures::future::join_all(listings)
                .await
                .into_iter()
                .collect(),
        )
    }

    fn of(&self, code: &Code) -> Result<&[String], &str> {
        match self.0.get(&code.backends.identity("default")) {
            Some(Ok(names)) => Ok(names),
            Some(Err(why)) => Err(why),
            None => Ok(&[]),
        }
    }

    /// Tells the stack who else runs its code, and warns if it has their variables.
    pub fn introduce(&self, options: &Options, target: &Target, code: &Code, stack: &mut Stack) {
        let mut others = Vec::new();
        let mut own_names = Vec::from_iter(&target.environment);
        for neighbour in &target.neighbours {
            if target.is_same_state(neighbour, options) {
                own_names.extend(&neighbour.environment);
            } else {
                others.push(OtherEnvironment {
                    name: format!(
                        "environment {}",
                        neighbour.environment.as_deref().unwrap_or_default()
                    ),
                    workspace: neighbour.workspace_in(options),
                });
            }
        }
        for workspace in self.of(code).unwrap_or_default() {
            if *workspace != code.workspace
                && others.iter().all(|other| other.workspace != *workspace)
            {
                others.push(OtherEnvironment {
                    name: format!("workspace {workspace}"),
                    workspace: workspace.clone(),
                });
            }
        }
        let files = code.given.iter().filter(|given| **given != Given::none());
        let chosen: Vec<_> = files.filter_map(Given::file).map(str::to_owned).collect();
        for file in &chosen {
            let path = disk::real_path(&code.disk.root.join(file));
            let loaders = target.loaders.get(&path).into_iter().flatten();
            for name in loaders.filter(|name| !own_names.contains(name)) {
                let sharers = stack.setting.shared_files.entry(file.clone()).or_default();
                sharers.push(format!("environment {name}"));
            }
        }
        if !chosen.is_empty() {
            let names: Vec<_> = others.iter().map(|other| other.workspace.clone()).collect();
            let pairing = Pairing {
                workspace: &code.workspace,
                other_workspaces: &names,
                chosen: &chosen,
                available: &variables::candidates(&code.disk),
            };
            stack.inputs.notices.extend(pairing.warnings());
        }
        stack.setting.others.extend(others);
    }

    /// Every state that the sweep has seen a sign of, and did not try to load.
    pub fn unchecked(
        &self,
        options: &Options,
        opened: &[(&Target, &Code)],
        left_out: &[(PathBuf, &str)],
    ) -> Vec<Incomplete> {
        let mut gaps = Gaps {
            seen: (opened.iter())
                .map(|(_, code)| code.backends.identity(&code.workspace))
                .collect(),
            found: Vec::new(),
        };
        let remedy = |flag| match options.selection {
            Selection::All => "driftscope.toml does not name it".to_owned(),
            Selection::Directories | Selection::Named(_) => format!("{flag} checks it"),
        };
        let mut visited = BTreeSet::new();
        for (target, code) in opened {
            let place = disk::from_here(&target.directory).display().to_string();
            for neighbour in target
                .neighbours
                .iter()
                .filter(|_| options.recursive && !target.is_unit())
            {
                let name = neighbour.environment.as_deref().unwrap_or_default();
                let identity = neighbour
                    .state_identity(options)
                    .unwrap_or_else(|_| name.to_owned());
                gaps.add(identity, format!("environment {name}"), remedy("--all"));
            }
            match self.of(code) {
                Ok(names) => {
                    for name in names.iter().filter(|name| code.backends.has_state(name)) {
                        let what = format!("workspace {name} of {place}");
                        gaps.add(code.backends.identity(name), what, remedy("--workspace"));
                    }
                }
                Err(why) => gaps.add(
                    format!("beside {}", code.backends.identity("default")),
                    format!("any other workspace of {place}"),
                    format!("they could not be listed: {why}"),
                ),
            }
            if !target.is_unit() && visited.insert(place.clone()) {
                for (file, identity) in self.other_backends(target, code) {
                    let what = format!("the state that {file} selects for {place}");
                    gaps.add(identity, what, remedy("--backend-config"));
                }
            }
        }
        let sources = opened
            .iter()
            .map(|(_, code)| disk::real_path(&code.directory()));
        let sources: BTreeSet<_> = sources.collect();
        for (directory, why) in left_out {
            if !sources.contains(&disk::real_path(directory)) {
                let what = disk::from_here(directory).display().to_string();
                gaps.add(what.clone(), what, (*why).to_owned());
            }
        }
        gaps.found
    }

    /// The directory's backend files that no environment uses, each with its default workspace's identity.
    fn other_backends(&self, target: &Target, code: &Code) -> Vec<(String, String)> {
        let config = Config::load(&code.disk);
        let mut found = Vec::new();
        for file in survey::backend_files(&code.disk, &config) {
            let setting = BackendSetting::File(file.clone());
            let mut users = target.neighbours.iter().chain([target]);
            if users.any(|user| user.backend_config.contains(&setting)) {
                continue;
            }
            let identity = Backends::new(&code.disk, &config, &[setting])
                .map_or_else(|_| file.clone(), |backends| backends.identity("default"));
            if !self.0.contains_key(&identity) {
                found.push((file, identity));
            }
        }
        found
    }
}

struct Gaps {
    /// The identities of the states that were loaded or named.
    seen: BTreeSet<String>,
    found: Vec<Incomplete>,
}

impl Gaps {
    fn add(&mut self, identity: String, what: String, why: String) {
        if self.seen.insert(identity) {
            self.found.push(Incomplete { what, why });
        }
    }
}
