//! A fix in the making. Each write is rehearsed as it is added, so later steps see what earlier ones did.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use driftscope_model::text::shell_word;
use driftscope_model::{Inventory, Reader, Scope, secrets};
use driftscope_terraform::Stack;

use super::step::{Edit, Operation, Splice, Stage, Step};
use crate::rules::Context;

#[derive(Clone, Debug)]
pub struct Fix {
    pub title: String,
    pub stack: usize,
    pub steps: Vec<Step>,
    /// What else the user should know before saying yes.
    pub notes: Vec<String>,
    /// The inventory as the rehearsal left it.
    pub rehearsed: Inventory,
}

pub struct Draft<'a> {
    pub context: &'a Context<'a>,
    pub inventory: Inventory,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    /// The splices so far, by file, at their places in the original text.
    edits: BTreeMap<String, Vec<Splice>>,
    with_diffs: bool,
}

/// A moment in a draft.
pub struct Mark {
    steps: usize,
    edits: BTreeMap<String, Vec<Splice>>,
}

fn spliced(file: &str, text: &str, mut splices: Vec<Splice>) -> Option<(Edit, String)> {
    splices.sort_by_key(|splice| splice.start);
    let edit = Edit {
        file: file.to_owned(),
        length: text.len(),
        splices,
        diff: String::new(),
    };
    edit.apply(text).map(|edited| (edit, edited))
}

impl<'a> Draft<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            inventory: context.inventory.clone(),
            steps: Vec::new(),
            notes: Vec::new(),
            edits: BTreeMap::new(),
            with_diffs: true,
        }
    }

    /// For finding out whether an edit is possible at all.
    pub(super) fn without_diffs(context: &'a Context<'a>) -> Self {
        Self {
            with_diffs: false,
            ..Self::new(context)
        }
    }

    pub fn reader<'r>(&'r self, scope: &'r Scope) -> Reader<'r> {
        Reader {
            inventory: &self.inventory,
            scope,
            misses: self.context.misses,
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn push(&mut self, step: Step) -> &mut Step {
        self.steps.push(step);
        self.steps.last_mut().expect("pushed above")
    }

    pub fn terraform(&mut self, title: impl Into<String>, why: &str, stage: Stage) -> &mut Step {
        let options = stage
            .attempts
            .first()
            .into_iter()
            .flatten()
            .chain(&self.context.stack.plan_options);
        let options: String = options
            .map(|option| format!(" {}", shell_word(option)))
            .collect();
        let program = &self.context.stack.program;
        let mut commands = vec![
            "plan=$(mktemp)".to_owned(),
            format!("{program} plan -out=\"$plan\"{options}"),
            format!("{program} apply \"$plan\" && rm \"$plan\""),
        ];
        commands.extend(stage.binds.iter().map(|(symbol, address)| {
            format!(
                "{}=$({program} state show -no-color {} | sed -n 's/^    id *= \"\\(.*\\)\"$/\\1/p')",
                &symbol[1..],
                shell_word(address)
            )
        }));
        self.push(Step {
            commands,
            ..Step::new(title, why, Operation::Terraform(stage))
        })
    }

    fn edited(&self, file: &str) -> Option<String> {
        let original = self.context.stack.config.sources.get(file)?;
        spliced(
            file,
            original,
            self.edits.get(file).cloned().unwrap_or_default(),
        )
        .map(|(_, text)| text)
    }

    /// Adds an edit, unless an earlier step made it. The splices are at their places in the original text.
    pub fn edit(
        &mut self,
        file: &str,
        mut splices: Vec<Splice>,
        title: &str,
        why: &str,
    ) -> Result<Option<&mut Step>> {
        ensure!(
            !file.ends_with(".json"),
            "{file} is JSON, which is not edited"
        );
        let before = self
            .edited(file)
            .with_context(|| format!("{file} is not at hand"))?;
        for splice in &mut splices {
            ensure!(
                !splice.old.contains("****")
                    && !splice.new.contains("****")
                    && !secrets::holds_token(&splice.new),
                "the value in {file} is sensitive"
            );
            if before.contains("\r\n") {
                splice.new = splice.new.replace("\r\n", "\n").replace('\n', "\r\n");
            }
        }
        let earlier = self.edits.entry(file.to_owned()).or_default();
        splices.retain(|splice| !earlier.contains(splice));
        if splices.is_empty() {
            return Ok(None);
        }
        let shifted = |splice: &Splice| {
            let before_it = earlier
                .iter()
                .filter(|other| other.start + other.old.len() <= splice.start);
            let (added, removed) = before_it.fold((0, 0), |(added, removed), other| {
                (added + other.new.len(), removed + other.old.len())
            });
            Splice {
                start: splice.start + added - removed,
                ..splice.clone()
            }
        };
        let (mut edit, after) = spliced(file, &before, splices.iter().map(shifted).collect())
            .with_context(|| format!("two edits to {file} overlap"))?;
        earlier.extend(splices);
        if self.with_diffs {
            driftscope_terraform::hcl::parse(file, &after)
                .map_err(|why| anyhow::anyhow!("the edit would break {file}: {why}"))?;
            let diff = similar::TextDiff::from_lines(&before, &after);
            edit.diff = diff
                .unified_diff()
                .context_radius(2)
                .header(&format!("a/{file}"), &format!("b/{file}"))
                .to_string();
        }
        Ok(Some(self.push(Step::new(
            format!("{title} in {file}"),
            why,
            Operation::Edit(edit),
        ))))
    }

    pub fn mark(&self) -> Mark {
        Mark {
            steps: self.steps.len(),
            edits: self.edits.clone(),
        }
    }

    /// Adds the steps that reverse the edits made since the mark.
    pub fn take_back_edits(&mut self, mark: Mark, why: &str) {
        let edits = self.steps[mark.steps..]
            .iter()
            .rev()
            .filter(|step| matches!(step.action, Operation::Edit(_)));
        let reversed: Vec<_> = edits
            .filter_map(Step::reversed)
            .map(|step| Step::new(step.title, why, step.action))
            .collect();
        self.steps.extend(reversed);
        self.edits = mark.edits;
    }

    /// The stack as the edits so far would leave it.
    pub fn evaluate(&self) -> Stack {
        let stack = self.context.stack;
        let mut sources = stack.config.sources.clone();
        sources.extend(
            self.edits
                .keys()
                .filter_map(|file| Some((file.clone(), self.edited(file)?.into()))),
        );
        Stack::restore(
            stack.inputs.clone(),
            Stack::parse_sources(sources, &[]),
            &BTreeMap::new(),
        )
    }

    pub fn finish(self, title: String) -> Fix {
        Fix {
            title,
            stack: self.context.index,
            steps: self.steps,
            notes: self.notes,
            rehearsed: self.inventory,
        }
    }
}
