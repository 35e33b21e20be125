//! Writes AWS's value into the code, where one literal stands for that value alone.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::{GroupRule, Key, Peer, Value, object};
use driftscope_terraform::hcl::{self, Attribute, Block, Expr, Form};
use driftscope_terraform::{Resource, Stack};

use super::{Source, block_text, editable, literal, object_key};
use crate::compare::Row;
use crate::fix::Draft;
use crate::fix::step::Splice;

type Modules<'a> = &'a [(String, Key)];
type Edits = Vec<(String, Splice)>;

pub fn values(draft: &mut Draft, resource: &Resource, rows: &[Row]) -> Result<()> {
    let stack = draft.context.stack;
    let block = stack
        .block_of(resource)
        .context("the resource is not in the configuration")?;
    let instances = stack
        .of_type(resource.type_name())
        .filter(|other| {
            other.declared.is_some()
                && stack
                    .block_of(other)
                    .is_some_and(|own| std::ptr::eq(own, block))
        })
        .take(2)
        .count();
    ensure!(
        instances == 1,
        "the block at {} makes several instances, which share its values",
        block.place
    );
    let (mut edits, mut new_tags) = (Edits::new(), driftscope_model::Map::new());
    for row in rows {
        ensure!(
            !row.has_secret() && row.reality.is_some(),
            "{} is sensitive or was not read",
            row.label()
        );
        match (row.attribute(), &row.member) {
            ("tags", _) if block.body.attribute("tags").is_none() && !row.actual().is_null() => {
                drop(new_tags.insert(row.path[1..].join("."), row.actual().clone()))
            }
            (_, Some(member)) => edits.push(inline_rule(stack, resource, row, &member.1)?),
            _ => edits.extend(in_block(stack, resource, block, &row.path, row)?),
        }
    }
    if !new_tags.is_empty() {
        let (_, source) = editable(stack, resource)?;
        edits.push((
            source.file.to_owned(),
            source.add_to(block, &format!("tags = {}", literal(&new_tags.into())))?,
        ));
    }
    let files: std::collections::BTreeSet<_> = edits.iter().map(|(file, _)| file).collect();
    for file in files {
        let splices = edits
            .iter()
            .filter(|(own, _)| own == file)
            .map(|(_, splice)| splice.clone())
            .collect();
        draft.edit(
            file,
            splices,
            "Write AWS's value",
            "With the code changed, the next apply leaves AWS as it is.",
        )?;
    }
    Ok(())
}

fn inline_rule(
    stack: &Stack,
    resource: &Resource,
    row: &Row,
    live: &Value,
) -> Result<(String, Splice)> {
    let (block, source) = editable(stack, resource)?;
    let rule = GroupRule::from_live(live).filter(|_| {
        row.wanted().is_some_and(Value::is_null) && block.body.attribute(row.attribute()).is_none()
    });
    let rule = rule.with_context(|| {
        format!(
            "change the {} at {} by hand",
            row.attribute(),
            block.place_of(row.attribute()).unwrap_or(&block.place)
        )
    })?;
    let (name, peer) = match &rule.peer {
        Peer::Group(id) if *id == rule.group => ("self", true.into()),
        Peer::Group(id) => ("security_groups", Value::from_iter([id])),
        Peer::PrefixList(id) => ("prefix_list_ids", Value::from_iter([id])),
        Peer::Range(range) => (
            if range.contains(':') {
                "ipv6_cidr_blocks"
            } else {
                "cidr_blocks"
            },
            Value::from_iter([range]),
        ),
    };
    let port = |port: i64| {
        if rule.protocol.starts_with("icmp") {
            port
        } else {
            port.max(0)
        }
    };
    let values = object! { "from_port" => port(rule.from), "to_port" => port(rule.to), "protocol" => &rule.protocol, name => peer, "description" => &live["description"] };
    Ok((
        source.file.to_owned(),
        source.add_to(
            block,
            &format!("\n{}", block_text(row.attribute(), &[], &values)),
        )?,
    ))
}

fn in_block(
    stack: &Stack,
    resource: &Resource,
    block: &Block,
    path: &[String],
    row: &Row,
) -> Result<Edits> {
    let (name, rest) = path.split_first().context("the value is a whole block")?;
    if let Some(attribute) = block.body.attribute(name) {
        return in_attribute(stack, &resource.address.modules, attribute, rest, row);
    }
    let nested: Vec<_> = block
        .body
        .blocks
        .iter()
        .filter(|nested| nested.sets() == name)
        .collect();
    ensure!(
        nested.iter().all(|nested| nested.kind != "dynamic"),
        "{name} at {} is a dynamic block",
        nested[0].place
    );
    let added = |lines: String| -> Result<Edits> {
        let (_, source) = editable(stack, resource)?;
        ensure!(
            !row.actual().is_null(),
            "{} is not written at {}",
            row.label(),
            block.place
        );
        Ok(vec![(
            source.file.to_owned(),
            source.add_to(block, &lines)?,
        )])
    };
    match (&nested[..], rest) {
        (_, [parameter]) if name == "parameter" => match nested
            .iter()
            .find(|own| own.body.literal("name").text() == parameter)
        {
            Some(own) => in_block(stack, resource, own, &["value".to_owned()], row),
            None => added(format!(
                "\n{}",
                block_text(
                    name,
                    &[
                        ("name", literal(&parameter.into())),
                        ("value", literal(row.actual()))
                    ],
                    &Value::Null
                )
            )),
        },
        ([], []) => added(format!("{name} = {}", literal(row.actual()))),
        ([only], [_, ..])
            if !matches!(
                name.as_str(),
                "action" | "default_action" | "condition" | "ebs_block_device"
            ) =>
        {
            in_block(stack, resource, only, rest, row)
        }
        _ => bail!(
            "change {} at {} by hand",
            row.label(),
            block.place_of(name).unwrap_or(&block.place)
        ),
    }
}

fn in_attribute(
    stack: &Stack,
    modules: Modules,
    attribute: &Attribute,
    path: &[String],
    row: &Row,
) -> Result<Edits> {
    in_expression(stack, modules, attribute, &attribute.value, path, row)
}

fn in_expression(
    stack: &Stack,
    modules: Modules,
    attribute: &Attribute,
    expression: &Expr,
    path: &[String],
    row: &Row,
) -> Result<Edits> {
    let (module, place) = (
        stack
            .config
            .module_of(modules)
            .context("the module is not at hand")?,
        &attribute.place,
    );
    if let (Form::Traversal(_, accesses), [kind @ ("var" | "local"), name, fields @ ..]) =
        (&expression.form, &expression.names()[..])
        && accesses.len() == fields.len() + 1
    {
        let is_use = |other: &&Expr| {
            matches!(other.form, Form::Traversal(..))
                && other.names().starts_with(&[kind, name])
                && other
                    .names()
                    .iter()
                    .zip(expression.names())
                    .all(|(a, b)| *a == b)
        };
        let own = module
            .block(&format!("variable.{name}"))
            .map(|variable| variable.body.all_attributes())
            .unwrap_or_default();
        let users = module
            .all_attributes()
            .filter(|user| own.iter().all(|own| !std::ptr::eq(*own, *user)));
        ensure!(
            users
                .flat_map(|user| user.value.descendants())
                .filter(is_use)
                .count()
                == 1,
            "the value at {place} is {kind}.{name}, which is shared"
        );
        let path = [
            fields.iter().map(|field| (*field).to_owned()).collect(),
            path.to_vec(),
        ]
        .concat();
        return match *kind {
            "local" => in_attribute(
                stack,
                modules,
                module
                    .locals
                    .get(*name)
                    .context("the local is not declared")?,
                &path,
                row,
            ),
            _ => in_variable(stack, modules, name, &path, row),
        };
    }
    ensure!(
        !module.downloaded,
        "the value at {place} is in a downloaded module"
    );
    let (source, wanted) = (Source::of(stack, &place.file)?, row.actual());
    let splices = match (&expression.form, path) {
        (Form::Object(pairs), [key, rest @ ..]) => {
            match pairs
                .iter()
                .position(|(own, _)| own.literal().is_some_and(|own| own.to_string() == *key))
            {
                Some(index) if wanted.is_null() && rest.is_empty() => {
                    vec![source.replace(removal(source, pairs, index), "")]
                }
                Some(index) => {
                    return in_expression(stack, modules, attribute, &pairs[index].1, rest, row);
                }
                None if rest.is_empty() && !wanted.is_null() => source.add_members(
                    expression,
                    pairs.last().map(|(_, value)| end_of(source, value)),
                    &[format!("{} = {}", object_key(key), literal(wanted))],
                ),
                None => bail!("{} is not written at {place}", row.label()),
            }
        }
        (Form::Literal(old), []) => {
            let value = if matches!(old, Value::String(_)) && wanted.scalar().is_some() {
                wanted.to_string().into()
            } else {
                wanted.clone()
            };
            vec![source.replace(expression.span.clone(), literal(&value))]
        }
        (Form::List(items), [])
            if row.wanted().is_some_and(|config| {
                config
                    .items()
                    .iter()
                    .all(|item| wanted.items().contains(item))
            }) =>
        {
            let added: Vec<_> = wanted
                .items()
                .iter()
                .filter(|item| {
                    row.wanted()
                        .is_some_and(|config| !config.items().contains(item))
                })
                .map(literal)
                .collect();
            source.add_members(
                expression,
                items.last().map(|item| end_of(source, item)),
                &added,
            )
        }
        (Form::List(items), [])
            if items.iter().all(|item| item.literal().is_some())
                && !source.slice(&expression.span).contains('#') =>
        {
            vec![source.replace(expression.span.clone(), literal(wanted))]
        }
        _ => bail!("the value at {place} is computed"),
    };
    Ok(splices
        .into_iter()
        .map(|splice| (source.file.to_owned(), splice))
        .collect())
}

/// The end of a member, past the quotes and brackets that its own span leaves out.
fn end_of(source: Source, member: &Expr) -> usize {
    let rest = &source.text[member.span.end..];
    member.span.end
        + if rest.starts_with("}\"") {
            2
        } else {
            rest.len() - rest.trim_start_matches(')').len()
        }
}

/// The bytes of one pair of an object, with its line or its comma.
fn removal(source: Source, pairs: &[(Expr, Expr)], index: usize) -> hcl::Span {
    let (start, end) = (pairs[index].0.span.start, end_of(source, &pairs[index].1));
    let rest_of_line = source.text[end..]
        .split_inclusive('\n')
        .next()
        .unwrap_or("");
    match (pairs.get(index + 1), index.checked_sub(1)) {
        _ if source.starts_line(start) && matches!(rest_of_line.trim(), "" | ",") => {
            source.line_start(start)..end + rest_of_line.len()
        }
        _ if source.starts_line(start) => start..end + usize::from(rest_of_line.starts_with(',')),
        (Some((next, _)), _) => start..next.span.start,
        (None, Some(previous)) => end_of(source, &pairs[previous].1)..end,
        (None, None) => start..end,
    }
}

/// Follows a variable to where it gets its value: the calling block, a `.tfvars` file, or its default.
fn in_variable(
    stack: &Stack,
    modules: Modules,
    name: &str,
    path: &[String],
    row: &Row,
) -> Result<Edits> {
    let variables = &stack.inputs.variables;
    let declaration = stack
        .config
        .module_of(modules)
        .and_then(|module| module.block(&format!("variable.{name}")))
        .context("the variable is not declared")?;
    let default = declaration.body.attribute("default");
    if let Some(((call, _), parents)) = modules.split_last() {
        let call = stack
            .config
            .module_of(parents)
            .and_then(|parent| parent.block(&format!("module.{call}")));
        if let Some(argument) = call.and_then(|call| call.body.attribute(name)) {
            return in_attribute(stack, parents, argument, path, row);
        }
        bail!(
            "the value is the default of var.{name} at {}; set it in the module's call",
            declaration.place
        );
    }
    if let Some(file) = variables.files.get(name) {
        let body = hcl::parse(file, Source::of(stack, file)?.text).map_err(anyhow::Error::msg)?;
        return in_attribute(
            stack,
            modules,
            body.attribute(name).context("the file no longer sets it")?,
            path,
            row,
        );
    }
    let is_default = |default: &&Attribute| {
        variables
            .values
            .get(name)
            .is_none_or(|given| given.same(&driftscope_terraform::eval::constant(&default.value)))
    };
    in_attribute(
        stack,
        modules,
        default.filter(is_default).with_context(|| {
            format!("var.{name} comes from the command line or the environment")
        })?,
        path,
        row,
    )
}
