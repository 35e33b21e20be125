//! The actions of listeners and their rules, which can say the same thing in two ways.

use driftscope_model::{Value, object};

use super::nulls_as_empty;

/// What `ignore_changes` may call the same thing.
pub(super) const SYNONYMS: &[&str] = &["forward", "target_group_arn"];

/// The provider ignores the arguments that do not belong to the action's type.
fn is_of_other_type(action: &Value, block: &str) -> bool {
    action["type"]
        .scalar()
        .is_some_and(|own| !own.replace('-', "_").eq_ignore_ascii_case(block))
}

fn forwards(action: &Value) -> Vec<(&Value, i64)> {
    let weighted = action["forward"].block()["target_group"].blocks();
    match &action["target_group_arn"] {
        _ if is_of_other_type(action, "forward") => Vec::new(),
        arn if weighted.is_empty() && !arn.is_blank() => vec![(arn, 1)],
        _ => weighted
            .iter()
            .map(|group| (&group["arn"], group["weight"].int().unwrap_or(1)))
            .collect(),
    }
}

/// Each target group that the actions name, with its weight, which may be 0.
pub fn target_groups(actions: &Value) -> Vec<(&Value, i64)> {
    actions.blocks().iter().flat_map(forwards).collect()
}

/// The target groups to which these actions give a share of the traffic.
pub fn serving(actions: &Value) -> Vec<&str> {
    target_groups(actions)
        .into_iter()
        .filter(|(_, weight)| *weight > 0)
        .map(|(arn, _)| arn.text())
        .collect()
}

/// The attribute that holds a listener's or a rule's actions.
pub fn attribute_of(kind: &str) -> &'static str {
    if kind == "aws_lb_listener" {
        "default_action"
    } else {
        "action"
    }
}

pub fn describe(actions: &Value) -> String {
    let name = |(arn, _): (&Value, i64)| arn.text().split('/').nth(1).unwrap_or("?").to_owned();
    let one = |action: &Value| match forwards(action) {
        groups if groups.is_empty() => action["type"].to_string(),
        groups => format!(
            "forward to {}",
            groups.into_iter().map(name).collect::<Vec<_>>().join(", ")
        ),
    };
    actions
        .blocks()
        .iter()
        .map(one)
        .collect::<Vec<_>>()
        .join(", then ")
}

pub(super) fn complete(object: &Value, name: &str) -> Value {
    nulls_as_empty(&object[name])
}

/// One group without stickiness becomes `target_group_arn`, whatever its weight; anything else becomes `forward`.
pub(super) fn normalise(actions: &Value) -> Value {
    let mut sorted: Vec<_> = actions.blocks().to_vec();
    if sorted.iter().all(|action| action["order"].int().is_some()) {
        sorted.sort_by_key(|action| action["order"].int());
    }
    for action in sorted.iter_mut().filter(|action| action.is_map()) {
        action.remove("order");
        for block in [
            "forward",
            "redirect",
            "fixed_response",
            "authenticate_oidc",
            "authenticate_cognito",
        ] {
            if is_of_other_type(action, block) {
                action.update(block, |_| Vec::new().into());
            }
        }
        let original = action.clone();
        let groups = forwards(&original);
        let stickiness = &original["forward"].block()["stickiness"];
        let is_sticky = stickiness.block()["enabled"].is_true();
        if original["forward"].has_unknown() && original["target_group_arn"].is_blank() {
            action.set("forward", Value::unknown(""));
            action.set("target_group_arn", Value::unknown(""));
        } else if groups.len() > 1 || is_sticky {
            let weights = groups.iter().map(|(arn, weight)| {
                format!(
                    "{arn} weight {}",
                    if groups.len() == 1 { 1 } else { *weight }
                )
            });
            let stickiness = if is_sticky {
                stickiness.clone()
            } else {
                Vec::new().into()
            };
            action.set("forward", vec![object! { "target_group" => weights.collect::<Value>(), "stickiness" => stickiness }]);
            action.set("target_group_arn", "");
        } else {
            action.set("forward", Vec::new());
            action.set(
                "target_group_arn",
                groups.first().map_or("".into(), |(arn, _)| (*arn).clone()),
            );
        }
    }
    sorted.into()
}
