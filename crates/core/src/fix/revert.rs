//! Puts AWS back to the config, where that is safe in place.

use anyhow::{Result, ensure};
use driftscope_model::{GroupRule, Holder, Kind, Map, Read, Target, Value};
use driftscope_terraform::Resource;

use super::Draft;
use super::change::{Change, Membership};
use super::consent::Risk;
use crate::compare::{Row, Status, check_account};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::resources::security_group::standalone_rules;
use crate::resources::{self, elb_attributes};
use crate::rules::{Context, Finding};
use crate::topology::holders;

/// What to go back to: the config, or where that is unset, the state.
fn wanted(row: &Row) -> Option<&Value> {
    if row.config.is_some() {
        row.wanted()
    } else {
        Some(&row.state)
    }
    .filter(|_| !row.has_secret())
}

fn described(data: &Value) -> Option<(GroupRule, String)> {
    Some((
        GroupRule::from_live(data)?,
        data["description"].text().to_owned(),
    ))
}

fn holder(resource: &Resource) -> Option<Holder> {
    let kind = resources::type_named(resource.type_name())?.kind;
    Some(match kind {
        Kind::Instance => {
            let interface = ["primary_network_interface_id", "network_interface_id"]
                .iter()
                .find_map(|name| resource.state()[*name].some_text())?;
            Holder {
                kind: Kind::Interface,
                id: interface.to_owned(),
            }
        }
        kind => Holder {
            kind,
            id: resource.id().to_owned(),
        },
    })
}

/// The changes that undo one row; `None` when there is no safe way in place.
fn undoing(context: &Context, resource: &Resource, row: &Row) -> Option<Vec<Change>> {
    let (state, live, id) = (
        resource.state(),
        context.live(resource),
        resource.id().to_owned(),
    );
    let (kind, wanted) = (
        resources::type_named(resource.type_name())?.kind,
        wanted(row),
    );
    Some(match (kind, row.attribute()) {
        (_, "tags") => {
            let (kind, key, id) = match kind.service() {
                "ec2" if kind == Kind::Rules => (kind, state["security_group_id"].to_string(), id),
                "ec2" => (kind, id.clone(), id),
                "elasticache" => (
                    Kind::CacheTags,
                    live["arn"].to_string(),
                    live["arn"].to_string(),
                ),
                _ => (Kind::BalancerTags, id.clone(), id),
            };
            vec![Change::Tag {
                kind,
                key,
                id,
                name: row.path.get(1)?.clone(),
                from: row.actual().scalar(),
                to: wanted?.scalar(),
            }]
        }
        (Kind::Group, "ingress" | "egress") => {
            let (config, actual) = &**row.member.as_ref().filter(|_| {
                !row.has_secret()
                    && row
                        .config
                        .as_ref()
                        .is_none_or(|config| !config.is_unknown())
            })?;
            vec![match (described(config), described(actual)) {
                (Some((rule, description)), None) => Change::AddRule { rule, description },
                (None, Some((rule, description)))
                    if row.config.is_some()
                        || row.state.is_null()
                        || resource.declared.is_some() =>
                {
                    Change::RemoveRule { rule, description }
                }
                (Some(to), Some(from)) => Change::ModifyRule {
                    id: actual["id"].to_string(),
                    from: from.into(),
                    to: to.into(),
                },
                _ => return None,
            }]
        }
        (Kind::Rules, _) if resource.type_name() == "aws_security_group_rule" => wanted
            .filter(|_| row.attribute() != "description")
            .and_then(|_| restoring(context, resource))?,
        (Kind::Rules, _) => {
            let to = standalone_rules(
                context.stack,
                resource,
                &if resource.declared.is_some() {
                    resource.wanted()
                } else {
                    state.clone()
                },
            )
            .known
            .pop()?;
            vec![Change::ModifyRule {
                id,
                from: described(live)?.into(),
                to: wanted.map(|_| to)?.into(),
            }]
        }
        (Kind::Instance, "vpc_security_group_ids")
        | (Kind::Interface | Kind::Balancer, "security_groups")
        | (_, "security_group_ids") => {
            let (holder, wanted) = (
                holder(resource)?,
                wanted.filter(|groups| {
                    groups.texts().all(|group| group.starts_with("sg-")) && !groups.is_blank()
                })?,
            );
            let membership = |group: &str, beside: &Value| Membership {
                holder: holder.clone(),
                name: resource.label.clone(),
                group: group.to_owned(),
                beside: beside.texts().map(str::to_owned).collect(),
            };
            let attach = wanted
                .texts()
                .filter(|group| !row.actual().has(group))
                .map(|group| Change::Attach(membership(group, row.actual())));
            attach
                .chain(
                    row.actual()
                        .texts()
                        .filter(|group| !wanted.has(group))
                        .map(|group| Change::Detach(membership(group, wanted))),
                )
                .collect()
        }
        (Kind::TargetGroup, "target") => {
            let target = &row.member.as_ref()?.1;
            vec![Change::Deregister(Target {
                group: id,
                id: target["id"].to_string(),
                port: target["port"].int(),
                zone: target["availability_zone"].scalar(),
            })]
        }
        (Kind::TargetGroup, "health_check") => {
            let field =
                |value: &Value| Some(Map::from([(row.path.get(1)?.clone(), value.clone())]));
            vec![Change::HealthCheck {
                group: id,
                from: field(row.actual())?,
                to: field(wanted.filter(|wanted| wanted.scalar().is_some())?)?,
            }]
        }
        (Kind::Balancer | Kind::TargetGroup, _) => {
            let kind = if kind == Kind::Balancer {
                Kind::BalancerAttributes
            } else {
                Kind::TargetGroupAttributes
            };
            let attributes = context.reader(resource).peek(kind, &id)?;
            let name = elb_attributes::key_for(kind, &row.label(), attributes)?;
            vec![Change::Attribute {
                kind,
                from: attributes[name.as_str()].scalar()?,
                to: wanted?.scalar()?,
                arn: id,
                name,
            }]
        }
        _ => return None,
    })
}

/// The changes that bring back a resource that is found by its content. One with an id of its own needs an apply.
fn restoring(context: &Context, resource: &Resource) -> Option<Vec<Change>> {
    let state = Some(resource.state()).filter(|state| !state.has_secret())?;
    let is_gone = |id: &Value| {
        context.stack.owner_of(id.text()).is_some_and(|other| {
            other.label != resource.label && context.comparison(other).status == Status::Missing
        })
    };
    if state.children().any(is_gone) {
        return None;
    }
    Some(match resource.type_name() {
        "aws_security_group_rule" => standalone_rules(context.stack, resource, state)
            .known
            .into_iter()
            .map(|(rule, description)| Change::AddRule { rule, description })
            .collect(),
        "aws_lb_target_group_attachment" => {
            let group = state["target_group_arn"].to_string();
            let port = state["port"].int().filter(|port| *port != 0).or_else(|| {
                context.reader(resource).peek(Kind::TargetGroup, &group)?["port"].int()
            });
            vec![Change::Register(Target {
                group,
                id: state["target_id"].to_string(),
                port,
                zone: state["availability_zone"].some_text().map(str::to_owned),
            })]
        }
        "aws_network_interface_sg_attachment" => {
            let holder = Holder {
                kind: Kind::Interface,
                id: state["network_interface_id"].to_string(),
            };
            vec![Change::Attach(Membership {
                name: holder.id.clone(),
                holder,
                group: state["security_group_id"].to_string(),
                beside: Vec::new(),
            })]
        }
        _ => return None,
    })
}

/// The changes, additions first, and the rows that are left.
fn changes(
    context: &Context,
    resource: &Resource,
    finding: &Finding,
) -> (Vec<Change>, Vec<String>) {
    let (mut all, mut left) = (Vec::new(), Vec::new());
    if finding.attributes.is_empty() {
        all.extend(restoring(context, resource).unwrap_or_default());
    }
    for row in &finding.attributes {
        for change in undoing(context, resource, row)
            .unwrap_or_else(|| (left.push(row.label()), Vec::new()).1)
        {
            // AWS checks the fields of a health check against each other, so they go in one call.
            match (
                all.iter_mut()
                    .find(|known| matches!(known, Change::HealthCheck { .. })),
                change,
            ) {
                (
                    Some(Change::HealthCheck { from, to, .. }),
                    Change::HealthCheck {
                        from: more_from,
                        to: more_to,
                        ..
                    },
                ) => {
                    from.extend(more_from);
                    to.extend(more_to);
                }
                (_, change) => all.push(change),
            }
        }
    }
    all.sort_by_key(|change| {
        matches!(
            change,
            Change::RemoveRule { .. } | Change::Detach(_) | Change::Deregister(_)
        )
    });
    (all, left)
}

pub fn is_possible(context: &Context, resource: &Resource, finding: &Finding) -> bool {
    !changes(context, resource, finding).0.is_empty()
}

/// The traffic that a change stops, and its risks.
fn weigh(draft: &Draft, resource: &Resource, change: &Change) -> Read<(Option<String>, Vec<Risk>)> {
    let reader = draft.reader(&resource.scope);
    let opens = |rule: &GroupRule| {
        rule.opens_to_world()
            .then(|| Risk::Wider(format!("{rule} in {}", rule.group)))
    };
    Ok(match change {
        Change::AddRule { rule, .. } => (None, opens(rule).into_iter().collect()),
        Change::RemoveRule { rule, .. } => (
            Some(format!("{} {rule}", rule.direction.name())),
            Vec::new(),
        ),
        Change::ModifyRule { from, to, .. } if from.0 != to.0 => (
            Some(from.0.to_string()),
            opens(&to.0)
                .filter(|_| !crate::topology::flows::covers(&from.0, &to.0))
                .into_iter()
                .collect(),
        ),
        Change::Attach(membership) => (
            None,
            crate::topology::rules_of(&reader, &membership.group)?
                .iter()
                .filter_map(|(rule, _)| opens(rule))
                .collect(),
        ),
        Change::Detach(membership) => {
            let rules = crate::topology::rules_of(&reader, &membership.group)?;
            (
                Some(format!(
                    "what only {} allows ({})",
                    membership.group,
                    driftscope_model::text::listed(rules.iter().map(|(rule, _)| rule))
                )),
                Vec::new(),
            )
        }
        Change::Deregister(target) => {
            let healthy: Vec<_> = reader
                .list(Kind::Targets, &target.group)?
                .iter()
                .filter(|live| is_healthy(live))
                .collect();
            let is_last = !healthy.is_empty()
                && healthy.iter().all(|live| {
                    live["id"].text() == target.id && live["port"].int() == target.port
                });
            (
                Some(format!("requests to {}", target.id)),
                is_last
                    .then(|| Risk::Downtime(format!("the last healthy target, {}", target.id)))
                    .into_iter()
                    .collect(),
            )
        }
        _ => Default::default(),
    })
}

pub fn draft(draft: &mut Draft, resource: &Resource, finding: &Finding) -> Result<()> {
    check_account(&draft.context.reader(resource), resource)?;
    let (changes, left) = changes(draft.context, resource, finding);
    ensure!(
        !changes.is_empty(),
        "nothing here can be reverted in place; apply the configuration instead"
    );
    for change in changes {
        if let Change::Attach(membership) = &change {
            let held = holders::membership(&draft.reader(&resource.scope), &membership.holder)?
                .map_or(0, |now| now.groups.len());
            ensure!(
                held != 5,
                "{} has 5 groups and no room for one more",
                membership.name
            );
        }
        let (stopped, risks) = weigh(draft, resource, &change)?;
        if let Some(step) = draft.write(
            &resource.scope,
            change,
            "The config does not have it this way.",
        )? {
            (step.risks, step.cuts) = (risks, stopped.is_some());
            step.traffic = stopped.map_or_else(
                || "Nothing is lost.".to_owned(),
                |stopped| format!("It stops {stopped}."),
            );
        }
    }
    if !left.is_empty() {
        draft.note(format!(
            "Left as it is, since only an apply can change it safely: {}.",
            driftscope_model::text::listed(left)
        ));
    }
    Ok(())
}
