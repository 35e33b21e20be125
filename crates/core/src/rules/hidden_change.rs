use driftscope_model::text::listed;
use driftscope_model::{Kind, Read};
use driftscope_terraform::eval::{Derivation, Origin};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types, chain};
use crate::compare::{Status, Verdict};

pub const RULE: Rule = Rule {
    code: "hidden-change",
    title: "The plan is silent, and should not be",
    explanation: "The code and AWS differ, or are about to, and the plan shows nothing. One unknown id passed through `compact()`, \
        `distinct()`, `split(join())` or `for … if` makes a whole list of groups unknown, and the provider reads that as unchanged. \
        Removing the last inline rule leaves it in force. The provider does not see a new size in `ebs_block_device`; old providers \
        miss a deregistered target; and a launch template's default version does not advance by itself.",
    silent: "The plan shows the attribute as unknown or changed; the attribute is ignored; or the list is built with `concat()`, `flatten()` or `sort()`.",
    advice: "Build the list without that function, so that the plan shows the change; or run `driftscope migrate`.",
    in_migration: InMigration::MovesHolder,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// The argument that holds a resource's group ids.
pub fn group_argument(resource: &Resource) -> Option<&'static str> {
    match resource.type_name() {
        "aws_instance" => Some("vpc_security_group_ids"),
        "aws_lb" | "aws_network_interface" => Some("security_groups"),
        "aws_elasticache_cluster" | "aws_elasticache_replication_group" => {
            Some("security_group_ids")
        }
        _ => None,
    }
}

/// The new groups that the resource's code names and its plan does not, if any, each with the call that hides it.
pub fn hidden_groups<'a>(
    context: &Context<'a>,
    resource: &'a Resource,
) -> Option<Vec<(&'a Resource, &'a Origin)>> {
    let argument = group_argument(resource)
        .filter(|name| resource.stored.is_some() && !resource.ignores(&[name]))?;
    let is_shown = resource
        .change
        .as_ref()
        .is_some_and(|change| change.changes(argument) || change.action.destroys());
    let origin = resource
        .origin(argument)
        .filter(|origin| origin.unknown && !is_shown)?;
    let hides = |origin: &&Origin| {
        origin.unknown
            && (origin.step == Derivation::Filter
                || ["compact", "distinct", "split"]
                    .iter()
                    .any(|name| origin.calls(name)))
    };
    let hiders: Vec<_> = origin.all().into_iter().filter(hides).collect();
    let new_groups = context
        .stack
        .of_type("aws_security_group")
        .filter(|group| context.action(group).creates());
    let hidden = new_groups.filter_map(|group| {
        Some((
            group,
            *hiders.iter().find(|hider| hider.reads(&group.address))?,
        ))
    });
    Some(hidden.collect::<Vec<_>>()).filter(|hidden| !hidden.is_empty())
}

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let mut findings = Vec::new();
    let finding = |argument: &str, summary: String| {
        context.finding(&RULE, resource, argument, Severity::Warning, summary)
    };
    if let Some((hidden, argument)) = hidden_groups(context, resource).zip(group_argument(resource))
    {
        let (group, hider) = hidden[0];
        let (function, place) = (
            hider.label().unwrap_or_default(),
            context.stack.place_of_origin(hider),
        );
        let summary = format!(
            "the plan never moves this {} to {}: {function} hides the change to {argument}",
            chain::noun(resource),
            listed(hidden.iter().map(|(group, _)| &group.label))
        );
        let outcome = match context.action(resource) {
            Action::Update => {
                "It is updated for another reason, so the apply fails with an inconsistent final plan."
            }
            _ => "It stays on its old groups until a second apply.",
        };
        let mut found = finding(argument, summary).why(format!("The new group's id is not known yet, so {function} makes the whole list unknown, and the provider takes that for no change."));
        found.evidence.extend(
            place
                .iter()
                .map(|place| context.quote(place))
                .filter(|line| !found.evidence.contains(line))
                .collect::<Vec<_>>(),
        );
        let way = resource
            .origin(argument)
            .and_then(|origin| origin.way_to(&|step| step.is_read_of(&group.address)))
            .unwrap_or_default();
        found.chain = way
            .iter()
            .rev()
            .filter_map(|step| step.label())
            .chain([format!("{argument} unchanged")])
            .collect();
        findings.push(Finding {
            severity: Severity::Error,
            ..found.why(outcome).remedy(place.map(Remedy::Unwrap))
        });
    }
    let comparison = context.comparison(resource);
    match resource.type_name() {
        "aws_security_group" => {
            for name in ["ingress", "egress"] {
                let left: Vec<_> = context.rows(resource, name);
                // State has them, and no resource does: they were inline once, or a refresh copied them.
                if !left.is_empty()
                    && left.iter().all(|row| {
                        row.verdict == Verdict::Stray { managed: false } && !row.state.is_null()
                    })
                {
                    let summary = format!(
                        "the code has no {name} block, but {} is still in force",
                        listed(left.iter().map(|row| row.actual()))
                    );
                    let found = finding(name, summary).why(format!(
                        "A group with no {name} block leaves its rules alone, so removing the last block removes nothing."
                    ));
                    let advice = format!(
                        "If another stack owns these rules, load it too. If nobody does, set `{name} = []` or revoke them."
                    );
                    let severity = if left.iter().any(|row| row.exposes_more_than_web()) {
                        Severity::Error
                    } else {
                        Severity::Warning
                    };
                    findings.push(Finding {
                        severity,
                        ..found.explains(name).advice(advice).remedy(Remedy::Revert)
                    });
                }
            }
        }
        "aws_instance"
            if !resource.ignores(&["ebs_block_device"]) && !resource.action().replaces() =>
        {
            for wanted in resource.arguments()["ebs_block_device"].blocks() {
                let live = context.live(resource)["ebs_block_device"]
                    .items()
                    .iter()
                    .find(|disk| disk["device_name"] == wanted["device_name"]);
                if let Some((size, actual)) = wanted["volume_size"]
                    .int()
                    .zip(live.and_then(|disk| disk["volume_size"].int()))
                    .filter(|(size, actual)| size != actual)
                {
                    let found = finding(
                        "ebs_block_device",
                        format!(
                            "the code gives {} {size} GiB, AWS has {actual}, and no plan will change it",
                            wanted["device_name"]
                        ),
                    );
                    let found = found
                        .why("The provider does not detect changes inside `ebs_block_device`.")
                        .explains("ebs_block_device");
                    findings.push(found.case(wanted["device_name"].text()).advice(
                        "Manage the disk as an `aws_ebs_volume` with an `aws_volume_attachment`.",
                    ));
                }
            }
        }
        "aws_lb_target_group_attachment"
            if comparison.status == Status::Missing
                && resource
                    .change
                    .as_ref()
                    .is_some_and(|change| change.action == Action::NoOp) =>
        {
            let found = finding(
                "",
                "the target is deregistered, and the plan does not register it again".to_owned(),
            );
            findings.push(
                found
                    .why("Either the plan is older than the change, or this provider does not read attachments back.")
                    .advice("Plan again; if it stays silent, upgrade the provider or replace the attachment."),
            );
        }
        "aws_launch_template" if !resource.sets("default_version") => {
            let live = context
                .reader(resource)
                .peek(Kind::Template, resource.id())
                .unwrap_or(&driftscope_model::Value::Null);
            let follows_default = |user: &&Resource| {
                let template = user.state()["launch_template"].block();
                template["id"].text() == resource.id()
                    && matches!(template["version"].text(), "" | "$Default")
            };
            if live["default_version"].int() < live["latest_version"].int()
                && let Some(user) = context.stack.resources.iter().find(follows_default)
            {
                let summary = format!(
                    "{} launches version {}, though the latest is {}",
                    user.label, live["default_version"], live["latest_version"]
                );
                findings.push(
                    finding("", summary)
                        .why("It follows the default version, which does not advance by itself.")
                        .advice("Set `update_default_version`, or refer to `latest_version`."),
                );
            }
        }
        _ => {}
    }
    Ok(findings)
}
