//! `doctor`. It cannot write to AWS, state or configuration.

use anyhow::Result;
use driftscope_core::doctor::Standing;

use super::args::{Doctor, Global, ReadFlags};
use super::{Exit, emit};

pub async fn run(global: &Global, doctor: &Doctor) -> Result<Exit> {
    let reading = ReadFlags {
        directories: doctor.directories.clone(),
        recursive: doctor.recursive,
        all: doctor.all,
        ..ReadFlags::default()
    };
    let checkups = super::audit::read_only(global, &reading).examine().await?;
    let checks = checkups.iter().flat_map(|checkup| &checkup.checks);
    let (exit, verdict) = match checks.map(|check| check.standing).max() {
        Some(Standing::Fails) => (
            Exit::Incomplete,
            "Something failed. `driftscope policy` prints the permissions that driftscope needs.",
        ),
        Some(Standing::Works | Standing::NotTried) | None => {
            (Exit::Clean, "All that was tried works.")
        }
    };
    let reports: String = checkups.iter().map(|one| format!("{one}\n")).collect();
    emit(format!("{reports}{verdict}\n"))?;
    Ok(exit)
}
