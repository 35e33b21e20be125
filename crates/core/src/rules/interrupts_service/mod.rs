mod rule_gap;

use std::collections::BTreeMap;

use driftscope_model::Read;
use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Rule, Severity, Types};
use crate::topology::behind_target;
use crate::views::{InAws, LiveTarget};

pub const RULE: Rule = Rule {
    code: "interrupts-service",
    title: "The apply interrupts the service",
    explanation: "A new instance type or new user data stops and starts the instance, and the script does not run again. That is an \
        outage when the apply stops every healthy target of a group. Separately, provider 5.27 gave `auth_token_update_strategy` a \
        default, and adding it sends the token in the code to the cache again. A group that is replaced with `create_before_destroy` \
        leaves its holders with no rules for a while, if those are separate resources.",
    silent: "The instance is stopped, only tags or groups change, or user data only changed its stored form. The group's rules are inline, \
        or are created first and its holders depend on them.",
    advice: "Apply it at a quiet time, or bring up another target first. For user data, choose with `user_data_replace_on_change`.",
    in_migration: InMigration::NeedsDestroyConsent,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Only(&["aws_elasticache_replication_group"]),
            check: |context, resource| Ok(Vec::from_iter(resends_auth_token(context, resource))),
        },
        Case {
            on: Types::Only(&["aws_instance"]),
            check: |context, resource| Ok(Vec::from_iter(restarts_instance(context, resource))),
        },
        Case {
            on: Types::Only(&["aws_security_group"]),
            check: rule_gap::rules_lag_behind,
        },
    ],
};

/// The arguments whose change stops and starts an instance.
pub const RESTARTING: [&str; 3] = ["instance_type", "user_data", "user_data_base64"];

fn resends_auth_token(context: &Context, cache: &Resource) -> Option<Finding> {
    const STRATEGY: &str = "auth_token_update_strategy";
    let change = context.update(cache)?;
    let gains_strategy = change.before[STRATEGY].is_blank() && !change.after[STRATEGY].is_blank();
    if !gains_strategy || change.after["auth_token"].is_blank() || change.changes("auth_token") {
        return None;
    }
    let summary = "the apply sends the code's auth token to the cache again";
    let finding = context
        .finding(&RULE, cache, STRATEGY, Severity::Warning, summary)
        .why("If the token was changed outside Terraform, the old one comes back.")
        .explains(STRATEGY)
        .advice("Check that the code has the current token, or use a later provider.");
    Some(finding)
}

fn restarts_instance(context: &Context, instance: &Resource) -> Option<Finding> {
    let arguments = restarting_arguments(context.update(instance)?);
    if arguments.is_empty() || context.live(instance)["instance_state"].text() != "running" {
        return None;
    }
    let emptied = emptied_groups_of(context, instance.id());
    let groups = listed(emptied.iter().map(|group| &group.label));
    let (severity, outage) = if emptied.is_empty() {
        (Severity::Warning, String::new())
    } else if emptied
        .iter()
        .all(|group| group.healthy_others == 0 && !group.is_healthy)
    {
        (
            Severity::Error,
            format!(", and {groups} has no healthy target"),
        )
    } else if emptied.iter().all(|group| group.healthy_others == 0) {
        (
            Severity::Error,
            format!(", the only healthy target of {groups}"),
        )
    } else {
        (
            Severity::Error,
            format!(", and this apply also stops every other healthy target of {groups}"),
        )
    };
    let summary = format!(
        "changing {} stops and starts the instance{outage}",
        listed(&arguments)
    );
    Some(context.finding(&RULE, instance, arguments[0], severity, summary))
}

fn restarting_arguments(change: &PlannedChange) -> Vec<&str> {
    change
        .changed_attributes()
        .filter(|name| RESTARTING.contains(name))
        .collect()
}

/// A target group in which no healthy target stays up through the apply, as one of those targets sees it.
pub(super) struct EmptiedGroup {
    /// The id of what answers for the target.
    target: String,
    label: String,
    healthy_others: usize,
    is_healthy: bool,
}

/// Sorted by target.
pub(super) fn emptied_groups(context: &Context) -> Vec<EmptiedGroup> {
    let mut emptied = Vec::new();
    let groups = context.stack.of_type("aws_lb_target_group");
    for group in groups.filter(|group| group.stored.is_some()) {
        // A read that fails is reported as a gap, and must not cost the warning.
        let Ok(targets) = registered_targets(context, group) else {
            continue;
        };
        let healthy = || targets.iter().filter(|(_, is_healthy)| **is_healthy);
        // An ailing target counts among those that stop, so that an outage never makes the apply look safer.
        if healthy().all(|(id, _)| goes_down(context, id)) {
            let healthy = healthy().count();
            let stopping = targets.iter().filter(|(id, _)| goes_down(context, id));
            emptied.extend(stopping.map(|(target, &is_healthy)| EmptiedGroup {
                target: target.clone(),
                label: group.label.clone(),
                healthy_others: healthy - usize::from(is_healthy),
                is_healthy,
            }));
        }
    }
    emptied.sort_by(|a, b| a.target.cmp(&b.target));
    emptied
}

fn emptied_groups_of<'a>(context: &'a Context, target: &str) -> &'a [EmptiedGroup] {
    let all = context.emptied_groups();
    let start = all.partition_point(|group| group.target.as_str() < target);
    let end = all.partition_point(|group| group.target.as_str() <= target);
    &all[start..end]
}

/// The ids of what answers for the group's targets, each with whether it is healthy.
fn registered_targets(context: &Context, group: &Resource) -> Read<BTreeMap<String, bool>> {
    let reader = context.reader(group);
    let mut targets = LiveTarget::under(&reader, group.id())?;
    // A target that is unused takes no traffic, however well it is.
    targets.retain(|target| target.is_registered() && target.state() != "unused");
    let ids =
        all_of((targets.iter()).map(|target| behind_target(&reader, group.id(), target.id())))?;
    let mut found = BTreeMap::new();
    for (id, target) in ids.into_iter().zip(&targets) {
        *found.entry(id.to_owned()).or_default() |= target.is_healthy();
    }
    Ok(found)
}

fn goes_down(context: &Context, id: &str) -> bool {
    let Some(change) = context
        .stack
        .owner_of(id)
        .and_then(|owner| context.change(owner))
    else {
        return false;
    };
    match change.action {
        Action::Update => !restarting_arguments(change).is_empty(),
        Action::Delete | Action::DeleteThenCreate => true,
        Action::NoOp
        | Action::Read
        | Action::Create
        | Action::Forget
        | Action::CreateThenDelete => false,
    }
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const CACHE: &str = "aws_elasticache_replication_group.sessions";
    const INSTANCE: &str = "aws_instance.a";

    fn cache_gaining_strategy(token: &str) -> Scenario {
        Scenario::new(r#"resource "aws_elasticache_replication_group" "sessions" { auth_token = "the-first-token-0123" }"#)
            .stored(CACHE, json!({ "id": "sessions" }))
            .edit("the-first-token-0123", token)
            .planned_with(CACHE, Action::Update, |change| change.after.set("auth_token_update_strategy", "ROTATE"))
    }

    #[test]
    fn a_new_strategy_sends_the_token_again() {
        let finding = cache_gaining_strategy("the-first-token-0123").fires(&RULE, CACHE);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("auth token to the cache again"));
    }

    #[test]
    fn a_new_token_is_meant_to_be_sent() {
        cache_gaining_strategy("the-second-token-0123").is_silent(&RULE);
    }

    /// Two instances behind one target group, of which `a` is healthy and gets a new type.
    fn resized(health_of_b: &str) -> Scenario {
        let code = r#"
            resource "aws_instance" "a" { instance_type = "m5.large" }
            resource "aws_instance" "b" { instance_type = "c5.large" }
            resource "aws_lb_target_group" "web" {}"#;
        let targets =
            json!([{ "id": "i-a", "state": "healthy" }, { "id": "i-b", "state": health_of_b }]);
        Scenario::new(code)
            .applied(
                INSTANCE,
                json!({ "id": "i-a", "instance_state": "running" }),
            )
            .applied(
                "aws_instance.b",
                json!({ "id": "i-b", "instance_state": "running" }),
            )
            .applied("aws_lb_target_group.web", json!({ "id": "web" }))
            .aws_at(Kind::Targets, "web", targets)
            .edit("m5.large", "m5.xlarge")
    }

    #[test]
    fn a_restart_beside_a_healthy_target_is_a_warning() {
        let finding = resized("healthy").fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "changing instance_type stops and starts the instance"
        );
    }

    #[test]
    fn a_restart_of_the_only_healthy_target_is_an_error() {
        let finding = resized("unhealthy").fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Error);
        assert!(
            finding
                .summary
                .ends_with("the only healthy target of aws_lb_target_group.web")
        );
    }

    #[test]
    fn an_outage_does_not_lower_the_severity() {
        let targets = json!([{ "id": "i-a", "state": "unhealthy" }]);
        let down = resized("healthy").aws_at(Kind::Targets, "web", targets);
        let finding = down.fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Error);
        assert!(
            finding
                .summary
                .ends_with("aws_lb_target_group.web has no healthy target")
        );
    }

    #[test]
    fn a_restart_while_the_other_target_is_destroyed_is_an_error() {
        let finding = resized("healthy")
            .edit(r#"resource "aws_instance" "b""#, "locals")
            .fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.contains("every other healthy target"));
    }

    #[test]
    fn unread_targets_do_not_cost_the_warning() {
        let finding = resized("unhealthy")
            .denied(Kind::Targets)
            .fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Warning);
    }

    #[test]
    fn a_stopped_instance_is_silent() {
        resized("healthy")
            .aws(
                Kind::Instance,
                json!({ "id": "i-a", "instance_state": "stopped" }),
            )
            .is_silent(&RULE);
    }
}
