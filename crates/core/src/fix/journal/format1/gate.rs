//! What the gate has judged, in journal format 1.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::change::{StoredGroupRule, StoredTarget};
use crate::fix::gate::{Harm, Shift};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredHarm {
    Loses(StoredGroupRule),
    Opens(StoredGroupRule),
    LastWayIn(StoredGroupRule),
    LastTarget(StoredTarget),
}

impl From<Harm> for StoredHarm {
    fn from(it: Harm) -> Self {
        match it {
            Harm::Loses(it) => Self::Loses(it.into()),
            Harm::Opens(it) => Self::Opens(it.into()),
            Harm::LastWayIn(it) => Self::LastWayIn(it.into()),
            Harm::LastTarget(it) => Self::LastTarget(it.into()),
        }
    }
}

impl From<StoredHarm> for Harm {
    fn from(it: StoredHarm) -> Self {
        match it {
            StoredHarm::Loses(it) => Self::Loses(it.into()),
            StoredHarm::Opens(it) => Self::Opens(it.into()),
            StoredHarm::LastWayIn(it) => Self::LastWayIn(it.into()),
            StoredHarm::LastTarget(it) => Self::LastTarget(it.into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredShift {
    rule: StoredGroupRule,
    at: BTreeSet<String>,
    others: BTreeSet<String>,
    besides: BTreeSet<String>,
}

impl From<Shift> for StoredShift {
    fn from(it: Shift) -> Self {
        Self {
            rule: it.rule.into(),
            at: it.at,
            others: it.others,
            besides: it.besides,
        }
    }
}

impl From<StoredShift> for Shift {
    fn from(it: StoredShift) -> Self {
        Self {
            rule: it.rule.into(),
            at: it.at,
            others: it.others,
            besides: it.besides,
        }
    }
}
