//! Pairs the objects that an apply destroys with the resources that create them again.
//!
//! New resources are filed under what they say about their object, so each old one is looked up and not compared with all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use driftscope_model::address::Key;
use driftscope_model::{GroupRule, Scope, Value};
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::description::{Description, Facts, Likeness, Predecessors};
use crate::resources::security_group::{rule_resources, standalone_rules};
use crate::rules::Context;

/// How long a chain of moved resources is followed, each holding the id of the one before.
const MOST_ROUNDS: usize = 12;

/// An object that is destroyed and created again.
pub struct Rename {
    pub from: String,
    /// The new addresses of its own type that describe it. Look-alikes share one list.
    pub to: Rc<[String]>,
    pub(super) succession: Succession,
    /// The index of `from` in the stack.
    pub(super) position: usize,
}

pub(super) enum Succession {
    /// One new address describes it, and describes nothing else.
    Certain,
    Ambiguous,
    /// A group rule that these resources of other types create again.
    Retyped(Vec<String>),
}

/// A resource that the apply destroys or creates.
#[derive(Clone, Copy)]
struct Changed<'a> {
    position: usize,
    resource: &'a Resource,
    change: &'a PlannedChange,
}

/// Old objects, and the new resources that describe each of them, by their indexes in the stack.
struct Match {
    old: Vec<usize>,
    new: Vec<usize>,
}

/// The new resources among which an old object may look for its successor.
#[derive(PartialEq, Eq, Hash)]
struct Pool<'a> {
    type_name: &'a str,
    scope: &'a Scope,
    likeness: Likeness,
    /// The block whose replaced instances these are. `None` is the addresses that state does not have.
    block: Option<String>,
    /// The name and key that they share, whatever modules are around them.
    namesake: Option<(&'a str, &'a Key)>,
}

/// For each list of attributes that is used to describe an object: by their values, a bucket's number.
type Buckets<'a> = HashMap<Vec<&'a str>, HashMap<Vec<String>, usize>>;

#[derive(Default)]
struct CreateIndex<'a> {
    pools: HashMap<Pool<'a>, Buckets<'a>>,
    /// New resources that say the same, in the order of the stack.
    buckets: Vec<Vec<usize>>,
}

/// The renames, in the order of the stack.
pub fn detect(context: &Context) -> Vec<Rename> {
    let resources = &context.stack.resources;
    let matches = settled_matches(context);
    let mut suitors: HashMap<usize, usize> = HashMap::new();
    for Match { old, new } in &matches {
        for new in new {
            *suitors.entry(*new).or_default() += old.len();
        }
    }
    let mut renames = retyped_rules(context);
    for Match { old, new } in &matches {
        let to: Rc<[_]> = new
            .iter()
            .map(|new| resources[*new].label.clone())
            .collect();
        for &position in old {
            let succession = if new.len() == 1 && suitors[&new[0]] == 1 {
                Succession::Certain
            } else {
                Succession::Ambiguous
            };
            let from = resources[position].label.clone();
            renames.insert(
                position,
                Rename {
                    from,
                    to: to.clone(),
                    succession,
                    position,
                },
            );
        }
    }
    renames.into_values().collect()
}

/// A move can explain the unknown ids of those that depend on it, so this goes round until nothing is new.
fn settled_matches(context: &Context) -> Vec<Match> {
    let resources = &context.stack.resources;
    let doomed = changed(context, Action::destroys);
    if doomed.is_empty() {
        return Vec::new();
    }
    let created = changed(context, Action::creates);
    let mut matches = Vec::new();
    let mut known = BTreeMap::new();
    for _ in 0..MOST_ROUNDS {
        let predecessors = known
            .iter()
            .map(|(&new, &old): (&usize, &usize)| (resources[new].label.as_str(), &resources[old]))
            .collect();
        matches = CreateIndex::of(&created, &predecessors).matches(&doomed);
        let found = only_predecessors(&matches);
        if found == known {
            break;
        }
        known = found;
    }
    matches
}

fn changed<'a>(context: &'a Context, wanted: fn(Action) -> bool) -> Vec<Changed<'a>> {
    let mut all = Vec::new();
    for (position, resource) in context.stack.resources.iter().enumerate() {
        if let Some(change) = context.change(resource)
            && wanted(change.action)
            && !resource.is_deposed()
        {
            all.push(Changed {
                position,
                resource,
                change,
            });
        }
    }
    all
}

/// From new to old, wherever just one old object has that new resource as its only successor.
fn only_predecessors(matches: &[Match]) -> BTreeMap<usize, usize> {
    let mut all: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for Match { old, new } in matches {
        if let [only] = new[..] {
            all.entry(only).or_default().extend(old);
        }
    }
    all.into_iter()
        .filter(|(_, old)| old.len() == 1)
        .map(|(new, old)| (new, old[0]))
        .collect()
}

impl<'a> Pool<'a> {
    fn of(resource: &'a Resource, likeness: Likeness, block: Option<String>) -> Self {
        Self {
            type_name: resource.type_name(),
            scope: &resource.scope,
            likeness,
            block,
            namesake: None,
        }
    }

    fn of_namesakes(resource: &'a Resource, likeness: Likeness) -> Self {
        let namesake = Some((resource.address.name.as_str(), &resource.address.key));
        Self {
            namesake,
            ..Self::of(resource, likeness, None)
        }
    }
}

impl<'a> CreateIndex<'a> {
    fn of(created: &[Changed<'a>], predecessors: &Predecessors) -> Self {
        let mut index = Self::default();
        for &Changed {
            position,
            resource,
            change,
        } in created
        {
            for likeness in [Likeness::Exact, Likeness::Rough] {
                let Some(description) =
                    Description::of(resource, &change.after, predecessors, likeness)
                else {
                    continue;
                };
                for proof in description.proofs() {
                    if change.action.replaces() {
                        let block = Some(resource.address.without_key());
                        index.file(Pool::of(resource, likeness, block), &proof, position);
                    }
                    if resource.stored.is_none() {
                        index.file(Pool::of(resource, likeness, None), &proof, position);
                    }
                }
                // A shared name is evidence enough.
                if resource.stored.is_none() {
                    index.file(
                        Pool::of_namesakes(resource, likeness),
                        &description.required,
                        position,
                    );
                }
            }
        }
        index
    }

    fn file(&mut self, pool: Pool<'a>, facts: &Facts<'a>, new: usize) {
        let (names, values): (Vec<_>, Vec<_>) = facts.iter().cloned().unzip();
        let by_values = self
            .pools
            .entry(pool)
            .or_default()
            .entry(names)
            .or_default();
        let bucket = *by_values.entry(values).or_insert_with(|| {
            self.buckets.push(Vec::new());
            self.buckets.len() - 1
        });
        self.buckets[bucket].push(new);
    }

    fn matches(&self, doomed: &[Changed<'a>]) -> Vec<Match> {
        // Objects that fall in the same buckets share their list of successors, which is then made once.
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for old in doomed {
            let buckets = self.best_buckets(old);
            let is_in = |bucket: &usize| self.buckets[*bucket].binary_search(&old.position).is_ok();
            // A replaced resource can describe its own object, which is no move.
            let itself = buckets.iter().any(is_in).then_some(old.position);
            if !buckets.is_empty() {
                alike
                    .entry((buckets, itself))
                    .or_default()
                    .push(old.position);
            }
        }
        let mut matches = Vec::new();
        for ((buckets, itself), old) in alike {
            let members = buckets
                .iter()
                .flat_map(|bucket| &self.buckets[*bucket])
                .copied();
            let new: BTreeSet<_> = members.filter(|new| Some(*new) != itself).collect();
            matches.push(Match {
                old,
                new: new.into_iter().collect(),
            });
        }
        matches
    }

    /// An exact likeness beats a rough one, and within each a namesake beats the rest.
    fn best_buckets(&self, old: &Changed<'a>) -> BTreeSet<usize> {
        for likeness in [Likeness::Exact, Likeness::Rough] {
            let mut found = BTreeSet::new();
            // An object whose own address is created again can only have shifted within its block.
            if old.change.action == Action::Delete {
                let namesakes = self.look_up(
                    &Pool::of_namesakes(old.resource, likeness),
                    &old.change.before,
                );
                if !namesakes.is_empty() {
                    return namesakes;
                }
                found = self.look_up(&Pool::of(old.resource, likeness, None), &old.change.before);
            }
            let block = Some(old.resource.address.without_key());
            found
                .extend(self.look_up(&Pool::of(old.resource, likeness, block), &old.change.before));
            found.retain(|bucket| self.buckets[*bucket] != [old.position]);
            if !found.is_empty() {
                return found;
            }
        }
        BTreeSet::new()
    }

    fn look_up(&self, pool: &Pool<'a>, object: &Value) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        for (names, by_values) in self.pools.get(pool).into_iter().flatten() {
            let values: Vec<_> = names.iter().map(|name| object[*name].canonical()).collect();
            found.extend(by_values.get(&values));
        }
        found
    }
}

/// The `aws_security_group_rule`s that give way to the newer types, by their indexes in the stack.
fn retyped_rules(context: &Context) -> BTreeMap<usize, Rename> {
    const OLD_TYPE: &str = "aws_security_group_rule";
    let stack = context.stack;
    let created: Vec<_> = rule_resources(stack)
        .filter(|new| new.type_name() != OLD_TYPE && context.action(new) == Action::Create)
        .collect();
    let mut creators: HashMap<GroupRule, Vec<usize>> = HashMap::new();
    for (number, new) in created.iter().enumerate() {
        for rule in standalone_rules(stack, new, &new.wanted()).atoms() {
            creators.entry(rule).or_default().push(number);
        }
    }
    let mut renames = BTreeMap::new();
    for old in stack
        .of_type(OLD_TYPE)
        .filter(|old| context.action(old) == Action::Delete)
    {
        let rules = standalone_rules(stack, old, old.state()).atoms();
        let numbers: BTreeSet<_> = rules
            .iter()
            .filter_map(|rule| creators.get(rule))
            .flatten()
            .collect();
        if !numbers.is_empty() {
            let labels = numbers
                .into_iter()
                .map(|number| created[*number].label.clone());
            let position = stack.index_of(old);
            let succession = Succession::Retyped(labels.collect());
            renames.insert(
                position,
                Rename {
                    from: old.label.clone(),
                    to: Rc::default(),
                    succession,
                    position,
                },
            );
        }
    }
    renames
}
