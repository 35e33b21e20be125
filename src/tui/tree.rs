//! The module tree, worst first. It is built off the drawing thread; only filtering and folding happen per key.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftscope_core::Analysis;
use driftscope_core::analysis::Entry;
use driftscope_core::compare::Status;
use driftscope_core::health::Condition;
use driftscope_core::rules::Severity;
use driftscope_engine::Session;
use unicode_width::UnicodeWidthStr;

use super::haystack::{self, Needle};

/// Names a node across rebuilds: its stack, and its address or module path.
pub type NodeKey = (usize, String);

pub struct Node {
    pub key: NodeKey,
    pub label: String,
    pub depth: usize,
    /// Its index among the analysis's entries; `None` for a module or a stack.
    pub entry: Option<usize>,
    /// What is down, the errors, the warnings and the resources at or beneath it.
    pub counts: [usize; 4],
    is_quiet: bool,
    haystack: String,
    /// The index after its last descendant.
    pub end: usize,
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// The columns that its longest label takes, with its indent.
    pub width: usize,
    by_key: HashMap<NodeKey, usize>,
}

#[derive(Default)]
struct Branch {
    branches: BTreeMap<String, Branch>,
    leaves: Vec<usize>,
    worst: Rank,
}

type Rank = (Option<Condition>, Option<Severity>, bool);

fn rank(entry: &Entry) -> Rank {
    (
        entry.ailment().map(|health| health.status),
        entry.severity,
        entry.severity.is_none()
            && entry.comparison.status != Status::InSync
            && entry.resource.is_some()
            && entry.comparison.gap.is_none(),
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Everything,
    DriftOnly,
}

impl Tree {
    pub fn new(session: &Session, analysis: &Analysis) -> Self {
        let mut root = Branch::default();
        for (index, entry) in analysis.entries.iter().enumerate() {
            let stack = &session.estate.stacks[entry.stack];
            let modules = entry
                .resource
                .into_iter()
                .flat_map(|index| &stack.resources[index].address.modules)
                .map(|(name, key)| format!("module.{name}{key}"));
            let mut branch = &mut root;
            for step in (session.estate.stacks.len() > 1)
                .then(|| stack.inputs.name.clone())
                .into_iter()
                .chain(modules)
            {
                branch = branch.branches.entry(step).or_default();
                branch.worst = branch.worst.max(rank(entry));
            }
            branch.leaves.push(index);
        }
        let mut tree = Self::default();
        tree.add(&root, "", 0, session, analysis);
        let nodes = tree.nodes.iter();
        tree.width = nodes
            .clone()
            .map(|it| 2 * it.depth + it.label.width())
            .max()
            .unwrap_or(0);
        tree.by_key = nodes.map(|node| node.key.clone()).zip(0..).collect();
        tree
    }

    pub fn position(&self, key: &NodeKey) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn find(&self, key: &NodeKey) -> Option<&Node> {
        self.nodes.get(self.position(key)?)
    }

    fn add(
        &mut self,
        branch: &Branch,
        path: &str,
        depth: usize,
        session: &Session,
        analysis: &Analysis,
    ) {
        let leaves = branch
            .leaves
            .iter()
            .map(|index| (rank(&analysis.entries[*index]), Ok(*index)));
        let mut children: Vec<_> = leaves
            .chain(
                branch
                    .branches
                    .iter()
                    .map(|(name, child)| (child.worst, Err((name, child)))),
            )
            .collect();
        children.sort_by_key(|(worst, _)| std::cmp::Reverse(*worst));
        for (_, child) in children {
            let at = self.nodes.len();
            match child {
                Ok(index) => self
                    .nodes
                    .push(leaf(index, depth, at + 1, session, analysis)),
                Err((name, child)) => {
                    let path = format!("{path}{name}.");
                    self.nodes.push(Node {
                        key: (0, path.clone()),
                        label: name.clone(),
                        depth,
                        entry: None,
                        counts: [0; 4],
                        is_quiet: true,
                        haystack: String::new(),
                        end: 0,
                    });
                    self.add(child, &path, depth + 1, session, analysis);
                    let beneath = self.nodes[at + 1..]
                        .iter()
                        .filter(|node| node.entry.is_some());
                    let counts = beneath.fold([0; 4], |sum, node| {
                        [0, 1, 2, 3].map(|index| sum[index] + node.counts[index])
                    });
                    (
                        self.nodes[at].counts,
                        self.nodes[at].end,
                        self.nodes[at].key.0,
                    ) = (counts, self.nodes.len(), self.nodes[at + 1].key.0);
                }
            }
        }
    }

    /// The indexes of the nodes to show. A filter looks inside folded modules too.
    pub fn visible(
        &self,
        filter: &str,
        listed: Shown,
        folded: &HashSet<NodeKey>,
        people: &HashMap<NodeKey, String>,
    ) -> Vec<usize> {
        let haystacks = self.nodes.iter().map(|node| node.haystack.as_str());
        let words = filter.split_whitespace();
        let words: Vec<_> = words
            .map(|word| Needle::new(word, haystacks.clone()))
            .collect();
        let has = |node: &Node, word: &Needle| {
            word.is_in(&node.haystack) || people.get(&node.key).is_some_and(|it| word.is_in(it))
        };
        let is_wanted = |node: &Node| {
            node.entry.is_some()
                && !(listed == Shown::DriftOnly && node.is_quiet)
                && words.iter().all(|word| has(node, word))
        };
        let wanted: Vec<_> = self.nodes.iter().map(is_wanted).collect();
        let mut visible = Vec::new();
        let mut index = 0;
        while let Some(node) = self.nodes.get(index) {
            let has_wanted = wanted[index..node.end].contains(&true);
            visible.extend(has_wanted.then_some(index));
            index = if has_wanted
                && (node.entry.is_some() || !words.is_empty() || !folded.contains(&node.key))
            {
                index + 1
            } else {
                node.end
            };
        }
        visible
    }

    /// Of the visible nodes, the one that the filter names exactly, else the first resource.
    pub fn best_match(&self, visible: &[usize], filter: &str) -> Option<usize> {
        let leaves = || (0..visible.len()).filter(|row| self.nodes[visible[*row]].entry.is_some());
        let exact = haystack::exact_forms(filter).filter(|_| !filter.is_empty());
        let mut exact = exact
            .filter_map(|it| leaves().find(|row| self.nodes[visible[*row]].haystack.contains(&it)));
        exact.next().or_else(|| leaves().next())
    }
}

fn leaf(index: usize, depth: usize, end: usize, session: &Session, analysis: &Analysis) -> Node {
    let entry = &analysis.entries[index];
    let resource = entry.resource_in(&session.estate);
    let prefix = resource.map_or(0, |resource| {
        driftscope_model::address::module_prefix(&resource.address.modules).len()
    });
    Node {
        key: (entry.stack, entry.address.clone()),
        label: entry.address[prefix..].to_owned(),
        depth,
        entry: Some(index),
        counts: [
            entry
                .ailment()
                .is_some_and(|it| it.status == Condition::Down),
            entry.severity == Some(Severity::Error),
            entry.severity == Some(Severity::Warning),
            true,
        ]
        .map(usize::from),
        is_quiet: entry.severity.is_none()
            && entry.ailment().is_none()
            && matches!(entry.comparison.status, Status::InSync | Status::NotChecked),
        haystack: haystack::of(&session.estate, analysis, entry),
        end,
    }
}
