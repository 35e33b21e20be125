//! Templates: quoted strings, heredocs and template files.
//!
//! Their text is taken from the source. The parser's own has lost its carriage returns and the wrong blanks, and keeps
//! the escapes within a directive.

use hcl_edit::Span as _;
use hcl_edit::expr::Expression;
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::ast::{Expr, For, Form, Span};
use super::native::literal;
use super::scan::Scanned;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Quoted,
    /// A file, or a heredoc. `~` reaches no further than the line beside it.
    Lines,
    /// A `<<-` heredoc, whose lines lose the indent that they share.
    Indented,
}

/// A template in the order of its source, with its directives opened out.
enum Piece {
    /// A literal. Unless it is quoted, line by line.
    Text(Vec<String>),
    Marker(Strip),
}

fn unescaped(quoted: &str) -> Option<String> {
    match hcl_edit::parser::parse_expr(&format!("\"{quoted}\"")) {
        Ok(Expression::String(text)) => Some(text.into_value()),
        Ok(_) | Err(_) => None,
    }
}

fn strip(pieces: &mut [Piece]) {
    for at in 1..pieces.len() {
        match &mut pieces[at - 1..=at] {
            [Piece::Text(lines), Piece::Marker(strip)] if strip.strip_start() => {
                if let Some(last) = lines.last_mut() {
                    last.truncate(last.trim_end().len());
                }
            }
            [Piece::Marker(strip), Piece::Text(lines)] if strip.strip_end() => {
                if let Some(first) = lines.first_mut() {
                    *first = first.trim_start().to_owned();
                }
            }
            _ => {}
        }
    }
}

/// It comes after `strip`, so a line whose break was stripped from before it is no line any more.
fn dedent(pieces: &mut [Piece]) {
    let mut indented = Vec::new();
    let mut starts_line = true;
    for piece in pieces {
        match piece {
            Piece::Marker(_) if starts_line => return,
            Piece::Marker(_) => {}
            Piece::Text(lines) => {
                for line in lines {
                    let ends_line = line.ends_with('\n');
                    if std::mem::replace(&mut starts_line, ends_line)
                        && !(ends_line && line.trim().is_empty())
                    {
                        indented.push(line);
                    }
                }
            }
        }
    }
    let indents = indented
        .iter()
        .map(|line| line.chars().take_while(|c| c.is_whitespace()).count());
    let shared = indents.min().unwrap_or(0);
    for line in indented {
        *line = line.chars().skip(shared).collect();
    }
}

impl Scanned<'_> {
    /// `"${x}"` alone is `x`, of whatever type.
    pub(super) fn lower_template(&self, template: &Template, style: Style, span: Span) -> Expr {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.lower(&only.expr);
        }
        let mut pieces = Vec::new();
        self.open_out(template, style, &mut pieces);
        strip(&mut pieces);
        if style == Style::Indented {
            dedent(&mut pieces);
        }
        let mut texts = pieces.into_iter().filter_map(|piece| match piece {
            Piece::Text(lines) => Some(lines.concat()),
            Piece::Marker(_) => None,
        });
        self.joined(template, &mut texts, span)
    }

    fn open_out(&self, template: &Template, style: Style, pieces: &mut Vec<Piece>) {
        let section = |strip: Strip, body: Option<&Template>, pieces: &mut Vec<Piece>| {
            pieces.push(Piece::Marker(strip));
            if let Some(body) = body {
                self.open_out(body, style, pieces);
            }
        };
        for element in template.iter() {
            match element {
                Element::Literal(parsed) => {
                    let source = &self.original[self.span(element.span())];
                    let plain = || source.replace("$${", "${").replace("%%{", "%{");
                    pieces.push(Piece::Text(match style {
                        Style::Quoted if !source.contains('\\') => vec![plain()],
                        Style::Quoted => {
                            vec![unescaped(source).unwrap_or_else(|| parsed.value().clone())]
                        }
                        Style::Lines | Style::Indented => {
                            plain().split_inclusive('\n').map(str::to_owned).collect()
                        }
                    }));
                }
                Element::Interpolation(part) => section(part.strip, None, pieces),
                Element::Directive(directive) => match &**directive {
                    Directive::If(branch) => {
                        section(branch.if_expr.strip, Some(&branch.if_expr.template), pieces);
                        if let Some(otherwise) = &branch.else_expr {
                            section(otherwise.strip, Some(&otherwise.template), pieces);
                        }
                        section(branch.endif_expr.strip, None, pieces);
                    }
                    Directive::For(each) => {
                        section(each.for_expr.strip, Some(&each.for_expr.template), pieces);
                        section(each.endfor_expr.strip, None, pieces);
                    }
                },
            }
        }
    }

    /// `texts` has the final text of each literal, in the order of the source.
    fn joined(
        &self,
        template: &Template,
        texts: &mut impl Iterator<Item = String>,
        span: Span,
    ) -> Expr {
        let parts = template.iter().map(|element| {
            let span = self.span(element.span());
            match element {
                Element::Literal(_) => literal(texts.next().unwrap_or_default(), span),
                Element::Interpolation(part) => self.lower(&part.expr),
                Element::Directive(directive) => Expr {
                    form: self.directive(directive, texts),
                    span,
                },
            }
        });
        Expr {
            form: Form::Template(parts.collect()),
            span,
        }
    }

    fn directive(&self, directive: &Directive, texts: &mut impl Iterator<Item = String>) -> Form {
        let mut body = |template| self.joined(template, texts, Span::default());
        match directive {
            Directive::If(branch) => Form::Conditional(Box::new([
                self.lower(&branch.if_expr.cond_expr),
                body(&branch.if_expr.template),
                (branch.else_expr.as_ref())
                    .map_or_else(|| literal("", 0..0), |otherwise| body(&otherwise.template)),
            ])),
            Directive::For(each) => Form::For(Box::new(For {
                key_name: each
                    .for_expr
                    .key_var
                    .as_ref()
                    .map(|name| name.as_str().to_owned()),
                value_name: each.for_expr.value_var.as_str().to_owned(),
                collection: self.lower(&each.for_expr.collection_expr),
                key: None,
                value: body(&each.for_expr.template),
                condition: None,
                grouped: false,
                is_directive: true,
            })),
        }
    }
}
