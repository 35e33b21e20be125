//! Strings and numbers as Terraform holds them: text is composed (NFC), and a whole number is never rounded.

use std::borrow::Cow;

use driftscope_model::Value;
use icu_normalizer::ComposingNormalizerBorrowed;

/// From here on, an `f64` stands for more than one whole number.
const FIRST_ROUNDED: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub fn may_be_rounded(number: f64) -> bool {
    number.abs() >= FIRST_ROUNDED
}

/// The digits are left out, since they may be a secret.
pub fn too_large() -> Value {
    Value::unknown("a number too large to hold exactly")
}

pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// The value with its strings and keys composed, and with an unknown for each number that may have been rounded.
pub fn value(value: Value) -> Value {
    let is_changed = |text: &str| matches!(composed(text), Cow::Owned(_));
    let needs_change = |value: &Value| match value {
        Value::Number(number) => may_be_rounded(*number),
        Value::String(text) => is_changed(text),
        _ => value.entries().keys().any(|key| is_changed(key)),
    };
    if value.any(&needs_change) {
        rebuilt(&value)
    } else {
        value
    }
}

fn rebuilt(value: &Value) -> Value {
    match value {
        Value::Number(number) if may_be_rounded(*number) => too_large(),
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
