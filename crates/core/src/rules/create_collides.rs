use driftscope_model::{By, Kind, Read, Value};
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::chain::noun;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::instance::{ADDRESSES, addresses, all_addresses};
use crate::resources::{self, route};

pub const RULE: Rule = Rule {
    code: "create-collides",
    title: "The apply creates something whose name or address is taken",
    explanation: "AWS refuses a second object with the same name, private address, Elastic IP, range, route destination, listener port \
        or rule priority. `create_before_destroy` with a fixed name always meets its own predecessor. Otherwise the holder was made by \
        hand, was left by a failed run, or is released in this same apply, in no particular order.",
    silent: "The name is unknown or new, the predecessor is destroyed first, the holder is in another VPC, or the object is being imported.",
    advice: "Give the new object a name or address of its own, or import the one that exists.",
    in_migration: InMigration::BlocksItsCreation,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// What stands in the way: the argument, the holder's id, and whether importing it would do.
type Clash = (&'static str, String, bool);

fn clash<'a>(
    context: &Context<'a>,
    resource: &'a Resource,
    change: &PlannedChange,
) -> Read<Option<Clash>> {
    let (reader, after) = (context.reader(resource), &change.after);
    let known = |name: &str| after[name].some_text();
    let first = |argument: &'static str, objects: Vec<&Value>, importable: bool| {
        let is_it = |object: &&Value| {
            !after[argument].is_blank()
                && object[argument]
                    .to_string()
                    .eq_ignore_ascii_case(&after[argument].to_string())
        };
        objects
            .into_iter()
            .find(is_it)
            .map(|object| (argument, object["id"].to_string(), importable))
    };
    let kind = resources::type_named(resource.type_name()).map(|known| known.kind);
    Ok(match (resource.type_name(), kind) {
        ("aws_security_group", _) if known("name").is_some() => match known("vpc_id") {
            Some(vpc) => first("name", reader.find(Kind::Group, By::Vpc, vpc)?, true),
            None if resource.sets("vpc_id") || resource.declared.is_none() => None,
            None => match reader
                .all(Kind::Vpc)?
                .into_iter()
                .find(|vpc| vpc["is_default"].is_true())
            {
                Some(vpc) => first(
                    "name",
                    reader.find(Kind::Group, By::Vpc, vpc["id"].text())?,
                    true,
                ),
                None => None,
            },
        },
        ("aws_lb", _) => {
            let wanted: Vec<_> = after["subnet_mapping"]
                .blocks()
                .iter()
                .filter_map(|mapping| mapping["allocation_id"].some_text())
                .collect();
            let addresses = driftscope_model::inventory::all_of(
                wanted
                    .into_iter()
                    .map(|id| reader.value(Kind::ElasticIp, id)),
            )?;
            let held = addresses
                .iter()
                .any(|address| !address["association_id"].is_blank())
                && change.action == Action::CreateThenDelete;
            first("name", reader.all(Kind::Balancer)?, true)
                .or_else(|| held.then(|| ("subnet_mapping", resource.id().to_owned(), false)))
        }
        (
            "aws_lb_target_group"
            | "aws_launch_template"
            | "aws_elasticache_subnet_group"
            | "aws_elasticache_parameter_group",
            Some(kind),
        ) if known("name").is_some() => first("name", reader.all(kind)?, true),
        ("aws_elasticache_cluster", Some(kind)) => first("cluster_id", reader.all(kind)?, true),
        ("aws_elasticache_replication_group", Some(kind)) => {
            first("replication_group_id", reader.all(kind)?, true)
        }
        ("aws_instance", _) if change.action == Action::CreateThenDelete => {
            let interface = ["network_interface", "primary_network_interface"]
                .into_iter()
                .find(|name| {
                    resource.sets(name)
                        && after[*name].block()["network_interface_id"]
                            == change.before[*name].block()["network_interface_id"]
                });
            let is_held = |wanted: &str| all_addresses(&change.before).any(|old| old == wanted);
            let address = ADDRESSES
                .into_iter()
                .find(|name| !change.changes("subnet_id") && addresses(&after[*name]).any(is_held));
            address
                .or(interface)
                .map(|argument| (argument, resource.id().to_owned(), false))
        }
        ("aws_subnet", _) => {
            match known("vpc_id")
                .zip(known("cidr_block").and_then(|range| range.parse::<ipnet::IpNet>().ok()))
            {
                Some((vpc, range)) => {
                    let overlaps = |subnet: &&Value| {
                        subnet["cidr_block"]
                            .text()
                            .parse::<ipnet::IpNet>()
                            .is_ok_and(|other| other.contains(&range) || range.contains(&other))
                    };
                    let mut others = reader
                        .find(Kind::Subnet, By::Vpc, vpc)?
                        .into_iter()
                        .filter(overlaps);
                    let is_own = |subnet: &Value| {
                        subnet["id"].text() == resource.id()
                            && change.action == Action::DeleteThenCreate
                    };
                    others.find(|subnet| !is_own(subnet)).map(|subnet| {
                        (
                            "cidr_block",
                            subnet["id"].to_string(),
                            subnet["cidr_block"] == after["cidr_block"],
                        )
                    })
                }
                None => None,
            }
        }
        ("aws_route", _) if change.action == Action::Create => match known("route_table_id") {
            Some(table) => route::in_table(
                reader.value(Kind::RouteTable, table)?,
                &route::destination(after),
            )
            .map(|_| {
                let owner = context.stack.of_type("aws_route").find(|other| {
                    other.state()["route_table_id"].text() == table
                        && route::destination(other.state()) == route::destination(after)
                });
                (
                    "destination_cidr_block",
                    owner.map_or_else(
                        || format!("{table}_{}", route::destination(after)),
                        |owner| owner.id().to_owned(),
                    ),
                    true,
                )
            }),
            None => None,
        },
        ("aws_lb_listener", _) => known("load_balancer_arn")
            .map(|arn| reader.list(Kind::Listeners, arn))
            .transpose()?
            .and_then(|all| first("port", all.iter().collect(), true)),
        ("aws_lb_listener_rule", _) if after["priority"].int().is_some() => {
            let is_twin = |other: &&Resource| {
                let same = |name: &str| other.arguments()[name] == resource.arguments()[name];
                other.label < resource.label
                    && other.declared.is_some()
                    && context.action(other).writes()
                    && same("priority")
                    && same("listener_arn")
            };
            let rules = known("listener_arn")
                .map(|arn| reader.list(Kind::ListenerRules, arn))
                .transpose()?
                .unwrap_or_default();
            let twin = context
                .stack
                .of_type(resource.type_name())
                .find(is_twin)
                .map(|twin| ("priority", twin.label.clone(), false));
            first("priority", rules.iter().collect(), false).or(twin)
        }
        _ => None,
    })
}

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let takes_slot = |change: &&PlannedChange| {
        change.action.creates()
            || resource.type_name() == "aws_lb_listener_rule" && change.changes("priority")
    };
    let Some(change) = context
        .change(resource)
        .filter(takes_slot)
        .filter(|change| change.importing.is_none())
    else {
        return Ok(Vec::new());
    };
    if crate::compare::check_account(&context.reader(resource), resource).is_err() {
        return Ok(Vec::new());
    }
    let Some((argument, id, importable)) = clash(context, resource, change)? else {
        return Ok(Vec::new());
    };
    let holder = context
        .stack
        .of_type(resource.type_name())
        .find(|other| other.id() == id || other.label == id);
    let value = match argument {
        "subnet_mapping" => "Elastic IP".to_owned(),
        _ if change.after[argument].is_list() => argument.to_owned(),
        _ => format!("{argument} {}", change.after[argument]),
    };
    let finding = |severity, summary: String| {
        context
            .finding(&RULE, resource, argument, severity, summary)
            .evidence([format!("taken by {id}")])
            .explains("")
    };
    Ok(vec![match holder {
        Some(own) if own.label == resource.label && change.action != Action::CreateThenDelete => {
            return Ok(Vec::new());
        }
        Some(own) if own.label == resource.label => {
            let summary = format!(
                "the new {} is created while the old one still has the {value}, so the apply fails",
                noun(resource)
            );
            finding(Severity::Error, summary)
                .why("It is replaced with create_before_destroy.")
                .advice("Use `name_prefix` or a new value, or avoid the replacement.")
        }
        Some(other)
            if context.change(other).is_some_and(|leaving| {
                leaving.action == Action::Delete
                    || leaving.action != Action::Create && leaving.changes(argument)
            }) =>
        {
            let summary = format!(
                "{} gives up the {value} in this same apply, in no particular order, so the apply may fail",
                other.label
            );
            finding(Severity::Warning, summary)
                .advice("Move the object with a `moved` block, or make the change in two applies.")
                .caused_by(Some(other))
        }
        Some(other) => finding(
            Severity::Error,
            format!("{} has the {value} too, so the apply fails", other.label),
        ),
        None => finding(
            Severity::Error,
            format!("the {value} is taken by {id}, which is not in this state, so the apply fails"),
        )
        .remedy(importable.then(|| Remedy::Import(id.clone()))),
    }])
}
