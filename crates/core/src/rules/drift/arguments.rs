//! Arguments on which the code, state and AWS disagree: one finding for each verdict on a resource.

use std::collections::BTreeSet;

use driftscope_model::text::hcl_string;
use driftscope_terraform::{Action, Resource};

use super::{CHANGED, CONFLICT, NOT_APPLIED, STALE, existence, wording};
use crate::compare::{Row, Source, Verdict};
use crate::resources::conventions;
use crate::resources::network_acl;
use crate::rules::{Context, Finding, Outlook, Remedy, Rule, Severity, chain, will_be_refused};

pub(super) fn changed_in_aws(context: &Context, resource: &Resource) -> Option<Finding> {
    drifted(context, resource, &CHANGED, Verdict::ChangedInAws)
}

pub(super) fn changed_on_both_sides(context: &Context, resource: &Resource) -> Option<Finding> {
    drifted(context, resource, &CONFLICT, Verdict::Conflict)
}

pub(super) fn behind_in_state(context: &Context, resource: &Resource) -> Option<Finding> {
    let finding = differing(context, resource, &STALE, Verdict::StaleState)?
        .why("The code already agrees with AWS.")
        .remedy(Remedy::Refresh(vec![resource.label.clone()]));
    Some(Finding {
        severity: Severity::Note,
        ..finding
    })
}

pub(super) fn edited_in_code(context: &Context, resource: &Resource) -> Option<Finding> {
    let finding = differing(context, resource, &NOT_APPLIED, Verdict::NotApplied)?;
    if existence::change_of_whole(context, resource).is_some() {
        return None;
    }
    let how = by_replacing(context, resource);
    let mut finding = finding.why(if will_be_refused::fails(context, resource) {
        "The next apply tries to make it so, and fails.".to_owned()
    } else {
        format!("The next apply makes it so{how}.")
    });
    if context.comparison(resource).source != Source::Plan {
        finding.remedies.push(Remedy::AdoptValues);
        if !finding.attributes.iter().any(is_enforced) {
            finding
                .remedies
                .push(Remedy::Refresh(vec![resource.label.clone()]));
        }
    }
    Some(finding)
}

/// A change made in AWS, with what an apply does to it and the ways to settle it.
fn drifted(
    context: &Context,
    resource: &Resource,
    rule: &'static Rule,
    verdict: Verdict,
) -> Option<Finding> {
    let mut finding = differing(context, resource, rule, verdict)?;
    let (outlook, why) = after_apply(context, resource, &finding.attributes);
    (finding.outlook, finding.why) = (Some(outlook), why);
    if resource.type_name() == network_acl::RULE {
        finding.remedies.push(Remedy::Revert);
    }
    match context.comparison(resource).source {
        Source::Reader
            if conventions::has_few_writes(resource.type_name()) && resource.is_foreseen =>
        {
            finding.remedies.extend([Remedy::Revert, Remedy::Reapply]);
        }
        Source::Reader => finding.remedies.push(Remedy::Revert),
        Source::Provider => finding.remedies.push(Remedy::Reapply),
        Source::Plan | Source::Nowhere => return Some(finding),
    }
    let enforced = finding.attributes.iter().filter(|row| is_enforced(row));
    let ignorable: BTreeSet<_> = enforced.map(ignore_changes_entry).collect();
    let keep = if ignorable.is_empty() {
        Remedy::Refresh(vec![resource.label.clone()])
    } else {
        Remedy::IgnoreChanges(ignorable.into_iter().collect())
    };
    Some(finding.remedy(Remedy::AdoptValues).remedy(keep))
}

/// A finding that holds all the resource's rows with this verdict, if it has any.
fn differing(
    context: &Context,
    resource: &Resource,
    rule: &'static Rule,
    verdict: Verdict,
) -> Option<Finding> {
    let all = &context.comparison(resource).rows;
    let rows: Vec<_> = all
        .iter()
        .filter(|row| row.verdict == verdict)
        .cloned()
        .collect();
    let argument = rows.first()?.attribute();
    let severity = severity(context, resource, &rows);
    let finding = context.finding(
        rule,
        resource,
        argument,
        severity,
        wording::summary(&rows, all),
    );
    Some(Finding {
        attributes: rows,
        chain: context.chain(resource),
        ..finding.case("")
    })
}

fn severity(context: &Context, resource: &Resource, rows: &[Row]) -> Severity {
    // With no reader, an attribute that the code leaves to AWS may well be one that AWS moves by itself.
    let may_be_read_only = context.comparison(resource).source != Source::Reader
        && resource.declared.is_some()
        && rows.iter().all(|row| row.config.is_none());
    if rows.iter().any(Row::opens_to_world) {
        Severity::Error
    } else if may_be_read_only {
        Severity::Note
    } else {
        Severity::Warning
    }
}

/// Whether the code has a known value, which an apply sets.
fn is_enforced(row: &Row) -> bool {
    row.wanted().is_some()
}

/// What the next apply does to these changes in AWS.
fn after_apply(context: &Context, resource: &Resource, rows: &[Row]) -> (Outlook, Vec<String>) {
    if resource.declared.is_none() {
        let why = "The code is not at hand, so whether an apply would undo this is not known.";
        return (Outlook::Unknown, vec![why.to_owned()]);
    }
    let comparison = context.comparison(resource);
    if comparison.source == Source::Provider && resource.change.is_none() {
        let why = "The provider cannot plan it, so what an apply would do is not known.";
        return (Outlook::Unknown, vec![why.to_owned()]);
    }
    let names = |rows: &[&Row]| wording::names(rows, &comparison.rows);
    let (undone, others): (Vec<_>, Vec<_>) = rows.iter().partition(|row| is_enforced(row));
    let (unknown, unset): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|row| row.config.is_some());
    let (anew, unset): (Vec<_>, Vec<_>) = unset
        .into_iter()
        .partition(|row| is_set_anew(context, resource, row));
    let outlook = match undone.len() + anew.len() {
        _ if !undone.is_empty() && will_be_refused::fails(context, resource) => Outlook::Fails,
        0 if unknown.is_empty() => Outlook::Kept,
        0 => Outlook::Unknown,
        all if all == rows.len() => Outlook::Undone,
        _ => Outlook::PartlyUndone,
    };
    let mut lines = Vec::new();
    if outlook == Outlook::Fails {
        lines.push(format!(
            "The next apply tries to undo the change to {}, and fails.",
            names(&undone)
        ));
    } else if !undone.is_empty() {
        let how = by_replacing(context, resource);
        lines.push(format!(
            "The next apply undoes the change to {}{how}.",
            names(&undone)
        ));
    }
    if !anew.is_empty() {
        let anew = names(&anew);
        let how = by_replacing(context, resource);
        lines.push(format!(
            "The code does not set {anew}, but the next apply gives it a new value{how}."
        ));
    }
    if !unset.is_empty() {
        let unset = names(&unset);
        lines.push(format!(
            "The code does not set {unset}, so the next apply keeps the change."
        ));
    }
    if !unknown.is_empty() {
        let unknown = names(&unknown);
        lines.push(format!(
            "The code's value for {unknown} could not be evaluated; expect an apply to undo it."
        ));
    }
    (outlook, lines)
}

/// Whether the apply moves an attribute that the code does not set.
fn is_set_anew(context: &Context, resource: &Resource, row: &Row) -> bool {
    let Some(change) = context.change(resource) else {
        return false;
    };
    // An update makes a new version of a launch template.
    let follows_latest = resource.change.is_none()
        && change.action == Action::Update
        && row.attribute() == "default_version"
        && resource.arguments()["update_default_version"].is_true();
    change.action.replaces() || change.after[row.attribute()].is_unknown() || follows_latest
}

fn by_replacing(context: &Context, resource: &Resource) -> String {
    if context.action(resource).replaces() {
        format!(", by replacing the {}", chain::noun(resource))
    } else {
        String::new()
    }
}

fn ignore_changes_entry(row: &Row) -> String {
    if row.attribute() == "tags" {
        format!("tags[{}]", hcl_string(&row.path[1..].join(".")))
    } else {
        row.attribute().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const VOLUME: &str = "aws_ebs_volume.data";

    /// A volume that was applied with 10 GiB.
    fn volume(in_code: u32, in_aws: u32) -> Scenario {
        Scenario::new(r#"resource "aws_ebs_volume" "data" { size = 10 }"#)
            .applied(VOLUME, json!({ "id": "vol-1", "iops": 3000 }))
            .edit("10", &in_code.to_string())
            .aws(Kind::Volume, json!({ "id": "vol-1", "size": in_aws }))
    }

    #[test]
    fn a_change_in_aws_to_a_set_argument_is_undone() {
        let finding = volume(10, 5).fires(&CHANGED, VOLUME);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(finding.summary, "size went from 10 to 5 in AWS");
        assert_eq!(finding.why, ["The next apply undoes the change to size."]);
        let ignore = Remedy::IgnoreChanges(vec!["size".to_owned()]);
        assert_eq!(
            finding.remedies,
            [Remedy::Revert, Remedy::AdoptValues, ignore]
        );
    }

    #[test]
    fn an_apply_that_fails_undoes_nothing() {
        assert_eq!(
            volume(10, 20).fires(&CHANGED, VOLUME).why,
            ["The next apply tries to undo the change to size, and fails."]
        );
    }

    #[test]
    fn a_default_version_moves_with_the_next_version_only_if_the_code_says_so() {
        const TEMPLATE: &str = "aws_launch_template.fleet";
        let template = |follows: bool| {
            let code = format!(
                "resource \"aws_launch_template\" \"fleet\" {{\ninstance_type = \"m5.large\"\nupdate_default_version = {follows}\n}}"
            );
            let at = |version| json!({ "id": "lt-1", "default_version": version, "latest_version": version });
            Scenario::new(&code)
                .applied(TEMPLATE, at(1))
                .aws(Kind::Template, at(2))
                .aws_at(
                    Kind::TemplateVersion,
                    "lt-1/2",
                    json!({ "instance_type": "m6i.large" }),
                )
        };
        let planned = template(true).planned_with(TEMPLATE, Action::Update, |change| {
            let unknown = driftscope_model::Value::unknown("");
            change.after.set("default_version", unknown);
        });
        for (scenario, ending) in [
            (template(true), "but the next apply gives it a new value."),
            (planned, "but the next apply gives it a new value."),
            (template(false), "so the next apply keeps the change."),
        ] {
            let why = scenario.fires(&CHANGED, TEMPLATE).why;
            assert_eq!(
                why[1],
                format!("The code does not set default_version, {ending}")
            );
        }
    }

    #[test]
    fn a_change_in_aws_to_an_unset_argument_is_kept() {
        let finding = volume(10, 10)
            .aws(Kind::Volume, json!({ "id": "vol-1", "iops": 4000 }))
            .fires(&CHANGED, VOLUME);
        assert_eq!(
            finding.why,
            ["The code does not set iops, so the next apply keeps the change."]
        );
        assert_eq!(
            finding.remedies.last(),
            Some(&Remedy::Refresh(vec![VOLUME.to_owned()]))
        );
    }

    #[test]
    fn a_change_in_aws_under_ignore_changes_is_silent() {
        volume(10, 20)
            .edit(
                "size = 10",
                "\nsize = 10\nlifecycle { ignore_changes = [size] }\n",
            )
            .is_silent(&CHANGED);
    }

    #[test]
    fn three_different_values_conflict() {
        let finding = volume(30, 20).fires(&CONFLICT, VOLUME);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "size went from 10 to 20 in AWS, and to 30 in the code"
        );
    }

    #[test]
    fn the_same_change_on_both_sides_is_no_conflict() {
        volume(20, 20).is_silent(&CONFLICT);
    }

    #[test]
    fn the_same_change_on_both_sides_leaves_state_behind() {
        let finding = volume(20, 20).fires(&STALE, VOLUME);
        assert_eq!(finding.severity, Severity::Note);
        assert_eq!(finding.summary, "size went from 10 to 20 in AWS");
        assert_eq!(finding.remedies, [Remedy::Refresh(vec![VOLUME.to_owned()])]);
    }

    #[test]
    fn state_is_not_merely_behind_while_the_code_and_aws_disagree() {
        volume(10, 20).is_silent(&STALE);
        volume(20, 10).is_silent(&STALE);
        volume(30, 20).is_silent(&STALE);
    }

    #[test]
    fn an_edit_is_not_applied() {
        let finding = volume(20, 10).fires(&NOT_APPLIED, VOLUME);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(finding.summary, "the code changes size from 10 to 20");
        assert_eq!(finding.remedies, [Remedy::AdoptValues]);
    }

    #[test]
    fn a_value_that_cannot_be_evaluated_is_no_edit() {
        volume(10, 10)
            .edit("10", "data.external.size.result.gib")
            .is_silent(&NOT_APPLIED);
    }
}
