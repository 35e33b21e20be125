//! An incident as Markdown, for whoever takes over.

use super::Report;
use super::markdown::escape;
use crate::fix::journal::Journal;
use crate::rules::Finding;
use crate::situation::Situation;
use crate::timeline::{Folding, Timeline};

/// Terminals drop what is much longer on its way to the clipboard.
const MOST_LINES: usize = 40;

fn section(title: &str, lines: impl IntoIterator<Item = String>, otherwise: &str) -> String {
    let mut lines: Vec<_> = lines.into_iter().collect();
    if lines.len() > MOST_LINES {
        let rest = lines.drain(MOST_LINES..).count();
        lines.push(format!("and {rest} more"));
    }
    let items: String = lines
        .iter()
        .map(|it| format!("- {}\n", escape(it)))
        .collect();
    match (items.as_str(), otherwise) {
        ("", "") => String::new(),
        ("", _) => format!("\n## {title}\n\n{}\n", escape(otherwise)),
        _ => format!("\n## {title}\n\n{items}"),
    }
}

fn told(report: &Report, finding: &Finding) -> String {
    let who = finding.changed_by.as_ref().map(|by| {
        let guess = if by.guess { "a guess: " } else { "" };
        let time = by.time.strftime("%Y-%m-%d %H:%M:%S");
        format!(" ({guess}{}, {}, {time})", by.user, by.action)
    });
    let name = report.name(finding.stack, &finding.address);
    format!("{name}: {}{}", finding.summary, who.unwrap_or_default())
}

fn run(journal: &Journal) -> String {
    let done = journal.entries.iter().filter(|it| it.standing.has_effect());
    let done: Vec<_> = done.map(|it| it.step.title.as_str()).collect();
    format!(
        "{} {}: {} (run {}, {}). {}",
        journal.started.strftime("%Y-%m-%d %H:%M:%S"),
        journal.user,
        journal.title,
        journal.id,
        journal.outcome.name(),
        done.join("; ")
    )
}

/// `timeline` is `None` where CloudTrail has not been read.
pub fn render(report: &Report, timeline: Option<&Timeline>, runs: &[Journal]) -> String {
    let situation = Situation::of(report.estate, report.analysis);
    let stacks = report.estate.stacks.iter();
    let stacks: Vec<_> = stacks.map(|it| it.inputs.name.as_str()).collect();
    let mut out = format!(
        "# Incident in {}\n\nAs of {}. All times are in UTC.\n",
        escape(&stacks.join(", ")),
        report.estate.read_at.strftime("%Y-%m-%d %H:%M:%S")
    );
    let nothing = if situation.is_partial {
        "Nothing, in what could be read."
    } else {
        "Nothing."
    };
    let flows = situation.broken.iter().flat_map(|it| &it.flows);
    let down = report.ailments().into_iter();
    let down = down.chain(flows.map(|flow| format!("The path {flow} is cut.")));
    out += &section("What is down", down, nothing);
    let suspects = situation.ailments.iter().flat_map(|it| &it.suspects);
    let causes = suspects.map(|it| format!("Perhaps {}", told(report, it)));
    let causes = causes.chain(situation.broken.iter().map(|it| told(report, it)));
    let unexplained = situation
        .ailments
        .iter()
        .filter(|it| it.suspects.is_empty());
    let latest = unexplained.filter_map(|it| {
        let line = timeline?.latest_to(it.entry.stack, &it.entry.address)?;
        let [time, user, action, subject, _] = report.columns(timeline?, &line);
        Some(format!(
            "The last change to {subject} was {action} by {user} at {time}"
        ))
    });
    out += &section("Cause", causes.chain(latest), "None is known.");
    let dangers = situation.dangers.iter().map(|it| told(report, it));
    let casualties = situation.casualties.iter();
    let casualties = casualties.map(|it| {
        format!(
            "It destroys or replaces {}",
            report.name(it.stack, &it.address)
        )
    });
    let outlooks = situation.outlooks.iter();
    let outlooks =
        outlooks.map(|(outlook, it)| format!("It {} {}", outlook.verb(), told(report, it)));
    let apply = [situation.verdict()].into_iter().chain(dangers);
    out += &section(
        "The next apply",
        apply.chain(casualties).chain(outlooks),
        "",
    );
    let others = situation.others.iter().map(|it| told(report, it));
    out += &section("Other findings", others, "");
    let changes = timeline.into_iter().flat_map(|timeline| {
        let lines = timeline.lines(Folding::Runs, |_| true).into_iter();
        let lines = lines.map(|line| report.columns(timeline, &line).join(" · "));
        [timeline.extent_at(report.estate.read_at)]
            .into_iter()
            .chain(lines)
    });
    out += &section("Timeline", changes, "CloudTrail has not been read.");
    out += &section(
        "What was done",
        runs.iter().map(run),
        "No fix was run from here.",
    );
    let gaps = report.notices().into_iter().chain(report.unchecked());
    out + &section("Not known", gaps, "")
}
