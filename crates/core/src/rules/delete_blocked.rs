use std::collections::BTreeSet;

use driftscope_model::text::listed;
use driftscope_model::{By, Read};
use driftscope_terraform::{Action, Resource};

use super::hidden_change::hidden_groups;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types, chain};
use crate::compare::Status;
use crate::resources::network_interface_sg_attachment::TYPE as ATTACHMENT;
use crate::resources::{group_argument, security_group};
use crate::topology::graph::owner_of;
use crate::topology::holders::{Holding, Requester};
use crate::topology::{self, holders};
use crate::views::{
    Cache, CacheCluster, GroupPart, InAws, Instance, SecurityGroup, VolumeAttachment,
};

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
    cases: &[
        Case {
            on: Types::Only(&["aws_security_group"]),
            check: |context, group| in_use(context, group, users_of_group),
        },
        Case {
            on: Types::Only(&["aws_subnet"]),
            check: |context, subnet| in_use(context, subnet, interfaces_in_subnet),
        },
        Case {
            on: Types::Only(&["aws_vpc"]),
            check: |context, vpc| in_use(context, vpc, interfaces_in_vpc),
        },
        Case {
            on: Types::Only(&["aws_elasticache_parameter_group"]),
            check: |context, group| in_use(context, group, caches_with_parameters),
        },
        Case {
            on: Types::Only(&["aws_elasticache_subnet_group"]),
            check: |context, group| in_use(context, group, caches_in_subnets),
        },
        Case {
            on: Types::Only(&["aws_lb_target_group"]),
            check: |context, group| in_use(context, group, forwarders),
        },
        Case {
            on: Types::Only(&["aws_volume_attachment"]),
            check: mounted,
        },
    ],
};

/// Something live that uses the doomed object, and the resource that manages it.
struct User<'a> {
    what: String,
    usage: Reliance,
    owner: Option<(usize, &'a Resource)>,
}

#[derive(PartialEq)]
enum Reliance {
    /// It depends on the object for its traffic.
    Holds,
    /// Lambda lets go by itself, slowly.
    HoldsAsLambda,
    /// It only names the object.
    Names,
}

type Users = for<'a> fn(&Context<'a>, &Resource) -> Read<Vec<User<'a>>>;

fn is_doomed(context: &Context, resource: &Resource) -> bool {
    let exists = matches!(
        context.comparison(resource).status,
        Status::InSync | Status::Drifted
    );
    exists && context.action(resource).destroys()
}

fn holders<'a>(context: &Context<'a>, doomed: &Resource, by: By) -> Read<Vec<User<'a>>> {
    let user = |holding: Holding| {
        let attachment = context.stack.of_type(ATTACHMENT.name).find(|attachment| {
            let attachment = GroupPart(attachment.state());
            attachment.security_group_id().text() == doomed.id()
                && attachment.network_interface_id() == holding.holder.id
        });
        User {
            what: holding.describe(),
            usage: if holding.foreign == Some(Requester::Lambda) {
                Reliance::HoldsAsLambda
            } else {
                Reliance::Holds
            },
            owner: attachment
                .map(|attachment| (context.index, attachment))
                .or_else(|| context.owner_within(doomed.id(), &holding)),
        }
    };
    let holdings = holders::holdings(&context.reader(doomed), by, doomed.id())?;
    Ok(holdings.into_iter().map(user).collect())
}

fn users_of_group<'a>(context: &Context<'a>, group: &Resource) -> Read<Vec<User<'a>>> {
    // Both are asked before either can fail, so that one round fetches them.
    let naming = topology::rules_naming(&context.reader(group), group.id());
    let mut users = holders(context, group, By::Group)?;
    if SecurityGroup(group.state()).revoke_rules_on_delete() {
        return Ok(users);
    }
    for rule in naming?.into_iter().map(|live| live.rule) {
        let standalone = context
            .rule_owner(&rule)
            .map(|owner| (context.index, owner));
        users.push(User {
            what: format!(
                "the rule {} {rule} of {}",
                rule.direction.name(),
                rule.group
            ),
            usage: Reliance::Names,
            owner: standalone.or_else(|| owner_of(context.stacks, &rule.group)),
        });
    }
    Ok(users)
}

fn interfaces_in_subnet<'a>(context: &Context<'a>, subnet: &Resource) -> Read<Vec<User<'a>>> {
    holders(context, subnet, By::Subnet)
}

fn interfaces_in_vpc<'a>(context: &Context<'a>, vpc: &Resource) -> Read<Vec<User<'a>>> {
    holders(context, vpc, By::Vpc)
}

fn caches_with_parameters<'a>(context: &Context<'a>, group: &Resource) -> Read<Vec<User<'a>>> {
    caches(context, group, |cluster| {
        cluster.parameter_group_name() == group.id()
    })
}

fn caches_in_subnets<'a>(context: &Context<'a>, group: &Resource) -> Read<Vec<User<'a>>> {
    caches(context, group, |cluster| {
        cluster.subnet_group_name() == group.id()
    })
}

fn caches<'a>(
    context: &Context<'a>,
    doomed: &Resource,
    uses_it: impl Fn(&CacheCluster) -> bool,
) -> Read<Vec<User<'a>>> {
    let mut caches = BTreeSet::new();
    for cluster in CacheCluster::all(&context.reader(doomed))?
        .into_iter()
        .filter(uses_it)
    {
        caches.insert(match cluster.replication_group_id() {
            Some(group) => (group, "aws_elasticache_replication_group"),
            None => (cluster.id(), "aws_elasticache_cluster"),
        });
    }
    let user = |(name, type_name)| User {
        what: format!("cache {name}"),
        usage: Reliance::Holds,
        owner: context
            .stack
            .owner_of_type(type_name, name)
            .map(|cache| (context.index, cache)),
    };
    Ok(caches.into_iter().map(user).collect())
}

fn forwarders<'a>(context: &Context<'a>, group: &Resource) -> Read<Vec<User<'a>>> {
    let all = topology::forwarders(&context.reader(group), group.id())?.into_iter();
    let users = all.map(|forwarder| User {
        what: forwarder.describe(),
        usage: Reliance::Names,
        owner: owner_of(context.stacks, forwarder.id()),
    });
    Ok(users.collect())
}

impl<'a> User<'a> {
    fn owner_here(&self, context: &Context) -> Option<&'a Resource> {
        let (stack, owner) = self.owner?;
        (stack == context.index).then_some(owner)
    }

    /// Whether the apply takes it off the doomed object before it deletes that.
    fn lets_go(&self, context: &Context, doomed: &Resource) -> bool {
        let Some(owner) = self.owner_here(context) else {
            return false;
        };
        let goes_last = context.action(doomed) == Action::CreateThenDelete
            || doomed
                .stored
                .as_ref()
                .is_some_and(|stored| stored.create_before_destroy);
        let keeps_it = context
            .change(owner)
            .is_none_or(|change| change.after.any(&|value| value.text() == doomed.id()));
        // Without a plan, references still resolve to the old object.
        let mut origins = owner
            .declared
            .iter()
            .flat_map(|declared| declared.origins.values());
        let follows =
            !context.is_planned(doomed) && origins.any(|origin| origin.reads(&doomed.address));
        let is_link = ["aws_security_group_rule", ATTACHMENT.name].contains(&owner.type_name());
        let is_replaced_too = follows && (is_link || doomed.type_name() == "aws_subnet");
        context.action(owner).destroys() || is_replaced_too || goes_last && (!keeps_it || follows)
    }

    /// People know a cache by its engine.
    fn familiar_name(&self, context: &Context) -> String {
        match self
            .owner_here(context)
            .map(|owner| Cache(context.live(owner)).engine())
        {
            Some("redis") => format!("Redis ({})", self.what),
            Some("valkey") => format!("Valkey ({})", self.what),
            _ => self.what.clone(),
        }
    }

    fn evidence(&self) -> String {
        match self.owner {
            Some((_, owner)) => format!("{}, managed as {}", self.what, owner.label),
            None => format!("{}, in no loaded state", self.what),
        }
    }
}

fn in_use(context: &Context, doomed: &Resource, users: Users) -> Read<Vec<Finding>> {
    if !is_doomed(context, doomed) {
        return Ok(Vec::new());
    }
    let users = users(context, doomed)?;
    let blocking: Vec<_> = users
        .iter()
        .filter(|user| !user.lets_go(context, doomed))
        .collect();
    if !blocking.is_empty() {
        return Ok(vec![blocked(context, doomed, &blocking)]);
    }
    if users
        .iter()
        .any(|user| user.usage == Reliance::HoldsAsLambda)
    {
        let summary =
            "Lambda frees its interfaces slowly, so this delete can take 20 minutes or more";
        return Ok(vec![
            context
                .finding(&RULE, doomed, "", Severity::Note, summary)
                .advice("Let it run."),
        ]);
    }
    Ok(Vec::new())
}

fn blocked(context: &Context, doomed: &Resource, users: &[&User]) -> Finding {
    let names = listed(
        users
            .iter()
            .map(|user| user.owner.map_or(&user.what, |(_, owner)| &owner.label)),
    );
    let summary = format!(
        "the apply cannot delete this {}: it is in use by {names}",
        chain::noun(doomed)
    );
    // A holder that the plan leaves alone, although its code has moved on, is the cause.
    let stuck = users
        .iter()
        .filter_map(|user| user.owner_here(context))
        .find(|owner| hidden_groups(context, owner).is_some());
    let mut finding = context
        .finding(&RULE, doomed, "", Severity::Error, summary)
        .why("AWS refuses the delete; Terraform retries until its timeout and then fails.")
        .evidence(users.iter().map(|user| user.evidence()))
        .explains("")
        .caused_by(stuck);
    finding.chain = context.chain(doomed);
    if doomed.type_name() == "aws_security_group" {
        note_cut_off(context, doomed, users, &mut finding);
        if let Some(to) = users
            .iter()
            .find_map(|user| successor(context, user.owner?.1))
        {
            finding.remedies.push(Remedy::Rotate {
                from: doomed.id().to_owned(),
                to,
            });
        }
    }
    finding
}

/// A group's standalone rules are deleted first, which leaves its holders with a group that lets nothing in.
fn note_cut_off(context: &Context, group: &Resource, users: &[&User], finding: &mut Finding) {
    let is_deleted_with_it = |rule: &&Resource| {
        GroupPart(rule.state()).security_group_id().text() == group.id()
            && context.action(rule).destroys()
    };
    let deleted: Vec<_> = security_group::rule_resources(context.stack)
        .filter(is_deleted_with_it)
        .collect();
    let holders = users.iter().filter(|user| user.usage != Reliance::Names);
    let cut_off: Vec<_> = holders.map(|user| user.familiar_name(context)).collect();
    if deleted.is_empty() || cut_off.is_empty() {
        return;
    }
    let verb = if deleted.len() == 1 {
        "rule goes"
    } else {
        "rules go"
    };
    finding.summary += &format!(". Its {verb} first, so {} is cut off", listed(cut_off));
    let rules = listed(deleted.iter().map(|rule| &rule.label));
    finding.why.push(format!(
        "{rules} is deleted before the group, and the failure leaves it deleted."
    ));
}

/// The one existing group that the holder's code has in place of the doomed one.
fn successor(context: &Context, holder: &Resource) -> Option<String> {
    let change = context.change(holder)?;
    let name = group_argument(holder)?;
    let added: Vec<_> = change.after[name]
        .texts()
        .filter(|id| !change.before[name].has(id))
        .collect();
    (added.len() == 1).then(|| added[0].to_owned())
}

fn mounted(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let attachment = VolumeAttachment(resource.state());
    let is_prepared = attachment.stop_instance_before_detaching()
        || attachment.skip_destroy()
        || attachment.force_detach();
    if is_prepared || !is_doomed(context, resource) {
        return Ok(Vec::new());
    }
    let instance = Instance::get(&context.reader(resource), attachment.instance_id())?;
    if instance.is_none_or(|instance| instance.instance_state() != "running") {
        return Ok(Vec::new());
    }
    let summary = format!(
        "detaching {} may hang: {} is running, and may have it mounted",
        attachment.volume_id(),
        attachment.instance_id()
    );
    let finding = context
        .finding(&RULE, resource, "", Severity::Warning, summary)
        .why("The API does not show mounts, so this is not certain.")
        .explains("")
        .advice("Unmount it first, or apply `stop_instance_before_detaching` or `skip_destroy` before removing the attachment.");
    Ok(vec![finding])
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::kit::Scenario;

    /// The code no longer has this resource.
    fn dropped(address: &str, attributes: Json) -> Scenario {
        Scenario::new("").applied(address, attributes)
    }

    fn group_held_by(description: &str) -> Scenario {
        dropped(
            "aws_security_group.old",
            json!({ "id": "sg-1", "vpc_id": "vpc-1" }),
        )
        .aws(
            Kind::Interface,
            json!({ "id": "eni-1", "description": description, "security_groups": ["sg-1"] }),
        )
    }

    #[test]
    fn a_group_that_an_interface_holds() {
        let held = group_held_by("");
        let finding = held.fires(&RULE, "aws_security_group.old");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.evidence, ["interface eni-1, in no loaded state"]);
        held.stored("aws_network_interface.gone", json!({ "id": "eni-1" }))
            .is_silent(&RULE);
    }

    #[test]
    fn a_group_that_another_groups_rule_names() {
        let named = |revoke_rules_on_delete| {
            let group = json!({ "id": "sg-1", "vpc_id": "vpc-1", "revoke_rules_on_delete": revoke_rules_on_delete });
            let rule = json!({ "security_group_id": "sg-2", "ip_protocol": "-1", "referenced_security_group_id": "sg-1" });
            dropped("aws_security_group.old", group)
                .aws(
                    Kind::Group,
                    json!({ "id": "sg-2", "vpc_id": "vpc-1", "named_groups": ["sg-1"] }),
                )
                .aws_at(Kind::Rules, "sg-2", json!([rule]))
        };
        let finding = named(false).fires(&RULE, "aws_security_group.old");
        assert!(
            finding
                .summary
                .ends_with("in use by the rule ingress all traffic from sg-1 of sg-2")
        );
        named(true).is_silent(&RULE);
    }

    #[test]
    fn a_resource_that_only_mentions_the_group_does_not_own_a_databases_interface() {
        let held = group_held_by("RDSNetworkInterface");
        let with_parameter = held.clone().stored(
            "aws_ssm_parameter.group",
            json!({ "id": "/group", "value": "sg-1" }),
        );
        assert_eq!(
            with_parameter
                .fires(&RULE, "aws_security_group.old")
                .evidence,
            ["RDS interface eni-1, in no loaded state"]
        );
        held.stored(
            "aws_db_instance.db",
            json!({ "id": "db", "vpc_security_group_ids": ["sg-1"] }),
        )
        .is_silent(&RULE);
    }

    #[test]
    fn a_function_that_goes_too_only_makes_it_slow() {
        let function = json!({ "id": "f", "vpc_config": [{ "security_group_ids": ["sg-1"] }] });
        let both = group_held_by("AWS Lambda VPC ENI").stored("aws_lambda_function.f", function);
        assert_eq!(
            both.fires(&RULE, "aws_security_group.old").severity,
            Severity::Note
        );
    }

    #[test]
    fn a_subnet_or_vpc_with_an_interface() {
        for (address, link) in [("aws_subnet.old", "subnet_id"), ("aws_vpc.old", "vpc_id")] {
            let with_interface_in = |id| {
                dropped(address, json!({ "id": "a" }))
                    .aws(Kind::Interface, json!({ "id": "eni-1", link: id }))
            };
            assert!(
                with_interface_in("a")
                    .fires(&RULE, address)
                    .summary
                    .ends_with("in use by interface eni-1")
            );
            with_interface_in("b").is_silent(&RULE);
        }
    }

    #[test]
    fn a_parameter_or_subnet_group_with_a_cache() {
        for (address, link) in [
            (
                "aws_elasticache_parameter_group.old",
                "parameter_group_name",
            ),
            ("aws_elasticache_subnet_group.old", "subnet_group_name"),
        ] {
            let with_cache_on = |name| {
                dropped(address, json!({ "id": "a", "arn": "arn:a" }))
                    .aws(Kind::CacheCluster, json!({ "id": "pages", link: name }))
            };
            assert!(
                with_cache_on("a")
                    .fires(&RULE, address)
                    .summary
                    .ends_with("in use by cache pages")
            );
            with_cache_on("b").is_silent(&RULE);
        }
    }

    #[test]
    fn a_target_group_that_a_listener_forwards_to() {
        let forwarding_to = |arn| {
            let action = json!([{ "type": "forward", "target_group_arn": arn }]);
            dropped(
                "aws_lb_target_group.old",
                json!({ "id": "old", "balancers": ["lb"] }),
            )
            .aws_at(
                Kind::Listeners,
                "lb",
                json!([{ "id": "l", "protocol": "TCP", "port": 80, "default_action": action }]),
            )
        };
        assert!(
            forwarding_to("old")
                .fires(&RULE, "aws_lb_target_group.old")
                .summary
                .ends_with("in use by listener TCP 80")
        );
        forwarding_to("other").is_silent(&RULE);
    }

    #[test]
    fn a_volume_on_a_running_instance() {
        let on_instance = |state| {
            let attachment = json!({ "id": "vai-1", "instance_id": "i-1", "volume_id": "vol-1", "device_name": "/dev/sdf" });
            let volume = json!({ "id": "vol-1", "attachments": [{ "instance_id": "i-1", "device_name": "/dev/sdf", "state": "attached" }] });
            Scenario::new("")
                .stored("aws_volume_attachment.data", attachment)
                .aws(Kind::Volume, volume)
                .aws(
                    Kind::Instance,
                    json!({ "id": "i-1", "instance_state": state }),
                )
        };
        assert_eq!(
            on_instance("running")
                .fires(&RULE, "aws_volume_attachment.data")
                .severity,
            Severity::Warning
        );
        on_instance("stopped").is_silent(&RULE);
    }
}
