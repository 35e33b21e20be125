//! "Why is this replaced?": the chain from the edit to the casualty.

use driftscope_terraform::eval::{Derivation, Origin};
use driftscope_terraform::{PlannedChange, Resource};

use super::Context;

/// How many replaced resources a chain goes back through.
const DEEPEST: usize = 12;

/// The way from an argument to the unknown attribute of another resource that it reads.
pub(super) fn way_to_unknown<'a>(
    resource: &'a Resource,
    argument: &str,
) -> Option<Vec<&'a Origin>> {
    resource
        .origin(argument)?
        .way_to(&|origin| origin.unknown && matches!(origin.step, Derivation::Read { .. }))
}

pub(super) fn source_of<'a>(way: &[&'a Origin]) -> Option<(&'a str, &'a str)> {
    match &way.last()?.step {
        Derivation::Read {
            resource,
            attribute,
        } => Some((resource, attribute.as_deref().unwrap_or(""))),
        _ => None,
    }
}

/// The address whose unknown attribute makes the argument unknown.
pub fn source_of_unknown<'a>(resource: &'a Resource, argument: &str) -> Option<&'a str> {
    source_of(&way_to_unknown(resource, argument)?).map(|(address, _)| address)
}

pub(super) fn noun(resource: &Resource) -> String {
    match resource.type_name() {
        "aws_lb" => "load balancer".to_owned(),
        kind => ["aws_lb_", "aws_elasticache_", "aws_ebs_", "aws_"]
            .iter()
            .find_map(|start| kind.strip_prefix(start))
            .unwrap_or(kind)
            .replace('_', " "),
    }
}

/// The links up to and including the argument that forces the replacement.
fn links(context: &Context, resource: &Resource, depth: usize) -> Vec<String> {
    let Some(change) = context
        .change(resource)
        .filter(|change| change.action.replaces())
    else {
        return Vec::new();
    };
    let forced = change.forced_by();
    if let Some(edited) = forced
        .iter()
        .find(|name| !change.after[**name].has_unknown())
    {
        return vec![(*edited).to_owned()];
    }
    let Some(&argument) = forced.first() else {
        return vec![stated_reason(change)];
    };
    let way = way_to_unknown(resource, argument).unwrap_or_default();
    let mut chain = match replaced_source(context, &way) {
        Some(source) if depth < DEEPEST => links(context, source, depth + 1),
        _ => Vec::new(),
    };
    let mut labels = way.iter().rev().filter_map(|origin| origin.label());
    if let Some(source) = labels.next() {
        chain.push(format!("{source} unknown"));
    }
    chain.extend(labels);
    chain.push(argument.to_owned());
    chain
}

/// Why the plan replaces a resource when no argument forces it.
fn stated_reason(change: &PlannedChange) -> String {
    let reason = change
        .reason
        .trim_start_matches("replace_")
        .trim_start_matches("because_");
    if reason.is_empty() {
        "tainted".to_owned()
    } else {
        reason.replace('_', " ")
    }
}

fn replaced_source<'a>(context: &Context<'a>, way: &[&Origin]) -> Option<&'a Resource> {
    let (address, _) = source_of(way)?;
    let stack = context.stack;
    stack
        .indexes_within(address)
        .map(|index| &stack.resources[index])
        .find(|source| context.action(source).replaces())
}

/// Empty unless the resource is replaced.
pub(super) fn to_replacement(context: &Context, resource: &Resource) -> Vec<String> {
    let mut chain = links(context, resource, 0);
    if !chain.is_empty() {
        chain.push(format!("{} replaced", noun(resource)));
    }
    chain
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::kit::Scenario;

    fn instance_in_subnet() -> Scenario {
        let code = r#"
            resource "aws_subnet" "a" { cidr_block = "10.0.0.0/24" }
            locals { subnet = aws_subnet.a.id }
            resource "aws_instance" "web" { subnet_id = local.subnet }"#;
        Scenario::new(code)
            .applied("aws_subnet.a", json!({ "id": "subnet-1" }))
            .applied("aws_instance.web", json!({ "id": "i-1" }))
    }

    fn chain_of_instance(scenario: &Scenario) -> Vec<String> {
        scenario.with_findings(|context, _| {
            context.chain(context.stack.resource("aws_instance.web").unwrap())
        })
    }

    #[test]
    fn leads_from_the_edit_to_the_casualty() {
        let scenario = instance_in_subnet()
            .edit("/24", "/25")
            .replaced("aws_subnet.a", "cidr_block")
            .replaced("aws_instance.web", "subnet_id");
        assert_eq!(
            chain_of_instance(&scenario),
            [
                "cidr_block",
                "aws_subnet.a.id unknown",
                "local.subnet",
                "subnet_id",
                "instance replaced"
            ]
        );
    }

    #[test]
    fn is_empty_for_what_stays() {
        assert_eq!(chain_of_instance(&instance_in_subnet()), [""; 0]);
    }
}
