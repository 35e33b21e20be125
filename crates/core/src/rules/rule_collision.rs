use driftscope_model::text::listed;
use driftscope_model::{By, Kind, Read, call};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::security_group::{RULE_TYPES, standalone_rules};
use crate::topology::{self, flows};

pub const RULE: Rule = Rule {
    code: "rule-collision",
    title: "A security group rule collides with itself, or leaves a gap",
    explanation: "AWS refuses a rule that already exists. A rule resource with several ranges is replaced whole: with \
        `create_before_destroy` the ranges that stay collide, and without it they are revoked first and traffic drops meanwhile. A create \
        also collides when the rule was added by hand, when only some of its ranges were removed, or when another address gives it up in \
        the same apply; then the rule can end up absent.",
    silent: "The ranges overlap without being equal, the group is new or unused, or the update is in place.",
    advice: "Use one rule resource for each source, and import the rules that exist.",
    in_migration: InMigration::NeedsEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context
        .change(resource)
        .filter(|_| RULE_TYPES.contains(&resource.type_name()))
    else {
        return Ok(Vec::new());
    };
    // A rule with a range missing is created whole, which only a plan would otherwise show.
    let is_partly_revoked = !context.has_plan()
        && context
            .comparison(resource)
            .differences()
            .any(|row| row.wanted().is_some_and(|wanted| wanted.same(&row.state)));
    let action = if is_partly_revoked && change.action.replaces() {
        Action::Create
    } else {
        change.action
    };
    let wanted = standalone_rules(context.stack, resource, &resource.wanted()).atoms();
    let Some(group) = wanted
        .first()
        .map(|rule| &rule.group)
        .filter(|group| action.creates() && change.importing.is_none() && !call::is_symbol(group))
    else {
        return Ok(Vec::new());
    };
    let reader = context.reader(resource);
    let live: Vec<_> = topology::rules_of(&reader, group)?
        .into_iter()
        .map(|(rule, _)| rule)
        .collect();
    let is_own = |rule: &&driftscope_model::GroupRule| {
        context
            .rule_owner(rule)
            .is_some_and(|owner| owner.label == resource.label)
    };
    let (own, foreign): (Vec<_>, Vec<_>) = wanted
        .iter()
        .filter(|rule| live.contains(rule))
        .partition(is_own);
    let finding = |severity, summary: String| {
        context
            .finding(&RULE, resource, "", severity, summary)
            .explains("")
    };
    if let Some(rule) = foreign.first() {
        let owner = context.rule_owner(rule);
        let found = match owner {
            Some(owner) if context.action(owner).destroys() => finding(
                Severity::Error,
                format!(
                    "{} is created while {} still has it; the apply can fail and leave it absent",
                    listed(&foreign),
                    owner.label
                ),
            )
            .caused_by(Some(owner)),
            Some(owner) => finding(
                Severity::Error,
                format!(
                    "{} already has {}, so the apply fails as a duplicate",
                    owner.label,
                    listed(&foreign)
                ),
            ),
            None => finding(
                Severity::Error,
                format!(
                    "{} already exists in AWS, so the apply fails as a duplicate",
                    listed(&foreign)
                ),
            ),
        };
        let can_import = resource.type_name() != RULE_TYPES[0]
            && owner.is_none_or(|owner| {
                owner.type_name() == RULE_TYPES[0] && context.action(owner) == Action::Delete
            });
        return Ok(vec![
            found.remedy(can_import.then_some(Remedy::ImportRules)),
        ]);
    }
    let is_covered = |rule: &&driftscope_model::GroupRule| {
        live.iter().any(|other| {
            flows::covers(other, rule)
                && context
                    .rule_owner(other)
                    .is_none_or(|owner| !context.action(owner).destroys())
        })
    };
    Ok(match action {
        _ if own.is_empty() => Vec::new(),
        Action::CreateThenDelete => vec![finding(
            Severity::Error,
            format!(
                "the new rule repeats {} while the old one has it, so the apply fails as a duplicate",
                listed(&own)
            ),
        )],
        Action::Create => {
            let found = finding(
                Severity::Error,
                format!(
                    "part of the rule is gone, so it is created whole, and {} is a duplicate",
                    listed(&own)
                ),
            );
            vec![found.advice("Restore the missing range, or split the rule.")]
        }
        _ if own.iter().all(is_covered)
            || reader.find(Kind::Interface, By::Group, group)?.is_empty() =>
        {
            Vec::new()
        }
        _ => vec![finding(
            Severity::Warning,
            format!(
                "{} is revoked and then added again, so new connections fail meanwhile",
                listed(&own)
            ),
        )],
    })
}
