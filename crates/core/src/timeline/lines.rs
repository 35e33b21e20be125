//! The timeline as people read it: one line an event, or one for a whole run of Terraform.

use std::collections::BTreeSet;

use driftscope_model::text::count;
use driftscope_model::trail;
use jiff::{SignedDuration, Timestamp};

use super::{Change, Timeline};

/// CloudTrail does not say which run a call belongs to. A database can keep an apply silent for about this long.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Folding {
    Runs,
    Nothing,
}

/// One change, or the changes of one run, the latest first.
pub struct Line<'a>(pub Vec<&'a Change>);

impl<'a> Line<'a> {
    pub fn latest(&self) -> &'a Change {
        self.0[0]
    }

    pub fn is_run(&self) -> bool {
        self.0.len() > 1
    }

    pub fn subjects(&self) -> BTreeSet<&'a (usize, String)> {
        self.0.iter().flat_map(|change| &change.subjects).collect()
    }

    pub fn action(&self) -> &'a str {
        if self.is_run() {
            "Terraform run"
        } else {
            trail::bare_action(&self.latest().by.action)
        }
    }

    pub fn values(&self) -> String {
        if self.is_run() {
            let began = self.0[self.0.len() - 1].by.time.strftime("%H:%M:%S");
            return format!("{} since {began}", count(self.0.len(), "call"));
        }
        // Flags say the least, and go where a line is cut.
        let mut values = Vec::from_iter(&self.latest().values);
        values.sort_by_key(|(_, value)| value.boolean().is_some());
        let told = values.into_iter().map(|(name, value)| match name.as_str() {
            "rule" => value.to_string(),
            _ if value.text().is_empty() => name.clone(),
            _ => format!("{name}={value}"),
        });
        Vec::from_iter(told).join(" ")
    }

    fn goes_on_with(&self, earlier: &Change) -> bool {
        let later = &self.0[self.0.len() - 1].by;
        later.user == earlier.by.user && later.time.duration_since(earlier.by.time) <= LONGEST_PAUSE
    }
}

impl Timeline {
    /// Of the wanted changes. A person's change ends a run, so that the order stays true.
    pub fn lines(&self, folding: Folding, is_wanted: impl Fn(&Change) -> bool) -> Vec<Line<'_>> {
        let mut lines: Vec<Line> = Vec::new();
        let mut run: Option<usize> = None;
        for change in &self.changes {
            let is_folded = folding == Folding::Runs && change.by.is_terraform();
            match run {
                Some(at) if is_folded && lines[at].goes_on_with(change) => lines[at].0.push(change),
                _ => {
                    if !change.by.is_automatic() {
                        run = is_folded.then_some(lines.len());
                    }
                    lines.push(Line(vec![change]));
                }
            }
        }
        for line in &mut lines {
            line.0.retain(|change| is_wanted(change));
        }
        lines.retain(|line| !line.0.is_empty());
        lines
    }

    /// The time of day in UTC, with the date where it is another.
    pub fn clock(&self, time: Timestamp) -> String {
        driftscope_model::text::clock(time, self.until)
    }

    /// The latest change to the resource that a person or a tool made.
    pub fn latest_to(&self, stack: usize, address: &str) -> Option<Line<'_>> {
        let is_about = |change: &&Change| {
            change
                .subjects
                .iter()
                .any(|it| (it.0, &*it.1) == (stack, address))
        };
        let latest = self
            .changes
            .iter()
            .filter(|it| !it.by.is_automatic())
            .find(is_about)?;
        Some(Line(vec![latest]))
    }

    /// How far back it looked, and whether it ends before this reading of AWS.
    pub fn extent_at(&self, read_at: Timestamp) -> String {
        if self.until < read_at {
            let until = self.until.strftime("%H:%M:%S UTC");
            return format!("It ends at {until}; what came later is still being read.");
        }
        self.extent()
    }

    /// How far back it looked.
    pub fn extent(&self) -> String {
        let moment = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M UTC");
        let gaps = Vec::from_iter(self.gaps.iter().map(String::as_str)).join("; ");
        if self.gaps.is_empty() {
            format!(
                "Looked back to {}. CloudTrail lags by some minutes.",
                moment(self.since)
            )
        } else if self.reach >= self.until {
            format!("Not every change is known: {gaps}.")
        } else {
            format!("Looked back only to {}: {gaps}.", moment(self.reach))
        }
    }
}
