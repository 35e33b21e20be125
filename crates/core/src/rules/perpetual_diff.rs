use std::collections::BTreeSet;

use driftscope_model::{Direction, Kind, Read, Value};
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::compare::{Source, Status};
use crate::resources::{actions, route, security_group};

pub const RULE: Rule = Rule {
    code: "perpetual-diff",
    title: "The same value is spelled two ways, so the plan never settles",
    explanation: "AWS has what the code means, but gives it back in another form: group ids for names or names for ids, a NAT gateway in \
        its own field, a key's ARN for its id or alias, a rule's source without its account, or, before provider 5.36, one target group \
        without its `forward` block. Every plan shows the change again, and some replace the resource each time. The same goes for an \
        empty list of cache groups, which is never sent; for tags that read the clock or, before provider 5, repeat a default tag; and \
        for state from providers before 1.9, which misread the groups of an instance in a default VPC.",
    silent: "AWS really has something else, which is ordinary drift; or an edit, such as splitting a block, settles after one apply.",
    advice: "Write the value the way AWS reports it.",
    in_migration: InMigration::NeedsEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[
        Case {
            on: INSTANCES,
            check: ids_where_names_go,
        },
        Case {
            on: INSTANCES,
            check: names_where_ids_go,
        },
        Case {
            on: INSTANCES,
            check: groups_misread_by_old_provider,
        },
        Case {
            on: Types::Only(&["aws_route"]),
            check: nat_gateway_as_gateway,
        },
        Case {
            on: Types::Only(&["aws_route_table"]),
            check: inline_nat_gateway_as_gateway,
        },
        Case {
            on: Types::Only(&[
                "aws_elasticache_replication_group",
                "aws_elasticache_cluster",
            ]),
            check: empty_cache_groups,
        },
        Case {
            on: Types::Any,
            check: key_without_arn,
        },
        Case {
            on: Types::Any,
            check: tag_reads_the_clock,
        },
        Case {
            on: Types::Only(&["aws_lb_listener", "aws_lb_listener_rule"]),
            check: forward_to_one_group,
        },
        Case {
            on: Types::Only(&["aws_security_group"]),
            check: rules_respelled,
        },
        Case {
            on: Types::Any,
            check: tag_repeats_default,
        },
    ],
};

const INSTANCES: Types = Types::Only(&["aws_instance"]);

/// Outside a default VPC the provider reads `security_groups` back as empty, whatever it holds.
fn ids_where_names_go(context: &Context, instance: &Resource) -> Read<Vec<Finding>> {
    if !gives_ids_as_names(context, instance) {
        return Ok(Vec::new());
    }
    let summary = "security_groups holds ids, but the provider reads it back as names or as empty";
    let found = finding(context, instance, "security_groups", summary)
        .evidence([live_groups(context, instance)])
        .advice("Rename the argument to `vpc_security_group_ids`.")
        .remedy(Remedy::UseGroupIds);
    Ok(vec![found])
}

fn names_where_ids_go(context: &Context, instance: &Resource) -> Read<Vec<Finding>> {
    if gives_ids_as_names(context, instance) || !gives_names_as_ids(context, instance) {
        return Ok(Vec::new());
    }
    let summary = "vpc_security_group_ids holds names, but AWS reports ids";
    let found = finding(context, instance, "vpc_security_group_ids", summary)
        .evidence([live_groups(context, instance)])
        .advice("Use each group's `id` in place of its `name`.")
        .remedy(Remedy::UseGroupIds);
    Ok(vec![found])
}

fn groups_misread_by_old_provider(context: &Context, instance: &Resource) -> Read<Vec<Finding>> {
    let live = context.live(instance);
    let ids = &live["vpc_security_group_ids"];
    let stores_only_names = instance.state()["vpc_security_group_ids"].is_blank()
        && !ids.is_blank()
        && instance.state()["security_groups"].same(&live["group_names"]);
    if !was_read(context, instance) || !stores_only_names {
        return Ok(Vec::new());
    }
    let aws_is_right = wanted(context, instance, "vpc_security_group_ids").same(ids)
        || instance.declared.is_none();
    if !aws_is_right
        || gives_ids_as_names(context, instance)
        || gives_names_as_ids(context, instance)
    {
        return Ok(Vec::new());
    }
    let summary = "AWS is right and the old provider misread it: state has the groups' names and none of their ids";
    let found = finding(context, instance, "vpc_security_group_ids", summary)
        .why("In a default VPC, providers before 1.9 stored only the names. Editing state does not help, since the next refresh undoes it.")
        .evidence([live_groups(context, instance)])
        .advice("Upgrade the AWS provider to 1.9 or later. Nothing in AWS needs to change.");
    Ok(vec![found])
}

fn nat_gateway_as_gateway(context: &Context, route: &Resource) -> Read<Vec<Finding>> {
    let gateway = wanted(context, route, "gateway_id");
    if !gateway.text().starts_with("nat-") || *gateway != context.live(route)["nat_gateway_id"] {
        return Ok(Vec::new());
    }
    let summary = "gateway_id holds a NAT gateway, which AWS reports as nat_gateway_id";
    let found = finding(context, route, "gateway_id", summary)
        .explains("nat_gateway_id")
        .advice("Use `nat_gateway_id`.")
        .remedy(Remedy::RenameArgument {
            from: "gateway_id",
            to: "nat_gateway_id",
        });
    Ok(vec![found])
}

fn inline_nat_gateway_as_gateway(context: &Context, table: &Resource) -> Read<Vec<Finding>> {
    let routes = wanted(context, table, "route").blocks();
    if routes.is_empty() {
        return Ok(Vec::new());
    }
    let live = context.reader(table).value(Kind::RouteTable, table.id())?;
    let is_misplaced = |own: &Value| {
        !own["gateway_id"].is_blank()
            && route::in_table(live, &route::destination(own))
                .is_some_and(|found| found["nat_gateway_id"] == own["gateway_id"])
    };
    if !routes.iter().any(is_misplaced) {
        return Ok(Vec::new());
    }
    let summary = "a route's gateway_id holds a NAT gateway, which AWS reports as nat_gateway_id";
    let found = finding(context, table, "route", summary).advice("Use `nat_gateway_id`.");
    Ok(vec![found])
}

fn empty_cache_groups(context: &Context, cache: &Resource) -> Read<Vec<Finding>> {
    let groups = wanted(context, cache, "security_group_ids");
    let is_empty_list = groups.is_list() && groups.items().is_empty();
    if !is_empty_list || context.live(cache)["security_group_ids"].is_blank() {
        return Ok(Vec::new());
    }
    let summary = "an empty security_group_ids is planned, but never sent to AWS";
    let found = finding(context, cache, "security_group_ids", summary)
        .advice("Give at least one group, or leave the argument out.");
    Ok(vec![found])
}

fn key_without_arn(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    if !was_read(context, resource) {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    for row in context.comparison(resource).differences() {
        let actual = row.actual().text();
        let is_key = row.path.last().is_some_and(|name| name == "kms_key_id");
        if !is_key || !actual.starts_with("arn:") {
            continue;
        }
        let given = row.wanted().map_or("", Value::text);
        let summary = "kms_key_id holds a key's id or alias, but AWS reports its ARN";
        let found =
            finding(context, resource, row.attribute(), summary).advice("Use the key's ARN.");
        if given.contains("alias/") {
            findings.push(found.why("Whether the alias points to this key was not checked."));
        } else if !given.is_empty() && actual.ends_with(&format!("/{given}")) {
            findings.push(found.remedy(Remedy::AdoptValues));
        }
    }
    Ok(findings)
}

fn tag_reads_the_clock(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    const NEVER_THE_SAME: [&str; 3] = ["timestamp", "plantimestamp", "uuid"];
    let Some(origin) = resource.origin("tags") else {
        return Ok(Vec::new());
    };
    let reads_clock = origin
        .all()
        .iter()
        .any(|step| NEVER_THE_SAME.iter().any(|name| step.calls(name)));
    let has_unknown_tag = resource.arguments()["tags"]
        .entries()
        .iter()
        .any(|(key, value)| value.is_unknown() && !resource.ignores(&["tags", key]));
    if !reads_clock || !has_unknown_tag || !was_read(context, resource) {
        return Ok(Vec::new());
    }
    let found = finding(
        context,
        resource,
        "tags",
        "a tag's value comes from the clock",
    )
    .advice("Use a stable value, or ignore that tag.");
    Ok(vec![found])
}

fn forward_to_one_group(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let argument = actions::attribute_of(resource.type_name());
    let Some(change) = idle_update(context, resource, argument) else {
        return Ok(Vec::new());
    };
    let planned = &change.after[argument];
    let forwards_to_one =
        |action: &Value| action["forward"].block()["target_group"].blocks().len() == 1;
    if !provider_is_before(context, &[5, 36])
        || planned.has_secret()
        || !planned.blocks().iter().any(forwards_to_one)
    {
        return Ok(Vec::new());
    }
    let summary =
        "this provider reads a forward block with one target group back as target_group_arn";
    let found = finding(context, resource, argument, summary)
        .advice("Use `target_group_arn` for one group, or a provider from 5.36 on.");
    Ok(vec![found])
}

fn rules_respelled(context: &Context, group: &Resource) -> Read<Vec<Finding>> {
    let mut findings = Vec::new();
    for direction in Direction::BOTH {
        let Some(change) = idle_update(context, group, direction.name()) else {
            continue;
        };
        let before = &change.before[direction.name()];
        let after = &change.after[direction.name()];
        let rules = |blocks| {
            let rules = security_group::inline_rules(context.stack, group.id(), direction, blocks);
            BTreeSet::from_iter(rules.known)
        };
        // Blocks that are only split or merged settle after one apply.
        if rules(before) == rules(after) && !spellings(after).is_subset(&spellings(before)) {
            let summary = "AWS has these rules, but reports a source or ports in another form";
            let advice =
                "Name a group by its id alone, and use ports 0 with a protocol that has none.";
            findings.push(finding(context, group, direction.name(), summary).advice(advice));
        }
    }
    Ok(findings)
}

fn tag_repeats_default(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = idle_update(context, resource, "tags") else {
        return Ok(Vec::new());
    };
    if !provider_is_before(context, &[5]) || change.changes("tags_all") {
        return Ok(Vec::new());
    }
    let found = finding(
        context,
        resource,
        "tags",
        "a tag repeats one in default_tags",
    )
    .advice("Remove the repeated tag, or use provider 5 or later.");
    Ok(vec![found])
}

fn finding(context: &Context, resource: &Resource, argument: &str, summary: &str) -> Finding {
    let is_replaced = context
        .change(resource)
        .is_some_and(|change| change.forced_by().contains(&argument));
    let (severity, effect) = if is_replaced {
        (Severity::Error, "Every apply replaces it")
    } else {
        (Severity::Warning, "Every plan shows a change")
    };
    let summary = format!("{summary}. {effect}");
    context
        .finding(&RULE, resource, argument, severity, summary)
        .explains(argument)
}

/// Only a read of AWS itself can tell another spelling from another value.
fn was_read(context: &Context, resource: &Resource) -> bool {
    let comparison = context.comparison(resource);
    matches!(comparison.status, Status::InSync | Status::Drifted)
        && comparison.source != Source::Plan
}

/// The argument as the code has it, or else the plan. Null if it is ignored, or there is no read to hold it against.
fn wanted<'a>(context: &Context, resource: &'a Resource, argument: &str) -> &'a Value {
    if !was_read(context, resource) || resource.ignores(&[argument]) {
        return &Value::Null;
    }
    let written = &resource.arguments()[argument];
    if resource.declared.is_some() && !written.has_unknown() {
        return written;
    }
    resource
        .change
        .as_ref()
        .map_or(&Value::Null, |change| &change.after[argument])
}

/// The plan's update, if it changes this argument to what AWS has already.
fn idle_update<'a>(
    context: &Context,
    resource: &'a Resource,
    argument: &str,
) -> Option<&'a PlannedChange> {
    let change = resource.change.as_ref()?;
    let is_idle = was_read(context, resource)
        && change.action == Action::Update
        && change.changes(argument)
        && !change.after[argument].has_unknown()
        && context.rows(resource, argument).is_empty();
    is_idle.then_some(change)
}

fn provider_is_before(context: &Context, version: &[u64]) -> bool {
    let locked = context.stack.provider_version.as_slice();
    !locked.is_empty() && locked < version
}

fn gives_ids_as_names(context: &Context, instance: &Resource) -> bool {
    let given = wanted(context, instance, "security_groups");
    let live = context.live(instance);
    are_its_groups(given, live)
        && given
            .texts()
            .any(|group| live["vpc_security_group_ids"].has(group))
}

fn gives_names_as_ids(context: &Context, instance: &Resource) -> bool {
    let given = wanted(context, instance, "vpc_security_group_ids");
    let live = context.live(instance);
    are_its_groups(given, live) && !given.same(&live["vpc_security_group_ids"])
}

/// Whether these ids or names stand for just the groups that the instance has.
fn are_its_groups(given: &Value, instance: &Value) -> bool {
    let ids = &instance["vpc_security_group_ids"];
    !given.is_blank()
        && given.items().len() == ids.items().len()
        && given
            .texts()
            .all(|group| ids.has(group) || instance["group_names"].has(group))
}

fn live_groups(context: &Context, instance: &Resource) -> String {
    let live = context.live(instance);
    format!(
        "AWS has {}, named {}",
        live["vpc_security_group_ids"], live["group_names"]
    )
}

/// Each source of the blocks with its ports, as written.
fn spellings(blocks: &Value) -> BTreeSet<(Option<i64>, Option<i64>, &str)> {
    let mut spellings = BTreeSet::new();
    for block in blocks.blocks() {
        let spelling = |source| (block["from_port"].int(), block["to_port"].int(), source);
        for sources in block.entries().values().filter(|value| value.is_list()) {
            spellings.extend(sources.texts().map(spelling));
        }
        if block["self"].is_true() {
            spellings.insert(spelling("self"));
        }
    }
    spellings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::{Scenario, value};

    fn instance(argument: &str, stored_ids: &[&str], stored_names: &[&str]) -> Scenario {
        Scenario::new(&format!(r#"resource "aws_instance" "a" {{ {argument} }}"#))
            .stored("aws_instance.a", json!({ "id": "i-1", "vpc_security_group_ids": stored_ids, "security_groups": stored_names }))
            .aws(Kind::Instance, json!({ "id": "i-1", "vpc_id": "vpc-1", "vpc_security_group_ids": ["sg-1"], "group_names": ["web"] }))
    }

    #[test]
    fn fires_on_ids_where_names_go() {
        let finding = instance(r#"security_groups = ["sg-1"]"#, &["sg-1"], &[])
            .fires(&RULE, "aws_instance.a");
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.starts_with("security_groups holds ids"));
        assert_eq!(finding.remedies, [Remedy::UseGroupIds]);
    }

    #[test]
    fn is_silent_on_the_id_of_a_group_that_is_not_attached() {
        instance(r#"security_groups = ["sg-2"]"#, &["sg-1"], &[]).is_silent(&RULE);
    }

    #[test]
    fn fires_on_names_where_ids_go() {
        let finding = instance(r#"vpc_security_group_ids = ["web"]"#, &["sg-1"], &[])
            .fires(&RULE, "aws_instance.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("holds names"));
        assert_eq!(finding.remedies, [Remedy::UseGroupIds]);
    }

    #[test]
    fn is_silent_on_the_name_of_a_group_that_is_not_attached() {
        instance(r#"vpc_security_group_ids = ["db"]"#, &["sg-1"], &[]).is_silent(&RULE);
    }

    #[test]
    fn fires_on_state_with_names_and_no_ids() {
        let finding = instance(r#"vpc_security_group_ids = ["sg-1"]"#, &[], &["web"])
            .fires(&RULE, "aws_instance.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("the old provider misread it"));
    }

    #[test]
    fn is_silent_on_state_with_both_names_and_ids() {
        instance(r#"vpc_security_group_ids = ["sg-1"]"#, &["sg-1"], &["web"]).is_silent(&RULE);
    }

    fn through(nat_gateway: &str) -> serde_json::Value {
        json!({ "id": "rtb-1", "routes": [{ "destination_cidr_block": "0.0.0.0/0", "nat_gateway_id": nat_gateway }] })
    }

    fn standalone_route() -> Scenario {
        let hcl = r#"resource "aws_route" "a" {
            route_table_id         = "rtb-1"
            destination_cidr_block = "0.0.0.0/0"
            gateway_id             = "nat-1"
        }"#;
        Scenario::new(hcl).stored("aws_route.a", json!({ "id": "r-1" }))
    }

    #[test]
    fn fires_on_a_nat_gateway_as_gateway() {
        let finding = standalone_route()
            .aws(Kind::RouteTable, through("nat-1"))
            .fires(&RULE, "aws_route.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.remedies,
            [Remedy::RenameArgument {
                from: "gateway_id",
                to: "nat_gateway_id"
            }]
        );
    }

    #[test]
    fn is_silent_on_a_route_through_another_nat_gateway() {
        standalone_route()
            .aws(Kind::RouteTable, through("nat-2"))
            .is_silent(&RULE);
    }

    fn inline_route() -> Scenario {
        let hcl = r#"resource "aws_route_table" "a" {
            route {
                cidr_block = "0.0.0.0/0"
                gateway_id = "nat-1"
            }
        }"#;
        Scenario::new(hcl).stored("aws_route_table.a", json!({ "id": "rtb-1" }))
    }

    #[test]
    fn fires_on_an_inline_nat_gateway_as_gateway() {
        let finding = inline_route()
            .aws(Kind::RouteTable, through("nat-1"))
            .fires(&RULE, "aws_route_table.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.starts_with("a route's gateway_id holds"));
    }

    #[test]
    fn is_silent_on_an_inline_route_through_another_nat_gateway() {
        inline_route()
            .aws(Kind::RouteTable, through("nat-2"))
            .is_silent(&RULE);
    }

    fn cache(argument: &str) -> Scenario {
        Scenario::new(&format!(r#"resource "aws_elasticache_cluster" "a" {{ {argument} }}"#))
            .applied("aws_elasticache_cluster.a", json!({ "id": "pages", "arn": "arn:pages", "status": "available", "security_group_ids": ["sg-1"] }))
    }

    #[test]
    fn fires_on_an_empty_list_of_cache_groups() {
        let finding = cache("security_group_ids = []").fires(&RULE, "aws_elasticache_cluster.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("never sent to AWS"));
    }

    #[test]
    fn is_silent_on_cache_groups_that_are_left_out() {
        cache("").is_silent(&RULE);
    }

    fn volume_with_key(key: &str) -> Scenario {
        Scenario::new(&format!(
            r#"resource "aws_ebs_volume" "a" {{ kms_key_id = "{key}" }}"#
        ))
        .applied(
            "aws_ebs_volume.a",
            json!({ "id": "vol-1", "kms_key_id": "arn:aws:kms:us-east-1:123456789012:key/k1" }),
        )
    }

    #[test]
    fn fires_on_the_id_of_a_key() {
        let finding = volume_with_key("k1").fires(&RULE, "aws_ebs_volume.a");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.remedies, [Remedy::AdoptValues]);
    }

    #[test]
    fn offers_no_edit_for_the_alias_of_a_key() {
        let finding = volume_with_key("alias/disks").fires(&RULE, "aws_ebs_volume.a");
        assert!(finding.why[0].contains("was not checked"));
        assert_eq!(finding.remedies, []);
    }

    #[test]
    fn is_silent_on_the_id_of_another_key() {
        volume_with_key("k2").is_silent(&RULE);
    }

    fn stamped_subnet() -> Scenario {
        let hcl = r#"resource "aws_subnet" "a" {
            tags = { Made = timestamp() }
            lifecycle { ignore_changes = [] }
        }"#;
        Scenario::new(hcl).applied(
            "aws_subnet.a",
            json!({ "id": "subnet-1", "tags": { "Made": "2025" } }),
        )
    }

    #[test]
    fn fires_on_a_tag_that_reads_the_clock() {
        let finding = stamped_subnet().fires(&RULE, "aws_subnet.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("comes from the clock"));
    }

    #[test]
    fn is_silent_on_an_ignored_tag_that_reads_the_clock() {
        stamped_subnet()
            .edit("[]", r#"[tags["Made"]]"#)
            .is_silent(&RULE);
    }

    fn forward_block() -> Scenario {
        let hcl = r#"resource "aws_lb_listener" "a" {
            load_balancer_arn = "lb"
            default_action {
                type = "forward"
                forward {
                    target_group { arn = "blue" }
                }
            }
        }"#;
        let listener = json!({ "id": "listener", "default_action": [{ "type": "forward", "target_group_arn": "blue" }] });
        Scenario::new(hcl)
            .aws_at(Kind::Listeners, "lb", json!([listener]))
            .stored("aws_lb_listener.a", listener)
            .planned("aws_lb_listener.a", Action::Update)
    }

    #[test]
    fn fires_on_a_forward_block_with_one_group() {
        let finding = forward_block()
            .provider("5.35.0")
            .fires(&RULE, "aws_lb_listener.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("back as target_group_arn"));
    }

    #[test]
    fn is_silent_on_a_forward_block_that_the_provider_keeps() {
        forward_block().provider("5.36.0").is_silent(&RULE);
    }

    fn group_admitting(source: &str) -> Scenario {
        let hcl = format!(
            r#"resource "aws_security_group" "a" {{
                ingress = [{{ protocol = "tcp", from_port = 22, to_port = 22, security_groups = ["{source}"] }},
                           {{ protocol = "tcp", from_port = 22, to_port = 22, security_groups = ["sg-3"] }}]
            }}"#
        );
        let block = json!({ "protocol": "tcp", "from_port": 22, "to_port": 22, "security_groups": ["sg-2", "sg-3"] });
        Scenario::new(&hcl)
            .applied(
                "aws_security_group.a",
                json!({ "id": "sg-1", "ingress": [block] }),
            )
            .admits("sg-1", 22, "sg-2")
            .admits("sg-1", 22, "sg-3")
            .planned("aws_security_group.a", Action::Update)
    }

    #[test]
    fn fires_on_a_source_with_its_account() {
        let finding = group_admitting("123456789012/sg-2").fires(&RULE, "aws_security_group.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("in another form"));
    }

    #[test]
    fn is_silent_on_a_block_that_is_only_split() {
        group_admitting("sg-2").is_silent(&RULE);
    }

    fn repeated_tag() -> Scenario {
        let hcl = r#"
            provider "aws" {
                default_tags { tags = { Team = "web" } }
            }
            resource "aws_subnet" "a" { tags = { Team = "web" } }"#;
        Scenario::new(hcl)
            .applied(
                "aws_subnet.a",
                json!({ "id": "subnet-1", "tags_all": { "Team": "web" } }),
            )
            .planned_with("aws_subnet.a", Action::Update, |change| {
                change.before.set("tags", value(json!({})))
            })
    }

    #[test]
    fn fires_on_a_tag_that_repeats_a_default() {
        let finding = repeated_tag()
            .provider("4.67.0")
            .fires(&RULE, "aws_subnet.a");
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.summary.contains("repeats one in default_tags"));
    }

    #[test]
    fn is_silent_on_a_repeated_tag_from_provider_5_on() {
        repeated_tag().provider("5.0.0").is_silent(&RULE);
    }
}
