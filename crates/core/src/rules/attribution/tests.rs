use std::cell::RefCell;
use std::collections::BTreeMap;

use driftscope_model::inventory::Answer;
use driftscope_model::{By, Inventory, Kind, Reader, Scope, Value, secrets, trail};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::{Attribution, explain};
use crate::compare::Row;
use crate::kit::{Scenario, value};

const GROUP: &str = "sg-0000000a";
/// Calls that CloudTrail lists under no resource.
const UNLISTED: [&str; 2] = ["ModifySecurityGroupRules", "DisassociateRouteTable"];

/// Records as CloudTrail gives them, a second apart.
#[derive(Clone, Default)]
pub struct Trail {
    pub records: Vec<Json>,
    seconds: i64,
}

pub(super) fn items(item: Json) -> Json {
    json!({ "items": [item] })
}

impl Trail {
    /// The action may start with its service, as in `iam:`. The user `terraform` uses Terraform.
    pub fn answered(mut self, user: &str, action: &str, request: Json, reply: Json) -> Self {
        let (service, action) = action.split_once(':').unwrap_or(("ec2", action));
        self.seconds += 1;
        self.records.push(json!({
            "eventTime": Timestamp::from_second(1_767_000_000 + self.seconds).unwrap(),
            "eventSource": format!("{service}.amazonaws.com"), "eventName": action, "readOnly": false,
            "userIdentity": { "type": "IAMUser", "userName": user }, "userAgent": user,
            "requestParameters": request, "responseElements": reply,
        }));
        self
    }

    pub fn call(self, user: &str, action: &str, request: Json) -> Self {
        self.answered(user, action, request, Json::Null)
    }

    pub fn in_the_same_second(mut self) -> Self {
        self.seconds -= 1;
        self
    }

    /// Within a second, CloudTrail's order means nothing.
    pub fn shuffled(mut self, rng: &mut fastrand::Rng) -> Self {
        rng.shuffle(&mut self.records);
        self.records
            .sort_by_key(|record| record["eventTime"].to_string());
        self
    }

    fn lists(&self) -> BTreeMap<(Kind, String), Vec<Value>> {
        let mut lists: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for record in self.records.iter().rev().cloned().map(value) {
            let action = record["eventName"].text();
            let mut keys = vec![(Kind::ActionEvents, action), (Kind::WriteEvents, "false")];
            record["requestParameters"].each_leaf("", &mut |_, leaf| {
                let key = (Kind::Events, leaf.text());
                if !UNLISTED.contains(&action) && !keys.contains(&key) {
                    keys.push(key);
                }
            });
            for (kind, key) in keys {
                lists
                    .entry((kind, key.to_owned()))
                    .or_default()
                    .extend(trail::event(&record));
            }
        }
        lists
    }

    pub fn file_in(&self, scenario: Scenario) -> Scenario {
        let file = |scenario: Scenario, ((kind, key), events): ((Kind, String), _)| {
            scenario.aws_at(kind, &key, json!(events))
        };
        self.lists().into_iter().fold(scenario, file)
    }

    /// Who is behind the scenario's one drift.
    #[track_caller]
    fn blames(&self, scenario: &Scenario) -> String {
        let mut findings = self.file_in(scenario.clone()).analysis().findings;
        findings.retain(|finding| finding.rule.asks_who);
        assert_eq!(findings.len(), 1);
        spelled(findings.remove(0).changed_by)
    }

    /// Who changed a resource in eu-west-1 whose type has no file, if these events are in `region`.
    fn blames_in(
        &self,
        region: &str,
        (type_name, state): &(&str, Json),
        change: Option<(&str, Json)>,
    ) -> String {
        let address = format!("{type_name}.a");
        let hcl = r#"provider "aws" { region = "eu-west-1" }"#;
        let estate = Scenario::new(hcl).stored(&address, state.clone()).estate();
        let resource = estate.stacks[0].resource(&address).unwrap();
        let scope = Scope {
            region: region.into(),
            ..resource.scope.clone()
        };
        let mut inventory = Inventory::default();
        for kind in [Kind::Events, Kind::ActionEvents, Kind::WriteEvents] {
            let own = self
                .lists()
                .into_iter()
                .filter(|((own, _), _)| *own == kind);
            let found = Ok(own.map(|((_, key), events)| (key, events.into())).collect());
            inventory.record(Answer {
                scope: scope.clone(),
                kind,
                by: By::All,
                keys: vec![String::new()],
                found,
            });
        }
        let row = change.map(|(path, now)| {
            let path: Vec<_> = path.split('.').map(str::to_owned).collect();
            let state = path
                .iter()
                .fold(resource.state(), |held, step| &held.block()[step.as_str()])
                .clone();
            Row {
                path,
                state,
                reality: Some(value(now)),
                ..Row::default()
            }
        });
        let reader = Reader {
            inventory: &inventory,
            scope: &resource.scope,
            misses: &RefCell::default(),
        };
        spelled(explain(&reader, resource, row.as_ref()).ok().flatten())
    }

    fn blames_for(&self, resource: &(&str, Json), path: &str, now: Json) -> String {
        self.blames_in("eu-west-1", resource, Some((path, now)))
    }
}

/// A guess ends in a question mark.
fn spelled(who: Option<Attribution>) -> String {
    who.map_or("nobody".to_owned(), |who| {
        who.user + if who.guess { "?" } else { "" }
    })
}

fn group() -> Scenario {
    Scenario::new(r#"resource "aws_security_group" "a" { ingress = [] }"#)
        .applied("aws_security_group.a", json!({ "id": GROUP }))
}

fn from_group(peer: &str) -> Json {
    let permission = json!({ "ipProtocol": "tcp", "fromPort": 22, "toPort": 22, "groups": items(json!({ "groupId": peer })) });
    json!({ "groupId": GROUP, "ipPermissions": items(permission) })
}

fn tagging(key: &str, value: &str) -> Json {
    json!({ "resourcesSet": items(json!({ "resourceId": GROUP })), "tagSet": items(json!({ "key": key, "value": value })) })
}

#[test]
fn a_rule_is_matched_by_its_direction_its_peer_and_its_group() {
    let scenario = group().admits(GROUP, 22, "sg-0000000b");
    let mut mirrored = from_group(GROUP);
    mirrored["groupId"] = "sg-0000000b".into();
    let near_misses = |trail: Trail| {
        trail
            .call(
                "peer",
                "AuthorizeSecurityGroupIngress",
                from_group("sg-0000000c"),
            )
            .call(
                "direction",
                "AuthorizeSecurityGroupEgress",
                from_group("sg-0000000b"),
            )
            .call("group", "AuthorizeSecurityGroupIngress", mirrored.clone())
    };
    assert_eq!(near_misses(Trail::default()).blames(&scenario), "nobody");
    let made = Trail::default().call(
        "oncall",
        "AuthorizeSecurityGroupIngress",
        from_group("sg-0000000b"),
    );
    assert_eq!(near_misses(made).blames(&scenario), "oncall");
}

#[test]
fn a_revoke_by_id_is_matched_by_its_response() {
    let hcl = r#"resource "aws_security_group" "a" {
      ingress = [{ protocol = "-1", from_port = 0, to_port = 0, self = true }]
    }"#;
    let scenario = Scenario::new(hcl).applied("aws_security_group.a", json!({ "id": GROUP }));
    let revoke = |trail: Trail, user, id, peer: Option<&str>| {
        let request = json!({ "groupId": GROUP, "securityGroupRuleIds": items(json!({ "securityGroupRuleId": id })) });
        let rule =
            json!({ "securityGroupRuleId": id, "ipProtocol": "-1", "referencedGroupId": peer });
        let reply = peer.map(|_| json!({ "revokedSecurityGroupRuleSet": items(rule) }));
        trail.answered(user, "RevokeSecurityGroupIngress", request, json!(reply))
    };
    let first = revoke(Trail::default(), "oncall", "sgr-00000001", Some(GROUP));
    assert_eq!(
        revoke(first, "tidier", "sgr-00000002", Some("sg-0000000b")).blames(&scenario),
        "oncall"
    );
    assert_eq!(
        revoke(Trail::default(), "tidier", "sgr-00000002", None).blames(&scenario),
        "tidier?"
    );
}

#[test]
fn an_association_is_found_by_its_own_id_alone() {
    let state = json!({ "id": "rtbassoc-0000000a", "route_table_id": "rtb-0000000a" });
    let scenario = Scenario::new(r#"resource "aws_route_table_association" "a" {}"#)
        .stored("aws_route_table_association.a", state)
        .aws(Kind::RouteTable, json!({ "id": "rtb-0000000a" }));
    let other = json!({ "associationId": "rtbassoc-0000000b", "routeTableId": "rtb-0000000a" });
    let moved = |trail: Trail| trail.call("tidier", "ReplaceRouteTableAssociation", other.clone());
    assert_eq!(moved(Trail::default()).blames(&scenario), "nobody");
    let removed = Trail::default().call(
        "oncall",
        "DisassociateRouteTable",
        json!({ "associationId": "rtbassoc-0000000a" }),
    );
    assert_eq!(moved(removed).blames(&scenario), "oncall");
}

#[test]
fn a_value_belongs_to_whoever_left_it_and_doubt_is_a_guess() {
    let scenario = Scenario::new(r#"resource "aws_security_group" "a" { tags = { Team = "a" } }"#)
        .applied("aws_security_group.a", json!({ "id": GROUP }))
        .aws(Kind::Group, json!({ "id": GROUP, "tags": { "Team": "b" } }));
    let set = Trail::default().call("oncall", "CreateTags", tagging("Team", "b"));
    let then = |key, value| {
        set.clone()
            .call("tidier", "CreateTags", tagging(key, value))
            .blames(&scenario)
    };
    assert_eq!(then("Cost", "b"), "oncall");
    assert_eq!(then("Team", "b"), "oncall?");
    // The event that set it back has not arrived.
    assert_eq!(then("Team", "c"), "nobody");
    assert_eq!(
        set.blames(&scenario.clone().denied(Kind::ActionEvents)),
        "oncall?"
    );
}

fn named(type_name: &'static str, service: &str, more: Json) -> (&'static str, Json) {
    let mut state = json!({ "id": "orders", "arn": format!("arn:aws:{service}:eu-west-1:123456789012:x/orders") });
    state
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    (type_name, state)
}

#[test]
fn a_type_with_no_file_is_matched_by_its_name_the_field_and_the_value() {
    let hosts = named(
        "aws_autoscaling_group",
        "autoscaling",
        json!({ "name": "orders", "max_size": 4, "min_size": 1 }),
    );
    let update = "autoscaling:UpdateAutoScalingGroup";
    let near_misses = |trail: Trail| {
        trail
            .call(
                "field",
                update,
                json!({ "autoScalingGroupName": "orders", "minSize": 12 }),
            )
            .call(
                "name",
                update,
                json!({ "autoScalingGroupName": "carts", "maxSize": 12 }),
            )
            .call(
                "service",
                "eks:UpdateNodegroupConfig",
                json!({ "name": "orders", "maxSize": 12 }),
            )
    };
    assert_eq!(
        near_misses(Trail::default()).blames_for(&hosts, "max_size", json!(12)),
        "nobody"
    );
    let set = Trail::default().call(
        "oncall",
        update,
        json!({ "autoScalingGroupName": "orders", "maxSize": 12 }),
    );
    assert_eq!(
        near_misses(set.clone()).blames_for(&hosts, "max_size", json!(12)),
        "oncall"
    );
    assert_eq!(set.blames_for(&hosts, "max_size", json!(20)), "nobody");
}

#[test]
fn each_service_spells_a_change_in_its_own_way() {
    let url = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders";
    let block = json!({ "BlockPublicAcls": true, "BlockPublicPolicy": false });
    for (resource, path, now, action, request) in [
        (
            named(
                "aws_db_instance",
                "rds",
                json!({ "id": "db-ABC", "identifier": "orders", "deletion_protection": true }),
            ),
            "deletion_protection",
            json!(false),
            "rds:ModifyDBInstance",
            json!({ "dBInstanceIdentifier": "orders", "deletionProtection": false, "applyImmediately": true }),
        ),
        (
            named(
                "aws_sqs_queue",
                "sqs",
                json!({ "id": url, "message_retention_seconds": 60 }),
            ),
            "message_retention_seconds",
            json!(3600),
            "sqs:SetQueueAttributes",
            json!({ "queueUrl": url, "attributes": { "MessageRetentionPeriod": "3600" } }),
        ),
        (
            named(
                "aws_lambda_function",
                "lambda",
                json!({ "function_name": "orders", "timeout": 3 }),
            ),
            "timeout",
            json!(30),
            "lambda:UpdateFunctionConfiguration20150331v2",
            json!({ "functionName": "arn:aws:lambda:eu-west-1:123456789012:function:orders", "timeout": 30, "environment": {} }),
        ),
        (
            (
                "aws_s3_bucket_public_access_block",
                json!({ "id": "orders", "bucket": "orders", "block_public_policy": true }),
            ),
            "block_public_policy",
            json!(false),
            "s3:PutBucketPublicAccessBlock",
            json!({ "bucketName": "orders", "PublicAccessBlockConfiguration": block }),
        ),
        (
            named("aws_sns_topic", "sns", json!({ "tags": { "Team": "a" } })),
            "tags.Team",
            Json::Null,
            "sns:UntagResource",
            json!({ "resourceArn": "arn:aws:sns:eu-west-1:123456789012:x/orders", "tagKeys": ["Team"] }),
        ),
    ] {
        let blamed = |user| {
            Trail::default()
                .call(user, action, request.clone())
                .blames_for(&resource, path, now.clone())
        };
        assert_eq!(
            [blamed("oncall"), blamed("terraform")],
            ["oncall", "nobody"],
            "{action}"
        );
    }
}

#[test]
fn a_value_that_cloudtrail_withholds_gives_a_guess() {
    let parameter = named(
        "aws_ssm_parameter",
        "ssm",
        json!({ "name": "orders", "value": "old" }),
    );
    let put = json!({ "name": "orders", "value": "HIDDEN_DUE_TO_SECURITY_REASONS" });
    let trail = Trail::default().call("oncall", "ssm:PutParameter", put);
    assert_eq!(
        trail.blames_for(&parameter, "value", json!(secrets::token("new"))),
        "oncall?"
    );
}

#[test]
fn sending_a_value_again_is_not_surely_changing_it() {
    let rule = named(
        "aws_cloudwatch_event_rule",
        "events",
        json!({ "name": "orders", "state": "ENABLED" }),
    );
    let put = |trail: Trail| {
        trail.call(
            "editor",
            "events:PutRule",
            json!({ "name": "orders", "state": "DISABLED" }),
        )
    };
    let disabled =
        Trail::default().call("oncall", "events:DisableRule", json!({ "name": "orders" }));
    let blamed = [put(Trail::default()), put(disabled)]
        .map(|trail| trail.blames_for(&rule, "state", json!("DISABLED")));
    assert_eq!(blamed, ["editor", "editor?"]);
}

#[test]
fn iam_is_looked_up_in_its_one_region_and_policies_match_however_they_are_spaced() {
    let policy = |action| json!({ "Statement": [{ "Effect": "Allow", "Action": action }] });
    let state = json!({ "id": "orders:read", "role": "orders", "name": "read", "policy": policy("s3:Get*").to_string() });
    let put = |name| json!({ "roleName": "orders", "policyName": name, "policyDocument": format!("{:#}", policy("s3:*")) });
    let trail = Trail::default()
        .call("oncall", "iam:PutRolePolicy", put("read"))
        .call("tidier", "iam:PutRolePolicy", put("write"));
    let change = Some(("policy", json!(policy("s3:*").to_string())));
    let blamed = ["us-east-1", "eu-west-1"].map(|region| {
        trail.blames_in(
            region,
            &("aws_iam_role_policy", state.clone()),
            change.clone(),
        )
    });
    assert_eq!(blamed, ["oncall", "nobody"]);
}

#[test]
fn a_record_is_told_from_the_others_in_its_batch() {
    let state = json!({ "zone_id": "Z1", "name": "api", "fqdn": "api.example.com", "type": "A", "records": ["192.0.2.1"] });
    let change = |action, name, address| json!({ "action": action, "resourceRecordSet": { "name": name, "type": "A", "resourceRecords": [{ "value": address }] } });
    let batch = |changes| json!({ "hostedZoneId": "Z1", "changeBatch": { "changes": changes } });
    let edit = [
        change("DELETE", "api.example.com.", "192.0.2.1"),
        change("CREATE", "api.example.com.", "192.0.2.2"),
    ];
    let others = [
        change("UPSERT", "www.example.com.", "192.0.2.2"),
        change("DELETE", "old.example.com.", "192.0.2.1"),
    ];
    let trail = Trail::default()
        .call("oncall", "route53:ChangeResourceRecordSets", batch(edit))
        .call("tidier", "route53:ChangeResourceRecordSets", batch(others));
    let blamed =
        |change| trail.blames_in("us-east-1", &("aws_route53_record", state.clone()), change);
    assert_eq!(
        [
            blamed(Some(("records", json!(["192.0.2.2"])))),
            blamed(None)
        ],
        ["oncall", "nobody"]
    );
}

#[test]
fn only_a_call_that_deletes_the_object_itself_explains_that_it_has_gone() {
    let group = named("aws_db_parameter_group", "rds", json!({ "name": "orders" }));
    let blamed = |action| {
        let trail = Trail::default().call(
            "oncall",
            action,
            json!({ "dBParameterGroupName": "orders" }),
        );
        trail.blames_in("eu-west-1", &group, None)
    };
    assert_eq!(blamed("rds:DeleteDBParameterGroup"), "oncall");
    for other in [
        "rds:ResetDBParameterGroup",
        "rds:DeleteDBSubnetGroup",
        "elasticache:DeleteCacheParameterGroup",
    ] {
        assert_eq!(blamed(other), "nobody", "{other}");
    }
}
