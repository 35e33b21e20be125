use driftscope_model::text::listed;
use driftscope_model::{By, Kind, Read};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types, chain};
use crate::compare::Status;
use crate::resources::network_interface_sg_attachment::TYPE as ATTACHMENT;
use crate::resources::security_group;
use crate::topology::graph::{owner_of, route_name};
use crate::topology::{self, holders};

pub const RULE: Rule = Rule {
    code: "delete-blocked",
    title: "The apply deletes something that is still in use",
    explanation: "AWS refuses to delete a security group, target group, parameter group, subnet group, subnet or VPC while something uses \
        it. Terraform deletes before it updates what depends on the object, so it retries for many minutes and then fails. A group's \
        standalone rules are deleted first, which leaves its holders on a group that lets nothing in. A volume that is mounted may \
        likewise never detach.",
    silent: "Nothing uses the object; its users are destroyed first; or it is replaced with `create_before_destroy` and every user is updated.",
    advice: "Move its users off first; `driftscope migrate` does that without downtime. `create_before_destroy` alone is not enough.",
    in_migration: InMigration::BlocksUnlessRouted,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// Something live that uses the doomed object, and the resource that manages it.
struct User<'a> {
    what: String,
    owner: Option<(usize, &'a Resource)>,
    /// Lambda lets go by itself, slowly.
    slow: bool,
}

fn lets_go(context: &Context, doomed: &Resource, user: &User) -> bool {
    let Some((_, owner)) = user.owner.filter(|(stack, _)| *stack == context.index) else {
        return false;
    };
    let goes_last = context.action(doomed) == Action::CreateThenDelete
        || doomed
            .stored
            .as_ref()
            .is_some_and(|stored| stored.create_before_destroy);
    let keeps_it = match context.change(owner) {
        Some(change) => change.after.any(&|value| value.text() == doomed.id()),
        None => true,
    };
    // Without a plan, references still resolve to the old object.
    let follows = !context.has_plan()
        && owner
            .declared
            .iter()
            .flat_map(|declared| declared.origins.values())
            .any(|origin| origin.reads(&doomed.address));
    let is_replaced_too = follows
        && (["aws_security_group_rule", ATTACHMENT.name].contains(&owner.type_name())
            || doomed.type_name() == "aws_subnet");
    context.action(owner).destroys() || is_replaced_too || goes_last && (!keeps_it || follows)
}

fn users<'a>(context: &Context<'a>, doomed: &'a Resource) -> Read<Vec<User<'a>>> {
    let (reader, id) = (context.reader(doomed), doomed.id());
    let interfaces = |by| -> Read<Vec<User>> {
        let attachment = |holding: &holders::Holding| {
            let mut all = context.stack.of_type(ATTACHMENT.name);
            all.find(|one| {
                one.state()["security_group_id"].text() == id
                    && one.state()["network_interface_id"].text() == holding.holder.id
            })
        };
        let user = |holding: holders::Holding| User {
            what: holding.describe(),
            owner: attachment(&holding)
                .map(|one| (context.index, one))
                .or_else(|| context.owner_within(id, &holding)),
            slow: holding.service == "Lambda",
        };
        Ok(holders::holdings(&reader, by, id)?
            .into_iter()
            .map(user)
            .collect())
    };
    let caches = |field: &str| -> Read<Vec<User>> {
        let using = reader
            .all(Kind::CacheCluster)?
            .into_iter()
            .filter(|cluster| cluster[field].text() == id);
        let names: std::collections::BTreeSet<_> = using
            .map(|cluster| {
                cluster["replication_group_id"]
                    .some_text()
                    .unwrap_or(cluster["id"].text())
            })
            .collect();
        let mut all = [
            "aws_elasticache_replication_group",
            "aws_elasticache_cluster",
        ]
        .into_iter()
        .flat_map(|kind| context.stack.of_type(kind))
        .collect::<Vec<_>>();
        all.retain(|cache| names.contains(cache.id()));
        let owner = |name| {
            all.iter()
                .find(|cache| cache.id() == name)
                .map(|cache| (context.index, *cache))
        };
        Ok(names
            .iter()
            .map(|name| User {
                what: format!("cache {name}"),
                owner: owner(*name),
                slow: false,
            })
            .collect())
    };
    match doomed.type_name() {
        "aws_security_group" => {
            let (held, naming) = (interfaces(By::Group), topology::rules_naming(&reader, id));
            let naming = naming?
                .into_iter()
                .filter(|_| !doomed.state()["revoke_rules_on_delete"].is_true())
                .map(|(rule, _)| User {
                    what: format!(
                        "the rule {} {rule} of {}",
                        rule.direction.name(),
                        rule.group
                    ),
                    owner: context
                        .rule_owner(&rule)
                        .map(|owner| (context.index, owner))
                        .or_else(|| owner_of(context.stacks, &rule.group)),
                    slow: false,
                });
            Ok(held?.into_iter().chain(naming).collect())
        }
        "aws_subnet" => interfaces(By::Subnet),
        "aws_vpc" => interfaces(By::Vpc),
        "aws_elasticache_parameter_group" => caches("parameter_group_name"),
        "aws_elasticache_subnet_group" => caches("subnet_group_name"),
        "aws_lb_target_group" => {
            let user = |route: &driftscope_model::Value| User {
                what: route_name(route),
                owner: owner_of(context.stacks, route["id"].text()),
                slow: false,
            };
            Ok(topology::forwarders_to(&reader, id)?
                .into_iter()
                .map(user)
                .collect())
        }
        _ => Ok(Vec::new()),
    }
}

fn check(context: &Context, doomed: &Resource) -> Read<Vec<Finding>> {
    if !context.action(doomed).destroys()
        || !matches!(
            context.comparison(doomed).status,
            Status::InSync | Status::Drifted
        )
    {
        return Ok(Vec::new());
    }
    if doomed.type_name() == "aws_volume_attachment" {
        return mounted(context, doomed);
    }
    let (leaving, blocking): (Vec<_>, Vec<_>) = users(context, doomed)?
        .into_iter()
        .partition(|user| lets_go(context, doomed, user));
    if blocking.is_empty() {
        let slow = leaving.iter().any(|user| user.slow).then_some(
            "Lambda frees its interfaces slowly, so this delete can take 20 minutes or more",
        );
        return Ok(slow
            .map(|summary| {
                context
                    .finding(&RULE, doomed, "", Severity::Note, summary)
                    .advice("Let it run.")
            })
            .into_iter()
            .collect());
    }
    let names = listed(
        blocking
            .iter()
            .map(|user| user.owner.map_or(&user.what, |(_, owner)| &owner.label)),
    );
    let mut summary = format!(
        "the apply cannot delete this {}: it is in use by {names}",
        chain::noun(doomed)
    );
    let own_rules = security_group::rule_resources(context.stack)
        .filter(|rule| rule.state()["security_group_id"].text() == doomed.id());
    let deleted: Vec<_> = own_rules
        .filter(|rule| context.action(rule).destroys())
        .collect();
    let cut_off: Vec<_> = blocking
        .iter()
        .filter(|user| !user.what.starts_with("the rule"))
        .collect();
    let mut why = vec![
        "AWS refuses the delete; Terraform retries until its timeout and then fails.".to_owned(),
    ];
    if !deleted.is_empty() && !cut_off.is_empty() {
        let name = |user: &&User| match user
            .owner
            .map(|(_, owner)| context.live(owner)["engine"].text())
            .filter(|_| user.owner.is_some_and(|(stack, _)| stack == context.index))
        {
            Some("redis") => format!("Redis ({})", user.what),
            _ => user.what.clone(),
        };
        let verb = if deleted.len() == 1 {
            "rule goes"
        } else {
            "rules go"
        };
        summary += &format!(
            ". Its {verb} first, so {} is cut off",
            listed(cut_off.iter().map(name))
        );
        why.push(format!(
            "{} is deleted before the group, and the failure leaves it deleted.",
            listed(deleted.iter().map(|rule| &rule.label))
        ));
    }
    let evidence = blocking.iter().map(|user| {
        format!(
            "{}, {}",
            user.what,
            user.owner
                .map_or("in no loaded state".to_owned(), |(_, owner)| format!(
                    "managed as {}",
                    owner.label
                ))
        )
    });
    // A holder that the plan leaves alone, although its code has moved on, is the cause.
    let stuck = blocking
        .iter()
        .filter_map(|user| user.owner)
        .find(|(stack, owner)| {
            *stack == context.index && super::hidden_change::hidden_groups(context, owner).is_some()
        });
    let wanted = blocking
        .iter()
        .filter_map(|user| user.owner)
        .find_map(|(_, owner)| successor(context, doomed, owner));
    let finding = context
        .finding(&RULE, doomed, "", Severity::Error, summary)
        .evidence(evidence)
        .explains("")
        .caused_by(stuck.map(|(_, owner)| owner));
    Ok(vec![Finding {
        why,
        chain: context.chain(doomed),
        ..finding.remedy(wanted.map(|to| Remedy::Rotate {
            from: doomed.id().to_owned(),
            to,
        }))
    }])
}

/// The one existing group that the holder's code has in place of the doomed one.
fn successor(context: &Context, doomed: &Resource, holder: &Resource) -> Option<String> {
    let change = context
        .change(holder)
        .filter(|_| doomed.type_name() == "aws_security_group")?;
    let name = super::hidden_change::group_argument(holder)?;
    let added: Vec<_> = change.after[name]
        .texts()
        .filter(|id| !change.before[name].has(id))
        .collect();
    (added.len() == 1).then(|| added[0].to_owned())
}

fn mounted(context: &Context, attachment: &Resource) -> Read<Vec<Finding>> {
    let state = attachment.state();
    let is_prepared = [
        "stop_instance_before_detaching",
        "skip_destroy",
        "force_detach",
    ]
    .iter()
    .any(|flag| state[*flag].is_true());
    if is_prepared
        || context
            .reader(attachment)
            .value(Kind::Instance, state["instance_id"].text())?["instance_state"]
            .text()
            != "running"
    {
        return Ok(Vec::new());
    }
    let summary = format!(
        "detaching {} may hang: {} is running, and may have it mounted",
        state["volume_id"], state["instance_id"]
    );
    let finding = context
        .finding(&RULE, attachment, "", Severity::Warning, summary)
        .why("The API does not show mounts, so this is not certain.");
    Ok(vec![
        finding.explains("").advice(
            "Unmount it first, or apply `stop_instance_before_detaching` or `skip_destroy` before removing the attachment.",
        ),
    ])
}
