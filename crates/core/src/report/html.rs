//! The audit as one page with the three panes. It has no script and loads nothing.

use std::fmt::Write;

use driftscope_model::text::printable;

use super::{Report, cells, status_name};
use crate::analysis::Entry;
use crate::compare::{Row, Verdict};

const STYLE: &str = include_str!("report.css");

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn table(rows: &[&Row]) -> String {
    let row = |row: &&Row| {
        let class = if row.verdict.is_difference() {
            " class=\"differs\""
        } else {
            ""
        };
        let cells = cells(row)
            .map(|cell| format!("<td>{}</td>", escape(&cell)))
            .concat();
        format!(
            "<tr{class}><th scope=\"row\">{} {}</th>{cells}</tr>",
            row.verdict.symbol(),
            escape(&row.label())
        )
    };
    let head = ["Attribute", "Config", "State", "Reality"]
        .map(|title| format!("<th scope=\"col\">{title}</th>"))
        .concat();
    format!(
        "<table><thead><tr>{head}</tr></thead><tbody>{}</tbody></table>",
        rows.iter().map(row).collect::<String>()
    )
}

fn entry(report: &Report, entry: &Entry) -> String {
    let (class, symbol) = entry
        .severity
        .map_or(("", ""), |severity| (severity.name(), severity.symbol()));
    let name = escape(&report.name(entry.stack, &entry.address));
    let status = status_name(entry.comparison.status);
    let open = if entry.severity.is_some() {
        " open"
    } else {
        ""
    };
    let mut out = format!(
        "<details class=\"resource {class}\"{open}><summary><b>{symbol} {name}</b> <span>{status}</span></summary>"
    );
    let (differing, rest): (Vec<_>, Vec<_>) = entry
        .comparison
        .rows
        .iter()
        .partition(|row| row.verdict < Verdict::InSync);
    if !differing.is_empty() {
        out += &table(&differing);
    }
    for finding in entry
        .findings
        .iter()
        .map(|index| &report.analysis.findings[*index])
        .filter(|finding| report.show_ignored || finding.ignored.is_none())
    {
        let lines: String = (report.lines(finding).into_iter())
            .map(|(label, line)| format!("<dt>{label}</dt><dd>{}</dd>", escape(&line)))
            .collect();
        let _ = write!(
            out,
            "<p><code class=\"{0}\">{0} {1}</code> {2}</p><dl>{lines}</dl>",
            finding.severity.name(),
            finding.rule.code,
            escape(&finding.summary)
        );
    }
    if let Some(gap) = &entry.comparison.gap {
        out += &format!("<p>Not checked: {}.</p>", escape(&gap.to_string()));
    }
    match (rest.len(), entry.severity) {
        (0, _) => {}
        (more, Some(_)) => {
            out += &format!(
                "<details><summary>{more} more</summary>{}</details>",
                table(&rest)
            )
        }
        (_, None) => out += &table(&rest),
    }
    out + "</details>\n"
}

pub fn render(report: &Report) -> String {
    let mut out = format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Drift audit</title><style>{STYLE}</style></head><body>\n<h1>Drift audit</h1><p class=\"headline\">{}</p>\n",
        report.headline()
    );
    for (title, lines) in report.sections() {
        let _ = writeln!(
            out,
            "<h2>{title}</h2><ul>{}</ul>",
            lines
                .iter()
                .map(|line| format!("<li>{}</li>", escape(line)))
                .collect::<String>()
        );
    }
    let mut entries: Vec<_> = report.analysis.entries.iter().collect();
    entries.sort_by_key(|entry| match entry.findings.first() {
        Some(first) if entry.severity.is_some() => *first,
        _ => usize::MAX,
    });
    out + "<h2>Resources</h2>\n"
        + &entries
            .into_iter()
            .map(|one| entry(report, one))
            .collect::<String>()
        + "</body></html>\n"
}
