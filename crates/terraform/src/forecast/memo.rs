//! The questions that were put to the provider, and its answers so far.

use std::collections::HashMap;
use std::sync::Arc;

use driftscope_model::Value;

use super::{Outcome, Question};

/// Each change upstream can change a resource's question once. More than this is a loop.
const MOST_QUESTIONS_ON_A_TOPIC: usize = 64;

#[derive(Clone, Debug)]
pub struct Ticket {
    topic: String,
    position: usize,
}

#[derive(PartialEq)]
pub struct Inquiry {
    pub settings: Value,
    pub question: Question,
}

/// Why there is no answer.
#[derive(Clone, Debug)]
pub(super) enum NoAnswer {
    Pending,
    Failed(String),
}

pub(super) type Answered<T> = Result<T, NoAnswer>;

struct Entry {
    inquiry: Arc<Inquiry>,
    is_sent: bool,
    outcome: Answered<Outcome>,
}

#[derive(Default)]
pub(super) struct Memo {
    by_topic: HashMap<String, Vec<Entry>>,
    /// What this pass has asked for and nobody has sent.
    wanted: Vec<Ticket>,
}

impl From<anyhow::Error> for NoAnswer {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl NoAnswer {
    pub fn mismatched() -> Self {
        Self::Failed("the provider answered another question".to_owned())
    }
}

impl Memo {
    /// `topic` only narrows the search for an equal question.
    pub fn ask(&mut self, topic: &str, settings: &Value, question: Question) -> Answered<Outcome> {
        let inquiry = Inquiry {
            settings: settings.clone(),
            question,
        };
        let entries = self.by_topic.entry(topic.to_owned()).or_default();
        let known = entries.iter().position(|entry| *entry.inquiry == inquiry);
        let position = known.unwrap_or(entries.len());
        if position >= MOST_QUESTIONS_ON_A_TOPIC {
            return Err(NoAnswer::Failed("its arguments do not settle".to_owned()));
        }
        if known.is_none() {
            entries.push(Entry {
                inquiry: Arc::new(inquiry),
                is_sent: false,
                outcome: Err(NoAnswer::Pending),
            });
        }
        self.outcome_at(topic, position)
    }

    /// For a topic on which one answer stands for all: the first question is the only one.
    pub fn ask_once(
        &mut self,
        topic: &str,
        settings: &Value,
        question: impl FnOnce() -> Question,
    ) -> Answered<Outcome> {
        if self.by_topic.contains_key(topic) {
            self.outcome_at(topic, 0)
        } else {
            self.ask(topic, settings, question())
        }
    }

    fn outcome_at(&mut self, topic: &str, position: usize) -> Answered<Outcome> {
        let entry = &self.by_topic[topic][position];
        if !entry.is_sent {
            let topic = topic.to_owned();
            self.wanted.push(Ticket { topic, position });
        }
        entry.outcome.clone()
    }

    /// What an earlier pass asked for was based on values that have changed since.
    pub fn start_pass(&mut self) {
        self.wanted.clear();
    }

    pub fn take_unsent(&mut self) -> Vec<(Ticket, Arc<Inquiry>)> {
        let mut unsent = Vec::new();
        for ticket in std::mem::take(&mut self.wanted) {
            if let Some(entry) = self.entry(&ticket).filter(|entry| !entry.is_sent) {
                entry.is_sent = true;
                unsent.push((ticket, entry.inquiry.clone()));
            }
        }
        unsent
    }

    pub fn record(&mut self, ticket: &Ticket, outcome: Result<Outcome, String>) {
        if let Some(entry) = self.entry(ticket) {
            entry.outcome = outcome.map_err(NoAnswer::Failed);
        }
    }

    fn entry(&mut self, ticket: &Ticket) -> Option<&mut Entry> {
        self.by_topic
            .get_mut(&ticket.topic)?
            .get_mut(ticket.position)
    }
}
