//! `journal`, `resume` and `undo`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use driftscope_core::fix::Step;
use driftscope_core::fix::journal::{Journal, Outcome};
use driftscope_core::report::preview;
use driftscope_engine::runner::Runner;
use driftscope_engine::runs::Runs;
use driftscope_engine::{Options, Session, backend};
use driftscope_model::text::{count, printable, printable_lines};

use super::acting::{cancel_on_signals, check_may_act, confirm, drive, listener};
use super::args::Acting;
use super::{Exit, emit};

fn runs(options: &Options) -> Result<Runs> {
    let directory = options
        .directories
        .first()
        .map_or(Path::new("."), |directory| directory);
    Runs::of(
        directory,
        &backend::workspace(directory, options.workspace.as_deref()),
    )
}

fn steps(journal: &Journal) -> Vec<Step> {
    journal
        .entries
        .iter()
        .map(|entry| entry.step.clone())
        .collect()
}

pub fn journal(options: &Options, run: Option<&str>) -> Result<Exit> {
    let journals = if run.is_some() {
        vec![runs(options)?.find(run)?]
    } else {
        runs(options)?.all()?
    };
    let mut out = if journals.is_empty() {
        "This stack has no runs.\n".to_owned()
    } else {
        String::new()
    };
    for journal in journals {
        let identities: String = journal
            .identities
            .values()
            .map(|arn| format!(" as {arn}"))
            .collect();
        let _ = writeln!(
            out,
            "{}  {}  {}",
            journal.id,
            journal.outcome.name(),
            printable(&journal.title)
        );
        let _ = writeln!(
            out,
            "  by {}{identities}, {}",
            journal.user,
            journal.started.strftime("%Y-%m-%d %H:%M:%S UTC")
        );
        for (index, entry) in journal.entries.iter().enumerate() {
            let time = entry
                .time
                .map(|time| format!(" at {}", time.strftime("%H:%M:%S")))
                .unwrap_or_default();
            let _ = writeln!(
                out,
                "  {}. {} ({}{time})",
                index + 1,
                printable(&entry.step.title),
                entry.standing.name()
            );
            if !entry.before.is_null() || !entry.after.is_null() {
                let _ = writeln!(
                    out,
                    "     {}",
                    printable(&format!("{} → {}", entry.before, entry.after))
                );
            }
        }
        out += &journal
            .error
            .map(|error| format!("  stopped: {error}\n\n"))
            .unwrap_or("\n".to_owned());
    }
    emit(printable_lines(&out))
}

pub async fn resume(options: Options, run: Option<&str>, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let journal = runs(&options)?.find(run)?;
    if !journal.outcome.is_open() {
        return emit(format!(
            "Run {} is {}; there is nothing to resume.\n",
            journal.id,
            journal.outcome.name()
        ));
    }
    if journal.outcome == Outcome::Undoing {
        return undo(options, Some(&journal.id), acting).await;
    }
    go_on(
        &Options {
            plan: None,
            ..options
        }
        .load()
        .await?,
        journal,
        acting,
    )
    .await
}

pub async fn go_on(session: &Session, journal: Journal, acting: &Acting) -> Result<Exit> {
    let open = journal
        .entries
        .iter()
        .filter(|entry| entry.standing.is_open());
    let left: Vec<_> = open
        .map(|entry| Step {
            risks: if journal.consented {
                Vec::new()
            } else {
                entry.step.risks.clone()
            },
            ..entry.step.clone()
        })
        .collect();
    let render = if journal.is_migration && acting.dry_run {
        preview::markdown
    } else {
        preview::text
    };
    emit(render(
        &format!("Resume {}: {}", journal.id, journal.title),
        &left,
        &[],
    ))?;
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    confirm(acting, &left, &session.estate.stacks[0].inputs.name)?;
    drive(Runner::resume(
        &journal.id,
        &session.estate.stacks[0],
        session.site(0)?,
        session.mode.permit()?,
        listener(&steps(&journal)),
    )?)
    .await
}

/// An undo restores how things were before the run, so the flows that it loses or opens need no further flag.
pub async fn undo(options: Options, run: Option<&str>, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let journal = runs(&options)?.find(run)?;
    if journal.outcome == Outcome::Undone {
        return emit(format!("Run {} is undone already.\n", journal.id));
    }
    journal.check_undoable()?;
    let reversed: Vec<_> = journal
        .undoable()
        .into_iter()
        .filter_map(|index| journal.entries[index].step.reversed())
        .collect();

    emit(preview::text(
        &format!("Undo {}: {}", journal.id, journal.title),
        &reversed,
        journal.what_stays().as_slice(),
    ))?;
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    let session = Options {
        plan: None,
        ..options
    }
    .load()
    .await?;
    confirm(acting, &reversed, &session.estate.stacks[0].inputs.name)?;
    let titles: Vec<_> = steps(&journal)
        .iter()
        .map(|step| step.reversed().unwrap_or_else(|| step.clone()))
        .collect();
    let mut runner = Runner::resume(
        &journal.id,
        &session.estate.stacks[0],
        session.site(0)?,
        session.mode.permit()?,
        listener(&titles),
    )?;
    cancel_on_signals(&runner.cancel)?;
    runner.undo().await?;
    emit(format!(
        "Run {} is {}: {} reversed.\n",
        journal.id,
        runner.journal.outcome.name(),
        count(reversed.len(), "step")
    ))
}
