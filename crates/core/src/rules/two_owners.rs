use driftscope_model::text::listed;
use driftscope_model::{Read, Value};
use driftscope_terraform::Resource;

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::{route, security_group};

pub const RULE: Rule = Rule {
    code: "two-owners",
    title: "Inline blocks and standalone resources own the same collection",
    explanation: "An inline argument claims the whole collection: a group's rules, a table's routes, an instance's disks, volume tags or \
        groups, a replication group's members. It removes what a standalone resource added, and that resource adds it again, so access or \
        routes vanish on every other apply.",
    silent: "The two cover different directions; the inline argument is only in state or is ignored; or the two agree.",
    advice: "Give the collection one owner: make every member standalone and import the existing ones, or ignore the inline argument.",
    in_migration: InMigration::Blocks,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// The standalone resources of these types whose `field` is the parent, and of which `test` holds.
fn rivals<'a>(
    context: &Context<'a>,
    kinds: &[&str],
    field: &str,
    parent: (&Resource, &str),
    test: impl Fn(&Resource, &Value) -> bool,
) -> Vec<&'a Resource> {
    let names_parent = |rival: &Resource| {
        let value = &rival.arguments()[field];
        !parent.1.is_empty() && value.text() == parent.1
            || context
                .stack
                .awaited(value)
                .is_some_and(|awaited| awaited.label == parent.0.label)
    };
    kinds
        .iter()
        .flat_map(|kind| context.stack.of_type(kind))
        .filter(|rival| names_parent(rival) && test(rival, rival.arguments()))
        .collect()
}

fn check(context: &Context, owner: &Resource) -> Read<Vec<Finding>> {
    let (parent, inline) = ((owner, owner.id()), owner.arguments());
    let mut findings = Vec::new();
    let mut contest = |argument: &str, effect: &str, find: &dyn Fn() -> Vec<String>| {
        let rivals = if owner.sets(argument) && !owner.ignores(&[argument]) {
            find()
        } else {
            Vec::new()
        };
        if !rivals.is_empty() {
            let finding = context.finding(
                &RULE,
                owner,
                argument,
                Severity::Error,
                format!(
                    "its inline {argument} and {} undo each other",
                    listed(&rivals)
                ),
            );
            let places = rivals
                .iter()
                .filter_map(|rival| context.stack.place_of(context.stack.resource(rival)?, ""))
                .map(|place| context.quote(&place));
            findings.push(
                finding
                    .why(effect)
                    .evidence(places.take(3))
                    .explains(argument)
                    .remedy(Remedy::IgnoreChanges(vec![argument.to_owned()])),
            );
        }
    };
    let labels = |rivals: Vec<&Resource>| {
        rivals
            .into_iter()
            .map(|rival| rival.label.clone())
            .collect::<Vec<_>>()
    };
    let attachments = |test: &dyn Fn(&Value) -> bool| {
        labels(rivals(
            context,
            &["aws_volume_attachment"],
            "instance_id",
            parent,
            |_, attachment| test(attachment),
        ))
    };
    let group_attachments = |interface: &str, argument: &str| {
        let is_extra = |_: &Resource, attachment: &Value| {
            !inline[argument].has(attachment["security_group_id"].text())
                && !inline[argument].has_unknown()
        };
        labels(rivals(
            context,
            &["aws_network_interface_sg_attachment"],
            "network_interface_id",
            (owner, interface),
            is_extra,
        ))
    };
    const GROUP_LOST: &str =
        "One apply detaches the attached group, and the next attaches it again.";
    match owner.type_name() {
        "aws_security_group" | "aws_default_security_group" => {
            for name in ["ingress", "egress"] {
                let find = || {
                    let kinds = if context.claims.has_some(owner.id(), name, context.index)
                        || owner.stored.is_none()
                    {
                        &security_group::RULE_TYPES[..]
                    } else {
                        &[]
                    };
                    labels(rivals(
                        context,
                        kinds,
                        "security_group_id",
                        parent,
                        |rule, _| security_group::direction_of(rule).name() == name,
                    ))
                };
                contest(
                    name,
                    "One apply revokes the standalone rule, and the next adds it again.",
                    &find,
                );
            }
        }
        "aws_route_table" | "aws_default_route_table" => {
            let is_extra = |_: &Resource, wanted: &Value| {
                inline["route"]
                    .blocks()
                    .iter()
                    .all(|own| route::destination(own) != route::destination(wanted))
            };
            contest(
                "route",
                "One apply deletes the standalone route, and the next adds it again.",
                &|| {
                    labels(rivals(
                        context,
                        &["aws_route"],
                        "route_table_id",
                        parent,
                        is_extra,
                    ))
                },
            );
        }
        "aws_instance" => {
            let has_other_tags = |attachment: &Value| {
                let volume = context
                    .stack
                    .owner_of(attachment["volume_id"].text())
                    .map(|volume| &volume.arguments()["tags"]);
                volume.is_some_and(|tags| {
                    !tags.has_unknown()
                        && !inline["volume_tags"].has_unknown()
                        && !tags.same(&inline["volume_tags"])
                })
            };
            contest(
                "volume_tags",
                "`volume_tags` covers every attached volume, so their tags alternate.",
                &|| attachments(&has_other_tags),
            );
            contest(
                "ebs_block_device",
                "The attached volume counts as an extra block, so every apply replaces the instance.",
                &|| attachments(&|_| true),
            );
            let interface = owner.state()["primary_network_interface_id"].text();
            contest("vpc_security_group_ids", GROUP_LOST, &|| {
                group_attachments(interface, "vpc_security_group_ids")
            });
        }
        "aws_network_interface" => contest("security_groups", GROUP_LOST, &|| {
            group_attachments(owner.id(), "security_groups")
        }),
        "aws_elasticache_replication_group" => {
            let is_short = inline["num_cache_clusters"].int()
                < context.live(owner)["num_cache_clusters"].int();
            let find = || {
                labels(rivals(
                    context,
                    &["aws_elasticache_cluster"],
                    "replication_group_id",
                    parent,
                    |_, _| is_short,
                ))
            };
            contest(
                "num_cache_clusters",
                "One apply removes a node, and the next adds it again.",
                &find,
            );
        }
        _ => {}
    }
    Ok(findings)
}
