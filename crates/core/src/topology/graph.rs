//! "What holds this?": the live objects around a resource, as an outline whose lines lead to other resources.

use std::collections::BTreeSet;

use driftscope_model::inventory::all_of;
use driftscope_model::{By, Read, Reader};
use driftscope_terraform::{Resource, Stack};

use super::holders::holdings;
use super::{behind_target, forwarders, live_rules, named, routing_of, rules_naming, with_names};
use crate::resources::{actions, security_group};
use crate::views::{InAws, LiveRule, LiveTarget};

#[derive(Clone, Debug)]
pub struct Line {
    pub depth: usize,
    pub text: String,
    /// The stack and address of the resource that manages it.
    pub owner: Option<(usize, String)>,
}

struct Outline<'a> {
    stacks: &'a [Stack],
    reader: Reader<'a>,
    lines: Vec<Line>,
}

/// The stack and resource with this id, in any loaded stack.
pub fn owner_of<'a>(stacks: &'a [Stack], id: &str) -> Option<(usize, &'a Resource)> {
    stacks
        .iter()
        .enumerate()
        .find_map(|(index, stack)| Some((index, stack.owner_of(id)?)))
}

pub fn around(stacks: &[Stack], stack: usize, resource: &Resource, reader: Reader) -> Vec<Line> {
    let mut outline = Outline {
        stacks,
        reader,
        lines: Vec::new(),
    };
    if !resource.id().is_empty() {
        outline.in_aws(resource);
    }
    outline.in_state(stack, resource);
    outline.lines
}

impl<'a> Outline<'a> {
    fn push(&mut self, depth: usize, text: String, owner: Option<(usize, &Resource)>) {
        self.lines.push(Line {
            depth,
            text,
            owner: owner.map(|(stack, resource)| (stack, resource.label.clone())),
        });
    }

    fn add(&mut self, depth: usize, text: String, id: &str) {
        self.push(depth, text, owner_of(self.stacks, id));
    }

    fn section(&mut self, title: &str, fill: impl FnOnce(&mut Self) -> Read<()>) {
        self.push(0, title.to_owned(), None);
        let start = self.lines.len();
        match fill(self) {
            Err(gap) => self.push(1, format!("not known: {gap}"), None),
            Ok(()) if self.lines.len() == start => self.push(1, "nothing".to_owned(), None),
            Ok(()) => {}
        }
    }

    fn in_aws(&mut self, resource: &Resource) {
        let id = resource.id();
        match resource.type_name() {
            "aws_security_group" | "aws_default_security_group" => {
                self.section("Held by", |outline| outline.holders(By::Group, id));
                self.section("Named by the rules of other groups", |outline| {
                    outline.naming_rules(id)
                });
                self.section("Its own rules", |outline| outline.own_rules(id));
            }
            "aws_subnet" => self.section("Interfaces", |outline| outline.holders(By::Subnet, id)),
            "aws_vpc" => self.section("Interfaces", |outline| outline.holders(By::Vpc, id)),
            "aws_lb" => self.section("Listeners", |outline| outline.routing(id)),
            "aws_lb_target_group" => {
                self.section("Forwarded to by", |outline| outline.forwarders(id));
                self.section("Targets", |outline| outline.targets(id, 1));
            }
            _ => {}
        }
    }

    fn in_state(&mut self, stack: usize, resource: &Resource) {
        let own = &self.stacks[stack];
        let mut used = BTreeSet::new();
        resource.state().each_leaf("", &mut |_, value| {
            used.extend(own.owner_of(value.text()).map(|other| &other.label));
        });
        let id = resource.id();
        let users = own
            .resources
            .iter()
            .filter(|other| !id.is_empty() && other.state().any(&|value| value.text() == id));
        let users = users.map(|other| &other.label).collect();
        for (title, labels) in [("Uses, in state", used), ("Used by, in state", users)] {
            self.section(title, |outline| {
                for label in labels.into_iter().filter(|label| **label != resource.label) {
                    outline.lines.push(Line {
                        depth: 1,
                        text: String::new(),
                        owner: Some((stack, label.clone())),
                    });
                }
                Ok(())
            });
        }
    }

    fn holders(&mut self, by: By, key: &str) -> Read<()> {
        for holding in holdings(&self.reader, by, key)? {
            let owner = holding.owner(self.stacks);
            let remark = if owner.is_some() {
                ""
            } else {
                ", in no loaded state"
            };
            self.push(1, holding.describe() + remark, owner);
            for interface in holding.interfaces() {
                self.push(
                    2,
                    format!("{} {}", interface.id(), interface.private_ip()),
                    None,
                );
            }
        }
        Ok(())
    }

    /// The standalone resource that manages a rule.
    fn rule_owner(&self, live: &LiveRule) -> Option<(usize, &'a Resource)> {
        self.stacks.iter().enumerate().find_map(|(index, stack)| {
            let owns = |own: &&Resource| {
                security_group::standalone_rules(stack, own, own.state())
                    .atoms()
                    .contains(&live.rule)
            };
            let owner = stack
                .owner_of(&live.id)
                .or_else(|| stack.of_type("aws_security_group_rule").find(owns))?;
            Some((index, owner))
        })
    }

    fn own_rules(&mut self, group: &str) -> Read<()> {
        for live in live_rules(&self.reader, group)? {
            let text = format!("{} {}", live.rule.direction.name(), live.rule);
            self.push(1, with_names(&self.reader, &text), self.rule_owner(&live));
        }
        Ok(())
    }

    fn naming_rules(&mut self, group: &str) -> Read<()> {
        for live in rules_naming(&self.reader, group)? {
            let rule = &live.rule;
            let text = format!("{}: {} {rule}", rule.group, rule.direction.name());
            let owner = self
                .rule_owner(&live)
                .or_else(|| owner_of(self.stacks, &rule.group));
            self.push(1, with_names(&self.reader, &text), owner);
        }
        Ok(())
    }

    fn forwarders(&mut self, group: &str) -> Read<()> {
        for forwarder in forwarders(&self.reader, group)? {
            self.add(1, forwarder.describe(), forwarder.id());
        }
        Ok(())
    }

    fn routing(&mut self, balancer: &str) -> Read<()> {
        let mut reads = Vec::new();
        for forwarder in routing_of(&self.reader, balancer)? {
            let depth = if forwarder.priority().is_none() { 1 } else { 2 };
            let text = format!(
                "{}: {}",
                forwarder.describe(),
                actions::describe(forwarder.actions())
            );
            self.add(depth, text, forwarder.id());
            for (arn, weight) in forwarder.target_groups() {
                let text = format!("target group {}, weight {weight}", named(&self.reader, arn));
                self.add(depth + 1, text, arn);
                reads.push(self.targets(arn, depth + 2));
            }
        }
        all_of(reads).map(drop)
    }

    fn targets(&mut self, group: &str, depth: usize) -> Read<()> {
        for target in LiveTarget::under(&self.reader, group)? {
            let id = target.id();
            let port = target
                .port()
                .map(|port| format!(" port {port}"))
                .unwrap_or_default();
            let text = format!("{}{port}: {}", named(&self.reader, id), target.state());
            self.add(
                depth,
                text,
                behind_target(&self.reader, group, id).unwrap_or(id),
            );
        }
        Ok(())
    }
}
