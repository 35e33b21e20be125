//! Writes AWS's value into the code, where one literal stands for that value alone.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::text::listed;
use driftscope_model::{Key, Map, Peer, Value, object};
use driftscope_terraform::hcl::{Attribute, Block, Expr, Form, Module, Place, Span};
use driftscope_terraform::{Resource, Stack, eval};

use super::index::CodeIndex;
use super::{
    FileEdit, Source, add_nested, block_text, editable, extend_block, literal, object_key,
};
use crate::compare::Row;
use crate::fix::Draft;
use crate::fix::draft::Edits;
use crate::fix::step::Splice;
use crate::views::LiveRule;

/// Nested blocks that come in lists, where a row's path does not say which one is meant.
const REPEATED_BLOCKS: &[&str] = &["action", "default_action", "condition", "ebs_block_device"];

type Modules<'a> = &'a [(String, Key)];

pub fn values(draft: &mut Draft, resource: &Resource, rows: &[Row]) -> Result<()> {
    let stack = draft.context.stack;
    let code = draft.code();
    let block = stack
        .block_of(resource)
        .context("the resource is not in the configuration")?;
    let instances = code.instances_of(&resource.address.block()).iter();
    let declared = instances.filter(|other| other.declared.is_some());
    ensure!(
        declared.take(2).count() == 1,
        "the block at {} makes several instances, which share its values",
        block.place
    );
    let mut found = Vec::new();
    let mut new_tags = Map::new();
    for row in rows {
        ensure!(
            !row.has_secret() && row.reality.is_some(),
            "{} is sensitive or was not read",
            row.label()
        );
        let is_new_tag = row.attribute() == "tags" && !row.actual().is_null();
        if is_new_tag && block.body.attribute("tags").is_none() {
            new_tags.insert(row.path[1..].join("."), row.actual().clone());
        } else if let Some(member) = &row.member {
            found.push(inline_rule(stack, resource, row, &member.1)?);
        } else {
            let search = Search { code: &code, row };
            found.push(search.in_block(resource, block, &row.path)?);
        }
    }
    if !new_tags.is_empty() {
        let (_, source) = editable(stack, resource)?;
        let splice = source.add_to(block, &format!("tags = {}", literal(&new_tags.into())))?;
        found.push((source.file.to_owned(), vec![splice]));
    }
    let mut edits = Edits::new();
    for (file, splices) in found {
        let calls = code.audience().calls_of(&file);
        ensure!(
            calls.len() <= 1,
            "the value in {file} is shared by {}",
            listed(calls)
        );
        edits.entry(file).or_default().extend(splices);
    }
    for (file, splices) in edits {
        draft.edit(
            &file,
            splices,
            "Write AWS's value",
            "With the code changed, the next apply leaves AWS as it is.",
        )?;
    }
    Ok(())
}

/// Adds an `ingress` or `egress` block for a rule that only AWS has.
fn inline_rule(stack: &Stack, resource: &Resource, row: &Row, live: &Value) -> Result<FileEdit> {
    let (block, _) = editable(stack, resource)?;
    let is_addition =
        row.wanted().is_some_and(Value::is_null) && block.body.attribute(row.attribute()).is_none();
    let rule = if is_addition {
        LiveRule::of(live)
    } else {
        None
    };
    let LiveRule {
        rule, description, ..
    } = rule.with_context(|| {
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
        Peer::Range(range) if range.contains(':') => {
            ("ipv6_cidr_blocks", Value::from_iter([range]))
        }
        Peer::Range(range) => ("cidr_blocks", Value::from_iter([range])),
    };
    let port = |port: i64| {
        if rule.protocol.starts_with("icmp") {
            port
        } else {
            port.max(0)
        }
    };
    let values = object! {
        "from_port" => port(rule.from),
        "to_port" => port(rule.to),
        "protocol" => &rule.protocol,
        name => peer,
        "description" => description
    };
    let text = block_text(row.attribute(), &[], &values);
    add_nested(stack, block, row.attribute(), &text)
}

/// Follows one row's value through the code, to the literal that gives it. Each `path` is what is left of the row's.
struct Search<'s, 'a> {
    code: &'s CodeIndex<'a>,
    row: &'s Row,
}

impl<'a> Search<'_, 'a> {
    fn in_block(&self, resource: &Resource, block: &Block, path: &[String]) -> Result<FileEdit> {
        let row = self.row;
        let (name, rest) = path.split_first().context("the value is a whole block")?;
        if let Some(attribute) = block.body.attribute(name) {
            return self.in_attribute(&resource.address.modules, attribute, rest);
        }
        let blocks = block.body.blocks.iter();
        let nested: Vec<_> = blocks.filter(|nested| nested.sets() == name).collect();
        ensure!(
            nested.iter().all(|nested| nested.kind != "dynamic"),
            "{name} at {} is a dynamic block",
            nested[0].place
        );
        let stack = self.code.stack;
        let ensure_addable = || -> Result<()> {
            editable(stack, resource)?;
            ensure!(
                !row.actual().is_null(),
                "{} is not written at {}",
                row.label(),
                block.place
            );
            Ok(())
        };
        match (&nested[..], rest) {
            (_, [parameter]) if name == "parameter" => {
                let is_named = |own: &&Block| own.body.literal("name").text() == parameter;
                if let Some(own) = nested.into_iter().find(is_named) {
                    return self.in_block(resource, own, &["value".to_owned()]);
                }
                let arguments = [
                    ("name", literal(&parameter.into())),
                    ("value", literal(row.actual())),
                ];
                ensure_addable()?;
                let text = block_text(name, &arguments, &Value::Null);
                add_nested(stack, block, name, &text)
            }
            ([], []) => {
                ensure_addable()?;
                extend_block(stack, block, &format!("{name} = {}", literal(row.actual())))
            }
            ([only], [_, ..]) if !REPEATED_BLOCKS.contains(&name.as_str()) => {
                self.in_block(resource, only, rest)
            }
            _ => bail!(
                "change {} at {} by hand",
                row.label(),
                block.place_of(name).unwrap_or(&block.place)
            ),
        }
    }

    fn in_attribute(
        &self,
        modules: Modules,
        attribute: &Attribute,
        path: &[String],
    ) -> Result<FileEdit> {
        self.in_expression(modules, &attribute.place, &attribute.value, path)
    }

    /// `place` is that of the attribute which the expression is part of.
    fn in_expression(
        &self,
        modules: Modules,
        place: &Place,
        expression: &Expr,
        path: &[String],
    ) -> Result<FileEdit> {
        let stack = self.code.stack;
        let module = stack
            .config
            .module_of(modules)
            .context("the module is not at hand")?;
        let names = expression.names();
        if let Form::Traversal(_, accesses) = &expression.form
            && let [kind @ ("var" | "local"), name, fields @ ..] = &names[..]
            && accesses.len() == fields.len() + 1
        {
            ensure!(
                self.is_read_once(module, &names),
                "the value at {place} is {kind}.{name}, which is shared"
            );
            let fields = fields.iter().map(|field| (*field).to_owned());
            let path: Vec<_> = fields.chain(path.iter().cloned()).collect();
            if *kind == "var" {
                return self.in_variable(modules, name, &path);
            }
            let local = module
                .locals
                .get(*name)
                .context("the local is not declared")?;
            return self.in_attribute(modules, local, &path);
        }
        ensure!(
            !module.downloaded,
            "the value at {place} is in a downloaded module"
        );
        let source = Source::of(stack, &place.file)?;
        let live = self.row.actual();
        let splices = match (&expression.form, path) {
            (Form::Object(pairs), [key, rest @ ..]) => {
                let is_key = |own: &Expr| own.literal().is_some_and(|own| own.to_string() == *key);
                match pairs.iter().position(|(own, _)| is_key(own)) {
                    Some(index) if live.is_null() && rest.is_empty() => {
                        vec![source.replace(removal(source, pairs, index), "")]
                    }
                    Some(index) => {
                        return self.in_expression(modules, place, &pairs[index].1, rest);
                    }
                    None if rest.is_empty() && !live.is_null() => source.add_members(
                        expression,
                        pairs.last().map(|(_, value)| end_of(source, value)),
                        &[format!("{} = {}", object_key(key), literal(live))],
                    ),
                    None => bail!("{} is not written at {place}", self.row.label()),
                }
            }
            (Form::Literal(old), []) => {
                // A number that the code has in quotes stays in quotes.
                let value = if matches!(old, Value::String(_)) && live.scalar().is_some() {
                    live.to_string().into()
                } else {
                    live.clone()
                };
                vec![source.replace(expression.span.clone(), literal(&value))]
            }
            (Form::List(_), []) => self
                .in_list(source, expression)
                .with_context(|| format!("the value at {place} is computed"))?,
            _ => bail!("the value at {place} is computed"),
        };
        Ok((source.file.to_owned(), splices))
    }

    /// Adds members where AWS only has more. Otherwise the list is rewritten, unless that loses a reference or a comment.
    fn in_list(&self, source: Source, list: &Expr) -> Option<Vec<Splice>> {
        let live = self.row.actual();
        if let Some(config) = self.row.wanted().map(Value::items)
            && config.iter().all(|item| live.items().contains(item))
        {
            let added = live.items().iter().filter(|item| !config.contains(item));
            let last = list.items().last().map(|item| end_of(source, item));
            return Some(source.add_members(list, last, &added.map(literal).collect::<Vec<_>>()));
        }
        let is_plain =
            list.items().iter().all(|item| item.literal().is_some()) && !has_comment(source, list);
        is_plain.then(|| vec![source.replace(list.span.clone(), literal(live))])
    }

    /// Whether one expression alone reads this part of a variable or local. A variable's own validation does not count.
    fn is_read_once(&self, module: &'a Module, names: &[&str]) -> bool {
        let declaration = module.block(&format!("variable.{}", names[1]));
        let own = declaration.map_or_else(Vec::new, |variable| variable.body.all_attributes());
        let references = self.code.references_in(module);
        let uses = references
            .touching(names)
            .filter(|reference| own.iter().all(|own| own.place != reference.attribute.place));
        uses.take(2).count() == 1
    }

    /// Follows a variable to where it gets its value: the calling block, a `.tfvars` file, or its default.
    fn in_variable(&self, modules: Modules, name: &str, path: &[String]) -> Result<FileEdit> {
        let stack = self.code.stack;
        let declaration = stack
            .config
            .module_of(modules)
            .and_then(|module| module.block(&format!("variable.{name}")))
            .context("the variable is not declared")?;
        if let Some(((call, _), parents)) = modules.split_last() {
            let call = stack
                .config
                .module_of(parents)
                .and_then(|parent| parent.block(&format!("module.{call}")));
            let Some(argument) = call.and_then(|call| call.body.attribute(name)) else {
                bail!(
                    "the value is the default of var.{name} at {}; set it in the module's call",
                    declaration.place
                );
            };
            return self.in_attribute(parents, argument, path);
        }
        let variables = &stack.inputs.variables;
        if let Some(file) = variables.files.get(name) {
            let body = self.code.variable_file(file)?;
            let attribute = body.attribute(name).context("the file no longer sets it")?;
            return self.in_attribute(modules, attribute, path);
        }
        let given = variables.values.get(name);
        let default = declaration
            .body
            .attribute("default")
            .filter(|default| given.is_none_or(|given| given.same(&eval::constant(&default.value))))
            .with_context(|| {
                format!("var.{name} comes from the command line or the environment")
            })?;
        self.in_attribute(modules, default, path)
    }
}

/// Whether there is a comment between the members of a list of literals.
fn has_comment(source: Source, list: &Expr) -> bool {
    let spans = list.items().iter().map(|item| &item.span);
    let starts = [list.span.start]
        .into_iter()
        .chain(spans.clone().map(|span| span.end));
    let ends = spans.map(|span| span.start).chain([list.span.end]);
    let mut gaps = starts.zip(ends);
    gaps.any(|(start, end)| source.slice(&(start..end)).contains(['#', '/']))
}

/// The end of a member, past the quotes and brackets that its own span leaves out.
fn end_of(source: Source, member: &Expr) -> usize {
    let rest = &source.text[member.span.end..];
    let closing = if rest.starts_with("}\"") {
        2
    } else {
        rest.len() - rest.trim_start_matches(')').len()
    };
    member.span.end + closing
}

/// The bytes of one pair of an object, with its line or its comma.
fn removal(source: Source, pairs: &[(Expr, Expr)], index: usize) -> Span {
    let (key, value) = &pairs[index];
    let start = key.span.start;
    let end = end_of(source, value);
    if source.starts_line(start) {
        let rest = source.text[end..]
            .split_inclusive('\n')
            .next()
            .unwrap_or("");
        if matches!(rest.trim(), "" | ",") {
            source.line_start(start)..end + rest.len()
        } else {
            start..end + usize::from(rest.starts_with(','))
        }
    } else if let Some((next, _)) = pairs.get(index + 1) {
        start..next.span.start
    } else if let Some((_, previous)) = pairs[..index].last() {
        end_of(source, previous)..end
    } else {
        start..end
    }
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use crate::fix::{self, Operation};
    use crate::kit::Scenario;
    use crate::rules::Remedy;

    /// What adopting a changed tag replaces, with this code beside the subnet; or why it cannot be adopted.
    fn adopted(beside: &str) -> Result<String, String> {
        let hcl = r#"
            variable "app" {
              default = { team = "shop", teams = 2 }
              validation { condition = var.app.team != "" }
            }
            resource "aws_subnet" "a" { tags = { Team = var.app.team } }
        "#;
        Scenario::new(hcl)
            .file("other.tf", beside)
            .applied("aws_subnet.a", json!({"id": "subnet-1"}))
            .aws(
                Kind::Subnet,
                json!({"id": "subnet-1", "tags": {"Team": "data"}}),
            )
            .with_findings(|context, findings| {
                let finding = findings.first().ok_or("there is no finding")?;
                let planned = fix::plan(context, finding, &Remedy::AdoptValues);
                let steps = planned.map_err(|why| why.to_string())?.steps;
                let Operation::Edit(edit) = &steps[0].action else {
                    panic!("{steps:#?}");
                };
                Ok(format!(
                    "{} by {}",
                    edit.splices[0].old, edit.splices[0].new
                ))
            })
    }

    #[test]
    fn a_field_is_adopted_although_others_read_its_neighbour() {
        assert_eq!(
            adopted("locals { other = var.app.teams }").unwrap(),
            r#""shop" by "data""#
        );
    }

    #[test]
    fn a_field_is_left_alone_if_others_read_it_or_the_whole_or_a_part() {
        for reference in ["var.app.team", "var.app", "var.app.team.part"] {
            assert_eq!(
                adopted(&format!("locals {{ other = {reference} }}")).unwrap_err(),
                "the value at main.tf:6 is var.app, which is shared"
            );
        }
    }
}
