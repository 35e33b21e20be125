//! Which credentials a call is made with, and where it is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// A text that gives access. It cannot be displayed or serialised.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hidden(String);

impl Hidden {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Hidden {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl std::fmt::Debug for Hidden {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("(sensitive)")
    }
}

/// What a provider block or an S3 backend says about logging in. The default is the standard chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub keys: Option<Keys>,
    pub web_identity: Option<WebIdentity>,
    pub profile: Option<String>,
    /// Assumed in turn.
    pub roles: Vec<Role>,
    pub config_files: Vec<String>,
    pub credentials_files: Vec<String>,
    /// Where Terraform runs, if a path here is relative.
    pub directory: PathBuf,
    pub allowed_accounts: BTreeSet<String>,
    pub forbidden_accounts: BTreeSet<String>,
    pub route: Route,
    /// Set when a setting that decides who is calling could not be evaluated. No call may be made.
    pub unknown: bool,
    /// Tells it from others with the same profile and roles. It holds no secret.
    pub qualifier: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Keys {
    pub id: Hidden,
    pub secret: Hidden,
    pub token: Option<Hidden>,
}

/// What it leaves out comes from the environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WebIdentity {
    pub arn: Option<String>,
    pub token: Option<Hidden>,
    pub token_file: Option<String>,
    pub session: Session,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<Hidden>,
    pub source_identity: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub transitive_tag_keys: BTreeSet<String>,
    pub session: Session,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Session {
    pub name: Option<String>,
    pub seconds: Option<i32>,
    pub policy: Option<String>,
    pub policy_arns: BTreeSet<String>,
}

/// How calls reach AWS.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    /// By the SDK's name for the service.
    pub endpoints: BTreeMap<&'static str, String>,
    pub sts_region: Option<String>,
    pub uses_fips: bool,
    pub uses_dual_stack: bool,
    pub ca_bundle: Option<String>,
    /// Its URL may hold a password. Empty turns off the environment's proxy.
    pub proxy: Option<Hidden>,
    pub no_proxy: Option<String>,
    pub skips_metadata: bool,
    pub metadata_endpoint: Option<String>,
    pub metadata_mode: Option<String>,
}

const QUALIFIED: &str = "with ";

impl Access {
    /// Names these credentials in scopes, reports and journals. Empty for the default.
    pub fn label(&self) -> String {
        let profile = self.profile.iter().map(|name| format!("profile {name}"));
        let roles = self.roles.iter().map(|role| format!("role {}", role.arn));
        let qualifier = self.qualifier.iter().map(|it| format!("{QUALIFIED}{it}"));
        let parts: Vec<_> = profile.chain(roles).chain(qualifier).collect();
        parts.join(", ")
    }

    /// Whether the label names this profile and these roles, whatever else has changed since it was written down.
    pub fn resembles(&self, label: &str) -> bool {
        let named = |label: &str| -> Vec<String> {
            let parts = label.split(", ");
            let plain = parts.filter(|part| !part.is_empty() && !part.starts_with(QUALIFIED));
            plain.map(str::to_owned).collect()
        };
        named(&self.label()) == named(label)
    }

    /// Whether it names a file that is found from the directory in which Terraform runs.
    pub fn has_relative_path(&self) -> bool {
        let token = self.web_identity.iter().flat_map(|web| &web.token_file);
        let files = self.config_files.iter().chain(&self.credentials_files);
        let mut paths = files.chain(token).chain(&self.route.ca_bundle);
        paths.any(|path| !path.starts_with(['/', '~']))
    }

    pub fn run_in(mut self, directory: &std::path::Path) -> Self {
        if self.has_relative_path() {
            directory.clone_into(&mut self.directory);
        }
        self
    }

    pub fn limits_accounts(&self) -> bool {
        !self.allowed_accounts.is_empty() || !self.forbidden_accounts.is_empty()
    }

    /// The setting that rules the account out, if one does.
    pub fn objection_to(&self, account: &str) -> Option<&'static str> {
        if self.forbidden_accounts.contains(account) {
            return Some("forbidden_account_ids");
        }
        let is_allowed =
            self.allowed_accounts.is_empty() || self.allowed_accounts.contains(account);
        (!is_allowed).then_some("allowed_account_ids")
    }
}
