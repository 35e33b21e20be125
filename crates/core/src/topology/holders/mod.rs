//! Who holds security groups. All that is particular to one sort of holder is in its own file, behind [`HolderKind`].

mod balancer;
mod cache;
mod cache_cluster;
mod foreign;
mod interface;
mod replication_group;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use driftscope_model::call::HolderType;
use driftscope_model::inventory::all_of;
use driftscope_model::{By, Call, Holder, Inventory, Kind, Read, Reader, Scope, Target, Value};
use driftscope_terraform::{Resource, Stack};
pub use foreign::Requester;

use crate::views::{InAws, Interface, LiveTarget, TargetGroup};

/// The arguments in which the code may give a holder its groups, by id or by name.
pub const GROUP_ARGUMENTS: [&str; 3] = [
    "vpc_security_group_ids",
    "security_groups",
    "security_group_ids",
];

pub trait HolderKind {
    /// Which of the interfaces are those of such a holder, each with that holder's id.
    fn claim<'a>(
        &self,
        reader: &Reader<'a>,
        interfaces: &[Interface<'a>],
    ) -> Read<Vec<(Interface<'a>, String)>>;

    fn describe(&self, holding: &Holding) -> String;

    /// The resource in this stack that manages it.
    fn owner<'a>(&self, stack: &'a Stack, holding: &Holding) -> Option<&'a Resource>;

    /// The id of the holder that the resource is, if it is one of these.
    fn id_of<'a>(&self, resource: &'a Resource) -> Option<&'a str>;

    /// Its groups as its own service reports them. `None` when it has gone.
    fn groups(&self, reader: &Reader, id: &str) -> Read<Option<HeldGroups>>;

    /// One signal for each holding.
    fn health(&self, reader: &Reader, holdings: &[&Holding]) -> Read<Vec<HealthSignal>>;

    /// The AWS CLI command that sets its groups. Both are quoted for the shell already.
    fn command(&self, id: &str, groups: &str) -> String;

    /// The command that waits for a change, where one takes time.
    fn wait_command(&self, id: &str) -> Option<String>;

    /// Sets its groups on a copy of the inventory, wherever they show.
    fn rehearse(&self, inventory: &mut Inventory, scope: &Scope, id: &str, groups: &[String]);
}

/// One list gives both, so that a type cannot be known to one and missing from the other.
macro_rules! kinds {
    ($($name:ident => $kind:expr,)*) => {
        const TYPES: &[HolderType] = &[$(HolderType::$name),*];

        pub fn kind(holder: HolderType) -> &'static dyn HolderKind {
            match holder {
                $(HolderType::$name => &$kind,)*
            }
        }
    };
}

kinds! {
    Interface => interface::Interfaces,
    CacheCluster => cache_cluster::CacheClusters,
    ReplicationGroup => replication_group::ReplicationGroups,
    Balancer => balancer::Balancers,
}

/// A holder with its interfaces, of which it has at least one.
#[derive(Clone, Debug)]
pub struct Holding {
    pub holder: Holder,
    /// Who made an interface that no kind claims. driftscope cannot change such a one.
    pub foreign: Option<Requester>,
    interfaces: Vec<Value>,
}

pub struct HeldGroups {
    pub groups: Vec<String>,
    /// Whether every change has taken effect on every member.
    pub settled: bool,
    /// The changes that wait for the maintenance window.
    pub pending: Value,
    pub maintenance_window: String,
    /// A network balancer's setting, which goes along with every change to its groups.
    private_link: Option<String>,
}

/// The healthy targets that depend on a holder's groups, and how long their health checks take to notice a failure.
#[derive(Clone, Debug, Default)]
pub struct HealthSignal {
    pub targets: Vec<Target>,
    pub seconds: i64,
}

impl Holding {
    pub fn interfaces(&self) -> impl Iterator<Item = Interface<'_>> {
        self.interfaces.iter().map(Interface)
    }

    pub fn first_interface(&self) -> Interface<'_> {
        Interface(&self.interfaces[0])
    }

    pub fn groups(&self) -> BTreeSet<String> {
        self.interfaces()
            .flat_map(Interface::security_groups)
            .map(str::to_owned)
            .collect()
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        self.interfaces().flat_map(Interface::addresses).collect()
    }

    /// The instance that it is an interface of.
    pub fn instance(&self) -> Option<&str> {
        let is_plain = self.holder.kind == HolderType::Interface && self.foreign.is_none();
        if is_plain {
            self.first_interface().instance_id()
        } else {
            None
        }
    }

    pub fn describe(&self) -> String {
        match &self.foreign {
            Some(requester) => format!("{} interface {}", requester.name(), self.holder.id),
            None => kind(self.holder.kind).describe(self),
        }
    }

    /// The stack and resource that manage it.
    pub fn owner<'a>(&self, stacks: &'a [Stack]) -> Option<(usize, &'a Resource)> {
        let owner_in = |stack| match &self.foreign {
            Some(requester) => requester.owner(stack, &self.holder.id),
            None => kind(self.holder.kind).owner(stack, self),
        };
        stacks
            .iter()
            .enumerate()
            .find_map(|(index, stack)| Some((index, owner_in(stack)?)))
    }
}

impl HeldGroups {
    /// For a holder whose changes take effect at once.
    fn settled(groups: Vec<&str>) -> Self {
        Self {
            groups: groups.into_iter().map(str::to_owned).collect(),
            settled: true,
            pending: Value::Null,
            maintenance_window: String::new(),
            private_link: None,
        }
    }

    /// The call that gives the holder these groups, and leaves its other settings as they are.
    pub fn call_to_set(&self, holder: &Holder, groups: Vec<String>) -> Call {
        Call::SetGroups {
            holder: holder.clone(),
            groups,
            private_link: self.private_link.clone(),
        }
    }
}

impl HealthSignal {
    fn add(&mut self, group: TargetGroup, target: LiveTarget) {
        self.seconds = self.seconds.max(group.health_check().seconds_to_fail());
        self.targets.push(Target {
            group: group.id().to_owned(),
            id: target.id().to_owned(),
            port: target.port(),
            zone: None,
        });
    }
}

/// The holders of the interfaces in a group, subnet or VPC.
pub fn holdings(reader: &Reader, by: By, key: &str) -> Read<Vec<Holding>> {
    let interfaces = Interface::find(reader, by, key)?;
    let claims = all_of(
        TYPES
            .iter()
            .map(|holder| kind(*holder).claim(reader, &interfaces)),
    )?;
    let mut holder_ids = BTreeMap::new();
    for (holder, claimed) in TYPES.iter().zip(claims) {
        for (interface, id) in claimed {
            holder_ids.insert(interface.id(), Holder { kind: *holder, id });
        }
    }
    let mut merged = BTreeMap::new();
    for interface in interfaces {
        let (holder, foreign) = match holder_ids.remove(interface.id()) {
            Some(holder) => (holder, None),
            None => (
                Holder {
                    kind: HolderType::Interface,
                    id: interface.id().to_owned(),
                },
                Requester::of(interface),
            ),
        };
        let holding = merged.entry(holder.clone()).or_insert(Holding {
            holder,
            foreign,
            interfaces: Vec::new(),
        });
        holding.interfaces.push(interface.0.clone());
    }
    Ok(merged.into_values().collect())
}

/// Those that have the group. An interface can lag behind its service, so the service has the last word.
pub fn users(reader: &Reader, group: &str) -> Read<Vec<Holding>> {
    let if_user = |holding: Holding| {
        let now = held_groups(reader, &holding.holder)?;
        let has_it = now.is_some_and(|now| now.groups.iter().any(|held| held == group));
        Ok(has_it.then_some(holding))
    };
    let users = all_of(holdings(reader, By::Group, group)?.into_iter().map(if_user))?;
    Ok(users.into_iter().flatten().collect())
}

/// The holder that a resource is, if it is one.
pub fn holder_of(resource: &Resource) -> Option<Holder> {
    TYPES.iter().find_map(|holder| {
        Some(Holder {
            kind: *holder,
            id: kind(*holder).id_of(resource)?.to_owned(),
        })
    })
}

/// `None` when the holder has gone.
pub fn held_groups(reader: &Reader, holder: &Holder) -> Read<Option<HeldGroups>> {
    kind(holder.kind).groups(reader, &holder.id)
}

pub fn health_signals<'h>(
    reader: &Reader,
    holdings: &[&'h Holding],
) -> Read<BTreeMap<&'h Holder, HealthSignal>> {
    let of_type = |holder: &HolderType| {
        let own: Vec<_> = holdings
            .iter()
            .copied()
            .filter(|holding| holding.holder.kind == *holder)
            .collect();
        if own.is_empty() {
            return Ok(Vec::new());
        }
        let signals = kind(*holder).health(reader, &own)?;
        Ok(own
            .iter()
            .map(|holding| &holding.holder)
            .zip(signals)
            .collect())
    };
    Ok(all_of(TYPES.iter().map(of_type))?
        .into_iter()
        .flatten()
        .collect())
}

fn healthy_targets<'a>(
    reader: &Reader<'a>,
    is_wanted: impl Fn(&TargetGroup) -> bool,
) -> Read<Vec<(TargetGroup<'a>, LiveTarget<'a>)>> {
    let healthy = |group: TargetGroup<'a>| {
        let targets = LiveTarget::under(reader, group.id())?.into_iter();
        Ok(targets
            .filter(|target| target.is_healthy())
            .map(|target| (group, target))
            .collect::<Vec<_>>())
    };
    Ok(all_of(
        TargetGroup::all(reader)?
            .into_iter()
            .filter(is_wanted)
            .map(healthy),
    )?
    .concat())
}

/// Sets one attribute of an object in a rehearsal, if the object is at hand.
fn set(
    inventory: &mut Inventory,
    scope: &Scope,
    (kind, id): (Kind, &str),
    name: &str,
    value: impl Into<Value>,
) {
    if let Some(object) = inventory.table_mut(scope, kind).items.get_mut(id) {
        object.set(name, value);
    }
}

/// Gives the groups to each interface at hand that the holder claims.
fn rehearse_interfaces(
    holder: &dyn HolderKind,
    inventory: &mut Inventory,
    scope: &Scope,
    id: &str,
    groups: &[String],
) {
    let reader = Reader {
        inventory,
        scope,
        misses: &Default::default(),
    };
    let table = inventory.table(scope, Kind::Interface);
    let all: Vec<_> = table
        .iter()
        .flat_map(|table| table.items.values())
        .map(Interface)
        .collect();
    let claimed = holder.claim(&reader, &all).unwrap_or_default().into_iter();
    let own: Vec<_> = claimed
        .filter(|(_, holder)| holder == id)
        .map(|(interface, _)| interface.id().to_owned())
        .collect();
    for interface in own {
        set(
            inventory,
            scope,
            (Kind::Interface, &interface),
            "security_groups",
            groups,
        );
    }
}
