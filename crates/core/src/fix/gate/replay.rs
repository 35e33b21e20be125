//! Judges writes one after another, each on a copy of the inventory as the earlier ones have left it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::inventory::Misses;
use driftscope_model::{Call, Inventory, Read, Reader, Scope};

use super::{Among, Course, Harm, Licence, Roster, weigh};
use crate::fix::rehearsal;

pub struct Replay<'a> {
    played: Inventory,
    misses: &'a RefCell<Misses>,
    rosters: BTreeMap<Scope, Roster>,
}

impl<'a> Replay<'a> {
    pub fn on(inventory: &Inventory, misses: &'a RefCell<Misses>) -> Self {
        Self {
            played: inventory.clone(),
            misses,
            rosters: BTreeMap::new(),
        }
    }

    pub fn reader<'r>(&'r self, scope: &'r Scope) -> Reader<'r> {
        Reader {
            inventory: &self.played,
            scope,
            misses: self.misses,
        }
    }

    /// The call's harms that are not accepted, each with the holders that it concerns.
    pub fn play(
        &mut self,
        scope: &Scope,
        call: &Call,
        course: &Course,
        licence: &Licence,
    ) -> Read<BTreeMap<Harm, BTreeSet<String>>> {
        let mut roster = self.rosters.remove(scope).unwrap_or_default();
        let gains = Among::OpenToTheWorld;
        let judgement = weigh(&self.reader(scope), call, course, licence, &roster, gains)?;
        rehearsal::play(&mut self.played, scope, call);
        if let Call::SetGroups { holder, groups, .. } = call {
            roster.regroup(holder, groups);
        }
        self.rosters.insert(scope.clone(), roster);
        Ok(judgement.harms)
    }
}
