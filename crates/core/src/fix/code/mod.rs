//! Edits to HCL. They change only the bytes that they must, and never touch a downloaded module.

pub mod adopt;
pub mod audience;
pub mod import;
pub mod index;
pub mod lifecycle;
pub mod mend;
pub mod moved;
pub mod proof;
pub mod relocation;
pub mod swap;
#[cfg(test)]
mod tests;
pub mod variables_diff;

use anyhow::{Context as _, Result, ensure};
use driftscope_model::text::hcl_string;
use driftscope_model::{Address, Value};
use driftscope_terraform::hcl::config::is_override_file;
use driftscope_terraform::hcl::{Attribute, Block, Span};
use driftscope_terraform::{Resource, Stack};

use self::audience::EditReach;
use super::Draft;
use super::step::Splice;

/// A file's name, and the splices in it.
type FileEdit = (String, Vec<Splice>);

/// One file's text, for making splices.
#[derive(Clone, Copy)]
struct Source<'a> {
    file: &'a str,
    text: &'a str,
}

impl<'a> Source<'a> {
    fn of(stack: &'a Stack, file: &'a str) -> Result<Self> {
        ensure!(
            !file.ends_with(".json"),
            "{file} is JSON, which is not edited"
        );
        Ok(Self {
            file,
            text: stack
                .config
                .sources
                .get(file)
                .with_context(|| format!("{file} is not at hand"))?,
        })
    }

    fn slice(&self, span: &Span) -> &'a str {
        self.text.get(span.clone()).unwrap_or("")
    }

    fn replace(&self, span: Span, new: impl Into<String>) -> Splice {
        Splice {
            start: span.start,
            old: self.slice(&span).to_owned(),
            new: new.into(),
        }
    }

    fn insert(&self, at: usize, new: impl Into<String>) -> Splice {
        self.replace(at..at, new)
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |end| end + 1)
    }

    fn indent_at(&self, offset: usize) -> &'a str {
        let line = &self.text[self.line_start(offset)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// Whether only white space is before the offset on its line.
    fn starts_line(&self, offset: usize) -> bool {
        self.text[self.line_start(offset)..offset].trim().is_empty()
    }

    /// Adds lines at the end of a block.
    fn add_to(&self, block: &Block, lines: &str) -> Result<Splice> {
        ensure!(
            *block.place.file == *self.file,
            "the block at {} is not in {}",
            block.place,
            self.file
        );
        ensure!(
            block.body.attributes.is_empty() || self.starts_line(block.place.span.end - 1),
            "the block at {} is written on one line",
            block.place
        );
        Ok(self.add_within(&block.place.span, lines))
    }

    /// Adds lines to the block with this span, which is empty or ends on a line of its own.
    fn add_within(&self, block: &Span, lines: &str) -> Splice {
        let close = block.end - 1;
        let outer = self.indent_at(block.start);
        let lines = indented(lines, &format!("{outer}  "));
        if self.starts_line(close) {
            return self.insert(self.line_start(close), lines);
        }
        self.insert(
            close,
            format!("\n{}{outer}", lines.trim_start_matches('\n')),
        )
    }

    /// Adds members to a list or object, in the layout that it has. `last` is where its last member ends.
    fn add_members(
        &self,
        collection: &Span,
        last: Option<usize>,
        members: &[String],
    ) -> Vec<Splice> {
        let close = collection.end - 1;
        match last {
            None => vec![self.insert(close, members.join(", "))],
            Some(last) if !self.starts_line(close) => {
                vec![self.insert(last, format!(", {}", members.join(", ")))]
            }
            Some(last) => {
                let comma = if self.text[close..].starts_with(']') {
                    ","
                } else {
                    ""
                };
                let lines = members
                    .iter()
                    .map(|member| format!("{}{member}{comma}\n", self.indent_at(last)));
                let mut splices = Vec::new();
                if !comma.is_empty() && !self.text[last..].trim_start().starts_with(',') {
                    splices.push(self.insert(last, ","));
                }
                splices.push(self.insert(self.line_start(close), lines.collect::<String>()));
                splices
            }
        }
    }
}

fn indented(lines: &str, indent: &str) -> String {
    let mut text = String::new();
    for line in lines.lines() {
        if !line.is_empty() {
            text += indent;
        }
        text += line;
        text.push('\n');
    }
    text
}

/// Adds lines to a block, in the file that holds it. That of a nested block may be an override file.
fn extend_block(stack: &Stack, block: &Block, lines: &str) -> Result<FileEdit> {
    let source = Source::of(stack, &block.place.file)?;
    Ok((source.file.to_owned(), vec![source.add_to(block, lines)?]))
}

/// Adds a nested block of this kind. Where an override file has that kind, only the blocks in that file count.
fn add_nested(stack: &Stack, parent: &Block, kind: &str, text: &str) -> Result<FileEdit> {
    let last = parent.body.blocks.iter().rfind(|own| own.sets() == kind);
    let Some(last) = last.filter(|last| last.place.file != parent.place.file) else {
        return extend_block(stack, parent, &format!("\n{text}"));
    };
    let source = Source::of(stack, &last.place.file)?;
    let text = indented(text, source.indent_at(last.place.span.start));
    let splice = source.insert(last.place.span.end, format!("\n\n{}", text.trim_end()));
    Ok((source.file.to_owned(), vec![splice]))
}

/// The resource's block and its file, if it may be edited.
fn editable<'a>(stack: &'a Stack, resource: &Resource) -> Result<(&'a Block, Source<'a>)> {
    let block = stack
        .block_of(resource)
        .with_context(|| format!("{} is not in the configuration", resource.label))?;
    let downloaded = stack
        .config
        .module_of(&resource.address.modules)
        .is_some_and(|module| module.downloaded);
    ensure!(!downloaded, "{} is in a downloaded module", block.place);
    ensure!(
        block
            .body
            .attributes
            .iter()
            .all(|attribute| attribute.place.file == block.place.file),
        "{} is changed by an override file",
        block.place
    );
    Ok((block, Source::of(stack, &block.place.file)?))
}

/// An argument of the resource's block and its file, if it may be edited.
fn argument<'a>(
    stack: &'a Stack,
    resource: &Resource,
    name: &str,
) -> Result<(&'a Attribute, Source<'a>)> {
    let (block, source) = editable(stack, resource)?;
    let attribute = block
        .body
        .attribute(name)
        .with_context(|| format!("{name} is not written at {}", block.place))?;
    Ok((attribute, source))
}

/// Appends top-level blocks to the root module's file that is nearest to the address.
fn append(
    draft: &mut Draft,
    near: &Address,
    blocks: &str,
    effect: EditReach,
    title: &str,
    why: &str,
) -> Result<()> {
    let stack = draft.context.stack;
    let root = &stack.config.root;
    let own = near.modules.first().map_or_else(
        || stack.config.block_of(near),
        |(call, _)| root.block(&format!("module.{call}")),
    );
    let native = own
        .into_iter()
        .chain(&root.blocks)
        .find(|block| !block.place.file.ends_with(".json") && !is_override_file(&block.place.file));
    let source = Source::of(
        stack,
        &native
            .context("the root module has no .tf file to add to")?
            .place
            .file,
    )?;
    let gap = if source.text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    draft.edit_with(
        effect,
        source.file,
        vec![source.insert(source.text.len(), format!("{gap}{blocks}"))],
        title,
        why,
    )
}

fn needs_terraform(stack: &Stack, version: [u64; 2], feature: &str) -> Result<()> {
    let used = stack.terraform_version();
    ensure!(
        used.is_empty() || used[..] >= version[..],
        "{feature} needs Terraform {}.{} or later",
        version[0],
        version[1]
    );
    Ok(())
}

fn object_key(key: &str) -> String {
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name && !matches!(key, "for" | "null" | "true" | "false") {
        key.to_owned()
    } else {
        hcl_string(key)
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::List(items) | Value::Set(items) => format!(
            "[{}]",
            items.iter().map(literal).collect::<Vec<_>>().join(", ")
        ),
        Value::Map(map) => format!(
            "{{ {} }}",
            map.iter()
                .map(|(key, value)| format!("{} = {}", object_key(key), literal(value)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::String(text) => hcl_string(text),
        other => other.to_string(),
    }
}

/// A block with its arguments aligned. `written` are already HCL; lists of maps in `values` become nested blocks.
fn block_text(header: &str, written: &[(&str, String)], values: &Value) -> String {
    let is_set = |value: &Value| !value.is_blank() || matches!(value, Value::Number(_));
    let (nested, plain): (Vec<_>, Vec<_>) = values
        .entries()
        .iter()
        .filter(|(_, value)| is_set(value))
        .partition(|(_, value)| value.items().iter().any(Value::is_map));
    let arguments: Vec<_> = written
        .iter()
        .cloned()
        .chain(
            plain
                .into_iter()
                .map(|(name, value)| (name.as_str(), literal(value))),
        )
        .collect();
    let width = arguments
        .iter()
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or(0);
    let mut parts = vec![
        arguments
            .iter()
            .map(|(name, value)| format!("{name:width$} = {value}\n"))
            .collect::<String>(),
    ];
    parts.extend(nested.into_iter().flat_map(|(name, blocks)| {
        blocks
            .items()
            .iter()
            .map(|block| block_text(name, &[], block))
    }));
    parts.retain(|part| !part.is_empty());
    let body = indented(&parts.join("\n"), "  ");
    format!("{header} {{\n{body}}}\n")
}
