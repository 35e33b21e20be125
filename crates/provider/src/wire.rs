//! Values as the protocol carries them: msgpack, in which any extension is an unknown.

use anyhow::{Context, Result, bail};
use driftscope_model::{Map, Value};
use driftscope_terraform::schema::Type;
use rmpv::Value as Wire;
use serde_json::json;

use crate::messages::Packed;

/// The value must have the shape of the type.
pub fn encode(of: &Type, value: &Value) -> Packed {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &to_wire(Some(of), value))
        .expect("writing to memory does not fail");
    Packed { msgpack }
}

/// Null only for msgpack's own nil. A reply with no value at all is an error.
pub fn decode(of: &Type, packed: &Packed) -> Result<Value> {
    let decoded = || {
        of.conform(&from_wire(rmpv::decode::read_value(
            &mut &packed.msgpack[..],
        )?)?)
    };
    decoded().context("the provider's answer does not fit its schema")
}

/// The type that goes beside a value where the schema allows any.
fn implied_type(value: &Value) -> serde_json::Value {
    match value {
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::List(items) | Value::Set(items) => {
            json!(["tuple", Vec::from_iter(items.iter().map(implied_type))])
        }
        Value::Map(map) => {
            let fields = map
                .iter()
                .map(|(name, it)| (name.clone(), implied_type(it)));
            json!(["object", serde_json::Map::from_iter(fields)])
        }
        Value::Null
        | Value::String(_)
        | Value::Unknown(_)
        | Value::Secret(_)
        | Value::Marked(_) => {
            json!("string")
        }
    }
}

fn to_wire(of: Option<&Type>, value: &Value) -> Wire {
    match value {
        Value::Null => Wire::Nil,
        Value::Unknown(_) | Value::Secret(_) | Value::Marked(_) => Wire::Ext(0, vec![0]),
        _ if of == Some(&Type::Dynamic) => {
            let spelled = implied_type(value).to_string().into_bytes();
            Wire::Array(vec![Wire::Binary(spelled), to_wire(None, value)])
        }
        Value::Bool(flag) => (*flag).into(),
        // As a float, 0.1 would not be the 0.1 of the code.
        Value::Number(number) => match value.int().filter(|whole| *whole as f64 == *number) {
            Some(whole) => whole.into(),
            None => number.to_string().into(),
        },
        Value::String(text) => (**text).into(),
        Value::List(items) | Value::Set(items) => {
            let member = of.and_then(Type::member);
            items.iter().map(|item| to_wire(member, item)).collect()
        }
        Value::Map(map) => {
            let entry = |(key, inner): (&String, &Value)| {
                let field = of.and_then(|of| of.fields().get(key)).map(|it| &it.of);
                let member = field.or(of.and_then(Type::member));
                (key.as_str().into(), to_wire(member, inner))
            };
            Wire::Map(map.iter().map(entry).collect())
        }
    }
}

fn from_wire(wire: Wire) -> Result<Value> {
    Ok(match wire {
        Wire::Nil => Value::Null,
        Wire::Ext(..) => Value::unknown(""),
        Wire::Boolean(flag) => flag.into(),
        Wire::Integer(_) | Wire::F32(_) | Wire::F64(_) => wire.as_f64().into(),
        Wire::String(text) => String::from_utf8_lossy(text.as_bytes()).as_ref().into(),
        Wire::Array(mut items) if matches!(items[..], [Wire::Binary(_), _]) => {
            from_wire(items.swap_remove(1))?
        }
        Wire::Array(items) => items.into_iter().map(from_wire).collect::<Result<_>>()?,
        Wire::Map(pairs) => {
            let mut entries = Map::new();
            for (key, inner) in pairs {
                let key = key.as_str().context("a key is not text")?;
                entries.insert(key.to_owned(), from_wire(inner)?);
            }
            entries.into()
        }
        Wire::Binary(_) => bail!("it has bytes in place of a value"),
    })
}

#[cfg(test)]
mod tests {
    use driftscope_model::object;

    use super::*;

    #[test]
    fn numbers_unknowns_and_values_of_any_type_come_back_the_same() {
        let numbers = Type::List(Box::new(Type::Number));
        let value = Value::from(vec![0.1.into(), 3.into(), 1e30.into(), Value::unknown("")]);
        assert_eq!(decode(&numbers, &encode(&numbers, &value)).unwrap(), value);
        assert_eq!(encode(&Type::Number, &0.1.into()).msgpack, b"\xa30.1");
        let any = object! { "a" => vec![Value::from(true)] };
        assert_eq!(
            decode(&Type::Dynamic, &encode(&Type::Dynamic, &any)).unwrap(),
            any
        );
    }

    #[test]
    fn only_nil_says_that_there_is_no_object() {
        let of = Type::Object(Default::default());
        let packed = |bytes: &[u8]| Packed {
            msgpack: bytes.to_vec(),
        };
        assert!(decode(&of, &packed(b"\xc0")).unwrap().is_null());
        assert!(decode(&of, &packed(b"")).is_err());
    }
}
