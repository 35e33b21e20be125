//! Holds back the fixes that would go by config which could not be parsed or evaluated.
//!
//! Where there is no HCL at all, state is what the user has to go back to. Where there is HCL that was not understood,
//! it may well hold the very change that AWS has.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use driftscope_model::text::listed;
use driftscope_terraform::{Resource, Stack};

use crate::compare::{Row, Verdict};
use crate::resources::security_group::{RULE_TYPES, rule_resources, standalone_rules};
use crate::rules::{Finding, Remedy};
use crate::views::{GroupPart, TargetAttachment};

pub(super) fn check(stack: &Stack, finding: &Finding, remedy: &Remedy) -> Result<()> {
    let Some(resource) = stack.resource(&finding.address) else {
        return Ok(());
    };
    match remedy {
        Remedy::Rotate { .. } => Ok(()),
        Remedy::Restore | Remedy::Reapply => check_resource(stack, resource),
        Remedy::Revert | Remedy::RestoreAndRevert(_) => check_revert(stack, resource, finding),
        Remedy::AdoptValues
        | Remedy::IgnoreChanges(_)
        | Remedy::ImportMember
        | Remedy::Import(_)
        | Remedy::ImportRules
        | Remedy::Refresh(_)
        | Remedy::UseGroupIds
        | Remedy::RenameArgument { .. }
        | Remedy::Move(_)
        | Remedy::Reindex(_)
        | Remedy::Unwrap(_)
        | Remedy::TryToLookup => check_parsed(stack, resource),
    }
}

/// For what relies on the whole configuration.
pub(super) fn check_all_parsed(stack: &Stack) -> Result<()> {
    let broken = &stack.config.broken;
    ensure!(
        broken.is_empty(),
        "{} could not be parsed, so the config is not known",
        listed(broken)
    );
    Ok(())
}

/// Any file of the resource's module, or of one that calls it, can override it or feed it.
fn check_parsed(stack: &Stack, resource: &Resource) -> Result<()> {
    let calls = &resource.address.modules;
    let mut modules = (0..=calls.len()).filter_map(|depth| stack.config.module_of(&calls[..depth]));
    if modules.all(|module| module.complete) {
        return Ok(());
    }
    check_all_parsed(stack)
}

/// Whether the code may have the resource although it gave no such instance.
fn is_undecided(stack: &Stack, resource: &Resource) -> bool {
    stack.config.exists()
        && resource.declared.is_none()
        && !resource.dropped
        && !resource.is_deposed()
}

/// For a fix that goes by all of the resource's arguments.
pub(super) fn check_resource(stack: &Stack, resource: &Resource) -> Result<()> {
    check_declared(stack, resource)?;
    let arguments = resource.arguments().entries().iter();
    check_known(
        resource,
        arguments
            .filter(|(_, value)| value.has_unknown())
            .map(|(name, _)| name),
    )
}

fn check_declared(stack: &Stack, resource: &Resource) -> Result<()> {
    check_parsed(stack, resource)?;
    ensure!(
        !is_undecided(stack, resource),
        "the config of {} could not be evaluated: its module is not at hand, or its count or for_each is unknown",
        resource.label
    );
    Ok(())
}

fn check_known(resource: &Resource, unknown: impl Iterator<Item = impl ToString>) -> Result<()> {
    let unknown = listed(unknown);
    ensure!(
        unknown.is_empty(),
        "the config's {unknown} of {} could not be evaluated",
        resource.label
    );
    Ok(())
}

fn check_revert(stack: &Stack, resource: &Resource, finding: &Finding) -> Result<()> {
    let rows = &finding.attributes;
    // A rule is written whole, whichever of its arguments has drifted.
    let is_whole_rule = RULE_TYPES.contains(&resource.type_name())
        && rows.iter().any(|row| row.attribute() != "tags");
    if is_whole_rule || rows.is_empty() && super::restore::is_link(resource) {
        return check_resource(stack, resource);
    }
    check_declared(stack, resource)?;
    if rows
        .iter()
        .any(|row| matches!(row.verdict, Verdict::Stray { .. }))
    {
        return check_no_claimant(stack, resource);
    }
    // With some rows known, the revert puts those back and names the others.
    if rows
        .iter()
        .all(|row| row.config.is_some() && row.wanted().is_none())
    {
        let names: BTreeSet<_> = rows.iter().map(Row::label).collect();
        check_known(resource, names.into_iter())?;
    }
    Ok(())
}

/// A member is only stray if no code asks for it, wherever that code is.
fn check_no_claimant(stack: &Stack, parent: &Resource) -> Result<()> {
    check_all_parsed(stack)?;
    let is_on_parent = |part: &&Resource| {
        [part.state(), part.arguments()].into_iter().any(|side| {
            GroupPart(side).security_group_id().text() == parent.id()
                || TargetAttachment(side).target_group_arn() == parent.id()
        })
    };
    let attachments = stack.of_type("aws_lb_target_group_attachment");
    for part in rule_resources(stack)
        .chain(attachments)
        .filter(is_on_parent)
    {
        let arguments = part.arguments();
        let is_vague = if part.type_name() == "aws_lb_target_group_attachment" {
            let mut values = arguments.children();
            values.any(|value| value.has_unknown() && stack.awaited(value).is_none())
        } else {
            arguments.has_unknown() && standalone_rules(stack, part, arguments).partial
        };
        if is_vague || is_undecided(stack, part) {
            bail!(
                "the config of {} could not be evaluated, and may ask for this very member",
                part.label
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use driftscope_terraform::hcl::{Config, Sources};
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const SUBNET: &str = "aws_subnet.a";
    const CODE: &str = r#"resource "aws_subnet" "a" { tags = { Team = "shop" } }"#;
    const UNKNOWN: &str = "data.external.team.result";

    fn retagged() -> Scenario {
        Scenario::new(CODE)
            .applied(SUBNET, json!({ "id": "subnet-1" }))
            .aws(
                Kind::Subnet,
                json!({ "id": "subnet-1", "tags": { "Team": "data" } }),
            )
    }

    fn only_finding(scenario: &Scenario) -> Finding {
        let findings = scenario.analysis().findings;
        assert_eq!(findings.len(), 1, "{findings:#?}");
        findings[0].clone()
    }

    fn offers_revert(finding: &Finding) -> bool {
        finding
            .fixes
            .iter()
            .any(|offer| offer.remedy == Remedy::Revert)
    }

    /// Why the revert is refused when these files take the place of the code.
    fn refusal_with(files: &[(&str, &str)]) -> Option<String> {
        let sources: Sources = files
            .iter()
            .map(|(name, text)| ((*name).to_owned(), (*text).into()))
            .collect();
        let inputs = retagged().estate().stacks[0].inputs.clone();
        let stack = Stack::restore(inputs, Config::load(&sources), &[].into());
        let refusal = check(&stack, &only_finding(&retagged()), &Remedy::Revert).err();
        refusal.map(|why| why.to_string())
    }

    #[test]
    fn a_file_that_does_not_parse_holds_the_revert_back() {
        let why = "typo.tf could not be parsed, so the config is not known";
        let typo = ("typo.tf", "locals {");
        assert_eq!(refusal_with(&[typo]).unwrap(), why);
        assert_eq!(refusal_with(&[("main.tf", CODE), typo]).unwrap(), why);
    }

    #[test]
    fn whole_code_or_none_at_all_does_not() {
        assert_eq!(refusal_with(&[("main.tf", CODE)]), None);
        assert_eq!(refusal_with(&[]), None);
        assert!(offers_revert(&only_finding(&retagged())));
    }

    #[test]
    fn what_cannot_be_evaluated_is_not_reverted_and_the_finding_says_why() {
        for (old, new) in [
            (r#""shop""#, UNKNOWN.to_owned()),
            (
                r#"tags = { Team = "shop" }"#,
                format!("\nfor_each = {UNKNOWN}\ntags = {{ Team = each.value }}\n"),
            ),
        ] {
            let scenario = retagged().edit(old, &new);
            let finding = only_finding(&scenario);
            assert!(!offers_revert(&finding));
            assert!(finding.evidence.concat().contains("could not be evaluated"));
            let is_refused = scenario.with_findings(|context, findings| {
                let planned = |finding| crate::fix::plan(context, finding, &Remedy::Revert);
                findings
                    .first()
                    .map(planned)
                    .is_some_and(|fix| fix.is_err())
            });
            assert!(is_refused);
        }
    }

    #[test]
    fn a_stray_rule_that_unevaluated_code_may_ask_for_stays() {
        let code = r#"
            resource "aws_security_group" "a" {}
            resource "aws_vpc_security_group_ingress_rule" "a" {
              security_group_id = aws_security_group.a.id
              ip_protocol       = "tcp"
              from_port         = 80
              to_port           = 80
              cidr_ipv4         = "10.0.0.0/8"
            }"#;
        let known = Scenario::new(code)
            .applied("aws_security_group.a", json!({ "id": "sg-1" }))
            .admits("sg-1", 80, "192.0.2.0/24");
        let can_revert =
            |scenario: &Scenario| scenario.analysis().findings.iter().any(offers_revert);
        assert!(can_revert(&known));
        assert!(!can_revert(&known.edit(r#""10.0.0.0/8""#, UNKNOWN)));
    }
}
