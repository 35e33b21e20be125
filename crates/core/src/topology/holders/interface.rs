//! An interface that the account itself controls, on an instance or on nothing.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use driftscope_model::Value;
use driftscope_model::{Inventory, Kind, Read, Reader, Scope};
use driftscope_terraform::{Resource, Stack};

use super::{HealthSignal, HeldGroups, HolderKind, Holding, Requester, healthy_targets, set};
use crate::views::{InAws, Instance, Interface, SecurityGroup};

pub struct Interfaces;

impl HolderKind for Interfaces {
    fn claim<'a>(
        &self,
        _: &Reader<'a>,
        interfaces: &[Interface<'a>],
    ) -> Read<Vec<(Interface<'a>, String)>> {
        let own = interfaces
            .iter()
            .filter(|interface| Requester::of(**interface).is_none());
        Ok(own
            .map(|interface| (*interface, interface.id().to_owned()))
            .collect())
    }

    fn describe(&self, holding: &Holding) -> String {
        match holding.instance() {
            Some(instance) => format!("instance {instance} ({})", holding.holder.id),
            None => format!("interface {}", holding.holder.id),
        }
    }

    fn owner<'a>(&self, stack: &'a Stack, holding: &Holding) -> Option<&'a Resource> {
        stack
            .owner_of(&holding.holder.id)
            .or_else(|| stack.owner_of(holding.instance()?))
    }

    fn id_of<'a>(&self, resource: &'a Resource) -> Option<&'a str> {
        match resource.type_name() {
            "aws_network_interface" => Some(resource.id()),
            "aws_instance" => {
                let instance = Instance(resource.state());
                instance
                    .primary_network_interface_id()
                    .or(instance.network_interface_id())
            }
            _ => None,
        }
    }

    fn groups(&self, reader: &Reader, id: &str) -> Read<Option<HeldGroups>> {
        Ok(Interface::get(reader, id)?
            .map(|interface| HeldGroups::settled(interface.security_groups())))
    }

    /// A target names its instance, or one of the interface's addresses.
    fn health(&self, reader: &Reader, holdings: &[&Holding]) -> Read<Vec<HealthSignal>> {
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, holding) in holdings.iter().enumerate() {
            let addresses = holding
                .addresses()
                .into_iter()
                .map(|address| address.to_string());
            for name in addresses.chain(holding.instance().map(str::to_owned)) {
                by_name
                    .entry((holding.first_interface().vpc_id(), name))
                    .or_default()
                    .push(index);
            }
        }
        let vpcs: BTreeSet<_> = holdings
            .iter()
            .map(|holding| holding.first_interface().vpc_id())
            .collect();
        let mut signals = vec![HealthSignal::default(); holdings.len()];
        for (group, target) in healthy_targets(reader, |group| vpcs.contains(group.vpc_id()))? {
            // An IPv6 address has many spellings.
            let name = target
                .id()
                .parse::<IpAddr>()
                .map_or_else(|_| target.id().to_owned(), |address| address.to_string());
            for index in by_name.get(&(group.vpc_id(), name)).into_iter().flatten() {
                signals[*index].add(group, target);
            }
        }
        Ok(signals)
    }

    fn command(&self, id: &str, groups: &str) -> String {
        format!(
            "ec2 modify-network-interface-attribute --network-interface-id {id} --groups {groups}"
        )
    }

    fn wait_command(&self, _: &str) -> Option<String> {
        None
    }

    /// An instance shows the groups of its first interface.
    fn rehearse(&self, inventory: &mut Inventory, scope: &Scope, id: &str, groups: &[String]) {
        let reader = Reader {
            inventory,
            scope,
            misses: &Default::default(),
        };
        let names: Value = groups
            .iter()
            .filter_map(|group| Some(SecurityGroup::peek(&reader, group)?.name()))
            .collect();
        let instance = Interface::peek(&reader, id)
            .and_then(Interface::primary_of)
            .map(str::to_owned);
        set(
            inventory,
            scope,
            (Kind::Interface, id),
            "security_groups",
            groups,
        );
        if let Some(instance) = instance {
            set(
                inventory,
                scope,
                (Kind::Instance, &instance),
                "vpc_security_group_ids",
                groups,
            );
            set(
                inventory,
                scope,
                (Kind::Instance, &instance),
                "group_names",
                names,
            );
        }
    }
}
