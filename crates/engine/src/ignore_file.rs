//! Reads the ignore file, and adds to it.

use std::path::Path;

use anyhow::{Context, Result};
use driftscope_core::ignore::Ignores;
use driftscope_core::rules::Finding;
use driftscope_model::permit::WritePermit;

use crate::{disk, storage};

pub const NAME: &str = ".driftscope-ignore.toml";
const LARGEST: u64 = 16 << 20;

pub fn read(file: &Path) -> Result<Ignores> {
    let ignores = disk::read_text(file, LARGEST).and_then(|text| Ignores::parse(&text));
    ignores.with_context(|| format!("cannot use the ignore file {}", file.display()))
}

/// Appends entries for just this finding. What the file has stays as it is.
pub fn add(file: &Path, finding: &Finding, reason: &str, _: &WritePermit) -> Result<Ignores> {
    let old = if file.exists() {
        disk::read_text(file, LARGEST)? + "\n"
    } else {
        String::new()
    };
    storage::write_atomically(
        file,
        (old + &Ignores::entries_for(finding, reason)?).as_bytes(),
        0o644,
    )?;
    read(file)
}
