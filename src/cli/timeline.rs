//! `timeline`, which only reads.

use anyhow::Result;
use driftscope_core::report::{Format, Report, timeline};
use driftscope_core::timeline::{Change, Folding};

use super::args::{Global, ReadFlags, Timeline};
use super::{Exit, audit, emit, say};

fn holds(text: &str, wanted: Option<&String>) -> bool {
    wanted.is_none_or(|wanted| text.to_lowercase().contains(&wanted.to_lowercase()))
}

pub async fn run(global: &Global, asked: &Timeline) -> Result<Exit> {
    let reading = ReadFlags {
        no_who: true,
        ..asked.stacks.reading()
    };
    let mut session = audit::read_only(global, &reading).load().await?;
    // It tells which values are no secrets, and what hangs on each resource.
    let analysis = session.analyse(&reading.read_options()).await;
    let since = session.estate.read_at.checked_sub(asked.since)?;
    let found = session.timeline(&analysis, since, drop).await;
    let folding = if asked.unfold {
        Folding::Nothing
    } else {
        Folding::Runs
    };
    let lines = found.lines(folding, |change: &Change| {
        let mut subjects = change.subjects.iter();
        holds(&change.by.user, asked.user.as_ref())
            && subjects.any(|(_, address)| holds(address, asked.resource.as_ref()))
    });
    let report = Report {
        estate: &session.estate,
        analysis: &analysis,
        show_ignored: false,
        now: session.now(),
        here: std::path::Path::new(""),
    };
    emit(if asked.format == Format::Json {
        timeline::json(&report, &found, &lines)
    } else {
        timeline::text(&report, &found, &lines)
    })?;
    for gap in &analysis.incomplete {
        say(format!("warning: {}: {}", gap.what, gap.why));
    }
    Ok(
        if found.gaps.is_empty() && session.estate.broken.is_empty() {
            Exit::Clean
        } else {
            Exit::Incomplete
        },
    )
}
