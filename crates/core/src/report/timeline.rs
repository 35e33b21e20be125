//! The timeline for a terminal and for programs.

use driftscope_model::Map;
use driftscope_model::text::{count, printable};
use jiff::Timestamp;
use serde::Serialize;

use super::{Report, json};
use crate::timeline::{Line, Timeline};

#[derive(Serialize)]
struct Document<'a> {
    format_version: u32,
    since: Timestamp,
    until: Timestamp,
    looked_back_to: Timestamp,
    incomplete: Vec<&'a str>,
    events: Vec<EventJson<'a>>,
}

#[derive(Serialize)]
struct EventJson<'a> {
    time: Timestamp,
    user: &'a str,
    via: &'a str,
    action: &'a str,
    /// `None` for a run that touched several resources.
    address: Option<&'a str>,
    addresses: Vec<&'a str>,
    stack: Option<&'a str>,
    values: Map,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<EventJson<'a>>,
}

impl Report<'_> {
    /// What a line is about, in a few words.
    pub fn subject(&self, line: &Line) -> String {
        let subjects = line.subjects();
        let mut names = subjects
            .iter()
            .map(|(stack, address)| self.name(*stack, address));
        match subjects.len() {
            many @ 2.. if line.is_run() => count(many, "resource"),
            many @ 2.. => format!("{} +{}", names.next().unwrap_or_default(), many - 1),
            _ => names.collect(),
        }
    }

    /// Time, person, call, address and values.
    pub fn columns(&self, timeline: &Timeline, line: &Line) -> [String; 5] {
        let by = &line.latest().by;
        [
            timeline.clock(by.time),
            by.user.clone(),
            line.action().to_owned(),
            self.subject(line),
            line.values(),
        ]
    }
}

pub fn text(report: &Report, timeline: &Timeline, lines: &[Line]) -> String {
    let rows = lines.iter().map(|line| {
        let mut columns = report.columns(timeline, line);
        columns[1] += &format!(" ({})", line.latest().by.via);
        columns.map(|text| printable(&text))
    });
    let rows: Vec<_> = rows.collect();
    let [a, b, c, d] = [0, 1, 2, 3].map(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0).min(60)
    });
    let mut out = String::new();
    for [time, user, action, subject, values] in &rows {
        out += format!("{time:>a$}  {user:b$}  {action:c$}  {subject:d$}  {values}").trim_end();
        out.push('\n');
    }
    if rows.is_empty() {
        out += "No change was found.\n";
    }
    out + &printable(&timeline.extent()) + "\n"
}

fn event<'a>(report: &'a Report, line: &Line<'a>) -> EventJson<'a> {
    let (latest, subjects) = (line.latest(), line.subjects());
    let is_alone = !line.is_run() || subjects.len() == 1;
    let (stack, address) = &latest.subjects[0];
    let calls = line.0.iter().filter(|_| line.is_run());
    EventJson {
        time: latest.by.time,
        user: &latest.by.user,
        via: &latest.by.via,
        action: line.action(),
        address: is_alone.then_some(address),
        addresses: subjects.into_iter().map(|(_, it)| it.as_str()).collect(),
        stack: report.has_several().then(|| report.stack_name(*stack)),
        values: if line.is_run() {
            Map::new()
        } else {
            latest.values.clone()
        },
        calls: calls.map(|call| event(report, &Line(vec![call]))).collect(),
    }
}

pub fn json(report: &Report, timeline: &Timeline, lines: &[Line]) -> String {
    json::printed(&Document {
        format_version: 1,
        since: timeline.since,
        until: timeline.until,
        looked_back_to: timeline.reach,
        incomplete: timeline.gaps.iter().map(String::as_str).collect(),
        events: lines.iter().map(|line| event(report, line)).collect(),
    })
}
