//! The debug log. It names calls, commands and timings, never values, so it can go into a bug report.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};

static LOG: OnceLock<File> = OnceLock::new();

pub fn open(path: &Path) -> Result<()> {
    let file = crate::storage::private_file()
        .append(true)
        .open(path)
        .with_context(|| format!("cannot open the log {}", path.display()))?;
    LOG.get_or_init(|| file);
    debug(concat!("driftscope ", env!("CARGO_PKG_VERSION")));
    Ok(())
}

pub fn debug(message: impl AsRef<str>) {
    if let Some(mut file) = LOG.get() {
        // A full disk must not stop a fix.
        let _ = file
            .write_all(format!("{} {}\n", jiff::Timestamp::now(), crate::model::text::printable(message.as_ref())).as_bytes());
    }
}
