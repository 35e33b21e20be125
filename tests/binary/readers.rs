//! Replies that AWS's documentation describes, and that no recording holds.

use serde_json::{Value, json};

use crate::scripted::{Call, Reply, Scripted, state_with};
use crate::stage::{Outcome, codes, count};

fn audit(aws: &Scripted, code: &str, state: String) -> Value {
    aws.stage.write("main.tf", code);
    aws.stage.write("terraform.tfstate", state);
    Outcome::of(&mut aws.command(&["audit", "--no-who", "--format", "json"])).json()
}

fn answering(action: &'static str, reply: impl Fn(&Call) -> Reply + Send + 'static) -> Scripted {
    Scripted::new(move |call| (call.action == action).then(|| reply(call)))
}

#[test]
fn a_hidden_interface_of_a_service_holds_its_group() {
    let report = |is_held: bool| {
        let aws = Scripted::new(move |call| {
            match call.action.as_str() {
            "DescribeSecurityGroups" => Some(call.listing(
                "<securityGroupInfo><item><groupId>sg-1</groupId><vpcId>vpc-1</vpcId></item></securityGroupInfo>",
            )),
            "DescribeNetworkInterfaces" if is_held && call.field("IncludeManagedResources") == "true" => {
                Some(call.listing(
                    "<networkInterfaceSet><item><networkInterfaceId>eni-1</networkInterfaceId>\
                    <groupSet><item><groupId>sg-1</groupId></item></groupSet>\
                    <operator><managed>true</managed><principal>eks.amazonaws.com</principal></operator>\
                    </item></networkInterfaceSet>",
                ))
            }
            _ => None,
        }
        });
        let state = state_with("aws_security_group", json!({ "id": "sg-1" }));
        audit(&aws, "locals {}", state)
    };
    let blocked = "delete-blocked aws_security_group.it";
    let held = report(true);
    assert!(codes(&held).contains(blocked), "{held}");
    assert!(held.to_string().contains("eks.amazonaws.com interface"));
    assert!(!codes(&report(false)).contains(blocked));
}

#[test]
fn a_regional_gateway_has_no_primary_address() {
    for (mode, in_sync) in [("regional", 1), ("zonal", 0)] {
        let aws = answering("DescribeNatGateways", move |call| {
            call.listing(&format!(
                "<natGatewaySet><item><natGatewayId>nat-1</natGatewayId><availabilityMode>{mode}</availabilityMode>\
                <natGatewayAddressSet><item><allocationId>eipalloc-1</allocationId></item></natGatewayAddressSet>\
                </item></natGatewaySet>"
            ))
        });
        let stored = json!({ "id": "nat-1", "allocation_id": null });
        let code = "resource \"aws_nat_gateway\" \"it\" {}";
        let report = audit(&aws, code, state_with("aws_nat_gateway", stored));
        assert_eq!(count(&report, "in_sync"), in_sync, "{mode}");
    }
}

#[test]
fn an_imported_default_rule_is_found() {
    let aws = answering("DescribeRules", |call| {
        call.result("<Rules><member><RuleArn>default</RuleArn><Priority>default</Priority></member></Rules>")
    });
    for (id, status) in [("default", "in_sync"), ("other", "missing")] {
        let arn = format!(
            "arn:aws:elasticloadbalancing:us-east-1:{}:x",
            crate::scripted::ACCOUNT
        );
        let stored = json!({ "id": id, "arn": arn, "listener_arn": "listener", "priority": 99999 });
        let code = "resource \"aws_lb_listener_rule\" \"it\" {}";
        let report = audit(&aws, code, state_with("aws_lb_listener_rule", stored));
        assert_eq!(count(&report, status), 1, "{report}");
    }
}
