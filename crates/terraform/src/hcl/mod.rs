//! Configuration files: their syntax tree, and the modules that they form.

pub mod ast;
pub mod config;
mod files;
mod json;
mod native;
mod scan;
mod template;
#[cfg(test)]
mod tests;

pub use ast::{Accessor, Attribute, Block, Body, Expr, Form, Place, Span};
pub use config::{Config, Module};
pub use files::{Files, Node, Sources, Whereabouts};

/// Parses a `.tf`, `.tofu` or `.tfvars` file, or its JSON twin. The error gives the line.
pub fn parse(file: &str, text: &str) -> Result<Body, String> {
    // Spaces keep the offsets of a file that starts with a byte order mark.
    let text = text
        .strip_prefix('\u{feff}')
        .map_or_else(|| text.to_owned(), |rest| format!("   {rest}"));
    let lines = ast::Lines::new(file, &text);
    if file.ends_with(".tfvars.json") {
        json::parse_variables(&lines, &text)
    } else if file.ends_with(".json") {
        json::parse(&lines, &text)
    } else {
        native::parse(&lines, &text)
    }
}

pub fn parse_expression(text: &str) -> Option<Expr> {
    native::parse_expression(text)
}

pub fn parse_template(text: &str) -> Option<Expr> {
    native::parse_template(text, &mut scan::Usage::default())
}
