//! Values that no schema marks and that often hold secrets: the environments of functions, containers and builds.
//!
//! They are masked where they stand, but are not looked for elsewhere, since most are the names of other things.

use driftscope_model::{Map, Value, secrets};

use crate::hcl::{Attribute, Body, Expr, Form};

/// The attributes that hold containers as JSON text.
const CONTAINERS: [&str; 4] = [
    "container_definitions",
    "container_properties",
    "ecs_properties",
    "node_properties",
];

fn is_environment(name: &str) -> bool {
    matches!(name, "environment" | "env" | "default_arguments")
        || name.ends_with("environment_variables")
        || name.ends_with("environment_variable")
}

/// Within an environment, the fields that say what a variable or a build is and not what it holds.
fn is_label(name: &str) -> bool {
    matches!(name, "name" | "type" | "image" | "compute_type")
}

fn conceal_environment(environment: &Value) -> Value {
    let concealed = |(name, part): (&String, &Value)| {
        let part = if name == "variables" {
            secrets::conceal(part)
        } else if is_label(name) {
            part.clone()
        } else {
            conceal_environment(part)
        };
        (name.clone(), part)
    };
    match environment {
        Value::List(items) | Value::Set(items) => items.iter().map(conceal_environment).collect(),
        Value::Map(map) => map.iter().map(concealed).collect::<Map>().into(),
        Value::Unknown(_) => environment.clone(),
        _ => secrets::conceal(environment),
    }
}

fn conceal_in_json(text: &Value) -> Value {
    let Ok(document) = serde_json::from_str::<Value>(text.text()) else {
        return secrets::conceal(text);
    };
    let masked = conceal(&document);
    if masked == document {
        return text.clone();
    }
    let printable = masked.map_leaves(&|_, leaf| leaf.is_secret().then(|| leaf.text().into()));
    serde_json::to_string(&printable).unwrap_or_default().into()
}

pub(super) fn conceal(value: &Value) -> Value {
    let mut masked = value.clone();
    for (name, part) in value.entries() {
        let hidden = if is_environment(name) && part.children().next().is_some() {
            conceal_environment(part)
        } else if CONTAINERS.contains(&name.as_str()) && matches!(part, Value::String(_)) {
            conceal_in_json(part)
        } else if part.is_list() && part.items().iter().any(Value::is_map) || part.is_map() {
            conceal(part)
        } else {
            continue;
        };
        if hidden != *part {
            masked.set(name, hidden);
        }
    }
    if value.is_list() {
        return value.items().iter().map(conceal).collect();
    }
    masked
}

fn values_in<'a>(environment: &'a Expr, found: &mut Vec<&'a Expr>) {
    match &environment.form {
        Form::Object(pairs) => {
            for (key, value) in pairs {
                if !key.reference().is_some_and(|key| is_label(&key)) {
                    values_in(value, found);
                }
            }
        }
        Form::List(_) | Form::Call { .. } => {
            for child in environment.children() {
                values_in(child, found);
            }
        }
        _ => found.push(environment),
    }
}

/// The expressions that a resource's block gives as the values of an environment, each with its attribute.
pub(super) fn written_values(body: &Body) -> Vec<(&Attribute, &Expr)> {
    let mut all = Vec::new();
    for attribute in &body.attributes {
        let mut found = Vec::new();
        if is_environment(&attribute.name) && attribute.value.literal().is_none() {
            values_in(&attribute.value, &mut found);
        }
        if CONTAINERS.contains(&attribute.name.as_str()) {
            if matches!(attribute.value.form, Form::Literal(_) | Form::Template(_)) {
                found.push(&attribute.value);
            }
            for part in attribute.value.descendants() {
                if let Form::Object(pairs) = &part.form {
                    for (key, value) in pairs {
                        if key.reference().is_some_and(|key| is_environment(&key)) {
                            values_in(value, &mut found);
                        }
                    }
                }
            }
        }
        all.extend(found.into_iter().map(|value| (attribute, value)));
    }
    for block in &body.blocks {
        if !is_environment(block.sets()) {
            all.extend(written_values(&block.body));
            continue;
        }
        for attribute in block.body.all_attributes() {
            let mut found = Vec::new();
            if !is_label(&attribute.name) && attribute.name != "for_each" {
                values_in(&attribute.value, &mut found);
            }
            all.extend(found.into_iter().map(|value| (attribute, value)));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(object: serde_json::Value) -> String {
        let masked = conceal(&serde_json::from_value(object).unwrap());
        secrets::without_tokens(&masked.to_string())
    }

    #[test]
    fn a_variable_keeps_its_name_and_loses_its_value() {
        let function =
            json!({ "runtime": "go", "environment": [{ "variables": { "name": "x1" } }] });
        assert_eq!(
            shown(function),
            "{environment = [{variables = {name = (sensitive)}}], runtime = go}"
        );
    }

    #[test]
    fn a_container_is_masked_inside_its_json() {
        let containers =
            json!([{ "image": "api:1", "environment": [{ "name": "KEY", "value": "x1" }] }]);
        assert_eq!(
            shown(json!({ "container_definitions": containers.to_string() })),
            r#"{container_definitions = [{"environment":[{"name":"KEY","value":"(sensitive)"}],"image":"api:1"}]}"#
        );
    }

    #[test]
    fn a_stage_that_is_called_an_environment_stays() {
        let tagged = json!({ "environment": "prod", "tags": { "environment": "prod" } });
        assert_eq!(
            shown(tagged),
            "{environment = prod, tags = {environment = prod}}"
        );
    }
}
