//! The audit for a terminal or a log.

use std::fmt::Write;

use crossterm::style::Stylize;

use super::{Report, cells, details};
use crate::model::text::printable;
use crate::rules::{Finding, Severity};

pub fn finding(report: &Report, finding: &Finding, colour: bool) -> String {
    let heading = printable(&format!(
        "{} {} {}",
        finding.severity.symbol(),
        finding.severity.name(),
        report.name(finding.stack, &finding.address)
    ));
    let heading = match finding.severity {
        _ if !colour => heading,
        Severity::Error => heading.red().bold().to_string(),
        Severity::Warning => heading.yellow().bold().to_string(),
        Severity::Note => heading.bold().to_string(),
    };
    let place = finding
        .place
        .as_ref()
        .zip(report.file(finding))
        .map(|(place, file)| format!("  {file}:{}", place.line))
        .unwrap_or_default();
    let mut out = format!("{heading}  [{}]{}\n  {}\n", finding.rule.code, printable(&place), printable(&finding.summary));
    for row in &finding.attributes {
        let [config, state, reality] = cells(row);
        let _ = writeln!(
            out,
            "  {}",
            printable(&format!("{} {}: config {config} │ state {state} │ reality {reality}", row.verdict.symbol(), row.label()))
        );
    }
    let fixes = finding.fixes.iter().map(|offer| ("fix", format!("{}: driftscope fix {}", offer.title, offer.id)));
    details(finding, report.session)
        .into_iter()
        .chain(fixes)
        .for_each(|(label, line)| out += &format!("  {label:>5}  {}\n", printable(&line)));
    out + "\n"
}

pub fn render(report: &Report, colour: bool) -> String {
    let mut out: String = report.findings().map(|found| finding(report, found, colour)).collect();
    for (title, lines) in report.sections() {
        let _ = writeln!(out, "{title}\n{}", lines.iter().map(|line| format!("  {}\n", printable(line))).collect::<String>());
    }
    out + &report.headline() + "\n"
}
