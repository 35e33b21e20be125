//! The writes that driftscope can make, as data.

use serde::{Deserialize, Serialize};

use super::{GroupRule, Kind, Map};

/// Something that security groups are set on: an interface, a balancer, a cache cluster or a replication group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub kind: Kind,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub group: String,
    pub id: String,
    pub port: Option<i64>,
    pub zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    SetGroups {
        holder: Holder,
        groups: Vec<String>,
    },
    Authorize {
        rule: GroupRule,
        description: String,
    },
    Revoke {
        rule: GroupRule,
        id: String,
    },
    ModifyRule {
        id: String,
        rule: GroupRule,
        description: String,
    },
    /// `kind` tells the service. No value removes the tag.
    Tag {
        kind: Kind,
        id: String,
        key: String,
        value: Option<String>,
    },
    Register(Target),
    Deregister(Target),
    /// Fields by their Terraform names, plus `grpc` for which kind of matcher it is.
    HealthCheck {
        group: String,
        fields: Map,
    },
    Attribute {
        kind: Kind,
        arn: String,
        key: String,
        value: String,
    },
    CreateGroup {
        name: String,
        vpc: String,
        description: String,
    },
    DeleteGroup(String),
}

/// Whether an id stands for an object that does not exist yet. It is spelled as a shell variable.
pub fn is_symbol(id: &str) -> bool {
    id.strip_prefix('$').is_some_and(|name| {
        name.ends_with("_ID") && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
    })
}

pub fn symbol_for(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !matches!(*word, "" | "module" | "aws_security_group"));
    format!(
        "$SG_{}_{}_ID",
        words.collect::<Vec<_>>().join("_").to_uppercase(),
        &super::text::digest(name)[..4].to_uppercase()
    )
}
