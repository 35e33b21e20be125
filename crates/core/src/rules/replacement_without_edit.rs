use driftscope_model::{Kind, Read, Value, address, text};
use driftscope_terraform::eval::Derivation;
use driftscope_terraform::state::Stored;
use driftscope_terraform::{PlannedChange, Resource};

use super::chain::noun;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "replacement-without-edit",
    title: "The resource is replaced although nobody edited its code",
    explanation: "Something outside the code moved an argument that cannot change in place: a newest-image lookup found a newer image; \
        stopping an instance, or giving it an Elastic IP, flipped `associate_public_ip_address`; AWS upgraded a cache past the version in \
        the code; a looked-up list came back in another order; or an import left an argument empty.",
    silent: "A literal was edited, the cache version only differs in spelling, or the old list member is really gone.",
    advice: "Pin the value, or add the argument to `ignore_changes`.",
    in_migration: InMigration::TakesEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// The data sources that the argument reads, as the plan refreshed them.
fn looked_up<'a>(context: &Context<'a>, resource: &Resource, argument: &str) -> Vec<&'a Stored> {
    let origins = resource
        .origin(argument)
        .map(|origin| origin.all())
        .unwrap_or_default();
    let inputs = &context.stack.inputs;
    let all = inputs
        .plan
        .as_ref()
        .map_or(&inputs.state.objects, |plan| &plan.refreshed)
        .iter()
        .filter(|data| data.address.is_data);
    all.filter(|data| origins.iter().any(|origin| matches!(&origin.step, Derivation::Read { resource, .. } if address::is_within(&data.address.to_string(), resource)))).collect()
}

fn reason(
    context: &Context,
    resource: &Resource,
    change: &PlannedChange,
    argument: &str,
) -> Read<Option<String>> {
    let (before, after, live) = (
        &change.before[argument],
        &change.after[argument],
        context.live(resource),
    );
    let data = looked_up(context, resource, argument);
    let is_newest = |data: &&&Stored| {
        data.attributes["most_recent"].is_true() || data.address.type_name == "aws_ssm_parameter"
    };
    let holds_both = |data: &&&Stored| {
        data.attributes
            .any(&|list| list.items().contains(before) && list.items().contains(after))
    };
    Ok(match argument {
        _ if after.has_unknown() => None,
        "ami" if live["ami"] == *before => {
            data.iter().find(is_newest).map(|data| format!("{} now finds {after}; the instance runs {before}", data.address))
        }
        "associate_public_ip_address" if after.is_true() && live["instance_state"].text() == "stopped" => {
            Some("the instance is stopped, which released its public address; starting it ends this too".to_owned())
        }
        "associate_public_ip_address" if !after.is_true() => {
            let is_its = |address: &&Value| {
                address["instance"].text() == resource.id()
                    || address["network_interface"] == live["primary_network_interface_id"]
            };
            let addresses = context.reader(resource).all(Kind::ElasticIp)?;
            addresses
                .into_iter()
                .find(is_its)
                .map(|address| format!("the Elastic IP {} makes the attribute read true", address["public_ip"]))
        }
        "engine_version"
            if text::version(&after.to_string()) < text::version(&before.to_string())
                && resource.state()[argument].same(after) =>
        {
            let by = if live["auto_minor_version_upgrade"].is_true() { ", likely by an automatic minor upgrade" } else { "" };
            Some(format!("AWS is on {}{by}, and the code's {after} would be a downgrade", live["engine_version_actual"]))
        }
        _ if before.is_null() && !change.before.is_null() && (after.is_blank() || after.same(&live[argument])) => {
            Some("state has no value for it, as after an import, and AWS has what the code asks for".to_owned())
        }
        _ => data
            .iter()
            .find(holds_both)
            .map(|data| format!("{} lists its members in a new order; {before} is still among them", data.address)),
    })
}

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context.change(resource) else {
        return Ok(Vec::new());
    };
    let mut forced = change.forced_by();
    // A downgrade replaces a cache, which only a plan would otherwise show.
    if !context.has_plan()
        && resource.type_name().starts_with("aws_elasticache")
        && change.changes("engine_version")
    {
        forced.push("engine_version");
    }
    let mut findings = Vec::new();
    for argument in forced {
        if let Some(reason) = reason(context, resource, change, argument)? {
            let summary = format!(
                "{argument} replaces the {} with no edit: {reason}",
                noun(resource)
            );
            let finding = context
                .finding(&RULE, resource, argument, Severity::Error, summary)
                .explains(argument);
            let finding = finding
                .remedy((argument == "engine_version").then_some(Remedy::AdoptValues))
                .remedy(Remedy::IgnoreChanges(vec![argument.to_owned()]));
            findings.push(Finding {
                chain: context.chain(resource),
                ..finding
            });
        }
    }
    Ok(findings)
}
