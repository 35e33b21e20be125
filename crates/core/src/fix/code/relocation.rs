//! Finds the widest `moved` block that covers an object's move.
//!
//! One for a whole module or resource also covers the instances that only other environments have.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use driftscope_model::address::module_prefix;
use driftscope_model::{Address, Key};
use driftscope_terraform::hcl::{Block, Config};
use driftscope_terraform::{Action, Resource, Stack};

use crate::rules::Context;

/// The `moved` blocks of one edit, and what they do.
pub struct Relocation {
    /// The `from` and `to` of each block, the widest first.
    pub statements: Vec<(String, String)>,
    /// The objects that the resource at their new address describes.
    pub moves: Vec<(Address, Address)>,
    /// The objects that go along, and may yet be replaced or destroyed.
    pub carried: Vec<(Address, Address)>,
    /// Whether it is right whichever instances an environment has.
    pub is_complete: bool,
}

/// The moves of whole modules and resources, by the old addresses of their objects.
pub struct Relocations(HashMap<Address, Rc<Relocation>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    /// All instances of a module.
    Call,
    ModuleInstance,
    /// All instances of a resource.
    Resource,
}

/// A block that would explain one object's move. The widest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MoveCandidate {
    depth: usize,
    extent: Extent,
    from: String,
    to: String,
}

type AddressSteps = [(String, Key)];

fn has_key(address: &str) -> bool {
    address.contains('[')
}

fn call_at<'c>(config: &'c Config, path: &AddressSteps) -> Option<&'c Block> {
    let ((name, _), parents) = path.split_last()?;
    config.module_of(parents)?.block(&format!("module.{name}"))
}

/// Terraform refuses a move from an address that is still declared, so only what is gone is proposed.
fn module_proposal(
    config: &Config,
    from: &AddressSteps,
    to: &AddressSteps,
) -> Option<MoveCandidate> {
    let ((old_name, old_key), old_parents) = from.split_last()?;
    let ((new_name, new_key), new_parents) = to.split_last()?;
    let old_call = format!("{}module.{old_name}", module_prefix(old_parents));
    let new_call = format!("{}module.{new_name}", module_prefix(new_parents));
    let is_gone = call_at(config, from).is_none();
    let (extent, old, new) = if old_key == new_key {
        is_gone.then_some((Extent::Call, old_call, new_call))?
    } else if is_gone || old_call == new_call {
        let (old, new) = (
            format!("{old_call}{old_key}"),
            format!("{new_call}{new_key}"),
        );
        (Extent::ModuleInstance, old, new)
    } else {
        return None;
    };
    Some(MoveCandidate {
        depth: from.len(),
        extent,
        from: old,
        to: new,
    })
}

fn proposals(config: &Config, from: &Address, to: &Address) -> Vec<MoveCandidate> {
    let mut all = Vec::new();
    if from.key != to.key {
        return all;
    }
    if config.block_of(from).is_none() {
        all.push(MoveCandidate {
            depth: from.modules.len() + 1,
            extent: Extent::Resource,
            from: from.without_key(),
            to: to.without_key(),
        });
    }
    if from.local_name() == to.local_name() {
        let (mut old, mut new) = (&from.modules[..], &to.modules[..]);
        while let ([old_parents @ .., old_last], [new_parents @ .., new_last]) = (old, new) {
            all.extend(module_proposal(config, old, new));
            if old_last != new_last {
                break;
            }
            (old, new) = (old_parents, new_parents);
        }
    }
    all
}

impl MoveCandidate {
    /// The resources under one of its ends, each with the rest of its label.
    fn under<'s>(&self, stack: &'s Stack, end: &'s str) -> Vec<(&'s Resource, &'s str)> {
        let resources = stack
            .indexes_within(end)
            .map(|index| &stack.resources[index]);
        resources
            .map(|resource| (resource, &resource.label[end.len()..]))
            .filter(|(_, rest)| self.extent != Extent::ModuleInstance || rest.starts_with('.'))
            .collect()
    }

    /// What it does, unless it contradicts the move of one of its objects.
    fn relocation(
        &self,
        context: &Context,
        successors: &HashMap<&Address, &Address>,
    ) -> Option<Relocation> {
        let stack = context.stack;
        let (leaving, arriving) = (self.under(stack, &self.from), self.under(stack, &self.to));
        let goes = |old: &Resource| context.action(old) == Action::Delete && !old.is_deposed();
        if !leaving.iter().all(|(old, _)| goes(old))
            || arriving.iter().any(|(new, _)| new.stored.is_some())
        {
            return None;
        }
        let taken: HashSet<_> = leaving.iter().map(|(_, rest)| *rest).collect();
        let free: HashSet<_> = arriving
            .iter()
            .filter(|(_, rest)| !taken.contains(rest))
            .map(|(new, _)| &new.address)
            .collect();
        let mut statements = vec![(self.from.clone(), self.to.clone())];
        let (mut moves, mut carried) = (Vec::new(), Vec::new());
        for (old, rest) in leaving {
            let label = format!("{}{rest}", self.to);
            let landing = Address::parse(&label)?;
            let new = stack.resource(&label);
            let from = old.address.clone();
            match successors.get(&old.address) {
                Some(&to) if *to == landing => moves.push((from, landing)),
                // It has moved within the module too.
                Some(&to)
                    if self.extent != Extent::Resource && new.is_none() && free.contains(to) =>
                {
                    statements.push((label, to.to_string()));
                    moves.push((from, to.clone()));
                }
                Some(_) => return None,
                // Look-alikes are told apart by their addresses within the module.
                None if new.is_some_and(|new| context.moved_from(new).is_some()) => {
                    moves.push((from, landing));
                }
                None => carried.push((from, landing)),
            }
        }
        // A resource of a module that is gone leaves behind those that only other environments have.
        let is_part = self.extent == Extent::Resource
            && moves
                .iter()
                .any(|(from, _)| stack.config.module_of(&from.modules).is_none());
        Some(Relocation {
            is_complete: !is_part && !statements.iter().any(|(from, _)| has_key(from)),
            statements,
            moves,
            carried,
        })
    }
}

impl Relocation {
    pub fn of_instances(moves: &[(Address, Address)]) -> Self {
        let statements: Vec<_> = moves
            .iter()
            .map(|(from, to)| (from.to_string(), to.to_string()))
            .collect();
        Self {
            is_complete: !statements.iter().any(|(from, _)| has_key(from)),
            statements,
            moves: moves.to_vec(),
            carried: Vec::new(),
        }
    }
}

impl Relocations {
    pub fn of(context: &Context) -> Self {
        let successors: HashMap<_, _> = context
            .successions()
            .map(|(old, new)| (&old.address, &new.address))
            .collect();
        let proposals: BTreeSet<_> = successors
            .iter()
            .flat_map(|(from, to)| proposals(&context.stack.config, from, to))
            .collect();
        let mut found = HashMap::new();
        let mut destinations = HashSet::new();
        for proposal in &proposals {
            let Some(relocation) = proposal.relocation(context, &successors).map(Rc::new) else {
                continue;
            };
            let objects = relocation.moves.iter().chain(&relocation.carried);
            let is_covered = objects.clone().any(|(from, _)| found.contains_key(from));
            if !is_covered && destinations.insert(&proposal.to) {
                found.extend(objects.map(|(from, _)| (from.clone(), relocation.clone())));
            }
        }
        Self(found)
    }

    pub fn containing(&self, from: &Address) -> Option<Rc<Relocation>> {
        self.0.get(from).cloned()
    }
}
