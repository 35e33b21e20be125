//! Function calls. A function that is not in the table gives an unknown.

mod collections;
mod dates;
mod encodings;
mod files;
mod format;
mod gzip;
mod json;
mod networks;
mod numbers;
mod paths;
mod patterns;
mod providers;
mod sets;
mod strings;
mod table;
mod yaml_decode;
mod yaml_encode;

pub(super) use self::files::FileCache;
pub(super) use self::patterns::Patterns;
use super::Failure::{self, Invalid};
use super::budget::{self, Budget};
use super::datum::{Datum, NULL};
use super::marks::Secrecy;
use super::{Computed, Derivation, Evaluator, Frame, Origin, Trail};
use crate::hcl::Expr;

/// Of the result of a function that makes many members out of few.
const MOST_MEMBERS: usize = 1_000_000;

/// How much of its input a function looks at, which decides what unknown and marked members do to it.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// It takes one part of its input and never walks the rest.
    Part,
    /// It moves members about, and they keep their marks.
    Members,
    /// It gives one of its arguments or members. Terraform marks that for a mark on any other.
    Choice,
    /// It reads every member, and does what it can with those that are unknown.
    Contents,
    /// One unknown member makes the whole result unknown, which is how changes hide.
    Everything,
    /// It is about the marks themselves.
    Marks,
}

/// A function's code, by the arguments that it takes.
#[derive(Clone, Copy)]
enum Takes {
    One(fn(&Datum) -> Computed),
    Two(fn(&Datum, &Datum) -> Computed),
    Three(fn(&Datum, &Datum, &Datum) -> Computed),
    Any(fn(&[Datum]) -> Computed),
    Text(fn(&str) -> Computed),
    Texts(fn(&str, &str) -> Computed),
    /// The bytes of a text.
    Bytes(fn(&[u8]) -> String),
    /// The bytes of the file at a path.
    File(fn(&[u8]) -> String),
    /// Its work can be far more than its arguments' size, so it pays as it goes.
    Paid(fn(&[Datum], &mut Budget) -> Computed),
    /// It needs files, patterns or templates.
    Within(fn(&mut Evaluator, &[Datum], &mut Trail) -> Computed),
    /// Its arguments unevaluated.
    Written(fn(&mut Evaluator, &[Expr], &Frame, &mut Trail) -> Computed),
    /// Impure: each apply has another result, which its plan does not know.
    AtApply,
    /// Impure: each plan has another result.
    AtPlan,
}

#[derive(Clone, Copy)]
pub(super) struct CallArguments<'a> {
    pub expressions: &'a [Expr],
    /// The last is followed by `...`.
    pub expand: bool,
}

/// Whether not even a plan knows what the function gives.
pub fn is_known_at_apply(function: &str) -> bool {
    matches!(table::function(function), Some((_, Takes::AtApply)))
}

fn known(value: impl Into<Datum>) -> Computed {
    Ok(value.into())
}

fn exactly<const N: usize>(arguments: &[Datum]) -> Result<&[Datum; N], Failure> {
    arguments.try_into().or(Err(Invalid))
}

fn all_of<T>(
    values: &[Datum],
    read: impl Fn(&Datum) -> Result<T, Failure>,
) -> Result<Vec<T>, Failure> {
    values.iter().map(read).collect()
}

fn first_valid(
    evaluator: &mut Evaluator,
    choices: &[Expr],
    frame: &Frame,
    trail: &mut Trail,
) -> Computed {
    for choice in choices {
        if evaluator.old_try_gives_up(choice, frame, trail) {
            return Err(Failure::Unknown);
        }
        if let Ok(value) = evaluator.evaluate(choice, frame, trail) {
            return Ok(value);
        }
    }
    Err(Invalid)
}

fn is_valid(
    evaluator: &mut Evaluator,
    arguments: &[Expr],
    frame: &Frame,
    trail: &mut Trail,
) -> Computed {
    let [only] = arguments else {
        return Err(Invalid);
    };
    match evaluator.evaluate(only, frame, trail) {
        Ok(value) if value.is_unknown() => Err(Failure::Unknown),
        outcome => known(outcome.is_ok()),
    }
}

fn converted(
    evaluator: &mut Evaluator,
    arguments: &[Expr],
    frame: &Frame,
    trail: &mut Trail,
) -> Computed {
    let [value, wanted] = arguments else {
        return Err(Invalid);
    };
    let value = evaluator.evaluate(value, frame, trail)?;
    let constraint = evaluator.constraint(wanted).ok_or(Failure::Unknown)?;
    constraint.apply(&value, &mut evaluator.budget)
}

fn is_sensitive(_: &mut Evaluator, arguments: &[Datum], trail: &mut Trail) -> Computed {
    let came_from_secret = || trail.iter().any(|origin| origin.is_sensitive());
    match exactly(arguments)? {
        [Datum::Marked(Secrecy::Sensitive, _)] => known(true),
        [Datum::Marked(..) | Datum::Unknown(_) | Datum::Secret(_)] => Err(Failure::Unknown),
        // These have a mark in Terraform, and may have lost it here.
        [Datum::Null(_) | Datum::Bool(_)] if came_from_secret() => Err(Failure::Unknown),
        _ => known(false),
    }
}

fn not_sensitive(value: &Datum) -> Computed {
    match value {
        Datum::Marked(Secrecy::Ephemeral, _) => known(value),
        _ => known(Secrecy::Plain.open(value)),
    }
}

fn ephemeral_as_null(value: &Datum) -> Computed {
    let changed = value.rewritten(&mut |part| match part {
        Datum::Marked(Secrecy::Ephemeral, _) => Some(Datum::Null(super::types::Type::of(part))),
        Datum::Marked(secrecy, inner) => Some(secrecy.close(ephemeral_as_null(inner).ok()?)),
        _ => None,
    });
    Ok(changed.unwrap_or_else(|| value.clone()))
}

impl Evaluator<'_> {
    /// Evaluates a call, and notes it in the trail.
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: CallArguments,
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let name = name.strip_prefix("core::").unwrap_or(name);
        let mut parts = Trail::new();
        let outcome = self.call_untraced(name, arguments, frame, &mut parts);
        let outcome = self.settle(outcome);
        let value = outcome.as_ref().unwrap_or(&NULL);
        let step = Derivation::Call(name.to_owned());
        let origin = Origin::new(step, &frame.file, &whole.span, value, parts);
        if name == "sensitive" {
            self.note_sensitive(value, &origin);
        }
        trail.push(origin);
        outcome
    }

    fn call_untraced(
        &mut self,
        name: &str,
        given: CallArguments,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let function = table::function(name);
        if let (Some((_, Takes::Written(code))), false) = (function, given.expand) {
            return code(self, given.expressions, frame, trail);
        }
        let outcomes = given
            .expressions
            .iter()
            .map(|it| self.evaluate(it, frame, trail));
        let mut arguments = outcomes.collect::<Result<Vec<_>, _>>()?;
        if given.expand {
            let mut secrecy = Secrecy::Plain;
            let last = secrecy.open(&arguments.pop().ok_or(Invalid)?);
            let items = collections::settled(&last)?;
            self.budget.spend(items.len())?;
            arguments.extend(items.iter().map(|item| secrecy.close(item.clone())));
        }
        let (needs, takes) = function.ok_or(Failure::Unknown)?;
        if let ("zipmap" | "transpose", [keys, ..]) = (name, &arguments[..]) {
            self.budget.weigh([keys])?;
            self.note_marked_keys(keys, Secrecy::Plain);
        }
        self.apply(needs, takes, &arguments, trail)
    }

    /// These texts become the keys of a map, which cannot carry marks.
    fn note_marked_keys(&mut self, keys: &Datum, mut secrecy: Secrecy) {
        let keys = secrecy.open(keys);
        if let (Ok(text), true) = (keys.string(), secrecy != Secrecy::Plain) {
            self.noted
                .marked_keys
                .push(driftscope_model::Value::String(text));
        }
        for member in keys.children() {
            self.note_marked_keys(member, secrecy);
        }
    }

    /// A result has the mark of any argument. Members keep their own only where a function just moves them about.
    fn apply(
        &mut self,
        needs: Needs,
        takes: Takes,
        arguments: &[Datum],
        trail: &mut Trail,
    ) -> Computed {
        if needs != Needs::Part {
            let size = self.budget.weigh(arguments)?;
            if let Needs::Contents | Needs::Everything = needs {
                self.budget.read(3 * size)?;
            }
        }
        let mut secrecy = Secrecy::Plain;
        let open = |argument| match needs {
            Needs::Part | Needs::Members => secrecy.open(argument),
            Needs::Choice => {
                secrecy.inherit_from_any(argument);
                secrecy.open(argument)
            }
            Needs::Contents | Needs::Everything => secrecy.open_all(argument),
            Needs::Marks => argument.clone(),
        };
        let arguments: Vec<_> = arguments.iter().map(open).collect();
        if needs == Needs::Everything && !arguments.iter().all(Datum::is_wholly_known) {
            return Err(Failure::Unknown);
        }
        let result = self.run_function(takes, &arguments, trail)?;
        match needs {
            Needs::Part | Needs::Marks => {}
            // The result shares its members with the arguments.
            Needs::Members | Needs::Choice => {
                self.budget
                    .make(budget::ENTRY * result.children().count())?;
            }
            Needs::Contents | Needs::Everything => {
                let size = self.budget.weigh([&result])?;
                self.budget.make(size)?;
            }
        }
        Ok(secrecy.close(result))
    }

    fn run_function(&mut self, takes: Takes, arguments: &[Datum], trail: &mut Trail) -> Computed {
        match (takes, arguments) {
            (Takes::One(code), [a]) => code(a),
            (Takes::Two(code), [a, b]) => code(a, b),
            (Takes::Three(code), [a, b, c]) => code(a, b, c),
            (Takes::Any(code), _) => code(arguments),
            (Takes::Text(code), [a]) => code(&a.string()?),
            (Takes::Texts(code), [a, b]) => code(&a.string()?, &b.string()?),
            (Takes::Bytes(code), [a]) => known(code(a.string()?.as_bytes())),
            (Takes::File(code), [path]) => known(code(&self.bytes_of(&path.string()?)?)),
            (Takes::Paid(code), _) => code(arguments, &mut self.budget),
            (Takes::Within(code), _) => code(self, arguments, trail),
            (Takes::AtApply | Takes::AtPlan | Takes::Written(_), _) => Err(Failure::Unknown),
            (
                Takes::One(_)
                | Takes::Two(_)
                | Takes::Three(_)
                | Takes::Text(_)
                | Takes::Texts(_)
                | Takes::Bytes(_)
                | Takes::File(_),
                _,
            ) => Err(Invalid),
        }
    }
}
