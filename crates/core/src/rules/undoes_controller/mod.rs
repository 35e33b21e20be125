mod steered;

use driftscope_model::inventory::all_of;
use driftscope_model::text::{hcl_string, listed};
use driftscope_model::{Kind, Read, Reader, Value};
use driftscope_terraform::{PlannedChange, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::resources::{actions, route};
use crate::topology::named;

pub const RULE: Rule = Rule {
    code: "undoes-controller",
    title: "The apply undoes what another controller did",
    explanation: "Something else steers this attribute on purpose: a scaling policy or a schedule resized a fleet, a service or a table; a \
        deployment moved a task definition, an alias or a listener; Kubernetes added its discovery tags; a failover moved a route; a global \
        datastore owns the cache's size and version; or CloudTrail shows that one of AWS's services made the change. The apply puts the \
        code's value back, which scales in, rolls back, or sends all traffic to a group with no healthy target.",
    silent: "The code was edited and AWS has not moved, no loaded stack has a controller for it, the traffic shares are the same, the live \
        route is a blackhole that the apply repairs, or the attribute is already ignored.",
    advice: "Add the attribute to `ignore_changes`, or set the code to what is live.",
    in_migration: InMigration::BlocksUnlessRouted,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Any,
            check: strips_discovery_tags,
        },
        Case {
            on: Types::Only(&["aws_lb_listener", "aws_lb_listener_rule"]),
            check: moves_traffic_back,
        },
        Case {
            on: Types::Only(&["aws_route"]),
            check: undoes_failover,
        },
        Case {
            on: Types::Only(&["aws_elasticache_replication_group"]),
            check: overrules_global_datastore,
        },
        Case {
            on: Types::Any,
            check: steered::moved_by_controller,
        },
    ],
};

const CONTROLLER_TAGS: [&str; 7] = [
    "kubernetes.io/",
    "k8s.io/",
    "karpenter.sh/",
    "elbv2.k8s.aws/",
    "eks:",
    "alpha.eksctl.io/",
    "AmazonECSManaged",
];

fn strips_discovery_tags(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = update_or_replacement(context, resource) else {
        return Ok(Vec::new());
    };
    let tags = context.rows(resource, "tags");
    let stripped: Vec<_> = tags
        .iter()
        .filter(|row| row.wanted().is_some_and(Value::is_null) && !row.actual().is_null())
        .filter_map(|row| row.path.get(1))
        .filter(|key| CONTROLLER_TAGS.iter().any(|start| key.starts_with(start)))
        .collect();
    if stripped.is_empty() {
        return Ok(Vec::new());
    }
    let summary = format!(
        "the apply strips {}, by which a controller finds this resource",
        listed(&stripped)
    );
    let found = context
        .finding(&RULE, resource, "tags", Severity::Warning, summary)
        .advice("Declare the tags, or add them to the provider's `ignore_tags`.");
    let paths = stripped
        .iter()
        .map(|key| format!("tags[{}]", hcl_string(key)));
    Ok(vec![with_way_out(found, change, paths.collect())])
}

fn moves_traffic_back(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(switch) = Switch::of(context, resource) else {
        return Ok(Vec::new());
    };
    let reader = context.reader(resource);
    // Its targets need not be healthy: an outage must not make the apply look safer.
    let targets = all_of(
        switch
            .from
            .iter()
            .map(|arn| reader.list(Kind::Targets, arn)),
    )?;
    if targets.iter().all(|targets| targets.is_empty()) {
        return Ok(Vec::new());
    }
    let from = listed(switch.from.iter().map(|arn| named(&reader, arn)));
    let to = listed(switch.to.iter().map(|arn| named(&reader, arn)));
    let (severity, summary) = if have_healthy_targets(&reader, &switch.to)?.contains(&false) {
        (
            Severity::Error,
            format!("the apply moves traffic from {from} to {to}, which has no healthy target"),
        )
    } else if switch.follows_drift {
        (
            Severity::Warning,
            format!("the apply moves traffic from {from} back to {to}, undoing a deployment"),
        )
    } else {
        return Ok(Vec::new());
    };
    let argument = actions::attribute_of(resource.type_name());
    let found = context.finding(&RULE, resource, argument, severity, summary);
    Ok(vec![with_way_out(
        found,
        switch.change,
        vec![argument.to_owned()],
    )])
}

fn undoes_failover(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    const ARGUMENT: &str = "network_interface_id";
    let Some(change) = update_or_replacement(context, resource) else {
        return Ok(Vec::new());
    };
    let Some(interface) = change.after[ARGUMENT].some_text() else {
        return Ok(Vec::new());
    };
    let live = context.live(resource);
    if live["state"].text() != "active"
        || !change.changes(ARGUMENT)
        || is_on_running_instance(&context.reader(resource), interface)?
    {
        return Ok(Vec::new());
    }
    let summary = format!(
        "the apply moves the route from {} back to {interface}, which is stopped or detached",
        route::target(live)
    );
    let found = context.finding(&RULE, resource, ARGUMENT, Severity::Error, summary);
    Ok(vec![with_way_out(found, change, vec![ARGUMENT.to_owned()])])
}

fn overrules_global_datastore(context: &Context, group: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = update_or_replacement(context, group) else {
        return Ok(Vec::new());
    };
    let datastore = &context.live(group)["global_replication_group_id"];
    if datastore.is_blank() {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    for name in ["node_type", "engine_version", "num_node_groups"] {
        if change.changed_attributes().any(|changed| changed == name) {
            let summary =
                format!("the global datastore {datastore} owns {name}, so AWS refuses the change");
            let found = context.finding(&RULE, group, name, Severity::Error, summary);
            findings.push(with_way_out(found, change, vec![name.to_owned()]));
        }
    }
    Ok(findings)
}

fn update_or_replacement<'a>(
    context: &'a Context,
    resource: &'a Resource,
) -> Option<&'a PlannedChange> {
    context
        .change(resource)
        .filter(|change| change.before.is_map() && change.after.is_map())
}

/// Offers to ignore these paths, where that helps.
fn with_way_out(finding: Finding, change: &PlannedChange, paths: Vec<String>) -> Finding {
    if change.action.replaces() {
        finding
            .why("It is replaced, and a create takes the code's value whatever `ignore_changes` says.")
            .advice("Set the code to what is live before the apply.")
    } else {
        finding.remedy(Remedy::IgnoreChanges(paths))
    }
}

/// A change that sends traffic to target groups that have none.
struct Switch<'a> {
    change: &'a PlannedChange,
    from: Vec<&'a str>,
    to: Vec<&'a str>,
    /// Something else has moved the traffic since the last apply.
    follows_drift: bool,
}

impl<'a> Switch<'a> {
    fn of(context: &'a Context, resource: &'a Resource) -> Option<Self> {
        let change = update_or_replacement(context, resource)?;
        let argument = actions::attribute_of(resource.type_name());
        let from = actions::serving(&context.live(resource)[argument]);
        let mut to = actions::serving(&change.after[argument]);
        to.retain(|arn| !arn.is_empty() && !from.contains(arn));
        let follows_drift = actions::serving(&resource.state()[argument]) != from;
        // A create does not honour `ignore_changes`.
        let resets_ignored = change.action.replaces() && resource.ignores(&[argument]);
        let is_own_edit = !follows_drift && !resets_ignored && !context.is_planned(resource);
        if to.is_empty() || is_own_edit {
            return None;
        }
        Some(Self {
            change,
            from,
            to,
            follows_drift,
        })
    }
}

fn have_healthy_targets(reader: &Reader, groups: &[&str]) -> Read<Vec<bool>> {
    all_of(
        groups
            .iter()
            .map(|arn| Ok(reader.list(Kind::Targets, arn)?.iter().any(is_healthy))),
    )
}

fn is_on_running_instance(reader: &Reader, interface: &str) -> Read<bool> {
    let Some(instance) = reader.value(Kind::Interface, interface)?["instance_id"].some_text()
    else {
        return Ok(false);
    };
    Ok(reader.value(Kind::Instance, instance)?["instance_state"].text() == "running")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    fn ignoring(path: &str) -> [Remedy; 1] {
        [Remedy::IgnoreChanges(vec![path.to_owned()])]
    }

    fn subnet_tagged(key: &str) -> Scenario {
        let hcl = r#"resource "aws_subnet" "a" {
            cidr_block = "10.0.1.0/24"
            tags       = { Name = "a" }
        }"#;
        Scenario::new(hcl)
            .applied("aws_subnet.a", json!({ "id": "subnet-1" }))
            .aws(
                Kind::Subnet,
                json!({ "id": "subnet-1", "tags": { "Name": "a", key: "1" } }),
            )
    }

    #[test]
    fn fires_on_a_discovery_tag() {
        let finding = subnet_tagged("kubernetes.io/role/elb").fires(&RULE, "aws_subnet.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.remedies,
            ignoring(r#"tags["kubernetes.io/role/elb"]"#)
        );
    }

    #[test]
    fn does_not_offer_to_ignore_what_a_replacement_resets() {
        let finding = subnet_tagged("kubernetes.io/role/elb")
            .edit("10.0.1.0", "10.0.2.0")
            .fires(&RULE, "aws_subnet.a");
        assert!(finding.advice.starts_with("Set the code to what is live"));
        assert_eq!(finding.remedies, []);
    }

    #[test]
    fn is_silent_on_a_tag_of_no_controller() {
        subnet_tagged("Owner").is_silent(&RULE);
    }

    /// The last apply left the traffic on blue. Green is healthy.
    fn listener(serving: &str, blue_state: &str) -> Scenario {
        let hcl = r#"resource "aws_lb_listener" "a" {
            load_balancer_arn = "lb"
            default_action {
                type             = "forward"
                target_group_arn = "blue"
            }
        }"#;
        let action = json!({ "type": "forward", "target_group_arn": serving });
        Scenario::new(hcl)
            .stored("aws_lb_listener.a", json!({ "id": "listener" }))
            .aws_at(
                Kind::Listeners,
                "lb",
                json!([{ "id": "listener", "default_action": [action] }]),
            )
            .aws_at(Kind::Targets, "blue", json!([{ "state": blue_state }]))
            .aws_at(Kind::Targets, "green", json!([{ "state": "healthy" }]))
    }

    #[test]
    fn fires_on_traffic_sent_to_no_healthy_target() {
        let finding = listener("green", "unhealthy").fires(&RULE, "aws_lb_listener.a");
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.ends_with("which has no healthy target"));
        assert_eq!(finding.remedies, ignoring("default_action"));
    }

    #[test]
    fn warns_of_a_deployment_undone() {
        let finding = listener("green", "healthy").fires(&RULE, "aws_lb_listener.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.ends_with("undoing a deployment"));
    }

    #[test]
    fn is_silent_on_a_switch_made_in_the_code() {
        listener("blue", "healthy")
            .edit("blue", "empty")
            .is_silent(&RULE);
    }

    #[test]
    fn an_outage_does_not_silence_it() {
        let failing = json!([{ "state": "unhealthy" }]);
        let down = listener("green", "unhealthy").aws_at(Kind::Targets, "green", failing);
        assert_eq!(
            down.fires(&RULE, "aws_lb_listener.a").severity,
            Severity::Error
        );
    }

    #[test]
    fn is_silent_when_no_target_serves_the_traffic() {
        listener("empty", "unhealthy").is_silent(&RULE);
    }

    fn failed_over(route_state: &str, old_instance_state: &str) -> Scenario {
        let hcl = r#"resource "aws_route" "a" {
            route_table_id         = "rtb-1"
            destination_cidr_block = "0.0.0.0/0"
            network_interface_id   = "eni-1"
        }"#;
        let route = json!({ "destination_cidr_block": "0.0.0.0/0", "network_interface_id": "eni-2", "state": route_state });
        Scenario::new(hcl)
            .stored("aws_route.a", json!({ "id": "r-1" }))
            .aws(
                Kind::RouteTable,
                json!({ "id": "rtb-1", "routes": [route] }),
            )
            .aws(
                Kind::Interface,
                json!({ "id": "eni-1", "instance_id": "i-1" }),
            )
            .aws(
                Kind::Instance,
                json!({ "id": "i-1", "instance_state": old_instance_state }),
            )
    }

    #[test]
    fn fires_on_a_route_sent_back_to_a_stopped_instance() {
        let finding = failed_over("active", "stopped").fires(&RULE, "aws_route.a");
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.contains("from eni-2 back to eni-1"));
    }

    #[test]
    fn is_silent_on_a_route_sent_back_to_a_running_instance() {
        failed_over("active", "running").is_silent(&RULE);
    }

    #[test]
    fn is_silent_on_a_route_that_is_a_blackhole() {
        failed_over("blackhole", "stopped").is_silent(&RULE);
    }

    fn resharded(datastore: &str) -> Scenario {
        let group = json!({ "id": "pages", "arn": "arn:pages", "status": "available", "first_member": "pages-001", "global_replication_group_id": datastore });
        Scenario::new(r#"resource "aws_elasticache_replication_group" "a" { num_node_groups = 2 }"#)
            .applied("aws_elasticache_replication_group.a", group)
            .edit("= 2", "= 3")
    }

    #[test]
    fn fires_on_resharding_a_member_of_a_global_datastore() {
        let finding = resharded("world").fires(&RULE, "aws_elasticache_replication_group.a");
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.contains("world owns num_node_groups"));
    }

    #[test]
    fn is_silent_on_resharding_a_cache_that_stands_alone() {
        resharded("").is_silent(&RULE);
    }
}
