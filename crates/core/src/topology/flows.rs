//! Which traffic security groups allow, and what a change to them would lose or gain.
//!
//! It errs on the side of loss: a flow is kept only if one rule plainly covers it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use driftscope_model::{GroupRule, Peer};

/// The part of a network that a change can affect.
#[derive(Clone, Debug, Default)]
pub struct Network {
    pub rules: BTreeSet<GroupRule>,
    pub nodes: BTreeMap<String, Endpoint>,
}

/// One holder of groups.
#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    pub groups: BTreeSet<String>,
    pub addresses: Vec<IpAddr>,
}

/// Traffic that `rule` lets in or out at `node`. For a rule that names a group, `peer` is a node that is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow {
    pub rule: GroupRule,
    pub node: String,
    pub peer: Option<String>,
}

fn carries(wide: &GroupRule, narrow: &GroupRule) -> bool {
    let ports = match wide.protocol.as_str() {
        "icmp" | "icmpv6" => {
            wide.from == -1 || wide.from == narrow.from && (wide.to == -1 || wide.to == narrow.to)
        }
        _ => wide.from <= narrow.from && narrow.to <= wide.to,
    };
    wide.direction == narrow.direction
        && (wide.protocol == "-1" || wide.protocol == narrow.protocol && ports)
}

/// Whether `wide` allows all that `narrow` does, whoever is in the groups that they name.
pub fn covers(wide: &GroupRule, narrow: &GroupRule) -> bool {
    let contains = wide
        .peer
        .network()
        .zip(narrow.peer.network())
        .is_some_and(|(wide, narrow)| wide.contains(&narrow));
    carries(wide, narrow) && (wide.peer == narrow.peer || contains)
}

impl Network {
    fn rules_at<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a GroupRule> {
        let groups = self.nodes.get(node).map(|node| &node.groups);
        self.rules
            .iter()
            .filter(move |rule| groups.is_some_and(|groups| groups.contains(&rule.group)))
    }

    /// `traced` are the groups whose members are all known. A rule that names another group is one flow.
    pub fn flows(&self, traced: &BTreeSet<String>) -> Vec<Flow> {
        let mut flows = Vec::new();
        for name in self.nodes.keys() {
            for rule in self.rules_at(name) {
                let flow = |peer: Option<&String>| Flow {
                    rule: rule.clone(),
                    node: name.clone(),
                    peer: peer.cloned(),
                };
                match &rule.peer {
                    Peer::Group(group) if traced.contains(group) => {
                        flows.extend(
                            self.nodes
                                .iter()
                                .filter(|(_, peer)| peer.groups.contains(group))
                                .map(|(peer, _)| flow(Some(peer))),
                        );
                    }
                    _ => flows.push(flow(None)),
                }
            }
        }
        flows
    }

    pub fn allows(&self, flow: &Flow) -> bool {
        let Some(peer) = &flow.peer else {
            return self
                .rules_at(&flow.node)
                .any(|rule| covers(rule, &flow.rule));
        };
        let Some(peer) = self.nodes.get(peer) else {
            return true;
        };
        let rules: Vec<_> = self
            .rules_at(&flow.node)
            .filter(|rule| carries(rule, &flow.rule))
            .collect();
        let in_range = |address: &IpAddr| {
            rules.iter().any(|rule| {
                rule.peer
                    .network()
                    .is_some_and(|range| range.contains(address))
            })
        };
        rules
            .iter()
            .any(|rule| matches!(&rule.peer, Peer::Group(group) if peer.groups.contains(group)))
            || !peer.addresses.is_empty() && peer.addresses.iter().all(in_range)
    }

    /// The flows that this network allows and `other` does not.
    pub fn beyond(&self, other: &Network, traced: &BTreeSet<String>) -> Vec<Flow> {
        self.flows(traced)
            .into_iter()
            .filter(|flow| !other.allows(flow))
            .collect()
    }
}
