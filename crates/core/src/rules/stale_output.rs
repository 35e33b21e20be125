use driftscope_model::Read;
use driftscope_model::text::{count, listed};
use driftscope_terraform::{Action, Resource};

use super::drift::shown;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::compare::{Status, Verdict};

pub const RULE: Rule = Rule {
    code: "stale-output",
    title: "An output holds an old value",
    explanation: "The provider does not mark a Memcached cluster's `cache_nodes` as unknown when the number of nodes changes, so Terraform \
        keeps the output that it planned: after the apply the resource has the new nodes and the output the old ones. Providers before \
        5.83 do the same with an instance's public address on a restart. Any output also goes stale when AWS moves a value that it reads. \
        Whatever uses the output, such as another stack, then has the wrong addresses.",
    silent: "The resize is still waiting for its window, the instance has an Elastic IP, or nothing reads the value.",
    advice: "Refresh, and then apply whatever uses the output. Memcached clients can use the configuration endpoint instead.",
    in_migration: InMigration::RefreshesAfter,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check: before_apply,
    }],
};

fn before_apply(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = resource
        .change
        .as_ref()
        .filter(|change| change.action == Action::Update)
    else {
        return Ok(Vec::new());
    };
    let after = &change.after;
    let has_elastic_ip = || {
        context
            .stack
            .of_type("aws_eip")
            .any(|address| context.live(address)["instance"].text() == resource.id())
    };
    let attribute = match resource.type_name() {
        "aws_elasticache_cluster"
            if after["apply_immediately"].is_true() && change.changes("num_cache_nodes") =>
        {
            "cache_nodes"
        }
        "aws_instance"
            if ["instance_type", "user_data"]
                .iter()
                .any(|name| change.changes(name))
                && !after["public_ip"].is_blank()
                && !has_elastic_ip() =>
        {
            "public_ip"
        }
        _ => return Ok(Vec::new()),
    };
    let (users, outputs) = if after[attribute].is_unknown() {
        Default::default()
    } else {
        context.readers_of(resource, attribute)
    };
    let addresses = outputs
        .iter()
        .map(|output| format!("output.{}", output.name))
        .chain(users.iter().map(|user| user.label.clone()));
    let finding = |address: String| {
        let summary = format!(
            "it will be stale after the apply: the plan changes {} but takes its {attribute} as known",
            resource.label
        );
        Finding::new(&RULE, context.index, &address, Severity::Warning, summary)
            .case(&resource.label)
            .caused_by(Some(resource))
    };
    Ok(addresses.map(finding).collect())
}

pub(super) fn after_apply(context: &Context) -> Vec<Finding> {
    let stale = context
        .outputs
        .iter()
        .filter(|output| output.comparison.status == Status::Drifted);
    let finding = |output: &crate::compare::outputs::Output| {
        let (row, address) = (
            &output.comparison.rows[0],
            format!("output.{}", output.name),
        );
        let sources: Vec<_> = output
            .sources
            .iter()
            .map(|index| &context.stack.resources[*index])
            .collect();
        let summary =
            match row.state.is_list() && row.state.items().len() != row.actual().items().len() {
                true => {
                    format!(
                        "the output has {}, and AWS has {}",
                        count(row.state.items().len(), "item"),
                        row.actual().items().len()
                    )
                }
                false => format!(
                    "the output is {}, and would now be {}",
                    shown(&row.state),
                    shown(row.actual())
                ),
            };
        let place = context
            .stack
            .config
            .root
            .block(&address)
            .map(|block| block.place.clone());
        let is_edited = sources.is_empty() && output.origin.is_some()
            || sources
                .iter()
                .any(|source| source.dropped || source.stored.is_none());
        let finding = if is_edited {
            Finding::new(
                &super::drift::NOT_APPLIED,
                context.index,
                &address,
                Severity::Note,
                summary,
            )
        } else {
            let moved = sources.iter().find(|source| {
                context
                    .comparison(source)
                    .rows
                    .iter()
                    .any(|row| row.verdict <= Verdict::Moved)
            });
            let why = match row
                .wanted()
                .is_some_and(|by_state| by_state.same(row.actual()))
            {
                true => format!(
                    "State is already right for {}; only the output was left behind.",
                    listed(sources.iter().map(|source| &source.label))
                ),
                false => "AWS has moved a value that it reads.".to_owned(),
            };
            let finding = Finding::new(&RULE, context.index, &address, Severity::Warning, summary)
                .why(why)
                .caused_by(moved.copied());
            finding.remedy((!sources.is_empty()).then(|| {
                Remedy::Refresh(sources.iter().map(|source| source.label.clone()).collect())
            }))
        };
        Finding {
            place,
            attributes: vec![row.clone()],
            ..finding
        }
    };
    stale.map(finding).collect()
}
