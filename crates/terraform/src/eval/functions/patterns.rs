//! Regular expressions. A short one can be costly, so each is compiled once and paid for by its compiled size.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

use super::{exactly, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::{self, Budget};
use crate::eval::datum::{Datum, Listing};
use crate::eval::types::Type;
use crate::eval::{Computed, Evaluator, Limit, Trail};

/// The compiled sizes that are tried in turn. The last is the limit.
const SIZES: [usize; 5] = [1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20];
/// How many bytes of a compiled pattern make it take a step for each byte of text.
const BYTES_IN_A_STEP: usize = 256;

/// One element of a pattern: quoted text, an escape, a named class, a count or a character.
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[:\^?[a-z]+:\]|\{[0-9]+(?:,[0-9]*)?\}|.")
        .expect("a valid pattern")
});

/// Each pattern with its size.
#[derive(Default)]
pub struct Patterns(HashMap<String, Result<(Regex, usize), Failure>>);

/// Terraform's classes are ASCII alone, and it takes for plain characters some that are syntax here.
fn respelled(pattern: &str) -> String {
    let mut respelled = String::new();
    // Within brackets, the elements so far.
    let mut class: Option<Vec<&str>> = None;
    for element in ELEMENT.find_iter(pattern).map(|found| found.as_str()) {
        let is_class = |it: &&str| {
            it.starts_with("[:")
                || matches!(
                    it.as_bytes(),
                    [
                        b'\\',
                        b'd' | b'D' | b'w' | b'W' | b's' | b'S' | b'p' | b'P',
                        ..
                    ]
                )
        };
        match (element, class.as_deref()) {
            (r"\d", _) => respelled += "[0-9]",
            (r"\D", _) => respelled += "[^0-9]",
            (r"\w", _) => respelled += "[0-9A-Za-z_]",
            (r"\W", _) => respelled += "[^0-9A-Za-z_]",
            (r"\s", _) => respelled += r"[\t\n\f\r ]",
            (r"\S", _) => respelled += r"[^\t\n\f\r ]",
            (r"\b" | r"\B", None) => respelled += &format!("(?-u:{element})"),
            (r"\<" | r"\>", _) => respelled += &element[1..],
            (_, None) if element.starts_with(r"\Q") => {
                respelled +=
                    &regex::escape(element[2..].strip_suffix(r"\E").unwrap_or(&element[2..]));
            }
            ("{", None) | ("[" | "&" | "~", Some(_)) | ("-", Some([] | ["^"] | [.., "-"])) => {
                respelled.extend(["\\", element]);
            }
            ("-", Some([.., last])) if is_class(last) => respelled += r"\-",
            _ => respelled += element,
        }
        match (element, class.as_deref()) {
            ("[", None) => class = Some(Vec::new()),
            ("]", Some(members)) if !matches!(members, [] | ["^"]) => class = None,
            _ => class.iter_mut().for_each(|members| members.push(element)),
        }
    }
    respelled
}

fn compile(pattern: &str, budget: &mut Budget) -> Result<(Regex, usize), Failure> {
    for size in SIZES {
        budget.spend(size + 200 * pattern.len())?;
        let mut builder = RegexBuilder::new(&respelled(pattern));
        match builder
            .octal(true)
            .size_limit(size)
            .dfa_size_limit(4 * size)
            .build()
        {
            Ok(compiled) => return budget.make(8 * size).map(|()| (compiled, size)),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(_) => return Err(Invalid),
        }
    }
    Err(Past(Limit::Pattern))
}

impl Patterns {
    /// The pattern, once one search of the text is paid for.
    fn for_one(
        &mut self,
        pattern: &str,
        text: &str,
        budget: &mut Budget,
    ) -> Result<&Regex, Failure> {
        let entry = self.0.entry(pattern.to_owned());
        let (compiled, size) = entry
            .or_insert_with(|| compile(pattern, budget))
            .as_ref()
            .map_err(|why| *why)?;
        budget.spend(text.len().saturating_mul(size / BYTES_IN_A_STEP) / 4)?;
        Ok(compiled)
    }

    /// Each match may have read on to the end of the text, so each is paid for, with what is put in its place.
    fn for_all(
        &mut self,
        pattern: &str,
        text: &str,
        new: &str,
        budget: &mut Budget,
    ) -> Result<&Regex, Failure> {
        let compiled = self.for_one(pattern, text, budget)?;
        let copies = compiled.captures_len() + new.matches('$').count();
        for found in compiled.find_iter(text) {
            budget.spend(20 + (text.len() - found.end()) / 16)?;
            budget.make(2 * new.len() + copies * (budget::ENTRY + 2 * found.len()))?;
        }
        Ok(compiled)
    }
}

/// What one match gives: its text, its groups, or its groups by name.
fn match_type(pattern: &Regex) -> Result<Type, Failure> {
    let names: Vec<_> = pattern.capture_names().flatten().collect();
    match (pattern.captures_len() - 1, names.len()) {
        (0, _) => Ok(Type::String),
        (groups, 0) => Ok(Type::tuple(vec![Type::String; groups])),
        (groups, named) if groups == named => Ok(Type::object(
            names.into_iter().map(|name| (name.into(), Type::String)),
        )),
        _ => Err(Invalid),
    }
}

fn captured(shape: &Type, captures: &Captures) -> Datum {
    let text = |found: Option<regex::Match>| {
        found.map_or(Datum::Null(Type::String), |found| found.as_str().into())
    };
    match shape {
        Type::Tuple(_) => Datum::tuple(captures.iter().skip(1).map(text)),
        Type::Object(names) => Datum::object(
            names
                .keys()
                .map(|name| (name.clone(), text(captures.name(name)))),
        ),
        _ => text(captures.get(0)),
    }
}

pub fn first(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [pattern, text] = exactly(arguments)?;
    let text = text.string()?;
    let pattern = evaluator
        .patterns
        .for_one(&pattern.string()?, &text, &mut evaluator.budget)?;
    evaluator
        .budget
        .reserve(pattern.captures_len().saturating_mul(text.len()) / 4)?;
    Ok(captured(
        &match_type(pattern)?,
        &pattern.captures(&text).ok_or(Invalid)?,
    ))
}

pub fn all(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [pattern, text] = exactly(arguments)?;
    let text = text.string()?;
    let pattern =
        evaluator
            .patterns
            .for_all(&pattern.string()?, &text, "", &mut evaluator.budget)?;
    let shape = match_type(pattern)?;
    let matches = pattern
        .captures_iter(&text)
        .map(|found| captured(&shape, &found));
    Ok(Datum::listed(Listing::List(shape.clone()), matches))
}

pub fn replace(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [text, old, new] = exactly(arguments)?;
    let (text, old, new) = (text.string()?, old.string()?, new.string()?);
    let Some(pattern) = old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) else {
        evaluator
            .budget
            .reserve(text.matches(&*old).count().saturating_mul(new.len()))?;
        return known(text.replace(&*old, &new));
    };
    let pattern = evaluator
        .patterns
        .for_all(pattern, &text, &new, &mut evaluator.budget)?;
    known(&*pattern.replace_all(&text, &*new))
}
