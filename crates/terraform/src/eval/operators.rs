//! Operators and conditionals.

use super::Failure::{self, Invalid};
use super::convert::{convert, equal};
use super::datum::Datum;
use super::marks::Secrecy;
use super::types::{Type, unify};
use super::{Computed, Evaluator, Frame, Trail};
use crate::hcl::ast::{BinaryOperator, UnaryOperator};
use crate::hcl::{Expr, Form};

pub fn unary(operator: UnaryOperator, operand: &Datum) -> Computed {
    let mut secrecy = Secrecy::Plain;
    let operand = secrecy.open(operand);
    Ok(secrecy.close(match operator {
        UnaryOperator::Not => (!operand.boolean()?).into(),
        UnaryOperator::Neg => operand.number()?.negated().into(),
    }))
}

fn binary(operator: BinaryOperator, left: &Datum, right: &Datum) -> Computed {
    use BinaryOperator::*;
    if let Eq | NotEq = operator {
        return Ok((equal(left, right)? == (operator == Eq)).into());
    }
    let (a, b) = match (left.number(), right.number()) {
        (Err(Invalid), _) | (_, Err(Invalid)) => return Err(Invalid),
        (a, b) => (a?, b?),
    };
    Ok(match operator {
        Less => a.compare(&b).is_lt().into(),
        LessEq => (a.compare(&b).is_lt() || a.equals(&b)).into(),
        Greater => a.compare(&b).is_gt().into(),
        GreaterEq => (a.compare(&b).is_gt() || a.equals(&b)).into(),
        Plus => a.plus(&b)?.into(),
        Minus => a.minus(&b)?.into(),
        Mul => a.times(&b)?.into(),
        Div => a.over(&b)?.into(),
        Mod => a.remainder(&b)?.into(),
        Eq | NotEq | And | Or => return Err(Invalid),
    })
}

/// `&&` and `||`. An operand that decides the result excuses an error in the other, but not a wrong type.
fn logical(operator: BinaryOperator, operands: [Computed; 2]) -> Computed {
    let deciding = operator == BinaryOperator::Or;
    let mut secrecy = Secrecy::Plain;
    let mut flags = Vec::new();
    for operand in operands {
        let flag = match operand.map(|operand| secrecy.open(&operand)) {
            Ok(operand) => match convert(&operand, &Type::Bool)? {
                Datum::Null(_) if !deciding => Ok(false),
                converted => converted.boolean(),
            },
            Err(failure) => Err(failure),
        };
        flags.push(flag);
    }
    if flags.contains(&Ok(deciding)) {
        return Ok(secrecy.close(deciding.into()));
    }
    if flags.contains(&Err(Failure::Unknown)) {
        return Err(Failure::Unknown);
    }
    Ok(secrecy.close(flags[0].and(flags[1])?.into()))
}

/// The type of a conditional with branches of these types.
fn shared_type(types: &[Type; 2]) -> Option<Type> {
    match types {
        [Type::Dynamic, other] | [other, Type::Dynamic] => Some(other.clone()),
        _ => unify(types),
    }
}

impl Evaluator<'_> {
    pub(super) fn operation(
        &mut self,
        operator: BinaryOperator,
        [left, right]: &[Expr; 2],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let operands = [left, right].map(|operand| self.evaluate(operand, frame, trail));
        if let BinaryOperator::And | BinaryOperator::Or = operator {
            return logical(operator, operands);
        }
        let [left, right] = operands;
        let operands = [left?, right?];
        self.budget.weigh(&operands)?;
        let mut secrecy = Secrecy::Plain;
        let operands = operands.map(|operand| secrecy.open_all(&operand));
        let result = binary(operator, &operands[0], &operands[1])?;
        // That a secret is set at all is plain to see, and decides much that is no secret.
        let is_absent = |operand: &Datum| match operand {
            Datum::String(text) => text.is_empty(),
            _ => operand.is_null(),
        };
        if operands.iter().any(is_absent) {
            return Ok(result);
        }
        Ok(secrecy.close(result))
    }

    pub(super) fn conditional(
        &mut self,
        [condition, then, otherwise]: &[Expr; 3],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let mut secrecy = Secrecy::Plain;
        let condition = secrecy.open(&self.evaluate(condition, frame, trail)?);
        if condition.is_opaque() {
            // Either branch may be taken, so the trail gets both.
            for branch in [then, otherwise] {
                let _ = self.evaluate(branch, frame, trail);
            }
            return Err(Failure::Unknown);
        }
        let (taken, other) = if condition.boolean()? {
            (then, otherwise)
        } else {
            (otherwise, then)
        };
        let value = self.evaluate(taken, frame, trail)?;
        // The branch that is not taken still has a say in the type and the mark.
        let outcome = self.evaluate(other, frame, &mut Trail::new());
        if let Ok(untaken) = &outcome {
            secrecy.inherit(untaken);
        }
        let other = match self.type_of_outcome(other, outcome, frame)? {
            Some(other) if other != Type::Dynamic => other,
            Some(_) | None => return Ok(secrecy.close(value)),
        };
        self.budget.weigh([&value])?;
        let mut types = [Type::of(&value), other];
        if std::ptr::eq(taken, otherwise) {
            types.reverse();
        }
        let converted = match convert(&value, &shared_type(&types).ok_or(Invalid)?) {
            Err(_) if types.iter().any(Type::has_unsure) => value,
            converted => converted?,
        };
        Ok(secrecy.close(converted))
    }

    /// An expression that fails or is unknown has the type that its form shows, if any.
    fn type_of_outcome(
        &mut self,
        branch: &Expr,
        outcome: Computed,
        frame: &Frame,
    ) -> Result<Option<Type>, Failure> {
        use BinaryOperator::*;
        if let Ok(value) = &outcome
            && !value.is_opaque()
        {
            self.budget.weigh([value])?;
            return Ok(Some(Type::of(value)));
        }
        let mut part = |part| {
            let outcome = self.evaluate(part, frame, &mut Trail::new());
            self.type_of_outcome(part, outcome, frame)
        };
        Ok(Some(match &branch.form {
            Form::Template(_) => Type::String,
            Form::Unary(UnaryOperator::Neg, _)
            | Form::Binary(Plus | Minus | Mul | Div | Mod, _) => Type::Number,
            Form::Unary(..) | Form::Binary(..) => Type::Bool,
            _ if outcome.is_ok() => Type::Unsure,
            Form::List(items) => {
                let members = items
                    .iter()
                    .map(|it| Ok(part(it)?.unwrap_or(Type::Dynamic)));
                Type::tuple(members.collect::<Result<Vec<_>, Failure>>()?)
            }
            Form::Object(pairs) => {
                let mut fields = Vec::new();
                for (key, value) in pairs {
                    let Some(name) = key.literal().and_then(|key| key.scalar()) else {
                        return Ok(None);
                    };
                    fields.push((name.into(), part(value)?.unwrap_or(Type::Dynamic)));
                }
                Type::object(fields)
            }
            Form::Conditional(parts) => {
                let types = part(&parts[1])?.zip(part(&parts[2])?);
                return Ok(types.and_then(|types| shared_type(&types.into())));
            }
            _ => return Ok(None),
        }))
    }
}
