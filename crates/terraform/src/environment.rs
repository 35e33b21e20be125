//! The environment variables that Terraform and its provider would see.

use std::collections::BTreeMap;

use driftscope_model::access::{Access, Role};

/// The credentials that one stack's Terraform starts with, where they are not driftscope's own: the profile of an
/// environment, and the role that Terragrunt assumes.
#[derive(Clone, Debug, Default)]
pub struct AmbientAccess {
    pub profile: Option<String>,
    pub role: Option<String>,
}

impl AmbientAccess {
    /// A provider or backend that names a profile, keys or a web identity takes nothing from its environment.
    pub fn put_beneath(&self, access: &mut Access) {
        if access.profile.is_some() || access.keys.is_some() || access.web_identity.is_some() {
            return;
        }
        access.profile.clone_from(&self.profile);
        if let Some(arn) = self.role.clone() {
            let role = Role {
                arn,
                ..Role::default()
            };
            access.roles.insert(0, role);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// An empty variable counts as unset, as it does for Terraform's own settings.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// The variables whose names start with the prefix, without it.
    pub fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0
            .iter()
            .filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }
}

impl<S: Into<String>> FromIterator<(S, S)> for Environment {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(variables: I) -> Self {
        Self(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}
