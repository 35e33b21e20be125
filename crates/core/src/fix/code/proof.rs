//! Proves an edit by evaluating the code as it would leave it.
//!
//! An evaluation costs as much as the whole stack. So the edits that findings offer are proved together, wherever they
//! cannot affect each other's outcome.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use driftscope_model::{Address, Value};
use driftscope_terraform::hcl::Span;
use driftscope_terraform::{Resource, Stack};

use super::index::CodeIndex;
use crate::fix::draft::{Edits, spliced};
use crate::fix::step::Splice;

/// What must be so once the edit is made.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Expectation {
    /// The resource's argument is a list of group ids.
    GroupIds {
        label: String,
        argument: &'static str,
    },
    /// The resource's argument is a list of known length, with no blank member.
    FullList {
        label: String,
        argument: &'static str,
    },
    /// No instance of this resource's block, in any call of its module, has more unknown arguments than it had.
    NoNewUnknowns { block: Address },
}

/// A stretch of a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Region {
    pub file: Arc<str>,
    pub span: Span,
}

pub struct EditClaim {
    pub expectation: Expectation,
    /// The code in which an edit for the same kind of expectation could change the outcome, its own edit included.
    pub rests_on: Vec<Region>,
    /// What the user is told if it does not hold.
    pub refusal: String,
}

/// Edits that are possible if the claim holds.
pub struct Candidate {
    pub edits: Edits,
    pub claim: EditClaim,
}

impl Expectation {
    pub fn holds(&self, code: &CodeIndex, edited: &Stack) -> bool {
        let list = |label: &str, argument: &str| {
            let value = &edited.resource(label)?.arguments()[argument];
            value.is_list().then_some(value)
        };
        match self {
            Self::GroupIds { label, argument } => list(label, argument)
                .is_some_and(|groups| groups.texts().all(|group| group.starts_with("sg-"))),
            Self::FullList { label, argument } => {
                list(label, argument).is_some_and(|list| !list.items().iter().any(Value::is_blank))
            }
            Self::NoNewUnknowns { block } => code.made_with(block).iter().all(|old| {
                edited
                    .resource(&old.label)
                    .is_some_and(|new| unknown_arguments(new) <= unknown_arguments(old))
            }),
        }
    }
}

fn unknown_arguments(resource: &Resource) -> usize {
    let arguments = resource.arguments().entries().values();
    arguments.filter(|value| value.is_unknown()).count()
}

/// The stack as the edits would leave it; `None` if they overlap.
pub fn evaluate(stack: &Stack, edits: &Edits) -> Option<Stack> {
    let mut sources = stack.config.sources.clone();
    for (file, splices) in edits {
        // A document that the code reads is not at hand in masked text.
        let Some(text) = sources.get_mut(file) else {
            continue;
        };
        *text = spliced(file, text, splices.clone())?.1.into();
    }
    Some(Stack::restore(
        stack.inputs.clone(),
        Stack::parse_sources(sources, &[]),
        &BTreeMap::new(),
    ))
}

impl Candidate {
    fn splices_in(&self, region: &Region) -> Vec<&Splice> {
        let in_file = self.edits.get(&*region.file).into_iter().flatten();
        in_file
            .filter(|splice| region.span.contains(&splice.start))
            .collect()
    }
}

/// Candidates that agree on all the code that any of them rests on.
struct Batch<'c> {
    kind: Discriminant<Expectation>,
    regions: HashMap<&'c Region, Vec<&'c Splice>>,
    members: Vec<usize>,
}

/// The positions of the candidates, in groups that one evaluation can judge as it would each alone.
fn batches(candidates: &[Candidate]) -> Vec<Vec<usize>> {
    let mut batches: Vec<Batch> = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let kind = discriminant(&candidate.claim.expectation);
        let regions: HashMap<_, _> = candidate
            .claim
            .rests_on
            .iter()
            .map(|region| (region, candidate.splices_in(region)))
            .collect();
        let agrees = |batch: &Batch| {
            regions.iter().all(|(region, splices)| {
                let theirs = batch.regions.get(region);
                theirs.is_none_or(|theirs| theirs == splices)
            })
        };
        let fitting = batches
            .iter_mut()
            .find(|batch| batch.kind == kind && agrees(batch));
        match fitting {
            Some(batch) => {
                batch.regions.extend(regions);
                batch.members.push(position);
            }
            None => batches.push(Batch {
                kind,
                regions,
                members: vec![position],
            }),
        }
    }
    batches.into_iter().map(|batch| batch.members).collect()
}

/// All their splices, each once: the instances of one block offer the same edit.
fn merged<'c>(candidates: impl Iterator<Item = &'c Candidate>) -> Edits {
    let mut seen = BTreeSet::new();
    let mut merged = Edits::new();
    for (file, splices) in candidates.flat_map(|candidate| &candidate.edits) {
        for splice in splices {
            if seen.insert((file, splice.start, &splice.old, &splice.new)) {
                merged.entry(file.clone()).or_default().push(splice.clone());
            }
        }
    }
    merged
}

/// For each candidate, why it is refused, or `None` if its claim holds.
pub fn refusals<'c>(code: &CodeIndex, candidates: &'c [Candidate]) -> Vec<Option<&'c str>> {
    let mut refusals: Vec<_> = candidates
        .iter()
        .map(|candidate| Some(candidate.claim.refusal.as_str()))
        .collect();
    let mut pending = batches(candidates);
    while let Some(mut members) = pending.pop() {
        let edits = merged(members.iter().map(|position| &candidates[*position]));
        let parses = |edited: &Stack| {
            let mut broken = edited.config.broken.iter();
            !broken.any(|file| edits.contains_key(file))
        };
        match evaluate(code.stack, &edits).filter(parses) {
            Some(edited) => {
                let mut verdicts = HashMap::new();
                for position in members {
                    let expectation = &candidates[position].claim.expectation;
                    let holds = verdicts
                        .entry(expectation)
                        .or_insert_with(|| expectation.holds(code, &edited));
                    if *holds {
                        refusals[position] = None;
                    }
                }
            }
            // An edit that breaks its file must not take the others with it.
            None if members.len() > 1 => {
                pending.push(members.split_off(members.len() / 2));
                pending.push(members);
            }
            None => {}
        }
    }
    refusals
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const LISTS: &str = r#"
        locals { shared = ["one", "two"] }
        resource "aws_instance" "a" { groups = ["alpha"] }
        resource "aws_instance" "b" { groups = ["beta"] }
        resource "aws_instance" "c" { groups = local.shared }
        resource "aws_instance" "d" { groups = local.shared }
    "#;

    /// Writes `new` for `old`, and claims that the instance then has ids. It rests on that line.
    fn candidate(name: &str, old: &str, new: &str) -> Candidate {
        let start = LISTS.find(old).unwrap();
        let line = LISTS[..start].rfind('\n').unwrap()..start + LISTS[start..].find('\n').unwrap();
        let splice = Splice {
            start,
            old: old.to_owned(),
            new: new.to_owned(),
        };
        let claim = EditClaim {
            expectation: Expectation::GroupIds {
                label: format!("aws_instance.{name}"),
                argument: "groups",
            },
            rests_on: vec![Region {
                file: "main.tf".into(),
                span: line,
            }],
            refusal: "refused".to_owned(),
        };
        Candidate {
            edits: [("main.tf".to_owned(), vec![splice])].into(),
            claim,
        }
    }

    fn proved(candidates: &[Candidate]) -> Vec<bool> {
        let estate = Scenario::new(LISTS).estate();
        let refusals = refusals(&CodeIndex::new(&estate.stacks[0]), candidates);
        refusals.iter().map(Option::is_none).collect()
    }

    #[test]
    fn separate_and_equal_edits_share_one_evaluation() {
        let candidates = [
            candidate("a", "alpha", "sg-1"),
            candidate("b", "beta", "still-a-name"),
            candidate("c", r#""one", "two""#, r#""sg-1""#),
            candidate("d", r#""one", "two""#, r#""sg-1""#),
        ];
        assert_eq!(batches(&candidates), [[0, 1, 2, 3]]);
        assert_eq!(proved(&candidates), [true, false, true, true]);
    }

    #[test]
    fn an_edit_is_not_proved_by_the_help_of_another() {
        let halves = [candidate("c", "one", "sg-1"), candidate("d", "two", "sg-2")];
        assert_eq!(proved(&halves), [false, false]);
    }

    #[test]
    fn an_edit_that_breaks_the_file_is_refused_alone() {
        let candidates = [
            candidate("a", "alpha", "sg-1"),
            candidate("b", "beta", "\""),
        ];
        assert_eq!(proved(&candidates), [true, false]);
    }

    #[test]
    fn the_offers_are_those_that_can_be_planned() {
        let mut scenario = Scenario::new(
            r#"
            locals { names = ["web"] }
            resource "aws_security_group" "web" { name = "web" }
            resource "aws_instance" "direct" { vpc_security_group_ids = [aws_security_group.web.name] }
            resource "aws_instance" "indirect" { vpc_security_group_ids = local.names }
            "#,
        )
        .applied("aws_security_group.web", json!({"id": "sg-1"}));
        for name in ["direct", "indirect"] {
            scenario = scenario.applied(
                &format!("aws_instance.{name}"),
                json!({"id": format!("i-{name}"), "vpc_security_group_ids": ["sg-1"], "group_names": ["web"]}),
            );
        }
        let outcomes = scenario.with_findings(|context, findings| {
            let remedy = crate::rules::Remedy::UseGroupIds;
            let mut outcomes = Vec::new();
            for finding in findings {
                if finding.remedies.contains(&remedy) {
                    let planned = crate::fix::plan(context, finding, &remedy);
                    outcomes.push((finding.clone(), planned.err().map(|why| why.to_string())));
                }
            }
            outcomes
        });
        let [(direct, None), (indirect, Some(why))] = &outcomes[..] else {
            panic!("{outcomes:#?}");
        };
        assert_eq!(direct.fixes.len(), 1);
        assert_eq!(
            why,
            "the names at main.tf:5 come from elsewhere; pass ids there"
        );
        assert!(indirect.fixes.is_empty());
        let refusal = format!("no automatic edit: {why}");
        assert!(indirect.evidence.contains(&refusal));
    }
}
