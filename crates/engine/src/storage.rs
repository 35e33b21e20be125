//! Where driftscope keeps its own files, and writes that a crash cannot tear.

use std::fs::{DirBuilder, File, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

pub fn config_directory() -> Option<PathBuf> {
    etcetera::choose_base_strategy()
        .ok()
        .map(|base| base.config_dir().join("driftscope"))
}

pub fn cache_directory() -> Option<PathBuf> {
    etcetera::choose_base_strategy()
        .ok()
        .map(|base| base.cache_dir().join("driftscope"))
}

/// Where journals and locks are kept. A user with no home has none, and can still read.
#[derive(Clone, Default)]
pub struct StateDirectory(Option<PathBuf>);

impl StateDirectory {
    pub fn of_user() -> Self {
        let base = etcetera::choose_base_strategy().ok();
        Self(base.map(|base| {
            base.state_dir()
                .unwrap_or_else(|| base.data_dir())
                .join("driftscope")
        }))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(Some(path))
    }

    pub(crate) fn path(&self) -> Result<&Path> {
        self.0
            .as_deref()
            .context("cannot find the home directory; set HOME")
    }
}

pub fn create_private_directory(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

pub(crate) fn private_temporary_directory() -> Result<tempfile::TempDir> {
    let private = Permissions::from_mode(0o700);
    Ok(tempfile::Builder::new().permissions(private).tempdir()?)
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true).mode(0o600);
    options
}

pub fn make_private(path: &Path) -> Result<()> {
    Ok(std::fs::set_permissions(
        path,
        Permissions::from_mode(0o600),
    )?)
}

/// Replaces the file in one step. An existing file keeps its mode and links to it; a new one gets `mode`.
pub fn write_atomically(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || -> Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let existing = std::fs::metadata(&path).ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return Ok(std::fs::write(&path, bytes)?);
        }
        let folder = path.parent().context("it has no directory")?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.as_file().set_permissions(
            existing.map_or(Permissions::from_mode(mode), |existing| {
                existing.permissions()
            }),
        )?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
