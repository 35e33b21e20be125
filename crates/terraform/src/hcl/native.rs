//! HCL's native syntax, parsed by `hcl-edit`.

use driftscope_model::Value;
use hcl_edit::Span as _;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::Structure;
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::ast::{Accessor, Attribute, Block, Body, Expr, For, Form, Lines, Span};
use super::scan::{Scanned, Syntax, Usage, scan};
use crate::exact;

pub fn parse(lines: &Lines, text: &str) -> Result<Body, String> {
    let scanned = scan(text, Syntax::Body, &mut Usage::default())?;
    let body = hcl_edit::parser::parse_body(&scanned.text).map_err(|error| {
        let offset = error.location().offset();
        let place = lines.place(scanned.span(Some(offset..offset)));
        format!("line {}: {}", place.line, error.message())
    })?;
    Ok(scanned.lower_body(lines, &body))
}

pub fn parse_expression(text: &str) -> Option<Expr> {
    let scanned = scan(text, Syntax::Expression, &mut Usage::default()).ok()?;
    Some(scanned.lower(&hcl_edit::parser::parse_expr(&scanned.text).ok()?))
}

pub fn parse_template(text: &str, usage: &mut Usage) -> Option<Expr> {
    let scanned = scan(text, Syntax::Template, usage).ok()?;
    let template = hcl_edit::parser::parse_template(&scanned.text).ok()?;
    Some(scanned.lower_template(&template, 0..0))
}

fn literal(value: impl Into<Value>, span: Span) -> Expr {
    Expr {
        form: Form::Literal(exact::value(value.into())),
        span,
    }
}

impl Scanned<'_> {
    fn lower_body(&self, lines: &Lines, body: &hcl_edit::structure::Body) -> Body {
        let mut lowered = Body::default();
        for structure in body.iter() {
            let place = lines.place(self.span(structure.span()));
            match structure {
                Structure::Attribute(attribute) => {
                    lowered.attributes.push(Attribute {
                        name: attribute.key.as_str().to_owned(),
                        value: self.lower(&attribute.value),
                        place,
                    });
                }
                Structure::Block(block) => lowered.blocks.push(Block {
                    kind: block.ident.as_str().to_owned(),
                    labels: block
                        .labels
                        .iter()
                        .map(|label| label.as_str().to_owned())
                        .collect(),
                    body: self.lower_body(lines, &block.body),
                    place,
                }),
            }
        }
        lowered
    }

    fn lower(&self, expression: &Expression) -> Expr {
        let form = match expression {
            Expression::Null(_) => Form::Literal(Value::Null),
            Expression::Bool(flag) => Form::Literal((*flag.value()).into()),
            Expression::Number(number) => {
                Form::Literal(exact::value(number.value().as_f64().into()))
            }
            Expression::String(text) => Form::Literal(exact::value(text.value().into())),
            Expression::Array(items) => {
                Form::List(items.iter().map(|inner| self.lower(inner)).collect())
            }
            Expression::Object(object) => {
                let key = |key: &ObjectKey| match key {
                    ObjectKey::Ident(name) => literal(name.as_str(), self.span(name.span())),
                    ObjectKey::Expression(expression) => self.lower(expression),
                };
                Form::Object(
                    object
                        .iter()
                        .map(|(name, value)| (key(name), self.lower(value.expr())))
                        .collect(),
                )
            }
            Expression::StringTemplate(template) => {
                return self.lower_template(template, self.span(expression.span()));
            }
            Expression::HeredocTemplate(heredoc) => {
                let indent = self.indent_of(&self.span(expression.span()));
                Form::Template(self.parts(&heredoc.template, Some(indent)))
            }
            Expression::Parenthesis(inner) => return self.lower(inner.inner()),
            Expression::Variable(name) => Form::Name(name.as_str().to_owned()),
            Expression::Conditional(c) => Form::Conditional(Box::new(
                [&c.cond_expr, &c.true_expr, &c.false_expr].map(|inner| self.lower(inner)),
            )),
            Expression::FuncCall(call) => Form::Call {
                name: call
                    .name
                    .namespace
                    .iter()
                    .chain([&call.name.name])
                    .map(|name| name.as_str())
                    .collect::<Vec<_>>()
                    .join("::"),
                arguments: call.args.iter().map(|inner| self.lower(inner)).collect(),
                expand: call.args.expand_final(),
            },
            Expression::Traversal(traversal) => {
                let accesses = traversal
                    .operators
                    .iter()
                    .map(|operator| match operator.value() {
                        TraversalOperator::AttrSplat(_) => Accessor::FieldSplat,
                        TraversalOperator::FullSplat(_) => Accessor::Splat,
                        TraversalOperator::GetAttr(name) => {
                            Accessor::Field(exact::composed(name.as_str()).into_owned())
                        }
                        TraversalOperator::Index(index) => Accessor::Index(self.lower(index)),
                        TraversalOperator::LegacyIndex(index) => {
                            Accessor::Index(literal(*index.value() as f64, 0..0))
                        }
                    });
                Form::Traversal(Box::new(self.lower(&traversal.expr)), accesses.collect())
            }
            Expression::UnaryOp(operation) => Form::Unary(
                *operation.operator.value(),
                Box::new(self.lower(&operation.expr)),
            ),
            Expression::BinaryOp(op) => Form::Binary(
                *op.operator.value(),
                Box::new([&op.lhs_expr, &op.rhs_expr].map(|inner| self.lower(inner))),
            ),
            Expression::ForExpr(each) => Form::For(Box::new(For {
                key_name: each
                    .intro
                    .key_var
                    .as_ref()
                    .map(|name| name.as_str().to_owned()),
                value_name: each.intro.value_var.as_str().to_owned(),
                collection: self.lower(&each.intro.collection_expr),
                key: each.key_expr.as_ref().map(|inner| self.lower(inner)),
                value: self.lower(&each.value_expr),
                condition: each
                    .cond
                    .as_ref()
                    .map(|condition| self.lower(&condition.expr)),
                grouped: each.grouping,
            })),
        };
        Expr {
            form,
            span: self.span(expression.span()),
        }
    }

    /// `"${x}"` alone is `x`, of whatever type.
    fn lower_template(&self, template: &Template, span: Span) -> Expr {
        match template.as_single_element() {
            Some(Element::Interpolation(only)) => self.lower(&only.expr),
            Some(Element::Literal(text)) => literal(text.value(), span),
            _ => Expr {
                form: Form::Template(self.parts(template, None)),
                span,
            },
        }
    }

    /// `indent` is that of the heredoc that the template is, or is within.
    fn parts(&self, template: &Template, indent: Option<usize>) -> Vec<Expr> {
        let nested = |template: &Template| Expr {
            form: Form::Template(self.parts(template, indent)),
            span: Span::default(),
        };
        let mut lowered = Vec::new();
        for element in template.iter() {
            let (form, strips) = match element {
                Element::Literal(text) => {
                    let text = match indent {
                        Some(indent) => self.heredoc_text(self.span(element.span()), indent).into(),
                        None => text.value().into(),
                    };
                    (Form::Literal(exact::value(text)), Vec::new())
                }
                Element::Interpolation(part) => {
                    lowered.push(self.lower(&part.expr));
                    (Form::Template(Vec::new()), vec![part.strip])
                }
                Element::Directive(directive) => match &**directive {
                    Directive::If(branch) => {
                        let otherwise = branch.else_expr.as_ref();
                        let last = otherwise.map_or_else(
                            || literal("", 0..0),
                            |otherwise| nested(&otherwise.template),
                        );
                        let form = Form::Conditional(Box::new([
                            self.lower(&branch.if_expr.cond_expr),
                            nested(&branch.if_expr.template),
                            last,
                        ]));
                        (
                            form,
                            [branch.if_expr.strip, branch.endif_expr.strip]
                                .into_iter()
                                .chain(otherwise.map(|part| part.strip))
                                .collect(),
                        )
                    }
                    Directive::For(each) => {
                        let form = Form::For(Box::new(For {
                            key_name: each
                                .for_expr
                                .key_var
                                .as_ref()
                                .map(|name| name.as_str().to_owned()),
                            value_name: each.for_expr.value_var.as_str().to_owned(),
                            collection: self.lower(&each.for_expr.collection_expr),
                            key: None,
                            value: nested(&each.for_expr.template),
                            condition: None,
                            grouped: false,
                        }));
                        (form, vec![each.for_expr.strip, each.endfor_expr.strip])
                    }
                },
            };
            lowered.push(Expr {
                form,
                span: self.span(element.span()),
            });
            // A script that is wrong by one space would be a false alarm, so `~` is not imitated.
            if strips.iter().any(|strip| *strip != Strip::None) {
                lowered.push(literal(Value::unknown(""), 0..0));
            }
        }
        lowered
    }

    /// Taken from the source, since the parser's own text has lost its carriage returns and the wrong blanks.
    fn heredoc_text(&self, span: Span, indent: usize) -> String {
        let starts_line = self.original[..span.start].ends_with('\n');
        let mut text = String::new();
        for (index, line) in self.original[span].split_inclusive('\n').enumerate() {
            let is_blank = line.ends_with('\n') && line.trim_start().is_empty();
            if is_blank || index == 0 && !starts_line {
                text += line;
            } else {
                text.extend(line.chars().skip(indent));
            }
        }
        text.replace("$${", "${").replace("%%{", "%{")
    }
}
