//! Asks Terragrunt what Terraform would see in a unit: the working copy, the inputs and the credentials.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use driftscope_model::Value;
use driftscope_terraform::variables::Given;
use driftscope_terraform::{AmbientAccess, Environment, input};
use tokio::sync::Mutex;

use crate::disk::{self, Disk};
use crate::launcher::Launcher;
use crate::terraform_arguments::Arguments;
use crate::terraform_cli::diagnostics;

pub const PROGRAM: &str = "terragrunt";
pub const FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];
/// Where Terragrunt puts the inputs that are null, which an environment variable cannot say.
const NULLS: &str = ".terragrunt-null-vars.auto.tfvars.json";
/// Hooks write to the same stream, so the answer is set apart.
const PROBE: &str = r#"printf '\0driftscope\0%s\0' "$(pwd -P)" && env -0 && printf '\0'"#;
const PROBE_START: &str = "\0driftscope\0";

/// Whatever the user's own settings say, it touches one unit, asks nothing, tries once and creates no backend. Releases
/// that bootstrap unasked obey the strict control.
pub const SETTINGS: [(&str, &str); 12] = [
    ("TG_ALL", "false"),
    ("TG_GRAPH", "false"),
    ("TG_WORKING_DIR", "."),
    ("TG_NON_INTERACTIVE", "true"),
    ("TG_NO_AUTO_RETRY", "true"),
    ("TG_BACKEND_BOOTSTRAP", "false"),
    ("TG_DISABLE_BUCKET_UPDATE", "true"),
    ("TG_STRICT_CONTROL", "require-explicit-bootstrap"),
    ("TG_TF_FORWARD_STDOUT", "true"),
    ("TG_NO_COLOR", "true"),
    ("TG_LOG_LEVEL", "error"),
    ("TG_LOG_CUSTOM_FORMAT", "%msg"),
];

/// To get a dependency's outputs, Terragrunt works in that unit's cache too.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Unit {
    /// The working copy, with all that is generated.
    pub disk: Disk,
    /// Where its code is written. A downloaded module has no such place.
    pub source: Option<PathBuf>,
    pub generated: BTreeSet<String>,
    pub environment: Environment,
    pub given: Vec<Given>,
    pub access: AmbientAccess,
    pub notices: Vec<String>,
}

/// A working copy has the unit's file too.
pub fn is_working_copy(directory: &Path) -> bool {
    directory.join(".terragrunt-module-manifest").exists()
        || (disk::real_path(directory).iter()).any(|folder| folder == ".terragrunt-cache")
}

pub fn is_unit(directory: &Path) -> bool {
    FILES.iter().any(|file| directory.join(file).is_file()) && !is_working_copy(directory)
}

async fn ask(launcher: &Launcher, arguments: &[&str]) -> Result<String> {
    log::debug!("run {PROGRAM} {}", arguments[0]);
    let mut command = launcher.terragrunt();
    let output = command.args(arguments).kill_on_drop(true).output().await;
    let output = output
        .context("it is a Terragrunt unit, and terragrunt cannot be run; put it on the PATH")?;
    ensure!(
        output.status.success(),
        "`{PROGRAM} {}` failed:\n{}",
        arguments[0],
        diagnostics(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The directory and the environment that the probe ran in.
fn probed(output: &str) -> Option<(PathBuf, Vec<(&str, &str)>)> {
    let mut fields = output.split_once(PROBE_START)?.1.split('\0');
    let directory = fields.next()?.into();
    let variables = fields.take_while(|field| !field.is_empty());
    Some((
        directory,
        variables
            .filter_map(|field| field.split_once('='))
            .collect(),
    ))
}

fn local_source(unit: &Path, rendered: &Value, environment: &Environment) -> Option<PathBuf> {
    let source = rendered["terraform"]["source"].text();
    let is_replaced = ["TG_SOURCE", "TG_SOURCE_MAP"].map(|name| environment.get(name));
    // A `//` only marks how much is copied, and an address names no directory.
    let directory = unit.join(source.strip_prefix("file://").unwrap_or(source));
    (is_replaced == [None, None] && directory.is_dir()).then(|| disk::from_here(&directory))
}

fn extra_variables(block: &Value, working: &Path) -> Vec<Given> {
    let mut given = Arguments::of(block["arguments"].texts().map(str::to_owned)).given;
    let optional = block["optional_var_files"].texts();
    let files = (block["required_var_files"].texts())
        .chain(optional.filter(|file| working.join(file).exists()));
    given.extend(files.map(|file| Given::File(file.to_owned())));
    given
}

/// The dependencies with a mock output that an input has taken.
fn mocked(rendered: &Value) -> impl Iterator<Item = &String> {
    let is_taken =
        |mock: &Value| mock.some_text().is_some() && rendered["inputs"].any(&|input| input == mock);
    let dependencies = rendered["dependency"].entries().iter();
    dependencies
        .filter(move |(_, dependency)| dependency["mock_outputs"].any(&is_taken))
        .map(|(name, _)| name)
}

impl Unit {
    /// Terragrunt copies the source, generates its files and runs `terraform init`, as it would before a plan.
    pub async fn open(launcher: &Launcher) -> Result<Self> {
        let _turn = TURN.lock().await;
        // This goes first, because `render` passes over a dependency that it cannot read.
        let probe = ask(
            launcher,
            &["exec", "--in-download-dir", "--", "sh", "-c", PROBE],
        )
        .await?;
        let rendered = ask(launcher, &["render", "--format=json", "--write=false"]).await?;
        let rendered =
            input::find_json(&rendered, |found| found.entries().contains_key("iam_role"))
                .context("cannot read what `terragrunt render` printed")?;
        Self::of(launcher, &probe, &rendered)
    }

    fn of(launcher: &Launcher, probe: &str, rendered: &Value) -> Result<Self> {
        let (working, mut variables) =
            probed(probe).context("cannot read what `terragrunt exec` printed")?;
        let extras = rendered["terraform"]["extra_arguments"].entries().values();
        let extras: Vec<_> = extras
            .filter(|block| block["commands"].has("plan"))
            .collect();
        let added = extras.iter().flat_map(|block| block["env_vars"].entries());
        let added: Environment = added
            .map(|(name, value)| (name.as_str(), value.text()))
            .collect();
        variables.extend(added.with_prefix(""));
        let environment = Environment::from_iter(variables);

        let mut notices: Vec<_> = mocked(rendered)
            .map(|name| format!("An input has a mock output of the dependency {name}, so it may show as a change."))
            .collect();
        let given = extras.iter().map(|block| extra_variables(block, &working));
        let given: Vec<_> = given.filter(|given| !given.is_empty()).collect();
        if given.len() > 1 {
            notices.push(
                "Several extra_arguments blocks give variables. Terragrunt does not tell their order, so they are taken by name; --plan settles it."
                    .to_owned(),
            );
        }
        let mut disk = Disk::new(&working, &environment);
        let mut nulls = rendered["inputs"].entries().clone();
        nulls.retain(|_, value| value.is_null());
        if !nulls.is_empty() {
            let text = Value::from(nulls).to_report().to_string();
            disk.added.insert(NULLS.to_owned(), text.into());
        }
        let generated = (rendered["generate"].entries().values())
            .chain([&rendered["remote_state"]["generate"]])
            .filter(|block| !block["disable"].is_true())
            .filter_map(|block| block["path"].some_text());
        let role =
            (launcher.environment.get("TG_IAM_ASSUME_ROLE")).or(rendered["iam_role"].some_text());
        Ok(Self {
            disk,
            source: local_source(&launcher.directory, rendered, &launcher.environment),
            generated: generated.map(str::to_owned).collect(),
            given: given.concat(),
            access: AmbientAccess {
                profile: added.get("AWS_PROFILE").map(str::to_owned),
                role: role.map(str::to_owned),
            },
            environment,
            notices,
        })
    }
}

#[cfg(test)]
mod tests {
    use driftscope_terraform::hcl::Files;

    use super::*;

    #[test]
    fn a_unit_is_what_terragrunt_says() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("modules/app")).unwrap();
        let launcher = Launcher {
            directory: folder.path().to_owned(),
            ..Launcher::default()
        };
        let probe = format!("hook{PROBE_START}/cache\0TF_VAR_a=x=\ny\0TF_VAR_b=1\0\0after=hook");
        let unit = |source: &str| {
            let rendered = serde_json::json!({
                "iam_role": "arn:role",
                "inputs": { "a": "vpc-mock", "none": null },
                "dependency": { "net": { "mock_outputs": { "id": "vpc-mock" } }, "db": { "mock_outputs": { "id": "db-mock" } } },
                "generate": { "p": { "path": "provider.tf" } },
                "terraform": { "source": source, "extra_arguments": {
                    "destroying": { "commands": ["destroy"], "arguments": ["-var=z=1"] },
                    "planning": { "commands": ["plan"], "arguments": ["-var", "c=2"], "env_vars": { "TF_VAR_b": "2" },
                                  "required_var_files": ["/a.tfvars"], "optional_var_files": ["absent.tfvars"] },
                } },
            });
            Unit::of(
                &launcher,
                &probe,
                &serde_json::from_value(rendered).unwrap(),
            )
            .unwrap()
        };
        let local = unit("./modules//app");
        assert!(local.source.unwrap().ends_with("modules/app"));
        let variables: Vec<_> = local.environment.with_prefix("").collect();
        assert_eq!(variables, [("TF_VAR_a", "x=\ny"), ("TF_VAR_b", "2")]);
        let given: Vec<_> = local.given.iter().map(Given::as_argument).collect();
        assert_eq!(given, ["-var=c=2", "-var-file=/a.tfvars"]);
        assert_eq!(&*local.disk.read(NULLS).unwrap(), r#"{"none":null}"#);
        assert_eq!(local.access.role.unwrap(), "arn:role");
        assert!(matches!(&local.notices[..], [only] if only.contains("dependency net")));
        assert_eq!(
            unit("git::https://example.com/modules.git//app?ref=v1").source,
            None
        );
    }
}
