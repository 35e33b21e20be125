//! HCL's native syntax, parsed by `hcl-edit`.

use driftscope_model::Value;
use hcl_edit::Span as _;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::Structure;
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::ast::{Accessor, Attribute, Block, Body, Expr, For, Form, Lines, Span};

pub fn parse(lines: &Lines, text: &str) -> Result<Body, String> {
    let body = hcl_edit::parser::parse_body(text)
        .map_err(|error| format!("line {}: {}", error.location().line(), error.message()))?;
    Ok(lower_body(lines, &body))
}

fn lower_body(lines: &Lines, body: &hcl_edit::structure::Body) -> Body {
    let mut lowered = Body::default();
    for structure in body.iter() {
        let place = lines.place(structure.span().unwrap_or_default());
        match structure {
            Structure::Attribute(attribute) => {
                lowered.attributes.push(Attribute {
                    name: attribute.key.as_str().to_owned(),
                    value: lower(&attribute.value),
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
                body: lower_body(lines, &block.body),
                place,
            }),
        }
    }
    lowered
}

fn literal(value: impl Into<Value>, span: Option<Span>) -> Expr {
    Expr {
        form: Form::Literal(value.into()),
        span: span.unwrap_or_default(),
    }
}

pub fn lower(expression: &Expression) -> Expr {
    let form = match expression {
        Expression::Null(_) => Form::Literal(Value::Null),
        Expression::Bool(flag) => Form::Literal((*flag.value()).into()),
        Expression::Number(number) => Form::Literal(number.value().as_f64().into()),
        Expression::String(text) => Form::Literal(text.value().into()),
        Expression::Array(items) => Form::List(items.iter().map(lower).collect()),
        Expression::Object(object) => {
            let key = |key: &ObjectKey| match key {
                ObjectKey::Ident(name) => literal(name.as_str(), name.span()),
                ObjectKey::Expression(expression) => lower(expression),
            };
            Form::Object(
                object
                    .iter()
                    .map(|(name, value)| (key(name), lower(value.expr())))
                    .collect(),
            )
        }
        Expression::StringTemplate(template) => return lower_template(template, expression.span()),
        Expression::HeredocTemplate(heredoc) => Form::Template(parts(&heredoc.template)),
        Expression::Parenthesis(inner) => return lower(inner.inner()),
        Expression::Variable(name) => Form::Name(name.as_str().to_owned()),
        Expression::Conditional(c) => Form::Conditional(Box::new(
            [&c.cond_expr, &c.true_expr, &c.false_expr].map(lower),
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
            arguments: call.args.iter().map(lower).collect(),
            expand: call.args.expand_final(),
        },
        Expression::Traversal(traversal) => {
            let accesses = traversal
                .operators
                .iter()
                .map(|operator| match operator.value() {
                    TraversalOperator::AttrSplat(_) => Accessor::FieldSplat,
                    TraversalOperator::FullSplat(_) => Accessor::Splat,
                    TraversalOperator::GetAttr(name) => Accessor::Field(name.as_str().to_owned()),
                    TraversalOperator::Index(index) => Accessor::Index(lower(index)),
                    TraversalOperator::LegacyIndex(index) => {
                        Accessor::Index(literal(*index.value() as f64, None))
                    }
                });
            Form::Traversal(Box::new(lower(&traversal.expr)), accesses.collect())
        }
        Expression::UnaryOp(operation) => Form::Unary(
            *operation.operator.value(),
            Box::new(lower(&operation.expr)),
        ),
        Expression::BinaryOp(op) => Form::Binary(
            *op.operator.value(),
            Box::new([&op.lhs_expr, &op.rhs_expr].map(lower)),
        ),
        Expression::ForExpr(each) => Form::For(Box::new(For {
            key_name: each
                .intro
                .key_var
                .as_ref()
                .map(|name| name.as_str().to_owned()),
            value_name: each.intro.value_var.as_str().to_owned(),
            collection: lower(&each.intro.collection_expr),
            key: each.key_expr.as_ref().map(lower),
            value: lower(&each.value_expr),
            condition: each.cond.as_ref().map(|condition| lower(&condition.expr)),
            grouped: each.grouping,
        })),
    };
    Expr {
        form,
        span: expression.span().unwrap_or_default(),
    }
}

/// `"${x}"` alone is `x`, of whatever type.
pub fn lower_template(template: &Template, span: Option<Span>) -> Expr {
    match template.as_single_element() {
        Some(Element::Interpolation(only)) => lower(&only.expr),
        Some(Element::Literal(text)) => literal(text.value(), span),
        _ => Expr {
            form: Form::Template(parts(template)),
            span: span.unwrap_or_default(),
        },
    }
}

fn parts(template: &Template) -> Vec<Expr> {
    let nested = |template: &Template| Expr {
        form: Form::Template(parts(template)),
        span: Span::default(),
    };
    let mut lowered = Vec::new();
    for element in template.iter() {
        let (form, strips) = match element {
            Element::Literal(text) => (Form::Literal(text.value().into()), Vec::new()),
            Element::Interpolation(part) => {
                lowered.push(lower(&part.expr));
                (Form::Template(Vec::new()), vec![part.strip])
            }
            Element::Directive(directive) => match &**directive {
                Directive::If(branch) => {
                    let otherwise = branch.else_expr.as_ref();
                    let last = otherwise.map_or_else(
                        || literal("", None),
                        |otherwise| nested(&otherwise.template),
                    );
                    let form = Form::Conditional(Box::new([
                        lower(&branch.if_expr.cond_expr),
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
                        collection: lower(&each.for_expr.collection_expr),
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
            span: element.span().unwrap_or_default(),
        });
        // A script that is wrong by one space would be a false alarm, so `~` is not imitated.
        if strips.iter().any(|strip| *strip != Strip::None) {
            lowered.push(literal(Value::unknown(""), None));
        }
    }
    lowered
}
