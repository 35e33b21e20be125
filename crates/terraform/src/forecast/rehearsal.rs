//! Moves a recorded forecast along with a fix that is only played, as in the demo, where no provider can be asked.

use driftscope_model::Value;

use super::{Forecast, Opinion, Sighting};
use crate::schema::{Type, keep_ignored};
use crate::{Action, Resource, Stack};

impl Opinion {
    /// AWS and state have what the code asks for. What only an apply could tell stays as it was.
    pub fn rehearse_apply(&mut self) {
        let mut applied = self.state.clone();
        for (name, value) in self.from_live.entries() {
            if !value.has_unknown() {
                applied.set(name, value);
            }
        }
        for object in self.objects_mut() {
            *object = applied.clone();
        }
        self.sighting = Sighting::Found;
        self.leave_alone();
    }

    pub fn rehearse_refresh(&mut self) {
        if self.sighting == Sighting::Found {
            self.state = self.live.clone();
            self.from_state = self.from_live.clone();
        }
    }

    fn rehearse_edit(&mut self, of: &Type, before: &Resource, after: &Resource) {
        let Some(declared) = after.declared.as_ref().filter(|_| self.from_live.is_map()) else {
            return;
        };
        for (name, field) in of.fields() {
            let (old, new) = (
                &before.arguments()[name.as_str()],
                &after.arguments()[name.as_str()],
            );
            if old != new
                && let Ok(new) = field.of.conform(new)
            {
                self.from_live.set(name, &new);
                self.from_state.set(name, new);
            }
        }
        self.from_live = keep_ignored(of, &declared.ignored, &self.live, &self.from_live);
        self.from_state = keep_ignored(of, &declared.ignored, &self.state, &self.from_state);
        let stays = |(name, value): (&String, &Value)| {
            !after.sets(name) && value.has_unknown() || value.same(&self.live[name.as_str()])
        };
        if before.action().writes() && self.from_live.entries().iter().all(stays) {
            self.from_live = self.live.clone();
            self.leave_alone();
        }
    }

    fn leave_alone(&mut self) {
        if let Some(change) = &mut self.change {
            change.action = Action::NoOp;
            change.after = self.live.clone();
            change.replace_paths.clear();
        }
    }
}

impl Forecast {
    /// Takes each argument that differs between the two stacks as the provider would, were it to respell nothing.
    pub fn rehearse_edits(&mut self, before: &Stack, after: &Stack) {
        for (label, opinion) in &mut self.opinions {
            if let Some(of) = self.schemas.get(&opinion.address.type_name)
                && let Some((before, after)) = before.resource(label).zip(after.resource(label))
            {
                opinion.rehearse_edit(of, before, after);
            }
        }
    }
}
