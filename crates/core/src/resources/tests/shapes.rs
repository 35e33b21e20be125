//! Objects that the provider stores otherwise than AWS lists them.

use driftscope_model::Kind;
use driftscope_terraform::Action;
use serde_json::{Value as Json, json};

use crate::kit::Scenario;

fn findings(scenario: &Scenario) -> Vec<String> {
    let all = scenario.analysis().findings.into_iter();
    let own = all.filter(|finding| finding.stack == 0);
    own.map(|finding| finding.rule.code.to_owned()).collect()
}

fn action(scenario: &Scenario) -> Action {
    scenario.with_findings(|context, _| context.action(&context.stack.resources[0]))
}

fn instance(arguments: &str, mut stored: Json, mut live: Json) -> Scenario {
    stored["id"] = json!("i-1");
    live["id"] = json!("i-1");
    Scenario::new(&format!(
        "resource \"aws_instance\" \"it\" {{\n{arguments}\n}}"
    ))
    .stored("aws_instance.it", stored)
    .aws(Kind::Instance, live)
}

/// State has these `ebs_block_device` blocks, and AWS these devices, of which `root` is the root. All have 8 GiB.
fn with_disks(arguments: &str, stored: &[&str], attached: &[&str]) -> Scenario {
    let disk = |name: &&str| json!({ "device_name": name, "volume_id": name, "volume_size": 8 });
    let disks = |names: &[&str]| names.iter().map(disk).collect::<Json>();
    let mut scenario = instance(
        arguments,
        json!({ "ebs_block_device": disks(stored) }),
        json!({ "root_device_name": "root", "devices": disks(attached) }),
    );
    for name in attached {
        scenario = scenario.aws(Kind::Volume, json!({ "id": name, "size": 8 }));
    }
    scenario
}

#[test]
fn the_root_disk_may_be_an_ebs_block_device() {
    let inline =
        |name| format!("ebs_block_device {{\ndevice_name = \"{name}\"\nvolume_size = 8\n}}");
    let declared = with_disks(&inline("root"), &["root"], &["root"]);
    for quiet in [&declared, &with_disks("", &["root"], &["root"])] {
        assert_eq!(findings(quiet), [""; 0]);
    }
    let grown = declared.aws(Kind::Volume, json!({ "id": "root", "size": 9 }));
    assert!(!findings(&grown).is_empty());
    assert_ne!(action(&grown), Action::DeleteThenCreate);
    let detached = with_disks(&inline("data"), &["data"], &["root"]);
    assert_eq!(action(&detached), Action::DeleteThenCreate);
}

#[test]
fn an_interface_s_fate_at_termination_is_read() {
    let at = |index: i64, goes: bool| json!({ "network_interface_id": format!("eni-{index}"), "device_index": index, "delete_on_termination": goes });
    let with = |arguments: &str, goes| {
        let primary = json!({ "network_interface_id": "eni-0", "delete_on_termination": false });
        let stored =
            json!({ "primary_network_interface": [primary], "network_interface": [at(0, false)] });
        instance(
            arguments,
            stored,
            json!({ "interfaces": [at(1, true), at(0, goes)] }),
        )
    };
    let block = "network_interface {\nnetwork_interface_id = \"eni-0\"\ndevice_index = 0\n}";
    assert_eq!(action(&with(block, false)), Action::NoOp);
    assert_eq!(action(&with(block, true)), Action::DeleteThenCreate);
    for goes in [false, true] {
        let analysis = with("", goes).analysis();
        let mut rows = analysis.entries[0].comparison.rows.iter();
        let row = rows.find(|row| row.label() == "primary_network_interface.delete_on_termination");
        assert_eq!(row.is_some_and(|row| row.has_moved()), goes);
        assert!(analysis.findings.is_empty());
    }
}

#[test]
fn a_target_that_drains_for_failing_its_checks_is_still_registered() {
    let with = |state: &str| {
        let code = r#"
            resource "aws_lb_target_group" "it" { port = 80 }
            resource "aws_lb_target_group_attachment" "it" {
              target_group_arn = "tg"
              target_id        = "i-1"
            }"#;
        let targets = ["i-1", "i-stray"].map(|id| json!({ "id": id, "port": 80, "state": state }));
        let scenario = Scenario::new(code)
            .applied("aws_lb_target_group.it", json!({ "id": "tg" }))
            .stored("aws_lb_target_group_attachment.it", json!({ "id": "a" }))
            .aws_at(Kind::Targets, "tg", json!(targets));
        let all = scenario.analysis().findings.into_iter();
        all.map(|finding| finding.address).collect::<Vec<_>>()
    };
    assert_eq!(with("unhealthy.draining"), ["aws_lb_target_group.it"]);
    assert_eq!(with("draining"), ["aws_lb_target_group_attachment.it"]);
}

#[test]
fn an_address_is_left_to_whatever_uses_it() {
    let address =
        json!({ "id": "eipalloc-1", "public_ip": "203.0.113.1", "network_interface": "" });
    let taken = Scenario::new(r#"resource "aws_eip" "it" {}"#)
        .applied("aws_eip.it", address)
        .aws(
            Kind::ElasticIp,
            json!({ "id": "eipalloc-1", "network_interface": "eni-1" }),
        );
    assert_eq!(findings(&taken), ["changed-in-aws"]);
    let ids = json!(["eipalloc-1"]);
    for (user, attributes) in [
        (
            "aws_transfer_server.it",
            json!({ "endpoint_details": [{ "address_allocation_ids": ids }] }),
        ),
        (
            "aws_nat_gateway.it",
            json!({ "availability_zone_address": [{ "allocation_ids": ids }] }),
        ),
        (
            "aws_redshift_cluster.it",
            json!({ "elastic_ip": "203.0.113.1" }),
        ),
    ] {
        let used = taken
            .clone()
            .beside(Scenario::new("").stored(user, attributes));
        assert_eq!(findings(&used), [""; 0], "{user}");
    }
}
