//! Compares and diagnoses every stack against the inventory as it stands. A pure function.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use driftscope_model::inventory::Misses;
use driftscope_model::{Gap, Inventory, Kind, Reader, Scope, secrets, text};
use serde::Serialize;

use super::Estate;
use crate::compare::outputs::{self, Output};
use crate::compare::{self, Comparison, Status};
use crate::resources::claims::Claims;
use crate::resources::{self, Lookup};
use crate::rules::attribution::{self, Attribution};
use crate::rules::{self, Context, Finding, Severity};
use crate::topology::unmanaged::{self, Unmanaged};
use crate::{fix, topology};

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
    pub chain: Vec<String>,
    pub history: Vec<Attribution>,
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
    pub notices: Vec<String>,
    /// Each scope that was read, with its caller's ARN.
    pub identities: Vec<(Scope, String)>,
    pub unmanaged: BTreeSet<Unmanaged>,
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

    pub fn resources_with(&self, status: Status) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.resource.is_some() && entry.comparison.status == status)
            .count()
    }
}

struct Run<'a> {
    estate: &'a Estate,
    inventory: &'a Inventory,
    misses: &'a RefCell<Misses>,
    read_options: &'a ReadOptions,
    claims: Claims,
}

impl Run<'_> {
    fn reader<'r>(&'r self, scope: &'r Scope) -> Reader<'r> {
        Reader {
            inventory: self.inventory,
            scope,
            misses: self.misses,
        }
    }

    fn compare(&self, index: usize) -> (Vec<Comparison>, Vec<Output>) {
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
        let comparisons: Vec<_> = lookups
            .map(|lookup| compare::compare(&lookup, &self.claims, index))
            .collect();
        let outputs = outputs::compare(stack, &comparisons);
        (comparisons, outputs)
    }

    fn diagnose(&self, context: &Context) -> Vec<Finding> {
        let mut findings = rules::findings(context);
        for finding in &mut findings {
            let resource = context.stack.resource(&finding.address);
            // With no object to tell them apart, two stacks' findings differ by their state.
            let owner = resource
                .map(|resource| resource.id())
                .filter(|id| !id.is_empty())
                .unwrap_or(if context.stacks.len() > 1 {
                    &context.stack.inputs.name
                } else {
                    ""
                });
            finding.id = text::digest(secrets::without_tokens(&format!(
                "{} {} {owner} {}",
                finding.rule.code, finding.address, finding.case
            )))[..10]
                .to_owned();
            fix::add_offers(context, finding);
            let reader = resource.map(|resource| context.reader(resource));
            // A group that was attached by hand is worth its name.
            let groups = finding
                .attributes
                .iter()
                .flat_map(|row| row.actual().texts())
                .filter(|id| id.starts_with("sg-"));
            groups.for_each(|id| drop(reader.map(|reader| reader.get(Kind::Group, id))));
            for text in [&mut finding.summary]
                .into_iter()
                .chain(&mut finding.why)
                .chain(&mut finding.evidence)
            {
                *text = secrets::without_tokens(&reader.map_or_else(
                    || text.clone(),
                    |reader| topology::with_names(&reader, text),
                ));
            }
            if let Some((resource, reader)) = resource
                .zip(reader)
                .filter(|_| self.read_options.who && finding.rule.asks_who)
            {
                let rows: Vec<_> = if finding.attributes.is_empty() {
                    vec![None]
                } else {
                    finding.attributes.iter().map(Some).collect()
                };
                let found = rows
                    .into_iter()
                    .filter_map(|row| attribution::explain(&reader, resource, row).ok().flatten());
                finding.changed_by = found.max_by_key(|found| (!found.guess, found.time));
            }
        }
        findings
    }

    fn context<'c>(
        &'c self,
        index: usize,
        (comparisons, outputs): &'c (Vec<Comparison>, Vec<Output>),
    ) -> Context<'c> {
        Context::new(
            &self.estate.stacks,
            index,
            (comparisons, outputs),
            &self.claims,
            self.inventory,
            self.misses,
        )
    }

    fn add_stack(&self, index: usize, analysis: &mut Analysis) {
        let (stack, compared) = (&self.estate.stacks[index], self.compare(index));
        let context = self.context(index, &compared);
        let mut findings = self.diagnose(&context);
        let prefix = if self.estate.stacks.len() > 1 {
            format!("{}: ", stack.inputs.name)
        } else {
            String::new()
        };
        let unused = self.estate.ignores[index].apply(&mut findings, self.estate.read_at);
        analysis.notices.extend(
            stack
                .inputs
                .notices
                .iter()
                .chain(&unused)
                .map(|notice| format!("{prefix}{notice}")),
        );
        analysis.findings.extend(findings);
        let chains: Vec<_> = stack
            .resources
            .iter()
            .map(|resource| context.chain(resource))
            .collect();
        let entry = |address, resource, comparison| Entry {
            stack: index,
            address,
            resource,
            comparison,
            findings: Vec::new(),
            severity: None,
            chain: Vec::new(),
            history: Vec::new(),
        };
        for (position, ((resource, comparison), chain)) in stack
            .resources
            .iter()
            .zip(compared.0)
            .zip(chains)
            .enumerate()
        {
            if let (Some(Gap::Failed(why)), Some(known)) =
                (&comparison.gap, resources::type_named(resource.type_name()))
            {
                let is_reported = self
                    .misses
                    .borrow()
                    .failed
                    .iter()
                    .any(|(_, _, other)| other == why);
                let what = || {
                    if comparison.live.attributes.is_map() {
                        format!("{prefix}{}", resource.label)
                    } else {
                        format!("{} {}", known.kind.service(), resource.scope)
                    }
                };
                analysis
                    .incomplete
                    .extend((!is_reported).then(|| Incomplete {
                        what: what(),
                        why: why.clone(),
                    }));
            }
            let is_traced = !self.read_options.traced.is_empty()
                && self
                    .read_options
                    .traced
                    .contains(&(index, resource.label.clone()));
            let history = attribution::history(&self.reader(&resource.scope), resource, is_traced);
            analysis.entries.push(Entry {
                chain,
                history,
                ..entry(resource.label.clone(), Some(position), comparison)
            });
        }
        analysis.entries.extend(
            compared
                .1
                .into_iter()
                .map(|output| entry(format!("output.{}", output.name), None, output.comparison)),
        );
        if self.read_options.unmanaged {
            let vpcs = stack.resources.iter().filter_map(|resource| {
                let live = self
                    .reader(&resource.scope)
                    .peek(Kind::Instance, resource.id())
                    .unwrap_or(resource.state());
                Some((
                    &resource.scope,
                    if resource.type_name() == "aws_vpc" {
                        resource.id()
                    } else {
                        live["vpc_id"].some_text()?
                    },
                ))
            });
            for (scope, vpc) in vpcs
                .filter(|(_, vpc)| vpc.starts_with("vpc-"))
                .collect::<BTreeSet<_>>()
            {
                analysis.unmanaged.extend(unmanaged::in_vpc(
                    &self.estate.stacks,
                    &self.reader(scope),
                    vpc,
                ));
            }
        }
    }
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
    };
    let compared = run.compare(stack);
    let context = run.context(stack, &compared);
    then(&context, &run.diagnose(&context))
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
    };
    let mut analysis = Analysis::default();
    (0..estate.stacks.len()).for_each(|index| run.add_stack(index, &mut analysis));
    let callers = inventory
        .tables()
        .filter(|(_, kind, _)| *kind == Kind::Caller);
    analysis.identities = callers
        .filter_map(|(scope, _, table)| {
            Some((
                scope.clone(),
                table.items.values().next()?["arn"].to_string(),
            ))
        })
        .collect();

    let misses = misses.borrow();
    let absent = misses
        .unread
        .iter()
        .filter(|query| estate.snapshot.is_some() && !query.kind.is_trail());
    let absent = absent.map(|query| {
        (
            query.scope.clone(),
            query.kind,
            "it is not in the snapshot".to_owned(),
        )
    });
    for (scope, kind, why) in misses.failed.iter().cloned().chain(absent) {
        match kind.is_trail() {
            true => analysis
                .notices
                .push(format!("Who changed things is not known in full: {why}.")),
            false => drop(analysis.incomplete.insert(Incomplete {
                what: format!("{} {scope}", kind.service()),
                why,
            })),
        }
    }
    analysis.notices.dedup();
    analysis
        .incomplete
        .extend(estate.broken.iter().map(|(name, why)| Incomplete {
            what: format!("stack {name}"),
            why: why.clone(),
        }));

    order(&mut analysis.findings);
    let positions: HashMap<_, _> = analysis
        .entries
        .iter()
        .enumerate()
        .map(|(position, entry)| ((entry.stack, entry.address.clone()), position))
        .collect();
    for (index, finding) in analysis.findings.iter().enumerate() {
        if let Some(entry) = positions
            .get(&(finding.stack, finding.address.clone()))
            .map(|position| &mut analysis.entries[*position])
        {
            entry.findings.push(index);
            entry.severity = entry
                .severity
                .max(finding.ignored.is_none().then_some(finding.severity));
        }
    }
    analysis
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
