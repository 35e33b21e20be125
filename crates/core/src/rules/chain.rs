//! "Why is this replaced?": the chain from the edit to the casualty.

use driftscope_terraform::Resource;
use driftscope_terraform::eval::{Derivation, Origin};

use super::Context;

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
    let Some(argument) = forced.first() else {
        let reason = change
            .reason
            .trim_start_matches("replace_")
            .trim_start_matches("because_")
            .replace('_', " ");
        return vec![if reason.is_empty() {
            "tainted".to_owned()
        } else {
            reason
        }];
    };
    let way = way_to_unknown(resource, argument).unwrap_or_default();
    let source = source_of(&way).and_then(|(address, _)| {
        context
            .stack
            .indexes_within(address)
            .find(|index| context.action(&context.stack.resources[*index]).replaces())
    });
    let mut chain = source
        .filter(|_| depth < 12)
        .map(|index| links(context, &context.stack.resources[index], depth + 1))
        .unwrap_or_default();
    let mut labels = way.iter().rev().filter_map(|origin| origin.label());
    chain.extend(labels.next().map(|source| format!("{source} unknown")));
    chain.extend(labels.chain([(*argument).to_owned()]));
    chain
}

/// Empty unless the resource is replaced.
pub(super) fn to_replacement(context: &Context, resource: &Resource) -> Vec<String> {
    let mut chain = links(context, resource, 0);
    chain.extend((!chain.is_empty()).then(|| format!("{} replaced", noun(resource))));
    chain
}
