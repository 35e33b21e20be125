//! `format()` and `formatlist()`.

use std::sync::LazyLock;

use dashu_int::ops::UnsignedAbs;
use regex::Regex;

use super::collections::settled;
use super::strings::letters;
use super::{json, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::{self, Budget, LARGEST_VALUE};
use crate::eval::datum::Datum;
use crate::eval::number::Number;
use crate::eval::{Computed, Limit};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^%([-0#+ ]*)([1-9][0-9]*)?(?:\.([0-9]*))?(?:\[([1-9][0-9]*)\])?([a-zA-Z])")
        .expect("a valid pattern")
});

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: &'a str,
}

impl Verb<'_> {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn written(&self, value: &Datum) -> Result<String, Failure> {
        Ok(match (self.letter, value) {
            ("v", Datum::String(text)) if !self.has('#') => self.padded(text),
            ("v", Datum::Number(number)) if !self.has('#') => {
                let digits = if number.is_infinite() {
                    "Inf".to_owned()
                } else {
                    number.shortest_digits().general(None)
                };
                self.padded(&[number.sign(), &digits].concat())
            }
            ("v", _) => self.padded(&json::encode(value)?),
            ("t", _) => value.boolean()?.to_string(),
            ("s", _) => self.padded(&self.cut(&value.string()?)),
            ("q", _) => self.padded(&json::encode(&self.cut(&value.string()?).into())?),
            ("b" | "d" | "o" | "x" | "X", _) => self.whole(&value.number()?)?,
            ("e" | "E" | "f" | "g" | "G", _) => self.fraction(&value.number()?),
            _ => return Err(Invalid),
        })
    }

    fn cut(&self, text: &str) -> String {
        match self.precision {
            Some(length @ 1..) => letters(text).take(length).collect(),
            Some(0) | None => text.to_owned(),
        }
    }

    fn padded(&self, text: &str) -> String {
        let missing = self.width - letters(text).take(self.width).count();
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') {
            [text, &padding].concat()
        } else {
            padding + text
        }
    }

    fn positive_sign(&self) -> &'static str {
        ["+", " "]
            .into_iter()
            .find(|sign| self.flags.contains(sign))
            .unwrap_or("")
    }

    fn spaced(&self, text: &str) -> String {
        let padding = " ".repeat(self.width.saturating_sub(text.len()));
        if self.has('-') {
            [text, &padding].concat()
        } else {
            padding + text
        }
    }

    fn whole(&self, number: &Number) -> Result<String, Failure> {
        let magnitude = number.whole().ok_or(Invalid)?.unsigned_abs();
        if magnitude.is_zero() && self.precision == Some(0) {
            return Ok(String::new());
        }
        let (prefix, digits) = match self.letter {
            "b" => ("0b", format!("{magnitude:b}")),
            "o" => ("0", format!("{magnitude:o}")),
            "x" => ("0x", format!("{magnitude:x}")),
            "X" => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let sign = if number.is_negative() && !number.is_zero() {
            "-"
        } else {
            self.positive_sign()
        };
        let start = [sign, if self.has('#') { prefix } else { "" }].concat();
        let length = match self.precision {
            Some(length) => length,
            None if self.has('0') && !self.has('-') => self.width.saturating_sub(start.len()),
            None => 0,
        };
        Ok(self.spaced(
            &[
                start,
                "0".repeat(length.saturating_sub(digits.len())),
                digits,
            ]
            .concat(),
        ))
    }

    fn fraction(&self, number: &Number) -> String {
        let sign = match number.sign() {
            "+" if self.has(' ') => " ",
            "" => self.positive_sign(),
            sign => sign,
        };
        let digits = match (self.letter, self.precision) {
            _ if number.is_infinite() => return self.spaced(&[sign, "Inf"].concat()),
            ("f", places) => number.exact_digits().fixed(places.unwrap_or(6)),
            ("e" | "E", places) => number.exact_digits().scientific(places.unwrap_or(6)),
            (_, None) => number.shortest_digits().general(None),
            (_, digits) => number.exact_digits().general(digits),
        };
        let digits = if let "E" | "G" = self.letter {
            digits.to_uppercase()
        } else {
            digits
        };
        let zeros = if self.has('0') {
            self.width.saturating_sub(sign.len() + digits.len())
        } else {
            0
        };
        self.spaced(&[sign, &"0".repeat(zeros), &digits].concat())
    }
}

fn formatted(pattern: &str, arguments: &[&Datum], budget: &mut Budget) -> Result<String, Failure> {
    budget.reserve(pattern.len())?;
    let mut text = String::new();
    let mut rest = pattern;
    let (mut position, mut highest) = (0, 0);
    while let Some(start) = rest.find('%') {
        text += &rest[..start];
        if let Some(after) = rest[start..].strip_prefix("%%") {
            text.push('%');
            rest = after;
            continue;
        }
        let parts = VERB.captures(&rest[start..]).ok_or(Invalid)?;
        let part = |index| parts.get(index).map(|part| part.as_str());
        let count =
            |index| part(index).map(|digits| format!("0{digits}").parse().unwrap_or(usize::MAX));
        let verb = Verb {
            flags: part(1).unwrap_or_default(),
            width: count(2).unwrap_or(0),
            precision: count(3),
            letter: part(5).unwrap_or_default(),
        };
        position = count(4).unwrap_or(position + 1);
        highest = highest.max(position);
        let argument = *arguments.get(position - 1).ok_or(Invalid)?;
        let size = budget.weigh([argument])?;
        budget.reserve(size.max(verb.width).max(verb.precision.unwrap_or(0)))?;
        budget.spend(budget::STEPS_IN_A_FRACTION / 10)?;
        text += &verb.written(argument)?;
        if text.len() > LARGEST_VALUE {
            return Err(Past(Limit::Value));
        }
        rest = &rest[start + parts[0].len()..];
    }
    (highest == arguments.len())
        .then(|| text + rest)
        .ok_or(Invalid)
}

pub fn one(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let (pattern, arguments) = arguments.split_first().ok_or(Invalid)?;
    known(formatted(
        &pattern.string()?,
        &Vec::from_iter(arguments),
        budget,
    )?)
}

/// One text for each member of the lists among the arguments. The other arguments are repeated.
pub fn each(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let (pattern, arguments) = arguments.split_first().ok_or(Invalid)?;
    let pattern = pattern.string()?;
    let mut length = None;
    for list in arguments
        .iter()
        .filter(|it| matches!(it, Datum::Items(..) | Datum::Unknown(_)))
    {
        let own = settled(list)?.len();
        if *length.get_or_insert(own) != own {
            return Err(Invalid);
        }
    }
    let mut texts = Vec::new();
    for index in 0..length.unwrap_or(1) {
        let row: Vec<_> = arguments
            .iter()
            .map(|it| it.items().get(index).unwrap_or(it))
            .collect();
        budget.weigh(row.iter().copied())?;
        texts.push(if row.iter().all(|it| it.is_wholly_known()) {
            formatted(&pattern, &row, budget)?.into()
        } else {
            Datum::unknown("")
        });
    }
    Ok(Datum::strings(texts))
}
