//! All that tracing asks of the evaluator, in plain values.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftscope_model::address::module_prefix;
use driftscope_model::{Key, Value, object};

use super::Origin;
use crate::eval::datum::{Datum, Source};
use crate::eval::{Evaluator, Frame, META_ARGUMENTS, Trail, marks};
use crate::hcl::config::key_of;
use crate::hcl::{Block, Expr};

/// The values of a block's arguments, and their origins.
pub type Arguments = (Value, BTreeMap<String, Arc<Origin>>);
/// Every block that takes values, by address, so that two versions of the code can be compared.
pub type Survey = BTreeMap<String, Arguments>;

pub(super) fn with_name(frame: &Frame, name: &str, value: &Value) -> Frame {
    frame.with(name, Datum::import(value, Source::Written), &Trail::new())
}

impl Evaluator<'_> {
    /// `None` where Terraform would raise an error.
    pub(super) fn probe(&mut self, expression: &Expr, frame: &Frame) -> Option<Value> {
        let value = self.evaluate(expression, frame, &mut Trail::new()).ok()?;
        Some(match self.budget.weigh([&value]) {
            Ok(_) => value.export_bare(),
            Err(_) => Value::unknown(""),
        })
    }

    fn arguments(&mut self, block: &Block, frame: &Frame, skipped: &[&str]) -> Arguments {
        let (arguments, origins) = self.body(&block.body, frame, skipped);
        (marks::bare(&self.exported(&arguments)), origins)
    }

    /// The calls that lead to a module instance.
    pub(super) fn path_of(&self, scope: usize) -> &[(String, Key)] {
        &self.scopes[scope].path
    }

    /// The frame in which a module instance gets its arguments.
    pub(super) fn caller_of(&self, scope: usize) -> Option<Frame> {
        self.scopes[scope].caller.clone()
    }

    /// `None` if it goes past the limit of what is evaluated.
    pub(crate) fn survey(mut self) -> Option<Survey> {
        let mut survey = Survey::new();
        let mut pending = vec![0];
        while let Some(scope) = pending.pop() {
            let module = self.scopes[scope].module.clone();
            let prefix = module_prefix(self.path_of(scope));
            for block in &module.blocks {
                let name = prefix.clone() + key_of(block).trim_start_matches("resource.");
                let frame = Frame::of(scope, block.place.file.clone());
                let is_whole = match block.kind.as_str() {
                    "resource" | "data" | "ephemeral" => {
                        let (instances, certain) = self.resource_instances(scope, block);
                        for (key, frame) in instances {
                            let entry = self.arguments(block, &frame, META_ARGUMENTS);
                            survey.insert(format!("{name}{key}"), entry);
                        }
                        certain
                    }
                    "module" => (self.module_instances(scope, block.label(0)))
                        .map(|instances| pending.extend(instances.values()))
                        .is_some(),
                    "variable" => {
                        let name = format!("{prefix}var.{}", block.label(0));
                        survey.insert(name, self.validations(block, &frame));
                        true
                    }
                    "provider" => false,
                    _ => true,
                };
                // Where its instances are not known, the block stands for them, `count` and `for_each` included.
                if !is_whole {
                    let skipped = ["provider", "providers", "depends_on", "lifecycle"];
                    survey.insert(name, self.arguments(block, &frame, &skipped));
                }
            }
        }
        self.budget.left().ok().map(|()| survey)
    }

    fn validations(&mut self, variable: &Block, frame: &Frame) -> Arguments {
        let rules = variable.body.blocks_of("validation");
        let conditions = rules.filter_map(|rule| rule.body.expr("condition"));
        let verdicts: Value = conditions.map(|rule| self.probe(rule, frame)).collect();
        (object! { "validation" => verdicts }, BTreeMap::new())
    }
}
