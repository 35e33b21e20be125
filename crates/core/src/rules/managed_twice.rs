use driftscope_model::Read;
use driftscope_model::text::listed;
use driftscope_terraform::Resource;

use super::{Case, Context, Finding, GivesWay, InMigration, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "managed-twice",
    title: "Two stacks manage the same object",
    explanation: "The same object is in two states. Each stack's apply undoes the other's, and destroying one takes it from both.",
    silent: "The other stack only reads it with a data source, or its namesake is in another account or region.",
    advice: "Drop it from one stack with a `removed` block that sets `destroy = false`.",
    in_migration: InMigration::Informs,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check: in_another_state,
    }],
};

fn in_another_state(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let key = resource.state()["arn"].some_text().unwrap_or(resource.id());
    // Ids such as "default" or a random name do not identify an object.
    let identifies = driftscope_model::secrets::is_aws_name(key)
        || crate::resources::has_reader(resource.type_name());
    if !identifies {
        return Ok(Vec::new());
    }
    let mut twins = Vec::new();
    for (index, stack) in context.stacks.iter().enumerate() {
        if index != context.index
            && let Some(twin) = stack.owner_of(key)
            && twin.type_name() == resource.type_name()
            && twin.scope.region == resource.scope.region
            && twin.account == resource.account
        {
            twins.push(format!("{} in {}", twin.label, stack.inputs.name));
        }
    }
    if twins.is_empty() {
        return Ok(Vec::new());
    }
    let summary = format!("{} is also managed as {}", resource.id(), listed(&twins));
    let found = context.finding(&RULE, resource, "", Severity::Warning, summary);
    Ok(vec![found])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    fn with_subnet(id: &str) -> Scenario {
        Scenario::new(r#"resource "aws_subnet" "a" {}"#)
            .applied("aws_subnet.a", json!({ "id": id }))
    }

    #[test]
    fn fires_on_an_object_in_two_states() {
        let finding = with_subnet("subnet-1")
            .beside(with_subnet("subnet-1"))
            .fires(&RULE, "aws_subnet.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.summary,
            "subnet-1 is also managed as aws_subnet.a in other0"
        );
    }

    #[test]
    fn is_silent_on_two_objects_at_one_address() {
        with_subnet("subnet-1")
            .beside(with_subnet("subnet-2"))
            .is_silent(&RULE);
    }
}
