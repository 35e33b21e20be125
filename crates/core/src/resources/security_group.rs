//! `aws_security_group`. The shape of its blocks is only history, so its rules are compared as atoms.

use driftscope_model::call::{GroupRef, symbol_for};
use driftscope_model::{Direction, GroupRule, Kind, Peer, Read, Value};
use driftscope_terraform::{Resource, Stack};

use super::{Collection, ConsolePage, Lookup, Member, Members, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    defaults: &[("description", "Managed by Terraform")],
    replaces: &["name", "name_prefix", "description", "vpc_id"],
    collections: &[
        Collection {
            name: "ingress",
            inline: Some(|blocks, lookup| inline(blocks, lookup, Direction::Ingress)),
            live: |lookup| live(lookup, Direction::Ingress),
        },
        Collection {
            name: "egress",
            inline: Some(|blocks, lookup| inline(blocks, lookup, Direction::Egress)),
            live: |lookup| live(lookup, Direction::Egress),
        },
    ],
    trail: TrailCalls {
        deleted: &["DeleteSecurityGroup"],
        by_attribute: &[("ingress", INGRESS_ACTIONS), ("egress", EGRESS_ACTIONS)],
        members_named_by: &["to_port", "cidr_ipv4", "cidr_ipv6"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("SecurityGroup:groupId=", "id"),
    ..ResourceType::plain("aws_security_group", Kind::Group)
};

pub const DEFAULT: ResourceType = ResourceType {
    name: "aws_default_security_group",
    defaults: &[],
    ..TYPE
};

pub const INGRESS_ACTIONS: &[&str] = &[
    "AuthorizeSecurityGroupIngress",
    "RevokeSecurityGroupIngress",
    "ModifySecurityGroupRules",
    "UpdateSecurityGroupRuleDescriptionsIngress",
];

pub const EGRESS_ACTIONS: &[&str] = &[
    "AuthorizeSecurityGroupEgress",
    "RevokeSecurityGroupEgress",
    "ModifySecurityGroupRules",
    "UpdateSecurityGroupRuleDescriptionsEgress",
];

pub const RULE_TYPES: [&str; 3] = [
    "aws_security_group_rule",
    "aws_vpc_security_group_ingress_rule",
    "aws_vpc_security_group_egress_rule",
];

/// Rules with their descriptions.
#[derive(Default)]
pub struct Rules {
    pub known: Vec<(GroupRule, String)>,
    /// There are more, which could not be evaluated.
    pub partial: bool,
}

impl Rules {
    pub fn atoms(self) -> Vec<GroupRule> {
        self.known.into_iter().map(|(rule, _)| rule).collect()
    }

    /// One rule for each peer that the block names. A group that is yet to be created stands as its symbol.
    fn add(&mut self, stack: &Stack, group: Option<&str>, direction: Direction, block: &Value) {
        let protocol = block["protocol"].scalar().or(block["ip_protocol"].scalar());
        let is_hidden = |name: &str| block[name].is_unknown() || block[name].is_secret();
        let (Some(group), Some(protocol), false) = (
            group,
            protocol,
            is_hidden("from_port") || is_hidden("to_port") || is_hidden("self"),
        ) else {
            self.partial = true;
            return;
        };
        let mut peers: Vec<_> = block["self"]
            .is_true()
            .then(|| Some(Peer::Group(group.to_owned())))
            .into_iter()
            .collect();
        for (name, value) in block.entries() {
            let values = if value.is_list() {
                value.items()
            } else {
                std::slice::from_ref(value)
            }
            .iter()
            .filter(|value| !value.is_blank());
            match name.as_str() {
                "cidr_blocks" | "ipv6_cidr_blocks" | "cidr_ipv4" | "cidr_ipv6" => {
                    peers.extend(values.map(|range| range.some_text().map(Peer::range)))
                }
                "prefix_list_ids" | "prefix_list_id" => peers
                    .extend(values.map(|id| Some(Peer::PrefixList(id.some_text()?.to_owned())))),
                "security_groups" | "source_security_group_id" | "referenced_security_group_id" => {
                    peers.extend(values.map(|id| group_id(stack, id).map(|id| Peer::group(&id))));
                }
                _ => {}
            }
        }
        self.partial |= peers.contains(&None) || block["description"].is_unknown();
        let rule = |peer| {
            GroupRule::new(
                group,
                direction,
                &protocol,
                (block["from_port"].int(), block["to_port"].int()),
                peer,
            )
        };
        self.known.extend(
            peers
                .into_iter()
                .flatten()
                .map(|peer| (rule(peer), block["description"].text().to_owned())),
        );
    }
}

/// A group's id from an id, from the name of a managed group, or as the symbol of one that is yet to be created.
pub fn group_id(stack: &Stack, value: &Value) -> Option<String> {
    let Some(text) = value.some_text() else {
        return stack.awaited(value).map(|group| symbol_for(&group.label));
    };
    let named = || {
        stack
            .of_type(TYPE.name)
            .find(|group| group.state()["name"].text() == text)
            .map(Resource::id)
    };
    Some(
        if text.contains("sg-") {
            text
        } else {
            named().unwrap_or(text)
        }
        .to_owned(),
    )
}

pub fn inline_rules(stack: &Stack, group: &str, direction: Direction, blocks: &Value) -> Rules {
    let mut rules = Rules {
        partial: blocks.is_unknown(),
        ..Rules::default()
    };
    for block in blocks.blocks() {
        rules.add(stack, Some(group), direction, block);
    }
    rules
}

pub fn direction_of(rule: &Resource) -> Direction {
    Direction::named(
        rule.arguments()["type"]
            .some_text()
            .or(rule.state()["type"].some_text())
            .unwrap_or(rule.type_name()),
    )
}

/// A rule resource with these attributes, as the rules that it stands for. `None` for any other type.
pub fn in_words(stack: &Stack, resource: &Resource, attributes: &Value) -> Option<String> {
    if !RULE_TYPES.contains(&resource.type_name()) {
        return None;
    }
    let rules = standalone_rules(stack, resource, attributes).known;
    let told = rules.iter().map(|(rule, _)| {
        let peer = rule.peer.text();
        match stack.owner_of(peer) {
            Some(owner) => rule.to_string().replace(peer, &owner.label),
            None => rule.to_string(),
        }
    });
    Some(Vec::from_iter(told).join(", ")).filter(|words| !words.is_empty())
}

/// The rules of a standalone rule resource, given its attributes before or after.
pub fn standalone_rules(stack: &Stack, resource: &Resource, attributes: &Value) -> Rules {
    let mut rules = Rules::default();
    let direction = attributes["type"]
        .some_text()
        .map_or_else(|| direction_of(resource), Direction::named);
    if attributes.is_map() {
        rules.add(
            stack,
            group_id(stack, &attributes["security_group_id"]).as_deref(),
            direction,
            attributes,
        );
    }
    rules
}

pub fn rule_resources(stack: &Stack) -> impl Iterator<Item = &Resource> {
    RULE_TYPES.into_iter().flat_map(|kind| stack.of_type(kind))
}

fn member(rule: &GroupRule, data: Value) -> (String, Member) {
    let text = data["description"].some_text().map_or_else(
        || rule.to_string(),
        |description| format!("{rule} \"{description}\""),
    );
    (
        rule.to_string(),
        Member {
            text,
            alias: data["id"].some_text().map(str::to_owned),
            data,
        },
    )
}

fn inline(blocks: &Value, lookup: &Lookup, direction: Direction) -> Members {
    let Rules { known, partial } =
        inline_rules(lookup.stack, lookup.resource.id(), direction, blocks);
    // A group that is yet to be created has no id to compare.
    let (awaited, known): (Vec<_>, Vec<_>) = known
        .into_iter()
        .partition(|(rule, _)| GroupRef::of(rule.peer.text()).is_planned());
    Members {
        partial: partial || !awaited.is_empty(),
        ..known
            .iter()
            .map(|(rule, description)| member(rule, rule.to_live("", description)))
            .collect()
    }
}

fn live(lookup: &Lookup, direction: Direction) -> Read<Members> {
    let rules = lookup
        .reader
        .list(Kind::Rules, lookup.resource.id())?
        .iter()
        .filter_map(|data| Some((GroupRule::from_live(data)?, data)));
    Ok(rules
        .filter(|(rule, _)| rule.direction == direction)
        .map(|(rule, data)| member(&rule, data.clone()))
        .collect())
}
