//! Values that only AWS sets.

use driftscope_model::text::listed;
use driftscope_terraform::Resource;

use super::{MOVED, wording};
use crate::compare::{Row, Source, Verdict};
use crate::rules::{Context, Finding, Remedy, Severity};

pub(super) fn moved_and_read(context: &Context, resource: &Resource) -> Vec<Finding> {
    let finding = |row: &Row| {
        let (mut users, _) = context.readers_of(resource, row.path.last()?);
        if context.comparison(resource).source == Source::Provider {
            users.retain(|user| context.action(user).writes());
        }
        if users.is_empty() {
            return None;
        }
        let users = listed(users.iter().map(|user| &user.label));
        let finding = context
            .finding(
                &MOVED,
                resource,
                "",
                Severity::Warning,
                wording::sentence(row),
            )
            .case(row.label())
            .why(format!("It is read by {users}."))
            .remedy(Remedy::Refresh(vec![resource.label.clone()]));
        Some(Finding {
            attributes: vec![row.clone()],
            ..finding
        })
    };
    let rows = &context.comparison(resource).rows;
    rows.iter()
        .filter(|row| row.verdict == Verdict::Moved)
        .filter_map(finding)
        .collect()
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const RECORD: &str =
        r#"resource "aws_route53_record" "web" { records = [aws_instance.web.public_ip] }"#;

    /// An instance that had 203.0.113.1 at the last apply.
    fn instance_at(address: &str, reader: &str) -> Scenario {
        Scenario::new(r#"resource "aws_instance" "web" {}"#)
            .file("reader.tf", reader)
            .applied(
                "aws_instance.web",
                json!({ "id": "i-1", "public_ip": "203.0.113.1" }),
            )
            .aws(Kind::Instance, json!({ "id": "i-1", "public_ip": address }))
    }

    #[test]
    fn fires_when_a_resource_reads_the_moved_value() {
        let finding = instance_at("203.0.113.2", RECORD).fires(&MOVED, "aws_instance.web");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "public_ip went from 203.0.113.1 to 203.0.113.2 in AWS"
        );
        assert_eq!(finding.why, ["It is read by aws_route53_record.web."]);
        assert_eq!(
            finding.remedies,
            [Remedy::Refresh(vec!["aws_instance.web".to_owned()])]
        );
    }

    #[test]
    fn is_silent_when_the_value_stayed() {
        instance_at("203.0.113.1", RECORD).is_silent(&MOVED);
    }

    #[test]
    fn is_silent_when_another_attribute_is_read() {
        instance_at("203.0.113.2", &RECORD.replace("public_ip", "id")).is_silent(&MOVED);
    }

    #[test]
    fn is_silent_when_only_an_output_reads_it() {
        let output = r#"output "address" { value = aws_instance.web.public_ip }"#;
        instance_at("203.0.113.2", output).is_silent(&MOVED);
    }
}
