//! The audit for a pull request.

use std::fmt::Write;

use driftscope_model::text::printable;

use super::{Report, cells};

/// Text in which nothing is markup, a link or a mention. An underscore within a word is none already.
pub fn escape(text: &str) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    let is_word = |index: Option<usize>| {
        index
            .and_then(|index| characters.get(index))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let follows_www = |index: usize| {
        let start = index.checked_sub(3);
        start.is_some_and(|start| {
            matches!(characters[start..index], ['w' | 'W', 'w' | 'W', 'w' | 'W'])
        })
    };
    let escaped = characters
        .iter()
        .enumerate()
        .map(|(index, character)| match character {
            '<' => "&lt;".to_owned(),
            '>' => "&gt;".to_owned(),
            '&' => "&amp;".to_owned(),
            '@' => "@&#8203;".to_owned(),
            ':' if characters.get(index + 1) == Some(&'/') => "&#58;".to_owned(),
            '.' if follows_www(index) => "&#46;".to_owned(),
            '_' if is_word(index.checked_sub(1)) && is_word(Some(index + 1)) => "_".to_owned(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' => {
                format!("\\{character}")
            }
            other => other.to_string(),
        });
    escaped.collect()
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A code block whose fence is longer than any in its text.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

/// A code span, for a command that neither starts nor ends with a backtick.
fn code(command: &str) -> String {
    let fence = "`".repeat(longest_backticks(command) + 1);
    format!("{fence}{}{fence}", printable(command))
}

pub fn render(report: &Report) -> String {
    let mut out = format!("# Drift audit\n\n**{}**\n", report.headline());
    for finding in report.findings() {
        let place = finding
            .place
            .as_ref()
            .zip(report.file(finding))
            .map(|(place, file)| escape(&format!(" · {file}:{}", place.line)))
            .unwrap_or_default();
        let symbol = finding.severity.symbol();
        let name = escape(&report.name(finding.stack, &finding.address));
        let _ = write!(
            out,
            "\n### {symbol} {name}\n\n{} · `{}`{place}: {}\n\n",
            finding.severity.name(),
            finding.rule.code,
            escape(&finding.summary)
        );
        if !finding.attributes.is_empty() {
            let rows = finding.attributes.iter().map(|row| {
                format!(
                    "| {} | {} |\n",
                    escape(&row.label()),
                    cells(row).map(|cell| escape(&cell)).join(" | ")
                )
            });
            let _ = writeln!(
                out,
                "| Attribute | Config | State | Reality |\n|---|---|---|---|\n{}",
                rows.collect::<String>()
            );
        }
        for (label, line) in &report.details(finding) {
            out += &format!("- **{label}** {}\n", escape(line));
        }
        for (title, command) in report.fixes(finding) {
            out += &format!("- **fix** {}: {}\n", escape(title), code(&command));
        }
    }
    for (title, lines) in report.sections() {
        let _ = write!(
            out,
            "\n## {title}\n\n{}",
            lines
                .iter()
                .map(|line| format!("- {}\n", escape(line)))
                .collect::<String>()
        );
    }
    out
}
