//! JSON as Terraform writes and reads it, with every digit of its numbers.

use serde_json::Value as Json;

use super::{MOST_MEMBERS, exactly};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::Budget;
use crate::eval::datum::{Datum, Fields, NULL, composed};
use crate::eval::number::Number;
use crate::eval::{Computed, Limit};
use crate::input;

pub fn encode(value: &Datum) -> Result<String, Failure> {
    let mut json = String::new();
    write(value, &mut json)?;
    Ok(json)
}

/// Terraform escapes the characters that mean something in HTML or JavaScript.
fn quote(text: &str, json: &mut String) {
    for character in Json::from(text).to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                *json += &format!("\\u{:04x}", u32::from(character))
            }
            _ => json.push(character),
        }
    }
}

fn write(value: &Datum, json: &mut String) -> Result<(), Failure> {
    match value {
        Datum::Null(_) => *json += "null",
        Datum::Number(number) if number.is_infinite() => return Err(Invalid),
        Datum::Bool(_) | Datum::Number(_) => *json += &value.string()?,
        Datum::String(text) => quote(text, json),
        Datum::Items(_, items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                write(item, json)?;
            }
            json.push(']');
        }
        Datum::Entries(_, entries) => {
            json.push('{');
            for (index, (key, entry)) in entries.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                quote(key, json);
                json.push(':');
                write(entry, json)?;
            }
            json.push('}');
        }
        Datum::Unknown(_) | Datum::Secret(_) | Datum::Marked(..) => return Err(Failure::Unknown),
    }
    Ok(())
}

pub fn decode(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [text] = exactly(arguments)?;
    let text = text.string()?;
    budget.spend(text.len() / 4)?;
    input::check_values(&text, MOST_MEMBERS).or(Err(Past(Limit::Members)))?;
    serde_json::from_str::<serde::de::IgnoredAny>(&text).or(Err(Invalid))?;
    // The parser would round a number, so it gets each one's position in this list.
    let mut numbers = Vec::new();
    let numbered = input::respell_numbers(&text, |digits| {
        numbers.push(digits);
        Some((numbers.len() - 1).to_string())
    });
    // What it refuses now, such as half a surrogate pair, Terraform takes.
    let document = serde_json::from_str(&numbered).or(Err(Failure::Unknown))?;
    imported(&document, &numbers, budget)
}

fn imported(json: &Json, numbers: &[&str], budget: &mut Budget) -> Computed {
    Ok(match json {
        Json::Null => NULL,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(position) => {
            let digits = position
                .as_u64()
                .and_then(|position| numbers.get(position as usize));
            let number = Number::parse(digits.ok_or(Invalid)?)?.into();
            budget.weigh([&number])?;
            number
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            let items = items.iter().map(|item| imported(item, numbers, budget));
            Datum::tuple(items.collect::<Result<Vec<_>, _>>()?)
        }
        Json::Object(entries) => {
            let mut fields = Fields::new();
            for (key, entry) in entries {
                fields.insert(composed(key), imported(entry, numbers, budget)?);
            }
            Datum::object(fields)
        }
    })
}
