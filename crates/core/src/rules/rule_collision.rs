use driftscope_model::text::listed;
use driftscope_model::{By, GroupRule, Kind, Read, call};
use driftscope_terraform::{Action, PlannedChange, Resource};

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
    cases: &[
        Case {
            on: Types::Only(&RULE_TYPES),
            check: exists_elsewhere,
        },
        Case {
            on: Types::Only(&RULE_TYPES),
            check: repeats_its_predecessor,
        },
        Case {
            on: Types::Only(&RULE_TYPES),
            check: partly_revoked,
        },
        Case {
            on: Types::Only(&RULE_TYPES),
            check: leaves_a_gap,
        },
    ],
};

/// The type that holds several rules, and so has no one rule's id to import by.
const OLD_TYPE: &str = "aws_security_group_rule";

fn exists_elsewhere(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(Creation { foreign, .. }) = Creation::of(context, resource)? else {
        return Ok(Vec::new());
    };
    let Some(first) = foreign.first() else {
        return Ok(Vec::new());
    };
    let rules = listed(&foreign);
    let owner = context.rule_owner(first);
    let error = |summary| finding(context, resource, Severity::Error, summary);
    let mut found = match owner {
        Some(leaving @ Resource { label, .. }) if context.action(leaving).destroys() => {
            error(format!("{rules} is created while {label} still has it; the apply can fail and leave it absent")).caused_by(owner)
        }
        Some(Resource { label, .. }) => error(format!("{label} already has {rules}, so the apply fails as a duplicate")),
        None => error(format!("{rules} already exists in AWS, so the apply fails as a duplicate")),
    };
    let hands_over =
        |owner: &Resource| owner.type_name() == OLD_TYPE && context.action(owner) == Action::Delete;
    if resource.type_name() != OLD_TYPE && owner.is_none_or(hands_over) {
        found = found.remedy(Remedy::ImportRules);
    }
    Ok(vec![found])
}

fn repeats_its_predecessor(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(creation) = Creation::of_own_rules(context, resource, Action::CreateThenDelete)?
    else {
        return Ok(Vec::new());
    };
    let rules = listed(&creation.own);
    let summary = format!(
        "the new rule repeats {rules} while the old one has it, so the apply fails as a duplicate"
    );
    Ok(vec![finding(context, resource, Severity::Error, summary)])
}

fn partly_revoked(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(creation) = Creation::of_own_rules(context, resource, Action::Create)? else {
        return Ok(Vec::new());
    };
    let rules = listed(&creation.own);
    let summary =
        format!("part of the rule is gone, so it is created whole, and {rules} is a duplicate");
    let found = finding(context, resource, Severity::Error, summary);
    Ok(vec![
        found.advice("Restore the missing range, or split the rule."),
    ])
}

fn leaves_a_gap(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(Creation {
        group, live, own, ..
    }) = Creation::of_own_rules(context, resource, Action::DeleteThenCreate)?
    else {
        return Ok(Vec::new());
    };
    let stays = |rule| {
        context
            .rule_owner(rule)
            .is_none_or(|owner| !context.action(owner).destroys())
    };
    let is_covered = |rule| {
        live.iter()
            .any(|other| flows::covers(other, rule) && stays(other))
    };
    let reader = context.reader(resource);
    if own.iter().all(is_covered) || reader.find(Kind::Interface, By::Group, &group)?.is_empty() {
        return Ok(Vec::new());
    }
    let rules = listed(&own);
    let summary =
        format!("{rules} is revoked and then added again, so new connections fail meanwhile");
    Ok(vec![finding(context, resource, Severity::Warning, summary)])
}

fn finding(context: &Context, resource: &Resource, severity: Severity, summary: String) -> Finding {
    context
        .finding(&RULE, resource, "", severity, summary)
        .explains("")
}

/// A rule resource that the apply creates in a group that exists.
struct Creation {
    action: Action,
    group: String,
    /// All the group's rules in AWS.
    live: Vec<GroupRule>,
    /// The rules that it asks for and AWS has already, which are its own in state.
    own: Vec<GroupRule>,
    /// Likewise, but another resource's or nobody's.
    foreign: Vec<GroupRule>,
}

impl Creation {
    fn of(context: &Context, resource: &Resource) -> Read<Option<Self>> {
        let creates =
            |change: &&PlannedChange| change.action.creates() && change.importing.is_none();
        let Some(change) = context.change(resource).filter(creates) else {
            return Ok(None);
        };
        let wanted = standalone_rules(context.stack, resource, &resource.wanted()).atoms();
        let group = wanted.first().map(|rule| rule.group.clone());
        let Some(group) = group.filter(|group| !call::GroupRef::of(group).is_planned()) else {
            return Ok(None);
        };
        let live = topology::live_rules(&context.reader(resource), &group)?;
        let live: Vec<_> = live.into_iter().map(|live| live.rule).collect();
        let is_own = |rule: &GroupRule| {
            context
                .rule_owner(rule)
                .is_some_and(|owner| owner.label == resource.label)
        };
        let (own, foreign) = wanted
            .into_iter()
            .filter(|rule| live.contains(rule))
            .partition(is_own);
        // A rule with a range missing is created whole, which only a plan would otherwise show.
        let action = if !context.is_planned(resource) && has_lost_a_part(context, resource) {
            Action::Create
        } else {
            change.action
        };
        Ok(Some(Self {
            action,
            group,
            live,
            own,
            foreign,
        }))
    }

    /// A creation by this action that meets rules of its own, and no others.
    fn of_own_rules(context: &Context, resource: &Resource, action: Action) -> Read<Option<Self>> {
        Ok(Self::of(context, resource)?.filter(|creation| {
            creation.action == action && !creation.own.is_empty() && creation.foreign.is_empty()
        }))
    }
}

/// Whether AWS differs in something on which the code and state agree.
fn has_lost_a_part(context: &Context, resource: &Resource) -> bool {
    let mut rows = context.comparison(resource).differences();
    rows.any(|row| row.wanted().is_some_and(|wanted| wanted.same(&row.state)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::kit::Scenario;

    const OLD: &str = "aws_security_group_rule.ssh";
    const NEW: &str = "aws_vpc_security_group_ingress_rule.ssh";
    const FIRST: &str = "10.1.0.0/16";
    const SECOND: &str = "10.2.0.0/16";

    const OLD_CODE: &str = r#"resource "aws_security_group_rule" "ssh" {
      type              = "ingress"
      security_group_id = "sg-1"
      protocol          = "tcp"
      from_port         = 22
      to_port           = 22
      cidr_blocks       = ["10.1.0.0/16", "10.2.0.0/16"]
    }"#;

    const NEW_CODE: &str = r#"resource "aws_vpc_security_group_ingress_rule" "ssh" {
      security_group_id = "sg-1"
      ip_protocol       = "tcp"
      from_port         = 22
      to_port           = 22
      cidr_ipv4         = "10.1.0.0/16"
    }"#;

    /// The group is in use, and admits SSH from these ranges.
    fn admitting(scenario: Scenario, ranges: &[&str]) -> Scenario {
        let rule = |range| {
            json!({
                "id": range, "security_group_id": "sg-1", "direction": "ingress",
                "ip_protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_ipv4": range,
            })
        };
        scenario
            .aws_at(
                Kind::Rules,
                "sg-1",
                ranges.iter().map(rule).collect::<Json>(),
            )
            .aws(
                Kind::Interface,
                json!({ "id": "eni-1", "security_groups": ["sg-1"] }),
            )
    }

    fn applied_rule(in_aws: &[&str]) -> Scenario {
        admitting(
            Scenario::new(OLD_CODE).stored(OLD, json!({ "id": "sgrule-1" })),
            in_aws,
        )
    }

    fn second_range_edited(in_aws: &[&str]) -> Scenario {
        applied_rule(in_aws).edit(SECOND, "10.3.0.0/16")
    }

    fn creating_first(scenario: Scenario) -> Scenario {
        scenario.edit(
            "protocol",
            "lifecycle { create_before_destroy = true }\nprotocol",
        )
    }

    #[test]
    fn a_rule_added_by_hand_is_imported() {
        let finding = admitting(Scenario::new(NEW_CODE), &[FIRST]).fires(&RULE, NEW);
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.contains("already exists in AWS"));
        assert_eq!(finding.remedies, [Remedy::ImportRules]);
    }

    #[test]
    fn a_rule_that_another_resource_keeps_is_not_imported() {
        let finding = applied_rule(&[FIRST, SECOND])
            .file("new.tf", NEW_CODE)
            .fires(&RULE, NEW);
        assert!(
            finding
                .summary
                .starts_with("aws_security_group_rule.ssh already has")
        );
        assert_eq!(finding.remedies, []);
    }

    #[test]
    fn a_rule_that_another_resource_gives_up_can_end_up_absent() {
        let finding = applied_rule(&[FIRST, SECOND])
            .edit(OLD_CODE, NEW_CODE)
            .fires(&RULE, NEW);
        assert!(finding.summary.ends_with("leave it absent"));
        assert_eq!(finding.cause.as_deref(), Some(OLD));
    }

    #[test]
    fn an_overlapping_range_is_no_duplicate() {
        admitting(Scenario::new(NEW_CODE), &["10.0.0.0/8"]).is_silent(&RULE);
    }

    #[test]
    fn creating_first_repeats_the_range_that_stays() {
        let finding = creating_first(second_range_edited(&[FIRST, SECOND])).fires(&RULE, OLD);
        assert_eq!(finding.severity, Severity::Error);
        assert!(
            finding
                .summary
                .starts_with("the new rule repeats tcp 22 from 10.1.0.0/16")
        );
    }

    #[test]
    fn creating_first_is_safe_when_no_range_stays() {
        creating_first(second_range_edited(&[FIRST, SECOND]))
            .edit(FIRST, "10.4.0.0/16")
            .is_silent(&RULE);
    }

    #[test]
    fn a_partly_revoked_rule_is_created_whole() {
        let finding = applied_rule(&[FIRST]).fires(&RULE, OLD);
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.starts_with("part of the rule is gone"));
    }

    #[test]
    fn a_wholly_revoked_rule_collides_with_nothing() {
        applied_rule(&[])
            .aws(Kind::Group, json!({ "id": "sg-1" }))
            .is_silent(&RULE);
    }

    #[test]
    fn destroying_first_leaves_a_gap() {
        let finding = second_range_edited(&[FIRST, SECOND]).fires(&RULE, OLD);
        assert_eq!(finding.severity, Severity::Warning);
        assert!(
            finding
                .summary
                .starts_with("tcp 22 from 10.1.0.0/16 is revoked and then added again")
        );
    }

    #[test]
    fn a_wider_rule_or_an_unused_group_leaves_no_gap() {
        second_range_edited(&[FIRST, SECOND, "10.0.0.0/8"]).is_silent(&RULE);
        second_range_edited(&[FIRST, SECOND])
            .deleted(Kind::Interface, "eni-1")
            .is_silent(&RULE);
    }
}
