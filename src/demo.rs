//! The built-in recordings. They are snapshots, with no findings in them.

use anyhow::{Context, Result};
use driftscope_core::snapshot::Snapshot;
use driftscope_engine::Session;
use driftscope_model::permit::Mode;
use include_dir::{Dir, include_dir};

pub const USUAL: &str = "night";

static RECORDINGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");

/// Each recording's name and what it shows, from `index.txt`.
pub fn all() -> Vec<(&'static str, &'static str)> {
    let index = RECORDINGS
        .get_file("index.txt")
        .and_then(|file| file.contents_utf8())
        .unwrap_or("");
    index
        .lines()
        .filter_map(|line| line.split_once(": "))
        .collect()
}

pub fn open(name: &str) -> Result<Session> {
    let names = || {
        all()
            .into_iter()
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let file = RECORDINGS
        .get_file(format!("{name}.snapshot"))
        .with_context(|| format!("there is no demo {name}; choose from {}", names()))?;
    Ok(Session::recorded(
        Snapshot::parse(file.contents())?.open_as(name),
        Mode::Demo,
    ))
}
