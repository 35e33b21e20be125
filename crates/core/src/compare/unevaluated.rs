//! The parts of the configuration that were not compared, because they could not be loaded or evaluated.

use std::collections::{BTreeSet, HashSet};

use driftscope_model::address;
use driftscope_model::text::listed;
use driftscope_model::{Address, Key, secrets};
use driftscope_terraform::eval::{Derivation, Origin, is_known_at_apply};
use driftscope_terraform::hcl::{Attribute, Expr, Form};
use driftscope_terraform::{Resource, Stack};
use serde::Serialize;

use super::outputs::Output;
use crate::resources::{conventions, spelling};

const LONGEST_EXPRESSION: usize = 80;

type ModuleCalls = [(String, Key)];

/// A value that a plan would know, and that is not known here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unevaluated {
    /// A resource or an output; for `count` and `for_each`, a resource's block or a module's call.
    pub address: String,
    pub argument: String,
    /// The expression, and the functions or references behind it.
    pub why: String,
}

/// Why a value is unknown.
enum Obstacle {
    /// It is made from something that the next apply creates.
    Awaited,
    /// The functions and references that gave nothing, where any is to blame.
    Unsupported(BTreeSet<String>),
}

/// An object that is yet to be created is unknown in all but its arguments.
fn is_unknown(stack: &Stack, origin: &Origin) -> bool {
    let Derivation::Read {
        resource,
        attribute: None,
    } = &origin.step
    else {
        return origin.unknown;
    };
    let mut read = stack.indexes_within(resource);
    origin.unknown || read.any(|index| stack.resources[index].stored.is_none())
}

fn cause_of(stack: &Stack, origin: &Origin) -> Obstacle {
    let is_first_unknown = |origin: &Origin| {
        origin.parts.iter().all(|part| !part.unknown)
            && origin
                .all()
                .iter()
                .skip(1)
                .all(|part| !is_unknown(stack, part))
    };
    let mut culprits = BTreeSet::new();
    let mut awaits = false;
    for part in origin.all() {
        if !is_unknown(stack, part) || !is_first_unknown(part) {
            continue;
        }
        let is_awaited = match &part.step {
            Derivation::Call(name) => is_known_at_apply(name),
            Derivation::Read { resource, .. } => {
                Address::parse(resource).is_some_and(|address| !address.is_data)
            }
            Derivation::Named { .. }
            | Derivation::Filter
            | Derivation::Argument
            | Derivation::Literal
            | Derivation::Field(_) => false,
        };
        if is_awaited {
            awaits = true;
        } else {
            culprits.extend(part.label());
        }
    }
    if awaits && culprits.is_empty() {
        Obstacle::Awaited
    } else {
        Obstacle::Unsupported(culprits)
    }
}

/// The expression's text if it is one short line, which can hold no comment. Else where it is.
fn quoted(stack: &Stack, attribute: &Attribute) -> String {
    let place = &attribute.place;
    let text = stack.config.text(&place.file, &attribute.value.span);
    let is_plain = (1..=LONGEST_EXPRESSION).contains(&text.len())
        && !text.contains('\n')
        && !text.contains("/*")
        && !secrets::is_secret_name(&attribute.name);
    if is_plain {
        format!("{text} at {place}")
    } else {
        format!("the expression at {place}")
    }
}

/// The functions that an expression calls, itself or through locals and a module's inputs.
fn functions_behind(stack: &Stack, path: &ModuleCalls, expression: &Expr) -> BTreeSet<String> {
    let mut functions = BTreeSet::new();
    let mut seen = HashSet::new();
    let mut pending = vec![(path, expression)];
    while let Some((path, expression)) = pending.pop() {
        for part in expression.descendants() {
            if let Form::Call { name, .. } = &part.form {
                functions.insert(format!("{name}()"));
            }
            if let [root, name, ..] = part.names()[..]
                && seen.insert((path.len(), root, name))
            {
                pending.extend(definition(stack, path, root, name));
            }
        }
    }
    functions
}

/// The expression that `local.x` or a module's `var.x` stands for, with the module that it is written in.
fn definition<'a>(
    stack: &'a Stack,
    path: &'a ModuleCalls,
    root: &str,
    name: &str,
) -> Option<(&'a ModuleCalls, &'a Expr)> {
    if root == "local" {
        return Some((path, &stack.config.module_of(path)?.locals.get(name)?.value));
    }
    let ((call, _), above) = path.split_last().filter(|_| root == "var")?;
    let caller = stack.config.module_of(above)?;
    let given = caller.block(&format!("module.{call}"))?.body.expr(name)?;
    Some((above, given))
}

/// For an expression whose evaluation left no trail.
fn traced(stack: &Stack, path: &ModuleCalls, attribute: &Attribute) -> String {
    let functions = functions_behind(stack, path, &attribute.value);
    let expression = quoted(stack, attribute);
    if functions.is_empty() {
        expression
    } else {
        format!("{expression}, which uses {}", listed(functions))
    }
}

fn blamed(
    stack: &Stack,
    attribute: Option<&Attribute>,
    origin: &Origin,
    culprits: BTreeSet<String>,
) -> String {
    let expression = match (attribute, stack.place_of_origin(origin)) {
        (Some(attribute), _) => quoted(stack, attribute),
        (None, Some(place)) => format!("the block at {place}"),
        (None, None) => "its expression".to_owned(),
    };
    if culprits.is_empty() {
        expression
    } else {
        format!("{expression}, for want of {}", listed(culprits))
    }
}

/// The unknown arguments that an apply would act on. A plan that has the resource knows them all.
fn unknown_arguments(resource: &Resource) -> impl Iterator<Item = (&str, &Origin)> {
    let arguments = resource.arguments().entries().iter();
    arguments
        .filter(|(name, value)| {
            let is_ignored = resource.stored.is_some() && resource.ignores(&[name]);
            value.has_unknown()
                && !(resource.is_planned(name)
                    || conventions::is_never_compared(name)
                    || is_ignored)
        })
        .filter_map(|(name, _)| Some((name.as_str(), resource.origin(name)?)))
}

/// Whether an argument is made from something that only the next apply can know.
pub fn awaits_apply(stack: &Stack, resource: &Resource) -> bool {
    unknown_arguments(resource)
        .any(|(_, origin)| matches!(cause_of(stack, origin), Obstacle::Awaited))
}

pub fn arguments(stack: &Stack, resource: &Resource) -> Vec<Unevaluated> {
    let mut found = Vec::new();
    let mut add = |argument: &str, why| {
        found.push(Unevaluated {
            address: resource.label.clone(),
            argument: argument.to_owned(),
            why,
        });
    };
    for (name, origin) in unknown_arguments(resource) {
        if let Obstacle::Unsupported(culprits) = cause_of(stack, origin) {
            let block = stack.block_of(resource);
            let attribute = block.and_then(|block| block.body.attribute(name));
            add(name, blamed(stack, attribute, origin, culprits));
        }
    }
    let defaults = &resource.provider.default_tags;
    if (!defaults.is_map() || defaults.has_unknown())
        && resource.declared.is_some()
        && spelling::takes_default_tags(resource)
        && resource.change.is_none()
        && !resource.arguments()["tags"].has_unknown()
        && !resource.ignores(&["tags"])
    {
        add("tags", default_tags(stack, resource));
    }
    found
}

fn default_tags(stack: &Stack, resource: &Resource) -> String {
    let tags = resource.declared.as_ref().and_then(|declared| {
        let key = format!("provider.{}", declared.provider);
        let block = stack.config.root.block(&key)?.body.block("default_tags")?;
        block.body.attribute("tags")
    });
    match tags {
        Some(tags) => format!("the provider's default_tags, {}", traced(stack, &[], tags)),
        None => "the provider's default_tags".to_owned(),
    }
}

pub fn output(stack: &Stack, output: &Output) -> Option<Unevaluated> {
    let row = output.comparison.rows.first()?;
    if row.reality.is_some() || !row.config.as_ref()?.has_unknown() {
        return None;
    }
    // The output's own step is no culprit.
    let origin = output.origin.as_ref()?.parts.first()?;
    let Obstacle::Unsupported(culprits) = cause_of(stack, origin) else {
        return None;
    };
    let address = format!("output.{}", output.name);
    let attribute = stack.config.root.block(&address)?.body.attribute("value");
    Some(Unevaluated {
        why: blamed(stack, attribute, origin, culprits),
        address,
        argument: "value".to_owned(),
    })
}

/// Whether code that bears on the resource is in a file or a module that was left out.
pub fn is_left_out(stack: &Stack, resource: &Resource) -> bool {
    let config = &stack.config;
    if config.problems.is_empty() || resource.dropped {
        return false;
    }
    let Some(module) = config.module_of(&resource.address.modules) else {
        return true;
    };
    let is_its_override = |file: &String| {
        let (directory, name) = file.rsplit_once('/').unwrap_or(("", file));
        directory == module.directory
            && (name.starts_with("override.") || name.contains("_override."))
    };
    !module.complete
        && (stack.block_of(resource).is_none() || config.broken.iter().any(is_its_override))
}

/// Each `count` and `for_each` whose instances are not known. A complete plan knows them all.
pub fn repetitions(stack: &Stack) -> Vec<Unevaluated> {
    if stack.inputs.plan.as_ref().is_some_and(|plan| !plan.errored) {
        return Vec::new();
    }
    stack
        .uncertain
        .iter()
        .filter_map(|block| repetition(stack, block))
        .collect()
}

fn repetition(stack: &Stack, address: &str) -> Option<Unevaluated> {
    let steps = address::steps(address)?;
    let (calls, own) = steps.split_at(steps.len().checked_sub(2)?);
    let path: Vec<_> = calls.iter().skip(1).step_by(2).cloned().collect();
    let key = match (own[0].0.as_str(), &own[1]) {
        // This is one instance of a module that has a file left out.
        ("module", (_, key)) if *key != Key::None => return None,
        ("module", (name, _)) => format!("module.{name}"),
        (type_name, (name, _)) => format!("resource.{type_name}.{name}"),
    };
    let module = stack.config.module_of(&path)?;
    if own[0].0 == "module" && !module.children.contains_key(&own[1].0) {
        return None;
    }
    let body = &module.block(&key)?.body;
    let attribute = body.attribute("for_each").or(body.attribute("count"))?;
    Some(Unevaluated {
        address: address.to_owned(),
        argument: attribute.name.clone(),
        why: traced(stack, &path, attribute),
    })
}
