//! What drift and the next apply do to traffic: the paths that they cut, and the stores that they expose.

use std::collections::{HashMap, HashSet};

use driftscope_model::Kind;
use driftscope_model::text::shell_word;
use driftscope_terraform::Resource;

use super::{Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, drift};
use crate::compare::{Row, Status};
use crate::network::Owner;
use crate::network::effects::{Effect, Effects, Flow};
use crate::resources::network_acl;
use crate::resources::security_group::RULE_TYPES;

pub const BROKEN: Rule = Rule {
    code: "path-broken",
    title: "A change in AWS has cut a path",
    explanation: "Traffic that state lets through is blocked in AWS, for some zones or for all. The paths are those that \
        the rules, listeners, targets and routes declare, and each is followed through groups, ACLs, routes and gateways, there \
        and back. The finding is on the resource whose difference is the cause.",
    silent: "A wider rule or route covers the same traffic, nothing is at one end, or the way is not known, as beyond a VPN.",
    advice: "Put it back, unless the cut is meant. `driftscope reach` shows each hop.",
    in_migration: InMigration::Informs,
    asks_who: true,
    gives_way: GivesWay::Never,
    cases: &[],
};

pub const CUTS: Rule = Rule {
    code: "apply-cuts-path",
    title: "The next apply cuts a path",
    explanation: "Traffic that gets through now is blocked once the next apply has ended. Either an edit takes away what it \
        needs, or the apply undoes a hotfix that the code lacks.",
    silent: "The apply destroys one of the ends, adds another way, or is refused by AWS on that point.",
    advice: "Keep what the traffic needs in the code before you apply, unless the cut is meant.",
    in_migration: InMigration::NeedsDowntimeConsent,
    asks_who: false,
    ..BROKEN
};

pub const EXPOSED: Rule = Rule {
    code: "store-exposed",
    title: "A database or cache can be reached from the internet",
    explanation: "A change in AWS, or the next apply, opens the whole way from the internet to a database or a cache: by its own \
        public address, or through a balancer.",
    silent: "Some hop still blocks it, only named addresses get in, or it was open in state already.",
    advice: "Close it, unless the world is meant to get in.",
    ..BROKEN
};

/// The case of a finding about the next apply.
pub const BY_APPLY: &str = "apply";
const MOST_LISTED: usize = 12;

/// Which of the two changes of world an effect belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Drift,
    Apply,
}

type Flows = fn(&Effect) -> &Vec<Flow>;

fn is_about(effect: &Effect, row: &Row) -> bool {
    let is_member = row.member.is_none()
        || effect.member.is_empty()
        || row.path.get(1).is_some_and(|key| **key == *effect.member);
    match effect.argument {
        "" => !matches!(row.attribute(), "tags" | "description"),
        argument => row.attribute() == argument && is_member,
    }
}

fn reports(finding: &Finding, effect: &Effect) -> bool {
    let is_of_whole = finding.attributes.is_empty() && finding.case.is_empty();
    is_of_whole || finding.attributes.iter().any(|row| is_about(effect, row))
}

fn is_drift(finding: &Finding) -> bool {
    [
        &drift::DELETED,
        &drift::CHANGED,
        &drift::CONFLICT,
        &drift::STRAY,
    ]
    .iter()
    .any(|rule| rule.code == finding.rule.code)
}

/// First those that nothing else cuts, and those between hosts before those to anywhere.
fn flows_of(effects: &[&Effect], flows: Flows) -> Vec<Flow> {
    let mut all: Vec<Flow> = effects
        .iter()
        .flat_map(|effect| flows(effect))
        .cloned()
        .collect();
    all.sort_by_cached_key(|flow| {
        (
            flow.has_other_causes,
            flow.question.is_outbound(),
            flow.question.protocol(),
            flow.to_string(),
        )
    });
    let mut seen = HashSet::new();
    all.retain(|flow| seen.insert(flow.to_string()));
    all
}

fn in_brief(flows: &[Flow]) -> String {
    match flows {
        [] => String::new(),
        [one] => one.to_string(),
        [first, second] => format!("{first} and {second}"),
        [first, rest @ ..] => format!("{first} and {} more flows", rest.len()),
    }
}

/// Says what a drift does to traffic. A rule, route or association that is gone and takes none with it is no error.
fn annotate(finding: &mut Finding, effects: &[Effect], all: &Effects, resource: &Resource) {
    let own: Vec<_> = effects
        .iter()
        .filter(|effect| reports(finding, effect))
        .collect();
    let said: [(&str, Flows); 4] = [
        ("cuts", |it| &it.cuts),
        ("may cut", |it| &it.imperils),
        ("lets through", |it| &it.opens),
        ("may let through", |it| &it.eases),
    ];
    for (verb, flows) in said {
        let flows = flows_of(&own, flows);
        finding
            .why
            .extend((!flows.is_empty()).then(|| format!("This {verb} {}.", in_brief(&flows))));
    }
    // A host or a target that is gone takes its own traffic with it, which no path that is left can show.
    let is_lost_end = finding.rule.code == drift::DELETED.code && !is_mere_link(resource);
    if all.is_whole
        && !is_lost_end
        && !own.is_empty()
        && own.iter().all(|effect| effect.is_nothing())
    {
        finding.why.push("This changes no traffic now.".to_owned());
        if finding.rule.code == drift::DELETED.code {
            finding.severity = Severity::Warning;
        }
    }
}

fn is_way_back(remedy: &Remedy, step: Step) -> bool {
    match step {
        Step::Drift => matches!(remedy, Remedy::Revert | Remedy::Restore | Remedy::Reapply),
        Step::Apply => matches!(remedy, Remedy::AdoptValues | Remedy::IgnoreChanges(_)),
    }
}

struct Cause<'a> {
    context: &'a Context<'a>,
    resource: &'a Resource,
    step: Step,
    effects: &'a [Effect],
    /// The resource's other findings.
    siblings: Vec<&'a Finding>,
}

impl Cause<'_> {
    fn finding(&self, rule: &'static Rule, flows: Flows, words: &str) -> Option<Finding> {
        let Self {
            context,
            resource,
            step,
            ..
        } = *self;
        let own: Vec<_> = self
            .effects
            .iter()
            .filter(|effect| !flows(effect).is_empty())
            .collect();
        let flows = flows_of(&own, flows);
        let summary = format!("{words} {}", in_brief(&flows));
        let mut finding = context.finding(
            rule,
            resource,
            own.first()?.argument,
            Severity::Error,
            summary,
        );
        finding.case = if step == Step::Drift {
            "drift"
        } else {
            BY_APPLY
        }
        .to_owned();
        let comparison = context.comparison(resource);
        let rows = comparison
            .rows
            .iter()
            .filter(|row| row.verdict.is_difference() || row.has_moved());
        let rows = rows.filter(|row| {
            comparison.status != Status::Missing && own.iter().any(|effect| is_about(effect, row))
        });
        finding.attributes = rows.cloned().collect();
        finding
            .why
            .extend(own.iter().map(|effect| effect.change.clone()));
        for sibling in self.siblings.iter().filter(|sibling| {
            is_drift(sibling) && own.iter().any(|effect| reports(sibling, effect))
        }) {
            if step == Step::Apply {
                finding
                    .why
                    .push("It was done in AWS, and the code lacks it.".to_owned());
            }
            // A hole that someone has opened to the world is not to be written into the code.
            if step == Step::Apply
                && sibling.severity == Severity::Error
                && flows
                    .iter()
                    .any(|flow| flow.question.is_from_the_internet())
            {
                "Let the apply close it, unless the world is meant to get in."
                    .clone_into(&mut finding.advice);
                continue;
            }
            let ways = sibling
                .remedies
                .iter()
                .filter(|remedy| is_way_back(remedy, step) && !finding.remedies.contains(remedy));
            finding.remedies.extend(ways.cloned().collect::<Vec<_>>());
        }
        if step == Step::Drift
            && resource.type_name() == network_acl::RULE
            && finding.remedies.is_empty()
        {
            finding.remedies.push(Remedy::Revert);
        }
        if step == Step::Drift
            && let Some(command) = by_hand(context, resource, own[0])
        {
            finding.advice = format!("Unless that is meant, put it back: {command}");
        }
        finding.why.dedup();
        finding.evidence.extend(
            flows
                .iter()
                .take(MOST_LISTED)
                .filter(|_| flows.len() > 2)
                .map(Flow::to_string),
        );
        Some(Finding { flows, ..finding })
    }

    fn findings(&self) -> Vec<Finding> {
        let exposes: Flows = |effect| &effect.exposes;
        let cuts: Flows = |effect| &effect.cuts;
        let found = match self.step {
            Step::Drift => [
                self.finding(&BROKEN, cuts, "it cuts")
                    .map(|it| with_outlook(it, self.effects)),
                self.finding(&EXPOSED, exposes, "it opens"),
            ],
            Step::Apply => [
                self.finding(&CUTS, cuts, "the next apply cuts"),
                self.finding(&EXPOSED, exposes, "the next apply opens"),
            ],
        };
        let is_predicted = self.step == Step::Apply
            && !self.context.is_planned(self.resource)
            && self.context.action(self.resource).replaces();
        found
            .into_iter()
            .flatten()
            .map(|finding| Finding {
                is_predicted,
                ..finding
            })
            .collect()
    }
}

/// The command for what has no fix here, and no apply mends.
fn by_hand(context: &Context, resource: &Resource, effect: &Effect) -> Option<String> {
    let state = resource.state();
    let command = match (resource.type_name(), effect.argument) {
        ("aws_instance", "instance_state") => format!(
            "ec2 start-instances --instance-ids {}",
            shell_word(resource.id())
        ),
        ("aws_db_instance", "status") => format!(
            "rds start-db-instance --db-instance-identifier {}",
            shell_word(state["identifier"].text())
        ),
        ("aws_route_table_association", _) => {
            let tables = context
                .inventory
                .table(&resource.scope, Kind::RouteTable)?
                .items
                .values();
            let mut associations = tables.flat_map(|table| table["associations"].items());
            let present = associations.find(|it| {
                it["subnet_id"] == state["subnet_id"] && it["state"].text() != "disassociated"
            })?;
            let [association, table] =
                [&present["id"], &state["route_table_id"]].map(|id| shell_word(id.text()));
            format!(
                "ec2 replace-route-table-association --association-id {association} --route-table-id {table}"
            )
        }
        _ => return None,
    };
    let region = Some(&resource.scope.region).filter(|region| !region.is_empty());
    Some(format!(
        "aws {command}{}",
        region
            .map(|region| format!(" --region {}", shell_word(region)))
            .unwrap_or_default()
    ))
}

fn with_outlook(finding: Finding, effects: &[Effect]) -> Finding {
    let mut cutting = effects.iter().filter(|effect| !effect.cuts.is_empty());
    let mended = finding
        .flows
        .iter()
        .filter(|flow| flow.is_mended_by_apply)
        .count();
    let outlook = match mended {
        all if all == finding.flows.len() => "The next apply mends it.",
        _ if cutting.all(|effect| effect.is_put_back) => {
            "The next apply puts it back, but another cause still cuts some of this traffic."
        }
        0 => "The next apply does not mend it.",
        _ => "The next apply mends only some of these.",
    };
    finding.why(outlook)
}

pub fn add(context: &Context, all: &Effects, findings: &mut Vec<Finding>) {
    let resources = &context.stack.resources;
    let here = Owner {
        stack: context.index,
        resource: 0,
    }..Owner {
        stack: context.index + 1,
        resource: 0,
    };
    let mut by_address: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, finding) in findings.iter().enumerate() {
        by_address
            .entry(finding.address.clone())
            .or_default()
            .push(position);
    }
    let mut found = Vec::new();
    for (step, effects) in [(Step::Drift, &all.of_drift), (Step::Apply, &all.of_apply)] {
        for (owner, effects) in effects.range(here.clone()) {
            let resource = &resources[owner.resource];
            let positions = by_address
                .get(&resource.label)
                .map_or(&[][..], Vec::as_slice);
            for position in positions.iter().filter(|_| step == Step::Drift) {
                if is_drift(&findings[*position]) {
                    annotate(&mut findings[*position], effects, all, resource);
                }
            }
            let siblings = positions
                .iter()
                .map(|position| &findings[*position])
                .collect();
            found.extend(
                Cause {
                    context,
                    resource,
                    step,
                    effects,
                    siblings,
                }
                .findings(),
            );
        }
    }
    findings.extend(found);
}

/// Whether all that it does is let packets through.
fn is_mere_link(resource: &Resource) -> bool {
    const OTHERS: [&str; 7] = [
        "aws_route",
        "aws_route_table_association",
        "aws_network_acl_rule",
        "aws_network_acl_association",
        "aws_ec2_managed_prefix_list_entry",
        "aws_ec2_transit_gateway_route",
        "aws_vpc_endpoint_route_table_association",
    ];
    RULE_TYPES.contains(&resource.type_name()) || OTHERS.contains(&resource.type_name())
}
