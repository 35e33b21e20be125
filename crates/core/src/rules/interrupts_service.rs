use std::collections::BTreeSet;

use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{Kind, Read};
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Rule, Severity, Types};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::topology::behind_target;

pub const RULE: Rule = Rule {
    code: "interrupts-service",
    title: "An update in place interrupts the service",
    explanation: "A new instance type or new user data stops and starts the instance, and the script does not run again. That is an \
        outage when the apply stops every healthy target of a group. Separately, provider 5.27 gave `auth_token_update_strategy` a \
        default, and adding it sends the token in the code to the cache again.",
    silent: "The instance is stopped, only tags or groups change, or user data only changed its stored form.",
    advice: "Apply it at a quiet time, or bring up another target first. For user data, choose with `user_data_replace_on_change`.",
    in_migration: InMigration::NeedsDestroyConsent,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// The arguments whose change stops and starts an instance.
pub const RESTARTING: [&str; 3] = ["instance_type", "user_data", "user_data_base64"];

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context
        .change(resource)
        .filter(|change| change.action == Action::Update)
    else {
        return Ok(Vec::new());
    };
    let strategy = "auth_token_update_strategy";
    if change.before[strategy].is_blank()
        && !change.after[strategy].is_blank()
        && !change.after["auth_token"].is_blank()
        && !change.changes("auth_token")
    {
        let finding = context.finding(
            &RULE,
            resource,
            strategy,
            Severity::Warning,
            "the apply sends the code's auth token to the cache again",
        );
        let finding = finding
            .why("If the token was changed outside Terraform, the old one comes back.")
            .explains(strategy);
        return Ok(vec![finding.advice(
            "Check that the code has the current token, or use a later provider.",
        )]);
    }
    let restarts = restarts(change);
    if resource.type_name() != "aws_instance"
        || restarts.is_empty()
        || context.live(resource)["instance_state"].text() != "running"
    {
        return Ok(Vec::new());
    }
    let emptied: Vec<_> = context
        .emptied_groups()
        .iter()
        .filter(|group| group.targets.contains(resource.id()))
        .collect();
    let groups = listed(emptied.iter().map(|group| &group.label));
    let (severity, outage) = match emptied.iter().all(|group| group.targets.len() == 1) {
        _ if emptied.is_empty() => (Severity::Warning, String::new()),
        true => (
            Severity::Error,
            format!(", the only healthy target of {groups}"),
        ),
        false => (
            Severity::Error,
            format!(", and this apply also stops every other healthy target of {groups}"),
        ),
    };
    let summary = format!(
        "changing {} stops and starts the instance{outage}",
        listed(&restarts)
    );
    Ok(vec![context.finding(
        &RULE,
        resource,
        restarts[0],
        severity,
        summary,
    )])
}

fn restarts(change: &PlannedChange) -> Vec<&str> {
    change
        .changed_attributes()
        .filter(|name| RESTARTING.contains(name))
        .collect()
}

/// A target group in which no healthy target stays up through the apply.
pub(super) struct EmptiedGroup {
    label: String,
    /// The ids of what answers for its healthy targets.
    targets: BTreeSet<String>,
}

pub(super) fn emptied_groups(context: &Context) -> Vec<EmptiedGroup> {
    let goes_down = |id: &&str| {
        context
            .stack
            .owner_of(id)
            .and_then(|owner| context.change(owner))
            .is_some_and(|change| match change.action {
                Action::Update => !restarts(change).is_empty(),
                action => matches!(action, Action::Delete | Action::DeleteThenCreate),
            })
    };
    let emptied = |group: &Resource| {
        let reader = context.reader(group);
        // A read that fails is reported as a gap, and must not cost the warning.
        let healthy = reader
            .list(Kind::Targets, group.id())
            .ok()?
            .iter()
            .filter(|target| is_healthy(target));
        let ids =
            all_of(healthy.map(|target| behind_target(&reader, group.id(), target["id"].text())))
                .ok()?;
        let targets = ids.iter().map(ToString::to_string).collect();
        ids.iter().all(goes_down).then(|| EmptiedGroup {
            label: group.label.clone(),
            targets,
        })
    };
    context
        .stack
        .of_type("aws_lb_target_group")
        .filter(|group| group.stored.is_some())
        .filter_map(emptied)
        .collect()
}
