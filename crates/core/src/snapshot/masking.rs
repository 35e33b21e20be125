//! What a snapshot hides beyond the known secrets, which were masked when the stack was loaded.

use std::collections::{BTreeMap, HashMap};

use driftscope_model::{Address, Inventory, Key, Map, Value, secrets};
use driftscope_terraform::eval::Origin;
use driftscope_terraform::forecast::Forecast;
use driftscope_terraform::hcl::Sources;
use driftscope_terraform::schema::Type;
use driftscope_terraform::stack::{AllowList, Quotable, StackInputs};
use driftscope_terraform::{Resource, Stack, provider};

use super::{Saved, by_schema};
use crate::analysis::Entry;
use crate::compare::{Comparison, Row};
use crate::ignore::Ignores;
use crate::resources::knows_secrets_of;
use crate::rules::attribution;
use crate::{Analysis, Estate};

/// The attributes under whose values the inventory may file a resource's object.
const INVENTORY_KEYS: [&str; 5] = [
    "id",
    "arn",
    "security_group_id",
    "listener_arn",
    "load_balancer_arn",
];

/// Whether nothing tells which of the type's values are secret, so that only those known to be safe are kept.
fn is_opaque(type_name: &str) -> bool {
    !knows_secrets_of(type_name)
}

/// Whether paths or claims are worked out from it. The inventory has the same in clear, from AWS.
fn is_in_inventory(type_name: &str, attribute: &str) -> bool {
    let kept: &[&str] = match type_name {
        "aws_network_acl_rule" | "aws_default_network_acl" => &[
            "rule_number",
            "rule_action",
            "egress",
            "ingress",
            "protocol",
            "cidr_block",
            "ipv6_cidr_block",
            "from_port",
            "to_port",
            "icmp_type",
            "icmp_code",
        ],
        "aws_vpc_peering_connection" => &["accept_status", "auto_accept", "peer_region"],
        "aws_ec2_transit_gateway_route" => &["destination_cidr_block", "blackhole"],
        "aws_ec2_transit_gateway" | "aws_ec2_transit_gateway_vpc_attachment" => &[
            "security_group_referencing_support",
            "default_route_table_association",
            "default_route_table_propagation",
            "ipv6_support",
            "transit_gateway_default_route_table_association",
            "transit_gateway_default_route_table_propagation",
        ],
        "aws_ec2_tag" => &["key", "value"],
        "aws_vpc_endpoint" => &["vpc_endpoint_type"],
        "aws_db_instance" | "aws_rds_cluster" | "aws_rds_cluster_instance" => {
            &["port", "publicly_accessible", "status"]
        }
        _ => &[],
    };
    kept.contains(&attribute)
}

fn schema_of<'a>(stack: &'a Stack, address: &Address) -> Option<&'a Type> {
    let schemas = &stack.inputs.forecast.as_ref()?.schemas;
    let schema = schemas.get(&address.type_name).filter(|_| !address.is_data);
    schema.map(|schema| &**schema)
}

fn hide(stack: &Stack, address: &Address, value: &mut Value) {
    if !is_opaque(&address.type_name) {
        return;
    }
    let shaping: Vec<_> = value
        .entries()
        .iter()
        .filter(|(name, _)| is_in_inventory(&address.type_name, name))
        .map(|(name, own)| (name.clone(), own.clone()))
        .collect();
    *value = match schema_of(stack, address) {
        Some(schema) => by_schema::hide(schema, value),
        None => value.map_leaves(&|key, leaf| {
            let is_plain = matches!(key, "most_recent" | "cidr")
                || leaf.text() == "$Default"
                || secrets::is_aws_name(leaf.text());
            (!is_plain).then(|| secrets::conceal(leaf))
        }),
    };
    for (name, own) in shaping {
        value.set(&name, own);
    }
}

pub(super) fn stack<'a>(
    stack: &Stack,
    ignores: &Ignores,
    entries: impl Iterator<Item = &'a Entry>,
) -> Saved {
    let mut inputs = masked_inputs(stack);
    let (sources, values) = allow_list(stack, &inputs).apply(&stack.config, &inputs.variables);
    inputs.variables.values = values;
    // What the masked stack no longer evaluates to is saved beside it.
    let restored = restore_with_instances(stack, &mut inputs, &sources);
    let quotable = Quotable::of(&sources);
    for (name, row) in lost_outputs(stack, &restored, entries) {
        let cut = |value: &Option<Value>| value.as_ref().map(|value| quotable.cut(value));
        let evaluated = (cut(&row.config), cut(&row.reality));
        inputs.evaluated_outputs.insert(name.to_owned(), evaluated);
    }
    let mut arguments = lost_arguments(stack, &restored);
    for (label, settings) in &stack.providers {
        if restored.providers.get(label) != Some(settings) {
            arguments.insert(label.clone(), settings.clone());
        }
    }
    for value in arguments.values_mut() {
        *value = quotable.cut(value);
    }
    Saved {
        inputs,
        sources,
        arguments,
        ignores: ignores.clone(),
    }
}

/// Saves the keys of the instances that masking has changed. That can change those within them, hence the rounds.
fn restore_with_instances(stack: &Stack, inputs: &mut StackInputs, sources: &Sources) -> Stack {
    loop {
        let config = Stack::parse_sources(sources.clone(), &stack.config.broken);
        inputs.forget_hidden_literals(&config);
        let restored = Stack::restore(inputs.clone(), config, &BTreeMap::new());
        let saved = &mut inputs.starring.instances;
        let before = saved.len();
        for (block, keys) in &stack.instances {
            if *keys != [Key::None] && restored.instances.get(block) != Some(keys) {
                saved.insert(block.clone(), keys.clone());
            }
        }
        if saved.len() == before {
            return restored;
        }
    }
}

fn masked_inputs(stack: &Stack) -> StackInputs {
    let mut inputs = stack.inputs.clone();
    for object in &mut inputs.state.objects {
        hide(stack, &object.address, &mut object.attributes);
    }
    for (address, object) in inputs.forecast.iter_mut().flat_map(Forecast::objects_mut) {
        hide(stack, &address, object);
    }
    if let Some(plan) = &mut inputs.plan {
        // A managed object's refreshed value is also its change's `before`.
        plan.refreshed.retain(|object| object.address.is_data);
        for object in &mut plan.refreshed {
            hide(stack, &object.address, &mut object.attributes);
        }
        for settings in plan.providers.values_mut() {
            *settings = provider::without_credentials(settings);
        }
        for change in plan.changes.iter_mut().chain(&mut plan.drift) {
            hide(stack, &change.address, &mut change.before);
            hide(stack, &change.address, &mut change.after);
        }
    }
    inputs
}

/// All that the snapshot holds in clear apart from its text, and where the text's literals go.
fn allow_list(stack: &Stack, masked: &StackInputs) -> AllowList {
    let config = &stack.config;
    let mut list = AllowList::default();
    list.show_text(&masked.workspace);
    for object in &masked.state.objects {
        list.show_text(&object.address.to_string());
        list.show(&object.attributes);
    }
    for output in masked.state.outputs.values() {
        list.show(&output.value);
    }
    for change in masked.plan.iter().flat_map(|plan| &plan.changes) {
        list.show(&change.after);
    }
    for settings in stack.providers.values() {
        list.show(settings);
    }
    for origin in &stack.placing {
        list.add_plain(config, origin);
    }
    for resource in &stack.resources {
        list.show_text(&resource.label);
        let mut arguments = resource.arguments().clone();
        hide(stack, &resource.address, &mut arguments);
        list.show(&arguments);
        for (name, origin) in resource.declared.iter().flat_map(|it| &it.origins) {
            let value = &arguments[name.as_str()];
            let is_secret =
                value.has_secret() || value.has_unknown() && may_be_secret(resource, name, value);
            let is_vetted = !is_opaque(resource.type_name())
                || schema_of(stack, &resource.address).is_some()
                    && !value.any(&|part| part.is_unknown() || secrets::holds_token(part.text()));
            if is_secret || !is_vetted {
                list.add_hidden(config, origin);
            } else {
                list.add_plain(config, origin);
            }
        }
    }
    list
}

/// An argument that could not be evaluated has no token to tell by.
fn may_be_secret(resource: &Resource, name: &str, value: &Value) -> bool {
    let mut is_named = false;
    value.each_leaf(name, &mut |key, _| is_named |= secrets::is_secret_name(key));
    is_named || resource.origin(name).is_some_and(Origin::is_sensitive)
}

fn lost_arguments(stack: &Stack, restored: &Stack) -> BTreeMap<String, Value> {
    let mut by_address = BTreeMap::new();
    for resource in &stack.resources {
        let Some(again) = restored.resource(&resource.label) else {
            continue;
        };
        let mut original = resource.arguments().clone();
        hide(stack, &resource.address, &mut original);
        let mut lost: Map = original.entries().clone();
        lost.retain(|name, value| again.arguments()[name.as_str()] != *value);
        for name in again.arguments().entries().keys() {
            if !resource.sets(name) {
                lost.insert(name.clone(), Value::Null);
            }
        }
        if !lost.is_empty() {
            by_address.insert(resource.label.clone(), lost.into());
        }
    }
    by_address
}

fn lost_outputs<'a>(
    stack: &Stack,
    restored: &Stack,
    entries: impl Iterator<Item = &'a Entry>,
) -> Vec<(&'a str, &'a Row)> {
    let before = stack.outputs(|_, resource| resource.state().clone());
    let after = restored.outputs(|_, resource| resource.state().clone());
    let mut lost = Vec::new();
    for entry in entries {
        let Some(name) = entry.address.strip_prefix("output.") else {
            continue;
        };
        let Some(row) = entry.comparison.rows.first() else {
            continue;
        };
        let differs =
            before.get(name).map(|(value, _)| value) != after.get(name).map(|(value, _)| value);
        // Tokens differ from run to run, so a sensitive output cannot be masked again to match.
        if differs || row.has_secret() {
            lost.push((name, row));
        }
    }
    lost
}

/// Where state has a secret, what AWS has in its place is one too, though nothing else marks it.
pub(super) fn inventory(estate: &Estate, analysis: &Analysis) -> Inventory {
    let mut exposed: HashMap<&str, Vec<&Value>> = HashMap::new();
    for entry in &analysis.entries {
        let Some(resource) = entry.resource_in(estate) else {
            continue;
        };
        let state = resource.state();
        for leaf in live_secrets(&entry.comparison) {
            for attribute in INVENTORY_KEYS {
                exposed
                    .entry(state[attribute].text())
                    .or_default()
                    .push(leaf);
            }
        }
    }
    let mut inventory = estate.inventory.clone();
    inventory.rewrite(|key, object| {
        let Some(leaves) = exposed.get(id_in(key)) else {
            return object.clone();
        };
        object.map_leaves(&|name, leaf| {
            let is_secret = name != "id" && leaves.iter().any(|secret| secret.same(leaf));
            is_secret.then(|| secrets::conceal(leaf))
        })
    });
    let opaque = estate.stacks.iter().flat_map(opaque_objects).collect();
    attribution::for_snapshot(estate, analysis, &opaque, &mut inventory);
    crate::timeline::for_snapshot(estate, analysis, &mut inventory);
    inventory
}

/// What the snapshot has of the objects whose types have no file: from state, the provider and the plan.
fn opaque_objects(stack: &Stack) -> Vec<Value> {
    let mut inputs = masked_inputs(stack);
    let stored = inputs.state.objects.iter();
    let mut all: Vec<_> = stored
        .map(|it| (it.address.clone(), it.attributes.clone()))
        .collect();
    let read = inputs.forecast.iter_mut().flat_map(Forecast::objects_mut);
    all.extend(read.map(|(address, object)| (address.clone(), object.clone())));
    let planned = inputs.plan.iter().flat_map(|plan| &plan.changes);
    all.extend(planned.map(|change| (change.address.clone(), change.before.clone())));
    all.retain(|(address, _)| is_opaque(&address.type_name));
    all.into_iter().map(|(_, object)| object).collect()
}

/// The values in AWS that the comparison shows as tokens.
fn live_secrets(comparison: &Comparison) -> Vec<&Value> {
    let shown = comparison.rows.iter().map(Row::actual);
    let masked: Vec<_> = shown.filter(|value| value.has_secret()).collect();
    let mut found = Vec::new();
    comparison.live.attributes.each_leaf("", &mut |_, leaf| {
        let stands_for_leaf = |token: &Value| token.is_secret() && *token == secrets::conceal(leaf);
        if masked.iter().any(|value| value.any(&stands_for_leaf)) {
            found.push(leaf);
        }
    });
    found
}

/// A part of an object, such as a template's version, is filed under `ID/PART`.
fn id_in(key: &str) -> &str {
    match key.split_once('/') {
        Some((id, _)) if !key.starts_with("arn:") => id,
        _ => key,
    }
}
