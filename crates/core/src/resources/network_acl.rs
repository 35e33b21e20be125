//! `aws_network_acl`. Its entries are members, known by their rule numbers.

use driftscope_model::network::canonical_range;
use driftscope_model::{Direction, Kind, Read, Value};

use super::claims::{Claim, Claimant, Companion};
use super::{Collection, ConsolePage, Lookup, Member, Members, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    computed: &["owner_id"],
    replaces: &["vpc_id"],
    collections: &[
        Collection {
            name: "ingress",
            inline: Some(|blocks, _| inline(blocks, Direction::Ingress)),
            live: |lookup| live(lookup, Direction::Ingress),
        },
        Collection {
            name: "egress",
            inline: Some(|blocks, _| inline(blocks, Direction::Egress)),
            live: |lookup| live(lookup, Direction::Egress),
        },
    ],
    companions: &[
        Companion {
            names: &["aws_network_acl_rule"],
            claims: rule_claims,
        },
        Companion {
            names: &["aws_network_acl_association"],
            claims: association_claims,
        },
    ],
    trail: TrailCalls {
        deleted: &["DeleteNetworkAcl"],
        changed: &[
            "CreateNetworkAclEntry",
            "ReplaceNetworkAclEntry",
            "DeleteNetworkAclEntry",
        ],
        by_attribute: &[("subnet_ids", &["ReplaceNetworkAclAssociation"])],
        members_named_by: &["rule_no"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("NetworkAclDetails:networkAclId=", "id"),
    ..ResourceType::plain("aws_network_acl", Kind::NetworkAcl)
};

/// The entries that end every ACL, for IPv4 and IPv6. Nobody can change them, and the provider leaves them out.
const FINAL_DENIALS: [i64; 2] = [32767, 32768];

/// AWS and state have numbers, and the code may have IANA's name. An entry with a rarer name counts as unknown.
const PROTOCOLS: [(&str, i64); 10] = [
    ("all", -1),
    ("icmp", 1),
    ("igmp", 2),
    ("tcp", 6),
    ("udp", 17),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", 58),
    ("sctp", 132),
];

fn protocol_number(protocol: &Value) -> Option<i64> {
    let named = PROTOCOLS.iter().find(|(name, _)| *name == protocol.text());
    named.map(|(_, number)| *number).or(protocol.int())
}

/// "tcp 443", "all traffic". AWS ignores ports and ICMP types for the protocols that have none.
fn traffic(entry: &Value) -> Option<String> {
    let number = protocol_number(&entry["protocol"])?;
    let named = PROTOCOLS.iter().find(|(_, known)| *known == number);
    let field = |name: &str| entry[name].int().unwrap_or(0);
    Some(match named.map(|(name, _)| *name) {
        Some("all") => "all traffic".to_owned(),
        Some(name @ ("tcp" | "udp")) if field("from_port") == field("to_port") => {
            format!("{name} {}", field("to_port"))
        }
        Some(name @ ("tcp" | "udp")) => {
            format!("{name} {}-{}", field("from_port"), field("to_port"))
        }
        Some(name @ ("icmp" | "ipv6-icmp")) => format!(
            "{name} type {} code {}",
            field("icmp_type"),
            field("icmp_code")
        ),
        Some(name) => name.to_owned(),
        None => format!("protocol {number}"),
    })
}

/// `None` when a part of the entry is not known.
fn member(entry: &Value, direction: Direction) -> Option<(String, Member)> {
    if entry.has_unknown() || entry.has_secret() {
        return None;
    }
    let number = entry["rule_no"].int()?;
    let action = entry["action"].text().to_lowercase();
    let range = entry["cidr_block"]
        .some_text()
        .or(entry["ipv6_cidr_block"].some_text())?;
    let preposition = match direction {
        Direction::Ingress => "from",
        Direction::Egress => "to",
    };
    let text = format!(
        "{number}: {action} {} {preposition} {}",
        traffic(entry)?,
        canonical_range(range)
    );
    Some((
        number.to_string(),
        Member {
            text,
            alias: None,
            data: entry.clone(),
        },
    ))
}

fn inline(blocks: &Value, direction: Direction) -> Members {
    let mut members = Members {
        partial: blocks.is_unknown() || blocks.is_secret(),
        ..Members::default()
    };
    for block in blocks.blocks() {
        if let Some((key, member)) = member(block, direction) {
            members.by_key.insert(key, member);
        } else {
            members.partial = true;
        }
    }
    members
}

fn live(lookup: &Lookup, direction: Direction) -> Read<Members> {
    let acl = lookup
        .reader
        .value(Kind::NetworkAcl, lookup.resource.id())?;
    let is_final = |entry: &Value| {
        entry["rule_no"]
            .int()
            .is_some_and(|number| FINAL_DENIALS.contains(&number))
    };
    let entries = acl[direction.name()].items().iter();
    Ok(entries
        .filter(|entry| !is_final(entry))
        .filter_map(|entry| member(entry, direction))
        .collect())
}

fn rule_claims(rule: &Claimant) -> Vec<Claim> {
    let acl = rule.text("network_acl_id");
    let egress = &rule.attributes["egress"];
    let direction = if egress.is_true() {
        "egress"
    } else {
        "ingress"
    };
    let number = &rule.attributes["rule_number"];
    match number.int() {
        Some(number) => vec![Claim::member(acl, direction, &number.to_string())],
        // It may be any entry.
        None if number.is_secret() => vec![Claim::whole(acl, direction)],
        None => Vec::new(),
    }
}

fn association_claims(association: &Claimant) -> Vec<Claim> {
    let subnet = association.text("subnet_id");
    vec![Claim::member(
        association.text("network_acl_id"),
        "subnet_ids",
        subnet,
    )]
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use driftscope_terraform::Action;
    use serde_json::{Value as Json, json};

    use crate::compare::{Status, Verdict};
    use crate::kit::Scenario;

    const ACL: &str = "aws_network_acl.web";

    const INLINE: &str = r#"
        resource "aws_network_acl" "web" {
          subnet_ids = ["subnet-1"]
          ingress {
            rule_no    = 100
            action     = "Allow"
            protocol   = "tcp"
            from_port  = 443
            to_port    = 443
            cidr_block = "0.0.0.0/0"
          }
        }"#;

    const STANDALONE: &str = r#"
        resource "aws_network_acl" "web" {}
        resource "aws_network_acl_rule" "https" {
          network_acl_id = "acl-1"
          rule_number    = 100
        }
        resource "aws_network_acl_association" "web" {
          network_acl_id = "acl-1"
          subnet_id      = "subnet-1"
        }"#;

    fn entry(number: i64, port: i64) -> Json {
        json!({
            "rule_no": number, "action": "allow", "protocol": "6",
            "from_port": port, "to_port": port, "cidr_block": "0.0.0.0/0",
        })
    }

    fn inline() -> Scenario {
        let state = json!({ "id": "acl-1", "ingress": [entry(100, 443)] });
        Scenario::new(INLINE).applied(ACL, state)
    }

    fn in_aws(scenario: Scenario, mut attributes: Json) -> Scenario {
        attributes["id"] = "acl-1".into();
        scenario.aws(Kind::NetworkAcl, attributes)
    }

    #[track_caller]
    fn assert_differences(scenario: &Scenario, expected: &[(&str, Verdict)]) {
        let analysis = scenario.analysis();
        let acl = analysis.entries.iter().find(|entry| entry.address == ACL);
        let comparison = &acl.unwrap().comparison;
        assert_eq!(comparison.gap, None);
        let found: Vec<_> = comparison
            .differences()
            .map(|row| (row.path.join(" "), row.verdict))
            .collect();
        let expected: Vec<_> = expected
            .iter()
            .map(|(path, verdict)| ((*path).to_owned(), *verdict))
            .collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn spelling_and_the_final_denials_are_no_drift() {
        let last = |number| json!({ "rule_no": number, "action": "deny", "protocol": "-1", "cidr_block": "0.0.0.0/0" });
        let entries = json!({ "ingress": [entry(100, 443), last(32767), last(32768)], "egress": [last(32767)] });
        assert_differences(&in_aws(inline(), entries), &[]);
    }

    #[test]
    fn entries_and_subnets_that_change_in_aws_are_drift() {
        let changed =
            json!({ "ingress": [entry(100, 80), entry(90, 22)], "subnet_ids": ["subnet-2"] });
        assert_differences(
            &in_aws(inline(), changed),
            &[
                ("subnet_ids", Verdict::ChangedInAws),
                ("ingress 100", Verdict::ChangedInAws),
                ("ingress 90", Verdict::ChangedInAws),
            ],
        );
    }

    #[test]
    fn an_edit_is_not_applied_unless_its_protocol_is_unknown() {
        assert_differences(
            &inline().edit("tcp", "udp"),
            &[("ingress 100", Verdict::NotApplied)],
        );
        assert_differences(&inline().edit("tcp", "vrrp"), &[]);
    }

    #[test]
    fn what_other_resources_own_is_not_its_drift() {
        let owned = Scenario::new(STANDALONE)
            .applied(
                ACL,
                json!({ "id": "acl-1", "ingress": [], "subnet_ids": [] }),
            )
            .stored("aws_network_acl_rule.https", json!({ "id": "nacl-1" }))
            .stored(
                "aws_network_acl_association.web",
                json!({ "id": "aclassoc-1" }),
            );
        let owned = in_aws(
            owned,
            json!({ "ingress": [entry(100, 443)], "subnet_ids": ["subnet-1"] }),
        );
        assert_differences(&owned, &[]);

        let more = json!({
            "ingress": [entry(100, 443), entry(90, 22)],
            "egress": [entry(100, 443)],
            "subnet_ids": ["subnet-1", "subnet-2"],
        });
        assert_differences(
            &in_aws(owned, more),
            &[
                ("subnet_ids", Verdict::ChangedInAws),
                ("egress 100", Verdict::Stray { managed: false }),
                ("ingress 90", Verdict::Stray { managed: true }),
            ],
        );
    }

    #[test]
    fn a_denied_read_is_not_a_deletion() {
        let status = |scenario: Scenario| scenario.analysis().entries[0].comparison.status;
        assert_eq!(
            status(inline().denied(Kind::NetworkAcl)),
            Status::NotChecked
        );
        assert_eq!(
            status(inline().deleted(Kind::NetworkAcl, "acl-1")),
            Status::Missing
        );
    }

    #[test]
    fn a_snapshot_from_before_acls_were_read_is_compared_by_its_plan() {
        let open = |scenario: Scenario| {
            let mut estate = scenario.estate();
            estate.inventory = serde_json::from_str("[]").unwrap();
            let misses = std::cell::RefCell::default();
            let analysis =
                crate::analysis::analyse(&estate, &estate.inventory, &misses, &Default::default());
            assert!(analysis.incomplete.is_empty());
            assert!(
                misses
                    .borrow()
                    .unread
                    .iter()
                    .all(|query| query.kind != Kind::NetworkAcl)
            );
            analysis.entries[0].comparison.status
        };
        assert_eq!(open(inline()), Status::NotChecked);
        assert_eq!(open(inline().planned(ACL, Action::NoOp)), Status::InSync);
    }
}
