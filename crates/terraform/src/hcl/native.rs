//! HCL's native syntax, parsed by `hcl-edit`.

use driftscope_model::Value;
use hcl_edit::Span as _;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::Structure;

use super::ast::{Accessor, Attribute, Block, Body, Expr, For, Form, Lines, Span};
use super::scan::{Scanned, Syntax, Usage, scan};
use super::template::Style;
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
    Some(scanned.lower_template(&template, Style::Lines, 0..0))
}

pub(super) fn literal(value: impl Into<Value>, span: Span) -> Expr {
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

    pub(super) fn lower(&self, expression: &Expression) -> Expr {
        let form = match expression {
            Expression::Null(_) => Form::Literal(Value::Null),
            Expression::Bool(flag) => Form::Literal((*flag.value()).into()),
            Expression::Number(_) => return self.number(self.span(expression.span())),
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
                return self.lower_template(template, Style::Quoted, self.span(expression.span()));
            }
            Expression::HeredocTemplate(heredoc) => {
                let span = self.span(expression.span());
                let is_indented = self.original[span.start..].starts_with("<<-");
                let style = if is_indented {
                    Style::Indented
                } else {
                    Style::Lines
                };
                return self.lower_template(&heredoc.template, style, span);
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
                is_directive: false,
            })),
        };
        Expr {
            form,
            span: self.span(expression.span()),
        }
    }

    /// A number that a float would round keeps its digits, as the argument of `tonumber`.
    fn number(&self, span: Span) -> Expr {
        let digits = self.original[span.clone()].replace([' ', '\t'], "");
        let written = literal(exact::number(&digits), span.clone());
        if let Form::Literal(Value::Number(_)) = written.form {
            return written;
        }
        let form = Form::Call {
            name: "tonumber".to_owned(),
            arguments: vec![written],
            expand: false,
        };
        Expr { form, span }
    }
}
