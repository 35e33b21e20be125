//! Function calls. A function that is not in the table gives an unknown.

mod collections;
mod files;
mod numbers;
mod patterns;
mod strings;
mod table;

use driftscope_model::Value;
use ipnet::IpNet;

pub(super) use self::files::FileCache;
use self::files::FileUse;
use self::patterns::PatternUse;
pub(super) use self::patterns::Patterns;
use super::expression::{PLANNED, is_opaque, unknown};
use super::marks::{self, Secrecy};
use super::{Derivation, Evaluated, Evaluator, Frame, Invalid, Origin, Trail, budget};
use crate::exact;
use crate::hcl::Expr;

/// Of the result of a function that makes many members out of few.
const MOST_MEMBERS: usize = 1_000_000;

/// `None` when the result cannot be worked out here, and so is unknown.
type Computed = Option<Evaluated>;

fn known(value: impl Into<Value>) -> Computed {
    Some(Ok(value.into()))
}

/// The value, or the error that Terraform raises when there is none.
fn valid(value: Option<impl Into<Value>>) -> Computed {
    Some(value.map(Into::into).ok_or(Invalid))
}

/// How much of its input a function must know.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// It takes one part of its input and never walks the rest.
    Nothing,
    /// Nothing of a list or a map. Of a set everything, since unknown members may turn out equal.
    Size,
    /// It moves members about, so an unknown member leaves the others known.
    Arguments,
    /// One unknown member makes the whole result unknown, which is how changes hide.
    Everything,
    /// Everything, and a null argument is an error.
    NoNulls,
}

/// A function's code, by the arguments that it takes. With any others, its result is unknown.
#[derive(Clone, Copy)]
enum Takes {
    One(fn(&Value) -> Computed),
    Two(fn(&Value, &Value) -> Computed),
    Three(fn(&Value, &Value, &Value) -> Computed),
    Any(fn(&[Value]) -> Computed),
    List(fn(&[Value]) -> Value),
    Text(fn(&str) -> Computed),
    Texts(fn(&str, &str) -> Computed),
    Number(fn(f64) -> f64),
    Numbers(fn(&[f64]) -> Computed),
    /// A CIDR block, then whole numbers.
    Network(fn(IpNet, &[i64]) -> Computed),
    File(FileUse),
    Pattern(PatternUse),
}

#[derive(Clone, Copy)]
pub(super) struct CallArguments<'a> {
    pub expressions: &'a [Expr],
    /// The last is followed by `...`.
    pub expand: bool,
}

/// An object that does not exist yet, so that not even its keys are known.
fn is_planned(value: &Value) -> bool {
    value.entries().contains_key(PLANNED)
}

fn all_of<T>(values: &[Value], read: fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    values.iter().map(read).collect()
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
    ) -> Evaluated {
        let mut parts = Trail::new();
        let outcome = self.call_untraced(name, arguments, frame, &mut parts);
        let value = outcome.as_ref().unwrap_or(&Value::Null);
        let step = Derivation::Call(name.to_owned());
        let origin = Origin::new(step, &frame.file, &whole.span, value, parts);
        if name == "sensitive" {
            let secret = (marks::bare(value), origin.clone());
            self.noted.sensitive.push(secret);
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
    ) -> Evaluated {
        let mut outcomes = given
            .expressions
            .iter()
            .map(|expression| self.evaluate(expression, frame, trail));
        // These two catch their arguments' errors, so they are not in the table.
        if name == "try" {
            return outcomes.find_map(Result::ok).ok_or(Invalid);
        }
        if name == "can" {
            return Ok(match outcomes.find_map(Result::ok) {
                Some(value) if value.is_unknown() => value,
                first => first.is_some().into(),
            });
        }
        let mut arguments = outcomes.collect::<Result<Vec<_>, _>>()?;
        if given.expand {
            let mut secrecy = Secrecy::Plain;
            match arguments.pop().map(|last| secrecy.open(&last)) {
                Some(last) if last.is_list() && self.budget.spend(last.items().len()).is_some() => {
                    arguments.extend(last.items().iter().map(|item| secrecy.close(item.clone())));
                }
                _ => return unknown(),
            }
        }
        self.apply_marked(name, &arguments, frame, trail)
            .unwrap_or_else(unknown)
    }

    /// A result has the mark of any argument. Members keep their own only where a function just moves them about.
    fn apply_marked(
        &mut self,
        name: &str,
        arguments: &[Value],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        match (name, arguments) {
            ("sensitive", [value]) => return known(marks::mark(value.clone())),
            ("nonsensitive", [value]) => return known(Secrecy::Plain.open(value)),
            ("zipmap", [keys, _])
                if self.budget.weigh([keys]).is_some() && marks::has_mark(keys) =>
            {
                let (keys, paths) = marks::split(keys);
                let marked = paths.iter().map(|path| keys.at(path).clone());
                self.noted.marked_keys.extend(marked);
            }
            _ => {}
        }
        let (needs, _) = table::function(name)?;
        let mut secrecy = Secrecy::Plain;
        let opened: Vec<_> = arguments.iter().map(|value| secrecy.open(value)).collect();
        let mut of_members = Secrecy::Plain;
        let mut bare = opened.clone();
        if !matches!(needs, Needs::Nothing | Needs::Size) {
            self.budget.weigh(&bare)?;
            for argument in &mut bare {
                *argument = of_members.open_all(argument);
            }
        }
        let Ok(mut result) = self.apply(name, &bare, frame, trail)? else {
            return Some(Err(Invalid));
        };
        if of_members == Secrecy::Sensitive {
            // No function can see through a mark, so one that gives the same with them has only moved them.
            let moved = if needs == Needs::Arguments {
                self.apply(name, &opened, frame, trail)
            } else {
                None
            };
            result = match moved {
                Some(Ok(moved @ (Value::List(_) | Value::Map(_))))
                    if marks::bare(&moved) == result =>
                {
                    moved
                }
                Some(_) | None => marks::mark(result),
            };
        }
        known(secrecy.close(result))
    }

    fn apply(
        &mut self,
        name: &str,
        arguments: &[Value],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let (needs, takes) = table::function(name)?;
        let is_sized = matches!(arguments, [Value::List(_) | Value::Map(_)]);
        if needs == Needs::Nothing || needs == Needs::Size && is_sized {
            return self.run_function(takes, arguments, frame, trail);
        }
        self.budget.weigh(arguments)?;
        for argument in arguments {
            let is_lacking = if needs == Needs::Arguments {
                is_opaque(argument)
            } else {
                argument.any(&is_opaque)
            };
            if is_lacking || is_planned(argument) {
                return None;
            }
        }
        if needs == Needs::NoNulls && arguments.contains(&Value::Null) {
            return Some(Err(Invalid));
        }
        let Ok(value) = self.run_function(takes, arguments, frame, trail)? else {
            return Some(Err(Invalid));
        };
        let size = self.budget.weigh([&value])?;
        if needs == Needs::Arguments {
            // It shares its members with its arguments.
            self.budget.make(budget::ENTRY * value.children().count())?;
            return known(value);
        }
        self.budget.make(size)?;
        known(exact::value(value))
    }

    fn run_function(
        &mut self,
        takes: Takes,
        arguments: &[Value],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        match (takes, arguments) {
            (Takes::One(code), [a]) => code(a),
            (Takes::Two(code), [a, b]) => code(a, b),
            (Takes::Three(code), [a, b, c]) => code(a, b, c),
            (Takes::Any(code), _) => code(arguments),
            (Takes::List(code), [list]) if list.is_list() => known(code(list.items())),
            (Takes::Text(code), [a]) => code(&a.scalar()?),
            (Takes::Texts(code), [a, b]) => code(&a.scalar()?, &b.scalar()?),
            (Takes::Number(code), [a]) => known(code(a.number()?)),
            (Takes::Numbers(code), _) => code(&all_of(arguments, Value::number)?),
            (Takes::Network(code), [block, rest @ ..]) => {
                let network: IpNet = block.text().parse().ok()?;
                code(network.trunc(), &all_of(rest, Value::int)?)
            }
            (Takes::Pattern(usage), _) => {
                let texts = all_of(arguments, Value::scalar)?;
                self.patterns.run(usage, &texts, &mut self.budget)
            }
            (Takes::File(usage), _) => self.read_file(usage, arguments, frame, trail),
            _ => None,
        }
    }
}
