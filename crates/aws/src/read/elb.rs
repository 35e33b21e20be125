//! Load balancers, listeners, rules, target groups and targets.

use aws_sdk_elasticloadbalancingv2::types::{
    Action, Listener, LoadBalancer, Rule, RuleCondition, RuleTransform, TargetGroup,
    TargetHealthDescription,
};
use driftscope_model::kind::ElbKind;
use driftscope_model::{By, Map, Value, object};

use super::{Failure, Listed, Listing, Page, Question, block, every, list, names, one, some, word};

/// What the provider stores for the rule whose priority is the word "default".
const DEFAULT_RULE_PRIORITY: i64 = 99_999;

pub async fn read(kind: ElbKind, question: Question<'_>) -> Listed {
    match kind {
        ElbKind::Balancer => few_or_all(question, |arns| balancers(question, arns)).await,
        ElbKind::BalancerAttributes => balancer_attributes(question).await,
        ElbKind::Listeners => listeners(question).await,
        ElbKind::ListenerAttributes => listener_attributes(question).await,
        ElbKind::ListenerRules => rules(question).await,
        ElbKind::TargetGroup => few_or_all(question, |arns| target_groups(question, arns)).await,
        ElbKind::TargetGroupAttributes => target_group_attributes(question).await,
        ElbKind::Targets => targets(question).await,
        ElbKind::BalancerTags => tags(question).await,
    }
}

/// A few are asked for by ARN. One that has gone fails that call, and then all are listed.
async fn few_or_all<F>(
    question: Question<'_>,
    describe: impl Fn(Option<Vec<String>>) -> F,
) -> Listed
where
    F: Future<Output = Result<Vec<Value>, Failure>>,
{
    if question.by == By::Id && question.keys.len() <= 20 {
        match describe(Some(question.keys.to_vec())).await {
            Ok(found) => return some(found),
            Err(failure) if failure.is_not_found() || failure.code == "ValidationError" => {}
            Err(failure) => return Err(failure),
        }
    }
    every(describe(None).await?)
}

async fn balancers(
    question: Question<'_>,
    arns: Option<Vec<String>>,
) -> Result<Vec<Value>, Failure> {
    let size = arns.is_none().then_some(400);
    let request = question
        .connection
        .elb
        .describe_load_balancers()
        .set_load_balancer_arns(arns)
        .set_page_size(size);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.load_balancers(), balancer, reply.next_marker()),
    );
    found.await
}

async fn balancer_attributes(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_load_balancer_attributes()
        .load_balancer_arn(question.key());
    let reply = question.call(|| request.clone().send()).await?;
    one(question.key(), pairs!(reply.attributes()))
}

async fn listeners(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_listeners()
        .load_balancer_arn(question.key())
        .page_size(400);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.listeners(), listener, reply.next_marker()),
    );
    one(question.key(), found.await?)
}

async fn listener_attributes(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_listener_attributes()
        .listener_arn(question.key());
    let reply = question.call(|| request.clone().send()).await?;
    one(question.key(), pairs!(reply.attributes()))
}

async fn rules(question: Question<'_>) -> Listed {
    let arn = question.key();
    let request = question
        .connection
        .elb
        .describe_rules()
        .listener_arn(arn)
        .page_size(400);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.rules(), |it| rule(arn, it), reply.next_marker()),
    );
    one(arn, found.await?)
}

async fn target_groups(
    question: Question<'_>,
    arns: Option<Vec<String>>,
) -> Result<Vec<Value>, Failure> {
    let size = arns.is_none().then_some(400);
    let request = question
        .connection
        .elb
        .describe_target_groups()
        .set_target_group_arns(arns)
        .set_page_size(size);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.target_groups(), target_group, reply.next_marker()),
    );
    found.await
}

async fn target_group_attributes(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_target_group_attributes()
        .target_group_arn(question.key());
    let reply = question.call(|| request.clone().send()).await?;
    one(question.key(), pairs!(reply.attributes()))
}

async fn targets(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_target_health()
        .target_group_arn(question.key());
    let reply = question.call(|| request.clone().send()).await?;
    one(
        question.key(),
        list(reply.target_health_descriptions(), target),
    )
}

async fn tags(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .elb
        .describe_tags()
        .set_resource_arns(Some(question.keys.to_vec()));
    let reply = question.call(|| request.clone().send()).await?;
    let found = reply.tag_descriptions().iter().map(|tags| {
        let arn = tags.resource_arn().unwrap_or("");
        (arn.to_owned(), pairs!(tags.tags()))
    });
    Ok(Listing {
        found: found.collect(),
        whole: false,
    })
}

fn balancer(balancer: &LoadBalancer) -> Value {
    object! {
        "id" => balancer.load_balancer_arn(),
        "name" => balancer.load_balancer_name(),
        "load_balancer_type" => word(balancer.r#type()),
        "state" => word(balancer.state().and_then(|state| state.code())),
        "state_reason" => balancer.state().and_then(|state| state.reason()),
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
        "reason_in_words" => health.and_then(|health| health.description()),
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

fn rule(listener: &str, rule: &Rule) -> Value {
    object! {
        "id" => rule.rule_arn(),
        "listener_arn" => listener,
        "is_default" => rule.priority() == Some("default"),
        "priority" => rule.priority().map(|priority| priority.parse().unwrap_or(DEFAULT_RULE_PRIORITY)),
        "action" => actions(rule.actions()),
        "condition" => list(rule.conditions(), condition),
        "transform" => list(rule.transforms(), transform),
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
        "query_string" => list(
            condition
                .query_string_config()
                .map_or(&[], |query| query.values()),
            |pair| object! { "key" => pair.key(), "value" => pair.value() },
        ),
        _ => Vec::new().into(),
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
