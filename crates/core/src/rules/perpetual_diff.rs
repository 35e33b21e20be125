use std::collections::BTreeSet;

use driftscope_model::{Direction, Kind, Read, Value};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::compare::Status;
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
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// Each source of the blocks with its ports, as written.
fn spellings(blocks: &Value) -> BTreeSet<(Option<i64>, Option<i64>, &str)> {
    let mut spellings = BTreeSet::new();
    for block in blocks.blocks() {
        let sources = block
            .entries()
            .values()
            .filter(|value| value.is_list())
            .flat_map(Value::texts);
        let sources = sources.chain(block["self"].is_true().then_some("self"));
        spellings.extend(
            sources.map(|source| (block["from_port"].int(), block["to_port"].int(), source)),
        );
    }
    spellings
}

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    if !matches!(
        context.comparison(resource).status,
        Status::InSync | Status::Drifted
    ) || context.comparison(resource).from_plan
    {
        return Ok(Vec::new());
    }
    let (live, state) = (context.live(resource), resource.state());
    let wanted = |name: &str| match &resource.arguments()[name] {
        _ if resource.ignores(&[name]) => Value::Null,
        value if value.has_unknown() || resource.declared.is_none() => resource
            .change
            .as_ref()
            .map(|change| change.after[name].clone())
            .unwrap_or_default(),
        value => value.clone(),
    };
    let finding = |argument: &str, summary: &str| {
        let is_replaced = context
            .change(resource)
            .is_some_and(|change| change.forced_by().contains(&argument));
        let (severity, effect) = if is_replaced {
            (Severity::Error, "Every apply replaces it")
        } else {
            (Severity::Warning, "Every plan shows a change")
        };
        context
            .finding(
                &RULE,
                resource,
                argument,
                severity,
                format!("{summary}. {effect}"),
            )
            .explains(argument)
    };
    let mut findings = Vec::new();
    match resource.type_name() {
        "aws_instance" => {
            let (ids, names) = (&live["vpc_security_group_ids"], &live["group_names"]);
            let as_ids = wanted("vpc_security_group_ids");
            let in_aws = [format!("AWS has {ids}, named {names}")];
            let is_covered = |given: &Value| {
                given.items().len() == ids.items().len()
                    && given
                        .texts()
                        .all(|group| ids.has(group) || names.has(group))
            };
            // Outside a default VPC the provider reads this argument back as empty, whatever it holds.
            let as_names = wanted("security_groups");
            if !as_names.is_blank()
                && is_covered(&as_names)
                && as_names.texts().any(|group| ids.has(group))
            {
                let found = finding(
                    "security_groups",
                    "security_groups holds ids, but the provider reads it back as names or as empty",
                );
                findings.push(
                    found
                        .evidence(in_aws)
                        .advice("Rename the argument to `vpc_security_group_ids`.")
                        .remedy(Remedy::UseGroupIds),
                );
            } else if !as_ids.is_blank() && is_covered(&as_ids) && !as_ids.same(ids) {
                let found = finding(
                    "vpc_security_group_ids",
                    "vpc_security_group_ids holds names, but AWS reports ids",
                );
                findings.push(
                    found
                        .evidence(in_aws)
                        .advice("Use each group's `id` in place of its `name`.")
                        .remedy(Remedy::UseGroupIds),
                );
            } else if state["vpc_security_group_ids"].is_blank()
                && !ids.is_blank()
                && state["security_groups"].same(names)
                && (as_ids.same(ids) || resource.declared.is_none())
            {
                let found = finding(
                    "vpc_security_group_ids",
                    "AWS is right and the old provider misread it: state has the groups' names and none of their ids",
                );
                let found = found.why("In a default VPC, providers before 1.9 stored only the names. Editing state does not help, since the next refresh undoes it.");
                findings.push(found.evidence(in_aws).advice(
                    "Upgrade the AWS provider to 1.9 or later. Nothing in AWS needs to change.",
                ));
            }
        }
        "aws_route"
            if wanted("gateway_id").text().starts_with("nat-")
                && wanted("gateway_id") == live["nat_gateway_id"] =>
        {
            let found = finding(
                "gateway_id",
                "gateway_id holds a NAT gateway, which AWS reports as nat_gateway_id",
            )
            .explains("nat_gateway_id");
            findings.push(
                found
                    .advice("Use `nat_gateway_id`.")
                    .remedy(Remedy::RenameArgument {
                        from: "gateway_id",
                        to: "nat_gateway_id",
                    }),
            );
        }
        "aws_route_table" => {
            let table = context
                .reader(resource)
                .value(Kind::RouteTable, resource.id())?;
            let is_misplaced = |own: &Value| {
                route::in_table(table, &route::destination(own)).is_some_and(|found| {
                    !own["gateway_id"].is_blank() && found["nat_gateway_id"] == own["gateway_id"]
                })
            };
            if wanted("route").blocks().iter().any(is_misplaced) {
                findings.push(
                    finding("route", "a route's gateway_id holds a NAT gateway, which AWS reports as nat_gateway_id")
                        .advice("Use `nat_gateway_id`."),
                );
            }
        }
        "aws_elasticache_replication_group" | "aws_elasticache_cluster" => {
            let groups = wanted("security_group_ids");
            if groups.is_list()
                && groups.items().is_empty()
                && !live["security_group_ids"].is_blank()
            {
                findings.push(
                    finding(
                        "security_group_ids",
                        "an empty security_group_ids is planned, but never sent to AWS",
                    )
                    .advice("Give at least one group, or leave the argument out."),
                );
            }
        }
        _ => {}
    }
    for row in context
        .comparison(resource)
        .differences()
        .filter(|row| row.path.last().is_some_and(|name| name == "kms_key_id"))
    {
        let (given, actual) = (row.wanted().map_or("", Value::text), row.actual().text());
        if actual.starts_with("arn:")
            && (given.contains("alias/")
                || !given.is_empty() && actual.ends_with(&format!("/{given}")))
        {
            let found = finding(
                row.attribute(),
                "kms_key_id holds a key's id or alias, but AWS reports its ARN",
            )
            .advice("Use the key's ARN.");
            findings.push(if given.contains("alias/") {
                found.why("Whether the alias points to this key was not checked.")
            } else {
                found.remedy(Remedy::AdoptValues)
            });
        }
    }
    let reads_clock = resource.origin("tags").is_some_and(|origin| {
        origin.all().iter().any(|step| {
            ["timestamp", "plantimestamp", "uuid"]
                .iter()
                .any(|name| step.calls(name))
        })
    });
    let unknown_tags = resource.arguments()["tags"]
        .entries()
        .iter()
        .filter(|(_, value)| value.is_unknown());
    if reads_clock
        && unknown_tags
            .into_iter()
            .any(|(key, _)| !resource.ignores(&["tags", key]))
    {
        findings.push(
            finding("tags", "a tag's value comes from the clock")
                .advice("Use a stable value, or ignore that tag."),
        );
    }
    if let Some(change) = resource
        .change
        .as_ref()
        .filter(|change| change.action == Action::Update)
    {
        let is_idle = |name: &str| {
            change.changes(name)
                && !change.after[name].has_unknown()
                && context.rows(resource, name).is_empty()
        };
        let is_older_than = |fixed: &[_]| {
            !context.stack.provider_version.is_empty() && *context.stack.provider_version < *fixed
        };
        let routing = actions::attribute_of(resource.type_name());
        let forwards_to_one =
            |action: &Value| action["forward"].block()["target_group"].blocks().len() == 1;
        if resource.type_name().starts_with("aws_lb_listener")
            && is_older_than(&[5, 36])
            && is_idle(routing)
            && !change.after[routing].has_secret()
            && change.after[routing].blocks().iter().any(forwards_to_one)
        {
            findings.push(
                finding(routing, "this provider reads a forward block with one target group back as target_group_arn")
                    .advice("Use `target_group_arn` for one group, or a provider from 5.36 on."),
            );
        }
        for direction in Direction::BOTH.into_iter().filter(|direction| {
            resource.type_name() == "aws_security_group" && is_idle(direction.name())
        }) {
            let (before, after) = (
                &change.before[direction.name()],
                &change.after[direction.name()],
            );
            let atoms = |blocks| {
                let rules =
                    security_group::inline_rules(context.stack, resource.id(), direction, blocks);
                rules.known.into_iter().collect::<BTreeSet<_>>()
            };
            // Blocks that are only split or merged settle after one apply.
            if atoms(before) == atoms(after) && !spellings(after).is_subset(&spellings(before)) {
                findings.push(
                    finding(direction.name(), "AWS has these rules, but reports a source or ports in another form")
                        .advice("Name a group by its id alone, and use ports 0 with a protocol that has none."),
                );
            }
        }
        if is_older_than(&[5]) && is_idle("tags") && !change.changes("tags_all") {
            findings.push(
                finding("tags", "a tag repeats one in default_tags")
                    .advice("Remove the repeated tag, or use provider 5 or later."),
            );
        }
    }
    Ok(findings)
}
