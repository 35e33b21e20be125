//! Terraform's own arguments, as `TF_CLI_ARGS` and Terragrunt's `extra_arguments` hold them.

use anyhow::{Context, Result};
use driftscope_terraform::Environment;
use driftscope_terraform::variables::Given;

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    pub given: Vec<Given>,
    pub backend_config: Vec<String>,
    /// All but the variables.
    pub rest: Vec<String>,
}

impl Arguments {
    pub fn of(words: impl IntoIterator<Item = String>) -> Self {
        let mut arguments = Self::default();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').unzip();
            let flag = flag.unwrap_or(&word).strip_prefix('-').unwrap_or_default();
            let mut value = || attached.map(str::to_owned).or_else(|| words.next());
            match flag.strip_prefix('-').unwrap_or(flag) {
                "var" => arguments.given.extend(value().map(Given::Value)),
                "var-file" => arguments.given.extend(value().map(Given::File)),
                "backend-config" => arguments.backend_config.extend(value()),
                _ => arguments.rest.push(word),
            }
        }
        arguments
    }

    pub fn in_variable(environment: &Environment, name: &str) -> Result<Self> {
        let words = shell_words::split(environment.get(name).unwrap_or_default());
        Ok(Self::of(
            words.with_context(|| format!("cannot read {name}"))?,
        ))
    }
}

/// The variables that `terraform plan` takes from the environment. It puts each list before the last, so the general
/// one wins.
pub fn ambient_variables(environment: &Environment) -> Result<Vec<Given>> {
    let mut given = Arguments::in_variable(environment, "TF_CLI_ARGS_plan")?.given;
    given.extend(Arguments::in_variable(environment, "TF_CLI_ARGS")?.given);
    Ok(given)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_found_in_each_spelling() {
        let environment = Environment::from_iter([
            ("TF_CLI_ARGS", "-no-color --var-file=last"),
            (
                "TF_CLI_ARGS_plan",
                "-var 'a=b c' -lock=false var -var-file one -var=d=e",
            ),
            ("TF_CLI_ARGS_apply", "-var 'open"),
        ]);
        let given = ambient_variables(&environment).unwrap();
        assert_eq!(
            given.iter().map(Given::as_argument).collect::<Vec<_>>(),
            ["-var=a=b c", "-var-file=one", "-var=d=e", "-var-file=last"]
        );
        let error = Arguments::in_variable(&environment, "TF_CLI_ARGS_apply").unwrap_err();
        assert_eq!(error.to_string(), "cannot read TF_CLI_ARGS_apply");
    }
}
