//! Brings back a rule, route or attachment that is gone, by a targeted apply, so that state follows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::directive::Verb;
use driftscope_model::text::listed;
use driftscope_model::{Call, GroupRule, Map, Read, Value};
use driftscope_terraform::graph::closure;
use driftscope_terraform::{Action, Resource};

use super::absorbed::Absorbed;
use super::consent::Risk;
use super::gate::{self, Course, Licence};
use super::refresh::{Intake, target};
use super::step::{Expected, Stage};
use super::{Draft, redirection, rehearsal, unknown_config};
use crate::compare::{Row, Status, Verdict, check_account};
use crate::resources::security_group::{RULE_TYPES, standalone_rules};
use crate::rules::{Context, Finding, Remedy};
use crate::topology::flows::covers;
use crate::topology::{self, with_names};
use crate::views::{AddressAssociation, ElasticIp, GroupPart, InAws, LiveRule, TargetAttachment};

#[cfg(test)]
mod tests;

const TARGET: &str = "aws_lb_target_group_attachment";
const GROUP_ATTACHMENT: &str = "aws_network_interface_sg_attachment";
const ADDRESS_ASSOCIATION: &str = "aws_eip_association";

/// Besides the rules of groups. None of these holds data, so a new one is as good as the old.
const LINKS: [&str; 7] = [
    "aws_route",
    "aws_route_table_association",
    "aws_lb_listener_rule",
    "aws_volume_attachment",
    TARGET,
    GROUP_ATTACHMENT,
    ADDRESS_ASSOCIATION,
];

pub(super) fn is_link(resource: &Resource) -> bool {
    RULE_TYPES.contains(&resource.type_name()) || LINKS.contains(&resource.type_name())
}

/// The rules that the code gives a rule resource, with their descriptions.
fn rules_of(context: &Context, link: &Resource) -> Vec<(GroupRule, String)> {
    if RULE_TYPES.contains(&link.type_name()) {
        standalone_rules(context.stack, link, link.arguments()).known
    } else {
        Vec::new()
    }
}

/// Fails if creating the link again cannot be shown beforehand, or would collide with what has taken its place.
pub(super) fn check(context: &Context, link: &Resource) -> Result<()> {
    let label = &link.label;
    unknown_config::check_resource(context.stack, link)?;
    ensure!(
        is_link(link) && link.declared.is_some(),
        "{label} is no rule, route or attachment of the code at hand"
    );
    ensure!(
        context.comparison(link).status == Status::Missing,
        "{label} is not gone"
    );
    ensure!(
        !link.arguments().has_secret(),
        "{label} has a sensitive argument, so what it would allow cannot be shown"
    );
    let reader = context.reader(link);
    for (rule, _) in rules_of(context, link) {
        if let Some(twin) = topology::live_rule(&reader, &rule)? {
            bail!(
                "AWS has the same rule again, as {}; import that one",
                twin.id
            );
        }
    }
    if link.type_name() == ADDRESS_ASSOCIATION {
        let address = ElasticIp::get(&reader, AddressAssociation(link.state()).allocation_id())?;
        let user = address.map_or("", ElasticIp::network_interface);
        ensure!(
            user.is_empty(),
            "the address is on {user} now, and would be taken from it"
        );
    }
    Ok(())
}

/// The ingress from the world that the link lets in, and that is not let in now; for a route, the paths that it diverts too.
fn newly_open(context: &Context, link: &Resource) -> Read<Vec<Risk>> {
    let reader = context.reader(link);
    let mut open = Vec::new();
    if link.type_name() == GROUP_ATTACHMENT {
        let group = GroupPart(link.arguments()).security_group_id().text();
        open.extend(
            topology::live_rules(&reader, group)?
                .into_iter()
                .map(|live| live.rule),
        );
    }
    for (rule, _) in rules_of(context, link) {
        let live = topology::live_rules(&reader, &rule.group)?;
        if !live.iter().any(|live| covers(&live.rule, &rule)) {
            open.push(rule);
        }
    }
    open.retain(GroupRule::opens_to_world);
    let mut risks: Vec<_> = open.into_iter().map(Risk::opening).collect();
    let values = link.arguments();
    if let Some(route) = redirection::route(values["route_table_id"].text(), values) {
        let call = Call::Direct(Verb::Create, route);
        risks.extend(
            gate::judge(&reader, &call, &Course::default(), &Licence::default())?.risks(&reader),
        );
    }
    Ok(risks)
}

/// The single values and lists of them that the code sets. The provider fills blocks with its defaults.
fn plain_arguments(link: &Resource) -> Map {
    let mut arguments = link.arguments().entries().clone();
    arguments.retain(|_, value| !value.is_blank() && !value.any(&Value::is_map));
    arguments
}

/// The attributes of a dependency that the apply would set.
fn updates_of(context: &Context, dependency: &Resource) -> BTreeSet<String> {
    if let Some(change) = &dependency.change {
        return change.touched_attributes().map(str::to_owned).collect();
    }
    let is_undone = |row: &&Row| {
        row.wanted()
            .is_some_and(|wanted| !wanted.same(row.actual()))
    };
    let rows = context.comparison(dependency).differences();
    rows.filter(is_undone)
        .map(|row| row.attribute().to_owned())
        .collect()
}

/// What the apply does to a resource that Terraform takes in with its targets. Only tags are safe to change unjudged.
pub(super) fn side_effect(context: &Context, dependency: &Resource) -> Result<Option<Expected>> {
    let action = context.action(dependency);
    if !action.writes() {
        return Ok(None);
    }
    let mut what = format!("{action} {}", dependency.label);
    if action == Action::Update {
        let updates = updates_of(context, dependency);
        if !updates.is_empty()
            && updates
                .iter()
                .all(|name| name == "tags" || name == "tags_all")
        {
            return Ok(Some(Expected::updating(["tags"])));
        }
        what += &format!(" ({})", listed(updates));
    }
    bail!("a targeted apply takes in what it depends on, and would also {what}; settle that first")
}

pub(super) fn draft(draft: &mut Draft, addresses: &[String]) -> Result<()> {
    let context = draft.context;
    let mut links = Vec::new();
    let mut expected = BTreeMap::new();
    let mut risks = Vec::new();
    for address in addresses {
        let link = context.stack.resource(address);
        let link = link.with_context(|| format!("{address} is not a resource"))?;
        check_account(&context.reader(link), link)?;
        check(context, link)?;
        risks.extend(newly_open(context, link)?);
        let creation = Expected {
            creates: true,
            values: plain_arguments(link),
            ..Expected::default()
        };
        let values = creation
            .values
            .iter()
            .map(|(name, value)| format!("{name} = {value}"));
        let note = format!("Creates {address}: {}.", Vec::from_iter(values).join(", "));
        draft.note(with_names(&context.reader(link), &note));
        expected.insert(address.clone(), creation);
        links.push(link);
    }
    let taken_in = closure(context.stack, links.iter().copied());
    for dependency in &taken_in[links.len()..] {
        if let Some(update) = side_effect(context, dependency)? {
            risks.push(Risk::Rest(format!(
                "change the tags of {}",
                dependency.label
            )));
            expected.insert(dependency.address.to_string(), update);
        }
    }
    let mut intake = Intake::of(context, &taken_in[links.len()..]);
    intake.by_label.extend(
        addresses
            .iter()
            .map(|address| (address.clone(), Absorbed::Gone)),
    );
    intake.note_in(draft);
    draft.note("The state is backed up first.");
    let stage = Stage {
        attempts: vec![links.iter().map(|link| target(link)).collect()],
        expected,
        absorbs: Some(intake.by_label),
        ..Stage::default()
    };
    let why = "Terraform creates it, so that state has its new id. Its plan may hold nothing but what is listed.";
    let step = draft.terraform(format!("Restore {}", listed(addresses)), why, stage);
    step.risks = risks;
    step.traffic = "Traffic takes the way that the config gives it again.".to_owned();
    // A target is not rehearsed: it takes no traffic until it has passed its health checks.
    for link in links {
        for (rule, description) in rules_of(context, link) {
            let call = Call::authorize(rule, description);
            rehearsal::play(&mut draft.inventory, &link.scope, &call);
        }
    }
    Ok(())
}

/// Whether the two rules are for some of the same ports, whoever they let through.
fn share_ports(a: &GroupRule, b: &GroupRule) -> bool {
    let overlap = a.protocol == b.protocol && a.from <= b.to && b.from <= a.to;
    a.direction == b.direction && (a.protocol == "-1" || b.protocol == "-1" || overlap)
}

fn stands_in(context: &Context, stray: &Row, link: &Resource) -> bool {
    if link.type_name() == TARGET {
        return true;
    }
    let hotfix = stray
        .member
        .as_ref()
        .and_then(|member| LiveRule::of(&member.1));
    hotfix.is_some_and(|hotfix| {
        let lost = rules_of(context, link);
        lost.iter().any(|(rule, _)| share_ports(rule, &hotfix.rule))
    })
}

/// Where a stray rule or target does the work of one that is gone, recommends restoring that before removing it.
pub(super) fn put_before_hotfixes(context: &Context, findings: &mut [Finding]) {
    let mut gone_by_parent: HashMap<&str, Vec<&Resource>> = HashMap::new();
    for finding in findings
        .iter()
        .filter(|finding| finding.remedies.contains(&Remedy::Restore))
    {
        let Some(link) = context.stack.resource(&finding.address) else {
            continue;
        };
        let parent = match link.type_name() {
            TARGET => TargetAttachment(link.state()).target_group_arn(),
            name if RULE_TYPES.contains(&name) => {
                GroupPart(link.state()).security_group_id().text()
            }
            _ => continue,
        };
        // A link that cuts a path has two findings.
        let gone = gone_by_parent.entry(parent).or_default();
        if gone.iter().all(|it| it.label != link.label) && check(context, link).is_ok() {
            gone.push(link);
        }
    }
    for finding in findings {
        if let [stray] = &finding.attributes[..]
            && matches!(stray.verdict, Verdict::Stray { .. })
            && let Some(parent) = context.stack.resource(&finding.address)
            && let Some(gone) = gone_by_parent.get(parent.id())
        {
            let lost = gone.iter().filter(|link| stands_in(context, stray, link));
            let lost: Vec<_> = lost.map(|link| link.label.clone()).collect();
            if !lost.is_empty() {
                let why = format!("It may be standing in for what is gone: {}.", listed(&lost));
                finding.why.push(why);
                finding.remedies.insert(0, Remedy::RestoreAndRevert(lost));
            }
        }
    }
}
