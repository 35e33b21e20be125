//! `audit` and `snapshot`. Neither can write to AWS, state or configuration.

use std::collections::{BTreeSet, HashSet};
use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, ensure};
use driftscope_core::report::{Colour, Format, Report, text};
use driftscope_core::snapshot::{self, Snapshot};
use driftscope_core::{Analysis, timeline};
use driftscope_engine::{Consulting, Options, Session};
use driftscope_model::permit::Mode;
use driftscope_model::text::printable;

use super::args::{Audit, Global, ReadFlags};
use super::{Exit, emit, say};

pub fn read_only(global: &Global, reading: &ReadFlags) -> Options {
    Options {
        mode: Mode::ReadOnly("the command"),
        ..global.options(reading)
    }
}

pub fn colour() -> Colour {
    let is_wanted = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_wanted { Colour::On } else { Colour::Off }
}

fn warn_of_other_states(session: &Session) {
    for gap in &session.estate.passed_over {
        say(format!(
            "warning: {} was not checked: {}",
            gap.what, gap.why
        ));
    }
}

/// Also gives what it told of, for a watch to go on from.
pub async fn report(mut session: Session, audit: &Audit) -> Result<(Exit, Analysis, Vec<String>)> {
    let analysis = session.analyse(&audit.reading.read_options()).await;
    let report = Report {
        estate: &session.estate,
        analysis: &analysis,
        show_ignored: audit.show_ignored,
        now: session.now(),
        here: &std::env::current_dir().unwrap_or_default(),
    };
    emit(report.render(audit.format, colour()))?;
    if audit.format != Format::Text {
        let reasons = analysis.incomplete.iter().map(|gap| &gap.why);
        let reasons: BTreeSet<_> = reasons
            .filter(|why| !analysis.notices.contains(why))
            .collect();
        for line in analysis.notices.iter().chain(reasons) {
            say(format!("warning: {line}"));
        }
        warn_of_other_states(&session);
    }
    let fails = analysis
        .open_findings()
        .any(|finding| finding.severity >= audit.fail_on);
    let exit = if fails {
        Exit::Findings
    } else if !analysis.incomplete.is_empty() || audit.require_all && report.has_gaps() {
        Exit::Incomplete
    } else {
        Exit::Clean
    };
    let ailments = report.ailments();
    Ok((exit, analysis, ailments))
}

pub async fn run(global: &Global, audit: &Audit) -> Result<Exit> {
    ensure!(
        audit.reading.watch.is_none() || audit.format == Format::Text,
        "--watch goes with --format text"
    );
    let options = read_only(global, &audit.reading);
    let (exit, mut last, mut ailments) = report(options.load().await?, audit).await?;
    let Some(interval) = audit.reading.watch else {
        return Ok(exit);
    };
    loop {
        tokio::time::sleep(interval).await;
        let Ok(mut session) = options
            .load()
            .await
            .inspect_err(|error| say(format!("warning: {error:#}")))
        else {
            continue;
        };
        let analysis = session.analyse(&audit.reading.read_options()).await;
        let known: HashSet<_> = last
            .findings
            .iter()
            .map(|old| (&old.id, &old.summary))
            .collect();
        let report = Report {
            estate: &session.estate,
            analysis: &analysis,
            show_ignored: false,
            now: session.now(),
            here: Path::new(""),
        };
        let findings = (analysis.open_findings())
            .filter(|finding| !known.contains(&(&finding.id, &finding.summary)))
            .map(|finding| text::finding(&report, finding, colour()));
        let earlier = std::mem::replace(&mut ailments, report.ailments());
        let ailing = ailments.iter().filter(|line| !earlier.contains(line));
        for new in findings.chain(ailing.map(|line| printable(line) + "\n\n")) {
            let time = session.estate.read_at.strftime("%H:%M:%S UTC");
            let line = format!("NEW at {time}\n{new}");
            // Here a closed pipe ends the watch.
            if std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes()).is_err() {
                return Ok(exit);
            }
        }
        for gap in analysis.incomplete.difference(&last.incomplete) {
            say(format!("warning: {}: {}", gap.what, gap.why));
        }
        last = analysis;
    }
}

pub async fn snapshot(global: &Global, reading: &ReadFlags, file: &Path) -> Result<Exit> {
    let mut session = read_only(global, reading).load().await?;
    let analysis = session.analyse(&reading.read_options()).await;
    session
        .ask_network(&analysis.blueprint, |network, _| drop(network.all_paths()))
        .await;
    session
        .settle(Consulting::Nobody, snapshot::survey, |(), _, _| {})
        .await;
    if !reading.no_who {
        let since = session.estate.read_at.checked_sub(timeline::USUAL)?;
        session.timeline(&analysis, since, drop).await;
    }
    driftscope_engine::storage::write_atomically(
        file,
        &Snapshot::take(&session.estate, &analysis).to_bytes()?,
        0o600,
    )?;
    for gap in &analysis.incomplete {
        say(format!("warning: {}: {}", gap.what, gap.why));
    }
    warn_of_other_states(&session);
    say(format!(
        "Saved. Open it with: driftscope --snapshot {}",
        driftscope_model::text::shell_word(&file.display().to_string())
    ));
    Ok(if analysis.incomplete.is_empty() {
        Exit::Clean
    } else {
        Exit::Incomplete
    })
}
