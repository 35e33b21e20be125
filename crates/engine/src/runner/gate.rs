//! The only way to a write in AWS. The rest of the engine holds the cloud as a [`GatedCloud`], which only reads.

use std::sync::Arc;

use anyhow::{Result, bail};
use driftscope_core::fix::aws_cli;
use driftscope_core::fix::change::{Change, Progress};
use driftscope_core::fix::consent::{self, Risk};
use driftscope_core::fix::gate::{self, Course, Licence, Way};
use driftscope_core::fix::journal::Standing;
use driftscope_model::cloud::{Bucket, Cloud, Failure};
use driftscope_model::inventory::Answer;
use driftscope_model::{By, Kind, Reader, Scope};

use super::Runner;

#[derive(Clone)]
pub(crate) struct GatedCloud(Arc<dyn Cloud>);

pub(super) enum Attempt {
    /// AWS has moved on since the last look, and no call was made.
    NotDue,
    Accepted,
    Failed(Failure),
}

impl GatedCloud {
    pub(crate) fn new(cloud: Arc<dyn Cloud>) -> Self {
        Self(cloud)
    }

    pub(crate) fn reset_breakers(&self) {
        self.0.reset_breakers();
    }

    pub(crate) async fn read(&self, scope: Scope, kind: Kind, by: By, keys: Vec<String>) -> Answer {
        self.0.read(scope, kind, by, keys).await
    }

    pub(crate) async fn lock_in(&self, bucket: &Bucket) -> Result<Option<Vec<u8>>> {
        self.0.lock_in(bucket).await
    }
}

impl Runner {
    /// The risks at which the gate last stopped the run.
    pub fn refused(&self) -> &[Risk] {
        &self.refused
    }

    /// Lets risks pass that the user has now seen and accepted. A later run asks again.
    pub fn allow<'a>(&mut self, risks: impl IntoIterator<Item = &'a Risk>) {
        self.allowed
            .extend(risks.into_iter().filter_map(Risk::harm).cloned());
    }

    /// Works the call out and judges it on one fresh read, checks the state lock, journals the call, and makes it once.
    pub(super) async fn attempt(
        &mut self,
        index: usize,
        scope: &Scope,
        change: &Change,
    ) -> Result<Attempt> {
        let journal = &self.journal;
        let way = journal.way();
        let course = Course::of(&journal.entries, &journal.bindings);
        let licence =
            Licence::of(&journal.entries[index], way, &journal.bindings).allowing(&self.allowed);
        let look = |reader: &Reader| {
            let inspection = change.inspect(reader)?;
            let Progress::Due(call) = inspection.progress else {
                return Ok(None);
            };
            let judgement = gate::judge(reader, &call, &course, &licence)?;
            let risks = judgement.risks(reader);
            Ok(Some((call, inspection.seen, judgement.impact, risks)))
        };
        let Some((call, seen, impact, risks)) = self.site.look(scope, look).await? else {
            return Ok(Attempt::NotDue);
        };
        self.refused = risks;
        if !self.refused.is_empty() {
            bail!(
                "stopped before a write that would now do more than was shown:{}",
                consent::reasons(&self.refused)
            );
        }
        self.check_state_lock().await?;

        let entry = &mut self.journal.entries[index];
        entry.calls.push(aws_cli::of(&call));
        if entry.standing == Standing::Pending {
            entry.before = seen;
        }
        if way == Way::Forward {
            entry.impact = impact;
        }
        self.mark(index, Standing::Started)?;
        let reply = self.site.cloud.0.write(scope, &call, &self.permit).await;
        Ok(reply.map_or_else(Attempt::Failed, |()| Attempt::Accepted))
    }
}
