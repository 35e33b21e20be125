//! The part of planning that is Terraform's own: `ignore_changes`, and the value that it proposes to the provider.

use driftscope_model::value::NULL;
use driftscope_model::{Map, Value};

use super::{Field, Role, Type, sorted_set};
use crate::state::Path;

impl Type {
    /// The config, with the prior value wherever it leaves the choice to AWS. Both have the shape of this type.
    pub fn propose(&self, prior: &Value, config: &Value) -> Value {
        if config.is_null() || config.is_unknown() {
            return config.clone();
        }
        match self {
            Self::Object(fields) => {
                let proposed = |(name, field): (&String, &Field)| {
                    let (before, written) = (&prior[name.as_str()], &config[name.as_str()]);
                    let value = match field.role {
                        Role::ReadOnly | Role::Chosen if written.is_null() => before.clone(),
                        Role::ReadOnly | Role::Chosen | Role::Argument => written.clone(),
                        Role::WriteOnly => Value::Null,
                        Role::Block => field.of.propose(before, written),
                    };
                    (name.clone(), value)
                };
                fields.iter().map(proposed).collect::<Map>().into()
            }
            Self::List(block) => {
                let before = prior.items().iter().chain(std::iter::repeat(&NULL));
                let pairs = before.zip(config.items());
                pairs.map(|(old, new)| block.propose(old, new)).collect()
            }
            // A member has no place in a set. It keeps its computed parts only if all that is written stays.
            Self::Set(block) => {
                let mut unused: Vec<_> = prior.items().iter().collect();
                let mut members = Vec::new();
                for written in config.items() {
                    let stays = |old: &&Value| block.propose(old, written) == **old;
                    members.push(match unused.iter().position(stays) {
                        Some(index) => unused.swap_remove(index).clone(),
                        None => block.propose(&NULL, written),
                    });
                }
                sorted_set(members)
            }
            Self::Map(block) => {
                let proposed = |(key, new): (&String, &Value)| {
                    (key.clone(), block.propose(&prior[key.as_str()], new))
                };
                Map::from_iter(config.entries().iter().map(proposed)).into()
            }
            Self::String | Self::Number | Self::Bool | Self::Dynamic => config.clone(),
        }
    }

    fn with_prior_at(&self, path: &[String], prior: &Value, value: &Value) -> Value {
        let Some((step, rest)) = path.split_first() else {
            return prior.clone();
        };
        let mut kept = value.clone();
        match self {
            _ if value.is_unknown() => {}
            Self::Object(fields) => {
                if let Some(field) = fields.get(step)
                    && field.role != Role::ReadOnly
                    && value.is_map()
                {
                    let step = step.as_str();
                    kept.set(
                        step,
                        field.of.with_prior_at(rest, &prior[step], &value[step]),
                    );
                }
            }
            Self::Map(member) => match (prior.entries().get(step), rest) {
                (None, []) => drop(kept.remove(step)),
                (None, _) => {}
                (Some(old), _) => {
                    kept.set(step, member.with_prior_at(rest, old, &value[step.as_str()]));
                }
            },
            Self::List(member) => {
                let old = prior.at(&path[..1]);
                if let Some(slot) = kept.at_mut(&path[..1]).filter(|_| !old.is_null()) {
                    *slot = member.with_prior_at(rest, old, slot);
                }
            }
            Self::Set(_) | Self::String | Self::Number | Self::Bool | Self::Dynamic => {}
        }
        kept
    }
}

/// The value with the prior one at each path of `ignore_changes`. An empty path stands for `all`.
pub fn keep_ignored(of: &Type, ignored: &[Path], prior: &Value, value: &Value) -> Value {
    let mut kept = value.clone();
    for path in ignored {
        kept = of.with_prior_at(path, prior, &kept);
    }
    kept
}
