//! The commands.

mod acting;
mod args;
mod audit;
mod doctor;
mod flags;
mod reach;
mod runs;
mod timeline;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use driftscope_aws::guard;
use driftscope_core::report::{Format, explain};
use driftscope_core::rules::{self, Severity};
use driftscope_engine::workflow::Request;
use driftscope_engine::{Options, environments};
use driftscope_model::text::{count, printable_lines};

use self::args::{Audit, Cli, Command, ReadFlags};
use crate::{demo, tui};

/// The exit codes of `terraform plan -detailed-exitcode`, and one more.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Clean = 0,
    Error = 1,
    Findings = 2,
    Incomplete = 3,
}

/// A closed pipe is the reader's way of saying that it has enough.
fn emit(text: impl AsRef<[u8]>) -> Result<Exit> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(Exit::Clean),
    }
}

/// For progress, whose loss must not stop a fix halfway.
fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", printable_lines(line.as_ref()));
}

pub async fn run() -> ExitCode {
    let exit = match Cli::read(std::env::args_os()) {
        Ok(cli) => dispatch(cli).await.unwrap_or_else(|error| {
            log::debug!("ended with an error");
            say(format!("driftscope: {error:#}"));
            Exit::Error
        }),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() {
                Exit::Error
            } else {
                Exit::Clean
            }
        }
    };
    ExitCode::from(exit as u8)
}

async fn explore(mut launch: tui::Launch, theme: Option<&str>) -> Result<Exit> {
    if !matches!(launch.start, tui::Start::Demo(_)) {
        launch.mode = launch.options.permitted_mode()?;
        launch.environments = environments::nearby();
    }
    tui::run(launch, tui::Settings::load(theme)?).await?;
    Ok(Exit::Clean)
}

async fn init(options: &Options) -> Result<Exit> {
    let written = environments::init(options).await?;
    let check = match written.guesses {
        0 => "Next".to_owned(),
        1 => "Check the line that is marked as a guess. Then".to_owned(),
        many => format!("Check the {many} lines that are marked as guesses. Then"),
    };
    emit(format!(
        "Wrote {} with {}: {}.\n{check}: driftscope audit --all\n",
        environments::NAME,
        count(written.environments.len(), "environment"),
        written.environments.join(", ")
    ))
}

fn demo_index() -> String {
    let all = demo::all().into_iter();
    all.map(|(name, about)| format!("{name:24}{about}\n"))
        .collect()
}

async fn dispatch(cli: Cli) -> Result<Exit> {
    let Cli {
        command,
        reading,
        global,
    } = cli;
    if let Some(file) = &global.log {
        crate::debug_log::open(file)?;
    }
    if let Some(directory) = &global.chdir {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot enter {}", directory.display()))?;
    }
    let plain_audit = |reading| Audit {
        reading,
        format: Format::Text,
        fail_on: Severity::Warning,
        show_ignored: false,
        require_all: false,
    };
    let has_screen = std::io::stdout().is_terminal();
    let here = global.options(&reading);
    let theme = global.theme.as_deref();
    let launch = |start, options: Options| tui::Launch {
        start,
        mode: options.mode,
        environments: Default::default(),
        options,
        read_options: reading.read_options(),
        watch: reading.watch,
    };
    match command {
        None if has_screen => explore(launch(tui::Start::Explore, here), theme).await,
        None => audit::run(&global, &plain_audit(reading.clone())).await,
        Some(Command::Demo { name }) if has_screen => {
            let name = name.unwrap_or_else(|| demo::USUAL.to_owned());
            explore(launch(tui::Start::Demo(name), here), theme).await
        }
        Some(Command::Demo { name: Some(name) }) => {
            audit::report(demo::open(&name)?, &plain_audit(ReadFlags::default()))
                .await
                .map(|(exit, ..)| exit)
        }
        Some(Command::Demo { name: None }) => emit(demo_index()),
        Some(Command::Audit(audit)) => audit::run(&global, &audit).await,
        Some(Command::Reach(question)) => reach::run(&global, &question).await,
        Some(Command::Paths { format, stacks }) => reach::list(&global, &stacks, format).await,
        Some(Command::Timeline(asked)) => timeline::run(&global, &asked).await,
        Some(Command::Snapshot { output, reading }) => {
            audit::snapshot(&global, &reading, &output).await
        }
        Some(Command::Explain { markdown: true, .. }) => emit(explain::reference()),
        Some(Command::Explain { code: None, .. }) => emit(explain::index()),
        Some(Command::Explain {
            code: Some(code), ..
        }) => emit(explain::one(rules::rule_named(&code).with_context(
            || format!("there is no code {code}; `driftscope explain` lists them"),
        )?)),
        Some(Command::Fix { id, acting }) => acting::fix(here, &id, &acting).await,
        Some(Command::Rotate { request, acting }) => {
            acting::rotate(here, request.into(), &acting).await
        }
        Some(Command::Migrate {
            directory,
            restart,
            acting,
        }) => {
            let options = Options {
                directories: directory.into_iter().collect(),
                ..here
            };
            let request = Request::Migrate { stack: 0, restart };
            if !has_screen || acting.yes || acting.dry_run {
                return acting::migrate(options, request, &acting).await;
            }
            let launch = tui::Launch {
                watch: None,
                ..launch(tui::Start::Propose(request), options)
            };
            explore(launch, theme).await
        }
        Some(Command::Journal { run }) => runs::journal(here, run.as_deref()),
        Some(Command::Resume { run, acting }) => runs::resume(here, run.as_deref(), &acting).await,
        Some(Command::Undo { run, acting }) => runs::undo(here, run.as_deref(), &acting).await,
        Some(Command::Doctor(doctor)) => doctor::run(&global, &doctor).await,
        Some(Command::Init) => init(&here).await,
        Some(Command::Policy { write: false }) => emit(policy(PolicyExtent::Reads)?),
        Some(Command::Policy { write: true }) => emit(policy(PolicyExtent::ReadsAndFixes)?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::grammar(), "driftscope", &mut script);
            emit(script)
        }
        Some(Command::Man) => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::grammar()).render(&mut page)?;
            emit(page)
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum PolicyExtent {
    Reads,
    ReadsAndFixes,
}

fn policy(needs: PolicyExtent) -> Result<String> {
    say(
        "This covers the types that driftscope reads itself. The stack's provider reads the others, and needs what \
        `terraform plan` needs: the role that plans the stack, or AWS's ReadOnlyAccess with secretsmanager:GetSecretValue \
        and kms:Decrypt for secrets. Without that they are not checked; `driftscope doctor` names what is denied.",
    );
    let statement = |id: &str, actions: &[&str], resources: &[&str]| serde_json::json!({ "Sid": id, "Effect": "Allow", "Action": actions, "Resource": resources });
    let state = [
        "arn:aws:s3:::STATE-BUCKET",
        "arn:aws:s3:::STATE-BUCKET/*",
        "arn:aws:dynamodb:*:*:table/LOCK-TABLE",
    ];
    let mut statements = vec![
        statement("Read", &guard::reads(), &["*"]),
        statement("ReadOnOurBehalf", guard::READS_ON_BEHALF, &["*"]),
        statement("ReadState", guard::STATE_READS, &state),
        statement(
            "DecryptState",
            guard::STATE_KEY_READS,
            &["arn:aws:kms:*:*:key/STATE-KEY"],
        ),
        statement(
            "AssumeProviderRoles",
            guard::ROLE_READS,
            &["arn:aws:iam::*:role/PROVIDER-ROLE"],
        ),
    ];
    if needs == PolicyExtent::ReadsAndFixes {
        say(
            "To move a fleet that names a template's version by its number, Auto Scaling also wants ec2:RunInstances, \
            and iam:PassRole for the instances' role.",
        );
        statements.push(statement("Fix", guard::WRITES, &["*"]));
    }
    Ok(serde_json::to_string_pretty(
        &serde_json::json!({ "Version": "2012-10-17", "Statement": statements }),
    )? + "\n")
}
