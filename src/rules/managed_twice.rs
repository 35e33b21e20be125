use super::{Context, Finding, Rule, Severity};
use crate::model::Read;
use crate::model::text::listed;
use crate::terraform::Resource;

pub const RULE: Rule = Rule {
    code: "managed-twice",
    title: "Two stacks manage the same object",
    explanation: "The same object is in two states. Each stack's apply undoes the other's, and destroying one takes it from both.",
    silent: "The other stack only reads it with a data source, or its namesake is in another account or region.",
    advice: "Drop it from one stack with a `removed` block that sets `destroy = false`.",
    check,
};

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let key = resource.state()["arn"].some_text().unwrap_or(resource.id());
    // Ids such as "default" or a random name do not identify an object.
    let identifies = crate::model::secrets::is_aws_name(key) || crate::resources::has_reader(resource.kind());
    let others =
        context.stacks.iter().enumerate().filter(|(index, _)| *index != context.index && identifies).filter_map(|(_, stack)| {
            let twin = stack.owner_of(key).filter(|twin| {
                twin.kind() == resource.kind() && twin.scope.region == resource.scope.region && twin.account == resource.account
            });
            twin.map(|twin| format!("{} in {}", twin.label, stack.material.name))
        });
    let others: Vec<_> = others.collect();
    let summary = || format!("{} is also managed as {}", resource.id(), listed(&others));
    Ok((!others.is_empty()).then(|| context.finding(&RULE, resource, "", Severity::Warning, summary())).into_iter().collect())
}
