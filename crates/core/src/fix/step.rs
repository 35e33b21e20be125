//! A step, as data.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::{Holder, Scope, Target};
use driftscope_terraform::{Action, Plan, PlannedChange};

use super::change::Change;
use super::consent::Risk;

#[derive(Clone, Debug)]
pub struct Step {
    pub title: String,
    /// Why it comes now.
    pub why: String,
    /// What traffic it affects.
    pub traffic: String,
    /// The title of the step that undoes a write.
    pub undo: String,
    /// Shell commands that do the same without driftscope.
    pub commands: Vec<String>,
    pub action: Operation,
    pub risks: Vec<Risk>,
    /// It stops traffic on purpose, so on screen it takes a typed name.
    pub cuts: bool,
    /// How many needless destroys it takes out of the plan.
    pub spares: usize,
    /// The groups that must be unused when it runs, which may be days after it was planned.
    pub vacancies: BTreeSet<Vacancy>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vacancy {
    pub scope: Scope,
    pub group: String,
    /// Holders that Terraform takes off the group by itself.
    pub except: BTreeSet<Holder>,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Write {
        scope: Scope,
        change: Change,
    },
    /// These targets were healthy. If one stops being so within the time, the run is rolled back.
    Watch {
        scope: Scope,
        targets: Vec<Target>,
        seconds: u64,
    },
    Edit(Edit),
    Terraform(Stage),
    /// Waits for a cache to finish a change. One that is queued for the maintenance window pauses the run.
    AwaitCache {
        scope: Scope,
        cache: Holder,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub start: usize,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub file: String,
    /// The file's length before the edit.
    pub length: usize,
    /// In order, and not overlapping.
    pub splices: Vec<Splice>,
    /// With secrets starred out.
    pub diff: String,
}

/// One Terraform apply, from a saved plan that may hold only what is listed.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// Options for `terraform plan`. The first set whose plan passes the check is used.
    pub attempts: Vec<Vec<String>>,
    pub expected: BTreeMap<String, Expected>,
    /// The symbols of the groups that it creates, with their addresses.
    pub binds: BTreeMap<String, String>,
    /// The next plan must then be empty.
    pub settles: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Expected {
    pub creates: bool,
    pub destroys: bool,
    /// The attributes that an update in place may change.
    pub updates: BTreeSet<String>,
}

impl Step {
    pub fn new(title: impl Into<String>, why: &str, action: Operation) -> Self {
        Self {
            title: title.into(),
            why: why.to_owned(),
            traffic: "None.".to_owned(),
            undo: String::new(),
            commands: Vec::new(),
            action,
            risks: Vec::new(),
            cuts: false,
            spares: 0,
            vacancies: BTreeSet::new(),
        }
    }

    pub fn is_final(&self) -> bool {
        matches!(
            &self.action,
            Operation::Terraform(_)
                | Operation::Write {
                    change: Change::DeleteGroup(_),
                    ..
                }
        )
    }

    /// The step that undoes it, for a preview. Its exact call depends on what AWS has by then.
    pub fn reversed(&self) -> Option<Self> {
        let (title, action) = match &self.action {
            Operation::Write { scope, change } => change.inverse().map(|change| {
                (
                    self.undo.clone(),
                    Operation::Write {
                        scope: scope.clone(),
                        change,
                    },
                )
            })?,
            Operation::Edit(edit) => (
                format!("Take back: {}", self.title),
                Operation::Edit(edit.inverse()),
            ),
            _ => return None,
        };
        Some(Self {
            cuts: matches!(action, Operation::Write { .. }),
            traffic: "As before the run.".to_owned(),
            ..Self::new(title, "", action)
        })
    }

    pub fn how_undone(&self) -> String {
        match &self.action {
            _ if self.is_final() => "It cannot be undone.".to_owned(),
            Operation::Write { .. } => format!("{}.", self.undo),
            Operation::Edit(edit) => format!("Take the edit out of {} again.", edit.file),
            _ => "It changes nothing.".to_owned(),
        }
    }
}

impl Edit {
    /// `None` unless the text is what the edit was made for.
    pub fn apply(&self, text: &str) -> Option<String> {
        if text.len() != self.length {
            return None;
        }
        let mut edited = String::new();
        let mut copied = 0;
        for Splice { start, old, new } in &self.splices {
            if !text.get(*start..)?.starts_with(old) {
                return None;
            }
            edited += text.get(copied..*start)?;
            edited += new;
            copied = start + old.len();
        }
        Some(edited + text.get(copied..)?)
    }

    pub fn inverse(&self) -> Self {
        let (mut added, mut removed) = (0, 0);
        let reverse = |Splice { start, old, new }: &Splice| {
            let splice = Splice {
                start: start + added - removed,
                old: new.clone(),
                new: old.clone(),
            };
            (added, removed) = (added + new.len(), removed + old.len());
            splice
        };
        let splices = self.splices.iter().map(reverse).collect();
        let flipped = |line: &str| match line.split_at_checked(1) {
            Some(("+", rest)) if !rest.starts_with("++ ") => format!("-{rest}\n"),
            Some(("-", rest)) if !rest.starts_with("-- ") => format!("+{rest}\n"),
            _ => match line
                .strip_prefix("@@ -")
                .and_then(|ranges| ranges.strip_suffix(" @@")?.split_once(" +"))
            {
                Some((old, new)) => format!("@@ -{new} +{old} @@\n"),
                None => format!("{line}\n"),
            },
        };
        Self {
            file: self.file.clone(),
            length: self.length + added - removed,
            splices,
            diff: self.diff.lines().map(flipped).collect(),
        }
    }
}

impl Expected {
    pub fn of(change: &PlannedChange) -> Self {
        let touched = change
            .after
            .entries()
            .iter()
            .filter(|(name, value)| value.has_unknown() || change.changes(name));
        let updates = if change.action == Action::Update {
            touched.map(|(name, _)| name.clone()).collect()
        } else {
            BTreeSet::new()
        };
        Self {
            creates: change.action.creates(),
            destroys: change.action.destroys(),
            updates,
        }
    }

    pub fn updating<S: ToString>(names: impl IntoIterator<Item = S>) -> Self {
        Self {
            updates: names.into_iter().map(|name| name.to_string()).collect(),
            ..Self::default()
        }
    }

    fn admits(&self, change: &PlannedChange) -> bool {
        let is_listed = |name: &str| {
            self.updates.contains(name) || name == "tags_all" && self.updates.contains("tags")
        };
        match change.action {
            Action::Update => change.changed_attributes().all(is_listed),
            // An apply that was stopped leaves what it was creating tainted.
            _ if self.creates && change.reason == "replace_because_tainted" => true,
            action => (self.creates || !action.creates()) && (self.destroys || !action.destroys()),
        }
    }

    pub fn verb(&self) -> &'static str {
        match (self.creates, self.destroys) {
            (true, true) => "replace",
            (true, false) => "create",
            (false, true) => "destroy",
            (false, false) => "update",
        }
    }
}

impl Stage {
    /// The changes in the plan that this stage does not expect.
    pub fn surprises(&self, plan: &Plan) -> Vec<String> {
        let unexpected = |change: &&PlannedChange| {
            !self
                .expected
                .get(&change.address.to_string())
                .unwrap_or(&Expected::default())
                .admits(change)
        };
        let describe = |change: &PlannedChange| match change.action {
            Action::Update => {
                format!(
                    "update {} ({})",
                    change.address,
                    driftscope_model::text::listed(change.changed_attributes())
                )
            }
            action => format!("{action} {}", change.address),
        };
        plan.changes
            .iter()
            .filter(|change| change.action.writes())
            .filter(unexpected)
            .map(describe)
            .collect()
    }
}
