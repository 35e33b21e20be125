//! Security groups as a plain packet filter. It shares no code with the planner or the gate.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use driftscope_model::{Direction, GroupRule, Inventory, Kind, Peer};

use super::meddling::scope_of;

pub const STRANGER: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
/// An address that a newcomer may get is a neighbour's until then.
const NEIGHBOURS: [Ipv4Addr; 4] = [
    Ipv4Addr::new(10, 0, 250, 1),
    Ipv4Addr::new(10, 0, 200, 0),
    Ipv4Addr::new(10, 0, 200, 1),
    Ipv4Addr::new(10, 0, 200, 2),
];
const PORTS: [i64; 4] = [22, 443, 5432, 8080];

/// A TCP packet, as the groups of `host` see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Packet {
    pub host: Ipv4Addr,
    pub direction: Direction,
    pub other: Ipv4Addr,
    pub port: i64,
}

#[derive(Clone, Default)]
pub struct Filter {
    rules: BTreeSet<GroupRule>,
    groups: BTreeMap<Ipv4Addr, BTreeSet<String>>,
}

fn is_within(range: &str, address: Ipv4Addr) -> bool {
    let (base, length) = range.split_once('/').unwrap();
    let shift = 32 - length.parse::<u32>().unwrap();
    let prefix = |address: Ipv4Addr| u64::from(address.to_bits()) >> shift;
    prefix(base.parse().unwrap()) == prefix(address)
}

fn has_port(rule: &GroupRule, port: i64) -> bool {
    rule.protocol == "-1" || (rule.from..=rule.to).contains(&port)
}

fn follow<T: Clone + Ord>(own: &mut BTreeSet<T>, before: &BTreeSet<T>, after: &BTreeSet<T>) {
    *own = &(&*own - &(before - after)) | &(after - before);
}

impl Filter {
    pub fn of(inventory: &Inventory) -> Self {
        let scope = scope_of(inventory);
        let all = |kind| inventory.table(&scope, kind).unwrap().items.values();
        let rules = all(Kind::Rules).flat_map(|list| list.items());
        let mut groups = BTreeMap::new();
        for interface in all(Kind::Interface) {
            let address = interface["private_ips"].texts().next().unwrap();
            let held = interface["security_groups"].texts().map(str::to_owned);
            groups.insert(address.parse().unwrap(), held.collect());
        }
        Self {
            rules: rules.filter_map(GroupRule::from_live).collect(),
            groups,
        }
    }

    /// Makes the changes here that led from `before` to `after`.
    pub fn follow(&mut self, before: &Self, after: &Self) {
        follow(&mut self.rules, &before.rules, &after.rules);
        for (host, groups) in &after.groups {
            let earlier = before.groups.get(host).cloned().unwrap_or_default();
            follow(self.groups.entry(*host).or_default(), &earlier, groups);
        }
    }

    fn holds(&self, host: Ipv4Addr, group: &str) -> bool {
        self.groups
            .get(&host)
            .is_some_and(|held| held.contains(group))
    }

    fn is_peer(&self, rule: &GroupRule, other: Ipv4Addr) -> bool {
        match &rule.peer {
            Peer::Range(range) => is_within(range, other),
            Peer::Group(group) => self.holds(other, group),
            Peer::PrefixList(_) => false,
        }
    }

    pub fn matches(&self, rule: &GroupRule, packet: &Packet) -> bool {
        rule.direction == packet.direction
            && has_port(rule, packet.port)
            && self.holds(packet.host, &rule.group)
            && self.is_peer(rule, packet.other)
    }

    pub fn has_way_in(&self, host: Ipv4Addr) -> bool {
        let mut inward = self
            .rules
            .iter()
            .filter(|rule| rule.direction == Direction::Ingress);
        inward.any(|rule| self.holds(host, &rule.group))
    }

    pub fn passes(&self, packet: &Packet) -> bool {
        self.rules.iter().any(|rule| self.matches(rule, packet))
    }

    pub fn packets(&self) -> BTreeSet<Packet> {
        let mut packets = BTreeSet::new();
        for (&host, held) in &self.groups {
            for rule in self.rules.iter().filter(|rule| held.contains(&rule.group)) {
                let others = self.groups.keys().chain(&NEIGHBOURS).chain([&STRANGER]);
                for &other in others.filter(|other| **other != host && self.is_peer(rule, **other))
                {
                    let ports = PORTS.into_iter().filter(|port| has_port(rule, *port));
                    packets.extend(ports.map(|port| Packet {
                        host,
                        direction: rule.direction,
                        other,
                        port,
                    }));
                }
            }
        }
        packets
    }
}
