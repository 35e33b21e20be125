//! The settings of an `aws` provider block that bear on reading and comparing.

use crate::model::{Map, Value};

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

#[derive(Clone, Debug, Default)]
pub struct Provider {
    pub region: Option<String>,
    pub access: Access,
    /// A map, or unknown. Null when the block was not seen.
    pub default_tags: Value,
    ignored_keys: Vec<String>,
    ignored_prefixes: Vec<String>,
}

fn known_text(value: &Value) -> Option<String> {
    value.scalar().filter(|text| !text.is_empty())
}

impl Access {
    /// From a provider's or an S3 backend's settings.
    pub fn from_settings(settings: &Value) -> Self {
        let blocks = settings["assume_role"].blocks().iter().chain([settings]);
        let role = |block: &Value| {
            let (external_id, session_name) = (known_text(&block["external_id"]), known_text(&block["session_name"]));
            Some(Role { arn: known_text(&block["role_arn"])?, external_id, session_name })
        };
        let unknown = settings["profile"].is_unknown() || blocks.clone().any(|block| block["role_arn"].is_unknown());
        Self { profile: known_text(&settings["profile"]), roles: blocks.filter_map(role).collect(), unknown }
    }

    /// Names these credentials in scopes, reports and journals. Empty for the default.
    pub fn label(&self) -> String {
        let profile = self.profile.iter().map(|profile| format!("profile {profile}"));
        profile.chain(self.roles.iter().map(|role| format!("role {}", role.arn))).collect::<Vec<_>>().join(", ")
    }
}

impl Provider {
    pub fn from_settings(settings: &Value) -> Self {
        let ignored = |argument: &str, variable: &str| {
            let from_environment = std::env::var(variable).unwrap_or_default();
            let all = settings["ignore_tags"].block()[argument].texts().chain(from_environment.split(',').map(str::trim));
            all.filter(|text| !text.is_empty()).map(str::to_owned).collect()
        };
        let from_environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.to_str()?.strip_prefix("TF_AWS_DEFAULT_TAGS_")?.to_owned(), Value::from(value.to_str()?)))
        });
        let block = settings["default_tags"].block();
        let default_tags = match &block["tags"] {
            tags if tags.is_unknown() || block.is_unknown() => Value::unknown("default_tags"),
            _ if settings.is_null() => Value::Null,
            tags => from_environment.chain(tags.entries().clone()).collect::<Map>().into(),
        };
        Self {
            region: known_text(&settings["region"]),
            access: Access::from_settings(settings),
            default_tags,
            ignored_keys: ignored("keys", "TF_AWS_IGNORE_TAGS_KEYS"),
            ignored_prefixes: ignored("key_prefixes", "TF_AWS_IGNORE_TAGS_KEY_PREFIXES"),
        }
    }

    pub fn ignores_tag(&self, key: &str) -> bool {
        key.starts_with("aws:")
            || self.ignored_keys.iter().any(|ignored| ignored == key)
            || self.ignored_prefixes.iter().any(|prefix| key.starts_with(prefix))
    }
}
