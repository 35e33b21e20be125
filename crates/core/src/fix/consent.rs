//! The risks that `--yes` does not cover, each with its own flag.

use anyhow::{Result, bail};
use driftscope_model::text::shell_word;

use super::Step;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// Replacing, stopping or deleting the resource at this address.
    Destroy(String),
    Downtime(String),
    Wider(String),
    Unmanaged(String),
    Rest(String),
}

#[derive(Clone, Debug, Default)]
pub struct Consent {
    /// Allow replacing, stopping or deleting this resource
    pub allow_destroy: Vec<String>,
    /// Allow losing the listed flows, or the last healthy target
    pub allow_downtime: bool,
    /// Allow ingress that is newly open to the world
    pub allow_wider: bool,
    /// Allow changing holders that no loaded state owns
    pub include_unmanaged: bool,
    /// Allow applying the plan's changes that no finding concerns
    pub apply_rest: bool,
}

impl Risk {
    pub fn flag(&self) -> String {
        match self {
            Self::Destroy(address) => format!("--allow-destroy {}", shell_word(address)),
            Self::Downtime(_) => "--allow-downtime".to_owned(),
            Self::Wider(_) => "--allow-wider".to_owned(),
            Self::Unmanaged(_) => "--include-unmanaged".to_owned(),
            Self::Rest(_) => "--apply-rest".to_owned(),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Destroy(address) => format!("replaces, stops or deletes {address}"),
            Self::Downtime(flow) => format!("loses {flow}"),
            Self::Wider(flow) => format!("opens {flow}"),
            Self::Unmanaged(what) => format!("changes {what}, which no loaded state owns"),
            Self::Rest(change) => format!("would also {change}, which no finding concerns"),
        }
    }
}

impl Consent {
    fn covers(&self, risk: &Risk) -> bool {
        match risk {
            Risk::Destroy(address) => self.allow_destroy.contains(address),
            Risk::Downtime(_) => self.allow_downtime,
            Risk::Wider(_) => self.allow_wider,
            Risk::Unmanaged(_) => self.include_unmanaged,
            Risk::Rest(_) => self.apply_rest,
        }
    }

    pub fn missing<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Vec<&'a Risk> {
        let risks = steps
            .into_iter()
            .flat_map(|step| &step.risks)
            .filter(|risk| !self.covers(risk));
        risks
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn check<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Result<()> {
        let lines: Vec<_> = self
            .missing(steps)
            .into_iter()
            .map(|risk| format!("\n  it {} ({})", risk.describe(), risk.flag()))
            .collect();
        if !lines.is_empty() {
            bail!("refused before any write, because:{}", lines.concat());
        }
        Ok(())
    }
}
