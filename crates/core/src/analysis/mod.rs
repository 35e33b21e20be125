//! Compares and diagnoses every stack against the inventory as it stands. A pure function.

mod gaps;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use driftscope_model::inventory::Misses;
use driftscope_model::text::count;
use driftscope_model::{Inventory, Kind, Reader, Scope, secrets};
use driftscope_terraform::{Action, Resource, Stack};
use serde::Serialize;

use super::Estate;
use crate::compare::coverage::Coverage;
use crate::compare::outputs::{self, Output};
use crate::compare::unevaluated::{self, Unevaluated};
use crate::compare::{Comparer, Comparison, Status, Verdict, absence};
use crate::health::{Condition, Examination, Health};
use crate::network::effects::Effects;
use crate::network::{Blueprint, Depth, Network};
use crate::resources::Lookup;
use crate::resources::claims::Claims;
use crate::rules::attribution::{self, Attribution};
use crate::rules::{self, Context, Finding, Severity, Unfinished};
use crate::topology::unmanaged::{self, Unmanaged};
use crate::views::{Caller, Object};
use crate::{identity, provenance, topology};

/// What to read beyond the basics.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub deep: bool,
    pub who: bool,
    pub unmanaged: bool,
    /// The resources, by stack and address, to read in depth.
    pub opened: BTreeSet<(usize, String)>,
    /// The resources whose history to look up, drifted or not.
    pub traced: BTreeSet<(usize, String)>,
}

/// A resource or a root output.
#[derive(Clone, Debug)]
pub struct Entry {
    pub stack: usize,
    pub address: String,
    /// Its index in its stack; `None` for an output.
    pub resource: Option<usize>,
    pub comparison: Comparison,
    /// Indexes into the findings, ignored ones included.
    pub findings: Vec<usize>,
    /// The worst of its findings that are not ignored.
    pub severity: Option<Severity>,
    /// `None` if the next apply leaves it alone.
    pub next_apply: Option<NextApply>,
    pub chain: Vec<String>,
    pub history: Vec<Attribution>,
    pub health: Option<Health>,
}

#[derive(Clone, Debug)]
pub struct NextApply {
    pub action: Action,
    pub replace_paths: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Incomplete {
    pub what: String,
    pub why: String,
}

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub entries: Vec<Entry>,
    /// The worst first; within one cause, the cause first.
    pub findings: Vec<Finding>,
    pub incomplete: BTreeSet<Incomplete>,
    /// Each with its stack. No read failed for these, so they do not make the audit incomplete.
    pub unevaluated: Vec<(usize, Unevaluated)>,
    /// Each with its stack. The read that it lacks is in `incomplete`.
    pub unfinished: Vec<(usize, Unfinished)>,
    /// The optional reads that failed. They are told, but do not make the audit incomplete.
    pub unchecked: BTreeSet<Incomplete>,
    /// Why the health of some resources is not known.
    pub unexamined: BTreeSet<String>,
    pub notices: Vec<String>,
    /// Each scope that was read, with its caller's ARN.
    pub identities: Vec<(Scope, String)>,
    pub unmanaged: BTreeSet<Unmanaged>,
    /// For questions about paths.
    pub blueprint: Arc<Blueprint>,
}

impl NextApply {
    fn of(context: &Context, resource: &Resource) -> Option<Self> {
        let change = context.change(resource)?;
        Some(Self {
            action: change.action,
            replace_paths: change.replace_paths.clone(),
        })
    }
}

impl Entry {
    /// Its health, if it is down or degraded.
    pub fn ailment(&self) -> Option<&Health> {
        self.health.as_ref().filter(|health| health.is_ailing())
    }

    /// `None` for an output.
    pub fn resource_in<'a>(&self, estate: &'a Estate) -> Option<&'a Resource> {
        Some(&estate.stacks[self.stack].resources[self.resource?])
    }

    fn new(stack: usize, address: String, comparison: Comparison) -> Self {
        Self {
            stack,
            address,
            resource: None,
            comparison,
            findings: Vec::new(),
            severity: None,
            next_apply: None,
            chain: Vec::new(),
            history: Vec::new(),
            health: None,
        }
    }
}

impl Analysis {
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.ignored.is_none())
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.open_findings()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// One line for all that could not be evaluated.
    pub fn unevaluated_notice(&self) -> Option<String> {
        let (_, first) = self.unevaluated.first()?;
        Some(format!(
            "Config not checked: {} could not be evaluated, such as {} of {}; --plan gives them all.",
            count(self.unevaluated.len(), "value"),
            first.argument,
            first.address
        ))
    }

    pub fn in_condition(&self, condition: Condition) -> usize {
        let healths = self.entries.iter().flat_map(|entry| &entry.health);
        healths.filter(|health| health.status == condition).count()
    }

    pub fn resources_with(&self, status: Status) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.resource.is_some() && entry.comparison.status == status)
            .count()
    }
}

type Compared = (Vec<Comparison>, Vec<Output>);

/// What the next apply does to a resource, and the chain that leads to that.
type Fate = (Option<NextApply>, Vec<String>);

struct Run<'a> {
    estate: &'a Estate,
    inventory: &'a Inventory,
    misses: &'a RefCell<Misses>,
    read_options: &'a ReadOptions,
    claims: Claims,
    examination: Examination,
}

impl Run<'_> {
    fn reader<'r>(&'r self, scope: &'r Scope) -> Reader<'r> {
        Reader {
            inventory: self.inventory,
            scope,
            misses: self.misses,
        }
    }

    fn compare(&self, index: usize) -> Compared {
        let stack = &self.estate.stacks[index];
        let opened: HashSet<_> = self
            .read_options
            .opened
            .iter()
            .filter(|(stack, _)| *stack == index)
            .map(|(_, address)| address)
            .collect();
        let lookups = stack.resources.iter().map(|resource| Lookup {
            stack,
            resource,
            reader: self.reader(&resource.scope),
            deep: self.read_options.deep || opened.contains(&resource.label),
        });
        let comparer = Comparer::new(stack, index, &self.claims);
        let mut comparisons: Vec<_> = lookups.map(|lookup| comparer.compare(&lookup)).collect();
        absence::doubt(stack, &mut comparisons, |resource| {
            self.reader(&resource.scope)
        });
        let outputs = outputs::compare(stack, &comparisons);
        (comparisons, outputs)
    }

    fn compare_all(&self) -> Vec<Compared> {
        (0..self.estate.stacks.len())
            .map(|index| self.compare(index))
            .collect()
    }

    fn contexts<'c>(&'c self, compared: &'c [Compared]) -> Vec<Context<'c>> {
        compared
            .iter()
            .enumerate()
            .map(|(index, compared)| self.context(index, compared))
            .collect()
    }

    /// With why some paths could not be followed.
    fn traffic(&self, blueprint: &Blueprint) -> (Effects, BTreeSet<String>) {
        let depth = if self.read_options.deep {
            Depth::Thorough
        } else {
            Depth::Thrifty
        };
        let network = Network::new(blueprint, self.inventory, depth);
        (
            network.effects(),
            network.pass_on(self.inventory, self.misses),
        )
    }

    fn diagnose(&self, context: &Context, effects: &Effects) -> (Vec<Finding>, Vec<Unfinished>) {
        let (mut findings, unfinished) = rules::findings(context);
        rules::traffic::add(context, effects, &mut findings);
        self.note_doubts(context, &findings);
        provenance::point_at_sources(context, &mut findings);
        identity::identify(context, &mut findings);
        for finding in &mut findings {
            if let Some(resource) = context.stack.resource(&finding.address) {
                let reader = context.reader(resource);
                add_names(&reader, context.stack, finding);
                if self.read_options.who && finding.rule.asks_who {
                    finding.changed_by = who_changed(&reader, resource, finding);
                }
            }
            for text in prose_of(finding) {
                *text = secrets::without_tokens(text);
            }
        }
        (findings, unfinished)
    }

    /// Asks for the provider's word on each resource in which something is seen to differ, or that is read in depth.
    fn note_doubts(&self, context: &Context, findings: &[Finding]) {
        let blamed: HashSet<_> = findings.iter().map(|finding| &finding.address).collect();
        let doubts = &mut self.misses.borrow_mut().doubts;
        for (resource, comparison) in context.stack.resources.iter().zip(context.comparisons) {
            let differs = matches!(comparison.status, Status::Drifted | Status::Missing)
                || comparison
                    .rows
                    .iter()
                    .any(|row| row.verdict == Verdict::Moved);
            if resource.opinion.is_none()
                && (differs || self.read_options.deep || blamed.contains(&resource.label))
            {
                doubts.insert((context.index, resource.label.clone()));
            }
        }
        doubts.extend(self.read_options.opened.iter().cloned());
    }

    fn context<'c>(&'c self, index: usize, (comparisons, outputs): &'c Compared) -> Context<'c> {
        Context::new(
            &self.estate.stacks,
            index,
            (comparisons, outputs),
            &self.claims,
            self.inventory,
            self.misses,
        )
    }

    /// What says which stack a notice is about, where there are several.
    fn prefix(&self, stack: &Stack) -> String {
        if self.estate.stacks.len() > 1 {
            format!("{}: ", stack.inputs.name)
        } else {
            String::new()
        }
    }

    fn add_findings(
        &self,
        context: &Context,
        effects: &Effects,
        analysis: &mut Analysis,
    ) -> Vec<Fate> {
        let Context { index, stack, .. } = *context;
        let (mut findings, unfinished) = self.diagnose(context, effects);
        let unused = self.estate.ignores[index].apply(&mut findings, self.estate.read_at);
        analysis.findings.extend(findings);
        let of_provider = stack.inputs.forecast.iter().flat_map(|it| &it.notices);
        for notice in stack
            .inputs
            .notices
            .iter()
            .chain(of_provider)
            .chain(&unused)
        {
            analysis.notices.push(self.prefix(stack) + notice);
        }
        self.add_left_out(stack, analysis);
        self.add_unfinished(index, unfinished, analysis);
        let resources = stack.resources.iter();
        resources
            .map(|resource| (NextApply::of(context, resource), context.chain(resource)))
            .collect()
    }

    fn add_entries(
        &self,
        index: usize,
        compared: Compared,
        fates: Vec<Fate>,
        analysis: &mut Analysis,
    ) {
        let stack = &self.estate.stacks[index];
        let mut coverage = Coverage::new(stack);
        let (comparisons, outputs) = compared;
        for (position, (mut comparison, (next_apply, chain))) in
            comparisons.into_iter().zip(fates).enumerate()
        {
            let resource = &stack.resources[position];
            let label = resource.label.clone();
            analysis
                .incomplete
                .extend(self.unreported_gap(stack, resource, &comparison));
            let action = next_apply.as_ref().map_or(Action::NoOp, |it| it.action);
            coverage.qualify(resource, action, &mut comparison);
            let reader = self.reader(&resource.scope);
            let history = if self.read_options.traced.contains(&(index, label.clone())) {
                attribution::read_history(&reader, resource)
            } else {
                attribution::known_history(&reader, resource)
            };
            analysis.entries.push(Entry {
                resource: Some(position),
                next_apply,
                chain,
                history,
                health: self.examination.of(&reader, stack, resource, &comparison),
                ..Entry::new(index, label, comparison)
            });
        }
        let mut unknown = coverage.finish();
        unknown.extend(
            outputs
                .iter()
                .filter_map(|output| unevaluated::output(stack, output)),
        );
        let unknown = unknown.into_iter().map(|value| (index, value));
        analysis.unevaluated.extend(unknown);
        for output in outputs {
            let address = format!("output.{}", output.name);
            analysis
                .entries
                .push(Entry::new(index, address, output.comparison));
        }
        if self.read_options.unmanaged {
            for (scope, vpc) in self.vpcs_of(stack) {
                let found = unmanaged::in_vpc(&self.estate.stacks, &self.reader(scope), vpc);
                analysis.unmanaged.extend(found);
            }
        }
    }

    fn vpcs_of<'r>(&'r self, stack: &'r Stack) -> BTreeSet<(&'r Scope, &'r str)> {
        let mut vpcs = BTreeSet::new();
        for resource in &stack.resources {
            let vpc = if resource.type_name() == "aws_vpc" {
                resource.id()
            } else {
                // An instance's VPC is not in its state.
                let reader = self.reader(&resource.scope);
                let instance = reader.peek(Kind::Instance, resource.id());
                Object(instance.unwrap_or(resource.state())).vpc_id()
            };
            if vpc.starts_with("vpc-") {
                vpcs.insert((&resource.scope, vpc));
            }
        }
        vpcs
    }
}

fn prose_of(finding: &mut Finding) -> impl Iterator<Item = &mut String> {
    std::iter::once(&mut finding.summary)
        .chain(&mut finding.why)
        .chain(&mut finding.evidence)
}

/// Puts names beside the ids in the finding's texts.
fn add_names(reader: &Reader, stack: &Stack, finding: &mut Finding) {
    // A group that was attached by hand has not been read. Asking for it brings its name in the next round.
    let live = finding
        .attributes
        .iter()
        .flat_map(|row| row.actual().texts());
    for group in live.filter(|id| id.starts_with("sg-")) {
        let _ = reader.get(Kind::Group, group);
    }
    for text in prose_of(finding) {
        *text = topology::with_own_names(reader, stack, text);
    }
}

/// The latest change behind the finding. One that is certain outranks a guess.
fn who_changed(reader: &Reader, resource: &Resource, finding: &Finding) -> Option<Attribution> {
    let rows = if finding.attributes.is_empty() {
        vec![None]
    } else {
        finding.attributes.iter().map(Some).collect()
    };
    rows.into_iter()
        .filter_map(|row| attribution::explain(reader, resource, row).ok().flatten())
        .max_by_key(|found| (!found.guess, found.time))
}

/// Hands one stack's findings, with their context, to a fix's planner.
pub fn with_findings<T>(
    estate: &Estate,
    inventory: &Inventory,
    misses: &RefCell<Misses>,
    read_options: &ReadOptions,
    stack: usize,
    then: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> T,
) -> T {
    let read_options = ReadOptions {
        who: false,
        ..read_options.clone()
    };
    let run = Run {
        estate,
        inventory,
        misses,
        read_options: &read_options,
        claims: Claims::new(&estate.stacks),
        examination: Examination::default(),
    };
    let compared = run.compare_all();
    let contexts = run.contexts(&compared);
    let (effects, _) = run.traffic(&Blueprint::of(&contexts));
    let (mut findings, _) = run.diagnose(&contexts[stack], &effects);
    estate.ignores[stack].apply(&mut findings, estate.read_at);
    then(&contexts[stack], &findings)
}

pub fn analyse(
    estate: &Estate,
    inventory: &Inventory,
    misses: &RefCell<Misses>,
    read_options: &ReadOptions,
) -> Analysis {
    let run = Run {
        estate,
        inventory,
        misses,
        read_options,
        claims: Claims::new(&estate.stacks),
        examination: Examination::default(),
    };
    let mut analysis = Analysis::default();
    let compared = run.compare_all();
    let contexts = run.contexts(&compared);
    analysis.blueprint = Arc::new(Blueprint::of(&contexts));
    let (effects, unfollowed) = run.traffic(&analysis.blueprint);
    let fates: Vec<_> = contexts
        .iter()
        .map(|context| run.add_findings(context, &effects, &mut analysis))
        .collect();
    drop(contexts);
    for (index, (compared, fates)) in compared.into_iter().zip(fates).enumerate() {
        run.add_entries(index, compared, fates, &mut analysis);
    }
    for (scope, kind, table) in inventory.tables() {
        if kind == Kind::Caller
            && let Some(caller) = table.items.values().next()
        {
            let arn = Caller(caller).arn().to_owned();
            analysis.identities.push((scope.clone(), arn));
        }
    }
    gaps::add_failed_reads(&mut analysis, estate, &misses.borrow());
    gaps::add_unfollowed_paths(&mut analysis, unfollowed);
    // After the gaps, so that a snapshot which lacks what health asks for is still complete.
    let unexamined = run.examination.pass_on(&mut misses.borrow_mut());
    gaps::add_unknown_health(&mut analysis, unexamined);
    analysis.notices.extend(analysis.unevaluated_notice());
    order(&mut analysis.findings);
    link_findings(&mut analysis);
    analysis
}

/// Gives each entry its findings and its severity.
fn link_findings(analysis: &mut Analysis) {
    let mut entries: HashMap<_, _> = analysis
        .entries
        .iter_mut()
        .map(|entry| ((entry.stack, entry.address.clone()), entry))
        .collect();
    for (index, finding) in analysis.findings.iter().enumerate() {
        if let Some(entry) = entries.get_mut(&(finding.stack, finding.address.clone())) {
            entry.findings.push(index);
            if finding.ignored.is_none() {
                entry.severity = entry.severity.max(Some(finding.severity));
            }
        }
    }
}

/// Findings with one cause stay together, the cause first, and the worst group leads.
fn order(findings: &mut [Finding]) {
    let causes: HashMap<_, _> = findings
        .iter()
        .filter_map(|finding| {
            Some((
                (finding.stack, finding.address.clone()),
                finding.cause.clone()?,
            ))
        })
        .collect();
    let lineage = |finding: &Finding| {
        let mut line: Vec<_> = std::iter::successors(Some(finding.address.clone()), |address| {
            causes.get(&(finding.stack, address.clone())).cloned()
        })
        .take(8)
        .collect();
        line.reverse();
        line
    };
    let mut worst = HashMap::new();
    for finding in findings.iter() {
        let slot = worst
            .entry((finding.stack, lineage(finding).swap_remove(0)))
            .or_insert(finding.severity);
        *slot = finding.severity.max(*slot);
    }
    findings.sort_by_cached_key(|finding| {
        let line = lineage(finding);
        let rank = rules::RULES
            .iter()
            .position(|rule| rule.code == finding.rule.code);
        (
            std::cmp::Reverse(worst[&(finding.stack, line[0].clone())]),
            finding.stack,
            line,
            rank,
            finding.id.clone(),
        )
    });
}
