//! A fix in the making. Each write is rehearsed as it is added, so later steps see what earlier ones did.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use driftscope_model::text::shell_word;
use driftscope_model::{Holder, Inventory, Reader, Scope, secrets};
use driftscope_terraform::{Stack, document, hcl};

use super::code::audience::EditReach;
use super::code::index::CodeIndex;
use super::code::proof::{self, Candidate, EditClaim};
use super::code::variables_diff;
use super::step::{Edit, Operation, Splice, Stage, Step};
use crate::rules::Context;
use crate::topology;

#[derive(Clone, Debug)]
pub struct Fix {
    pub title: String,
    pub stack: usize,
    pub steps: Vec<Step>,
    /// What else the user should know before saying yes.
    pub notes: Vec<String>,
    /// The holders that keep their group until someone changes them by hand.
    pub kept: BTreeSet<Holder>,
    /// The inventory as the rehearsal left it.
    pub rehearsed: Inventory,
}

pub struct Draft<'a> {
    pub context: &'a Context<'a>,
    pub inventory: Inventory,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub kept: BTreeSet<Holder>,
    edits: Edits,
    code: Rc<CodeIndex<'a>>,
    purpose: DraftUse,
}

/// Splices by file, at their places in the original text.
pub(super) type Edits = BTreeMap<String, Vec<Splice>>;

enum DraftUse {
    Fix,
    /// Only finds out whether an edit is possible. Its edits make no steps, and their proofs are left to the caller.
    Trial(Vec<Candidate>),
}

/// A moment in a draft.
pub struct Mark {
    steps: usize,
    edits: Edits,
}

/// The edit and the text that it gives; `None` if the splices overlap.
pub(super) fn spliced(file: &str, text: &str, mut splices: Vec<Splice>) -> Option<(Edit, String)> {
    splices.sort_by_key(|splice| splice.start);
    let edit = Edit {
        file: file.to_owned(),
        length: text.len(),
        splices,
        diff: String::new(),
    };
    edit.apply(text).map(|edited| (edit, edited))
}

/// Whether [`spliced`] would succeed, found without a copy of the text.
fn fit(text: &str, splices: &[Splice]) -> bool {
    let mut sorted: Vec<_> = splices.iter().collect();
    sorted.sort_by_key(|splice| splice.start);
    let is_there = |splice: &&Splice| text.get(splice.start..end_of(splice)) == Some(&splice.old);
    sorted.iter().all(is_there) && sorted.is_sorted_by(|a, b| end_of(a) <= b.start)
}

fn end_of(splice: &Splice) -> usize {
    splice.start + splice.old.len()
}

/// The splice at its place in the text that the earlier ones have left.
fn shifted(splice: &Splice, earlier: &[Splice]) -> Splice {
    let mut shifted = splice.clone();
    for other in earlier {
        if end_of(other) <= splice.start {
            shifted.start = shifted.start + other.new.len() - other.old.len();
        }
    }
    shifted
}

/// Secrets are starred out of the text at hand, so what stands for one must be neither replaced nor written.
fn touches_secret(stack: &Stack, splice: &Splice) -> bool {
    let mut literals = splice.old.split('"').chain(splice.new.split('"'));
    literals.any(|literal| stack.inputs.starring.hides(literal))
        || secrets::holds_token(&splice.new)
}

/// The edit with its diff, given the splices that earlier steps made in the original text.
fn shown_edit(
    stack: &Stack,
    file: &str,
    original: &str,
    earlier: &[Splice],
    splices: &[Splice],
) -> Result<Edit> {
    let overlap = || format!("two edits to {file} overlap");
    let (_, before) = spliced(file, original, earlier.to_vec()).with_context(overlap)?;
    let splices = splices.iter().map(|splice| shifted(splice, earlier));
    let (mut edit, after) = spliced(file, &before, splices.collect()).with_context(overlap)?;
    if variables_diff::is_document(stack, file) {
        document::outline(&after).with_context(|| format!("the edit would break {file}"))?;
    } else {
        hcl::parse(file, &after)
            .map_err(|why| anyhow::anyhow!("the edit would break {file}: {why}"))?;
    }
    let (before, after) = if variables_diff::holds_data(stack, file) {
        variables_diff::sides(stack, &before, &edit)
    } else {
        (before, after)
    };
    edit.diff = similar::TextDiff::from_lines(&before, &after)
        .unified_diff()
        .context_radius(2)
        .header(&format!("a/{file}"), &format!("b/{file}"))
        .to_string();
    Ok(edit)
}

impl<'a> Draft<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            inventory: context.inventory.clone(),
            steps: Vec::new(),
            notes: Vec::new(),
            kept: BTreeSet::new(),
            edits: Edits::new(),
            code: Rc::new(CodeIndex::new(context.stack)),
            purpose: DraftUse::Fix,
        }
    }

    /// For finding out whether an edit is possible at all.
    pub(super) fn without_diffs(context: &'a Context<'a>) -> Self {
        Self {
            purpose: DraftUse::Trial(Vec::new()),
            ..Self::new(context)
        }
    }

    /// Like [`without_diffs`](Self::without_diffs), for one of many that share an index.
    pub(super) fn trial(context: &'a Context<'a>, code: Rc<CodeIndex<'a>>) -> Self {
        Self {
            code,
            ..Self::without_diffs(context)
        }
    }

    pub(super) fn is_trial(&self) -> bool {
        matches!(self.purpose, DraftUse::Trial(_))
    }

    pub(super) fn code(&self) -> Rc<CodeIndex<'a>> {
        self.code.clone()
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

    /// Adds an edit, unless an earlier step made it. The splices are at their places in the original text.
    pub fn edit(&mut self, file: &str, splices: Vec<Splice>, title: &str, why: &str) -> Result<()> {
        self.edit_with(EditReach::Changing, file, splices, title, why)
    }

    /// Like [`edit`](Self::edit), where it is known what the edit does to the others that run these lines.
    pub(super) fn edit_with(
        &mut self,
        effect: EditReach,
        file: &str,
        mut splices: Vec<Splice>,
        title: &str,
        why: &str,
    ) -> Result<()> {
        ensure!(
            !file.ends_with(".tf.json") && !file.ends_with(".tofu.json"),
            "{file} is JSON, which is not edited"
        );
        let stack = self.context.stack;
        let original = stack
            .text_to_edit(file)
            .with_context(|| format!("{file} is not at hand"))?;
        ensure!(
            !splices.iter().any(|splice| touches_secret(stack, splice)),
            "the value in {file} is sensitive"
        );
        let earlier = self.edits.entry(file.to_owned()).or_default();
        if let DraftUse::Trial(_) = self.purpose {
            splices.retain(|splice| !earlier.contains(splice));
            earlier.extend(splices);
            ensure!(fit(original, earlier), "two edits to {file} overlap");
            return Ok(());
        }
        if original.contains("\r\n") {
            for splice in &mut splices {
                splice.new = splice.new.replace("\r\n", "\n").replace('\n', "\r\n");
            }
        }
        splices.retain(|splice| !earlier.contains(splice));
        if !splices.is_empty() {
            let edit = shown_edit(self.context.stack, file, original, earlier, &splices)?;
            earlier.extend(splices);
            let title = format!("{title} in {file}");
            let mut step = Step::new(title, why, Operation::Edit(edit));
            for others in self.code.audience().others(file, effect) {
                self.note(others.note);
                step.risks.extend(others.risk);
            }
            self.push(step);
        }
        Ok(())
    }

    /// Refuses the edits so far unless the claim holds of the code that they leave.
    pub(super) fn prove(&mut self, claim: EditClaim) -> Result<()> {
        match &mut self.purpose {
            DraftUse::Fix => {
                let edited = proof::evaluate(self.context.stack, &self.edits);
                let holds =
                    edited.is_some_and(|edited| claim.expectation.holds(&self.code, &edited));
                ensure!(holds, claim.refusal);
            }
            DraftUse::Trial(candidates) => candidates.push(Candidate {
                edits: self.edits.clone(),
                claim,
            }),
        }
        Ok(())
    }

    /// What a trial has left to prove.
    pub(super) fn into_candidates(self) -> Vec<Candidate> {
        match self.purpose {
            DraftUse::Fix => Vec::new(),
            DraftUse::Trial(candidates) => candidates,
        }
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

    pub fn finish(mut self, title: String) -> Fix {
        let titles = self
            .steps
            .iter_mut()
            .flat_map(|step| [&mut step.title, &mut step.undo]);
        topology::replace_generated_names(self.context.stack, titles.chain(&mut self.notes));
        Fix {
            title,
            stack: self.context.index,
            steps: self.steps,
            notes: self.notes,
            kept: self.kept,
            rehearsed: self.inventory,
        }
    }
}
