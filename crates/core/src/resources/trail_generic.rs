//! How changes show in CloudTrail for the types that have no file: by the provider's habits of naming.

use driftscope_model::Scope;
use driftscope_model::inventory::arn_field;
use driftscope_terraform::Resource;

use super::trail::Name;

/// The start of a type's name, and the source of its events, where the two differ. The first that fits counts.
const SERVICES: [(&str, &str); 23] = [
    ("api_gateway", "apigateway"),
    ("apigatewayv2", "apigateway"),
    ("appautoscaling", "autoscaling"),
    ("cloudwatch_event", "events"),
    ("cloudwatch_log", "logs"),
    ("cloudwatch_", "monitoring"),
    ("cognito_user", "cognito-idp"),
    ("db_", "rds"),
    ("docdb", "rds"),
    ("ebs", "ec2"),
    ("efs", "elasticfilesystem"),
    ("elb", "elasticloadbalancing"),
    ("flow_log", "ec2"),
    ("key_pair", "ec2"),
    ("launch_configuration", "autoscaling"),
    ("lb_", "elasticloadbalancing"),
    ("main_route_table", "ec2"),
    ("neptune", "rds"),
    ("network_", "ec2"),
    ("opensearch", "es"),
    ("route53_resolver", "route53resolver"),
    ("sfn", "states"),
    ("vp", "ec2"),
];

/// Their events are kept in one region of the partition.
const GLOBAL: [&str; 7] = [
    "budgets",
    "cloudfront",
    "iam",
    "organizations",
    "route53",
    "shield",
    "waf",
];

/// For a type with no ARN: the attributes that name the object that it is a part of,
const PARENTS: [&str; 24] = [
    "autoscaling_group_name",
    "bucket",
    "cluster_name",
    "function_name",
    "group",
    "listener_arn",
    "log_group_name",
    "network_acl_id",
    "network_interface_id",
    "queue_url",
    "repository",
    "resource_arn",
    "resource_id",
    "rest_api_id",
    "role",
    "route_table_id",
    "rule",
    "secret_arn",
    "security_group_id",
    "table_name",
    "target_group_arn",
    "user",
    "volume_id",
    "zone_id",
];

/// and those that say which part.
const PARTS: [&str; 6] = [
    "name",
    "policy_arn",
    "rule_number",
    "set_identifier",
    "statement_id",
    "target_id",
];

fn short_name(resource: &Resource) -> &str {
    resource.type_name().strip_prefix("aws_").unwrap_or("")
}

fn service(resource: &Resource) -> &str {
    let name = short_name(resource);
    let listed = SERVICES.iter().find(|(start, _)| name.starts_with(start));
    listed.map_or(name.split('_').next().unwrap_or(""), |(_, service)| service)
}

pub fn is_served_by(resource: &Resource, source: &str) -> bool {
    source == service(resource) || arn_field(resource.state()["arn"].text(), 2) == Some(source)
}

/// Where its events are kept.
pub fn scope(resource: &Resource) -> Scope {
    let own = &*resource.scope.region;
    let region = match service(resource) {
        "globalaccelerator" => "us-west-2",
        other if !GLOBAL.contains(&other) => own,
        _ if own.starts_with("us-gov-") => "us-gov-west-1",
        "iam" if own.starts_with("cn-") => "cn-north-1",
        _ if own.starts_with("cn-") => "cn-northwest-1",
        _ => "us-east-1",
    };
    Scope {
        region: region.into(),
        ..resource.scope.clone()
    }
}

/// The names of which a request about it has one, and those of which it has all.
pub fn names(resource: &Resource) -> (Vec<Name>, Vec<Name>) {
    let (state, type_name) = (resource.state(), short_name(resource));
    let named = |attributes: &[&'static str]| -> Vec<Name> {
        let all = attributes.iter().map(|name| Name::of(name, &state[*name]));
        all.filter(|name| !name.value.is_blank()).collect()
    };
    if type_name.is_empty() {
        return Default::default();
    }
    // A target's `arn` is that of what it calls.
    let has_arn =
        arn_field(state["arn"].text(), 2).is_some() && !type_name.ends_with("event_target");
    let parents = named(&PARENTS);
    if !has_arn && !parents.is_empty() {
        let mut parts = named(&PARTS);
        if type_name == "route53_record" {
            parts = named(&["fqdn", "type", "set_identifier"]);
        }
        parts.extend(parents.iter().cloned());
        return (parents, parts);
    }
    let is_own_name = |attribute: &&String| {
        let noun = ["_name", "_identifier"]
            .iter()
            .find_map(|end| attribute.strip_suffix(end));
        noun.is_some_and(|noun| type_name.ends_with(noun))
    };
    let own = state.entries().keys().filter(is_own_name);
    let mut any: Vec<_> = own
        .map(|name| Name::of("name", &state[name.as_str()]))
        .collect();
    any.extend(named(&["name", "identifier", "id", "arn"]));
    // In a snapshot all but the ARN are tokens, and cannot be looked up.
    if let Some((_, last)) = state["arn"].text().rsplit_once([':', '/'])
        && any.iter().any(|name| name.value.is_secret())
    {
        any.push(Name::of("name", &last.into()));
    }
    any.retain(|name| !name.value.is_blank());
    // The names of services are unique only within a cluster.
    (any, named(&["cluster"]))
}
