//! Regular expressions. A short one can be costly, so each is compiled once and paid for by its compiled size.

use std::collections::HashMap;

use driftscope_model::{Map, Value};
use regex::{Captures, Regex, RegexBuilder};

use super::{Computed, known, strings, valid};
use crate::eval::budget::{self, Budget};

/// The compiled sizes that are tried in turn. The last is the limit.
const SIZES: [usize; 5] = [1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20];
/// How many bytes of a compiled pattern make it take a step for each byte of text.
const BYTES_IN_A_STEP: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum PatternUse {
    First,
    All,
    Replace,
}

/// Each pattern with its size, or `None` if it cannot be compiled.
#[derive(Default)]
pub struct Patterns(HashMap<String, Option<(Regex, usize)>>);

/// In Terraform these classes are ASCII alone, which is also far smaller.
fn with_ascii_classes(pattern: &str) -> String {
    let mut respelled = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            respelled.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => respelled += "[0-9]",
            Some('D') => respelled += "[^0-9]",
            Some('w') => respelled += "[0-9A-Za-z_]",
            Some('W') => respelled += "[^0-9A-Za-z_]",
            Some('s') => respelled += r"[\t\n\f\r ]",
            Some('S') => respelled += r"[^\t\n\f\r ]",
            other => respelled.extend([character].into_iter().chain(other)),
        }
    }
    respelled
}

fn compile(pattern: &str, budget: &mut Budget) -> Option<(Regex, usize)> {
    for size in SIZES {
        budget.spend(size + 200 * pattern.len())?;
        let mut builder = RegexBuilder::new(&with_ascii_classes(pattern));
        match builder.size_limit(size).dfa_size_limit(4 * size).build() {
            Ok(compiled) => return budget.make(8 * size).map(|()| (compiled, size)),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(_) => return None,
        }
    }
    None
}

impl Patterns {
    /// The pattern, once one search of the text is paid for.
    fn for_one(&mut self, pattern: &str, text: &str, budget: &mut Budget) -> Option<&Regex> {
        let entry = self.0.entry(pattern.to_owned());
        let (compiled, size) = entry.or_insert_with(|| compile(pattern, budget)).as_ref()?;
        budget.spend(text.len().saturating_mul(size / BYTES_IN_A_STEP) / 4)?;
        Some(compiled)
    }

    /// Each match may have read on to the end of the text, so each is paid for.
    fn for_all(&mut self, pattern: &str, text: &str, budget: &mut Budget) -> Option<&Regex> {
        let compiled = self.for_one(pattern, text, budget)?;
        for found in compiled.find_iter(text) {
            budget.spend(20 + (text.len() - found.end()) / 16)?;
            budget.make(compiled.captures_len() * (budget::ENTRY + found.len()))?;
        }
        Some(compiled)
    }

    pub(super) fn run(
        &mut self,
        usage: PatternUse,
        arguments: &[String],
        budget: &mut Budget,
    ) -> Computed {
        match (usage, arguments) {
            (PatternUse::First, [pattern, text]) => {
                let pattern = self.for_one(pattern, text, budget)?;
                valid(
                    pattern
                        .captures(text)
                        .map(|found| captured(pattern, &found)),
                )
            }
            (PatternUse::All, [pattern, text]) => {
                let pattern = self.for_all(pattern, text, budget)?;
                let matches = pattern.captures_iter(text);
                known(Value::from_iter(
                    matches.map(|found| captured(pattern, &found)),
                ))
            }
            (PatternUse::Replace, [text, old, new]) if strings::fits(text.len(), new.len()) => {
                match old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) {
                    Some(pattern) => {
                        known(&*self.for_all(pattern, text, budget)?.replace_all(text, new))
                    }
                    None => known(text.replace(old, new)),
                }
            }
            _ => None,
        }
    }
}

fn captured(pattern: &Regex, captures: &Captures) -> Value {
    let text = |found: Option<regex::Match>| Value::from(found.map(|found| found.as_str()));
    let named: Map = pattern
        .capture_names()
        .flatten()
        .map(|name| (name.to_owned(), text(captures.name(name))))
        .collect();
    match captures.len() {
        1 => text(captures.get(0)),
        _ if named.is_empty() => captures.iter().skip(1).map(text).collect(),
        _ => named.into(),
    }
}
