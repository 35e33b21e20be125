//! One change to AWS, stated as an end and not as a call. The call is worked out from a fresh read just before it is
//! made, which keeps what others have added and makes every step safe to repeat.

use driftscope_model::call::is_symbol;
use driftscope_model::{By, Call, GroupRule, Holder, Kind, Map, Read, Reader, Target, Value};
use serde::{Deserialize, Serialize};

use crate::resources::lb_target_group_attachment::is_registered;
use crate::topology::{self, holders};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Attach(Membership),
    Detach(Membership),
    AddRule {
        rule: GroupRule,
        description: String,
    },
    RemoveRule {
        rule: GroupRule,
        description: String,
    },
    ModifyRule {
        id: String,
        from: Box<(GroupRule, String)>,
        to: Box<(GroupRule, String)>,
    },
    /// The tags are read at `key` of `kind`, and written to `id`.
    Tag {
        kind: Kind,
        key: String,
        id: String,
        name: String,
        from: Option<String>,
        to: Option<String>,
    },
    Register(Target),
    Deregister(Target),
    HealthCheck {
        group: String,
        from: Map,
        to: Map,
    },
    Attribute {
        kind: Kind,
        arn: String,
        name: String,
        from: String,
        to: String,
    },
    CreateGroup(Group),
    DeleteGroup(Group),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub holder: Holder,
    /// The holder in words.
    pub name: String,
    pub group: String,
    /// The groups that must be in force before this one may be detached.
    pub beside: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// Its id, or the symbol for it.
    pub id: String,
    pub name: String,
    pub vpc: String,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Due(Call),
    /// AWS is in the middle of a change.
    Busy,
    Done,
    /// AWS is neither as the preview found it nor as it should end up.
    Diverged(String),
}

/// What AWS has, for the journal.
#[derive(Debug)]
pub struct Inspection {
    pub progress: Progress,
    pub seen: Value,
    /// For a cache: what waits for its maintenance window.
    pub pending: Value,
}

pub const BRIDGE_DESCRIPTION: &str = "Temporary bridge made by driftscope";

fn between<T: PartialEq + std::fmt::Debug>(
    now: T,
    from: T,
    to: T,
    what: &str,
    call: Call,
) -> Progress {
    match now {
        _ if now == to => Progress::Done,
        _ if now == from => Progress::Due(call),
        now => Progress::Diverged(format!("{what} is now {now:?}, not {from:?}")),
    }
}

impl Change {
    pub fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::Attach(membership) => Self::Detach(membership),
            Self::Detach(membership) => Self::Attach(membership),
            Self::AddRule { rule, description } => Self::RemoveRule { rule, description },
            Self::RemoveRule { rule, description } => Self::AddRule { rule, description },
            Self::ModifyRule { id, from, to } => Self::ModifyRule {
                id,
                from: to,
                to: from,
            },
            Self::Tag {
                kind,
                key,
                id,
                name,
                from,
                to,
            } => Self::Tag {
                kind,
                key,
                id,
                name,
                from: to,
                to: from,
            },
            Self::Register(target) => Self::Deregister(target),
            Self::Deregister(target) => Self::Register(target),
            Self::HealthCheck { group, from, to } => Self::HealthCheck {
                group,
                from: to,
                to: from,
            },
            Self::Attribute {
                kind,
                arn,
                name,
                from,
                to,
            } => Self::Attribute {
                kind,
                arn,
                name,
                from: to,
                to: from,
            },
            Self::CreateGroup(group) => Self::DeleteGroup(group),
            Self::DeleteGroup(_) => return None,
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Attach(Membership { name, group, .. }) => format!("Attach {group} to {name}"),
            Self::Detach(Membership { name, group, .. }) => format!("Detach {group} from {name}"),
            Self::AddRule { rule, .. } => {
                format!("Allow {} {rule} in {}", rule.direction.name(), rule.group)
            }
            Self::RemoveRule { rule, .. } => {
                format!("Revoke {} {rule} in {}", rule.direction.name(), rule.group)
            }
            Self::ModifyRule { id, to, .. } => format!("Set rule {id} to {}", to.0),
            Self::Tag {
                id,
                name,
                to: Some(value),
                ..
            } => format!("Set tag {name} of {id} to {value}"),
            Self::Tag { id, name, .. } => format!("Remove tag {name} from {id}"),
            Self::Register(target) => format!("Register {} in {}", target.id, target.group),
            Self::Deregister(target) => format!("Deregister {} from {}", target.id, target.group),
            Self::HealthCheck { group, to, .. } => format!(
                "Set the health check of {group} to {}",
                Value::from(to.clone())
            ),
            Self::Attribute { arn, name, to, .. } => format!("Set {name} of {arn} to {to}"),
            Self::CreateGroup(group) => format!("Create the temporary group {}", group.name),
            Self::DeleteGroup(group) => format!("Delete the unused group {}", group.name),
        }
    }

    pub fn inspect(&self, reader: &Reader) -> Read<Inspection> {
        let mut pending = Value::Null;
        let (progress, seen) = match self {
            Self::Attach(membership) | Self::Detach(membership) => {
                match holders::membership(reader, &membership.holder)? {
                    // One that has gone must not hold up the others.
                    None => (Progress::Done, "gone".into()),
                    Some(now) => {
                        pending = now.pending.clone();
                        (
                            membership.progress(&now, matches!(self, Self::Attach(_))),
                            now.groups.iter().collect(),
                        )
                    }
                }
            }
            Self::AddRule { rule, description } | Self::RemoveRule { rule, description } => {
                let found = topology::rules_of(reader, &rule.group)?
                    .into_iter()
                    .find(|(live, _)| live == rule);
                let progress = match (&found, matches!(self, Self::AddRule { .. })) {
                    (None, true) => Progress::Due(Call::Authorize {
                        rule: rule.clone(),
                        description: description.clone(),
                    }),
                    (Some((_, data)), false) => Progress::Due(Call::Revoke {
                        rule: rule.clone(),
                        id: data["id"].to_string(),
                    }),
                    _ => Progress::Done,
                };
                (progress, found.map(|(rule, _)| rule.to_string()).into())
            }
            Self::ModifyRule { id, from, to } => {
                let found = topology::rules_of(reader, &to.0.group)?
                    .into_iter()
                    .find(|(_, data)| data["id"].text() == id);
                let now = found.map(|(rule, data)| (rule, data["description"].text().to_owned()));
                let call = Call::ModifyRule {
                    id: id.clone(),
                    rule: to.0.clone(),
                    description: to.1.clone(),
                };
                (
                    between(now.as_ref(), Some(&**from), Some(&**to), id, call),
                    now.map(|(rule, _)| rule.to_string()).into(),
                )
            }
            Self::Tag {
                kind,
                key,
                id,
                name,
                from,
                to,
            } => {
                let object = reader.value(*kind, key)?;
                let object = object
                    .items()
                    .iter()
                    .find(|member| member["id"].text() == id)
                    .unwrap_or(object);
                let now = &if matches!(kind, Kind::CacheTags | Kind::BalancerTags) {
                    object
                } else {
                    &object["tags"]
                }[name.as_str()];
                let call = Call::Tag {
                    kind: *kind,
                    id: id.clone(),
                    key: name.clone(),
                    value: to.clone(),
                };
                let text = (!now.is_null()).then(|| now.text());
                (
                    between(
                        text,
                        from.as_deref(),
                        to.as_deref(),
                        &format!("the tag {name}"),
                        call,
                    ),
                    now.clone(),
                )
            }
            Self::Register(target) | Self::Deregister(target) => {
                let is_it = |live: &&Value| {
                    live["id"].text() == target.id
                        && (target.port.is_none() || live["port"].int() == target.port)
                        && is_registered(live)
                };
                let is_there = reader
                    .list(Kind::Targets, &target.group)?
                    .iter()
                    .any(|live| is_it(&live));
                let progress = match (self, is_there) {
                    (Self::Register(_), false) => Progress::Due(Call::Register(target.clone())),
                    (Self::Deregister(_), true) => Progress::Due(Call::Deregister(target.clone())),
                    _ => Progress::Done,
                };
                (
                    progress,
                    if is_there {
                        "registered"
                    } else {
                        "not registered"
                    }
                    .into(),
                )
            }
            Self::HealthCheck { group, from, to } => {
                let live = reader.value(Kind::TargetGroup, group)?;
                let now: Map = to
                    .keys()
                    .map(|name| {
                        (
                            name.clone(),
                            live["health_check"].block()[name.as_str()].clone(),
                        )
                    })
                    .collect();
                let mut fields = to.clone();
                fields.extend(
                    (live["protocol_version"].text() == "GRPC")
                        .then(|| ("grpc".to_owned(), true.into())),
                );
                let text = |fields: &Map| fields.values().map(Value::canonical).collect::<Vec<_>>();
                (
                    between(
                        text(&now),
                        text(from),
                        text(to),
                        "the health check",
                        Call::HealthCheck {
                            group: group.clone(),
                            fields,
                        },
                    ),
                    now.into(),
                )
            }
            Self::Attribute {
                kind,
                arn,
                name,
                from,
                to,
            } => {
                let now = &reader.value(*kind, arn)?[name.as_str()];
                let call = Call::Attribute {
                    kind: *kind,
                    arn: arn.clone(),
                    key: name.clone(),
                    value: to.clone(),
                };
                (between(now.text(), from, to, name, call), now.clone())
            }
            Self::CreateGroup(group) | Self::DeleteGroup(group) => {
                let is_it = |live: &&Value| {
                    if is_symbol(&group.id) {
                        live["name"].text() == group.name
                    } else {
                        live["id"].text() == group.id
                    }
                };
                let found = reader
                    .find(Kind::Group, By::Vpc, &group.vpc)?
                    .into_iter()
                    .find(is_it);
                let progress = match (self, found) {
                    (Self::CreateGroup(_), None) => Progress::Due(Call::CreateGroup {
                        name: group.name.clone(),
                        vpc: group.vpc.clone(),
                        description: BRIDGE_DESCRIPTION.to_owned(),
                    }),
                    (Self::CreateGroup(_), Some(_)) => {
                        Progress::Diverged(format!("a group named {} exists already", group.name))
                    }
                    (_, Some(live)) => match reader
                        .find(Kind::Interface, By::Group, live["id"].text())?
                        .first()
                    {
                        Some(interface) => Progress::Diverged(format!(
                            "{} is in use by {}",
                            group.name, interface["id"]
                        )),
                        None => Progress::Due(Call::DeleteGroup(live["id"].to_string())),
                    },
                    (_, None) => Progress::Done,
                };
                let is_ours = matches!(self, Self::CreateGroup(_))
                    && found.is_some_and(|live| live["description"].text() == BRIDGE_DESCRIPTION);
                (
                    if is_ours { Progress::Done } else { progress },
                    found.map(|live| &live["id"]).into(),
                )
            }
        };
        Ok(Inspection {
            progress,
            seen,
            pending,
        })
    }
}

impl Membership {
    fn progress(&self, now: &holders::HeldGroups, attach: bool) -> Progress {
        let mut groups: Vec<_> = now
            .groups
            .iter()
            .filter(|group| **group != self.group)
            .cloned()
            .collect();
        match self.beside.iter().find(|needed| !groups.contains(needed)) {
            _ if !now.settled => Progress::Busy,
            _ if now.groups.contains(&self.group) == attach => Progress::Done,
            Some(needed) if !attach => Progress::Diverged(format!(
                "{} does not have {needed}, so {} must stay",
                self.name, self.group
            )),
            _ if !attach && groups.is_empty() => {
                Progress::Diverged(format!("{} is the only group of {}", self.group, self.name))
            }
            _ => {
                groups.extend(attach.then(|| self.group.clone()));
                Progress::Due(Call::SetGroups {
                    holder: self.holder.clone(),
                    groups,
                })
            }
        }
    }
}
