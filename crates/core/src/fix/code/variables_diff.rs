//! What a diff may show of a variables file or a document. Its comments and its other values can be secrets that nothing marks.

use driftscope_terraform::hcl::{self, Expr, Form, Span};
use driftscope_terraform::{Stack, document};

use crate::fix::step::Edit;

const HIDDEN: char = '…';

/// Whether an edited file is YAML or JSON.
pub fn is_document(stack: &Stack, file: &str) -> bool {
    file.ends_with(".json") || !stack.config.sources.contains_key(file)
}

pub fn holds_data(stack: &Stack, file: &str) -> bool {
    is_document(stack, file)
        || file.ends_with(".tfvars")
        || stack.inputs.variables.files.values().any(|own| own == file)
}

/// The text before and after the edit, with only the changed bytes and the names that lead to them left to read.
pub fn sides(stack: &Stack, text: &str, edit: &Edit) -> (String, String) {
    let mut is_shown = vec![false; text.len()];
    if !is_document(stack, &edit.file) {
        for attribute in hcl::parse(&edit.file, text).unwrap_or_default().attributes {
            let start = attribute.place.span.start;
            show_name(text, start..start + attribute.name.len(), &mut is_shown);
            show_keys(text, &attribute.value, edit, &mut is_shown);
        }
    } else if let Some(root) = document::outline(text) {
        show_keys(text, &root, edit, &mut is_shown);
    }
    let (mut before, mut after) = (String::new(), String::new());
    let mut copied = 0;
    for splice in &edit.splices {
        let same = blanked(text, copied..splice.start, &is_shown);
        before.extend([same.as_str(), &splice.old]);
        after.extend([same.as_str(), &splice.new]);
        copied = splice.start + splice.old.len();
    }
    let rest = blanked(text, copied..text.len(), &is_shown);
    (before + &rest, after + &rest)
}

/// Shows a name, and the sign that follows it.
fn show_name(text: &str, name: Span, is_shown: &mut [bool]) {
    let Some(rest) = text.get(name.end..) else {
        return;
    };
    let sign = rest.len() - rest.trim_start_matches([' ', '\t', '=', ':']).len();
    if let Some(shown) = is_shown.get_mut(name.start..name.end + sign) {
        shown.fill(true);
    }
}

fn show_keys(text: &str, value: &Expr, edit: &Edit, is_shown: &mut [bool]) {
    let Form::Object(pairs) = &value.form else {
        for child in value.children() {
            show_keys(text, child, edit, is_shown);
        }
        return;
    };
    for (key, value) in pairs {
        let mut starts = edit.splices.iter().map(|splice| splice.start);
        if starts.any(|start| (value.span.start..=value.span.end).contains(&start)) {
            show_name(text, key.span.clone(), is_shown);
            show_keys(text, value, edit, is_shown);
        }
    }
}

/// Each line's hidden stretches become one mark, so that the lines keep their numbers.
fn blanked(text: &str, span: Span, is_shown: &[bool]) -> String {
    let mut out = String::new();
    for (offset, character) in text[span.clone()].char_indices() {
        if is_shown[span.start + offset] || matches!(character, '\r' | '\n') {
            out.push(character);
        } else if !out.ends_with(HIDDEN) {
            out.push(if character == ' ' { ' ' } else { HIDDEN });
        }
    }
    out
}
