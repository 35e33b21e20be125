//! Writes `import` blocks, and for a stray member its resource too.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::{GroupRule, Value, object, text};
use driftscope_terraform::{Action, Resource};

use super::{append, block_text, literal, needs_terraform};
use crate::compare::Row;
use crate::fix::Draft;
use crate::resources::route;
use crate::resources::security_group::{RULE_TYPES, rule_resources, standalone_rules};
use crate::topology;

const WHY: &str = "The next apply then takes the object into state, and changes nothing about it.";

fn import_block(resource: &Resource, address: &str, id: &str) -> String {
    let id = if resource.sets("region") {
        format!("{id}@{}", resource.scope.region)
    } else {
        id.to_owned()
    };
    block_text(
        "import",
        &[("to", address.to_owned()), ("id", literal(&id.into()))],
        &Value::Null,
    )
}

pub fn object(draft: &mut Draft, resource: &Resource, id: &str) -> Result<()> {
    needs_terraform(draft.context.stack, [1, 5], "an import block")?;
    ensure!(
        resource.stored.is_none(),
        "state still has another object at this address"
    );
    append(
        draft,
        &resource.address,
        &import_block(resource, &resource.label, id),
        &format!("Import {id} as {}", resource.label),
        WHY,
    )
}

fn only(object: &Value, names: &[&str]) -> Value {
    names
        .iter()
        .map(|name| ((*name).to_owned(), object[*name].clone()))
        .collect::<driftscope_model::Map>()
        .into()
}

pub fn member(draft: &mut Draft, parent: &Resource, row: &Row) -> Result<()> {
    let stack = draft.context.stack;
    needs_terraform(stack, [1, 5], "an import block")?;
    let live = &row.member.as_ref().context("it is not a member")?.1;
    let (type_name, parent_argument, id, mut values) = match row.attribute() {
        direction @ ("ingress" | "egress") => {
            let rule = GroupRule::from_live(live).context("the rule cannot be read")?;
            let ports: &[&str] = if rule.protocol == "-1" {
                &[]
            } else {
                &["from_port", "to_port"]
            };
            let values = only(
                live,
                &[
                    &["ip_protocol", "description", "tags", rule.peer.argument()],
                    ports,
                ]
                .concat(),
            );
            (
                format!("aws_vpc_security_group_{direction}_rule"),
                "security_group_id",
                Some(live["id"].to_string()),
                values,
            )
        }
        "route" => {
            let target = route::TARGETS
                .into_iter()
                .find(|name| !live[*name].is_blank())
                .context("the route has no target")?;
            let values = only(
                live,
                &[
                    "destination_cidr_block",
                    "destination_ipv6_cidr_block",
                    "destination_prefix_list_id",
                    target,
                ],
            );
            (
                "aws_route".to_owned(),
                "route_table_id",
                Some(format!("{}_{}", parent.id(), route::destination(live))),
                values,
            )
        }
        // Registering a target twice is harmless, and most providers cannot import one.
        "target" => (
            "aws_lb_target_group_attachment".to_owned(),
            "target_group_arn",
            None,
            object! { "target_id" => &live["id"], "port" => &live["port"] },
        ),
        "rule" => {
            ensure!(
                live["action"]
                    .items()
                    .iter()
                    .all(|action| action["authenticate_oidc"].is_blank()),
                "AWS does not give out the rule's client secret"
            );
            let mut values = only(live, &["priority", "condition", "action", "transform"]);
            let one_form = |action: &Value| {
                let mut action = action.clone();
                action.remove(if action["target_group_arn"].is_blank() {
                    "target_group_arn"
                } else {
                    "forward"
                });
                action
            };
            values.update("action", |actions| {
                actions.items().iter().map(one_form).collect()
            });
            (
                "aws_lb_listener_rule".to_owned(),
                "listener_arn",
                Some(live["id"].to_string()),
                values,
            )
        }
        other => bail!("a {other} cannot be imported"),
    };
    let name = format!(
        "{}_{}",
        parent.address.name,
        &text::digest(row.path.join(" "))[..6]
    );
    let in_root = parent.address.modules.is_empty() && parent.declared.is_some();
    let mut written = vec![(
        parent_argument,
        if in_root {
            format!("{}.id", parent.label)
        } else {
            literal(&parent.id().into())
        },
    )];
    let provider = parent
        .declared
        .as_ref()
        .map_or("aws", |declared| &declared.provider);
    ensure!(
        provider.starts_with("aws"),
        "its provider is configured inside a module"
    );
    written.splice(
        0..0,
        (provider != "aws").then(|| ("provider", provider.to_owned())),
    );
    if parent.sets("region") {
        values.set("region", &*parent.scope.region);
    }
    let resource = block_text(
        &format!("resource \"{type_name}\" \"{name}\""),
        &written,
        &values,
    );
    let import = id
        .map(|id| {
            format!(
                "\n{}",
                import_block(parent, &format!("{type_name}.{name}"), &id)
            )
        })
        .unwrap_or_default();
    append(
        draft,
        &parent.address,
        &format!("{resource}{import}"),
        &format!("Adopt {} {}", row.label(), row.actual()),
        WHY,
    )
}

/// Imports every live rule that a new rule resource would create, and forgets the old resources. Returns all of those.
pub fn rules<'a>(draft: &mut Draft<'a>) -> Result<Vec<&'a Resource>> {
    let (context, stack) = (draft.context, draft.context.stack);
    let (mut blocks, mut imported, mut carried, mut old_blocks) = (
        Vec::new(),
        Vec::new(),
        Vec::new(),
        std::collections::BTreeSet::new(),
    );
    for new in rule_resources(stack).filter(|new| {
        new.type_name() != RULE_TYPES[0]
            && context.action(new) == Action::Create
            && new.stored.is_none()
    }) {
        let Some(rule) = standalone_rules(stack, new, &new.wanted())
            .atoms()
            .pop()
            .filter(|rule| rule.group.starts_with("sg-"))
        else {
            continue;
        };
        let owner = context.rule_owner(&rule);
        let live = topology::rules_of(&context.reader(new), &rule.group)?
            .into_iter()
            .find(|(live, _)| *live == rule);
        if let Some((_, data)) = live.filter(|_| {
            owner.is_none_or(|owner| {
                owner.type_name() == RULE_TYPES[0] && context.action(owner) == Action::Delete
            })
        }) {
            blocks.push(import_block(new, &new.label, data["id"].text()));
            old_blocks.extend(owner.map(|owner| owner.address.block()));
            imported.push(new);
            carried.push(rule);
        }
    }
    let first = imported
        .first()
        .context("no rule is left to import")?
        .address
        .clone();
    needs_terraform(
        stack,
        if old_blocks.is_empty() {
            [1, 5]
        } else {
            [1, 7]
        },
        "this import",
    )?;
    for old in stack
        .of_type(RULE_TYPES[0])
        .filter(|old| old_blocks.contains(&old.address.block()))
    {
        ensure!(
            stack.block_of(old).is_none(),
            "{} is still declared, so it cannot be forgotten in part",
            old.address.block()
        );
        for left in standalone_rules(stack, old, old.state())
            .atoms()
            .into_iter()
            .filter(|rule| !carried.contains(rule))
        {
            draft.note(format!(
                "{left} in {} has no new resource. It stays in force, as a stray member.",
                left.group
            ));
        }
        imported.push(old);
    }
    blocks.extend(old_blocks.iter().map(|old| {
        format!("removed {{\n  from = {old}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n")
    }));
    append(
        draft,
        &first,
        &blocks.join("\n"),
        &format!("Import {}", text::count(carried.len(), "existing rule")),
        "No rule is then revoked or created.",
    )?;
    Ok(imported)
}
