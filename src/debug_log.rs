//! The debug log. It names calls, commands and timings, never values, so it can go into a bug report.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use driftscope_engine::storage;
use driftscope_model::text::printable;

struct DebugLog(File);

pub fn open(path: &Path) -> Result<()> {
    let file = storage::private_file().append(true).open(path);
    let file = file.with_context(|| format!("cannot open the log {}", path.display()))?;
    log::set_logger(Box::leak(Box::new(DebugLog(file)))).map_err(|error| anyhow!("{error}"))?;
    log::set_max_level(log::LevelFilter::Debug);
    log::debug!("driftscope {}", env!("CARGO_PKG_VERSION"));
    Ok(())
}

impl log::Log for DebugLog {
    /// Other crates log values.
    fn enabled(&self, about: &log::Metadata) -> bool {
        about.target().starts_with("driftscope")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let line = format!(
                "{} {}\n",
                jiff::Timestamp::now(),
                printable(&record.args().to_string())
            );
            // A full disk must not stop a fix.
            let _ = (&self.0).write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
