//! Gives findings their ids and fixes, among however many stacks.

use driftscope_terraform::Stack;

use crate::fix::{self, id};
use crate::rules::{Context, Finding};

/// A finding's id tells it from every other in the report. A fix is run with its stack alone, so its id is the one that
/// it has there.
pub fn identify(context: &Context, findings: &mut [Finding]) {
    for finding in &mut *findings {
        finding.id = id::of_finding(finding, object_of(context.stack, finding));
    }
    fix::add_offers(context, findings);
    if context.stacks.len() == 1 {
        return;
    }
    let name = &context.stack.inputs.name;
    for finding in findings {
        let object = object_of(context.stack, finding);
        let has_it = |stack: &&Stack| object_of(stack, finding) == object;
        if object.is_empty() {
            finding.id = id::of_finding(finding, name);
        } else if context.stacks.iter().filter(has_it).count() > 1 {
            // Where a name is the id, the same code gives the same address and id in each account.
            finding.id = id::of_finding(finding, &format!("{object} {name}"));
        }
    }
}

fn object_of<'a>(stack: &'a Stack, finding: &Finding) -> &'a str {
    let resource = stack.resource(&finding.address);
    resource.map_or("", |resource| resource.id())
}
