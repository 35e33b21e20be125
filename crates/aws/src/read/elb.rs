//! Load balancers, listeners, rules, target groups and targets.

use aws_sdk_elasticloadbalancingv2::types::{
    Action, Listener, LoadBalancer, RuleCondition, RuleTransform, TargetGroup,
    TargetHealthDescription,
};
use driftscope_model::{By, Kind, Map, Value, object};

use super::{Connection, Failure, Listed, Listing, block, every, list, names, one, some, word};

pub async fn read(connection: &Connection, kind: Kind, by: By, keys: &[String]) -> Listed {
    let (elb, key) = (&connection.elb, keys.first().map_or("", String::as_str));
    macro_rules! attributes {
        ($action:literal, $request:expr) => {
            one(
                key,
                pairs!(
                    connection
                        .call($action, || $request.send())
                        .await?
                        .attributes()
                ),
            )
        };
    }
    match kind {
        Kind::Balancer | Kind::TargetGroup => {
            // A few are asked for by ARN. One that has gone fails that call, and then all are listed.
            if by == By::Id && keys.len() <= 20 {
                match describe(connection, kind, Some(keys.to_vec())).await {
                    Err(failure) if failure.is_not_found() || failure.code == "ValidationError" => {
                    }
                    found => return some(found?),
                }
            }
            every(describe(connection, kind, None).await?)
        }
        Kind::BalancerAttributes => {
            attributes!(
                "elasticloadbalancing:DescribeLoadBalancerAttributes",
                elb.describe_load_balancer_attributes()
                    .load_balancer_arn(key)
            )
        }
        Kind::ListenerAttributes => {
            attributes!(
                "elasticloadbalancing:DescribeListenerAttributes",
                elb.describe_listener_attributes().listener_arn(key)
            )
        }
        Kind::TargetGroupAttributes => {
            attributes!(
                "elasticloadbalancing:DescribeTargetGroupAttributes",
                elb.describe_target_group_attributes().target_group_arn(key)
            )
        }
        Kind::Listeners => {
            let request = elb
                .describe_listeners()
                .load_balancer_arn(key)
                .page_size(400);
            one(
                key,
                pages!(
                    connection,
                    "elasticloadbalancing:DescribeListeners",
                    request,
                    set_marker,
                    next_marker,
                    listeners,
                    listener
                ),
            )
        }
        Kind::ListenerRules => {
            let request = elb.describe_rules().listener_arn(key).page_size(400);
            let mut rules = pages!(
                connection,
                "elasticloadbalancing:DescribeRules",
                request,
                set_marker,
                next_marker,
                rules,
                |rule| {
                    object! {
                        "id" => rule.rule_arn(),
                        "listener_arn" => key,
                        "priority" => rule.priority().and_then(|priority| priority.parse::<i64>().ok()),
                        "action" => actions(rule.actions()),
                        "condition" => list(rule.conditions(), condition),
                        "transform" => list(rule.transforms(), transform),
                    }
                }
            );
            // The default rule has no number; it is the listener's own action.
            rules.retain(|rule| !rule["priority"].is_null());
            one(key, rules)
        }
        Kind::Targets => {
            let request = elb.describe_target_health().target_group_arn(key);
            let reply = connection
                .call("elasticloadbalancing:DescribeTargetHealth", || {
                    request.clone().send()
                })
                .await?;
            one(key, list(reply.target_health_descriptions(), target))
        }
        _ => {
            let reply = connection
                .call("elasticloadbalancing:DescribeTags", || {
                    elb.describe_tags()
                        .set_resource_arns(Some(keys.to_vec()))
                        .send()
                })
                .await?;
            let found = reply.tag_descriptions().iter().map(|tags| {
                (
                    tags.resource_arn().unwrap_or("").to_owned(),
                    pairs!(tags.tags()),
                )
            });
            Ok(Listing {
                found: found.collect(),
                whole: false,
            })
        }
    }
}

async fn describe(
    connection: &Connection,
    kind: Kind,
    arns: Option<Vec<String>>,
) -> Result<Vec<Value>, Failure> {
    let size = arns.is_none().then_some(400);
    Ok(if kind == Kind::Balancer {
        let request = connection
            .elb
            .describe_load_balancers()
            .set_load_balancer_arns(arns)
            .set_page_size(size);
        pages!(
            connection,
            "elasticloadbalancing:DescribeLoadBalancers",
            request,
            set_marker,
            next_marker,
            load_balancers,
            balancer
        )
    } else {
        let request = connection
            .elb
            .describe_target_groups()
            .set_target_group_arns(arns)
            .set_page_size(size);
        pages!(
            connection,
            "elasticloadbalancing:DescribeTargetGroups",
            request,
            set_marker,
            next_marker,
            target_groups,
            target_group
        )
    })
}

fn balancer(balancer: &LoadBalancer) -> Value {
    object! {
        "id" => balancer.load_balancer_arn(),
        "name" => balancer.load_balancer_name(),
        "load_balancer_type" => word(balancer.r#type()),
        "internal" => word(balancer.scheme()).text() == "internal",
        "vpc_id" => balancer.vpc_id(),
        "dns_name" => balancer.dns_name(),
        "zone_id" => balancer.canonical_hosted_zone_id(),
        "ip_address_type" => word(balancer.ip_address_type()),
        "customer_owned_ipv4_pool" => balancer.customer_owned_ipv4_pool(),
        "enforce_security_group_inbound_rules_on_private_link_traffic" => balancer.enforce_security_group_inbound_rules_on_private_link_traffic(),
        "security_groups" => names(balancer.security_groups(), |group| Some(group)),
        "subnets" => names(balancer.availability_zones(), |zone| zone.subnet_id()),
        "subnet_mapping" => list(balancer.availability_zones(), |zone| object! {
            "subnet_id" => zone.subnet_id(),
            "allocation_id" => zone.load_balancer_addresses().first().and_then(|address| address.allocation_id()),
            "ipv6_address" => zone.load_balancer_addresses().first().and_then(|address| address.ipv6_address()),
            "private_ipv4_address" => zone.load_balancer_addresses().first().and_then(|address| address.private_ipv4_address()),
        }),
        "ipam_pools" => block(balancer.ipam_pools(), |pools| object! { "ipv4_ipam_pool_id" => pools.ipv4_ipam_pool_id() }),
    }
}

fn target_group(group: &TargetGroup) -> Value {
    object! {
        "id" => group.target_group_arn(),
        "name" => group.target_group_name(),
        "vpc_id" => group.vpc_id(),
        "port" => group.port(),
        "protocol" => word(group.protocol()),
        "protocol_version" => group.protocol_version(),
        "target_type" => word(group.target_type()),
        "ip_address_type" => word(group.ip_address_type()),
        "balancers" => group.load_balancer_arns(),
        "health_check" => vec![object! {
            "enabled" => group.health_check_enabled(),
            "healthy_threshold" => group.healthy_threshold_count(),
            "unhealthy_threshold" => group.unhealthy_threshold_count(),
            "interval" => group.health_check_interval_seconds(),
            "timeout" => group.health_check_timeout_seconds(),
            "path" => group.health_check_path(),
            "port" => group.health_check_port(),
            "protocol" => word(group.health_check_protocol()),
            "matcher" => group.matcher().and_then(|matcher| matcher.grpc_code().or(matcher.http_code())),
        }],
    }
}

fn target(description: &TargetHealthDescription) -> Value {
    let (target, health) = (description.target(), description.target_health());
    object! {
        "id" => target.and_then(|target| target.id()),
        "port" => target.and_then(|target| target.port()),
        "availability_zone" => target.and_then(|target| target.availability_zone()),
        "state" => word(health.and_then(|health| health.state())),
        "reason" => word(health.and_then(|health| health.reason())),
    }
}

fn listener(listener: &Listener) -> Value {
    object! {
        "id" => listener.listener_arn(),
        "load_balancer_arn" => listener.load_balancer_arn(),
        "port" => listener.port(),
        "protocol" => word(listener.protocol()),
        "ssl_policy" => listener.ssl_policy(),
        "certificate_arn" => listener.certificates().first().and_then(|certificate| certificate.certificate_arn()).unwrap_or(""),
        "alpn_policy" => listener.alpn_policy().first().map_or("", String::as_str),
        "default_action" => actions(listener.default_actions()),
        "mutual_authentication" => block(listener.mutual_authentication(), |mutual| object! {
            "mode" => mutual.mode(),
            "trust_store_arn" => mutual.trust_store_arn(),
            "ignore_client_certificate_expiry" => mutual.ignore_client_certificate_expiry(),
            "advertise_trust_store_ca_names" => word(mutual.advertise_trust_store_ca_names()),
        }),
    }
}

fn actions(actions: &[Action]) -> Value {
    let mut sorted: Vec<_> = actions.iter().collect();
    sorted.sort_by_key(|action| action.order());
    sorted.into_iter().map(action).collect()
}

fn action(action: &Action) -> Value {
    let extra = |parameters: Option<&std::collections::HashMap<String, String>>| {
        parameters
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.into()))
            .collect::<Map>()
    };
    object! {
        "type" => word(action.r#type()),
        "target_group_arn" => action.target_group_arn(),
        "forward" => block(action.forward_config(), |forward| object! {
            "target_group" => list(forward.target_groups(), |group| object! { "arn" => group.target_group_arn(), "weight" => group.weight() }),
            "stickiness" => block(forward.target_group_stickiness_config(), |sticky| object! {
                "enabled" => sticky.enabled(), "duration" => sticky.duration_seconds(),
            }),
        }),
        "redirect" => block(action.redirect_config(), |redirect| object! {
            "host" => redirect.host(),
            "path" => redirect.path(),
            "port" => redirect.port(),
            "protocol" => redirect.protocol(),
            "query" => redirect.query(),
            "status_code" => word(redirect.status_code()),
        }),
        "fixed_response" => block(action.fixed_response_config(), |response| object! {
            "content_type" => response.content_type(), "message_body" => response.message_body(), "status_code" => response.status_code(),
        }),
        "authenticate_cognito" => block(action.authenticate_cognito_config(), |cognito| object! {
            "user_pool_arn" => cognito.user_pool_arn(),
            "user_pool_client_id" => cognito.user_pool_client_id(),
            "user_pool_domain" => cognito.user_pool_domain(),
            "scope" => cognito.scope(),
            "session_cookie_name" => cognito.session_cookie_name(),
            "session_timeout" => cognito.session_timeout(),
            "on_unauthenticated_request" => word(cognito.on_unauthenticated_request()),
            "authentication_request_extra_params" => extra(cognito.authentication_request_extra_params()),
        }),
        "authenticate_oidc" => block(action.authenticate_oidc_config(), |oidc| object! {
            "issuer" => oidc.issuer(),
            "client_id" => oidc.client_id(),
            "authorization_endpoint" => oidc.authorization_endpoint(),
            "token_endpoint" => oidc.token_endpoint(),
            "user_info_endpoint" => oidc.user_info_endpoint(),
            "scope" => oidc.scope(),
            "session_cookie_name" => oidc.session_cookie_name(),
            "session_timeout" => oidc.session_timeout(),
            "on_unauthenticated_request" => word(oidc.on_unauthenticated_request()),
            "authentication_request_extra_params" => extra(oidc.authentication_request_extra_params()),
        }),
        "jwt_validation" => block(action.jwt_validation_config(), |jwt| object! {
            "issuer" => jwt.issuer(),
            "jwks_endpoint" => jwt.jwks_endpoint(),
            "additional_claim" => list(jwt.additional_claims(), |claim| object! {
                "format" => word(claim.format()), "name" => claim.name(), "values" => claim.values(),
            }),
        }),
    }
}

fn condition(condition: &RuleCondition) -> Value {
    let patterns = |values: Option<(&[String], &[String])>| {
        let (plain, regex) = values.unwrap_or((condition.values(), condition.regex_values()));
        vec![object! { "values" => plain, "regex_values" => regex }].into()
    };
    let field = condition.field().unwrap_or("").replace('-', "_");
    let settings: Value = match field.as_str() {
        "host_header" => patterns(
            condition
                .host_header_config()
                .map(|host| (host.values(), host.regex_values())),
        ),
        "path_pattern" => patterns(
            condition
                .path_pattern_config()
                .map(|path| (path.values(), path.regex_values())),
        ),
        "http_header" => block(condition.http_header_config(), |header| {
            object! { "http_header_name" => header.http_header_name(), "values" => header.values(), "regex_values" => header.regex_values() }
        }),
        "http_request_method" => block(
            condition.http_request_method_config(),
            |method| object! { "values" => method.values() },
        ),
        "source_ip" => block(
            condition.source_ip_config(),
            |source| object! { "values" => source.values() },
        ),
        _ => list(
            condition
                .query_string_config()
                .map_or(&[], |query| query.values()),
            |pair| object! { "key" => pair.key(), "value" => pair.value() },
        ),
    };
    object! { field => settings }
}

fn transform(transform: &RuleTransform) -> Value {
    let rewrites = |rewrites: &[aws_sdk_elasticloadbalancingv2::types::RewriteConfig]| {
        object! { "rewrite" => list(rewrites, |rewrite| object! { "regex" => rewrite.regex(), "replace" => rewrite.replace() }) }
    };
    object! {
        "type" => word(transform.r#type()),
        "host_header_rewrite_config" => block(transform.host_header_rewrite_config(), |host| rewrites(host.rewrites())),
        "url_rewrite_config" => block(transform.url_rewrite_config(), |url| rewrites(url.rewrites())),
    }
}
