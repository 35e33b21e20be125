//! Type constraints of variables: conversions, and the defaults of `optional()`.

use driftscope_model::{Map, Value, secrets};

use super::marks::{self, Secrecy};
use crate::exact;
use crate::hcl::{Block, Expr, Form};

/// Whether a variable or an output is declared to be secret.
pub fn is_declared_sensitive(block: &Block) -> bool {
    block.body.literal("sensitive").is_true() || block.body.literal("ephemeral").is_true()
}

/// Whether a variable or an output is secret, by its declaration or its name.
pub fn is_sensitive(block: &Block) -> bool {
    is_declared_sensitive(block) || secrets::is_secret_name(block.label(0))
}

/// Sorted and without repeats, as Terraform goes through a set.
pub fn set_of(items: impl IntoIterator<Item = Value>) -> Value {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.iter().all(|item| matches!(item, Value::Number(_))) {
        items.sort_by(|a, b| {
            a.number()
                .unwrap_or_default()
                .total_cmp(&b.number().unwrap_or_default())
        });
    } else {
        items.sort_by_cached_key(Value::to_string);
    }
    items.dedup_by(|a, b| a == b && !a.has_unknown());
    Value::Set(items.into())
}

pub fn convert(value: &Value, wanted: &Expr) -> Value {
    if let Value::Marked(inner) = value {
        return marks::mark(convert(inner, wanted));
    }
    let (name, inner) = match &wanted.form {
        Form::Name(name) => (name.as_str(), None),
        Form::Call {
            name, arguments, ..
        } => (name.as_str(), arguments.first()),
        _ => return value.clone(),
    };
    let converted = match (name, inner) {
        ("string", _) => value.scalar().map(Value::from),
        ("number", _) => value.number().map(|number| exact::value(number.into())),
        ("bool", _) => value.boolean().map(Value::from),
        ("optional", Some(inner)) => Some(convert(value, inner)),
        ("list", Some(inner)) if value.is_list() => Some(
            value
                .items()
                .iter()
                .map(|item| convert(item, inner))
                .collect(),
        ),
        ("set", Some(inner)) if value.is_list() => {
            // A set has one mark for all its members.
            let mut secrecy = Secrecy::Plain;
            let members = secrecy.open_all(value);
            let members = members.items().iter().map(|item| convert(item, inner));
            Some(secrecy.close(set_of(members)))
        }
        ("map", Some(inner)) if value.is_map() => Some(
            value
                .entries()
                .iter()
                .map(|(key, item)| (key.clone(), convert(item, inner)))
                .collect::<Map>()
                .into(),
        ),
        (
            "object",
            Some(Expr {
                form: Form::Object(fields),
                ..
            }),
        ) if value.is_map() => {
            let field = |(key, wanted): &(Expr, Expr)| {
                let key = key.reference().unwrap_or_default();
                let given =
                    super::expression::member(value, &key.as_str().into()).unwrap_or_default();
                match &wanted.form {
                    Form::Call {
                        name, arguments, ..
                    } if name == "optional" && given.is_null() && arguments.len() == 2 => {
                        (key, convert(&super::constant(&arguments[1]), wanted))
                    }
                    _ => (key, convert(&given, wanted)),
                }
            };
            Some(fields.iter().map(field).collect::<Map>().into())
        }
        _ => None,
    };
    converted.unwrap_or_else(|| value.clone())
}
