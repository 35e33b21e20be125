//! The build of the AWS provider that a stack's lock file asks for.

use std::path::{Path, PathBuf};

use crate::hcl::config::LOCK_FILE;
use crate::hcl::{self, Config, Expr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    /// Such as `registry.terraform.io/hashicorp/aws`.
    pub source: String,
    pub version: String,
    /// One `h1:` for each platform's unpacked files, and a `zh:` for each archive.
    pub hashes: Vec<String>,
}

/// It becomes a part of a path, which must stay inside the folder of providers.
fn is_plain(name: &str) -> bool {
    !name.starts_with('.')
        && !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.+:".contains(c))
}

impl Package {
    /// Where `terraform init` puts it, with a folder for each platform. `data` is Terraform's `.terraform` folder.
    pub fn folder(&self, data: &Path) -> PathBuf {
        data.join("providers")
            .join(&self.source)
            .join(&self.version)
    }

    /// A lock file that both Terraform and OpenTofu have used names the provider twice.
    pub fn locked_in(config: &Config) -> Vec<Self> {
        let text = config.sources.get(LOCK_FILE);
        let locks = text.and_then(|text| hcl::parse(LOCK_FILE, text).ok());
        let mut packages = Vec::new();
        for lock in locks.iter().flat_map(|locks| locks.blocks_of("provider")) {
            let (source, version) = (lock.label(0), lock.body.literal("version").text());
            if source.ends_with("/aws") && source.split('/').chain([version]).all(is_plain) {
                let listed = lock.body.expr("hashes").map_or(&[][..], Expr::items);
                let hashes = listed.iter().filter_map(Expr::literal);
                packages.push(Self {
                    source: source.to_owned(),
                    version: version.to_owned(),
                    hashes: hashes.map(|hash| hash.text().to_owned()).collect(),
                });
            }
        }
        packages
    }
}
