//! `journal`, `resume` and `undo`.

use std::fmt::Write;

use anyhow::Result;
use driftscope_core::fix::gate::Way;
use driftscope_core::fix::journal::{Journal, Outcome};
use driftscope_core::report::preview;
use driftscope_engine::workflow::{foresee, steps_back, steps_left, steps_of};
use driftscope_engine::{Options, Session, Workflow};
use driftscope_model::text::{count, printable, printable_lines};
use driftscope_terraform::stack::Flags;

use super::acting::{cancel_on_signals, check_may_act, confirm, drive, listener, with_advice};
use super::args::Acting;
use super::{Exit, emit, say};

pub fn journal(options: Options, run: Option<&str>) -> Result<Exit> {
    let workflow = Workflow::new(options);
    let flags = workflow.flags()?;
    let journals = if run.is_some() {
        vec![workflow.journal(run)?]
    } else {
        let history = workflow.history()?;
        for warning in history.warnings() {
            say(warning);
        }
        history.journals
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
            .map(|error| format!("  stopped: {}\n\n", flags.complete(&error)))
            .unwrap_or("\n".to_owned());
    }
    emit(printable_lines(&out))
}

fn notes_beside(workflow: &Workflow, journal: &Journal) -> Result<Vec<String>> {
    Ok(workflow.history()?.notes_beside(Some(&journal.id)))
}

fn flags_of(session: &Session) -> &Flags {
    &session.estate.stacks[0].setting.flags
}

fn completed(session: &Session, notes: &[String]) -> Vec<String> {
    let flags = flags_of(session);
    notes.iter().map(|note| flags.complete(note)).collect()
}

pub async fn resume(options: Options, run: Option<&str>, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let workflow = Workflow::new(options);
    let journal = workflow.journal(run)?;
    if !journal.outcome.is_open() {
        for note in notes_beside(&workflow, &journal)? {
            say(printable(&workflow.flags()?.complete(&note)));
        }
        return emit(format!(
            "Run {} is {}; there is nothing to resume.\n",
            journal.id,
            journal.outcome.name()
        ));
    }
    if journal.outcome == Outcome::Undoing {
        return go_back(&workflow, &journal, acting).await;
    }
    let session = workflow.load_without_plan().await?;
    go_on(&workflow, &session, &journal, acting).await
}

pub async fn go_on(
    workflow: &Workflow,
    session: &Session,
    journal: &Journal,
    acting: &Acting,
) -> Result<Exit> {
    let foreseen = foresee(session, journal, Way::Forward).await?;
    let left = steps_left(journal, &foreseen);
    let render = if journal.is_migration && acting.dry_run {
        preview::markdown
    } else {
        preview::text
    };
    emit(render(
        &format!("Resume {}: {}", journal.id, journal.title),
        &left,
        &completed(session, &notes_beside(workflow, journal)?),
    ))?;
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    confirm(acting, &left, &session.estate.stacks[0].inputs.name)?;
    let mut runner = workflow.reopen(session, &journal.id, listener(&steps_of(journal)))?;
    runner.allow(foreseen.risks());
    drive(runner, flags_of(session)).await
}

pub async fn undo(options: Options, run: Option<&str>, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let workflow = Workflow::new(options);
    let journal = workflow.journal(run)?;
    if journal.outcome == Outcome::Undone {
        for note in notes_beside(&workflow, &journal)? {
            say(printable(&workflow.flags()?.complete(&note)));
        }
        return emit(format!("Run {} is undone already.\n", journal.id));
    }
    go_back(&workflow, &journal, acting).await
}

/// Reversing what the run itself did to traffic needs no flag. Whatever else an undo would lose or open by now does.
async fn go_back(workflow: &Workflow, journal: &Journal, acting: &Acting) -> Result<Exit> {
    journal.check_undoable()?;
    let session = workflow.load_without_plan().await?;
    let foreseen = foresee(&session, journal, Way::Back).await?;
    let reversed = steps_back(journal, &foreseen);
    let mut notes = notes_beside(workflow, journal)?;
    notes.extend(journal.what_stays());
    emit(preview::text(
        &format!("Undo {}: {}", journal.id, journal.title),
        &reversed,
        &completed(&session, &notes),
    ))?;
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    confirm(acting, &reversed, &session.estate.stacks[0].inputs.name)?;
    let titles: Vec<_> = steps_of(journal)
        .iter()
        .map(|step| step.reversed().unwrap_or_else(|| step.clone()))
        .collect();
    let mut runner = workflow.reopen(&session, &journal.id, listener(&titles))?;
    runner.cancel = cancel_on_signals()?;
    runner.allow(foreseen.risks());
    runner
        .undo()
        .await
        .map_err(|error| with_advice(&runner, flags_of(&session), error))?;
    emit(format!(
        "Run {} is {}: {} reversed.\n",
        journal.id,
        runner.journal.outcome.name(),
        count(reversed.len(), "step")
    ))
}
