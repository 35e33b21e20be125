//! The command line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use driftscope_aws::{Aws, AwsSettings};
use driftscope_core::ReadOptions;
use driftscope_core::network::Protocol;
use driftscope_core::report::Format;
use driftscope_core::rules::Severity;
use driftscope_engine::storage::{self, StateDirectory};
use driftscope_engine::{Options, ProviderUse, Selection};
use driftscope_model::permit::Mode;
use driftscope_provider::Providers;
use driftscope_terraform::variables::Given;

use super::flags::{RiskFlags, RotationFlags, one_of};

const EXAMPLES: &str = "\
Examples:
  driftscope demo                                 look around, with no AWS or Terraform
  driftscope                                      explore the stack in this directory
  driftscope --plan plan.tfplan                   and see what that plan would break
  driftscope audit --format sarif                 a read-only report for CI
  driftscope reach internet aws_lb.x --port 443   is it open now, and after the next apply?
  driftscope timeline --since 12h                 who changed what, and when?
  driftscope rotate --from old --to new --dry-run preview a security group rotation
  driftscope init && driftscope audit --all       every environment of a repository
  terraform state pull | driftscope --state -     take state from standard input

Exit codes: 0 nothing found, 1 error or refusal, 2 findings or waiting, 3 no findings but a read failed.";

const REACH_HELP: &str = "\
Examples:
  driftscope reach 'aws_instance.web[0]' aws_elasticache_cluster.pages --port 11211
  driftscope reach internet aws_lb.shop --port 443

Exit codes: 0 open now and after the apply, 2 blocked or partial in either, 3 unknown, 1 error.";

/// Terraform config, state and live AWS side by side: what drifted, why, and the safe way through.
#[derive(Parser)]
#[command(name = "driftscope", version, after_help = EXAMPLES, max_term_width = 110, subcommand_precedence_over_arg = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub reading: ReadFlags,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the explorer on a built-in recording [default: night]
    Demo { name: Option<String> },
    /// Report drift and diagnoses; never writes
    #[command(
        after_help = "Example:\n  driftscope audit --recursive --format markdown --fail-on error"
    )]
    Audit(Audit),
    /// Can FROM reach TO: in state, in AWS and after the next apply? Never writes
    #[command(after_help = REACH_HELP)]
    Reach(Reach),
    /// List the paths that the rules, listeners and routes declare, broken ones first; never writes
    Paths {
        #[arg(long, default_value = "text", value_parser = one_of(&[Format::Text, Format::Json], Format::name))]
        format: Format,
        #[command(flatten)]
        stacks: Stacks,
    },
    /// Who changed what in the stacks, from CloudTrail, the latest first; never writes
    #[command(
        after_help = "Example:\n  driftscope timeline --since 12h --user oncall\n\nExit codes: 0 read as far back as asked, 3 not that far, 1 error."
    )]
    Timeline(Timeline),
    /// Explain a finding's code, or list them all
    Explain {
        code: Option<String>,
        /// Print the whole rule reference as Markdown
        #[arg(long, conflicts_with = "code")]
        markdown: bool,
    },
    /// Run a fix that the audit lists
    #[command(after_help = "Example:\n  driftscope fix 3fa9c1d2e4 --dry-run")]
    Fix {
        #[arg(value_name = "FIX_ID")]
        id: String,
        #[command(flatten)]
        acting: Acting,
    },
    /// Move every holder from one security group to another, with no downtime
    #[command(
        after_help = "Example:\n  driftscope rotate --from aws_security_group.old --to sg-0123456789abcdef0 --cover --edit --yes"
    )]
    Rotate {
        #[command(flatten)]
        request: RotationFlags,
        #[command(flatten)]
        acting: Acting,
    },
    /// Walk from a dangerous plan to an empty one
    #[command(after_help = "Example:\n  driftscope migrate --dry-run > runbook.md")]
    Migrate {
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
        /// Plan afresh, although an earlier walkthrough is unfinished
        #[arg(long)]
        restart: bool,
        #[command(flatten)]
        acting: Acting,
    },
    /// List this stack's runs, with who did what and when
    Journal { run: Option<String> },
    /// Finish a run that was stopped [default: the latest]
    Resume {
        run: Option<String>,
        #[command(flatten)]
        acting: Acting,
    },
    /// Reverse a run [default: the latest]
    Undo {
        run: Option<String>,
        #[command(flatten)]
        acting: Acting,
    },
    /// Save config, state and reality in one file, with secrets masked
    Snapshot {
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        reading: ReadFlags,
    },
    /// Say who we are and which reads work; never writes
    Doctor(Doctor),
    /// Write driftscope.toml from the environments found here
    Init,
    /// Print the IAM policy that driftscope needs
    Policy {
        /// Include what fixes need
        #[arg(long)]
        write: bool,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args, Clone, Default)]
pub struct ReadFlags {
    /// Terraform directories [default: the current one]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// Load every root module beneath the directories
    #[arg(long, short)]
    pub recursive: bool,
    /// Load every environment of driftscope.toml
    #[arg(long, conflicts_with_all = ["directories", "recursive", "env", "snapshot"])]
    pub all: bool,
    /// Also read the attributes that cost a call for each instance
    #[arg(long)]
    pub deep: bool,
    /// Do not ask CloudTrail who changed things
    #[arg(long)]
    pub no_who: bool,
    /// List the objects in the stacks' VPCs that no loaded state owns
    #[arg(long)]
    pub unmanaged: bool,
    /// Read again at this interval, and mark what is new
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "60", value_parser = seconds)]
    pub watch: Option<Duration>,
}

#[derive(Args, Clone)]
pub struct Audit {
    #[command(flatten)]
    pub reading: ReadFlags,
    #[arg(long, default_value = "text", value_parser = one_of(&Format::ALL, Format::name))]
    pub format: Format,
    /// The least severity that gives exit code 2
    #[arg(long, default_value = "warning", value_parser = one_of(&Severity::ALL, Severity::name))]
    pub fail_on: Severity,
    /// Show the findings that the ignore file covers too
    #[arg(long)]
    pub show_ignored: bool,
    /// Exit with 3 if anything at all was not checked
    #[arg(long)]
    pub require_all: bool,
}

/// Which stacks a command with arguments of its own loads.
#[derive(Args, Clone)]
pub struct Stacks {
    /// A Terraform directory; may be repeated [default: the current one]
    #[arg(long = "dir", value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// Load every root module beneath the directories
    #[arg(long, short)]
    pub recursive: bool,
    /// Load every environment of driftscope.toml
    #[arg(long, conflicts_with_all = ["directories", "recursive", "env", "snapshot"])]
    pub all: bool,
}

#[derive(Args, Clone)]
pub struct Reach {
    /// The caller: a Terraform address, an AWS id, an IP address or `internet`
    pub from: String,
    /// The callee, likewise. A balancer means through to its targets
    pub to: String,
    #[arg(long, value_name = "N")]
    pub port: u16,
    #[arg(long, default_value = "tcp", value_parser = one_of(&Protocol::BOTH, Protocol::name))]
    pub protocol: Protocol,
    /// Ask about IPv6, where no end is an address
    #[arg(long)]
    pub ipv6: bool,
    #[arg(long, default_value = "text", value_parser = one_of(&[Format::Text, Format::Json], Format::name))]
    pub format: Format,
    /// Do not ask CloudTrail who changed things
    #[arg(long)]
    pub no_who: bool,
    #[command(flatten)]
    pub stacks: Stacks,
}

#[derive(Args, Clone)]
pub struct Timeline {
    /// How far to look back, such as 90m, 12h or 7d; CloudTrail keeps 90 days
    #[arg(long, value_name = "DURATION", default_value = "2h", value_parser = driftscope_core::timeline::span)]
    pub since: jiff::SignedDuration,
    /// Only the changes by a person or role whose name holds this
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Only the changes to resources whose address holds this
    #[arg(long, value_name = "ADDRESS")]
    pub resource: Option<String>,
    /// List each call of a Terraform run
    #[arg(long)]
    pub unfold: bool,
    #[arg(long, default_value = "text", value_parser = one_of(&[Format::Text, Format::Json], Format::name))]
    pub format: Format,
    #[command(flatten)]
    pub stacks: Stacks,
}

#[derive(Args, Clone)]
pub struct Doctor {
    /// Terraform directories [default: the current one]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// Examine every root module beneath the directories
    #[arg(long, short)]
    pub recursive: bool,
    /// Examine every environment of driftscope.toml
    #[arg(long, conflicts_with_all = ["directories", "recursive", "env"])]
    pub all: bool,
    /// Read a sample with both driftscope's readers and the provider, and print where they disagree
    #[arg(long)]
    pub compare: bool,
}

#[derive(Args, Clone)]
pub struct Acting {
    /// Show the exact calls and diffs, and change nothing
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
    /// Go ahead without asking
    #[arg(long)]
    pub yes: bool,

    #[command(flatten)]
    pub risks: RiskFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// Work in this directory
    #[arg(long, global = true, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    /// The state: a file, s3://BUCKET/KEY, or - [default: where Terraform has it]
    #[arg(long, global = true, value_name = "FILE")]
    pub state: Option<String>,
    /// A saved plan, binary or from `terraform show -json`
    #[arg(long, global = true, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// Open a snapshot, with no AWS, state or HCL
    #[arg(long, global = true, value_name = "FILE", conflicts_with_all = ["state", "plan"])]
    pub snapshot: Option<PathBuf>,
    /// An environment of driftscope.toml
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "snapshot")]
    pub env: Option<String>,
    /// Backend settings, or one KEY=VALUE, as for `terraform init`
    #[arg(long, value_name = "FILE")]
    backend_config: Vec<String>,
    /// Do not start the stack's provider
    #[arg(long, global = true)]
    pub no_provider: bool,
    /// The Terraform workspace [default: the selected one]
    #[arg(long, global = true, value_name = "NAME")]
    pub workspace: Option<String>,
    /// A variables file, as for Terraform
    #[arg(long, value_name = "FILE")]
    var_file: Vec<String>,
    /// A variable, as for Terraform
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// `--var` and `--var-file` together, in their order.
    #[arg(skip)]
    given: Vec<Given>,
    /// The AWS profile, where the provider names none
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The AWS region, where neither state nor provider names one
    #[arg(long, global = true, value_name = "NAME")]
    pub region: Option<String>,
    /// Refuse every write; DRIFTSCOPE_READ_ONLY=1 does the same
    #[arg(long, global = true)]
    pub read_only: bool,
    /// default, dark, light, colour-blind, no-colour, one of your own, or a file
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// The ignore file [default: .driftscope-ignore.toml in each stack]
    #[arg(long, global = true, value_name = "FILE")]
    pub ignore_file: Option<PathBuf>,
    /// How long to wait for one reply from AWS
    #[arg(long, global = true, value_name = "SECONDS", default_value = "12", value_parser = seconds)]
    pub aws_timeout: Duration,
    /// How long to ask CloudTrail who changed things
    #[arg(long, global = true, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub who_timeout: Duration,
    /// How long a fix watches target health after the first detach [default: as long as a health check takes to fail]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub soak: Option<Duration>,
    /// Write a debug log, free of secrets, for a bug report
    #[arg(long, global = true, value_name = "FILE", env = "DRIFTSCOPE_LOG")]
    pub log: Option<PathBuf>,
}

/// Plain seconds, or a duration such as `90s` or `2m`.
fn seconds(text: &str) -> Result<Duration, String> {
    let plain = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = plain.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    duration
        .filter(|duration| duration.as_secs() <= 86_400)
        .ok_or_else(|| "expected up to a day in seconds, or such as 90s or 2m".to_owned())
}

/// `--var` and `--var-file` in the order given, since the last one wins.
fn variables(matches: &ArgMatches) -> Vec<Given> {
    let placed = |id, wrap: fn(String) -> Given| {
        let indices = matches.indices_of(id).into_iter().flatten();
        let values = matches.get_many::<String>(id).into_iter().flatten();
        indices.zip(values.cloned().map(wrap))
    };
    let in_order: BTreeMap<_, _> = placed("var", Given::Value)
        .chain(placed("var_file", Given::File))
        .collect();
    in_order.into_values().collect()
}

/// Terraform writes these flags with one dash.
fn respelled(argument: OsString) -> OsString {
    const FLAGS: [&str; 5] = ["-backend-config", "-chdir", "-state", "-var", "-var-file"];
    let text = argument.to_string_lossy();
    if !FLAGS.contains(&text.split('=').next().unwrap_or_default()) {
        return argument;
    }
    [OsString::from("-"), argument].into_iter().collect()
}

impl Cli {
    /// Each command gets its own copy of the flags that repeat. Of a global flag, clap would drop the uses before the
    /// command as soon as there is one after it.
    pub fn grammar() -> clap::Command {
        let root = Self::command();
        let flags: Vec<_> = root
            .get_arguments()
            .filter(|flag| ["var", "var_file", "backend_config"].contains(&flag.get_id().as_str()))
            .cloned()
            .collect();
        root.mut_subcommands(|command| command.args(&flags))
    }

    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let matches = Self::grammar().try_get_matches_from(arguments.into_iter().map(respelled))?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.global.given = variables(&matches);
        if let Some((_, after_command)) = matches.subcommand() {
            cli.global.given.extend(variables(after_command));
            let settings = after_command.get_many::<String>("backend_config");
            cli.global
                .backend_config
                .extend(settings.into_iter().flatten().cloned());
        }
        let reading = match &cli.command {
            Some(Command::Audit(Audit { reading, .. }) | Command::Snapshot { reading, .. }) => {
                reading
            }
            _ => &cli.reading,
        };
        // The grammar cannot see a conflict between the two sides of a command.
        if reading.all && cli.global.env.is_some() || cli.reading.all && cli.command.is_some() {
            let message = "--all goes after audit or snapshot, and without --env";
            return Err(Self::grammar().error(clap::error::ErrorKind::ArgumentConflict, message));
        }
        Ok(cli)
    }
}

impl Stacks {
    pub fn reading(&self) -> ReadFlags {
        ReadFlags {
            directories: self.directories.clone(),
            recursive: self.recursive,
            all: self.all,
            ..ReadFlags::default()
        }
    }
}

impl ReadFlags {
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            deep: self.deep,
            who: !self.no_who,
            unmanaged: self.unmanaged,
            ..ReadOptions::default()
        }
    }
}

impl Global {
    fn mode(&self) -> Mode {
        let in_environment = std::env::var("DRIFTSCOPE_READ_ONLY")
            .is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
        let reasons = [
            (self.snapshot.is_some(), "--snapshot"),
            (self.read_only, "--read-only"),
            (in_environment, "DRIFTSCOPE_READ_ONLY"),
        ];
        reasons
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(Mode::ReadWrite, |(_, why)| Mode::ReadOnly(why))
    }

    pub fn options(&self, reading: &ReadFlags) -> Options {
        let profile = self.profile.clone();
        let region = self.region.clone();
        let share = if reading.watch.is_some() { 0.25 } else { 1.0 };
        Options {
            directories: reading.directories.clone(),
            recursive: reading.recursive,
            selection: match &self.env {
                Some(name) => Selection::Named(name.clone()),
                None if reading.all => Selection::All,
                None => Selection::Directories,
            },
            entered: self.chdir.clone(),
            backend_config: self.backend_config.clone(),
            provider: if self.no_provider {
                ProviderUse::Off
            } else {
                let cache = storage::cache_directory().map(|folder| folder.join("providers"));
                // One read by the provider is several calls.
                ProviderUse::Allowed(Arc::new(Providers::new(cache, self.aws_timeout * 3)))
            },
            state: self.state.clone(),
            plan: self.plan.clone(),
            made_plan: None,
            snapshot: self.snapshot.clone(),
            workspace: self.workspace.clone(),
            given: self.given.clone(),
            state_directory: StateDirectory::of_user(),
            ignore_file: self.ignore_file.clone(),
            mode: self.mode(),
            soak: self.soak,
            who_budget: self.who_timeout,
            environment: std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                .collect(),
            cloud: Arc::new(Aws::new(AwsSettings {
                profile: profile.clone(),
                region: region.clone(),
                timeout: self.aws_timeout,
                share,
            })),
            profile,
            region,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_keep_their_order_on_both_sides_of_the_command() {
        let line =
            "driftscope --var a=1 --var-file one audit --var-file=two --var b=2 --var-file three";
        let cli = Cli::read(line.split(' ').map(OsString::from)).unwrap();
        let given: Vec<_> = cli.global.given.iter().map(Given::as_argument).collect();
        assert_eq!(
            given,
            [
                "-var=a=1",
                "-var-file=one",
                "-var-file=two",
                "-var=b=2",
                "-var-file=three"
            ]
        );
    }

    #[test]
    fn terraforms_spellings_are_understood() {
        let line = "driftscope -chdir=shop -backend-config=a audit -var-file=x -var b=2 -backend-config k=v";
        let global = Cli::read(line.split(' ').map(OsString::from))
            .unwrap()
            .global;
        let given: Vec<_> = global.given.iter().map(Given::as_argument).collect();
        assert_eq!(given, ["-var-file=x", "-var=b=2"]);
        assert_eq!(global.backend_config, ["a", "k=v"]);
        assert_eq!(global.chdir.unwrap(), PathBuf::from("shop"));
    }
}
