//! Spellings that real AWS and the provider have, and the lab does not.

mod next_apply;
mod shapes;

use std::cell::RefCell;
use std::collections::BTreeMap;

use driftscope_model::inventory::Answer;
use driftscope_model::{By, Inventory, Kind, Reader};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Stack, State};
use driftscope_testkit::json as value;
use serde_json::{Value as Json, json};

use super::Lookup;
use super::claims::Claims;
use crate::compare::Comparer;

/// The rows that differ. `aws` has, by kind and key, all that AWS has.
fn drift(
    type_name: &str,
    arguments: &str,
    state: &Json,
    aws: &[(Kind, &str, Json)],
) -> Vec<String> {
    let resource =
        json!({ "type": type_name, "name": "it", "instances": [{ "attributes": state }] });
    let state = State::parse(
        json!({ "version": 4, "resources": [resource] })
            .to_string()
            .as_bytes(),
    )
    .unwrap();
    let sources = [(
        "main.tf".to_owned(),
        format!("resource \"{type_name}\" \"it\" {{\n{arguments}\n}}\n").into(),
    )]
    .into();
    let stacks = [Stack::restore(
        StackInputs {
            state,
            ..StackInputs::default()
        },
        Stack::parse_sources(sources, &[]),
        &BTreeMap::new(),
    )];
    let (resource, mut inventory, misses) = (
        &stacks[0].resources[0],
        Inventory::default(),
        RefCell::default(),
    );
    for (kind, key, object) in aws {
        let found = Ok(vec![((*key).to_owned(), value(&object.to_string()))]);
        inventory.record(Answer {
            scope: resource.scope.clone(),
            kind: *kind,
            by: By::All,
            keys: vec![String::new()],
            found,
        });
    }
    let reader = Reader {
        inventory: &inventory,
        scope: &resource.scope,
        misses: &misses,
    };
    let claims = Claims::new(&stacks);
    let comparison = Comparer::new(&stacks[0], 0, &claims).compare(&Lookup {
        stack: &stacks[0],
        resource,
        reader,
        deep: false,
    });
    assert!(comparison.live.attributes.is_map(), "it was not found");
    comparison.differences().map(|row| row.label()).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn an_empty_argument_leaves_the_choice_to_aws() {
    let volume = json!({ "id": "vol-1", "kms_key_id": "key", "iops": 100, "size": 8 });
    let differences = |arguments| {
        drift(
            "aws_ebs_volume",
            arguments,
            &volume,
            &[(Kind::Volume, "vol-1", volume.clone())],
        )
    };
    assert_eq!(differences("kms_key_id = \"\"\niops = 0"), NONE);
    assert_eq!(
        differences("kms_key_id = \"other\"\niops = 200"),
        ["iops", "kms_key_id"]
    );
}

#[test]
fn a_tag_that_says_false_is_still_a_tag() {
    let vpc = |tags| json!({ "id": "vpc-1", "tags": tags });
    let state = vpc(json!({ "Backup": "false" }));
    let differences = |tags| {
        drift(
            "aws_vpc",
            "tags = { Backup = false }",
            &state,
            &[(Kind::Vpc, "vpc-1", vpc(tags))],
        )
    };
    assert_eq!(differences(json!({ "Backup": "false" })), NONE);
    assert_eq!(
        differences(json!({ "Retries": "0" })),
        ["tags.Backup", "tags.Retries"]
    );
}

#[test]
fn a_template_keeps_false_apart_from_unset_and_credits_to_burstable_types() {
    let version = |public| json!({ "instance_type": "m5.large", "network_interfaces": [{ "associate_public_ip_address": public }] });
    let state = json!({ "id": "lt-1", "instance_type": "m5.large", "credit_specification": [{ "cpu_credits": "standard" }],
                        "network_interfaces": [{ "associate_public_ip_address": "false" }] });
    let differences = |public| {
        let (template, mut version) = (
            json!({ "id": "lt-1", "latest_version": 2 }),
            version(public),
        );
        version["credit_specification"] = json!([]);
        drift(
            "aws_launch_template",
            "",
            &state,
            &[
                (Kind::Template, "lt-1", template),
                (Kind::TemplateVersion, "lt-1/2", version),
            ],
        )
    };
    assert_eq!(differences(json!(false)), NONE);
    assert_eq!(
        differences(json!(null)),
        ["network_interfaces.associate_public_ip_address"]
    );
}

#[test]
fn an_action_is_judged_by_its_type_and_ignored_under_either_name() {
    let listener =
        |action| json!({ "id": "listener", "load_balancer_arn": "lb", "default_action": [action] });
    let differences = |arguments: &str, state, live| {
        drift(
            "aws_lb_listener",
            arguments,
            &listener(state),
            &[(Kind::Listeners, "lb", json!([listener(live)]))],
        )
    };
    let redirect = json!({ "type": "redirect" });
    assert_eq!(
        differences(
            "default_action {\ntype = \"redirect\"\ntarget_group_arn = \"blue\"\n}",
            redirect.clone(),
            redirect
        ),
        NONE
    );

    let to =
        |group| json!({ "type": "forward", "forward": [{ "target_group": [{ "arn": group }] }] });
    let blue =
        "default_action {\ntype = \"forward\"\nforward {\ntarget_group { arn = \"blue\" }\n}\n}";
    assert_eq!(
        differences(blue, to("blue"), to("green")),
        ["default_action.target_group_arn"]
    );
    let ignoring = format!("{blue}\nlifecycle {{ ignore_changes = [default_action[0].forward] }}");
    assert_eq!(differences(&ignoring, to("blue"), to("green")), NONE);
}

#[test]
fn icmp_with_no_ports_is_all_icmp() {
    let rule = |port| json!({ "id": "sgr-1", "security_group_id": "sg-1", "ip_protocol": "icmpv6", "from_port": port, "to_port": port });
    let differences = |port| {
        let aws = [(Kind::Rules, "sg-1", json!([rule(port)]))];
        drift(
            "aws_vpc_security_group_ingress_rule",
            "ip_protocol = \"icmpv6\"",
            &rule(json!(null)),
            &aws,
        )
    };
    assert_eq!(differences(json!(-1)), NONE);
    assert_eq!(differences(json!(8)), ["from_port", "to_port"]);
}

#[test]
fn shards_are_compared_in_the_block_of_old_providers() {
    let state = json!({ "id": "cache", "cluster_mode": [{ "num_node_groups": 2, "replicas_per_node_group": 1 }] });
    let live = json!({ "id": "cache", "cluster_mode": "enabled", "num_node_groups": 3, "replicas_per_node_group": 1 });
    let found = drift(
        "aws_elasticache_replication_group",
        "",
        &state,
        &[(Kind::ReplicationGroup, "cache", live)],
    );
    assert_eq!(found, ["cluster_mode.num_node_groups"]);
}
