//! Resources that the code, state or AWS lacks altogether.

use driftscope_terraform::{Action, Resource};

use super::{DELETED, NOT_APPLIED, STALE};
use crate::compare::{Source, Status};
use crate::resources::{network_acl, security_group, stores};
use crate::rules::{Context, Finding, Outlook, Remedy, Severity, chain};

pub(super) fn created_or_destroyed(context: &Context, resource: &Resource) -> Option<Finding> {
    let (severity, summary) = change_of_whole(context, resource)?;
    Some(context.finding(&NOT_APPLIED, resource, "", severity, summary))
}

/// What the next apply does to the resource whatever its arguments are, and how much that matters.
pub(super) fn change_of_whole(
    context: &Context,
    resource: &Resource,
) -> Option<(Severity, &'static str)> {
    let action = context.action(resource);
    let status = context.comparison(resource).status;
    if action == Action::Create
        && status == Status::Planned
        && context.moved_from(resource).is_none()
    {
        return Some((Severity::Note, "it is new: the next apply creates it"));
    }
    let summary = if action == Action::Delete && resource.is_deposed() {
        "a replacement left it behind: the next apply destroys it"
    } else if action == Action::Delete && status != Status::Missing {
        "the code no longer has it: the next apply destroys it"
    } else if resource.stored.as_ref()?.tainted {
        "it is tainted: the next apply replaces it"
    } else {
        return None;
    };
    Some((Severity::Warning, summary))
}

pub(super) fn gone_from_code_and_aws(context: &Context, resource: &Resource) -> Option<Finding> {
    if !is_gone(context, resource) || !is_unwanted(resource) {
        return None;
    }
    let finding = context
        .finding(
            &STALE,
            resource,
            "",
            Severity::Note,
            gone(context, resource),
        )
        .why("The code no longer has it either.")
        .remedy(Remedy::Refresh(vec![resource.label.clone()]));
    Some(finding)
}

pub(super) fn gone_from_aws(context: &Context, resource: &Resource) -> Option<Finding> {
    if !is_gone(context, resource) || is_unwanted(resource) {
        return None;
    }
    let (outlook, why) = if resource.declared.is_some() && stores::noun(resource).is_some() {
        (
            Outlook::RecreatedEmpty,
            "The next apply creates a new one, without the old one's data.",
        )
    } else if resource.declared.is_some() {
        (Outlook::Recreated, "The next apply creates a new one.")
    } else {
        (
            Outlook::Unknown,
            "The code is not at hand; if it still has this resource, the next apply creates a new one.",
        )
    };
    let finding = context
        .finding(
            &DELETED,
            resource,
            "",
            Severity::Error,
            gone(context, resource),
        )
        .evidence([format!("state has {}", resource.id())])
        .outlook(outlook)
        .why(why);
    let gone_parent = resource
        .state()
        .entries()
        .values()
        .filter_map(|value| context.stack.owner_of(value.text()))
        .find(|other| other.label != resource.label && is_gone(context, other));
    Some(match gone_parent {
        Some(parent) => finding.caused_by(Some(parent)),
        None if context.comparison(resource).source == Source::Provider => {
            let in_place = (resource.type_name() == network_acl::RULE).then_some(Remedy::Revert);
            finding.remedy(in_place).remedy(Remedy::Reapply)
        }
        None => finding.remedy(Remedy::Revert).remedy(Remedy::Restore),
    })
}

fn is_gone(context: &Context, resource: &Resource) -> bool {
    context.comparison(resource).status == Status::Missing
}

fn is_unwanted(resource: &Resource) -> bool {
    resource.dropped || resource.is_deposed()
}

fn gone(context: &Context, resource: &Resource) -> String {
    match security_group::in_words(context.stack, resource, resource.state()) {
        Some(rule) => format!("the rule {rule} is gone from AWS"),
        None => format!("the {} is gone from AWS", chain::noun(resource)),
    }
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const CODE: &str = r#"resource "aws_subnet" "a" { cidr_block = "10.0.0.0/24" }"#;
    const SUBNET: &str = "aws_subnet.a";

    fn subnet() -> Scenario {
        Scenario::new(CODE).applied(SUBNET, json!({ "id": "subnet-1" }))
    }

    fn dropped() -> Scenario {
        subnet().edit(CODE, "locals {}")
    }

    #[test]
    fn a_new_resource_is_a_note() {
        let finding = Scenario::new(CODE).fires(&NOT_APPLIED, SUBNET);
        assert_eq!(finding.severity, Severity::Note);
        assert_eq!(finding.summary, "it is new: the next apply creates it");
    }

    #[test]
    fn a_resource_that_is_imported_is_not_new() {
        Scenario::new(CODE)
            .file(
                "import.tf",
                "import {\nto = aws_subnet.a\nid = \"subnet-1\"\n}",
            )
            .is_silent(&NOT_APPLIED);
    }

    #[test]
    fn a_dropped_resource_is_destroyed() {
        let finding = dropped().fires(&NOT_APPLIED, SUBNET);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("the code no longer has it"));
    }

    #[test]
    fn a_forgotten_resource_is_not_destroyed() {
        let removed = "removed {\nfrom = aws_subnet.a\nlifecycle { destroy = false }\n}";
        subnet().edit(CODE, removed).is_silent(&NOT_APPLIED);
    }

    #[test]
    fn a_deposed_object_is_destroyed() {
        let finding = dropped()
            .with(|inputs| inputs.state.objects[0].deposed = Some("00ab".to_owned()))
            .fires(&NOT_APPLIED, "aws_subnet.a (deposed 00ab)");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("a replacement left it behind"));
    }

    #[test]
    fn a_tainted_resource_is_replaced_whatever_was_edited() {
        let finding = subnet()
            .edit("/24", "/25")
            .with(|inputs| inputs.state.objects[0].tainted = true)
            .fires(&NOT_APPLIED, SUBNET);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("it is tainted"));
    }

    #[test]
    fn an_applied_resource_is_silent() {
        subnet().is_silent(&NOT_APPLIED);
    }

    #[test]
    fn an_object_that_only_state_has_needs_a_refresh() {
        let scenario = dropped().deleted(Kind::Subnet, "subnet-1");
        let finding = scenario.fires(&STALE, SUBNET);
        assert_eq!(finding.severity, Severity::Note);
        assert_eq!(finding.why, ["The code no longer has it either."]);
        assert_eq!(finding.remedies, [Remedy::Refresh(vec![SUBNET.to_owned()])]);
        scenario.is_silent(&DELETED);
        scenario.is_silent(&NOT_APPLIED);
    }

    #[test]
    fn state_is_not_stale_while_the_code_or_aws_has_the_object() {
        dropped().is_silent(&STALE);
        subnet().deleted(Kind::Subnet, "subnet-1").is_silent(&STALE);
    }

    #[test]
    fn a_deleted_object_is_an_error() {
        let finding = subnet()
            .deleted(Kind::Subnet, "subnet-1")
            .fires(&DELETED, SUBNET);
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.summary, "the subnet is gone from AWS");
    }

    #[test]
    fn a_denied_read_is_no_deletion() {
        let analysis = subnet().denied(Kind::Subnet).analysis();
        assert!(analysis.findings.is_empty());
        assert_eq!(analysis.incomplete.len(), 1);
    }
}
