//! `fix`, `rotate` and `migrate` from a shell: preview, consent, run.

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use driftscope_core::ReadOptions;
use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::journal::Outcome;
use driftscope_core::fix::{self, Fix, Step, rotate};
use driftscope_core::report::preview;
use driftscope_engine::runner::{Event, Listener, Runner};
use driftscope_engine::runs::Runs;
use driftscope_engine::{Options, Session};
use driftscope_model::permit::Cancel;

use super::args::Acting;
use super::{Exit, emit, runs, say};

/// Refuses early what could never be carried out.
pub fn check_may_act(options: &Options, acting: &Acting) -> Result<()> {
    if !acting.dry_run {
        options.mode.permit()?;
        ensure!(
            acting.yes || std::io::stdin().is_terminal(),
            "there is no terminal to ask on; use --dry-run to preview, or --yes to go ahead"
        );
    }
    Ok(())
}

/// With `--yes`, each risk needs its flag. Otherwise the user is asked, and the default is no.
pub fn confirm(acting: &Acting, steps: &[Step], name: &str) -> Result<()> {
    let consent = Consent::from(acting.risks.clone());
    if acting.yes {
        return consent.check(steps);
    }
    let is_grave = steps.iter().any(|step| step.cuts) || !consent.missing(steps).is_empty();
    say(if is_grave {
        format!("\nThis can cut traffic. Type {name} to go ahead:")
    } else {
        "\nGo ahead? [y/N]".to_owned()
    });
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(
        if is_grave {
            answer.trim() == name
        } else {
            matches!(answer.trim(), "y" | "Y" | "yes")
        },
        "nothing was changed"
    );
    Ok(())
}

/// The first signal asks the run to stop at a safe point. Terraform, if it is running, gets time to release its lock.
pub fn cancel_on_signals(cancel: &Cancel) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, cancel.0.clone()).map(drop))
        .context("cannot handle signals")
}

pub fn listener(steps: &[Step]) -> Listener {
    let titles: Vec<_> = steps.iter().map(|step| step.title.clone()).collect();
    Arc::new(move |event| match event {
        Event::Began(index) => say(format!(
            "[{}/{}] {}",
            index + 1,
            titles.len(),
            titles[index]
        )),
        Event::Said(line) => say(format!("      {line}")),
        Event::Ended(_, standing) => say(format!("      {}", standing.name())),
    })
}

pub async fn drive(mut runner: Runner) -> Result<Exit> {
    runner.journal.consented = true;
    cancel_on_signals(&runner.cancel)?;
    let (outcome, id) = (runner.run_all().await, &runner.journal.id);
    match outcome {
        Ok(Outcome::Waiting) => emit(format!(
            "Waiting for the maintenance window. Afterwards: driftscope resume {id}\n"
        ))
        .map(|_| Exit::Findings),
        Ok(outcome) => emit(format!("Run {id} is {}.\n", outcome.name())),
        Err(error) if runner.has_begun() && runner.journal.outcome.is_open() => {
            bail!(
                "{error:#}\nRun {id} is unfinished: `driftscope resume` goes on, and `driftscope undo` goes back."
            )
        }
        Err(error) => Err(error),
    }
}

async fn carry_out(
    session: &Session,
    fix: &Fix,
    is_migration: bool,
    acting: &Acting,
) -> Result<Exit> {
    let render = if is_migration && acting.dry_run {
        preview::markdown
    } else {
        preview::text
    };
    emit(render(&fix.title, &fix.steps, &fix.notes))?;
    if fix.steps.is_empty() {
        return emit("There is nothing to do.\n");
    }
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    let stack = &session.estate.stacks[fix.stack];
    confirm(acting, &fix.steps, &stack.inputs.name)?;
    drive(Runner::start(
        fix,
        is_migration,
        stack,
        session.site(fix.stack)?,
        session.mode.permit()?,
        listener(&fix.steps),
    )?)
    .await
}

pub async fn fix(options: Options, id: &str, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let mut session = options.load().await?;
    // The audit may have been a deep one.
    for read_options in [
        ReadOptions::default(),
        ReadOptions {
            deep: session.estate.snapshot.is_none(),
            ..ReadOptions::default()
        },
    ] {
        let analysis = session.analyse(&read_options).await;
        let offered = analysis.findings.iter().find_map(|finding| {
            Some((finding, finding.fixes.iter().find(|offer| offer.id == id)?))
        });
        if let Some((finding, offer)) = offered {
            let fix = session
                .plan_fix(finding.stack, &read_options, |context, _| {
                    fix::plan(context, finding, &offer.remedy)
                })
                .await?;
            let exit = carry_out(&session, &fix, false, acting).await?;
            if acting.dry_run || exit != Exit::Clean {
                return Ok(exit);
            }
            let after = Options {
                plan: None,
                ..options
            }
            .load()
            .await?
            .analyse(&read_options)
            .await;
            return match after.findings.iter().find(|left| left.id == finding.id) {
                Some(left) => emit(
                    driftscope_model::text::printable(&format!("Read again: {} is left: {}.", left.rule.code, left.summary))
                        + "\n",
                )
                .map(|_| Exit::Findings),
                None if after.incomplete.is_empty() => emit("Read again: the finding is gone.\n"),
                None => emit("AWS could not be read again in full, so whether the finding is gone is not known.\n")
                    .map(|_| Exit::Incomplete),
            };
        }
        if let Some(gap) = analysis.incomplete.first() {
            bail!(
                "the fix {id} was not found, and AWS could not be read in full: {}",
                gap.why
            );
        }
    }
    bail!(
        "no finding offers the fix {id}: it is outdated, or the audit had other options, such as --plan. Run the audit again"
    )
}

pub async fn rotate(options: Options, request: &rotate::Rotation, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let mut session = options.load().await?;
    let fix = session
        .plan_fix(0, &ReadOptions::default(), |context, _| {
            rotate::plan(context, request)
        })
        .await?;
    carry_out(&session, &fix, false, acting).await
}

pub async fn migrate(options: Options, restart: bool, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let mut session = options.load().await?;
    if let Some(site) = session.sites.first().filter(|_| !restart)
        && let Some(open) = Runs::of(&site.directory, &session.estate.stacks[0].inputs.workspace)?
            .open_migration()?
    {
        say(format!(
            "Going on with the unfinished walkthrough {}; --restart plans afresh.",
            open.id
        ));
        return runs::go_on(&session, open, acting).await;
    }
    if let Some(holder) = session.estate.stacks[0]
        .inputs
        .lock
        .as_ref()
        .filter(|_| !acting.dry_run)
    {
        bail!("the state lock is held by {holder}; try again when it is released");
    }
    if options.plan.is_none() && session.estate.snapshot.is_none() {
        say("Making a plan…");
        let cancel = Cancel::default();
        cancel_on_signals(&cancel)?;
        session = session.with_new_plan(&options, 0, &cancel).await?;
    }
    let fix = session
        .plan_fix(0, &ReadOptions::default(), fix::migrate::plan)
        .await?;
    carry_out(&session, &fix, true, acting).await
}
