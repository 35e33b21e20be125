//! Whatever newly opens a port to the world is an error: a rule or an attached group, in AWS or in the next apply.

use std::collections::{BTreeSet, HashMap};

use driftscope_model::call::{GroupRef, symbol_for};
use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{Direction, GroupRule, Kind, Read, Value};
use driftscope_terraform::{Action, Resource};

use super::drift::{CHANGED, CONFLICT, NOT_APPLIED};
use super::{Context, Finding, Remedy, Severity};
use crate::compare::Row;
use crate::resources::security_group::{RULE_TYPES, group_id, inline_rules, standalone_rules};
use crate::resources::{network_interface_sg_attachment, type_named};
use crate::topology::flows::covers;
use crate::topology::live_rules;
use crate::views::{InAws, Interface};

/// Ids, or the symbols of groups that are yet to be created.
type Groups = BTreeSet<String>;

pub(super) struct Exposure<'a> {
    context: &'a Context<'a>,
    /// By group, the open rules that the code asks for.
    wanted: HashMap<String, Vec<GroupRule>>,
    /// By a new group's symbol, the groups that it takes over from.
    predecessors: HashMap<String, Groups>,
}

impl<'a> Exposure<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let mut this = Self {
            context,
            wanted: HashMap::new(),
            predecessors: HashMap::new(),
        };
        for resource in &context.stack.resources {
            let after = after_apply(resource);
            for rule in this.open_rules(resource, &after) {
                let rules = this.wanted.entry(rule.group.clone()).or_default();
                rules.push(rule);
            }
            let (new, old) = if is_group(resource) {
                let former = match &resource.stored {
                    Some(_) => Some(resource),
                    None => context.moved_from(resource),
                };
                let ids = former.map(|former| former.id().to_owned());
                (
                    Groups::from([symbol_for(&resource.label)]),
                    Groups::from_iter(ids),
                )
            } else {
                (
                    this.held(resource, &after),
                    this.held(resource, resource.state()),
                )
            };
            for group in new.into_iter().filter(|group| is_new(group)) {
                let known = this.predecessors.entry(group).or_default();
                known.extend(old.iter().cloned());
            }
        }
        this
    }

    /// Raises the findings of changes in AWS that let the world in.
    pub(super) fn in_aws(&self, resource: &Resource, found: &mut [Finding]) -> Read<()> {
        let is_drift = |code| code == CHANGED.code || code == CONFLICT.code;
        for finding in found.iter_mut().filter(|found| is_drift(found.rule.code)) {
            let opened = if RULE_TYPES.contains(&resource.type_name()) {
                self.edited_rule(resource, &finding.attributes)
            } else {
                self.attached_groups(resource, &finding.attributes)?
            };
            if !opened.is_empty() {
                finding.severity = Severity::Error;
                finding.summary += &format!("; this opens {} to the world", ports(&opened));
                finding.advice = "Revert it, unless the world is meant to get in.".to_owned();
                finding.remedies.retain(|remedy| *remedy == Remedy::Revert);
            }
        }
        Ok(())
    }

    /// Raises the finding of a change that the next apply makes, or adds one.
    pub(super) fn by_apply(&self, resource: &Resource, found: &mut Vec<Finding>) -> Read<()> {
        let after = after_apply(resource);
        let mut opened = self.added_rules(resource, &after)?;
        opened.extend(self.added_groups(resource, &after)?);
        if opened.is_empty() {
            return Ok(());
        }
        let opens = format!("opens {} to the world", ports(&opened));
        let advice = "Change the code back, unless the world is meant to get in.";
        let is_edit = |found: &&mut Finding| found.rule.code == NOT_APPLIED.code;
        if let Some(finding) = found.iter_mut().find(is_edit) {
            finding.severity = Severity::Error;
            finding.summary += &format!("; this {opens}");
            advice.clone_into(&mut finding.advice);
            finding.remedies.clear();
        } else {
            let summary = format!("the next apply {opens}");
            let finding =
                self.context
                    .finding(&NOT_APPLIED, resource, "", Severity::Error, summary);
            found.push(finding.case("open").advice(advice));
        }
        Ok(())
    }

    fn edited_rule(&self, rule: &Resource, rows: &[Row]) -> Vec<GroupRule> {
        let is_wording = |row: &Row| matches!(row.attribute(), "description" | "tags");
        if rows.iter().all(is_wording) {
            return Vec::new();
        }
        let now = self.open_rules(rule, self.context.live(rule));
        beyond(now, &self.open_rules(rule, rule.state()))
    }

    fn attached_groups(&self, holder: &Resource, rows: &[Row]) -> Read<Vec<GroupRule>> {
        let mut gained = Groups::new();
        for row in rows.iter().filter(|row| row.member.is_none()) {
            let name = row.path.last().map_or("", String::as_str);
            gained.extend(self.groups_in(name, row.actual()));
        }
        let before = self.held(holder, holder.state());
        let open = self.open_in_aws(holder, &(&gained - &before))?;
        if open.is_empty() {
            return Ok(open);
        }
        Ok(beyond(open, &self.open_in_aws(holder, &before)?))
    }

    fn added_rules(&self, resource: &Resource, after: &Value) -> Read<Vec<GroupRule>> {
        let stored = self.open_rules(resource, resource.state());
        let mut opened = Vec::new();
        for rule in self.open_rules(resource, after) {
            let groups = if is_new(&rule.group) {
                self.predecessors.get(&rule.group).cloned()
            } else {
                Some(Groups::from([rule.group.clone()]))
            }
            .unwrap_or_default();
            let had_it = |old: &GroupRule| groups.contains(&old.group) && covers(old, &rule);
            if !stored.iter().any(had_it) {
                opened.extend(beyond(vec![rule], &self.open_in_aws(resource, &groups)?));
            }
        }
        Ok(opened)
    }

    /// What an object that exists gets by joining groups.
    fn added_groups(&self, holder: &Resource, after: &Value) -> Read<Vec<GroupRule>> {
        let (before, after) = if holder.type_name() == network_interface_sg_attachment::TYPE.name {
            self.joined_by_attachment(holder, after)?
        } else if holder.stored.is_some() {
            let mut before = self.held(holder, holder.state());
            before.extend(self.held(holder, self.context.live(holder)));
            (before, self.held(holder, after))
        } else {
            return Ok(Vec::new());
        };
        let gained = &after - &before;
        let mut open = self.open_in_aws(holder, &gained)?;
        for group in &gained {
            open.extend(self.wanted.get(group).into_iter().flatten().cloned());
        }
        if open.is_empty() {
            return Ok(open);
        }
        Ok(beyond(open, &self.open_in_aws(holder, &before)?))
    }

    /// The groups that the interface has, and the one that the attachment gives it.
    fn joined_by_attachment(&self, attachment: &Resource, after: &Value) -> Read<(Groups, Groups)> {
        let is_changed = |name: &str| after[name] != attachment.state()[name];
        let interface = after["network_interface_id"].some_text();
        let Some(id) = interface
            .filter(|_| is_changed("network_interface_id") || is_changed("security_group_id"))
        else {
            return Ok(Default::default());
        };
        let interface = Interface::get(&self.context.reader(attachment), id)?;
        let before = interface.map(|interface| self.groups_in("", interface.0));
        let joined = self.groups_in("security_groups", &after["security_group_id"]);
        Ok((before.unwrap_or_default(), joined))
    }

    /// The rules from the world that a group or a rule resource has, given its attributes.
    fn open_rules(&self, resource: &Resource, attributes: &Value) -> Vec<GroupRule> {
        let stack = self.context.stack;
        let mut rules = if is_group(resource) {
            let group = match &resource.stored {
                Some(_) => resource.id().to_owned(),
                None => symbol_for(&resource.label),
            };
            inline_rules(stack, &group, Direction::Ingress, &attributes["ingress"]).atoms()
        } else if RULE_TYPES.contains(&resource.type_name()) {
            standalone_rules(stack, resource, attributes).atoms()
        } else {
            Vec::new()
        };
        rules.retain(GroupRule::opens_to_world);
        rules
    }

    fn open_in_aws(&self, resource: &Resource, groups: &Groups) -> Read<Vec<GroupRule>> {
        let reader = self.context.reader(resource);
        let existing = groups.iter().filter(|group| !is_new(group));
        let live = all_of(existing.map(|group| live_rules(&reader, group)))?;
        let rules = live.into_iter().flatten().map(|live| live.rule);
        Ok(rules.filter(GroupRule::opens_to_world).collect())
    }

    /// The groups that an object of any type is in. A rule's groups are only its peers.
    fn held(&self, resource: &Resource, attributes: &Value) -> Groups {
        if is_group(resource) || RULE_TYPES.contains(&resource.type_name()) {
            return Groups::new();
        }
        self.groups_in("", attributes)
    }

    fn groups_in(&self, name: &str, value: &Value) -> Groups {
        let mut groups = Groups::new();
        value.each_leaf(name, &mut |key, leaf| {
            if key.ends_with("security_groups") || key.ends_with("security_group_ids") {
                let group = group_id(self.context.stack, leaf);
                groups.extend(group.filter(|id| id.starts_with("sg-") || is_new(id)));
            }
        });
        groups
    }
}

fn is_group(resource: &Resource) -> bool {
    type_named(resource.type_name()).is_some_and(|known| known.kind == Kind::Group)
}

fn is_new(group: &str) -> bool {
    GroupRef::of(group).is_planned()
}

/// What the next apply asks for; null where it does not touch the resource's object or destroys it.
fn after_apply(resource: &Resource) -> Value {
    if let Some(change) = &resource.change {
        let makes = change.action.creates() || change.action == Action::Update;
        return if makes {
            resource.wanted()
        } else {
            Value::Null
        };
    }
    let mut after = resource.arguments().clone();
    if resource.stored.is_some() {
        for name in resource.arguments().entries().keys() {
            if resource.ignores(&[name]) {
                after.set(name, &resource.state()[name.as_str()]);
            }
        }
    }
    after
}

/// The rules that let in something that none of the earlier ones did.
fn beyond(mut rules: Vec<GroupRule>, earlier: &[GroupRule]) -> Vec<GroupRule> {
    rules.retain(|rule| !earlier.iter().any(|old| covers(old, rule)));
    rules
}

fn ports(rules: &[GroupRule]) -> String {
    let traffic: BTreeSet<_> = rules.iter().map(GroupRule::traffic).collect();
    listed(traffic)
}
