//! Single writes. Each needs a [`WritePermit`], and is tried once.

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancingv2::types as elb;
use driftscope_model::permit::WritePermit;
use driftscope_model::{Call, Direction, GroupRule, Kind, Peer, Scope, Target, Value};

use super::connection::guarded;
use super::{Aws, Failure};

fn permission(rule: &GroupRule, description: &str) -> ec2::IpPermission {
    let description = Some(description.to_owned()).filter(|text| !text.is_empty());
    let port = |port: i64| (rule.protocol != "-1").then_some(port as i32);
    let permission = ec2::IpPermission::builder()
        .ip_protocol(&rule.protocol)
        .set_from_port(port(rule.from))
        .set_to_port(port(rule.to));
    match &rule.peer {
        Peer::Range(range) if range.contains(':') => permission.ipv6_ranges(
            ec2::Ipv6Range::builder()
                .cidr_ipv6(range)
                .set_description(description)
                .build(),
        ),
        Peer::Range(range) => permission.ip_ranges(
            ec2::IpRange::builder()
                .cidr_ip(range)
                .set_description(description)
                .build(),
        ),
        Peer::PrefixList(id) => permission.prefix_list_ids(
            ec2::PrefixListId::builder()
                .prefix_list_id(id)
                .set_description(description)
                .build(),
        ),
        Peer::Group(id) => permission.user_id_group_pairs(
            ec2::UserIdGroupPair::builder()
                .group_id(id)
                .set_description(description)
                .build(),
        ),
    }
    .build()
}

fn rule_update(id: &str, rule: &GroupRule, description: &str) -> ec2::SecurityGroupRuleUpdate {
    let request = ec2::SecurityGroupRuleRequest::builder()
        .ip_protocol(&rule.protocol)
        .from_port(rule.from as i32)
        .to_port(rule.to as i32);
    let request = match &rule.peer {
        Peer::Range(range) if range.contains(':') => request.cidr_ipv6(range),
        Peer::Range(range) => request.cidr_ipv4(range),
        Peer::PrefixList(id) => request.prefix_list_id(id),
        Peer::Group(id) => request.referenced_group_id(id),
    };
    ec2::SecurityGroupRuleUpdate::builder()
        .security_group_rule_id(id)
        .security_group_rule(request.description(description).build())
        .build()
}

fn description(target: &Target) -> elb::TargetDescription {
    elb::TargetDescription::builder()
        .id(&target.id)
        .set_port(target.port.map(|port| port as i32))
        .set_availability_zone(target.zone.clone())
        .build()
}

impl Aws {
    pub(crate) async fn send(
        &self,
        scope: &Scope,
        call: &Call,
        permit: &WritePermit,
    ) -> Result<(), Failure> {
        let connection = self.connect(scope).await?;
        let ec2 = guarded!(aws_sdk_ec2, "ec2", &connection.config, Some(permit));
        let cache = guarded!(
            aws_sdk_elasticache,
            "elasticache",
            &connection.config,
            Some(permit)
        );
        let elb = guarded!(
            aws_sdk_elasticloadbalancingv2,
            "elasticloadbalancing",
            &connection.config,
            Some(permit)
        );
        macro_rules! send {
            ($action:literal, $request:expr) => {
                connection
                    .attempt($action, Box::pin($request.send()))
                    .await
                    .map(drop)
            };
        }
        match call {
            Call::SetGroups { holder, groups } => {
                match (holder.kind, &holder.id, Some(groups.clone())) {
                    (Kind::Balancer, arn, groups) => {
                        send!(
                            "elasticloadbalancing:SetSecurityGroups",
                            elb.set_security_groups()
                                .load_balancer_arn(arn)
                                .set_security_groups(groups)
                        )
                    }
                    // `ApplyImmediately` would release every other change that waits for the maintenance window.
                    (Kind::CacheCluster, id, groups) => {
                        let request = cache
                            .modify_cache_cluster()
                            .cache_cluster_id(id)
                            .apply_immediately(false);
                        send!(
                            "elasticache:ModifyCacheCluster",
                            request.set_security_group_ids(groups)
                        )
                    }
                    (Kind::ReplicationGroup, id, groups) => {
                        let request = cache
                            .modify_replication_group()
                            .replication_group_id(id)
                            .apply_immediately(false);
                        send!(
                            "elasticache:ModifyReplicationGroup",
                            request.set_security_group_ids(groups)
                        )
                    }
                    (_, id, groups) => {
                        send!(
                            "ec2:ModifyNetworkInterfaceAttribute",
                            ec2.modify_network_interface_attribute()
                                .network_interface_id(id)
                                .set_groups(groups)
                        )
                    }
                }
            }
            Call::Authorize { rule, description } => {
                match (rule.direction, &rule.group, permission(rule, description)) {
                    (Direction::Ingress, group, permission) => {
                        send!(
                            "ec2:AuthorizeSecurityGroupIngress",
                            ec2.authorize_security_group_ingress()
                                .group_id(group)
                                .ip_permissions(permission)
                        )
                    }
                    (Direction::Egress, group, permission) => {
                        send!(
                            "ec2:AuthorizeSecurityGroupEgress",
                            ec2.authorize_security_group_egress()
                                .group_id(group)
                                .ip_permissions(permission)
                        )
                    }
                }
            }
            Call::Revoke { rule, id } if rule.direction == Direction::Ingress => {
                send!(
                    "ec2:RevokeSecurityGroupIngress",
                    ec2.revoke_security_group_ingress()
                        .group_id(&rule.group)
                        .security_group_rule_ids(id)
                )
            }
            Call::Revoke { rule, id } => {
                send!(
                    "ec2:RevokeSecurityGroupEgress",
                    ec2.revoke_security_group_egress()
                        .group_id(&rule.group)
                        .security_group_rule_ids(id)
                )
            }
            Call::ModifyRule {
                id,
                rule,
                description,
            } => {
                let request = ec2.modify_security_group_rules().group_id(&rule.group);
                send!(
                    "ec2:ModifySecurityGroupRules",
                    request.security_group_rules(rule_update(id, rule, description))
                )
            }
            Call::Tag {
                kind,
                id,
                key,
                value,
            } => match (kind.service(), value) {
                ("ec2", Some(value)) => send!(
                    "ec2:CreateTags",
                    ec2.create_tags()
                        .resources(id)
                        .tags(ec2::Tag::builder().key(key).value(value).build())
                ),
                ("ec2", None) => {
                    send!(
                        "ec2:DeleteTags",
                        ec2.delete_tags()
                            .resources(id)
                            .tags(ec2::Tag::builder().key(key).build())
                    )
                }
                ("elasticache", Some(value)) => {
                    let tag = aws_sdk_elasticache::types::Tag::builder()
                        .key(key)
                        .value(value)
                        .build();
                    send!(
                        "elasticache:AddTagsToResource",
                        cache.add_tags_to_resource().resource_name(id).tags(tag)
                    )
                }
                ("elasticache", None) => {
                    send!(
                        "elasticache:RemoveTagsFromResource",
                        cache
                            .remove_tags_from_resource()
                            .resource_name(id)
                            .tag_keys(key)
                    )
                }
                (_, Some(value)) => {
                    send!(
                        "elasticloadbalancing:AddTags",
                        elb.add_tags()
                            .resource_arns(id)
                            .tags(elb::Tag::builder().key(key).value(value).build())
                    )
                }
                (_, None) => send!(
                    "elasticloadbalancing:RemoveTags",
                    elb.remove_tags().resource_arns(id).tag_keys(key)
                ),
            },
            Call::Register(target) => {
                send!(
                    "elasticloadbalancing:RegisterTargets",
                    elb.register_targets()
                        .target_group_arn(&target.group)
                        .targets(description(target))
                )
            }
            Call::Deregister(target) => {
                send!(
                    "elasticloadbalancing:DeregisterTargets",
                    elb.deregister_targets()
                        .target_group_arn(&target.group)
                        .targets(description(target))
                )
            }
            Call::HealthCheck { group, fields } => {
                let (text, number) = (
                    |name| fields.get(name).and_then(Value::scalar),
                    |name| fields.get(name)?.int().map(|number| number as i32),
                );
                let matcher = |code| {
                    if fields.contains_key("grpc") {
                        elb::Matcher::builder().grpc_code(code)
                    } else {
                        elb::Matcher::builder().http_code(code)
                    }
                };
                let request = elb
                    .modify_target_group()
                    .target_group_arn(group)
                    .set_health_check_enabled(fields.get("enabled").and_then(Value::boolean))
                    .set_health_check_path(text("path"))
                    .set_health_check_port(text("port"))
                    .set_health_check_protocol(
                        text("protocol").map(|protocol| protocol.as_str().into()),
                    )
                    .set_health_check_interval_seconds(number("interval"))
                    .set_health_check_timeout_seconds(number("timeout"))
                    .set_healthy_threshold_count(number("healthy_threshold"))
                    .set_unhealthy_threshold_count(number("unhealthy_threshold"))
                    .set_matcher(text("matcher").map(|code| matcher(code).build()));
                send!("elasticloadbalancing:ModifyTargetGroup", request)
            }
            Call::Attribute {
                kind: Kind::BalancerAttributes,
                arn,
                key,
                value,
            } => {
                let attribute = elb::LoadBalancerAttribute::builder()
                    .key(key)
                    .value(value)
                    .build();
                send!(
                    "elasticloadbalancing:ModifyLoadBalancerAttributes",
                    elb.modify_load_balancer_attributes()
                        .load_balancer_arn(arn)
                        .attributes(attribute)
                )
            }
            Call::Attribute {
                arn, key, value, ..
            } => {
                let attribute = elb::TargetGroupAttribute::builder()
                    .key(key)
                    .value(value)
                    .build();
                send!(
                    "elasticloadbalancing:ModifyTargetGroupAttributes",
                    elb.modify_target_group_attributes()
                        .target_group_arn(arn)
                        .attributes(attribute)
                )
            }
            Call::CreateGroup {
                name,
                vpc,
                description,
            } => {
                send!(
                    "ec2:CreateSecurityGroup",
                    ec2.create_security_group()
                        .group_name(name)
                        .vpc_id(vpc)
                        .description(description)
                )
            }
            Call::DeleteGroup(id) => send!(
                "ec2:DeleteSecurityGroup",
                ec2.delete_security_group().group_id(id)
            ),
        }
    }
}
