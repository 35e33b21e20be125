use super::{Context, Finding, Rule, Severity};
use crate::model::text::listed;
use crate::model::{Kind, Read};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::terraform::{Action, Resource};

pub const RULE: Rule = Rule {
    code: "interrupts-service",
    title: "An update in place interrupts the service",
    explanation: "A new instance type or new user data stops and starts the instance, and the script does not run again. That is an \
        outage when the instance is the only healthy target of a group. Separately, provider 5.27 gave `auth_token_update_strategy` a \
        default, and adding it sends the token in the code to the cache again.",
    silent: "The instance is stopped, only tags or groups change, or user data only changed its stored form.",
    advice: "Apply it at a quiet time, or bring up another target first. For user data, choose with `user_data_replace_on_change`.",
    check,
};

/// The arguments whose change stops and starts an instance.
pub const RESTARTING: [&str; 3] = ["instance_type", "user_data", "user_data_base64"];

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context.change(resource).filter(|change| change.action == Action::Update) else { return Ok(Vec::new()) };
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
        let finding = finding.why("If the token was changed outside Terraform, the old one comes back.").explains(strategy);
        return Ok(vec![finding.advice("Check that the code has the current token, or use a later provider.")]);
    }
    let restarts: Vec<_> = change.changed_attributes().filter(|name| RESTARTING.contains(name)).collect();
    if resource.kind() != "aws_instance" || restarts.is_empty() || context.live(resource)["instance_state"].text() != "running" {
        return Ok(Vec::new());
    }
    let alone_in = context.stack.of_type("aws_lb_target_group").filter(|group| group.stored.is_some()).filter_map(|group| {
        let healthy: Vec<_> = context
            .reader(group)
            .list(Kind::Targets, group.id())
            .unwrap_or_default()
            .iter()
            .filter(|target| is_healthy(target))
            .collect();
        (!healthy.is_empty() && healthy.iter().all(|target| target["id"].text() == resource.id())).then_some(&group.label)
    });
    let alone_in: Vec<_> = alone_in.collect();
    let summary = format!("changing {} stops and starts the instance", listed(&restarts));
    Ok(vec![match alone_in.is_empty() {
        true => context.finding(&RULE, resource, restarts[0], Severity::Warning, summary),
        false => context.finding(
            &RULE,
            resource,
            restarts[0],
            Severity::Error,
            format!("{summary}, the only healthy target of {}", listed(alone_in)),
        ),
    }])
}
