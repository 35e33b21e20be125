//! The audit for a terminal or a log.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use driftscope_model::text::printable;

use super::{Colour, Report, cells};
use crate::rules::{Finding, Severity};

pub fn finding(report: &Report, finding: &Finding, colour: Colour) -> String {
    let heading = printable(&format!(
        "{} {} {}",
        finding.severity.symbol(),
        finding.severity.name(),
        report.name(finding.stack, &finding.address)
    ));
    let style = match (colour, finding.severity) {
        (Colour::Off, _) => Style::new(),
        (Colour::On, Severity::Error) => AnsiColor::BrightRed.on_default().bold(),
        (Colour::On, Severity::Warning) => AnsiColor::BrightYellow.on_default().bold(),
        (Colour::On, Severity::Note) => Style::new().bold(),
    };
    let heading = format!("{style}{heading}{style:#}");
    let place = finding
        .place
        .as_ref()
        .zip(report.file(finding))
        .map(|(place, file)| format!("  {file}:{}", place.line))
        .unwrap_or_default();
    let mut out = format!(
        "{heading}  [{}]{}\n  {}\n",
        finding.rule.code,
        printable(&place),
        printable(&finding.summary)
    );
    for row in &finding.attributes {
        let [config, state, reality] = cells(row);
        let _ = writeln!(
            out,
            "  {}",
            printable(&format!(
                "{} {}: config {config} │ state {state} │ reality {reality}",
                row.verdict.symbol(),
                row.label()
            ))
        );
    }
    for (label, line) in report.lines(finding) {
        out += &format!("  {label:>5}  {}\n", printable(&line));
    }
    out + "\n"
}

pub fn render(report: &Report, colour: Colour) -> String {
    let mut out: String = report
        .findings()
        .map(|found| finding(report, found, colour))
        .collect();
    for (title, lines) in report.sections() {
        let _ = writeln!(
            out,
            "{title}\n{}",
            lines
                .iter()
                .map(|line| format!("  {}\n", printable(line)))
                .collect::<String>()
        );
    }
    out + &report.headline() + "\n"
}
