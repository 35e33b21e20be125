//! The values of root variables, in Terraform's order of precedence.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use driftscope_model::{Map, Value};

use super::eval::Constants;
use super::hcl::config::{LOCK_FILE, MANIFEST, is_config_file};
use super::hcl::{self, Attribute, Config, Files, Form};

/// One `--var` or `--var-file`. Later ones win.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    Value(String),
    File(String),
}

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub values: Map,
    /// The `.tfvars` file that decided each value, where one did.
    pub files: BTreeMap<String, String>,
    /// Files that Terraform loads only when told to, while none was chosen.
    pub unloaded: Vec<String>,
}

impl Given {
    /// The choice of no file.
    pub fn none() -> Self {
        Self::File("/dev/null".to_owned())
    }

    pub fn file(&self) -> Option<&str> {
        match self {
            Self::File(file) => Some(file),
            Self::Value(_) => None,
        }
    }

    pub fn as_argument(&self) -> String {
        match self {
            Self::Value(assignment) => format!("-var={assignment}"),
            Self::File(file) => format!("-var-file={file}"),
        }
    }
}

pub fn is_variables_file(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".tfvars")
}

/// Whether one of a configuration's sources is a variable file, which `--var-file` takes under any name.
pub(crate) fn is_assigning(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    !is_config_file(name) && file != MANIFEST && file != LOCK_FILE
}

/// The entries of all the variable files that were read.
pub(crate) fn assignments(config: &Config) -> Vec<Attribute> {
    let files = config.sources.iter().filter(|(file, _)| is_assigning(file));
    let bodies = files.filter_map(|(file, text)| hcl::parse(file, text).ok());
    bodies.flat_map(|body| body.attributes).collect()
}

pub fn loads_by_itself(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Where AWS is reached depends on the machine, and a plan may have been made on another.
fn names_an_endpoint(config: &Config, variable: &str) -> bool {
    let providers = config.root.blocks_of("provider");
    let endpoints = providers.flat_map(|provider| provider.body.blocks_of("endpoints"));
    let urls = endpoints.flat_map(|endpoints| &endpoints.body.attributes);
    let mut parts = urls.flat_map(|url| url.value.descendants());
    parts.any(|part| part.names().starts_with(&["var", variable]))
}

/// Text on the command line is a string, unless the variable's type says otherwise.
fn from_text(config: &Config, name: &str, text: &str, constants: &mut Constants) -> Value {
    let wanted = config
        .root
        .block(&format!("variable.{name}"))
        .and_then(|variable| variable.body.expr("type"));
    let is_structured = wanted.is_some_and(|wanted| {
        // JSON quotes its types.
        let unquoted = wanted
            .literal()
            .and_then(|text| hcl::parse_expression(text.text()));
        let wanted = unquoted.as_ref().unwrap_or(wanted);
        matches!(wanted.form, Form::Call { .. })
            || matches!(wanted.names()[..], ["list" | "map" | "any"])
    });
    if !is_structured {
        return text.into();
    }
    match hcl::parse_expression(text) {
        Some(expression) => constants.value(&expression),
        None => Value::unknown(&format!("var.{name}")),
    }
}

/// `*.tfvars` beside the configuration, or in a folder of the kind that teams keep them in.
pub fn candidates(files: &dyn Files) -> Vec<String> {
    let folders = [
        "env",
        "envs",
        "environments",
        "vars",
        "tfvars",
        "variables",
        "config",
        "workspaces",
    ];
    let nested = folders.into_iter().flat_map(|folder| {
        files
            .list(folder)
            .into_iter()
            .map(move |name| format!("{folder}/{name}"))
    });
    let all = files
        .list("")
        .into_iter()
        .filter(|name| !loads_by_itself(name))
        .chain(nested);
    all.filter(|name| {
        is_variables_file(name) && !name.contains("example") && !name.contains("sample")
    })
    .collect()
}

impl Variables {
    /// `planned` holds the values that a plan was made with. The files that are read join the config's sources.
    pub fn load(
        config: &mut Config,
        files: &dyn Files,
        environment: &crate::Environment,
        given: &[Given],
        planned: Option<&Map>,
    ) -> Result<Self> {
        let mut variables = Self::default();
        let mut constants = Constants::default();
        for (name, text) in environment.with_prefix("TF_VAR_") {
            variables.values.insert(
                name.to_owned(),
                from_text(config, name, text, &mut constants),
            );
        }
        let mut automatic: Vec<_> = files
            .list("")
            .into_iter()
            .filter(|name| loads_by_itself(name))
            .collect();
        automatic.sort_by_key(|name| name.contains(".auto."));
        for file in automatic {
            if let Err(error) = variables.read(config, files, &file, &mut constants) {
                config
                    .problems
                    .push(format!("{error}; no variable is taken as known"));
                let declared: Vec<_> = config
                    .root
                    .blocks_of("variable")
                    .map(|variable| variable.label(0).to_owned())
                    .collect();
                variables.forget(declared);
            }
        }
        if !given.iter().any(|given| matches!(given, Given::File(_))) {
            variables.note_unloaded(config, files);
        }
        for (name, value) in planned.into_iter().flatten() {
            if !(variables.values.contains_key(name) && names_an_endpoint(config, name)) {
                variables.values.insert(name.clone(), value.clone());
            }
        }
        for given in given {
            match given {
                Given::File(file) => variables.read(config, files, file, &mut constants)?,
                Given::Value(assignment) => {
                    let (name, text) = assignment
                        .split_once('=')
                        .ok_or_else(|| anyhow!("--var takes NAME=VALUE"))?;
                    variables.values.insert(
                        name.to_owned(),
                        from_text(config, name, text, &mut constants),
                    );
                    variables.files.remove(name);
                }
            }
        }
        let is_declared = |name: &String| config.root.block(&format!("variable.{name}")).is_some();
        variables.values.retain(|name, _| is_declared(name));
        variables.files.retain(|name, _| is_declared(name));
        for limit in constants.passed() {
            config.problems.push(format!("The variables' values are past the limit of {limit}; what lies beyond it is unknown."));
        }
        Ok(variables)
    }

    /// Finds the files that could have been chosen, and forgets what they would set.
    fn note_unloaded(&mut self, config: &Config, files: &dyn Files) {
        for file in candidates(files) {
            let set = files
                .read(&file)
                .and_then(|text| hcl::parse(&file, &text))
                .map(|body| body.attributes)
                .unwrap_or_default();
            let names: Vec<_> = set.into_iter().map(|attribute| attribute.name).collect();
            if names
                .iter()
                .any(|name| config.root.block(&format!("variable.{name}")).is_some())
            {
                // The defaults of what such a file sets are likely not what was applied.
                self.forget(names);
                self.unloaded.push(file);
            }
        }
    }

    pub fn ensure_chosen(&self) -> Result<()> {
        let files = driftscope_model::text::listed(&self.unloaded);
        anyhow::ensure!(
            files.is_empty(),
            "{files} was not loaded, so nothing is applied. Choose with --var-file (/dev/null for none)"
        );
        Ok(())
    }

    fn forget(&mut self, names: Vec<String>) {
        self.values.extend(
            names
                .into_iter()
                .map(|name| (name.clone(), Value::unknown(&format!("var.{name}")))),
        );
    }

    fn read(
        &mut self,
        config: &mut Config,
        files: &dyn Files,
        file: &str,
        constants: &mut Constants,
    ) -> Result<()> {
        let text = files.read(file).map_err(anyhow::Error::msg)?;
        for attribute in hcl::parse(file, &text)
            .map_err(|why| anyhow!("cannot read {file}: {why}"))?
            .attributes
        {
            self.values
                .insert(attribute.name.clone(), constants.value(&attribute.value));
            self.files.insert(attribute.name, file.to_owned());
        }
        config.sources.insert(file.to_owned(), text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hcl::Sources;

    #[test]
    fn a_plan_outranks_the_environment_except_for_an_endpoint() {
        let code = "variable \"url\" {}\nvariable \"size\" {}\nprovider \"aws\" {\nendpoints { ec2 = var.url }\n}";
        let files = Sources::from([("main.tf".to_owned(), code.into())]);
        let environment = [("TF_VAR_url", "here"), ("TF_VAR_size", "here")]
            .into_iter()
            .collect();
        let planned = driftscope_model::object! { "url" => "there", "size" => "there" };
        let mut config = Config::load(&files);
        let loaded = Variables::load(
            &mut config,
            &files,
            &environment,
            &[],
            Some(planned.entries()),
        );
        let values = loaded.unwrap().values;
        assert_eq!(
            [values["url"].text(), values["size"].text()],
            ["here", "there"]
        );
    }
}
