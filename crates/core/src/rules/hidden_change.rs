use std::collections::BTreeMap;

use driftscope_model::text::listed;
use driftscope_model::{Kind, Value};
use driftscope_terraform::eval::{Derivation, Origin};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types, chain};
use crate::compare::{Row, Status, Verdict};
use crate::resources::group_argument;

pub const RULE: Rule = Rule {
    code: "hidden-change",
    title: "The plan is silent, and should not be",
    explanation: "The code and AWS differ, or are about to, and the plan shows nothing. One unknown id passed through `compact()`, \
        `distinct()`, `split(join())` or `for … if` makes a whole list of groups unknown, and the provider reads that as unchanged. \
        Removing the last inline rule leaves it in force. The provider does not see a new size in `ebs_block_device`; old providers \
        miss a deregistered target; and a launch template's default version does not advance by itself.",
    silent: "The plan shows the attribute as unknown or changed; the attribute is ignored; or the list is built with `concat()`, `flatten()` or `sort()`.",
    advice: "Build the list without that function, so that the plan shows the change; or run `driftscope migrate`.",
    in_migration: InMigration::MovesHolder,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: Types::Any,
            check: |context, resource| {
                Ok(Vec::from_iter(unknown_list_of_groups(context, resource)))
            },
        },
        Case {
            on: Types::Only(&["aws_security_group"]),
            check: |context, resource| Ok(last_inline_rule_removed(context, resource)),
        },
        Case {
            on: Types::Only(&["aws_instance"]),
            check: |context, resource| Ok(resized_inline_disk(context, resource)),
        },
        Case {
            on: Types::Only(&["aws_lb_target_group_attachment"]),
            check: |context, resource| Ok(Vec::from_iter(deregistered_target(context, resource))),
        },
        Case {
            on: Types::Only(&["aws_launch_template"]),
            check: |context, resource| {
                Ok(Vec::from_iter(default_version_behind(context, resource)))
            },
        },
    ],
};

/// The new groups that the resource's code names and its plan does not, if any, each with the call that hides it.
pub fn hidden_groups<'a>(
    context: &Context<'a>,
    resource: &'a Resource,
) -> Option<Vec<(&'a Resource, &'a Origin)>> {
    let argument = group_argument(resource)?;
    let origin = resource.origin(argument)?;
    let is_shown = resource
        .change
        .as_ref()
        .is_some_and(|change| change.changes(argument) || change.action.destroys());
    if !origin.unknown || is_shown || resource.stored.is_none() || resource.ignores(&[argument]) {
        return None;
    }
    let mut hidden = BTreeMap::new();
    for hider in origin.all().into_iter().filter(|origin| hides(origin)) {
        for index in resources_read(context, hider) {
            let group = &context.stack.resources[index];
            if group.type_name() == "aws_security_group" && context.action(group).creates() {
                hidden.entry(index).or_insert((group, hider));
            }
        }
    }
    (!hidden.is_empty()).then(|| hidden.into_values().collect())
}

/// Whether this step made a whole list unknown, since its length depends on its members.
fn hides(origin: &Origin) -> bool {
    let drops_members = ["compact", "distinct", "split"]
        .iter()
        .any(|name| origin.calls(name));
    origin.unknown && (drops_members || origin.step == Derivation::Filter)
}

/// The indexes of the resources that went into a value.
fn resources_read(context: &Context, origin: &Origin) -> Vec<usize> {
    let mut indexes = Vec::new();
    for part in origin.all() {
        if let Derivation::Read { resource, .. } = &part.step {
            indexes.extend(context.stack.indexes_within(resource));
        }
    }
    indexes
}

fn unknown_list_of_groups(context: &Context, holder: &Resource) -> Option<Finding> {
    let hidden = hidden_groups(context, holder)?;
    let argument = group_argument(holder)?;
    let (group, hider) = hidden[0];
    let function = hider.label().unwrap_or_default();
    let noun = chain::noun(holder);
    let groups = listed(hidden.iter().map(|(group, _)| &group.label));
    let summary = format!(
        "the plan never moves this {noun} to {groups}: {function} hides the change to {argument}"
    );
    let outcome = if context.action(holder) == Action::Update {
        "It is updated for another reason, so the apply fails with an inconsistent final plan."
    } else {
        "It stays on its old groups until a second apply."
    };
    let mut finding = context
        .finding(&RULE, holder, argument, Severity::Error, summary)
        .why(format!("The new group's id is not known yet, so {function} makes the whole list unknown, and the provider takes that for no change."))
        .why(outcome);
    finding.chain = chain_from_group(holder, argument, group);
    if let Some(place) = context.stack.place_of_origin(hider) {
        let line = context.quote(&place);
        if !finding.evidence.contains(&line) {
            finding.evidence.push(line);
        }
        finding = finding.remedy(Remedy::Unwrap(place));
    }
    Some(finding)
}

fn chain_from_group(holder: &Resource, argument: &str, group: &Resource) -> Vec<String> {
    let way = holder
        .origin(argument)
        .and_then(|origin| origin.way_to(&|step| step.is_read_of(&group.address)))
        .unwrap_or_default();
    let steps = way.iter().rev().filter_map(|step| step.label());
    steps.chain([format!("{argument} unchanged")]).collect()
}

fn last_inline_rule_removed(context: &Context, group: &Resource) -> Vec<Finding> {
    // State has them, and no resource does: they were inline once, or a refresh copied them.
    let is_left =
        |row: &Row| row.verdict == Verdict::Stray { managed: false } && !row.state.is_null();
    let mut findings = Vec::new();
    for name in ["ingress", "egress"] {
        let rows = context.rows(group, name);
        if rows.is_empty() || !rows.iter().all(is_left) {
            continue;
        }
        let severity = if rows.iter().any(Row::exposes_more_than_web) {
            Severity::Error
        } else {
            Severity::Warning
        };
        let rules = listed(rows.iter().map(Row::actual));
        let summary = format!("the code has no {name} block, but {rules} is still in force");
        let finding = context
            .finding(&RULE, group, name, severity, summary)
            .why(format!("A group with no {name} block leaves its rules alone, so removing the last block removes nothing."))
            .advice(format!("If another stack owns these rules, load it too. If nobody does, set `{name} = []` or revoke them."))
            .explains(name)
            .remedy(Remedy::Revert);
        findings.push(finding);
    }
    findings
}

fn resized_inline_disk(context: &Context, instance: &Resource) -> Vec<Finding> {
    const DISKS: &str = "ebs_block_device";
    if instance.ignores(&[DISKS]) || instance.action().replaces() {
        return Vec::new();
    }
    let live = context.live(instance)[DISKS].items();
    let resized = |wanted: &Value| {
        let device = &wanted["device_name"];
        let size = wanted["volume_size"].int()?;
        let actual =
            live.iter().find(|disk| disk["device_name"] == *device)?["volume_size"].int()?;
        if size == actual {
            return None;
        }
        let summary = format!(
            "the code gives {device} {size} GiB, AWS has {actual}, and no plan will change it"
        );
        let finding = context
            .finding(&RULE, instance, DISKS, Severity::Warning, summary)
            .case(device.text())
            .why("The provider does not detect changes inside `ebs_block_device`.")
            .advice("Manage the disk as an `aws_ebs_volume` with an `aws_volume_attachment`.")
            .explains(DISKS);
        Some(finding)
    };
    instance.arguments()[DISKS]
        .blocks()
        .iter()
        .filter_map(resized)
        .collect()
}

fn deregistered_target(context: &Context, attachment: &Resource) -> Option<Finding> {
    let planned = attachment.change.as_ref()?.action;
    if planned != Action::NoOp || context.comparison(attachment).status != Status::Missing {
        return None;
    }
    let summary = "the target is deregistered, and the plan does not register it again";
    let finding = context
        .finding(&RULE, attachment, "", Severity::Warning, summary)
        .why("Either the plan is older than the change, or this provider does not read attachments back.")
        .advice("Plan again; if it stays silent, upgrade the provider or replace the attachment.");
    Some(finding)
}

fn default_version_behind(context: &Context, template: &Resource) -> Option<Finding> {
    let live = context
        .reader(template)
        .peek(Kind::Template, template.id())?;
    let default = &live["default_version"];
    let latest = &live["latest_version"];
    if template.sets("default_version") || default.int() >= latest.int() {
        return None;
    }
    let follows_default = |user: &&Resource| {
        let used = user.state()["launch_template"].block();
        used["id"].text() == template.id() && matches!(used["version"].text(), "" | "$Default")
    };
    let user = &context.stack.resources.iter().find(follows_default)?.label;
    let summary = format!("{user} launches version {default}, though the latest is {latest}");
    let finding = context
        .finding(&RULE, template, "", Severity::Warning, summary)
        .why("It follows the default version, which does not advance by itself.")
        .advice("Set `update_default_version`, or refer to `latest_version`.");
    Some(finding)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const INSTANCE: &str = "aws_instance.web";
    const GROUP: &str = "aws_security_group.web";
    const ATTACHMENT: &str = "aws_lb_target_group_attachment.web";
    const TEMPLATE: &str = "aws_launch_template.web";

    fn new_group_through(function: &str) -> Scenario {
        Scenario::new(r#"resource "aws_instance" "web" { vpc_security_group_ids = ["sg-1"] }"#)
            .applied(INSTANCE, json!({ "id": "i-1" }))
            .file("group.tf", r#"resource "aws_security_group" "new" {}"#)
            .edit(
                r#"["sg-1"]"#,
                &format!("{function}([aws_security_group.new.id])"),
            )
    }

    #[test]
    fn compact_hides_a_new_group() {
        let finding = new_group_through("compact").fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(
            finding.chain,
            [
                "aws_security_group.new.id",
                "compact()",
                "vpc_security_group_ids unchanged"
            ]
        );
        assert!(matches!(finding.remedies[..], [Remedy::Unwrap(_)]));
    }

    #[test]
    fn concat_shows_a_new_group() {
        new_group_through("concat").is_silent(&RULE);
    }

    fn once_inline(code: &str) -> Scenario {
        let inline = json!({ "protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["10.0.0.0/8"] });
        let live = json!({
            "id": "sgr-1", "security_group_id": "sg-1", "direction": "ingress",
            "ip_protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_ipv4": "10.0.0.0/8",
        });
        Scenario::new(&format!(
            r#"resource "aws_security_group" "web" {{ {code} }}"#
        ))
        .applied(GROUP, json!({ "id": "sg-1", "ingress": [inline] }))
        .aws_at(Kind::Rules, "sg-1", json!([live]))
    }

    #[test]
    fn removing_the_last_block_leaves_its_rule() {
        let finding = once_inline("").fires(&RULE, GROUP);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "the code has no ingress block, but tcp 22 from 10.0.0.0/8 is still in force"
        );
    }

    #[test]
    fn an_empty_list_removes_the_rule() {
        once_inline("ingress = []").is_silent(&RULE);
    }

    fn disk_of(size_in_aws: u32) -> Scenario {
        let code = r#"resource "aws_instance" "web" {
          ebs_block_device {
            device_name = "/dev/sdf"
            volume_size = 20
          }
        }"#;
        let devices = json!([{ "device_name": "/dev/sdf", "volume_id": "vol-1" }]);
        Scenario::new(code)
            .applied(INSTANCE, json!({ "id": "i-1", "devices": devices }))
            .aws(Kind::Volume, json!({ "id": "vol-1", "size": size_in_aws }))
    }

    #[test]
    fn no_plan_resizes_an_inline_disk() {
        let finding = disk_of(10).fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(
            finding
                .summary
                .starts_with("the code gives /dev/sdf 20 GiB, AWS has 10")
        );
    }

    #[test]
    fn an_inline_disk_of_the_right_size_is_silent() {
        disk_of(20).is_silent(&RULE);
    }

    fn deregistered(planned: Action) -> Scenario {
        Scenario::new(r#"resource "aws_lb_target_group_attachment" "web" { target_id = "i-1" }"#)
            .stored(
                ATTACHMENT,
                json!({ "id": "web-1", "target_group_arn": "web", "port": 80 }),
            )
            .aws(Kind::TargetGroup, json!({ "id": "web" }))
            .planned(ATTACHMENT, planned)
    }

    #[test]
    fn a_plan_misses_a_deregistered_target() {
        let finding = deregistered(Action::NoOp).fires(&RULE, ATTACHMENT);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("the target is deregistered"));
    }

    #[test]
    fn a_plan_that_registers_the_target_again_is_silent() {
        deregistered(Action::Create).is_silent(&RULE);
    }

    fn launched_at(version: &str) -> Scenario {
        let code = r#"
            resource "aws_launch_template" "web" {}
            resource "aws_autoscaling_group" "web" {}"#;
        let group =
            json!({ "id": "web", "launch_template": [{ "id": "lt-1", "version": version }] });
        Scenario::new(code)
            .applied(
                TEMPLATE,
                json!({ "id": "lt-1", "default_version": 1, "latest_version": 2 }),
            )
            .stored("aws_autoscaling_group.web", group)
    }

    #[test]
    fn the_default_version_stays_behind() {
        let finding = launched_at("$Default").fires(&RULE, TEMPLATE);
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "aws_autoscaling_group.web launches version 1, though the latest is 2"
        );
    }

    #[test]
    fn following_the_latest_version_is_silent() {
        launched_at("$Latest").is_silent(&RULE);
    }
}
