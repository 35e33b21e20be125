//! Reads data sources again, as a plan does: a lookup that has moved changes what the code asks for.

use anyhow::Context;
use driftscope_model::Value;

use super::forecaster::Pass;
use super::memo::{Answered, NoAnswer};
use super::{Outcome, Question, SchemaOf, lifecycle, unknowns};
use crate::eval::Declared;
use crate::state::Stored;
use crate::{Action, PlannedChange};

/// These describe whoever runs Terraform. That is seldom whoever looks for drift, so state's values stand.
const ABOUT_THE_CALLER: [&str; 5] = [
    "aws_caller_identity",
    "aws_default_tags",
    "aws_iam_session_context",
    "aws_partition",
    "aws_region",
];

impl Pass<'_> {
    pub(super) fn look_up(&mut self, key: &str, name: &str, arguments: &Value) -> Answered<Value> {
        self.look_up_as(&format!("{key} {name}"), key, name, arguments)
    }

    fn look_up_as(
        &mut self,
        topic: &str,
        key: &str,
        type_name: &str,
        arguments: &Value,
    ) -> Answered<Value> {
        let schema = self.plugin.schema(SchemaOf::DataSource(type_name));
        let schema = schema.context("this version of the provider has no such data source")?;
        let question = Question::Lookup {
            type_name: type_name.to_owned(),
            config: schema.of.conform_arguments(arguments)?,
        };
        match self.memo.ask(topic, &self.settings(key)?, question)? {
            Outcome::LookedUp(value) => Ok(value),
            _ => Err(NoAnswer::mismatched()),
        }
    }

    pub(super) fn visit_lookup(&mut self, data: &Declared) {
        let Some(schema) = self
            .plugin
            .schema(SchemaOf::DataSource(&data.address.type_name))
        else {
            return;
        };
        let label = data.address.to_string();
        let is_held_back = lifecycle::is_held_back(self.config, &data.address, &self.last.opinions);
        let is_evaluated = unknowns::unevaluated(data, self.deferred).is_empty();
        if is_held_back || is_evaluated && data.arguments.has_unknown() {
            // Computed fields are unknown, as they are in a proposal over an unknown object.
            let mut unknown = Value::Null;
            for name in schema.of.fields().keys() {
                unknown.set(name, Value::unknown(""));
            }
            let config = schema
                .of
                .conform_arguments(&data.arguments)
                .unwrap_or_default();
            let reason = if data.arguments.has_unknown() {
                "read_because_config_unknown"
            } else {
                "read_because_dependency_pending"
            };
            let after = schema.of.propose(&unknown, &config);
            self.next.deferred.push(PlannedChange {
                address: data.address.clone(),
                action: Action::Read,
                reason: reason.to_owned(),
                sensitive: schema.of.sensitive_paths(&after),
                after,
                ..PlannedChange::default()
            });
            return;
        }
        let is_stored = self.scene.stored_lookups.contains(&data.address);
        if !is_evaluated || is_stored && ABOUT_THE_CALLER.contains(&data.address.type_name.as_str())
        {
            return;
        }
        let read = self.check_provider(&data.provider).and_then(|()| {
            self.look_up_as(
                &label,
                &data.provider,
                &data.address.type_name,
                &data.arguments,
            )
        });
        match read {
            Ok(attributes) => self.next.lookups.push(Stored {
                address: data.address.clone(),
                sensitive: schema.of.sensitive_paths(&attributes),
                attributes,
                ..Stored::default()
            }),
            Err(NoAnswer::Pending) => {
                let earlier = self
                    .last
                    .lookups
                    .iter()
                    .find(|it| it.address == data.address);
                self.next.lookups.extend(earlier.cloned());
            }
            Err(NoAnswer::Failed(why)) => self.stale_lookups.entry(why).or_default().push(label),
        }
    }
}
