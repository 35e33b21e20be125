//! Rules, routes and targets that nothing owns.

use driftscope_terraform::Resource;

use super::{STRAY, shown};
use crate::compare::Verdict;
use crate::rules::{Context, Finding, Outlook, Remedy, Severity};

pub(super) fn in_no_state(context: &Context, resource: &Resource) -> Vec<Finding> {
    let mut findings = Vec::new();
    for row in &context.comparison(resource).rows {
        let Verdict::Stray { managed } = row.verdict else {
            continue;
        };
        // Where this state manages none of the collection, another stack may well own the member.
        let (mut severity, mut remedies) = if managed {
            (
                Severity::Warning,
                vec![Remedy::Revert, Remedy::ImportMember],
            )
        } else {
            (Severity::Note, vec![Remedy::ImportMember, Remedy::Revert])
        };
        if row.exposes_more_than_web() || managed && row.opens_to_world() {
            severity = Severity::Error;
            remedies = vec![Remedy::Revert, Remedy::ImportMember];
        }
        let summary = format!(
            "{} {} is not in this state",
            row.label(),
            shown(row.actual())
        );
        let finding = context
            .finding(&STRAY, resource, "", severity, summary)
            .case(row.path.join(" "))
            .outlook(Outlook::Kept)
            .why("No plan shows it, and no apply removes it.");
        findings.push(Finding {
            attributes: vec![row.clone()],
            remedies,
            ..finding
        });
    }
    findings
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const GROUP: &str = "aws_security_group.web";

    fn group_admitting(port: u16, range: &str) -> Scenario {
        let rule = json!({
            "id": "sgr-1", "security_group_id": "sg-1", "direction": "ingress",
            "ip_protocol": "tcp", "from_port": port, "to_port": port, "cidr_ipv4": range,
        });
        Scenario::new(r#"resource "aws_security_group" "web" {}"#)
            .applied(GROUP, json!({ "id": "sg-1" }))
            .aws_at(Kind::Rules, "sg-1", json!([rule]))
    }

    fn with_rule_resource(scenario: Scenario, id: &str, port: u16) -> Scenario {
        let attributes = json!({
            "id": id, "security_group_id": "sg-1",
            "ip_protocol": "tcp", "from_port": port, "to_port": port, "cidr_ipv4": "10.0.0.0/8",
        });
        scenario
            .file(
                "rule.tf",
                r#"resource "aws_vpc_security_group_ingress_rule" "own" {}"#,
            )
            .stored("aws_vpc_security_group_ingress_rule.own", attributes)
    }

    #[test]
    fn a_rule_that_lets_the_world_in_is_an_error() {
        let finding = group_admitting(22, "0.0.0.0/0").fires(&STRAY, GROUP);
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(
            finding.summary,
            "ingress tcp 22 from 0.0.0.0/0 is not in this state"
        );
    }

    #[test]
    fn a_web_port_that_another_stack_may_own_is_a_note() {
        let finding = group_admitting(443, "0.0.0.0/0").fires(&STRAY, GROUP);
        assert_eq!(finding.severity, Severity::Note);
        assert_eq!(finding.remedies, [Remedy::ImportMember, Remedy::Revert]);
    }

    #[test]
    fn a_rule_beside_managed_ones_is_a_warning() {
        let finding =
            with_rule_resource(group_admitting(22, "10.0.0.0/8"), "sgr-2", 80).fires(&STRAY, GROUP);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(finding.remedies, [Remedy::Revert, Remedy::ImportMember]);
    }

    #[test]
    fn a_rule_that_a_resource_owns_is_silent() {
        with_rule_resource(group_admitting(22, "10.0.0.0/8"), "sgr-1", 22).is_silent(&STRAY);
    }
}
