//! Plays a write on a copy of the inventory.

use std::cell::RefCell;

use driftscope_model::call::symbol_for;
use driftscope_model::inventory::Answer;
use driftscope_model::{
    By, Call, Direction, GroupRule, Inventory, Kind, Peer, Reader, Scope, Value, object,
};

use crate::topology::holders;

struct Rehearsal<'a> {
    inventory: &'a mut Inventory,
    scope: &'a Scope,
}

impl Rehearsal<'_> {
    fn change(&mut self, kind: Kind, key: &str, change: impl FnOnce(&mut Value)) {
        self.inventory
            .table_mut(self.scope, kind)
            .items
            .get_mut(key)
            .map(change);
    }

    fn change_list(&mut self, kind: Kind, key: &str, change: impl FnOnce(&mut Vec<Value>)) {
        self.change(kind, key, |list| {
            let mut items = list.items().to_vec();
            change(&mut items);
            *list = items.into();
        });
    }

    fn change_rules(&mut self, group: &str, change: impl FnOnce(&mut Vec<Value>)) {
        let mut named = Value::Null;
        self.change_list(Kind::Rules, group, |rules| {
            change(rules);
            named = rules
                .iter()
                .filter_map(|rule| rule["referenced_security_group_id"].some_text())
                .collect();
        });
        self.change(Kind::Group, group, |group| group.set("named_groups", named));
    }

    /// A holder's groups show on its interfaces, its member clusters and its instance as well.
    fn set_groups(&mut self, holder: &driftscope_model::Holder, groups: &[String]) {
        let misses = RefCell::default();
        let reader = Reader {
            inventory: self.inventory,
            scope: self.scope,
            misses: &misses,
        };
        let all = self
            .inventory
            .table(self.scope, Kind::Interface)
            .into_iter()
            .flat_map(|table| table.items.values());
        let interfaces: Vec<_> = all
            .filter(|interface| {
                holders::holding_of(&reader, interface)
                    .is_ok_and(|holding| holding.holder == *holder)
            })
            .cloned()
            .collect();
        let clusters: Vec<_> = holders::clusters_of(&reader, holder)
            .unwrap_or_default()
            .into_iter()
            .cloned()
            .collect();
        let names: Value = groups
            .iter()
            .filter_map(|group| Some(&reader.peek(Kind::Group, group)?["name"]))
            .collect();
        for interface in interfaces {
            self.change(Kind::Interface, interface["id"].text(), |interface| {
                interface.set("security_groups", groups)
            });
            if interface["device_index"].is_blank() {
                self.change(
                    Kind::Instance,
                    interface["instance_id"].text(),
                    |instance| {
                        instance.set("vpc_security_group_ids", groups);
                        instance.set("group_names", &names);
                    },
                );
            }
        }
        clusters.iter().for_each(|cluster| {
            self.change(Kind::CacheCluster, cluster["id"].text(), |cluster| {
                cluster.set("security_group_ids", groups)
            })
        });
        self.change(Kind::Balancer, &holder.id, |balancer| {
            balancer.set("security_groups", groups)
        });
    }
}

/// Adds a group that does not exist yet, under its symbol, with no rules and no holders.
pub fn add_group(
    inventory: &mut Inventory,
    scope: &Scope,
    symbol: &str,
    name: &str,
    vpc: &str,
    description: &str,
) {
    let group =
        object! { "id" => symbol, "name" => name, "vpc_id" => vpc, "description" => description };
    inventory
        .table_mut(scope, Kind::Group)
        .items
        .insert(symbol.to_owned(), group);
    inventory
        .table_mut(scope, Kind::Rules)
        .items
        .insert(symbol.to_owned(), Vec::new().into());
    inventory.record(Answer {
        scope: scope.clone(),
        kind: Kind::Interface,
        by: By::Group,
        keys: vec![symbol.to_owned()],
        found: Ok(Vec::new()),
    });
}

/// The rule that EC2 gives every new group.
pub fn default_egress(group: &str) -> GroupRule {
    GroupRule::new(
        group,
        Direction::Egress,
        "-1",
        (None, None),
        Peer::range("0.0.0.0/0"),
    )
}

pub fn play(inventory: &mut Inventory, scope: &Scope, call: &Call) {
    let mut rehearsal = Rehearsal { inventory, scope };
    match call {
        Call::SetGroups { holder, groups } => rehearsal.set_groups(holder, groups),
        Call::Authorize { rule, description } => rehearsal.change_rules(&rule.group, |rules| {
            rules.push(rule.to_live("(new)", description))
        }),
        Call::Revoke { rule, .. } => rehearsal.change_rules(&rule.group, |rules| {
            rules.retain(|live| GroupRule::from_live(live).as_ref() != Some(rule))
        }),
        Call::ModifyRule {
            id,
            rule,
            description,
        } => rehearsal.change_rules(&rule.group, |rules| {
            for live in rules.iter_mut().filter(|live| live["id"].text() == id) {
                [
                    "cidr_ipv4",
                    "cidr_ipv6",
                    "prefix_list_id",
                    "referenced_security_group_id",
                ]
                .into_iter()
                .for_each(|peer| live.set(peer, ""));
                live.entries_mut()
                    .extend(rule.to_live(id, description).entries().clone());
            }
        }),
        Call::Tag {
            kind,
            id,
            key,
            value,
        } => {
            let tag = |tags: &Value| {
                let mut tags = tags.clone();
                tags.remove(key);
                value.iter().for_each(|value| tags.set(key, value));
                tags
            };
            let tagged = |object: &Value| {
                let mut object = object.clone();
                if object["id"].text() == id {
                    object.update("tags", tag);
                }
                object
            };
            for (at, item) in &mut rehearsal.inventory.table_mut(scope, *kind).items {
                *item = match kind {
                    Kind::CacheTags | Kind::BalancerTags if at == id => tag(item),
                    Kind::Rules => item.items().iter().map(tagged).collect(),
                    _ => tagged(item),
                };
            }
        }
        Call::Register(target) => rehearsal.change_list(Kind::Targets, &target.group, |targets| {
            targets
                .push(object! { "id" => &target.id, "port" => target.port, "state" => "initial" });
        }),
        Call::Deregister(target) => {
            rehearsal.change_list(Kind::Targets, &target.group, |targets| {
                targets.retain(|live| {
                    live["id"].text() != target.id
                        || target.port.is_some() && live["port"].int() != target.port
                });
            })
        }
        Call::HealthCheck { group, fields } => {
            rehearsal.change(Kind::TargetGroup, group, |group| {
                let mut check = group["health_check"].block().clone();
                check.entries_mut().extend(fields.clone());
                group.set("health_check", vec![check]);
            })
        }
        Call::Attribute {
            kind,
            arn,
            key,
            value,
        } => rehearsal.change(*kind, arn, |attributes| attributes.set(key, value)),
        Call::CreateGroup {
            name,
            vpc,
            description,
        } => {
            let symbol = symbol_for(name);
            add_group(rehearsal.inventory, scope, &symbol, name, vpc, description);
            rehearsal.change_rules(&symbol, |rules| {
                rules.push(default_egress(&symbol).to_live("(new)", ""))
            });
        }
        Call::DeleteGroup(id) => drop(
            rehearsal
                .inventory
                .table_mut(scope, Kind::Group)
                .items
                .remove(id),
        ),
    }
}
