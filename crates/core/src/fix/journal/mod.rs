//! The record of a run: who did what and when, with values before and after. It is saved before each call.

mod format1;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::Value;
use jiff::Timestamp;

use super::Step;
use super::change::Effect;
use super::gate::{Apply, Impact, Way};
use super::step::Vacancy;

pub const FORMAT_VERSION: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Running now, or stopped before its end.
    Unfinished,
    /// For a maintenance window.
    Waiting,
    Done,
    Undoing,
    Undone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Pending,
    /// The call may or may not have been made.
    Started,
    Done,
    /// It needed no write, so `undo` leaves it alone.
    AlreadySo,
    ByHand,
    Skipped,
    Undone,
}

#[derive(Clone, Debug)]
pub struct JournalEntry {
    pub step: Step,
    pub standing: Standing,
    pub time: Option<Timestamp>,
    pub before: Value,
    pub after: Value,
    /// The calls as they were really made.
    pub calls: Vec<String>,
    pub impact: Impact,
    /// What an apply did to rules, holders and targets.
    pub effects: Vec<Effect>,
    /// The apply that the gate stopped. `resume` judges it again and asks, before it makes a new plan.
    pub stopped: Option<Apply>,
}

#[derive(Clone, Debug, serde::Serialize)]
#[serde(into = "format1::StoredJournal")]
pub struct Journal {
    pub format_version: i64,
    pub id: String,
    pub title: String,
    pub is_migration: bool,
    /// Whether every step's risks were accepted at the start. On screen they are accepted one by one.
    pub consented: bool,
    pub user: String,
    /// The AWS identity of each set of credentials that was used.
    pub identities: BTreeMap<String, String>,
    pub started: Timestamp,
    pub outcome: Outcome,
    pub error: Option<String>,
    pub lineage: String,
    /// The `-var` and `-var-file` options, without the values of `-var`.
    pub variables: Vec<String>,
    /// What each configuration file must hash to before the next edit or apply.
    pub digests: BTreeMap<String, String>,
    /// The ids that symbols have come to stand for.
    pub bindings: BTreeMap<String, String>,
    pub notes: Vec<String>,
    /// The group that a rotation is to leave unused.
    pub vacates: Option<Vacancy>,
    pub entries: Vec<JournalEntry>,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Undoing => "partly undone",
            Self::Undone => "undone",
        }
    }

    pub fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Undone)
    }
}

impl Standing {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Started)
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Started | Self::Done | Self::ByHand)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "to do",
            Self::Started => "started",
            Self::Done => "done",
            Self::AlreadySo => "already so",
            Self::ByHand => "done by hand",
            Self::Skipped => "skipped",
            Self::Undone => "undone",
        }
    }
}

impl JournalEntry {
    pub fn new(step: Step) -> Self {
        Self {
            step,
            standing: Standing::Pending,
            time: None,
            before: Value::Null,
            after: Value::Null,
            calls: Vec::new(),
            impact: Impact::default(),
            effects: Vec::new(),
            stopped: None,
        }
    }
}

impl Journal {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let header: format1::JournalHeader = serde_json::from_slice(bytes)?;
        let version = header.format_version.context("it has no format version")?;
        ensure!(
            version <= FORMAT_VERSION,
            "it has format version {version}; upgrade driftscope to read it"
        );
        Ok(serde_json::from_slice::<format1::StoredJournal>(bytes)?.into())
    }

    pub fn next(&self) -> Option<usize> {
        self.entries
            .iter()
            .position(|entry| entry.standing.is_open())
    }

    pub fn open_steps(&self) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|index| self.entries[*index].standing.is_open())
            .collect()
    }

    pub fn way(&self) -> Way {
        if self.outcome == Outcome::Undoing {
            Way::Back
        } else {
            Way::Forward
        }
    }

    /// What can be done about a run that has stopped partway. The commands name it, since it may not be the latest.
    pub fn advice(&self) -> String {
        let id = &self.id;
        if self.outcome == Outcome::Undoing {
            return format!(
                "Run {id} is partly undone: `driftscope undo {id}` goes on undoing it."
            );
        }
        let back = match self.barrier() {
            None => format!(", and `driftscope undo {id}` goes back"),
            Some(_) if self.undoable().is_empty() => ", and nothing can be undone".to_owned(),
            Some(barrier) => format!(
                ", and `driftscope undo {id}` goes back to the end of step {}",
                barrier + 1
            ),
        };
        format!(
            "Run {id} is {}: `driftscope resume {id}` goes on{back}.",
            self.outcome.name()
        )
    }

    /// The last step that has had an effect and cannot be undone.
    pub fn barrier(&self) -> Option<usize> {
        self.entries
            .iter()
            .rposition(|entry| entry.standing.has_effect() && entry.step.is_final())
    }

    /// What stays after an undo, in words.
    pub fn what_stays(&self) -> Option<String> {
        self.barrier().map(|index| {
            format!(
                "\"{}\" cannot be undone, so it and the steps before it stay.",
                self.entries[index].step.title
            )
        })
    }

    pub fn check_undoable(&self) -> Result<()> {
        match self
            .what_stays()
            .filter(|_| self.undoable().is_empty() && self.outcome != Outcome::Undoing)
        {
            Some(stays) => bail!("nothing can be undone: {stays}"),
            None => Ok(()),
        }
    }

    /// The steps that `undo` reverses, last first.
    pub fn undoable(&self) -> Vec<usize> {
        (self.barrier().map_or(0, |barrier| barrier + 1)..self.entries.len())
            .rev()
            .filter(|index| self.entries[*index].standing.has_effect())
            .filter(|index| {
                matches!(
                    self.entries[*index].step.action,
                    super::Operation::Write { .. } | super::Operation::Edit(_)
                )
            })
            .collect()
    }
}
