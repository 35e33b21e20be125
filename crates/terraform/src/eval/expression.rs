//! Operators, templates, traversals and `for`.

use driftscope_model::{Map, Value};

use super::{DEEPEST_EVALUATION, Derivation, Evaluated, Evaluator, Frame, Invalid, Origin, Trail};
use crate::hcl::ast::{BinaryOperator, For, UnaryOperator};
use crate::hcl::{Accessor, Expr, Form};

/// The key under which an object that does not exist yet keeps its address. Its other attributes are unknown.
pub const PLANNED: &str = "\0address";
const LONGEST_STRING: usize = 8 << 20;

pub fn unknown() -> Evaluated {
    Ok(Value::unknown(""))
}

/// Whether nothing can be computed from the value. Secrets are masked by the time outputs are evaluated.
pub fn is_opaque(value: &Value) -> bool {
    value.is_unknown() || value.is_secret()
}

/// The keys and values that `for` and `for_each` go through.
pub fn pairs(collection: &Value) -> Option<Vec<(Value, Value)>> {
    match collection {
        Value::List(items) => Some(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| (index.into(), item.clone()))
                .collect(),
        ),
        Value::Set(items) if !items.iter().any(Value::has_unknown) => Some(
            items
                .iter()
                .map(|item| (item.clone(), item.clone()))
                .collect(),
        ),
        Value::Map(map) if !map.contains_key(PLANNED) => Some(
            map.iter()
                .map(|(key, value)| (key.into(), value.clone()))
                .collect(),
        ),
        _ => None,
    }
}

pub fn member(collection: &Value, key: &Value) -> Evaluated {
    match collection {
        Value::Unknown(text) if !text.is_empty() => Ok(Value::unknown(&format!("{text}.{key}"))),
        _ if is_opaque(collection) || is_opaque(key) => unknown(),
        Value::List(items) | Value::Set(items) => items
            .get(usize::try_from(key.int().ok_or(Invalid)?).or(Err(Invalid))?)
            .cloned()
            .ok_or(Invalid),
        Value::Map(map) => match (map.get(&key.scalar().ok_or(Invalid)?), map.get(PLANNED)) {
            (Some(value), _) => Ok(value.clone()),
            (None, Some(address)) => Ok(Value::unknown(&format!("{address}.{key}"))),
            (None, None) => Err(Invalid),
        },
        _ => Err(Invalid),
    }
}

fn binary(operator: BinaryOperator, left: &Value, right: &Value) -> Evaluated {
    use BinaryOperator::*;
    let flags = [left.boolean(), right.boolean()];
    let (a, b) = match operator {
        And if flags.contains(&Some(false)) => return Ok(false.into()),
        Or if flags.contains(&Some(true)) => return Ok(true.into()),
        _ if left.any(&is_opaque) || right.any(&is_opaque) => return unknown(),
        And | Or => return flags[0].and(flags[1]).map(Value::from).ok_or(Invalid),
        // Whether two collections are equal depends on types that are not tracked here.
        Eq | NotEq if left == right && (left.is_list() || left.is_map()) => return unknown(),
        Eq | NotEq => return Ok(((left == right) == (operator == Eq)).into()),
        _ => left.number().zip(right.number()).ok_or(Invalid)?,
    };
    Ok(match operator {
        Less => (a < b).into(),
        LessEq => (a <= b).into(),
        Greater => (a > b).into(),
        GreaterEq => (a >= b).into(),
        Plus => (a + b).into(),
        Minus => (a - b).into(),
        Mul => (a * b).into(),
        _ if b == 0.0 => return Err(Invalid),
        Div => (a / b).into(),
        _ => (a % b).into(),
    })
}

impl Evaluator<'_> {
    pub(super) fn evaluate(
        &mut self,
        expression: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        if self.depth >= DEEPEST_EVALUATION || self.spend(4).is_none() {
            return unknown();
        }
        self.depth += 1;
        let outcome = self.evaluate_form(expression, frame, trail);
        self.depth -= 1;
        match outcome {
            Ok(Value::Number(number)) if !number.is_finite() => unknown(),
            outcome => outcome,
        }
    }

    fn evaluate_form(&mut self, expression: &Expr, frame: &Frame, trail: &mut Trail) -> Evaluated {
        match &expression.form {
            Form::Literal(value) => {
                if value.text().contains("****") {
                    return Ok(Value::unknown("sensitive"));
                }
                if value.some_text().is_some() && trail.len() < 4096 {
                    trail.push(Origin::new(
                        Derivation::Literal,
                        &frame.file,
                        &expression.span,
                        value,
                        Trail::new(),
                    ));
                }
                Ok(value.clone())
            }
            Form::List(items) => items
                .iter()
                .map(|item| self.evaluate(item, frame, trail))
                .collect(),
            Form::Object(entries) => {
                let (mut map, mut known) = (Map::new(), true);
                for (key, value) in entries {
                    let (key, value) = (
                        self.evaluate(key, frame, &mut Trail::new())?,
                        self.evaluate(value, frame, trail)?,
                    );
                    known &= !is_opaque(&key);
                    map.insert(key.to_string(), value);
                }
                if known { Ok(map.into()) } else { unknown() }
            }
            Form::Template(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| self.evaluate(part, frame, trail))
                    .collect::<Evaluated>()?;
                if self.weigh(&parts).is_none() || parts.any(&is_opaque) {
                    return unknown();
                }
                let pieces = parts.items().iter().flat_map(|part| {
                    if part.is_list() {
                        part.items()
                    } else {
                        std::slice::from_ref(part)
                    }
                });
                let text = pieces
                    .map(Value::scalar)
                    .collect::<Option<String>>()
                    .ok_or(Invalid)?;
                if text.len() > LONGEST_STRING {
                    unknown()
                } else {
                    Ok(text.into())
                }
            }
            Form::Name(name) => self.reference(name, &[], expression, frame, trail),
            Form::Traversal(root, accesses) => match &root.form {
                Form::Name(name) => self.reference(name, accesses, expression, frame, trail),
                _ => self
                    .evaluate(root, frame, trail)
                    .and_then(|value| self.traverse(value, accesses, frame, trail)),
            },
            Form::Call {
                name,
                arguments,
                expand,
            } => {
                let mut parts = Trail::new();
                let outcome = self.call(name, arguments, *expand, frame, &mut parts);
                let value = outcome.as_ref().unwrap_or(&Value::Null);
                trail.push(Origin::new(
                    Derivation::Call(name.clone()),
                    &frame.file,
                    &expression.span,
                    value,
                    parts,
                ));
                outcome
            }
            Form::Conditional(parts) => match self.evaluate(&parts[0], frame, trail)? {
                condition if is_opaque(&condition) => {
                    parts[1..]
                        .iter()
                        .for_each(|branch| drop(self.evaluate(branch, frame, trail)));
                    unknown()
                }
                condition => self.evaluate(
                    &parts[if condition.boolean().ok_or(Invalid)? {
                        1
                    } else {
                        2
                    }],
                    frame,
                    trail,
                ),
            },
            Form::Unary(operator, operand) => {
                match (operator, self.evaluate(operand, frame, trail)?) {
                    (_, value) if is_opaque(&value) => unknown(),
                    (UnaryOperator::Not, value) => Ok((!value.boolean().ok_or(Invalid)?).into()),
                    (UnaryOperator::Neg, value) => {
                        Ok((0.0 - value.number().ok_or(Invalid)?).into())
                    }
                }
            }
            Form::Binary(operator, operands) => {
                let (left, right) = (
                    self.evaluate(&operands[0], frame, trail)?,
                    self.evaluate(&operands[1], frame, trail),
                );
                match (operator, left.boolean()) {
                    (BinaryOperator::And, Some(false)) | (BinaryOperator::Or, Some(true)) => {
                        Ok(left)
                    }
                    _ => right.and_then(|right| {
                        self.weigh(&left)
                            .and(self.weigh(&right))
                            .map_or(unknown(), |()| binary(*operator, &left, &right))
                    }),
                }
            }
            Form::For(each) => self.comprehend(each, expression, frame, trail),
        }
    }

    pub(super) fn traverse(
        &mut self,
        mut value: Value,
        accesses: &[Accessor],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        for (position, access) in accesses.iter().enumerate() {
            value = match access {
                Accessor::Field(name) => {
                    if !trail.iter().rev().take(4).any(
                        |origin| matches!(&origin.step, Derivation::Field(seen) if seen == name),
                    ) {
                        trail.push(Origin::new(
                            Derivation::Field(name.clone()),
                            &frame.file,
                            &(0..0),
                            &Value::Null,
                            Trail::new(),
                        ));
                    }
                    member(&value, &name.into())?
                }
                Accessor::Index(index) => member(&value, &self.evaluate(index, frame, trail)?)?,
                _ if is_opaque(&value) => return unknown(),
                splat => {
                    let rest = &accesses[position + 1..];
                    let fields = rest
                        .iter()
                        .take_while(|access| matches!(access, Accessor::Field(_)))
                        .count();
                    let (each, after) = rest.split_at(if matches!(splat, Accessor::Splat) {
                        rest.len()
                    } else {
                        fields
                    });
                    let items = if value.is_list() || value.is_null() {
                        value.items()
                    } else {
                        std::slice::from_ref(&value)
                    };
                    if self.spend(items.len()).is_none() {
                        return unknown();
                    }
                    let list = items
                        .iter()
                        .map(|item| self.traverse(item.clone(), each, frame, trail))
                        .collect::<Evaluated>()?;
                    return self.traverse(list, after, frame, trail);
                }
            };
        }
        Ok(value)
    }

    fn comprehend(
        &mut self,
        each: &For,
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        let mut source = Trail::new();
        let collection = self.evaluate(&each.collection, frame, &mut source)?;
        trail.extend(source.clone());
        let Some(pairs) = pairs(&collection) else {
            return if collection.is_null() || collection.scalar().is_some() {
                Err(Invalid)
            } else {
                unknown()
            };
        };
        let (mut list, mut map) = (Vec::new(), Map::new());
        for (key, value) in pairs {
            if self.spend(20).is_none() {
                return unknown();
            }
            let mut frame = frame.with(&each.value_name, value, &Trail::new());
            frame.bindings.extend(
                each.key_name
                    .iter()
                    .map(|name| (name.clone(), key.clone(), Trail::new())),
            );
            match each
                .condition
                .as_ref()
                .map(|condition| self.evaluate(condition, &frame, trail))
                .transpose()?
            {
                Some(condition) if is_opaque(&condition) => {
                    trail.insert(
                        0,
                        Origin::new(
                            Derivation::Filter,
                            &frame.file,
                            &whole.span,
                            &Value::unknown(""),
                            source,
                        ),
                    );
                    return unknown();
                }
                Some(condition) if !condition.boolean().ok_or(Invalid)? => continue,
                _ => {}
            }
            let value = self.evaluate(&each.value, &frame, trail)?;
            match each
                .key
                .as_ref()
                .map(|key| self.evaluate(key, &frame, trail))
                .transpose()?
            {
                None => list.push(value),
                Some(key) if is_opaque(&key) => return unknown(),
                Some(key) => {
                    let slot = map.entry(key.scalar().ok_or(Invalid)?).or_default();
                    self.spend(slot.items().len());
                    *slot = if each.grouped {
                        slot.items().iter().cloned().chain([value]).collect()
                    } else {
                        value
                    };
                }
            }
        }
        Ok(if each.key.is_some() {
            map.into()
        } else {
            list.into()
        })
    }
}
