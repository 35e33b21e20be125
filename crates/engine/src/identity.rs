//! Makes a child process act as driftscope does.

/// For Terraform these outrank `AWS_PROFILE`. For driftscope `--profile` outranks them.
const RIVALS_OF_A_PROFILE: [&str; 7] = [
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_DEFAULT_PROFILE",
];

/// The changes to the environment with which Terraform, Terragrunt or a provider follows `--profile` and `--region`.
#[derive(Clone, Debug, Default)]
pub struct ChildIdentity {
    pub set: Vec<(&'static str, String)>,
    pub removed: Vec<&'static str>,
}

impl ChildIdentity {
    pub fn of(profile: Option<&str>, region: Option<&str>) -> Self {
        let mut changes = Self::default();
        if let Some(profile) = profile {
            changes.set.push(("AWS_PROFILE", profile.to_owned()));
            changes.removed.extend(RIVALS_OF_A_PROFILE);
        }
        if let Some(region) = region {
            let names = ["AWS_REGION", "AWS_DEFAULT_REGION"];
            changes
                .set
                .extend(names.map(|name| (name, region.to_owned())));
        }
        changes
    }

    /// Call it after any other change to the command's environment.
    pub fn apply(&self, command: &mut tokio::process::Command) {
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(self.set.iter().cloned());
    }
}
