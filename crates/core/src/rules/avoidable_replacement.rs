use driftscope_model::text::listed;
use driftscope_terraform::Resource;

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "avoidable-replacement",
    title: "A change of groups replaces the instance, though EC2 can make it in place",
    explanation: "Any change to an instance's `security_groups` forces its replacement. The argument dates from EC2-Classic. In a VPC, \
        the default one included, `vpc_security_group_ids` changes the groups of the running instance.",
    silent: "The names match AWS, or the argument is only in state. Ids that match AWS are `perpetual-diff`.",
    advice: "Use `vpc_security_group_ids` with the groups' ids. No subnet needs adding.",
    in_migration: InMigration::TakesEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Only(&["aws_instance"]),
        check: |context, resource| Ok(Vec::from_iter(groups_by_name(context, resource))),
    }],
};

const ARGUMENT: &str = "security_groups";

fn groups_by_name(context: &Context, instance: &Resource) -> Option<Finding> {
    let change = context.change(instance)?;
    let live = context.live(instance);
    let mut forced = change.forced_by();
    if !forced.contains(&ARGUMENT)
        || live["vpc_id"].is_blank()
        || change.after[ARGUMENT].same(&live["vpc_security_group_ids"])
    {
        return None;
    }
    let summary = "the change to security_groups destroys the instance, though EC2 can change groups in place";
    let mut finding = context
        .finding(&RULE, instance, ARGUMENT, Severity::Error, summary)
        .evidence([format!("{} is in {}", instance.id(), live["vpc_id"])])
        .explains(ARGUMENT)
        .remedy(Remedy::UseGroupIds);
    forced.retain(|name| *name != ARGUMENT);
    if !forced.is_empty() {
        let others = listed(forced);
        finding = finding.why(format!(
            "It is replaced for {others} too, so this edit alone does not save it."
        ));
    }
    finding.chain = context.chain(instance);
    Some(finding)
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const INSTANCE: &str = "aws_instance.web";

    fn instance() -> Scenario {
        let code = r#"resource "aws_instance" "web" {
          ami             = "ami-1"
          security_groups = ["old"]
        }"#;
        let live = json!({ "id": "i-1", "vpc_id": "vpc-1", "group_names": ["old"], "vpc_security_group_ids": ["sg-1"] });
        Scenario::new(code)
            .applied(INSTANCE, live)
            .aws(Kind::Vpc, json!({ "id": "vpc-1", "is_default": true }))
    }

    #[test]
    fn fires_when_a_name_changes() {
        let finding = instance().edit("old", "new").fires(&RULE, INSTANCE);
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.remedies, [Remedy::UseGroupIds]);
        assert_eq!(finding.chain, ["security_groups", "instance replaced"]);
    }

    #[test]
    fn says_what_else_replaces_the_instance() {
        let finding = instance()
            .edit("old", "new")
            .edit("ami-1", "ami-2")
            .fires(&RULE, INSTANCE);
        assert!(finding.why[0].starts_with("It is replaced for ami too"));
    }

    #[test]
    fn is_silent_on_another_cause() {
        instance().edit("ami-1", "ami-2").is_silent(&RULE);
    }

    #[test]
    fn is_silent_on_the_ids_that_the_instance_has() {
        instance().edit("old", "sg-1").is_silent(&RULE);
    }
}
