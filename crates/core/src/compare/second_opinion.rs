//! Holds what a reader saw against what the provider saw, since a real AWS may answer in ways that no reader expects.

use driftscope_model::Value;
use driftscope_terraform::Resource;
use driftscope_terraform::forecast::{Opinion, Sighting};

use super::{Row, Verdict, identical};
use crate::resources::ResourceType;

/// The object as the provider has it, in the spelling of the rows.
pub(super) struct SecondOpinion {
    state: Value,
    live: Value,
    from_live: Value,
}

impl SecondOpinion {
    pub fn of(resource: &Resource, spelled: impl Fn(&Value) -> Value) -> Option<Self> {
        let opinion: &Opinion = resource.opinion.as_ref()?;
        (opinion.sighting == Sighting::Found).then(|| Self {
            state: spelled(&opinion.state),
            live: spelled(&opinion.live),
            from_live: spelled(&opinion.from_live),
        })
    }

    /// Adds the attributes that the reader does not have, where the next apply changes them.
    pub fn complete(&self, read: &mut Value) {
        for (name, planned) in self.from_live.entries() {
            let live = &self.live[name.as_str()];
            if read.is_map()
                && read[name.as_str()].is_null()
                && !planned.has_unknown()
                && !identical(planned, live)
            {
                read.set(name, live);
            }
        }
    }

    /// Takes back a move that the provider does not see. Some versions never read an object's groups, so those stand.
    pub fn overrule(&self, row: &mut Row, known: &ResourceType) {
        let name = row.attribute();
        let is_move = matches!(
            row.verdict,
            Verdict::ChangedInAws | Verdict::Conflict | Verdict::StaleState
        );
        if is_move
            && known.group_argument != Some(name)
            && identical(&self.state[name], &self.live[name])
        {
            row.verdict = Verdict::of(row.wanted(), &row.state, &row.state);
            row.reality = Some(row.state.clone());
        }
    }
}
