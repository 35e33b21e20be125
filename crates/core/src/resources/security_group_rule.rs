//! `aws_security_group_rule`. Its id is made up, so it is found by content.

use driftscope_model::network::{canonical_protocol, canonical_range};
use driftscope_model::{Gap, GroupRule, Kind, Peer, Read, Value};
use driftscope_terraform::Resource;

use super::claims::{Claim, Claimant};
use super::security_group::{INGRESS_ACTIONS, direction_of, standalone_rules};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls, respell};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    defaults: &[("description", "")],
    replaces: &[
        "type",
        "protocol",
        "from_port",
        "to_port",
        "cidr_blocks",
        "ipv6_cidr_blocks",
        "prefix_list_ids",
        "security_group_id",
        "self",
        "source_security_group_id",
    ],
    trail: TrailCalls {
        deleted: &["RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress"],
        changed: INGRESS_ACTIONS,
        filed_under: &["security_group_id"],
        named_by: &["to_port"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("SecurityGroup:groupId=", "security_group_id"),
    claims,
    ..ResourceType::plain("aws_security_group_rule", Kind::Rules)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let rules = lookup
        .reader
        .list(Kind::Rules, lookup.state()["security_group_id"].text())?;
    let stored = standalone_rules(lookup.stack, lookup.resource, lookup.state());
    if stored.partial {
        return Err(Gap::Failed(
            "its ports or protocol are sensitive".to_owned(),
        ));
    }
    let stored = stored.atoms();
    let found: Vec<_> = rules
        .iter()
        .filter_map(|data| {
            GroupRule::from_live(data)
                .filter(|rule| stored.contains(rule))
                .map(|rule| (rule, data))
        })
        .collect();
    let Some((_, first)) = found.first() else {
        return Ok(None);
    };
    let mut live = Live::of(lookup.state());
    for (list, single) in [
        ("cidr_blocks", "cidr_ipv4"),
        ("ipv6_cidr_blocks", "cidr_ipv6"),
        ("prefix_list_ids", "prefix_list_id"),
    ] {
        live.set(
            list,
            found
                .iter()
                .filter(|(rule, _)| rule.peer.argument() == single)
                .map(|(_, data)| &data[single])
                .collect::<Value>(),
        );
    }
    // With ranges or prefix lists beside it, a group can be revoked while the rest stands.
    let is_revoked = |rule: &&GroupRule| found.iter().all(|(live, _)| live != *rule);
    for rule in stored.iter().filter(is_revoked) {
        if rule.peer.is_group(&rule.group) && lookup.state()["self"].is_true() {
            live.set("self", false);
        } else if matches!(rule.peer, Peer::Group(_)) {
            live.set("source_security_group_id", "");
        }
    }
    let changed = found
        .iter()
        .find(|(_, data)| !data["description"].same(&lookup.state()["description"]));
    live.set(
        "description",
        &changed.map_or(*first, |(_, data)| data)["description"],
    );
    Ok(Some(live))
}

/// Shared with the newer rule types, which name some fields differently.
pub(super) fn normalise(rule: &mut Value, _: &Resource) {
    respell(
        rule,
        &["cidr_blocks", "ipv6_cidr_blocks", "cidr_ipv4", "cidr_ipv6"],
        canonical_range,
    );
    respell(
        rule,
        &["source_security_group_id", "referenced_security_group_id"],
        |id| Peer::group(id).text().to_owned(),
    );
    for name in ["protocol", "ip_protocol"] {
        let Some(protocol) = rule[name]
            .scalar()
            .map(|protocol| canonical_protocol(&protocol))
        else {
            continue;
        };
        for port in ["from_port", "to_port"] {
            if !matches!(protocol.as_str(), "tcp" | "udp" | "icmp" | "icmpv6") {
                rule.remove(port);
            }
            if protocol.starts_with("icmp") && rule[port].is_null() {
                rule.set(port, -1);
            }
        }
        rule.set(name, protocol);
    }
}

/// Its rules by content and by id, or all of its direction if a secret hides which they are.
fn claims(rule: &Claimant) -> Vec<Claim> {
    let group = rule.text("security_group_id");
    let direction = direction_of(rule.resource).name();
    let rules = standalone_rules(rule.stack, rule.resource, rule.attributes);
    let mut claims: Vec<_> = rules
        .known
        .iter()
        .map(|(atom, _)| Claim::member(group, direction, &atom.to_string()))
        .collect();
    if let Some(id) = rule.attributes["id"].some_text() {
        claims.push(Claim::member(group, direction, id));
    }
    if rules.partial && rule.attributes.has_secret() {
        claims.push(Claim::whole(group, direction));
    }
    claims
}
