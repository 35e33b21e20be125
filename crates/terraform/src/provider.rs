//! The settings of an `aws` provider block that bear on reading and comparing.

use driftscope_model::access::Access;
use driftscope_model::{Map, Value};

use crate::Environment;
use crate::login::{QUALIFIER, access, known_text};

#[derive(Clone, Debug, Default)]
pub struct Provider {
    pub region: Option<String>,
    pub access: Access,
    /// A map, or unknown. Null when the block was not seen.
    pub default_tags: Value,
    ignored_keys: Vec<String>,
    ignored_prefixes: Vec<String>,
}

/// The settings that tell where a resource is and how it is tagged. Any other may be a credential.
pub fn without_credentials(settings: &Value) -> Value {
    let only = |block: &Value, names: &[&str]| {
        let mut kept = block.entries().clone();
        kept.retain(|name, _| names.contains(&name.as_str()));
        Value::from(kept)
    };
    let names = [
        "region",
        "profile",
        "role_arn",
        "assume_role",
        "default_tags",
        "ignore_tags",
        QUALIFIER,
    ];
    let mut kept = only(settings, &names);
    kept.update("assume_role", |roles| {
        roles
            .blocks()
            .iter()
            .map(|role| only(role, &["role_arn"]))
            .collect()
    });
    kept
}

/// The tag settings that the provider takes from its environment. They are fixed when a stack is loaded, so that a
/// snapshot does not depend on who opens it.
#[derive(Clone, Debug, Default)]
pub struct AmbientTags {
    pub defaults: Map,
    pub ignored_keys: Vec<String>,
    pub ignored_prefixes: Vec<String>,
}

impl AmbientTags {
    pub fn of(environment: &Environment) -> Self {
        let list = |name: &str| {
            environment
                .get(name)
                .unwrap_or("")
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect()
        };
        Self {
            defaults: environment
                .with_prefix("TF_AWS_DEFAULT_TAGS_")
                .map(|(key, value)| (key.to_owned(), value.into()))
                .collect(),
            ignored_keys: list("TF_AWS_IGNORE_TAGS_KEYS"),
            ignored_prefixes: list("TF_AWS_IGNORE_TAGS_KEY_PREFIXES"),
        }
    }
}

impl Provider {
    pub fn from_settings(settings: &Value, ambient: &AmbientTags) -> Self {
        let ignored = |argument: &str, more: &[String]| {
            let all = settings["ignore_tags"].block()[argument]
                .texts()
                .chain(more.iter().map(String::as_str));
            all.filter(|text| !text.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let block = settings["default_tags"].block();
        let default_tags = match &block["tags"] {
            tags if tags.is_unknown() || block.is_unknown() => Value::unknown("default_tags"),
            _ if settings.is_null() => Value::Null,
            tags => ambient
                .defaults
                .clone()
                .into_iter()
                .chain(tags.entries().clone())
                .collect::<Map>()
                .into(),
        };
        Self {
            region: known_text(&settings["region"]),
            access: access(settings),
            default_tags,
            ignored_keys: ignored("keys", &ambient.ignored_keys),
            ignored_prefixes: ignored("key_prefixes", &ambient.ignored_prefixes),
        }
    }

    pub fn ignores_tag(&self, key: &str) -> bool {
        key.starts_with("aws:")
            || self.ignored_keys.iter().any(|ignored| ignored == key)
            || self
                .ignored_prefixes
                .iter()
                .any(|prefix| key.starts_with(prefix))
    }
}
