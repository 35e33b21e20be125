//! Functions on strings and encodings. All their arguments are known.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::{Map, Value, text};
use regex::{Captures, Regex};
use sha1::{Digest, Sha1};

use super::{Evaluated, Invalid};

const LARGEST_RESULT: usize = 64 << 20;
static VERB: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%([-0]?)(\d{0,3})(.?)").expect("a valid pattern"));

pub fn call(name: &str, arguments: &[Value]) -> Option<Evaluated> {
    let (first, rest) = arguments.split_first()?;
    Some(Ok(match (name, rest) {
        ("tostring" | "tonumber" | "tobool", []) if first.is_null() => Value::Null,
        ("tostring", []) => return Some(first.scalar().map(Value::from).ok_or(Invalid)),
        ("tonumber", []) => return Some(first.number().map(Value::from).ok_or(Invalid)),
        ("tobool", []) => return Some(first.boolean().map(Value::from).ok_or(Invalid)),
        ("jsonencode", []) => first
            .to_report()
            .to_string()
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026")
            .into(),
        ("jsondecode", []) => return Some(serde_json::from_str(first.text()).or(Err(Invalid))),
        ("map", _) => arguments
            .chunks(2)
            .map(|pair| Some((pair[0].scalar()?, pair.get(1)?.clone())))
            .collect::<Option<Map>>()?
            .into(),
        ("join", [list]) if list.is_list() && fits(first.text().len(), list.items().len()) => list
            .items()
            .iter()
            .map(Value::scalar)
            .collect::<Option<Vec<_>>>()?
            .join(first.text())
            .into(),
        ("format", _) => format(first.text(), rest)?.into(),
        ("formatlist", _) => format_list(first.text(), rest)?,
        (
            "lower" | "upper" | "split" | "replace" | "regex" | "substr" | "trimspace"
            | "base64encode",
            _,
        ) if arguments.contains(&Value::Null) => {
            return Some(Err(Invalid));
        }
        _ => {
            return on_text(
                name,
                &arguments
                    .iter()
                    .map(Value::scalar)
                    .collect::<Option<Vec<_>>>()?,
            );
        }
    }))
}

fn fits(size: usize, times: usize) -> bool {
    size.saturating_mul(times) <= LARGEST_RESULT
}

fn on_text(name: &str, arguments: &[String]) -> Option<Evaluated> {
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    Some(Ok(match (name, &arguments[..]) {
        ("length", [text]) => text.chars().count().into(),
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("title", [text]) => {
            let words = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
            words
                .flat_map(|word| {
                    word.chars()
                        .take(1)
                        .flat_map(char::to_uppercase)
                        .chain(word.chars().skip(1))
                })
                .collect::<String>()
                .into()
        }
        ("trimspace", [text]) => text.trim().into(),
        ("chomp", [text]) => text.trim_end_matches(['\r', '\n']).into(),
        ("trim", [text, characters]) => text.trim_matches(|c| characters.contains(c)).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("startswith", [text, prefix]) => text.starts_with(prefix).into(),
        ("endswith", [text, suffix]) => text.ends_with(suffix).into(),
        ("strcontains", [text, part]) => text.contains(part).into(),
        ("basename", [path]) => path.trim_end_matches('/').rsplit('/').next().into(),
        ("split", ["", text]) => text.chars().map(String::from).collect(),
        ("split", [separator, text]) => text.split(separator).collect(),
        ("substr", [text, offset, length]) => {
            let offset: i64 = offset.parse().ok()?;
            let length: i64 = length.parse().ok()?;
            let start = if offset < 0 {
                (text.chars().count() as i64).saturating_add(offset).max(0)
            } else {
                offset
            };
            text.chars()
                .skip(start as usize)
                .take(length.try_into().unwrap_or(usize::MAX))
                .collect::<String>()
                .into()
        }
        ("replace", [text, old, new]) if fits(text.len(), new.len()) => {
            match old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) {
                Some(pattern) => Regex::new(pattern)
                    .ok()?
                    .replace_all(text, *new)
                    .into_owned()
                    .into(),
                None => text.replace(old, new).into(),
            }
        }
        ("regex" | "regexall", [pattern, text]) => {
            let pattern = Regex::new(pattern).ok()?;
            let mut matches = pattern
                .captures_iter(text)
                .map(|captures| captured(&pattern, &captures));
            return Some(if name == "regex" {
                matches.next().ok_or(Invalid)
            } else {
                Ok(matches.collect())
            });
        }
        ("base64encode", [text]) => BASE64_STANDARD.encode(text).into(),
        ("base64decode", [text]) => String::from_utf8(BASE64_STANDARD.decode(text).ok()?)
            .ok()?
            .into(),
        ("sha1", [text]) => hex::encode(Sha1::digest(text)).into(),
        ("sha256", [value]) => text::digest(value).into(),
        _ => return None,
    }))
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

/// One text for each member of the lists among the arguments. The other arguments are repeated.
fn format_list(pattern: &str, arguments: &[Value]) -> Option<Value> {
    let first_list = arguments.iter().find(|argument| argument.is_list());
    let length = first_list.map_or(1, |list| list.items().len());
    let repeated: usize = arguments.iter().map(|argument| argument.text().len()).sum();
    if !fits(length, pattern.len() + repeated) {
        return None;
    }
    let mut texts = Vec::new();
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
        texts.push(format(pattern, &row)?);
    }
    Some(texts.into_iter().collect())
}

/// `%s`, `%v`, `%d` and `%02d`. Other verbs give an unknown.
fn format(pattern: &str, arguments: &[Value]) -> Option<String> {
    let mut arguments = arguments.iter();
    let mut understood = true;
    let text = VERB.replace_all(pattern, |verb: &Captures| {
        let flag = &verb[1];
        let width = verb[2].parse().unwrap_or(0);
        let text = match (&verb[3], flag) {
            ("%", "") => Some("%".to_owned()),
            ("d", "0") => arguments
                .next()
                .and_then(Value::int)
                .map(|number| format!("{number:0width$}")),
            (_, "0") => None,
            ("d", _) => arguments
                .next()
                .and_then(Value::int)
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
