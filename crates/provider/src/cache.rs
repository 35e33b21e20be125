//! What is slow to work out and never changes: checksums, schemas, and the builds that a provider leaves alone.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};

/// One file for each key. Losing any of them costs only time.
#[derive(Clone)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    pub fn at(folder: Option<PathBuf>) -> Self {
        Self(folder)
    }

    fn file(&self, key: &str) -> Option<PathBuf> {
        let name = hex::encode(digest(&SHA256, key.as_bytes()));
        Some(self.0.as_ref()?.join(name))
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        std::fs::read(self.file(key)?).ok()
    }

    pub fn write(&self, key: &str, content: &[u8]) {
        let (Some(folder), Some(file)) = (&self.0, self.file(key)) else {
            return;
        };
        let write = || -> std::io::Result<()> {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content)?;
            draft.persist(&file)?;
            Ok(())
        };
        if let Err(error) = write() {
            log::debug!("cannot write {}: {error}", file.display());
        }
    }
}
