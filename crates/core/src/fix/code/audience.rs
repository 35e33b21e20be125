//! Who else runs the lines that an edit changes: other calls of a module, other workspaces and other variable files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use driftscope_model::text::listed;
use driftscope_terraform::Stack;
use driftscope_terraform::hcl::{Config, Module};
use driftscope_terraform::stack::OtherEnvironment;

use crate::fix::consent::Risk;

/// What an edit does to the others that run its lines.
#[derive(Clone, Copy, PartialEq)]
pub enum EditReach {
    /// It is written so that it applies to this workspace alone.
    Confined,
    /// It changes a value that the name of this workspace selects, and no other reads.
    Selected,
    /// It is as right for them as it is here.
    Neutral,
    /// It was checked for every call of its module, but the plans of other environments may change.
    Checked,
    /// Their plans may change.
    Changing,
}

/// Some who run an edited file too.
pub struct Others {
    pub note: String,
    pub risk: Option<Risk>,
}

pub struct Audience {
    /// By a module's directory, the calls that run it.
    calls: HashMap<String, Vec<String>>,
    /// This workspace, if there is a sign of others.
    workspace: Option<String>,
    /// The variable files that Terraform loads only when told to.
    chosen: BTreeSet<String>,
    /// Whether such files were chosen or passed over.
    has_variable_files: bool,
    /// The other states that are known to be made from this root module.
    known: Vec<OtherEnvironment>,
    /// Whether one of them has this workspace's name.
    has_namesake: bool,
    shared_files: BTreeMap<String, Vec<String>>,
}

fn directory_of(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(directory, _)| directory)
}

fn is_automatic(file: &str) -> bool {
    let name = file.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars") && !name.contains('/')
}

fn add_calls(module: &Module, prefix: &str, calls: &mut HashMap<String, Vec<String>>) {
    for (name, child) in &module.children {
        let call = format!("{prefix}module.{name}");
        add_calls(child, &format!("{call}."), calls);
        calls.entry(child.directory.clone()).or_default().push(call);
    }
}

fn reads_workspace(config: &Config) -> bool {
    let attributes = config
        .modules()
        .into_iter()
        .flat_map(Module::all_attributes);
    attributes
        .flat_map(|attribute| attribute.value.descendants())
        .any(|part| matches!(part.names()[..], ["terraform" | "tofu", "workspace"]))
}

impl Audience {
    pub fn of(stack: &Stack) -> Self {
        let mut calls = HashMap::new();
        add_calls(&stack.config.root, "", &mut calls);
        let known = stack.setting.others.clone();
        let is_namesake = |other: &OtherEnvironment| other.workspace == stack.inputs.workspace;
        let has_workspaces = || !known.iter().all(is_namesake) || reads_workspace(&stack.config);
        let workspace = match stack.inputs.workspace.as_str() {
            "" | "default" => has_workspaces().then_some("default"),
            named => Some(named),
        };
        let variables = &stack.inputs.variables;
        let files = variables.files.values();
        let chosen: BTreeSet<_> = files.filter(|file| !is_automatic(file)).cloned().collect();
        // A chosen file can be empty, and so decide no value.
        let mut options = stack.plan_options.iter();
        let has_variable_files = !chosen.is_empty()
            || !variables.unloaded.is_empty()
            || options.any(|option| option.starts_with("-var-file="));
        Self {
            calls,
            workspace: workspace.map(str::to_owned),
            chosen,
            has_variable_files,
            has_namesake: known.iter().any(is_namesake),
            known,
            shared_files: stack.setting.shared_files.clone(),
        }
    }

    /// The calls that run a module's file, such as `module.app.module.disk`. The root module has none.
    pub fn calls_of(&self, file: &str) -> &[String] {
        if self.chosen.contains(file) {
            return &[];
        }
        self.calls
            .get(directory_of(file))
            .map_or(&[], Vec::as_slice)
    }

    /// This workspace, if there is a sign of others.
    pub fn workspace(&self) -> Option<&str> {
        self.workspace.as_deref()
    }

    /// The variable file that is this environment's alone. Of several chosen files, some may be common to all.
    pub fn own_file(&self) -> Option<&str> {
        let only = self.chosen.first().filter(|_| self.chosen.len() == 1);
        only.map(String::as_str)
    }

    pub fn has_other_environments(&self) -> bool {
        self.workspace.is_some() || self.has_variable_files || !self.known.is_empty()
    }

    /// Environments that have a variable file and a backend each are all in the default workspace.
    pub fn is_told_apart_by_workspace(&self) -> bool {
        let suffices = |name| name != "default" || !self.has_variable_files;
        !self.has_namesake && self.workspace().is_some_and(suffices)
    }

    pub fn others(&self, file: &str, effect: EditReach) -> Vec<Others> {
        let mut all = Vec::new();
        // `asking` are the effects that need consent.
        let mut add = |note: String, whom: String, asking: &[EditReach]| {
            let risk = asking
                .contains(&effect)
                .then(|| Risk::Rest(format!("affect {whom}")));
            all.push(Others { note, risk });
        };
        if effect == EditReach::Confined {
            let workspace = self.workspace().unwrap_or_default();
            let note = format!("The new blocks apply only in workspace {workspace}.");
            return vec![Others { note, risk: None }];
        }
        if let Some(sharers) = self.shared_files.get(file) {
            let whom = listed(sharers);
            add(
                format!("{file} is also loaded by {whom}."),
                whom,
                &[EditReach::Checked, EditReach::Changing],
            );
            return all;
        }
        if self.own_file() == Some(file) {
            return all;
        }
        let directory = directory_of(file);
        let calls = self.calls_of(file);
        if calls.len() > 1 {
            let calls = calls.join(", ");
            add(
                format!("The edit to {file} holds for each call of its module: {calls}."),
                format!("the other calls of {directory} (all of {calls})"),
                &[EditReach::Changing],
            );
        }
        if !calls.is_empty() && directory.starts_with("..") {
            add(
                format!(
                    "{file} is outside this stack's directory, so other stacks may call its module too."
                ),
                format!("any other stack that calls {directory}"),
                &[EditReach::Selected, EditReach::Checked, EditReach::Changing],
            );
        } else if directory.starts_with("..") || file.starts_with('/') {
            add(
                format!(
                    "{file} is outside this stack's directory, so other stacks may read it too."
                ),
                format!("any other stack that reads {file}"),
                &[EditReach::Selected, EditReach::Checked, EditReach::Changing],
            );
        }
        if effect == EditReach::Selected {
            let workspace = self.workspace().unwrap_or_default();
            let note = format!("Only workspace {workspace} reads this value.");
            all.push(Others { note, risk: None });
            return all;
        }
        let mut environments: Vec<_> = self.known.iter().map(|other| other.name.clone()).collect();
        if let Some(workspace) = &self.workspace {
            environments.push(format!("workspaces other than {workspace}"));
        }
        if self.has_variable_files {
            environments.push("environments with other variable files".to_owned());
        }
        if !environments.is_empty() {
            let whom = listed(environments);
            add(
                format!("The lines of {file} are also run by {whom}."),
                whom,
                &[EditReach::Checked, EditReach::Changing],
            );
        }
        all
    }
}
