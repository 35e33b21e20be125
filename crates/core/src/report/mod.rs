//! The audit in each of its formats. Every one says what was checked, what was not and why, and as whom.

pub mod explain;
pub mod handover;
mod html;
mod json;
pub mod markdown;
pub mod preview;
pub mod reach;
mod sarif;
#[cfg(test)]
mod tests;
pub mod text;
pub mod timeline;

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::text::{age, count, listed};
use driftscope_model::{Value, secrets};
use driftscope_terraform::stack::Flags;

use crate::analysis::Entry;
use crate::compare::{Row, Status};
use crate::health::Condition;
use crate::rules::{Finding, Severity};
use crate::{Analysis, Estate};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
    Html,
}

/// Whether the text format may hold a terminal's colours.
#[derive(Clone, Copy)]
pub enum Colour {
    On,
    Off,
}

pub struct Report<'a> {
    pub estate: &'a Estate,
    pub analysis: &'a Analysis,
    pub show_ignored: bool,
    /// What ages are counted from.
    pub now: jiff::Timestamp,
    /// The directory that files are named from.
    pub here: &'a std::path::Path,
}

/// A value as one cell of a table.
pub fn cell(value: Option<&Value>, absent: &str) -> String {
    match value {
        None => absent.to_owned(),
        Some(value) if value.is_null() || value.scalar().is_some_and(|text| text.is_empty()) => {
            "—".to_owned()
        }
        Some(value) => secrets::without_tokens(&value.to_string()),
    }
}

/// Config, state and reality.
pub fn cells(row: &Row) -> [String; 3] {
    let parts = row.differing_parts();
    if row.wanted().is_some() && row.reality.is_some() && !parts.is_empty() {
        return [0, 1, 2].map(|side| {
            let texts = parts.iter().map(|part| part.text(side));
            Vec::from_iter(texts).join("; ")
        });
    }
    let pending = row
        .pending
        .as_ref()
        .map(|pending| format!(" (pending: {})", cell(Some(pending), "")))
        .unwrap_or_default();
    let default = if row.defaulted { " (default)" } else { "" };
    [
        cell(row.config.as_ref(), "(unset)") + default,
        cell(Some(&row.state), ""),
        cell(row.reality.as_ref(), "(not read)") + &pending,
    ]
}

/// The lines under a finding's summary, each with its label.
pub fn details(
    finding: &Finding,
    flags: &Flags,
    now: jiff::Timestamp,
) -> Vec<(&'static str, String)> {
    let who = finding
        .changed_by
        .iter()
        .map(|who| ("who", who.sentence(now)));
    let chain = (finding.chain.len() > 2).then(|| ("chain", finding.chain.join(" → ")));
    let cause = finding
        .cause
        .iter()
        .map(|cause| ("cause", format!("This follows from {cause}.")));
    let why = finding.reasons().map(|why| ("why", why.to_owned()));
    let evidence = finding.evidence.iter().map(|line| ("see", line.clone()));
    let ignored = finding
        .ignored
        .iter()
        .map(|reason| ("ignored", reason.clone()));
    who.chain(why)
        .chain(chain)
        .chain(cause)
        .chain(evidence)
        .chain([("do", flags.complete(&finding.advice))])
        .chain(ignored)
        .collect()
}

pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::InSync => "in sync",
        Status::Drifted => "drifted",
        Status::Missing => "missing",
        Status::Planned => "planned",
        Status::NotChecked => "not checked",
    }
}

impl Format {
    pub const ALL: [Self; 5] = [
        Self::Text,
        Self::Json,
        Self::Markdown,
        Self::Sarif,
        Self::Html,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Sarif => "sarif",
            Self::Html => "html",
        }
    }
}

impl Report<'_> {
    pub fn render(&self, format: Format, colour: Colour) -> String {
        match format {
            Format::Text => text::render(self, colour),
            Format::Json => json::render(self),
            Format::Markdown => markdown::render(self),
            Format::Sarif => sarif::render(self),
            Format::Html => html::render(self),
        }
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.analysis
            .findings
            .iter()
            .filter(|finding| self.show_ignored || finding.ignored.is_none())
    }

    fn stack_name(&self, stack: usize) -> &str {
        &self.estate.stacks[stack].inputs.name
    }

    /// An address, with its stack when there are several.
    pub fn name(&self, stack: usize, address: &str) -> String {
        if self.has_several() {
            format!("{}: {address}", self.stack_name(stack))
        } else {
            address.to_owned()
        }
    }

    /// A finding's file, relative to where driftscope was run.
    fn file(&self, finding: &Finding) -> Option<String> {
        let file = &*finding.place.as_ref()?.file;
        let path = self.estate.stacks[finding.stack].path_of(file);
        let path = path.unwrap_or_else(|| file.into());
        let shown = path
            .strip_prefix(".")
            .or_else(|_| path.strip_prefix(self.here));
        Some(shown.unwrap_or(&path).display().to_string())
    }

    fn flags(&self, stack: usize) -> &Flags {
        &self.estate.stacks[stack].setting.flags
    }

    /// A finding's details, with the commands in its advice complete.
    fn details(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        details(finding, self.flags(finding.stack), self.now)
    }

    /// The title and the command of each of a finding's fixes.
    fn fixes<'f>(&self, finding: &'f Finding) -> impl Iterator<Item = (&'f str, String)> {
        let flags = self.flags(finding.stack);
        (finding.fixes.iter()).map(|offer| {
            (
                offer.title.as_str(),
                flags.command(&format!("fix {}", offer.id)),
            )
        })
    }

    /// The details and then the fixes, each with its label.
    fn lines(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        let mut lines = self.details(finding);
        let fixes = self.fixes(finding);
        lines.extend(fixes.map(|(title, command)| ("fix", format!("{title}: {command}"))));
        lines
    }

    /// Whether several stacks were asked for, so that each must be named.
    fn has_several(&self) -> bool {
        self.estate.stacks.len() + self.estate.broken.len() > 1
    }

    /// Whether anything at all was not checked, be it for no failed read.
    pub fn has_gaps(&self) -> bool {
        let analysis = self.analysis;
        let mut entries = analysis.entries.iter();
        entries.any(|entry| entry.comparison.status == Status::NotChecked)
            || !analysis.incomplete.is_empty()
            || !analysis.unchecked.is_empty()
            || !analysis.unevaluated.is_empty()
            || !analysis.unfinished.is_empty()
            || !self.estate.passed_over.is_empty()
    }

    fn ignored(&self) -> usize {
        self.analysis
            .findings
            .iter()
            .filter(|finding| finding.ignored.is_some())
            .count()
    }

    fn headline(&self) -> String {
        let counts = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| count(self.analysis.count(severity), severity.name()));
        let ignored = Some(self.ignored())
            .filter(|ignored| *ignored > 0)
            .map(|ignored| format!(", {ignored} ignored"))
            .unwrap_or_default();
        let incomplete = if self.analysis.incomplete.is_empty() {
            ""
        } else {
            ". The audit is incomplete"
        };
        let unevaluated = match self.analysis.unevaluated.len() {
            0 => String::new(),
            number => format!(". {} could not be evaluated", count(number, "value")),
        };
        let passed_over = if self.estate.passed_over.is_empty() {
            ""
        } else {
            ". Not every state was checked"
        };
        let ailing = [Condition::Down, Condition::Degraded].map(|condition| {
            match self.analysis.in_condition(condition) {
                0 => String::new(),
                number => format!(", {number} {}", condition.name()),
            }
        });
        let ailing = ailing.concat();
        format!(
            "{}{ignored}{ailing}{unevaluated}{passed_over}{incomplete}.",
            counts.join(", ")
        )
    }

    /// What was checked, and as whom.
    fn checked(&self) -> Vec<String> {
        let statuses = [
            Status::InSync,
            Status::Drifted,
            Status::Missing,
            Status::Planned,
            Status::NotChecked,
        ];
        let counts =
            statuses.map(|status| (self.analysis.resources_with(status), status_name(status)));
        let total = count(counts.iter().map(|(number, _)| number).sum(), "resource");
        let parts: Vec<_> = counts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, name)| format!("{number} {name}"))
            .collect();
        let mut lines = vec![format!("{total}: {}.", parts.join(", "))];
        for inputs in self.estate.stacks.iter().map(|stack| &stack.inputs) {
            let made = inputs.plan.as_ref().map(|plan| {
                plan.made.map_or(", with a plan".to_owned(), |made| {
                    format!(", with a plan made {}", age(made, self.now))
                })
            });
            lines.push(format!(
                "{}: state from {}, serial {}{}.",
                inputs.name,
                inputs.source,
                inputs.state.serial,
                made.unwrap_or(", with no plan".to_owned())
            ));
        }
        let mut regions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (scope, arn) in &self.analysis.identities {
            regions.entry(arn).or_default().push(scope.to_string());
        }
        let when = self.estate.read_at.strftime("%Y-%m-%d %H:%M:%S UTC");
        lines.extend(
            regions
                .into_iter()
                .map(|(arn, regions)| format!("Read {} at {when} as {arn}.", regions.join(", "))),
        );
        lines
    }

    /// The types with no reader that nothing else has read either, by the reason.
    fn without_reader(&self) -> Vec<String> {
        const MOST_REASONS: usize = 12;
        let mut by_reason: BTreeMap<Option<String>, BTreeMap<&str, usize>> = BTreeMap::new();
        for entry in &self.analysis.entries {
            let comparison = &entry.comparison;
            if let Some(resource) = entry.resource_in(self.estate)
                && comparison.status == Status::NotChecked
                && !crate::resources::has_reader(resource.type_name())
            {
                let has_provider = self.estate.stacks[entry.stack].inputs.forecast.is_some()
                    && resource.type_name().starts_with("aws_");
                let reason = comparison.gap.as_ref().filter(|_| has_provider);
                let types = by_reason
                    .entry(reason.map(ToString::to_string))
                    .or_default();
                *types.entry(resource.type_name()).or_default() += 1;
            }
        }
        let mut lines = Vec::new();
        for (reason, types) in by_reason.iter().take(MOST_REASONS) {
            let types = types
                .iter()
                .map(|(name, number)| format!("{name} ({number})"));
            let types = Vec::from_iter(types).join(", ");
            lines.push(match reason {
                Some(reason) => format!("{types}: {reason}."),
                None => format!(
                    "No reader for {types}; with --plan they are compared with its refresh."
                ),
            });
        }
        if by_reason.len() > MOST_REASONS {
            let more = count(by_reason.len() - MOST_REASONS, "more reason");
            lines.push(format!("The provider gave {more}; --format json has each."));
        }
        lines
    }

    /// What was not checked, and why.
    fn unchecked(&self) -> Vec<String> {
        let mut lines: Vec<_> = self
            .analysis
            .incomplete
            .iter()
            .chain(&self.estate.passed_over)
            .map(|gap| format!("{}: {}", gap.what, gap.why))
            .collect();
        lines.extend(self.unfinished());
        lines.extend(self.unevaluated());
        lines.extend(self.without_reader());
        let unread = self
            .analysis
            .entries
            .iter()
            .filter(|entry| !entry.comparison.live.unread.is_empty())
            .count();
        if unread > 0 {
            lines.push(format!(
                "Attributes that cost a call each were not read on {}; --deep reads them.",
                count(unread, "instance")
            ));
        }
        lines
    }

    fn unfinished(&self) -> Vec<String> {
        let mut by_rule: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (stack, rule) in &self.analysis.unfinished {
            let addresses = by_rule
                .entry((rule.code, rule.gap.to_string()))
                .or_default();
            addresses.insert(self.name(*stack, &rule.address));
        }
        let mut lines = Vec::new();
        for ((code, why), addresses) in by_rule {
            lines.push(format!(
                "The rule {code} could not finish on {}: {why}.",
                listed(addresses)
            ));
        }
        lines
    }

    /// The count, then a line for each expression with all that it left unknown.
    fn unevaluated(&self) -> Vec<String> {
        let mut by_expression: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (stack, value) in &self.analysis.unevaluated {
            let addresses = by_expression
                .entry((&value.argument, &value.why))
                .or_default();
            addresses.push(self.name(*stack, &value.address));
        }
        let mut lines = Vec::from_iter(self.analysis.unevaluated_notice());
        for ((argument, why), addresses) in by_expression {
            lines.push(format!("{argument} of {}: {why}.", addresses.join(", ")));
        }
        lines
    }

    /// Those that "Not checked" does not repeat.
    fn notices(&self) -> Vec<String> {
        let analysis = self.analysis;
        let counted = analysis.unevaluated_notice();
        let gaps = analysis.incomplete.iter().map(|gap| &gap.why);
        let repeated: BTreeSet<_> = gaps.chain(&counted).collect();
        let notices = analysis.notices.iter();
        notices
            .filter(|notice| !repeated.contains(notice))
            .cloned()
            .collect()
    }

    /// A line for each resource that is down or degraded.
    pub fn ailments(&self) -> Vec<String> {
        let line = |entry: &Entry| {
            let health = entry.ailment()?;
            let name = self.name(entry.stack, &entry.address);
            Some(format!(
                "{name} is {}: {}.",
                health.status.name(),
                health.detail
            ))
        };
        self.analysis.entries.iter().filter_map(line).collect()
    }

    fn unmanaged(&self) -> Vec<String> {
        let name = |name: &Option<String>| {
            name.as_ref()
                .map(|name| format!(" \"{name}\""))
                .unwrap_or_default()
        };
        self.analysis
            .unmanaged
            .iter()
            .map(|object| {
                format!(
                    "{} {}{} in {} ({})",
                    object.type_name,
                    object.id,
                    name(&object.name),
                    object.vpc,
                    object.region
                )
            })
            .collect()
    }

    /// The closing sections, the same in every format that people read.
    fn sections(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let all = [
            ("Health", self.ailments()),
            ("Unmanaged", self.unmanaged()),
            ("Notices", self.notices()),
            ("Not checked", self.unchecked()),
            ("Checked", self.checked()),
        ];
        all.into_iter().filter(|(_, lines)| !lines.is_empty())
    }
}
