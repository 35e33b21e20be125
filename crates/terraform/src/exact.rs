//! Strings and numbers as Terraform holds them: text is composed (NFC), and a number is never rounded.

use std::borrow::Cow;

use driftscope_model::Value;
use icu_normalizer::ComposingNormalizerBorrowed;

/// From here on, an `f64` stands for more than one whole number.
const FIRST_ROUNDED: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether the text is a number, and its `f64` would print as another.
pub fn is_rounded(digits: &str) -> bool {
    let significant = |text: &str| {
        let before_exponent = text.split(['e', 'E']).next().unwrap_or(text);
        before_exponent
            .replace(['-', '.'], "")
            .trim_matches('0')
            .to_owned()
    };
    let is_short = digits.len() <= f64::DIGITS as usize && !digits.contains(['e', 'E']);
    let differs = |float: f64| {
        float.abs() >= FIRST_ROUNDED || significant(digits) != significant(&format!("{float:e}"))
    };
    !is_short && digits.parse().is_ok_and(differs)
}

/// The number, or its digits as text if an `f64` cannot hold them.
pub fn number(digits: &str) -> Value {
    match digits.parse::<f64>() {
        Ok(float) if float.is_finite() && !is_rounded(digits) => float.into(),
        Ok(_) | Err(_) => digits.into(),
    }
}

pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// The value with its strings and keys composed.
pub fn value(value: Value) -> Value {
    let is_changed = |text: &str| matches!(composed(text), Cow::Owned(_));
    let needs_change = |value: &Value| {
        is_changed(value.text()) || value.entries().keys().any(|key| is_changed(key))
    };
    if value.any(&needs_change) {
        rebuilt(&value)
    } else {
        value
    }
}

fn rebuilt(value: &Value) -> Value {
    match value {
        Value::String(text) => Value::from(&*composed(text)),
        Value::List(items) => items.iter().map(rebuilt).collect(),
        Value::Set(items) => Value::Set(Vec::from_iter(items.iter().map(rebuilt)).into()),
        Value::Map(map) => {
            let entries = map.iter();
            let entries = entries.map(|(key, value)| (composed(key).into_owned(), rebuilt(value)));
            driftscope_model::Map::from_iter(entries).into()
        }
        other => other.clone(),
    }
}
