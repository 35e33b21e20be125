//! Adds writes to a draft, each rehearsed and with the command that does the same.

use anyhow::{Result, bail, ensure};
use driftscope_model::call::symbol_for;
use driftscope_model::text::shell_word;
use driftscope_model::{Call, Kind, Scope, secrets};

use super::change::{Change, Progress};
use super::{Draft, Operation, Step, aws_cli, rehearsal};
use crate::topology;

impl Draft<'_> {
    /// An AWS CLI command for the scope.
    pub fn command(&self, scope: &Scope, command: &str) -> String {
        let region = Some(&scope.region)
            .filter(|region| !region.is_empty())
            .map(|region| format!(" --region {}", shell_word(region)));
        let access = if scope.access.is_empty() {
            String::new()
        } else {
            format!(
                "  # as {}",
                driftscope_model::text::printable(&scope.access)
            )
        };
        format!("aws {command}{}{access}", region.unwrap_or_default())
    }

    /// Adds a write, unless AWS is that way already.
    pub fn write(&mut self, scope: &Scope, change: Change, why: &str) -> Result<Option<&mut Step>> {
        let call = match change.inspect(&self.reader(scope))?.progress {
            Progress::Due(call) => call,
            Progress::Done => return Ok(None),
            Progress::Busy => bail!(
                "{} must wait: AWS is still changing it. Try again when it is available",
                change.describe()
            ),
            Progress::Diverged(why) => bail!(why),
        };
        ensure!(
            !secrets::holds_token(&aws_cli::of(&call)),
            "{} involves a sensitive value, which only Terraform may write",
            change.describe()
        );
        let commands = match &call {
            Call::CreateGroup { name, .. } => {
                vec![format!(
                    "{}=$({})",
                    &symbol_for(name)[1..],
                    self.command(
                        &Scope {
                            access: "".into(),
                            ..scope.clone()
                        },
                        &format!("{} --query GroupId --output text", aws_cli::of(&call))
                    )
                )]
            }
            Call::SetGroups { holder, .. } if holder.kind.service() == "elasticache" => {
                vec![
                    self.command(scope, &aws_cli::of(&call)),
                    self.wait_command(scope, holder),
                ]
            }
            _ => vec![self.command(scope, &aws_cli::of(&call))],
        };
        let describe =
            |change: &Change| topology::with_names(&self.reader(scope), &change.describe());
        let (title, undo) = (
            describe(&change),
            change.inverse().as_ref().map(describe).unwrap_or_default(),
        );
        rehearsal::play(&mut self.inventory, scope, &call);
        Ok(Some(self.push(Step {
            commands,
            undo,
            ..Step::new(
                title,
                why,
                Operation::Write {
                    scope: scope.clone(),
                    change,
                },
            )
        })))
    }

    pub fn wait_command(&self, scope: &Scope, cache: &driftscope_model::Holder) -> String {
        let noun = if cache.kind == Kind::ReplicationGroup {
            "replication-group"
        } else {
            "cache-cluster"
        };
        self.command(
            scope,
            &format!(
                "elasticache wait {noun}-available --{noun}-id {}",
                shell_word(&cache.id)
            ),
        )
    }
}
