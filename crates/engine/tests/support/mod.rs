//! A recorded scenario, set up so that the engine can work on it.

pub mod fake_cloud;
pub mod meddling;
pub mod packet_filter;
pub mod reverting;
pub mod rotation;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use driftscope_core::snapshot::Snapshot;
use driftscope_engine::runner::Listener;
use driftscope_engine::storage::StateDirectory;
use driftscope_engine::{Options, Workflow};
use driftscope_model::permit::{Cancel, Mode};
use driftscope_testkit::{in_project, recording};
use tempfile::TempDir;

use self::fake_cloud::FakeCloud;

/// A copy of the scenario's stack, its own place for journals, and its account.
pub struct Scenario {
    pub cloud: Arc<FakeCloud>,
    pub options: Options,
    folder: TempDir,
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            std::fs::copy(entry.path(), target).unwrap();
        }
    }
}

impl Scenario {
    pub fn new(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let stack = folder.path().join("stack");
        copy(
            &in_project(&format!("tests/lab/scenarios/{name}/recorded/workspace")),
            &stack,
        );
        let snapshot = Arc::new(Snapshot::parse(&recording(name)).unwrap());
        let cloud = Arc::new(FakeCloud::new(snapshot.open().inventory));
        let options = Options {
            directories: vec![stack],
            state_directory: StateDirectory::at(folder.path().join("journals")),
            mode: Mode::ReadWrite,
            soak: Some(Duration::ZERO),
            ..Options::new(cloud.clone())
        };
        Self {
            cloud,
            options,
            folder,
        }
    }

    pub fn with_plan(name: &str) -> Self {
        let mut scenario = Self::new(name);
        scenario.options.plan = Some(scenario.file("plan.json"));
        scenario
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.options.directories[0].join(name)
    }

    /// As a new process would have it.
    pub fn workflow(&self) -> Workflow {
        Workflow::new(self.options.clone())
    }

    /// Forgets the runs and what they did to the account.
    pub fn reset(&self) {
        self.cloud.reset();
        if self.journals().exists() {
            std::fs::remove_dir_all(self.journals()).unwrap();
        }
    }

    pub fn journals(&self) -> PathBuf {
        self.folder.path().join("journals")
    }
}

#[track_caller]
pub fn assert_refused<T>(outcome: anyhow::Result<T>, why: &str) {
    let said = format!("{:#}", outcome.err().expect("it was not refused"));
    assert!(said.contains(why), "{said}");
}

pub fn quiet() -> Listener {
    Arc::new(|_| {})
}

pub const NEEDS_TERRAFORM: &str = "this test runs no Terraform";

pub fn no_terraform() -> anyhow::Result<Cancel> {
    anyhow::bail!(NEEDS_TERRAFORM)
}
