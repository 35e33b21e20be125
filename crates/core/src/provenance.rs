//! The line that the user wrote for a row's value: in a module call, a `for_each`, a variable file or a document.

use driftscope_model::Value;
use driftscope_terraform::eval::origin::tracer::Tracer;
use driftscope_terraform::hcl::Place;
use driftscope_terraform::{Resource, Stack};

use crate::compare::Row;
use crate::rules::{Context, Finding};

/// Nested blocks that come in lists, where a row's path does not say which one is meant.
const REPEATED_BLOCKS: &[&str] = &["action", "default_action", "condition", "ebs_block_device"];

/// Where the row's value is among the resource's arguments. `None` if the code has no one place for it.
pub(crate) fn argument_path(resource: &Resource, row: &Row) -> Option<Vec<String>> {
    let has_blocks = |value: &Value| value.items().iter().any(Value::is_map);
    let (mut written, mut stored) = (resource.arguments(), resource.state());
    let mut path = Vec::new();
    for step in &row.path {
        if has_blocks(written) {
            let name: &String = path.last()?;
            if name == "parameter" {
                let is_named = |own: &Value| own["name"].text() == step;
                let position = written.items().iter().position(is_named)?;
                path.extend([position.to_string(), "value".to_owned()]);
                return Some(path);
            }
            if written.items().len() > 1 || REPEATED_BLOCKS.contains(&name.as_str()) {
                return None;
            }
            path.push("0".to_owned());
        } else if !path.is_empty() && (stored.is_list() || row.member.is_some()) {
            return None;
        }
        (written, stored) = (
            &written.block()[step.as_str()],
            &stored.block()[step.as_str()],
        );
        path.push(step.clone());
    }
    (row.member.is_none() && !has_blocks(row.actual())).then_some(path)
}

fn traced_row(tracer: &mut Tracer, resource: &Resource, row: &Row) -> Option<Place> {
    // Masked text no longer says which way a secret takes.
    if row.has_secret() {
        return tracer.call_of_download(resource);
    }
    let path = argument_path(resource, row).unwrap_or_else(|| vec![row.attribute().to_owned()]);
    tracer.trace(resource, &path).place
}

/// Where to change the row's value, or else the resource.
pub fn place_of(stack: &Stack, resource: &Resource, row: Option<&Row>) -> Option<Place> {
    let mut tracer = stack.tracer();
    let traced = match row {
        Some(row) => traced_row(&mut tracer, resource, row),
        None => tracer.place_of_instance(resource),
    };
    traced.or_else(|| stack.place_of(resource, row.map_or("", Row::attribute)))
}

/// Moves each finding from the resource's own lines to those that give its value. Its evidence still quotes the former.
pub(crate) fn point_at_sources(context: &Context, findings: &mut [Finding]) {
    let mut tracer = None;
    for finding in findings {
        let stack = context.stack;
        let (Some(resource), Some(own)) = (stack.resource(&finding.address), &finding.place) else {
            continue;
        };
        let tracer = tracer.get_or_insert_with(|| stack.tracer());
        let is_here = |argument: &str| stack.place_of(resource, argument).as_ref() == Some(own);
        let row = finding
            .attributes
            .iter()
            .find(|row| is_here(row.attribute()));
        let mut arguments = resource.arguments().entries().iter();
        let traced = match row {
            _ if finding.rule.faults_the_block() => tracer.call_of_download(resource),
            Some(row) => traced_row(tracer, resource, row),
            None if is_here("") => tracer.place_of_instance(resource),
            None => match arguments.find(|(name, value)| is_here(name) && !value.has_secret()) {
                Some((name, _)) => tracer.trace(resource, std::slice::from_ref(name)).place,
                None => tracer.call_of_download(resource),
            },
        };
        if traced.is_some() {
            finding.place = traced;
        }
    }
}
