//! `yamldecode()`. Terraform has its own mixture of YAML 1.1 and 1.2.

use std::collections::HashMap;
use std::sync::LazyLock;

use dashu_int::IBig;
use regex::Regex;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{MOST_MEMBERS, dates, encodings, exactly, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::{self, Budget, DEEPEST_VALUE};
use crate::eval::datum::{Datum, Fields, NULL};
use crate::eval::number::Number;
use crate::eval::{Computed, Limit};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^(?:[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+)$",
    )
    .expect("a valid pattern")
});

struct Decoder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Datum>,
    nodes: usize,
    budget: &'a mut Budget,
}

pub fn decode(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [text] = exactly(arguments)?;
    let text = text.string()?;
    budget.spend(text.len() / 2)?;
    let mut decoder = Decoder {
        events: Parser::new_from_str(text.strip_prefix('\u{feff}').unwrap_or(&text)),
        anchors: HashMap::new(),
        nodes: 0,
        budget,
    };
    let (Event::StreamStart, Event::DocumentStart(_)) = (decoder.event()?, decoder.event()?) else {
        return Err(Invalid);
    };
    let first = decoder.event()?;
    let value = decoder.node(first, 0)?;
    match (decoder.event()?, decoder.event()?) {
        (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
        _ => Err(Invalid),
    }
}

/// The name of one of YAML's own tags, or "" for no tag.
fn tag_name(tag: Option<&Tag>) -> Result<&str, Failure> {
    match tag {
        None => Ok(""),
        Some(tag) if tag.is_yaml_core_schema() => Ok(&tag.suffix),
        Some(tag) => tag.suffix.strip_prefix("tag:yaml.org,2002:").ok_or(Invalid),
    }
}

impl<'a> Decoder<'a> {
    /// Terraform's parser takes some text that this one refuses, so a refusal here proves no error.
    fn event(&mut self) -> Result<Event<'a>, Failure> {
        let (event, _) = self
            .events
            .next()
            .ok_or(Invalid)?
            .or(Err(Failure::Unknown))?;
        Ok(event)
    }

    fn node(&mut self, event: Event, depth: usize) -> Computed {
        self.nodes += 1;
        if self.nodes > MOST_MEMBERS {
            return Err(Past(Limit::Members));
        }
        if depth > DEEPEST_VALUE {
            return Err(Past(Limit::Value));
        }
        let (anchor, value) = match event {
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).cloned().ok_or(Invalid)?;
                return self.budget.weigh([&value]).map(|_| value);
            }
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar(&text, style, tag_name(tag.as_deref())?)?;
                self.budget.weigh([&value])?;
                (anchor, value)
            }
            Event::SequenceStart(anchor, tag)
                if matches!(tag_name(tag.as_deref())?, "" | "seq") =>
            {
                (anchor, self.sequence(depth + 1)?)
            }
            Event::MappingStart(anchor, tag) if matches!(tag_name(tag.as_deref())?, "" | "map") => {
                (anchor, self.mapping(depth + 1)?)
            }
            _ => return Err(Invalid),
        };
        self.anchors.insert(anchor, value.clone());
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Computed {
        let mut items = Vec::new();
        loop {
            match self.event()? {
                Event::SequenceEnd => return Ok(Datum::tuple(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// Whatever comes later wins, be it merged or written out.
    fn mapping(&mut self, depth: usize) -> Computed {
        self.budget.make(budget::MAP)?;
        let mut fields = Fields::new();
        loop {
            let key = match self.event()? {
                Event::MappingEnd => return Ok(Datum::object(fields)),
                Event::Scalar(text, _, _, None) if text == "<<" => None,
                event @ Event::Scalar(..) => Some(self.node(event, depth)?.string()?),
                _ => return Err(Invalid),
            };
            let event = self.event()?;
            let value = self.node(event, depth)?;
            let merged = match (key, &value) {
                (Some(key), _) => {
                    fields.insert(key, value);
                    continue;
                }
                (None, Datum::Items(_, maps)) => &maps[..],
                (None, _) => std::slice::from_ref(&value),
            };
            for map in merged {
                let Datum::Entries(_, entries) = map else {
                    return Err(Invalid);
                };
                self.budget.make(budget::ENTRY * entries.len())?;
                fields.extend((**entries).clone());
            }
        }
    }
}

fn word(text: &str) -> Option<Computed> {
    Some(match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            known(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            known(false)
        }
        "" | "~" | "null" | "Null" | "NULL" => Ok(NULL),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => number("inf"),
        "-.inf" | "-.Inf" | "-.INF" => number("-inf"),
        ".nan" | ".NaN" | ".NAN" => Err(Invalid),
        _ => return None,
    })
}

fn number(text: &str) -> Computed {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => return known(Number::parse(text)?),
    };
    known(Number::from_whole(IBig::from(
        u64::from_str_radix(digits, radix).or(Err(Invalid))?,
    ))?)
}

fn scalar(text: &str, style: ScalarStyle, tag: &str) -> Computed {
    let is_plain = style == ScalarStyle::Plain;
    match (tag, word(text)) {
        ("str", _) => known(text),
        ("binary", _) => encodings::base64_bytes(text).map(|_| text.into()),
        ("", _) if !is_plain => known(text),
        // Whether Terraform heeds such a tag depends on the first character.
        (_, _) if !is_plain => Err(Failure::Unknown),
        ("" | "bool" | "int" | "float" | "null" | "timestamp", Some(word)) => word,
        ("" | "bool" | "int" | "float" | "null" | "timestamp", _) if NUMBER.is_match(text) => {
            number(text)
        }
        ("", _) => known(dates::from_yaml(text).as_deref().unwrap_or(text)),
        ("timestamp", _) => known(dates::from_yaml(text).ok_or(Invalid)?),
        ("int" | "float", _) => number(&text.replace('_', "")),
        ("null", _) => Ok(NULL),
        _ => Err(Invalid),
    }
}
