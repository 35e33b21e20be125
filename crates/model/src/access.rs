//! Which credentials a call is made with.

/// How to get credentials. The default is the standard chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub profile: Option<String>,
    /// Assumed in turn.
    pub roles: Vec<Role>,
    /// Set when the block names a profile or role that could not be evaluated.
    pub unknown: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
    pub session_name: Option<String>,
}

impl Access {
    /// Names these credentials in scopes, reports and journals. Empty for the default.
    pub fn label(&self) -> String {
        let profile = self
            .profile
            .iter()
            .map(|profile| format!("profile {profile}"));
        profile
            .chain(self.roles.iter().map(|role| format!("role {}", role.arn)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
