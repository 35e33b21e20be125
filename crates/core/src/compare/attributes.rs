//! Walks config, plan, state and reality together, down to single values.

use std::collections::BTreeSet;

use driftscope_model::value::NULL;
use driftscope_model::{Value, secrets};
use driftscope_terraform::{Action, Resource};

use super::equality::spelled_out;
use super::{Equality, Row, Verdict};
use crate::resources::{ResourceType, conventions};

/// Each side's attributes in the common spelling; null where there is no such side.
#[derive(Default)]
pub(super) struct Sides {
    pub config: Value,
    pub planned: Value,
    pub refreshed: Value,
    pub state: Value,
    pub live: Value,
    pub pending: Value,
    /// Whether the object is in AWS, and every read of it succeeded.
    pub is_whole: bool,
}

/// One place in each side. `None` is "says nothing", which is not the same as "has nothing".
#[derive(Clone, Copy)]
struct Position<'a> {
    config: Option<&'a Value>,
    planned: Option<&'a Value>,
    refreshed: Option<&'a Value>,
    state: Option<&'a Value>,
    live: Option<&'a Value>,
    pending: Option<&'a Value>,
}

struct RowBuilder<'a> {
    resource: &'a Resource,
    known: Option<&'a ResourceType>,
    is_whole: bool,
    /// For the value that the walk is at.
    equality: Equality,
    /// Whether the code has the block that holds that value.
    is_in_code: bool,
    path: Vec<String>,
    rows: Vec<Row>,
}

pub(super) fn rows(sides: &Sides, resource: &Resource, known: Option<&ResourceType>) -> Vec<Row> {
    fn side(value: &Value) -> Option<&Value> {
        value.is_map().then_some(value)
    }
    let Sides {
        config,
        planned,
        refreshed,
        state,
        live,
        pending,
        is_whole,
    } = sides;
    let cursor = Position {
        config: side(config),
        planned: side(planned),
        refreshed: side(refreshed),
        state: side(state),
        live: side(live),
        pending: side(pending),
    };
    let mut walk = RowBuilder {
        resource,
        known,
        is_whole: *is_whole,
        equality: Equality::Loose,
        is_in_code: false,
        path: Vec::new(),
        rows: Vec::new(),
    };
    walk.fields(cursor);
    walk.rows
}

impl<'a> Position<'a> {
    fn map(self, step: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let step = |side: Option<&'a Value>| {
            side.and_then(|value| {
                if value.is_unknown() {
                    Some(value)
                } else {
                    step(value)
                }
            })
        };
        let Self {
            config,
            planned,
            refreshed,
            state,
            live,
            pending,
        } = self;
        Self {
            config: step(config),
            planned: step(planned),
            refreshed: step(refreshed),
            state: step(state),
            live: step(live),
            pending: step(pending),
        }
    }

    fn sides(self) -> impl Iterator<Item = &'a Value> {
        [self.config, self.planned, self.state, self.live]
            .into_iter()
            .flatten()
    }

    fn plan_changes(self, equality: Equality) -> bool {
        self.planned
            .zip(self.refreshed)
            .is_some_and(|(after, before)| !after.has_unknown() && !equality.holds(after, before))
    }

    fn keys(self) -> BTreeSet<&'a String> {
        self.sides()
            .flat_map(|side| side.entries().keys())
            .collect()
    }
}

impl RowBuilder<'_> {
    fn below(&mut self, step: &str, equality: Equality, walk: impl FnOnce(&mut Self)) {
        // Without a reader every side is Terraform's own, so there are no spellings to allow for.
        if self.known.is_none() {
            self.equality = equality;
        }
        self.path.push(step.to_owned());
        walk(self);
        self.path.pop();
    }

    /// The fields of one block. A block that is absent has all its fields empty.
    fn fields(&mut self, cursor: Position) {
        for name in cursor
            .keys()
            .into_iter()
            .filter(|name| !conventions::is_never_compared(name))
        {
            let mut field = cursor.map(|block| {
                if block.is_null() {
                    Some(block)
                } else {
                    block.entries().get(name)
                }
            });
            // A reader's null is "not said". A refresh's is a value.
            if self.known.is_some() && cursor.live.is_some_and(Value::is_map) {
                field.live = field.live.filter(|value| !value.is_null());
            }
            // What state does not have, this version of the provider does not know.
            if field.state.is_some() || field.config.is_some() || self.resource.stored.is_none() {
                self.is_in_code = cursor.config.is_some_and(Value::is_map);
                self.below(name, Equality::Exact, |walk| walk.value(field));
            }
        }
    }

    fn value(&mut self, mut cursor: Position) {
        let has_blocks = |side: &Value| side.items().iter().any(Value::is_map);
        // Across provider versions, one name has been both a block and a string.
        if cursor.state.is_some_and(Value::is_list)
            && cursor
                .live
                .is_some_and(|live| !live.is_list() && !live.is_map() && !live.is_blank())
        {
            cursor.live = None;
        }
        let several = cursor.sides().any(|side| side.items().len() > 1);
        // Without a schema, several blocks may be a set, whose members have no place of their own.
        if self.is_computed()
            || self.known.is_none() && several
            || !cursor.sides().any(|side| has_blocks(side) || side.is_map())
        {
            self.leaf(cursor);
        } else if cursor.sides().any(has_blocks) {
            for index in 0..cursor
                .sides()
                .map(|side| side.blocks().len())
                .max()
                .unwrap_or(0)
            {
                let block = cursor.map(|blocks| blocks.blocks().get(index).or(Some(&NULL)));
                if index == 0 {
                    self.fields(block)
                } else {
                    self.below(&index.to_string(), Equality::Exact, |walk| {
                        walk.fields(block)
                    })
                }
            }
        } else {
            for key in cursor.keys() {
                self.below(key, Equality::Entry, |walk| {
                    walk.value(cursor.map(|map| Some(&map[key.as_str()])))
                });
            }
        }
    }

    /// The provider's default. An empty or blanket one is trusted only where state agrees with it.
    fn default_for(&self, state: &Value) -> Option<Value> {
        let defaults = self
            .known
            .filter(|_| self.resource.declared.is_some())?
            .defaults;
        let steps = self.path.iter().filter(|step| step.parse::<u32>().is_err());
        let is_nested = |name: &str| self.is_in_code && name.split('.').eq(steps.clone());
        let named = defaults
            .iter()
            .find(|(name, _)| *name == self.path[0] || is_nested(name));
        let text = named
            .or_else(|| defaults.iter().find(|(name, _)| *name == "*"))?
            .1;
        let default = serde_json::from_str(text).unwrap_or_else(|_| {
            if text.is_empty() {
                Value::Null
            } else {
                text.into()
            }
        });
        // Null in state is an attribute that the provider did not read back.
        (named.is_some() && !state.is_null()
            || default.same(&if self.is_exact() {
                spelled_out(state)
            } else {
                state.clone()
            }))
        .then_some(default)
    }

    fn is_computed(&self) -> bool {
        let computed = self.known.map_or(&[][..], |known| known.computed);
        computed.iter().any(|name| name.split('.').eq(&self.path))
    }

    /// Whether the plan changes this value in place.
    fn is_updated(&self, cursor: Position) -> bool {
        cursor.plan_changes(self.equality) && self.resource.action() == Action::Update
    }

    fn is_exact(&self) -> bool {
        self.path.iter().any(|step| {
            conventions::holds_tags(step)
                || self
                    .known
                    .is_some_and(|known| known.exact.contains(&step.as_str()))
        })
    }

    /// A tag with an empty value is a tag too. Where the config asks for one, not every provider stores it.
    fn equality_for(&self, config: Option<&Value>) -> Equality {
        let is_tag = matches!(&self.path[..], [.., parent, _] if conventions::holds_tags(parent));
        match self.known {
            None => self.equality,
            Some(_) if is_tag && config != Some(&"".into()) => Equality::Entry,
            Some(_) if self.is_exact() => Equality::Spelled,
            Some(_) => Equality::Loose,
        }
    }

    /// Modules pass an empty value for "let AWS choose", and the provider takes it so wherever AWS has a choice to make.
    fn stands_for_unset(&self, config: &Value) -> bool {
        let name = self.path.last().map_or("", String::as_str);
        let defaults = self.known.map_or(&[][..], |known| known.defaults);
        let can_be_empty = self.is_exact()
            || conventions::is_free_text(name)
            || defaults.iter().any(|(own, _)| *own == name || *own == "*");
        !can_be_empty
            && config.scalar().is_some_and(|text| {
                text.is_empty() || text == "0" && conventions::takes_zero_for_unset(name)
            })
    }

    fn is_ignored(&self, path: &[String]) -> bool {
        let synonyms = self.known.map_or(&[][..], |known| known.synonyms);
        let is_set = |name: &String| {
            self.resource
                .arguments()
                .any(&|part| part.entries().contains_key(name))
        };
        let by_synonym = |at: usize| {
            synonyms.iter().any(|name| {
                self.resource
                    .ignores(&[&path[..at], &[(*name).to_owned()]].concat())
            })
        };
        self.resource.ignores(path)
            || path
                .iter()
                .position(|step| synonyms.contains(&step.as_str()) && !is_set(step))
                .is_some_and(by_synonym)
    }

    /// What the config asks for here: by the plan where there is one, else by the code.
    fn asked_for(&self, cursor: Position) -> Option<Value> {
        let config = cursor
            .config
            .filter(|config| !self.stands_for_unset(config));
        let asked = match (config, cursor.planned) {
            // The config can say whose id it waits for, which the plan cannot.
            (Some(config), Some(planned)) if planned.has_unknown() && config.has_unknown() => {
                config
            }
            (Some(_), Some(planned)) => planned,
            (Some(config), None) => config,
            (None, Some(planned)) if self.is_updated(cursor) => planned,
            (None, Some(planned))
                if self.resource.declared.is_none()
                    && (cursor.plan_changes(self.equality) || self.resource.stored.is_none()) =>
            {
                planned
            }
            (None, _) => return None,
        };
        Some(asked.clone())
    }

    fn leaf(&mut self, cursor: Position) {
        let state = cursor.state.unwrap_or(&NULL);
        let config = self.asked_for(cursor);
        let mut row = Row {
            path: self.path.clone(),
            equality: self.equality_for(config.as_ref()),
            config,
            state: state.clone(),
            reality: cursor.live.cloned(),
            ..Row::default()
        };
        if row.config.is_none() {
            row.config = self
                .default_for(state)
                .filter(|default| cursor.planned.is_none_or(|planned| default.same(planned)));
            row.defaulted = row.config.is_some();
        }
        row.pending = cursor
            .pending
            .filter(|pending| {
                !pending.is_null() && cursor.live.is_some_and(|live| !live.same(pending))
            })
            .cloned();
        if row
            .config
            .iter()
            .chain([state])
            .chain(&row.reality)
            .any(Value::is_secret)
        {
            let values = row
                .config
                .iter_mut()
                .chain([&mut row.state])
                .chain(&mut row.reality)
                .chain(&mut row.pending);
            for value in values {
                *value = secrets::conceal(value);
            }
        }
        row.verdict = self.verdict(&row, cursor);
        let is_set = !row.defaulted
            && row
                .config
                .as_ref()
                .is_some_and(|config| !config.is_blank() || config.boolean().is_some());
        if is_set
            || !row.state.is_blank()
            || !row.actual().is_blank()
            || row.verdict.is_difference()
        {
            self.rows.push(row);
        }
    }

    fn verdict(&self, row: &Row, cursor: Position) -> Verdict {
        // Without a reader there is no telling one spelling from another, so only the plan's word on the config counts.
        let config = if self.known.is_some() || self.resource.change.is_some() {
            row.wanted()
        } else {
            None
        };
        let verdict = match &row.reality {
            // AWS never gives some arguments back. For those, state is all there is.
            None if self.is_whole
                && config.is_some_and(|config| {
                    (self.is_updated(cursor) || config.is_secret()) && !config.same(&row.state)
                }) =>
            {
                Verdict::NotApplied
            }
            None => Verdict::NotChecked,
            Some(live) if self.is_computed() => {
                return if live.same(&row.state) {
                    Verdict::InSync
                } else {
                    Verdict::Moved
                };
            }
            Some(live) => match &row.pending {
                // Newer providers store the pending value.
                Some(pending)
                    if config
                        .into_iter()
                        .chain([&row.state])
                        .all(|side| side.same(live) || side.same(pending)) =>
                {
                    Verdict::Waiting
                }
                _ => Verdict::by(row.equality, config, &row.state, live),
            },
        };
        if verdict.is_difference() && self.is_ignored(&row.path) {
            Verdict::Ignored
        } else {
            verdict
        }
    }
}
