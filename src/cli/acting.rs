//! `fix`, `rotate` and `migrate` from a shell: preview, consent, run.

use std::io::IsTerminal;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use driftscope_core::ReadOptions;
use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::journal::Outcome;
use driftscope_core::fix::{Step, rotate::Rotation};
use driftscope_core::report::preview;
use driftscope_core::rules::Finding;
use driftscope_engine::runner::{Event, Listener, Runner};
use driftscope_engine::workflow::{self, Fate, Proposal, Request};
use driftscope_engine::{Options, Session, Workflow};
use driftscope_model::permit::Cancel;
use driftscope_model::text::printable;
use driftscope_terraform::stack::Flags;

use super::args::Acting;
use super::{Exit, emit, runs, say};

/// One for the whole command, so that a signal is not lost between planning and running.
static INTERRUPT: LazyLock<Cancel> = LazyLock::new(Cancel::default);

/// Refuses early what could never be carried out.
pub fn check_may_act(options: &Options, acting: &Acting) -> Result<()> {
    if !acting.dry_run {
        options.permitted_mode()?.permit()?;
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
    let is_grave = workflow::is_grave(steps, &consent);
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
pub fn cancel_on_signals() -> Result<Cancel> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, INTERRUPT.0.clone())
            .context("cannot handle signals")?;
    }
    Ok(INTERRUPT.clone())
}

pub fn listener(steps: &[Step]) -> Listener {
    let titles: Vec<_> = steps.iter().map(|step| printable(&step.title)).collect();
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

pub async fn drive(mut runner: Runner, flags: &Flags) -> Result<Exit> {
    runner.journal.consented = true;
    runner.cancel = cancel_on_signals()?;
    let outcome = runner.run_all().await;
    let id = &runner.journal.id;
    match outcome {
        Ok(Outcome::Waiting) => emit(format!(
            "Waiting for the maintenance window. Afterwards: {}\n",
            flags.command(&format!("resume {id}"))
        ))
        .map(|_| Exit::Findings),
        Ok(outcome) => emit(format!("Run {id} is {}.\n", outcome.name())),
        Err(error) => Err(with_advice(&runner, flags, error)),
    }
}

pub fn with_advice(runner: &Runner, flags: &Flags, error: anyhow::Error) -> anyhow::Error {
    let mut message = format!("{error:#}");
    if runner.is_unfinished() {
        message += &format!("\n{}", runner.journal.advice());
    }
    anyhow!(flags.complete(&message))
}

fn before_terraform() -> Result<Cancel> {
    let cancel = cancel_on_signals()?;
    say("Making a plan…");
    Ok(cancel)
}

async fn carry_out(proposal: &Proposal, acting: &Acting) -> Result<Exit> {
    ensure!(!INTERRUPT.is_set(), "interrupted; nothing was changed");
    let fix = &proposal.fix;
    let render = if proposal.is_migration() && acting.dry_run {
        preview::markdown
    } else {
        preview::text
    };
    emit(render(&fix.title, &fix.steps, &proposal.notes()))?;
    if fix.steps.is_empty() {
        return emit("There is nothing to do.\n");
    }
    if acting.dry_run {
        return Ok(Exit::Clean);
    }
    confirm(acting, &fix.steps, proposal.stack_name())?;
    drive(proposal.open(listener(&fix.steps))?, proposal.flags()).await
}

/// The finding that offers the fix, with how deep a read it took to find it.
async fn find_offer(session: &mut Session, id: &str) -> Result<(Finding, ReadOptions)> {
    // The audit may have been a deep one.
    for deep in [false, session.estate.snapshot.is_none()] {
        let read_options = ReadOptions {
            deep,
            ..ReadOptions::default()
        };
        let analysis = session.analyse(&read_options).await;
        let offers_it = |finding: &Finding| finding.fixes.iter().any(|offer| offer.id == id);
        if let Some(finding) = analysis.findings.into_iter().find(offers_it) {
            return Ok((finding, read_options));
        }
        let mut stacks = session.estate.stacks.iter();
        if let Some(stack) = stacks.find(|stack| !stack.config.problems.is_empty()) {
            let mut gaps = analysis.incomplete.iter();
            let gap = gaps.find(|gap| gap.what == "configuration");
            bail!(
                "the fix {id} was not found, and the configuration of {} could not be loaded in full: {}",
                stack.inputs.name,
                gap.map_or("", |gap| &gap.why)
            );
        }
        if let Some(gap) = analysis.incomplete.first() {
            bail!(
                "the fix {id} was not found, and AWS could not be read in full: {}",
                gap.why
            );
        }
    }
    bail!(
        "no finding offers the fix {id}: it is outdated, or the audit had other options, such as --env or --plan. Run the audit again"
    )
}

fn report(fate: &Fate) -> Result<Exit> {
    let (line, exit) = match fate {
        Fate::Gone => ("Read again: the finding is gone.".to_owned(), Exit::Clean),
        Fate::Left(left) => (
            format!("Read again: {} is left: {}.", left.rule.code, left.summary),
            Exit::Findings,
        ),
        Fate::Unknown => (
            "AWS could not be read again in full, so whether the finding is gone is not known."
                .to_owned(),
            Exit::Incomplete,
        ),
    };
    emit(printable(&line) + "\n")?;
    Ok(exit)
}

pub async fn fix(options: Options, id: &str, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let workflow = Workflow::new(options);
    let mut session = workflow.load().await?;
    let (finding, read_options) = find_offer(&mut session, id).await?;
    let request = Request::Offer {
        stack: finding.stack,
        finding: finding.id.clone(),
        offer: id.to_owned(),
    };
    let proposal = workflow
        .propose(session, request, &read_options, before_terraform)
        .await?;
    let exit = carry_out(&proposal, acting).await?;
    if acting.dry_run || exit != Exit::Clean {
        return Ok(exit);
    }
    let again = workflow.read_again(&proposal.fix, &finding.id, &read_options);
    report(&Fate::of(&finding.id, &again.await?))
}

pub async fn rotate(options: Options, rotation: Rotation, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let workflow = Workflow::new(options);
    let session = workflow.load().await?;
    let request = Request::Rotate { stack: 0, rotation };
    let proposal = workflow
        .propose(session, request, &ReadOptions::default(), before_terraform)
        .await?;
    carry_out(&proposal, acting).await
}

pub async fn migrate(options: Options, request: Request, acting: &Acting) -> Result<Exit> {
    check_may_act(&options, acting)?;
    let workflow = Workflow::new(options);
    let session = workflow.load().await?;
    if let Some(holder) = &session.estate.stacks[0].inputs.lock
        && !acting.dry_run
    {
        bail!("the state lock is held by {holder}; try again when it is released");
    }
    let proposal = workflow
        .propose(session, request, &ReadOptions::default(), before_terraform)
        .await?;
    let Some(open) = &proposal.resumed else {
        return carry_out(&proposal, acting).await;
    };
    say(format!(
        "Going on with the unfinished walkthrough {}; --restart plans afresh.",
        open.id
    ));
    runs::go_on(&workflow, &proposal.session, open, acting).await
}
