//! Each write as the AWS CLI command that does the same.

use driftscope_model::call::is_symbol;
use driftscope_model::text::shell_word;
use driftscope_model::{Call, GroupRule, Kind, Peer, Value};
use serde_json::json;

fn id_word(id: &str) -> String {
    if is_symbol(id) {
        format!("\"{id}\"")
    } else {
        shell_word(id)
    }
}

/// JSON for the shell, with the group symbols among `ids` left for it to fill in.
fn json_word(value: &serde_json::Value, ids: &[&str]) -> String {
    ids.iter()
        .filter(|id| is_symbol(id))
        .fold(shell_word(&value.to_string()), |word, id| {
            word.replace(id, &format!("'\"{id}\"'"))
        })
}

fn permission(rule: &GroupRule, description: &str) -> String {
    let (list, key, text) = match &rule.peer {
        Peer::Range(range) if range.contains(':') => ("Ipv6Ranges", "CidrIpv6", range),
        Peer::Range(range) => ("IpRanges", "CidrIp", range),
        Peer::PrefixList(id) => ("PrefixListIds", "PrefixListId", id),
        Peer::Group(id) => ("UserIdGroupPairs", "GroupId", id),
    };
    let mut permission = json!({ "IpProtocol": rule.protocol, list: [{ key: text }] });
    if rule.protocol != "-1" {
        (permission["FromPort"], permission["ToPort"]) = (rule.from.into(), rule.to.into());
    }
    if !description.is_empty() {
        permission[list][0]["Description"] = description.into();
    }
    format!(
        "--group-id {} --ip-permissions {}",
        id_word(&rule.group),
        json_word(&json!([permission]), &[text])
    )
}

/// The command without `aws` and the region.
pub fn of(call: &Call) -> String {
    let word = shell_word;
    match call {
        Call::SetGroups { holder, groups } => {
            let (id, groups) = (
                word(&holder.id),
                groups
                    .iter()
                    .map(|group| id_word(group))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            let later = "--no-apply-immediately --security-group-ids";
            match holder.kind {
                Kind::Balancer => format!(
                    "elbv2 set-security-groups --load-balancer-arn {id} --security-groups {groups}"
                ),
                Kind::CacheCluster => format!(
                    "elasticache modify-cache-cluster --cache-cluster-id {id} {later} {groups}"
                ),
                Kind::ReplicationGroup => {
                    format!(
                        "elasticache modify-replication-group --replication-group-id {id} {later} {groups}"
                    )
                }
                _ => format!(
                    "ec2 modify-network-interface-attribute --network-interface-id {id} --groups {groups}"
                ),
            }
        }
        Call::Authorize { rule, description } => {
            format!(
                "ec2 authorize-security-group-{} {}",
                rule.direction.name(),
                permission(rule, description)
            )
        }
        Call::Revoke { rule, .. } => format!(
            "ec2 revoke-security-group-{} {}",
            rule.direction.name(),
            permission(rule, "")
        ),
        Call::ModifyRule {
            id,
            rule,
            description,
        } => {
            let key = match rule.peer.argument() {
                "cidr_ipv4" => "CidrIpv4",
                "cidr_ipv6" => "CidrIpv6",
                "prefix_list_id" => "PrefixListId",
                _ => "ReferencedGroupId",
            };
            let fields = json!({ "IpProtocol": rule.protocol, "FromPort": rule.from, "ToPort": rule.to, key: rule.peer.text(), "Description": description });
            let rules = json_word(
                &json!([{ "SecurityGroupRuleId": id, "SecurityGroupRule": fields }]),
                &[],
            );
            format!(
                "ec2 modify-security-group-rules --group-id {} --security-group-rules {rules}",
                word(&rule.group)
            )
        }
        Call::Tag {
            kind,
            id,
            key,
            value,
        } => {
            let (id, keys) = (word(id), json_word(&json!([key]), &[]));
            let tags = json_word(
                &value.as_ref().map_or(
                    json!([{ "Key": key }]),
                    |value| json!([{ "Key": key, "Value": value }]),
                ),
                &[],
            );
            match (kind.service(), value) {
                ("ec2", Some(_)) => format!("ec2 create-tags --resources {id} --tags {tags}"),
                ("ec2", None) => format!("ec2 delete-tags --resources {id} --tags {tags}"),
                ("elasticache", Some(_)) => {
                    format!("elasticache add-tags-to-resource --resource-name {id} --tags {tags}")
                }
                ("elasticache", None) => {
                    format!(
                        "elasticache remove-tags-from-resource --resource-name {id} --tag-keys {keys}"
                    )
                }
                (_, Some(_)) => format!("elbv2 add-tags --resource-arns {id} --tags {tags}"),
                (_, None) => format!("elbv2 remove-tags --resource-arns {id} --tag-keys {keys}"),
            }
        }
        Call::Register(target) | Call::Deregister(target) => {
            let verb = if matches!(call, Call::Register(_)) {
                "register"
            } else {
                "deregister"
            };
            let port = target
                .port
                .map(|port| format!(",Port={port}"))
                .unwrap_or_default();
            let zone = target
                .zone
                .as_ref()
                .map(|zone| format!(",AvailabilityZone={zone}"))
                .unwrap_or_default();
            format!(
                "elbv2 {verb}-targets --target-group-arn {} --targets {}",
                word(&target.group),
                word(&format!("Id={}{port}{zone}", target.id))
            )
        }
        Call::HealthCheck { group, fields } => {
            let option = |(name, value): (&String, &Value)| match (
                name.as_str(),
                word(&value.to_string()),
            ) {
                ("grpc", _) => String::new(),
                ("enabled", _) => format!(
                    " --{}health-check-enabled",
                    if value.is_true() { "" } else { "no-" }
                ),
                ("matcher", _) => {
                    let key = if fields.contains_key("grpc") {
                        "GrpcCode"
                    } else {
                        "HttpCode"
                    };
                    format!(
                        " --matcher {}",
                        json_word(&json!({ key: value.to_string() }), &[])
                    )
                }
                ("interval" | "timeout", value) => {
                    format!(" --health-check-{name}-seconds {value}")
                }
                ("healthy_threshold" | "unhealthy_threshold", value) => {
                    format!(" --{}-count {value}", name.replace('_', "-"))
                }
                (name, value) => format!(" --health-check-{name} {value}"),
            };
            format!(
                "elbv2 modify-target-group --target-group-arn {}{}",
                word(group),
                fields.iter().map(option).collect::<String>()
            )
        }
        Call::Attribute {
            kind,
            arn,
            key,
            value,
        } => {
            let noun = if *kind == Kind::BalancerAttributes {
                "load-balancer"
            } else {
                "target-group"
            };
            let attributes = json_word(&json!([{ "Key": key, "Value": value }]), &[]);
            format!(
                "elbv2 modify-{noun}-attributes --{noun}-arn {} --attributes {attributes}",
                word(arn)
            )
        }
        Call::CreateGroup {
            name,
            vpc,
            description,
        } => {
            format!(
                "ec2 create-security-group --group-name {} --vpc-id {} --description {}",
                word(name),
                word(vpc),
                word(description)
            )
        }
        Call::DeleteGroup(id) => format!("ec2 delete-security-group --group-id {}", id_word(id)),
    }
}
