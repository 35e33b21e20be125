//! A root module's backend as `terraform init -backend-config` would leave it, and the workspaces that it holds.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use driftscope_model::cloud::Cloud;
use driftscope_model::{Value, text};
use driftscope_terraform::hcl::{self, Attribute, Block, Config, Expr, Files, Form, Module, Place};
use driftscope_terraform::{AmbientAccess, eval};

use crate::backend::Backend;
use crate::disk::Disk;

/// The settings that say where a state is. Any other may be a credential.
const PLACING: [&str; 16] = [
    "bucket",
    "container_name",
    "dynamodb_table",
    "encrypt",
    "key",
    "organization",
    "path",
    "prefix",
    "profile",
    "region",
    "role_arn",
    "storage_account_name",
    "use_lockfile",
    "use_path_style",
    "workspace_dir",
    "workspace_key_prefix",
];
/// No workspace can have this name.
const ANY: &str = "\0";

/// One `--backend-config`. Later ones win.
#[derive(Clone, Debug, PartialEq)]
pub enum BackendSetting {
    /// Relative to the root module.
    File(String),
    Pair(String, String),
}

/// Where each workspace of one root module has its state.
#[derive(Clone)]
pub struct Backends {
    disk: Disk,
    /// It holds only the `terraform` blocks.
    config: Arc<Config>,
    pub access: AmbientAccess,
}

impl BackendSetting {
    /// As in Terraform, whatever has no `=` is a file, which `locate` is asked about.
    pub fn parse(text: &str, locate: impl FnOnce(&str) -> String) -> Self {
        match text.split_once('=') {
            Some((key, value)) => Self::Pair(key.to_owned(), value.to_owned()),
            None => Self::File(locate(text)),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::File(file) => file.clone(),
            Self::Pair(key, value) => format!("{key}={value}"),
        }
    }

    /// The key of a value that must not be shown.
    pub fn secret_key(&self) -> Option<&str> {
        match self {
            Self::Pair(key, _) if !PLACING.contains(&key.as_str()) => Some(key),
            Self::Pair(..) | Self::File(_) => None,
        }
    }

    fn attributes(&self, disk: &Disk) -> Result<Vec<Attribute>> {
        let (key, text) = match self {
            Self::Pair(key, text) => (key, text),
            Self::File(file) => {
                let text = disk.read(file).map_err(anyhow::Error::msg)?;
                let as_variables = file.replace(".json", ".tfvars.json");
                let body = hcl::parse(&as_variables, &text);
                return Ok(body
                    .map_err(|why| anyhow!("cannot read {file}: {why}"))?
                    .attributes);
            }
        };
        let value = if text.starts_with(['{', '[']) {
            hcl::parse_expression(text)
                .with_context(|| format!("the value of {key} is not valid HCL"))?
        } else {
            Expr {
                form: Form::Literal(text.as_str().into()),
                span: 0..0,
            }
        };
        Ok(vec![Attribute {
            name: key.clone(),
            value,
            place: Place::default(),
        }])
    }
}

pub fn backend_block(config: &Config) -> Option<&Block> {
    let terraform = config.root.blocks_of("terraform");
    terraform
        .flat_map(|terraform| terraform.body.blocks_of("backend"))
        .last()
}

impl Backends {
    pub fn new(disk: &Disk, config: &Config, settings: &[BackendSetting]) -> Result<Self> {
        let mut disk = disk.clone();
        let mut module = Module::default();
        module.blocks = config.root.blocks_of("terraform").cloned().collect();
        if !settings.is_empty() {
            let backend = (module.blocks.iter_mut())
                .flat_map(|terraform| &mut terraform.body.blocks)
                .rfind(|block| block.kind == "backend")
                .context(
                    "backend settings were given, and the configuration has no backend block",
                )?;
            for setting in settings {
                for new in setting
                    .attributes(&disk)
                    .context("cannot use the backend settings")?
                {
                    backend.body.attributes.retain(|old| old.name != new.name);
                    backend.body.blocks.retain(|old| old.kind != new.name);
                    backend.body.attributes.push(new);
                }
            }
            // The directory may be initialised for another environment.
            disk.data = "/dev/null".into();
        }
        let mut config = Config::default();
        config.root = Arc::new(module);
        Ok(Self {
            disk,
            config: Arc::new(config),
            access: AmbientAccess::default(),
        })
    }

    pub fn of(&self, workspace: &str) -> Backend {
        self.with_access(Backend::discover(&self.disk, &self.config, workspace))
    }

    pub fn with_access(&self, mut backend: Backend) -> Backend {
        if let Backend::S3(bucket) = &mut backend {
            self.access.put_beneath(&mut bucket.access);
        }
        backend
    }

    fn written(&self) -> Value {
        backend_block(&self.config).map_or(Value::Null, |block| eval::constants(&block.body))
    }

    /// A `cloud` block that names its workspace allows no other, not even `default`.
    fn only_cloud_workspace(&self) -> Option<String> {
        let mut terraform = self.config.root.blocks_of("terraform");
        let cloud = terraform.find_map(|terraform| terraform.body.block("cloud"))?;
        let settings = eval::constants(&cloud.body);
        let name = settings["workspaces"].block()["name"].some_text();
        name.map(str::to_owned)
    }

    /// Whether it is an S3 backend that does not say where its state is.
    pub fn is_partial(&self) -> bool {
        let written = self.written();
        matches!(self.of("default"), Backend::Pull(kind) if kind == "s3")
            && !self.disk.data.join("terraform.tfstate").exists()
            && (written["bucket"].is_null() || written["key"].is_null())
    }

    /// The same for one state however it was reached, and different for two.
    pub fn identity(&self, workspace: &str) -> String {
        match self.of(workspace) {
            Backend::Local(file) => crate::disk::real_path(&file).display().to_string(),
            Backend::Pull(kind) => {
                let mut written = self.written().entries().clone();
                // An address tells states apart, and may hold a password.
                written.retain(|key, _| PLACING.contains(&key.as_str()) || key == "address");
                let root = crate::disk::real_path(&self.disk.root);
                let settings = Value::from(written).canonical();
                text::digest(format!("{kind} {} {workspace} {settings}", root.display()))
            }
            backend @ (Backend::S3(_) | Backend::StandardInput) => backend.to_string(),
        }
    }

    /// Whether the workspace may have a state: a local one has none until its first apply.
    pub fn has_state(&self, workspace: &str) -> bool {
        !matches!(self.of(workspace), Backend::Local(file) if !file.exists())
    }

    pub async fn workspaces_with_state(&self, cloud: &dyn Cloud) -> Result<Vec<String>> {
        let mut all = self.workspaces(cloud).await?;
        all.retain(|workspace| self.has_state(workspace));
        Ok(all)
    }

    /// `default` is among them only if it has a state.
    pub async fn workspaces(&self, cloud: &dyn Cloud) -> Result<Vec<String>> {
        let (has_default, mut names) = match (self.of("default"), self.of(ANY)) {
            (Backend::Local(default), Backend::Local(any)) => {
                let folder = any.parent().and_then(Path::parent).unwrap_or(&any);
                (default.exists(), crate::disk::folders(folder))
            }
            (Backend::S3(default), Backend::S3(any)) => {
                let (prefix, suffix) = any.key.split_once(ANY).unwrap_or_default();
                let (own, others) = tokio::try_join!(
                    cloud.keys_in(&default, &default.key),
                    cloud.keys_in(&default, prefix)
                )?;
                let names = (others.iter())
                    .filter_map(|key| key.strip_prefix(prefix)?.strip_suffix(suffix))
                    .filter(|name| !name.is_empty() && !name.contains('/'));
                (
                    own.contains(&default.key),
                    names.map(str::to_owned).collect(),
                )
            }
            // It has no workspaces.
            (Backend::Pull(kind), _) if kind == "http" => (true, Vec::new()),
            (backend, _) => match self.only_cloud_workspace() {
                Some(name) => (false, vec![name]),
                None => bail!("only Terraform can ask {backend}"),
            },
        };
        if has_default {
            names.insert(0, "default".to_owned());
        }
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use driftscope_terraform::Environment;

    use super::*;

    fn state_of(block: &str, settings: &[&str], workspace: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let pointer = r#"{"backend": {"type": "s3", "config": {"bucket": "inited", "key": "k"}}}"#;
        std::fs::create_dir(folder.path().join(".terraform"))?;
        for (file, text) in [
            ("main.tf", &*format!("terraform {{\n{block}\n}}")),
            (
                "prod.tfbackend",
                "\u{feff}bucket = \"prod\"\r\nkey = \"shop\"\r\n",
            ),
            ("broken.tfbackend", "bucket = "),
            (".terraform/terraform.tfstate", pointer),
        ] {
            std::fs::write(folder.path().join(file), text)?;
        }
        let disk = Disk::new(folder.path(), &Environment::default());
        let parse = |text: &&str| BackendSetting::parse(text, str::to_owned);
        let settings: Vec<_> = settings.iter().map(parse).collect();
        let backends = Backends::new(&disk, &Config::load(&disk), &settings)?;
        Ok(backends.of(workspace).to_string())
    }

    #[test]
    fn settings_are_merged_in_order_and_outrank_an_earlier_init() {
        let block = "backend \"s3\" {\nkey = \"own\"\n}";
        let state = |settings, workspace| state_of(block, settings, workspace).unwrap();
        assert_eq!(state(&[], "default"), "s3://inited/k");
        assert_eq!(state(&["bucket=b"], "default"), "s3://b/own");
        assert_eq!(
            state(&["key=a", "prod.tfbackend"], "default"),
            "s3://prod/shop"
        );
        assert_eq!(
            state(&["prod.tfbackend", "key=a=${b}"], "w"),
            "s3://prod/env:/w/a=${b}"
        );
    }

    #[test]
    fn settings_that_cannot_be_used_are_refused() {
        for (block, setting, words) in [
            ("", "key=a", "no backend block"),
            ("backend \"s3\" {}", "absent.tfbackend", "absent.tfbackend"),
            ("backend \"s3\" {}", "broken.tfbackend", "broken.tfbackend"),
            ("backend \"s3\" {}", "endpoints={", "endpoints"),
        ] {
            let error = state_of(block, &[setting], "default").unwrap_err();
            assert!(format!("{error:#}").contains(words), "{error:#}");
        }
    }
}
