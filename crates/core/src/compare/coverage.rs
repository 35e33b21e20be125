//! "In sync" means that everything was compared, and that the next apply has nothing to do.

use std::collections::HashMap;

use driftscope_model::Gap;
use driftscope_terraform::{Action, Resource, Stack};

use super::unevaluated::{self, Unevaluated};
use super::{Comparison, Status};

/// Qualifies one stack's comparisons. It runs after the rules, for which state against AWS is enough.
pub struct Coverage<'a> {
    stack: &'a Stack,
    /// By the address of the block.
    repetitions: HashMap<String, Unevaluated>,
    arguments: Vec<Unevaluated>,
}

impl<'a> Coverage<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let repetitions = unevaluated::repetitions(stack).into_iter();
        Self {
            stack,
            repetitions: repetitions
                .map(|block| (block.address.clone(), block))
                .collect(),
            arguments: Vec::new(),
        }
    }

    /// `action` is what the next apply does to the resource.
    pub fn qualify(&mut self, resource: &Resource, action: Action, comparison: &mut Comparison) {
        let own = unevaluated::arguments(self.stack, resource);
        let gap = self.gap(resource, &own);
        self.arguments.extend(own);
        if comparison.status == Status::InSync {
            if action.writes() {
                comparison.status = Status::Planned;
            } else if gap.is_some() {
                comparison.status = Status::NotChecked;
            } else if unevaluated::awaits_apply(self.stack, resource) {
                comparison.status = Status::Planned;
            }
        }
        comparison.gap = comparison.gap.take().or(gap);
    }

    fn gap(&self, resource: &Resource, own: &[Unevaluated]) -> Option<Gap> {
        if unevaluated::is_left_out(self.stack, resource) {
            let why = "its code may be in a file or module that was left out";
            return Some(Gap::Failed(why.to_owned()));
        }
        let label = &resource.label;
        let keys = label.match_indices('[').map(|(at, _)| &label[..at]);
        let blocks = keys.filter_map(|block| self.repetitions.get(block));
        let parts: Vec<_> = blocks
            .chain(own)
            .map(|part| format!("{} could not be evaluated ({})", part.argument, part.why))
            .collect();
        (!parts.is_empty()).then(|| Gap::Failed(parts.join("; ")))
    }

    /// All that could not be evaluated, in the order of the addresses.
    pub fn finish(mut self) -> Vec<Unevaluated> {
        self.arguments.extend(self.repetitions.into_values());
        self.arguments.sort();
        self.arguments
    }
}
