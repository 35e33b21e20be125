//! Functions on strings and encodings. All their arguments are known.

use std::collections::HashSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::Value;
use regex::{Captures, Regex};

use super::{Computed, MOST_MEMBERS, all_of, known, valid};
use crate::{exact, input};

const LARGEST_RESULT: usize = 64 << 20;
static VERB: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%([-0]?)(\d{0,3})(.?)").expect("a valid pattern"));

pub fn fits(size: usize, times: usize) -> bool {
    size.saturating_mul(times) <= LARGEST_RESULT
}

pub fn convert<T: Into<Value>>(value: &Value, read: fn(&Value) -> Option<T>) -> Computed {
    if value.is_null() {
        return known(value);
    }
    valid(read(value))
}

/// Terraform escapes the characters that mean something in HTML.
pub fn json_encode(value: &Value) -> Computed {
    let json = value.to_report().to_string();
    known(
        json.replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026"),
    )
}

pub fn json_decode(json: &Value) -> Computed {
    input::check_values(json.text(), MOST_MEMBERS).ok()?;
    valid(serde_json::from_str::<Value>(json.text()).ok())
}

pub fn base64_decode(text: &str) -> Computed {
    known(String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?)
}

pub fn basename(path: &str) -> Computed {
    known(path.trim_end_matches('/').rsplit('/').next())
}

pub fn chomp(text: &str) -> Computed {
    known(text.trim_end_matches(['\r', '\n']))
}

pub fn join(separator: &Value, list: &Value) -> Computed {
    if !list.is_list() || !fits(separator.text().len(), list.items().len()) {
        return None;
    }
    known(all_of(list.items(), Value::scalar)?.join(separator.text()))
}

pub fn split(separator: &str, text: &str) -> Computed {
    if text.len() > MOST_MEMBERS && text.matches(separator).nth(MOST_MEMBERS).is_some() {
        return None;
    }
    if separator.is_empty() {
        return known(Value::from_iter(text.chars().map(String::from)));
    }
    known(Value::from_iter(text.split(separator)))
}

/// A negative offset counts from the end, and a negative length takes the rest.
pub fn substring(text: &Value, offset: &Value, length: &Value) -> Computed {
    let text = text.scalar()?;
    let offset: i64 = offset.scalar()?.parse().ok()?;
    let length: i64 = length.scalar()?.parse().ok()?;
    let start = if offset < 0 {
        (text.chars().count() as i64).saturating_add(offset).max(0)
    } else {
        offset
    };
    let length = length.try_into().unwrap_or(usize::MAX);
    known(String::from_iter(
        text.chars().skip(start as usize).take(length),
    ))
}

pub fn title(text: &str) -> Computed {
    let mut titled = String::new();
    for word in text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let mut letters = word.chars();
        titled.extend(letters.next()?.to_uppercase());
        titled.extend(letters);
    }
    known(titled)
}

pub fn trim(text: &str, characters: &str) -> Computed {
    let characters: HashSet<_> = characters.chars().collect();
    known(text.trim_matches(|c| characters.contains(&c)))
}

pub fn trim_prefix(text: &str, prefix: &str) -> Computed {
    known(text.strip_prefix(prefix).unwrap_or(text))
}

pub fn trim_suffix(text: &str, suffix: &str) -> Computed {
    known(text.strip_suffix(suffix).unwrap_or(text))
}

pub fn format_one(arguments: &[Value]) -> Computed {
    let (pattern, arguments) = arguments.split_first()?;
    known(format(pattern.text(), arguments)?)
}

/// One text for each member of the lists among the arguments. The other arguments are repeated.
pub fn format_list(arguments: &[Value]) -> Computed {
    let (pattern, arguments) = arguments.split_first()?;
    let pattern = pattern.text();
    let first_list = arguments.iter().find(|argument| argument.is_list());
    let length = first_list.map_or(1, |list| list.items().len());
    let repeated: usize = arguments.iter().map(|argument| argument.text().len()).sum();
    if !fits(length, pattern.len() + repeated) {
        return None;
    }
    let mut texts = Vec::new();
    let mut size = 0;
    for index in 0..length {
        let mut row = Vec::new();
        for argument in arguments {
            let value = if argument.is_list() {
                argument.items().get(index)?
            } else {
                argument
            };
            row.push(value.clone());
        }
        let text = format(pattern, &row)?;
        size += text.len();
        if size > LARGEST_RESULT {
            return None;
        }
        texts.push(text);
    }
    known(texts.as_slice())
}

fn whole_number(value: &Value) -> Option<i64> {
    value
        .int()
        .filter(|number| !exact::may_be_rounded(*number as f64))
}

/// `%s`, `%v`, `%d` and `%02d`. Other verbs give an unknown.
fn format(pattern: &str, arguments: &[Value]) -> Option<String> {
    let mut arguments = arguments.iter();
    let mut understood = true;
    let text = VERB.replace_all(pattern, |verb: &Captures| {
        let flag = &verb[1];
        let width = verb[2].parse().unwrap_or(0);
        let text = match (&verb[3], flag) {
            ("%", "") if width == 0 => Some("%".to_owned()),
            ("d", "0") => arguments
                .next()
                .and_then(whole_number)
                .map(|number| format!("{number:0width$}")),
            (_, "0") => None,
            ("d", _) => arguments
                .next()
                .and_then(whole_number)
                .map(|number| number.to_string()),
            ("s" | "v", _) => arguments.next().and_then(Value::scalar),
            ("q", _) => arguments
                .next()
                .and_then(Value::scalar)
                .filter(|text| !text.contains(['<', '>', '&']))
                .map(|text| serde_json::Value::from(text).to_string()),
            _ => None,
        };
        let text = text.map(|text| {
            if flag == "-" {
                format!("{text:<width$}")
            } else {
                format!("{text:>width$}")
            }
        });
        understood &= text.is_some();
        text.unwrap_or_default()
    });
    understood.then(|| text.into_owned())
}
