//! Finds the installed provider, and lets it run only if it is what the lock file names.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{self, SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_terraform::forecast::Package;

use crate::cache::Cache;

/// A package is the binary and perhaps a licence. This ends a walk through links that loop.
const MOST_ENTRIES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Binary {
    pub path: PathBuf,
    /// Terraform's `h1:` of the package.
    pub checksum: String,
    folder: PathBuf,
    /// Changes with any write to a file of the package, and with any file put in the place of one.
    fingerprint: String,
}

/// As Go names it.
fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

/// The paths of the files within the folder, sorted.
fn files_in(folder: &Path) -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut pending = vec![String::new()];
    let mut seen = 0;
    while let Some(prefix) = pending.pop() {
        for entry in std::fs::read_dir(folder.join(&prefix))? {
            seen += 1;
            ensure!(
                seen <= MOST_ENTRIES,
                "it has more than {MOST_ENTRIES} files"
            );
            let name = format!("{prefix}{}", entry?.file_name().to_string_lossy());
            let kind = std::fs::metadata(folder.join(&name))?;
            if kind.is_dir() {
                pending.push(name + "/");
            } else {
                ensure!(kind.is_file(), "{name} is not a regular file");
                files.push(name);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn fingerprint(folder: &Path) -> Result<String> {
    let mut lines = format!("package {}\n", folder.display());
    for name in files_in(folder)? {
        let file = std::fs::metadata(folder.join(&name))?;
        let place = (file.dev(), file.ino(), file.size());
        let times = (
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        );
        lines += &format!("{name} {place:?} {times:?}\n");
    }
    Ok(lines)
}

/// The SHA-256 of a list of the files, each with its own.
fn checksum(folder: &Path) -> Result<String> {
    let mut listing = String::new();
    let mut buffer = vec![0; 1 << 20];
    for name in files_in(folder)? {
        let mut file = std::fs::File::open(folder.join(&name))?;
        let mut hasher = digest::Context::new(&SHA256);
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        listing += &format!("{}  {name}\n", hex::encode(hasher.finish()));
    }
    let whole = digest::digest(&SHA256, listing.as_bytes());
    Ok(format!("h1:{}", BASE64_STANDARD.encode(whole)))
}

impl Binary {
    pub fn verify(package: &Package, data: &Path, cache: &Cache) -> Result<Self> {
        let installed = package.folder(data).join(platform());
        let folder = installed.canonicalize().with_context(|| {
            format!("cannot find {}; run `terraform init`", installed.display())
        })?;
        let unreadable = || format!("cannot read the provider in {}", installed.display());
        let fingerprint = fingerprint(&folder).with_context(unreadable)?;
        let remembered = cache
            .read(&fingerprint)
            .and_then(|it| String::from_utf8(it).ok());
        let checksum = match &remembered {
            Some(checksum) => checksum.clone(),
            None => checksum(&folder).with_context(unreadable)?,
        };
        ensure!(
            package.hashes.contains(&checksum),
            "the provider in {} does not match the lock file, so it is not run; run `terraform init`",
            installed.display()
        );
        let mut names = files_in(&folder)?.into_iter();
        let name = names.find(|name| name.starts_with("terraform-provider-aws"));
        let binary = Self {
            path: folder.join(name.context("the provider's package has no program")?),
            checksum,
            folder,
            fingerprint,
        };
        binary.ensure_unchanged()?;
        if remembered.is_none() {
            cache.write(&binary.fingerprint, binary.checksum.as_bytes());
        }
        Ok(binary)
    }

    pub fn ensure_unchanged(&self) -> Result<()> {
        ensure!(
            fingerprint(&self.folder).is_ok_and(|now| now == self.fingerprint),
            "the provider in {} changed after it was held against the lock file, so it is not run",
            self.folder.display()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By `sha256sum terraform-provider-aws_v1 | sha256sum`, in base64.
    const CHECKSUM: &str = "h1:dQ+FTXZ0RIAGSsxhQcFvZeuYVCfBDhl5uLZ+385e414=";

    fn installed() -> (tempfile::TempDir, Package, PathBuf, Cache) {
        let data = tempfile::tempdir().unwrap();
        let package = Package {
            source: "example.com/hashicorp/aws".to_owned(),
            version: "1.0.0".to_owned(),
            hashes: vec![CHECKSUM.to_owned()],
        };
        let folder = package.folder(data.path()).join(platform());
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("terraform-provider-aws_v1"), "one").unwrap();
        let cache = Cache::at(Some(data.path().join("cache")));
        (data, package, folder, cache)
    }

    #[test]
    fn a_swapped_binary_is_refused_though_the_first_was_remembered() {
        let (data, package, folder, cache) = installed();
        let binary = Binary::verify(&package, data.path(), &cache).unwrap();
        assert_eq!(
            binary,
            Binary::verify(&package, data.path(), &cache).unwrap()
        );
        std::fs::write(folder.join("other"), "two").unwrap();
        std::fs::rename(folder.join("other"), &binary.path).unwrap();
        assert!(binary.ensure_unchanged().is_err());
        let error = Binary::verify(&package, data.path(), &cache).unwrap_err();
        assert!(error.to_string().contains("does not match the lock file"));
    }

    #[test]
    fn a_second_program_beside_it_is_refused() {
        let (data, package, folder, cache) = installed();
        std::fs::write(folder.join("terraform-provider-aws"), "two").unwrap();
        assert!(Binary::verify(&package, data.path(), &cache).is_err());
    }

    #[test]
    fn a_link_that_loops_is_refused() {
        let (data, package, folder, cache) = installed();
        std::os::unix::fs::symlink(&folder, folder.join("again")).unwrap();
        assert!(Binary::verify(&package, data.path(), &cache).is_err());
    }
}
