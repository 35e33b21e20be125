//! Operators, templates, traversals and `for`.

use driftscope_model::{Map, Value};

use super::budget::{ENTRY, MAP, MEMBER, ORIGIN};
use super::functions::CallArguments;
use super::marks::{self, Secrecy};
use super::{
    DEEPEST_EVALUATION, Derivation, Evaluated, Evaluator, Frame, Invalid, Origin, Reading, Trail,
};
use crate::exact;
use crate::hcl::ast::{BinaryOperator, For, UnaryOperator};
use crate::hcl::{Accessor, Expr, Form};

/// The key under which an object that does not exist yet keeps its address. Its other attributes are unknown.
pub const PLANNED: &str = "\0address";
const LONGEST_STRING: usize = 8 << 20;
const LONGEST_TRAIL: usize = 4096;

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
    let mut secrecy = Secrecy::Plain;
    let found = bare_member(&secrecy.open(collection), &secrecy.open(key))?;
    // What is unknown names its key.
    if secrecy == Secrecy::Sensitive && found.is_unknown() && marks::has_mark(key) {
        return unknown();
    }
    Ok(secrecy.close(found))
}

fn bare_member(collection: &Value, key: &Value) -> Evaluated {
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

fn literal(value: &Value, whole: &Expr, frame: &Frame, trail: &mut Trail) -> Value {
    let can_tell =
        value.some_text().is_some() || matches!(value, Value::Number(_) | Value::Unknown(_));
    if can_tell && trail.len() < LONGEST_TRAIL {
        trail.push(Origin::new(
            Derivation::Literal,
            &frame.file,
            &whole.span,
            value,
            Trail::new(),
        ));
    }
    value.clone()
}

fn unary(operator: UnaryOperator, operand: &Value) -> Evaluated {
    if is_opaque(operand) {
        return unknown();
    }
    Ok(match operator {
        UnaryOperator::Not => (!operand.boolean().ok_or(Invalid)?).into(),
        UnaryOperator::Neg => (0.0 - operand.number().ok_or(Invalid)?).into(),
    })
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
    if exact::may_be_rounded(a) || exact::may_be_rounded(b) {
        return Ok(exact::too_large());
    }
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
        if self.depth >= DEEPEST_EVALUATION || self.budget.spend(4).is_none() {
            return unknown();
        }
        self.depth += 1;
        let traced = trail.len();
        let outcome = self.evaluate_form(expression, frame, trail);
        self.depth -= 1;
        self.budget.make(match &expression.form {
            Form::List(items) => MEMBER * (2 + items.len()),
            Form::Object(_) => MAP,
            Form::Literal(_) | Form::Call { .. } => ORIGIN * (trail.len() - traced),
            _ => 0,
        });
        let value = outcome?;
        match Secrecy::Plain.open(&value) {
            Value::Number(number) if !number.is_finite() => unknown(),
            Value::Number(number) if exact::may_be_rounded(number) => Ok(exact::too_large()),
            Value::String(text) | Value::Unknown(text)
                if self.budget.read(text.len()).is_none() =>
            {
                unknown()
            }
            _ => Ok(value),
        }
    }

    fn evaluate_form(&mut self, expression: &Expr, frame: &Frame, trail: &mut Trail) -> Evaluated {
        match &expression.form {
            Form::Literal(value) => Ok(match self.inputs.reading {
                Reading::Masked(starring) if starring.hides(value.text()) => {
                    Value::unknown("sensitive")
                }
                Reading::Masked(_) | Reading::Clear(_) => literal(value, expression, frame, trail),
            }),
            Form::List(items) => items
                .iter()
                .map(|item| self.evaluate(item, frame, trail))
                .collect(),
            Form::Object(entries) => self.object(entries, frame, trail),
            Form::Template(parts) => self.template(parts, frame, trail),
            Form::Name(name) => self.reference(name, &[], expression, frame, trail),
            Form::Traversal(root, accesses) => {
                if let Form::Name(name) = &root.form {
                    return self.reference(name, accesses, expression, frame, trail);
                }
                let value = self.evaluate(root, frame, trail)?;
                self.traverse(value, accesses, frame, trail)
            }
            Form::Call {
                name,
                arguments,
                expand,
            } => {
                let arguments = CallArguments {
                    expressions: arguments,
                    expand: *expand,
                };
                self.call(name, arguments, expression, frame, trail)
            }
            Form::Conditional(parts) => self.conditional(parts, frame, trail),
            Form::Unary(operator, operand) => {
                let mut secrecy = Secrecy::Plain;
                let operand = secrecy.open(&self.evaluate(operand, frame, trail)?);
                Ok(secrecy.close(unary(*operator, &operand)?))
            }
            Form::Binary(operator, operands) => self.operation(*operator, operands, frame, trail),
            Form::For(each) => self.comprehend(each, expression, frame, trail),
        }
    }

    fn object(&mut self, entries: &[(Expr, Expr)], frame: &Frame, trail: &mut Trail) -> Evaluated {
        let mut map = Map::new();
        let mut keys_are_known = true;
        let mut secrecy = Secrecy::Plain;
        for (key, value) in entries {
            let key = self.evaluate(key, frame, &mut Trail::new())?;
            let key = self.open_key(&key, &mut secrecy);
            keys_are_known &= !is_opaque(&key);
            if key.is_list() || key.is_map() {
                return Err(Invalid);
            }
            self.budget.make(ENTRY + key.text().len());
            map.insert(key.to_string(), self.evaluate(value, frame, trail)?);
        }
        if keys_are_known {
            Ok(secrecy.close(map.into()))
        } else {
            unknown()
        }
    }

    /// A key cannot carry a mark, so its map does, and its text is noted.
    fn open_key(&mut self, key: &Value, secrecy: &mut Secrecy) -> Value {
        if let Value::Marked(text) = key {
            self.noted.marked_keys.push((**text).clone());
        }
        secrecy.open(key)
    }

    fn template(&mut self, parts: &[Expr], frame: &Frame, trail: &mut Trail) -> Evaluated {
        let parts = parts
            .iter()
            .map(|part| self.evaluate(part, frame, trail))
            .collect::<Evaluated>()?;
        if self.budget.weigh([&parts]).is_none() || parts.any(&is_opaque) {
            return unknown();
        }
        let mut secrecy = Secrecy::Plain;
        let parts = secrecy.open_all(&parts);
        let mut text = String::new();
        for part in parts.items() {
            // A `for` directive gives a list of pieces.
            let pieces = if part.is_list() {
                part.items()
            } else {
                std::slice::from_ref(part)
            };
            for piece in pieces {
                text += &piece.scalar().ok_or(Invalid)?;
            }
        }
        if self.budget.make(text.len()).is_none() || text.len() > LONGEST_STRING {
            return unknown();
        }
        Ok(secrecy.close(exact::value(text.into())))
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &[Expr; 3],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        let mut secrecy = Secrecy::Plain;
        let condition = secrecy.open(&self.evaluate(condition, frame, trail)?);
        if is_opaque(&condition) {
            // Either branch may be taken, so the trail gets both.
            for branch in [then, otherwise] {
                let _ = self.evaluate(branch, frame, trail);
            }
            return unknown();
        }
        let taken = if condition.boolean().ok_or(Invalid)? {
            then
        } else {
            otherwise
        };
        Ok(secrecy.close(self.evaluate(taken, frame, trail)?))
    }

    fn operation(
        &mut self,
        operator: BinaryOperator,
        [left, right]: &[Expr; 2],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        let mut secrecy = Secrecy::Plain;
        let left = secrecy.open(&self.evaluate(left, frame, trail)?);
        let right = self.evaluate(right, frame, trail);
        // An error on the right does not count when the left decides.
        if let (BinaryOperator::And, Some(false)) | (BinaryOperator::Or, Some(true)) =
            (operator, left.boolean())
        {
            return Ok(secrecy.close(left));
        }
        let right = right?;
        if self.budget.weigh([&left, &right]).is_none() {
            return unknown();
        }
        let operands = [secrecy.open_all(&left), secrecy.open_all(&right)];
        let result = binary(operator, &operands[0], &operands[1])?;
        // That a secret is set at all is plain to see, and decides much that is no secret.
        let is_absent = |operand: &Value| operand.is_null() || *operand == "".into();
        if operands.iter().any(is_absent) {
            return Ok(result);
        }
        Ok(secrecy.close(result))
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
                        self.budget.make(ORIGIN + name.len());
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
                    let mut secrecy = Secrecy::Plain;
                    let value = secrecy.open(&value);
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
                    self.budget.make(MEMBER * (2 + items.len()));
                    let steps = items.len() * (1 + each.len());
                    if self.depth >= DEEPEST_EVALUATION || self.budget.spend(steps).is_none() {
                        return unknown();
                    }
                    self.depth += 1;
                    let list = items
                        .iter()
                        .map(|item| self.traverse(item.clone(), each, frame, trail))
                        .collect::<Evaluated>();
                    let outcome = list
                        .and_then(|list| self.traverse(secrecy.close(list), after, frame, trail));
                    self.depth -= 1;
                    return outcome;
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
        let mut secrecy = Secrecy::Plain;
        let collection = secrecy.open(&self.evaluate(&each.collection, frame, &mut source)?);
        // The members of a marked list are marked, in case they become keys. A map's keys are names.
        let of_members = secrecy;
        trail.extend(source.clone());
        let Some(pairs) = pairs(&collection) else {
            return if collection.is_null() || collection.scalar().is_some() {
                Err(Invalid)
            } else {
                unknown()
            };
        };
        self.budget.spend(pairs.len());
        let mut list = Vec::new();
        let mut map = Map::new();
        for (key, value) in pairs {
            if self.budget.spend(20).is_none() {
                return unknown();
            }
            let mut frame = frame.with(&each.value_name, of_members.close(value), &Trail::new());
            if let Some(name) = &each.key_name {
                frame.bindings.push((name.clone(), key, Trail::new()));
            }
            if let Some(condition) = &each.condition {
                let condition = secrecy.open(&self.evaluate(condition, &frame, trail)?);
                if is_opaque(&condition) {
                    let value = Value::unknown("");
                    let filter =
                        Origin::new(Derivation::Filter, &frame.file, &whole.span, &value, source);
                    trail.insert(0, filter);
                    return Ok(value);
                }
                if !condition.boolean().ok_or(Invalid)? {
                    continue;
                }
            }
            let value = self.evaluate(&each.value, &frame, trail)?;
            let Some(key) = &each.key else {
                list.push(value);
                continue;
            };
            let key = self.evaluate(key, &frame, trail)?;
            let key = self.open_key(&key, &mut secrecy);
            if is_opaque(&key) {
                return unknown();
            }
            self.budget.make(ENTRY + key.text().len());
            let slot = map.entry(key.scalar().ok_or(Invalid)?).or_default();
            self.budget.spend(slot.items().len());
            *slot = if each.grouped {
                slot.items().iter().cloned().chain([value]).collect()
            } else {
                value
            };
        }
        Ok(secrecy.close(if each.key.is_some() {
            map.into()
        } else {
            list.into()
        }))
    }
}
