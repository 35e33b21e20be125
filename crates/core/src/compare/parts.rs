//! Takes a large value apart, so that a policy differs statement by statement and other JSON field by field.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::Value;
use driftscope_model::secrets::without_tokens;

use super::{Equality, Row, Verdict};

/// One part of a row's value, as the config, state and AWS have it.
#[derive(Debug, PartialEq)]
pub struct Part {
    /// Empty where its text is all that tells it from the others.
    pub name: String,
    pub sides: [Option<String>; 3],
}

/// By name, and then by text where there is no name.
type Parts = BTreeMap<(String, String), String>;

/// AWS takes one value for a list of one, and keeps no order.
fn sorted(value: &Value) -> Value {
    match value.items() {
        [only] => sorted(only),
        [] if value.is_map() => {
            let entries = value
                .entries()
                .iter()
                .map(|(key, it)| (key.clone(), sorted(it)));
            driftscope_model::Map::from_iter(entries).into()
        }
        [] => value.clone(),
        items => {
            let mut items: Vec<_> = items.iter().map(sorted).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
    }
}

/// Such as `Allow s3:* on *`.
fn statement_text(statement: &Value) -> String {
    let mut rest = sorted(statement);
    rest.remove("Sid");
    let mut words = Vec::new();
    for (field, lead) in [
        ("Effect", ""),
        ("Action", ""),
        ("Resource", "on "),
        ("Principal", "to "),
    ] {
        words.extend(rest.remove(field).map(|value| format!("{lead}{value}")));
    }
    for (field, value) in rest.entries() {
        words.push(format!("{field} {}", value.to_report()));
    }
    words.join(" ")
}

fn add_fields(path: &str, value: &Value, parts: &mut Parts) {
    let below = |step: &str| {
        if path.is_empty() {
            step.to_owned()
        } else {
            format!("{path}.{step}")
        }
    };
    if value.is_map() {
        for (key, inner) in value.entries() {
            add_fields(&below(key), inner, parts);
        }
    } else if value.items().iter().any(Value::is_map) {
        let names: BTreeSet<_> = value
            .items()
            .iter()
            .filter_map(|it| it["name"].some_text())
            .collect();
        for (index, item) in value.items().iter().enumerate() {
            let mut fields = item.clone();
            let is_named = names.len() == value.items().len() && item.entries().len() > 1;
            let step = match is_named.then(|| fields.remove("name")) {
                Some(name) => name.unwrap_or_default().to_string(),
                None => index.to_string(),
            };
            add_fields(&below(&step), &fields, parts);
        }
    } else if !value.is_null() {
        parts.insert((path.to_owned(), String::new()), value.to_string());
    }
}

/// `None` for a value that has no parts.
fn parts_of(value: &Value) -> Option<Parts> {
    let mut parts = Parts::new();
    if let Value::Set(members) = value {
        let texts = members.iter().map(Value::to_string);
        return Some(
            texts
                .map(|text| ((String::new(), text.clone()), text))
                .collect(),
        );
    }
    if value.is_null() || *value == Value::from("") {
        return Some(parts);
    }
    let mut document: Value = serde_json::from_str(value.text()).ok()?;
    if !document.is_map() && !document.items().iter().any(Value::is_map) {
        return None;
    }
    for statement in document.remove("Statement").unwrap_or_default().blocks() {
        let text = statement_text(statement);
        let key = match statement["Sid"].some_text() {
            Some(name) if !parts.keys().any(|(taken, _)| taken == name) => {
                (name.to_owned(), String::new())
            }
            Some(_) | None => (String::new(), text.clone()),
        };
        parts.insert(key, text);
    }
    add_fields("", &document, &mut parts);
    Some(parts)
}

impl Part {
    pub fn text(&self, side: usize) -> String {
        let text = self.sides[side]
            .as_deref()
            .map_or("—".to_owned(), without_tokens);
        if self.name.is_empty() {
            text
        } else {
            format!("{}: {text}", self.name)
        }
    }

    pub fn differs(&self, a: usize, b: usize) -> bool {
        self.sides[a] != self.sides[b]
    }
}

impl Row {
    /// Those in which a known side is not what state has. Empty for a type with a reader, whose rows are small already.
    pub fn differing_parts(&self) -> Vec<Part> {
        if self.verdict >= Verdict::InSync || self.equality == Equality::Loose {
            return Vec::new();
        }
        let mut parts = self.parts();
        parts.retain(|part| {
            self.wanted().is_some() && part.differs(0, 1)
                || self.reality.is_some() && part.differs(1, 2)
        });
        parts
    }

    /// Empty unless each known side is JSON, or each is a set.
    pub fn parts(&self) -> Vec<Part> {
        let sides = [self.wanted(), Some(&self.state), self.reality.as_ref()];
        let sides = sides.map(|side| parts_of(side.unwrap_or(&Value::Null)));
        let [Some(config), Some(state), Some(reality)] = sides else {
            return Vec::new();
        };
        let sides = [config, state, reality];
        let keys: BTreeSet<_> = sides.iter().flat_map(BTreeMap::keys).collect();
        let part = |key: &(String, String)| Part {
            name: key.0.clone(),
            sides: [0, 1, 2].map(|side| sides[side].get(key).cloned()),
        };
        keys.into_iter().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn moved(state: serde_json::Value, reality: serde_json::Value) -> Vec<String> {
        let row = Row {
            state: state.to_string().into(),
            reality: Some(reality.to_string().into()),
            ..Row::default()
        };
        let moved = row.parts().into_iter().filter(|part| part.differs(1, 2));
        moved
            .map(|part| format!("{} {:?}", part.name, &part.sides[1..]))
            .collect()
    }

    #[test]
    fn a_policy_differs_by_its_statements_and_not_by_their_spelling() {
        let kept = json!({ "Effect": "Allow", "Action": ["s3:Put", "s3:Get"], "Resource": ["b"] });
        let respelled =
            json!({ "Effect": "Allow", "Action": ["s3:Get", "s3:Put"], "Resource": "b" });
        let added = json!({ "Sid": "Debug", "Effect": "Allow", "Action": "s3:*", "Resource": "*" });
        assert_eq!(
            moved(
                json!({ "Statement": kept }),
                json!({ "Statement": [added, respelled] })
            ),
            [r#"Debug [None, Some("Allow s3:* on *")]"#]
        );
    }

    #[test]
    fn containers_differ_by_name_and_field() {
        let proxy = json!({ "name": "proxy", "image": "envoy" });
        let api = |image| json!({ "name": "api", "image": image, "cpu": 1 });
        assert_eq!(
            moved(json!([api("api:1"), proxy]), json!([proxy, api("api:2")])),
            [r#"api.image [Some("api:1"), Some("api:2")]"#]
        );
    }

    #[test]
    fn plain_values_have_no_parts() {
        assert!(moved(json!(1), json!(2)).is_empty());
    }
}
