//! "What holds this?": the live objects around a resource, as an outline whose lines lead to other resources.

use driftscope_model::inventory::all_of;
use driftscope_model::{By, Kind, Read, Reader, Value};
use driftscope_terraform::{Resource, Stack};

use super::holders::holdings;
use super::{behind_target, forwarders_to, named, routing_of, rules_naming, rules_of, with_names};
use crate::resources::{actions, security_group};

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

/// The resource that manages a holder. Caches of different types may share a name.
pub fn owner_of_holding<'a>(
    stacks: &'a [Stack],
    holding: &super::holders::Holding,
) -> Option<(usize, &'a Resource)> {
    let kind = match holding.holder.kind {
        Kind::ReplicationGroup => "aws_elasticache_replication_group",
        Kind::CacheCluster => "aws_elasticache_cluster",
        _ => {
            let gateway = holding.interfaces[0]["description"]
                .text()
                .rsplit(' ')
                .next()
                .filter(|_| !holding.changeable);
            return [&holding.holder.id, &holding.owner]
                .into_iter()
                .map(String::as_str)
                .chain(gateway)
                .find_map(|id| owner_of(stacks, id));
        }
    };
    stacks.iter().enumerate().find_map(|(index, stack)| {
        Some((
            index,
            stack
                .of_type(kind)
                .find(|cache| cache.id() == holding.owner)?,
        ))
    })
}

pub fn around(stacks: &[Stack], stack: usize, resource: &Resource, reader: Reader) -> Vec<Line> {
    let mut outline = Outline {
        stacks,
        reader,
        lines: Vec::new(),
    };
    let id = resource.id();
    match resource.type_name() {
        _ if id.is_empty() => {}
        "aws_security_group" | "aws_default_security_group" => {
            outline.section("Held by", |outline| outline.holders(By::Group, id));
            outline.section("Named by the rules of other groups", |outline| {
                outline.rules(rules_naming(&reader, id)?, true)
            });
            outline.section("Its own rules", |outline| {
                outline.rules(rules_of(&reader, id)?, false)
            });
        }
        "aws_subnet" => outline.section("Interfaces", |outline| outline.holders(By::Subnet, id)),
        "aws_vpc" => outline.section("Interfaces", |outline| outline.holders(By::Vpc, id)),
        "aws_lb" => outline.section("Listeners", |outline| outline.routing(id)),
        "aws_lb_target_group" => {
            outline.section("Forwarded to by", |outline| {
                forwarders_to(&reader, id)?
                    .into_iter()
                    .for_each(|forwarder| {
                        outline.add(1, route_name(forwarder), forwarder["id"].text())
                    });
                Ok(())
            });
            outline.section("Targets", |outline| outline.targets(id, 1));
        }
        _ => {}
    }
    let own = &stacks[stack];
    let mentions = |from: &Resource, to: &Resource| {
        from.label != to.label
            && !to.id().is_empty()
            && from.state().any(&|value| value.text() == to.id())
    };
    let mut used = std::collections::BTreeSet::new();
    resource.state().each_leaf("", &mut |_, value| {
        used.extend(
            own.owner_of(value.text())
                .map(|other| &other.label)
                .filter(|label| **label != resource.label),
        )
    });
    let users = own
        .resources
        .iter()
        .filter(|other| mentions(other, resource))
        .map(|other| &other.label);
    for (title, labels) in [
        ("Uses, in state", used),
        ("Used by, in state", users.collect()),
    ] {
        outline.section(title, |outline| {
            outline.lines.extend(labels.iter().map(|label| Line {
                depth: 1,
                text: String::new(),
                owner: Some((stack, (*label).clone())),
            }));
            Ok(())
        });
    }
    outline.lines
}

pub fn route_name(route: &Value) -> String {
    match route["priority"].int() {
        Some(priority) => format!("listener rule {priority}"),
        None => format!("listener {} {}", route["protocol"], route["port"]),
    }
}

impl Outline<'_> {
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

    fn holders(&mut self, by: By, key: &str) -> Read<()> {
        for holding in holdings(&self.reader, by, key)? {
            let owner = owner_of_holding(self.stacks, &holding);
            self.push(
                1,
                holding.describe()
                    + if owner.is_some() {
                        ""
                    } else {
                        ", in no loaded state"
                    },
                owner,
            );
            for interface in &holding.interfaces {
                self.push(
                    2,
                    format!("{} {}", interface["id"], interface["private_ip"].text()),
                    None,
                );
            }
        }
        Ok(())
    }

    fn rules(
        &mut self,
        rules: Vec<(driftscope_model::GroupRule, Value)>,
        with_group: bool,
    ) -> Read<()> {
        for (rule, data) in rules {
            let standalone = self.stacks.iter().enumerate().find_map(|(index, stack)| {
                let owns = |own: &&Resource| {
                    security_group::standalone_rules(stack, own, own.state())
                        .atoms()
                        .contains(&rule)
                };
                Some((
                    index,
                    stack
                        .owner_of(data["id"].text())
                        .or_else(|| stack.of_type("aws_security_group_rule").find(owns))?,
                ))
            });
            let group = if with_group {
                format!("{}: ", rule.group)
            } else {
                String::new()
            };
            let text = with_names(
                &self.reader,
                &format!("{group}{} {rule}", rule.direction.name()),
            );
            self.push(
                1,
                text,
                standalone.or_else(|| owner_of(self.stacks, &rule.group).filter(|_| with_group)),
            );
        }
        Ok(())
    }

    fn routing(&mut self, balancer: &str) -> Read<()> {
        let mut reads = Vec::new();
        for (route, all) in routing_of(&self.reader, balancer)? {
            let depth = if route["priority"].is_null() { 1 } else { 2 };
            self.add(
                depth,
                format!("{}: {}", route_name(route), actions::describe(all)),
                route["id"].text(),
            );
            for (arn, weight) in actions::target_groups(all) {
                self.add(
                    depth + 1,
                    format!(
                        "target group {}, weight {weight}",
                        named(&self.reader, arn.text())
                    ),
                    arn.text(),
                );
                reads.push(self.targets(arn.text(), depth + 2));
            }
        }
        all_of(reads).map(drop)
    }

    fn targets(&mut self, group: &str, depth: usize) -> Read<()> {
        for target in self.reader.list(Kind::Targets, group)? {
            let id = target["id"].text();
            let behind = behind_target(&self.reader, group, id).unwrap_or(id);
            self.add(
                depth,
                format!(
                    "{} port {}: {}",
                    named(&self.reader, id),
                    target["port"],
                    target["state"]
                ),
                behind,
            );
        }
        Ok(())
    }
}
