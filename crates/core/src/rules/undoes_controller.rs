use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::resources::{actions, route};
use crate::topology::named;

pub const RULE: Rule = Rule {
    code: "undoes-controller",
    title: "The apply undoes what another controller did",
    explanation: "Something else steers this attribute on purpose: a blue-green deployment swapped target groups, Kubernetes added its \
        discovery tags, a failover moved a route, or a global datastore owns the cache's size and version. The apply puts the code's \
        value back, which can send all traffic to a group with no healthy target.",
    silent: "The traffic shares are the same, the live route is a blackhole that the apply repairs, or the tags are already ignored.",
    advice: "Add the attribute to `ignore_changes`, or set the code to what is live.",
    in_migration: InMigration::BlocksUnlessRouted,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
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

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context
        .change(resource)
        .filter(|change| change.before.is_map() && change.after.is_map())
    else {
        return Ok(Vec::new());
    };
    let (reader, live) = (context.reader(resource), context.live(resource));
    let ignoring = |found: Finding, paths: Vec<String>| {
        match change.action.replaces() {
        true => found
            .why("It is replaced, and a create takes the code's value whatever `ignore_changes` says.")
            .advice("Set the code to what is live before the apply."),
        false => found.remedy(Remedy::IgnoreChanges(paths)),
    }
    };
    let finding = |argument: &str, severity, summary: String| {
        ignoring(
            context.finding(&RULE, resource, argument, severity, summary),
            vec![argument.to_owned()],
        )
    };
    let mut findings = Vec::new();

    let tags = context.rows(resource, "tags");
    let stripped = tags
        .iter()
        .filter(|row| row.wanted().is_some_and(Value::is_null) && !row.actual().is_null())
        .filter_map(|row| row.path.get(1));
    let stripped: Vec<_> = stripped
        .filter(|key| CONTROLLER_TAGS.iter().any(|start| key.starts_with(start)))
        .collect();
    if !stripped.is_empty() {
        let found = context.finding(
            &RULE,
            resource,
            "tags",
            Severity::Warning,
            format!(
                "the apply strips {}, by which a controller finds this resource",
                listed(&stripped)
            ),
        );
        let ignored = stripped
            .iter()
            .map(|key| format!("tags[{}]", driftscope_model::text::hcl_string(key)))
            .collect();
        findings.push(ignoring(
            found.advice("Declare the tags, or add them to the provider's `ignore_tags`."),
            ignored,
        ));
    }
    match resource.type_name() {
        "aws_lb_listener" | "aws_lb_listener_rule" => {
            let name = actions::attribute_of(resource.type_name());
            let serving = |all: &Value| {
                actions::target_groups(all)
                    .into_iter()
                    .filter(|(_, weight)| *weight > 0)
                    .map(|(arn, _)| arn.text().to_owned())
                    .collect::<Vec<_>>()
            };
            let (now, next) = (serving(&live[name]), serving(&change.after[name]));
            // An edit of the code is the user's own switch; a create does not honour `ignore_changes`.
            let is_edit = serving(&resource.state()[name]) == now
                && !(change.action.replaces() && resource.ignores(&[name]))
                && !context.has_plan();
            let idle: Vec<_> = next
                .iter()
                .filter(|arn| !arn.is_empty() && !now.contains(arn))
                .collect();
            let health = |arns: &[&String]| {
                all_of(
                    arns.iter()
                        .map(|arn| Ok(reader.list(Kind::Targets, arn)?.iter().any(is_healthy))),
                )
            };
            if !idle.is_empty()
                && !is_edit
                && health(&now.iter().collect::<Vec<_>>())?.contains(&true)
            {
                let (to, from) = (
                    listed(idle.iter().map(|arn| named(&reader, arn))),
                    listed(now.iter().map(|arn| named(&reader, arn))),
                );
                let drifted = serving(&resource.state()[name]) != now;
                match health(&idle)?.contains(&false) {
                    true => findings.push(finding(
                        name,
                        Severity::Error,
                        format!("the apply moves traffic from {from} to {to}, which has no healthy target"),
                    )),
                    false if drifted => findings.push(finding(
                        name,
                        Severity::Warning,
                        format!("the apply moves traffic from {from} back to {to}, undoing a deployment"),
                    )),
                    false => {}
                }
            }
        }
        "aws_route"
            if live["state"].text() == "active" && change.changes("network_interface_id") =>
        {
            if let Some(id) = change.after["network_interface_id"].some_text() {
                let instance = reader.value(Kind::Interface, id)?["instance_id"]
                    .some_text()
                    .map(|id| reader.value(Kind::Instance, id))
                    .transpose()?;
                if instance.is_none_or(|instance| instance["instance_state"].text() != "running") {
                    let summary = format!(
                        "the apply moves the route from {} back to {id}, which is stopped or detached",
                        route::target(live)
                    );
                    findings.push(finding("network_interface_id", Severity::Error, summary));
                }
            }
        }
        "aws_elasticache_replication_group" if !live["global_replication_group_id"].is_blank() => {
            for name in ["node_type", "engine_version", "num_node_groups"]
                .into_iter()
                .filter(|name| change.changed_attributes().any(|changed| changed == *name))
            {
                findings.push(finding(
                    name,
                    Severity::Error,
                    format!(
                        "the global datastore {} owns {name}, so AWS refuses the change",
                        live["global_replication_group_id"]
                    ),
                ));
            }
        }
        _ => {}
    }
    Ok(findings)
}
