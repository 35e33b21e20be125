//! Finds where a directory's state is, the way Terraform does.

use std::path::{Path, PathBuf};

use driftscope_model::Value;
use driftscope_model::cloud::Bucket;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::{eval, input, login};

use crate::disk::{Disk, read_regular};

#[derive(Clone, Debug)]
pub enum Backend {
    Local(PathBuf),
    S3(Box<Bucket>),
    /// Any other backend: Terraform itself has to fetch the state.
    Pull(String),
    StandardInput,
}

/// The workspace that was asked for, else the one selected in the directory.
pub fn workspace(disk: &Disk, asked: Option<&str>) -> String {
    let selected = || String::from_utf8(read_regular(&disk.data.join("environment")).ok()?).ok();
    let chosen = asked.map(str::to_owned).or_else(selected);
    chosen
        .map(|name| name.trim().to_owned())
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "default".to_owned())
}

fn json_in(bytes: &[u8]) -> Option<Value> {
    serde_json::from_str(&input::decode(bytes).ok()?).ok()
}

/// The backend's type and settings: as initialised, else as the `backend` block has them.
fn settings(disk: &Disk, config: &Config) -> Option<(String, Value)> {
    let pointer = read_regular(&disk.data.join("terraform.tfstate")).ok();
    if let Some(pointer) = pointer.and_then(|bytes| json_in(&bytes)) {
        let backend = if pointer["state_store"].is_map() {
            &pointer["state_store"]
        } else {
            &pointer["backend"]
        };
        if let Some(kind) = backend["type"].some_text() {
            return Some((kind.to_owned(), backend["config"].clone()));
        }
    }
    let nested = config
        .root
        .blocks_of("terraform")
        .flat_map(|terraform| &terraform.body.blocks);
    let block = nested
        .filter(|block| matches!(block.kind.as_str(), "backend" | "cloud" | "state_store"))
        .last()?;
    Some((
        block.labels.first().unwrap_or(&block.kind).clone(),
        eval::constants(&block.body),
    ))
}

/// Whether the directory holds a root module: it has state, or says where its state is.
pub fn is_root_module(disk: &Disk, config: &Config) -> bool {
    ["terraform.tfstate", "terraform.tfstate.d"]
        .iter()
        .any(|name| disk.root.join(name).exists())
        || settings(disk, config).is_some()
}

impl Backend {
    pub fn discover(disk: &Disk, config: &Config, workspace: &str) -> Self {
        let (kind, settings) = settings(disk, config).unwrap_or(("local".to_owned(), Value::Null));
        let text = |name: &str| settings[name].some_text().map(str::to_owned);
        let endpoint = |service: &str, old: &str| {
            settings["endpoints"].block()[service]
                .some_text()
                .map(str::to_owned)
                .or_else(|| text(old))
        };
        match (kind.as_str(), text("bucket"), text("key")) {
            ("local", ..) if workspace == "default" => Self::Local(
                disk.root
                    .join(settings["path"].some_text().unwrap_or("terraform.tfstate")),
            ),
            ("local", ..) => {
                let folder = settings["workspace_dir"]
                    .some_text()
                    .unwrap_or("terraform.tfstate.d");
                Self::Local(
                    disk.root
                        .join(folder)
                        .join(workspace)
                        .join("terraform.tfstate"),
                )
            }
            // OpenTofu takes variables here. What only it can evaluate is left to it.
            ("s3", Some(name), Some(key)) if !settings.has_unknown() => {
                let prefix = settings["workspace_key_prefix"]
                    .scalar()
                    .unwrap_or_else(|| "env:".to_owned());
                Self::S3(Box::new(Bucket {
                    name,
                    key: if workspace == "default" {
                        key
                    } else {
                        format!("{prefix}/{workspace}/{key}")
                            .trim_start_matches('/')
                            .to_owned()
                    },
                    region: text("region"),
                    access: login::access(&settings).run_in(&disk.root),
                    endpoint: endpoint("s3", "endpoint"),
                    path_style: settings["use_path_style"].is_true()
                        || settings["force_path_style"].is_true(),
                    uses_lock_file: settings["use_lockfile"].is_true(),
                    customer_key: text("sse_customer_key").map(Into::into),
                    lock_table: text("dynamodb_table"),
                    lock_endpoint: endpoint("dynamodb", "dynamodb_endpoint"),
                }))
            }
            _ => Self::Pull(kind),
        }
    }

    /// From `--state`.
    pub fn named(place: &str) -> Self {
        match place
            .strip_prefix("s3://")
            .map(|rest| rest.split_once('/').unwrap_or((rest, "")))
        {
            Some((name, key)) => Self::S3(Box::new(Bucket {
                name: name.to_owned(),
                key: key.to_owned(),
                ..Bucket::default()
            })),
            None if place == "-" => Self::StandardInput,
            None => Self::Local(place.into()),
        }
    }
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Local(path) => write!(f, "{}", path.strip_prefix(".").unwrap_or(path).display()),
            Self::S3(bucket) => write!(f, "s3://{}/{}", bucket.name, bucket.key),
            Self::Pull(kind) => write!(f, "the {kind} backend"),
            Self::StandardInput => f.write_str("standard input"),
        }
    }
}

/// Who holds the lock, from Terraform's lock record.
pub fn lock_holder(record: &[u8]) -> String {
    let record = json_in(record).unwrap_or_default();
    let field = |name: &str, otherwise| record[name].some_text().unwrap_or(otherwise);
    let operation = field("Operation", "an operation")
        .trim_start_matches("OperationType")
        .to_lowercase();
    format!(
        "{} ({operation} since {})",
        field("Who", "someone"),
        field("Created", "an unknown time")
    )
}

pub fn local_lock_holder(state: &Path) -> Option<String> {
    let record = state.with_file_name(format!(
        ".{}.lock.info",
        state.file_name()?.to_string_lossy()
    ));
    // A record that cannot be read is a lock all the same.
    record
        .exists()
        .then(|| lock_holder(&read_regular(&record).unwrap_or_default()))
}
