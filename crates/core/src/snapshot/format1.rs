//! Snapshot format 1. The names in this file are the names on disk, and must not change.
//!
//! A field may be added if it has a default and is left out when empty. Values, addresses and the inventory fix their
//! own stored forms.

mod forecast;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftscope_model::{Address, Inventory, Key, Map, Value};
use driftscope_terraform::eval::Starring;
use driftscope_terraform::provider::AmbientTags;
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::state::{Stored, StoredOutput};
use driftscope_terraform::variables::Variables;
use driftscope_terraform::{Action, Plan, PlannedChange, State};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use self::forecast::ForecastV1;
use super::{Saved, Snapshot};
use crate::analysis::Incomplete;
use crate::ignore::{IgnoreEntry, Ignores};

pub const VERSION: i64 = 1;

pub fn write(snapshot: &Snapshot) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&SnapshotV1 {
        format_version: VERSION,
        taken: snapshot.taken,
        stacks: each(snapshot.stacks.clone()),
        broken: snapshot.broken.clone(),
        passed_over: (snapshot.passed_over.iter())
            .map(|gap| (gap.what.clone(), gap.why.clone()))
            .collect(),
        inventory: Cow::Borrowed(&snapshot.inventory),
    })
}

pub fn read(json: &str) -> serde_json::Result<Snapshot> {
    let stored: SnapshotV1 = serde_json::from_str(json)?;
    Ok(Snapshot {
        taken: stored.taken,
        stacks: each(stored.stacks),
        broken: stored.broken,
        passed_over: (stored.passed_over.into_iter())
            .map(|(what, why)| Incomplete { what, why })
            .collect(),
        inventory: stored.inventory.into_owned(),
    })
}

fn each<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn each_value<A: Into<B>, B>(map: BTreeMap<String, A>) -> BTreeMap<String, B> {
    map.into_iter()
        .map(|(key, value)| (key, value.into()))
        .collect()
}

#[derive(Serialize, Deserialize)]
struct SnapshotV1<'a> {
    format_version: i64,
    taken: Timestamp,
    stacks: Vec<StackV1>,
    #[serde(default)]
    broken: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    passed_over: Vec<(String, String)>,
    inventory: Cow<'a, Inventory>,
}

#[derive(Serialize, Deserialize)]
struct StackV1 {
    material: InputsV1,
    sources: BTreeMap<String, Arc<str>>,
    arguments: Map,
    #[serde(default)]
    ignores: IgnoresV1,
}

impl From<Saved> for StackV1 {
    fn from(working: Saved) -> Self {
        Self {
            material: working.inputs.into(),
            sources: working.sources,
            arguments: working.arguments,
            ignores: working.ignores.into(),
        }
    }
}

impl From<StackV1> for Saved {
    fn from(stored: StackV1) -> Self {
        Self {
            inputs: stored.material.into(),
            sources: stored.sources,
            arguments: stored.arguments,
            ignores: stored.ignores.into(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct InputsV1 {
    name: String,
    workspace: String,
    source: String,
    state: StateV1,
    plan: Option<PlanV1>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<ForecastV1>,
    variables: VariablesV1,
    #[serde(skip_serializing_if = "AmbientTagsV1::is_empty")]
    ambient_tags: AmbientTagsV1,
    #[serde(skip_serializing_if = "Option::is_none")]
    ambient_profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ambient_role: Option<String>,
    region: Option<String>,
    lock: Option<String>,
    notices: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    evaluated_outputs: BTreeMap<String, (Option<Value>, Option<Value>)>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    verbatim_literals: BTreeSet<String>,
    /// A key is a number, a string, or null for a block that is not repeated.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    instances: BTreeMap<String, Vec<Value>>,
}

fn stored_key(key: Key) -> Value {
    match key {
        Key::None => Value::Null,
        Key::Index(index) => (index as f64).into(),
        Key::Name(name) => name.into(),
    }
}

impl From<StackInputs> for InputsV1 {
    fn from(working: StackInputs) -> Self {
        Self {
            name: working.name,
            workspace: working.workspace,
            source: working.source,
            state: working.state.into(),
            plan: working.plan.map(Into::into),
            forecast: working.forecast.map(Into::into),
            variables: working.variables.into(),
            ambient_tags: working.ambient_tags.into(),
            ambient_profile: working.ambient_access.profile,
            ambient_role: working.ambient_access.role,
            region: working.region,
            lock: working.lock,
            notices: working.notices,
            evaluated_outputs: working.evaluated_outputs,
            verbatim_literals: working.starring.verbatim,
            instances: (working.starring.instances.into_iter())
                .map(|(block, keys)| (block, keys.into_iter().map(stored_key).collect()))
                .collect(),
        }
    }
}

impl From<InputsV1> for StackInputs {
    fn from(stored: InputsV1) -> Self {
        Self {
            name: stored.name,
            workspace: stored.workspace,
            source: stored.source,
            state: stored.state.into(),
            plan: stored.plan.map(Into::into),
            forecast: stored.forecast.map(Into::into),
            variables: stored.variables.into(),
            ambient_tags: stored.ambient_tags.into(),
            ambient_access: driftscope_terraform::AmbientAccess {
                profile: stored.ambient_profile,
                role: stored.ambient_role,
            },
            region: stored.region,
            lock: stored.lock,
            notices: stored.notices,
            evaluated_outputs: stored.evaluated_outputs,
            starring: Starring {
                verbatim: stored.verbatim_literals,
                instances: (stored.instances.into_iter())
                    .map(|(block, keys)| (block, keys.iter().map(Key::from).collect()))
                    .collect(),
            },
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StateV1 {
    terraform_version: String,
    lineage: String,
    serial: i64,
    objects: Vec<ObjectV1>,
    outputs: BTreeMap<String, OutputV1>,
}

impl From<State> for StateV1 {
    fn from(working: State) -> Self {
        Self {
            terraform_version: working.terraform_version,
            lineage: working.lineage,
            serial: working.serial,
            objects: each(working.objects),
            outputs: each_value(working.outputs),
        }
    }
}

impl From<StateV1> for State {
    fn from(stored: StateV1) -> Self {
        Self {
            terraform_version: stored.terraform_version,
            lineage: stored.lineage,
            serial: stored.serial,
            objects: each(stored.objects),
            outputs: each_value(stored.outputs),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ObjectV1 {
    address: Address,
    deposed: Option<String>,
    tainted: bool,
    provider: String,
    attributes: Value,
    sensitive: Vec<Vec<String>>,
    dependencies: Vec<String>,
    create_before_destroy: bool,
}

impl From<Stored> for ObjectV1 {
    fn from(working: Stored) -> Self {
        Self {
            address: working.address,
            deposed: working.deposed,
            tainted: working.tainted,
            provider: working.provider,
            attributes: working.attributes,
            sensitive: working.sensitive,
            dependencies: working.dependencies,
            create_before_destroy: working.create_before_destroy,
        }
    }
}

impl From<ObjectV1> for Stored {
    fn from(stored: ObjectV1) -> Self {
        Self {
            address: stored.address,
            deposed: stored.deposed,
            tainted: stored.tainted,
            provider: stored.provider,
            attributes: stored.attributes,
            sensitive: stored.sensitive,
            dependencies: stored.dependencies,
            create_before_destroy: stored.create_before_destroy,
            // Only a running provider needs the rest.
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
struct OutputV1 {
    value: Value,
    sensitive: bool,
}

impl From<StoredOutput> for OutputV1 {
    fn from(working: StoredOutput) -> Self {
        Self {
            value: working.value,
            sensitive: working.sensitive,
        }
    }
}

impl From<OutputV1> for StoredOutput {
    fn from(stored: OutputV1) -> Self {
        Self {
            value: stored.value,
            sensitive: stored.sensitive,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct PlanV1 {
    terraform_version: String,
    made: Option<Timestamp>,
    errored: bool,
    variables: Map,
    changes: Vec<ChangeV1>,
    drift: Vec<ChangeV1>,
    outputs: BTreeMap<String, ChangeV1>,
    refreshed: Vec<ObjectV1>,
    providers: Map,
    sensitive_variables: Vec<String>,
    made_from: Option<(String, i64)>,
}

impl From<Plan> for PlanV1 {
    fn from(working: Plan) -> Self {
        Self {
            terraform_version: working.terraform_version,
            made: working.made,
            errored: working.errored,
            variables: working.variables,
            changes: each(working.changes),
            drift: each(working.drift),
            outputs: each_value(working.outputs),
            refreshed: each(working.refreshed),
            providers: working.providers,
            sensitive_variables: working.sensitive_variables,
            made_from: working.made_from,
        }
    }
}

impl From<PlanV1> for Plan {
    fn from(stored: PlanV1) -> Self {
        Self {
            terraform_version: stored.terraform_version,
            made: stored.made,
            errored: stored.errored,
            variables: stored.variables,
            changes: each(stored.changes),
            drift: each(stored.drift),
            outputs: each_value(stored.outputs),
            refreshed: each(stored.refreshed),
            providers: stored.providers,
            sensitive_variables: stored.sensitive_variables,
            made_from: stored.made_from,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ChangeV1 {
    /// An output has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    previous_address: Option<Address>,
    deposed: Option<String>,
    action: ActionV1,
    reason: String,
    before: Value,
    after: Value,
    replace_paths: Vec<Vec<String>>,
    importing: Option<String>,
    sensitive: Vec<Vec<String>>,
}

impl From<PlannedChange> for ChangeV1 {
    fn from(working: PlannedChange) -> Self {
        Self {
            address: (working.address != Address::default()).then_some(working.address),
            previous_address: working.previous_address,
            deposed: working.deposed,
            action: working.action.into(),
            reason: working.reason,
            before: working.before,
            after: working.after,
            replace_paths: working.replace_paths,
            importing: working.importing,
            sensitive: working.sensitive,
        }
    }
}

impl From<ChangeV1> for PlannedChange {
    fn from(stored: ChangeV1) -> Self {
        Self {
            address: stored.address.unwrap_or_default(),
            previous_address: stored.previous_address,
            deposed: stored.deposed,
            action: stored.action.into(),
            reason: stored.reason,
            before: stored.before,
            after: stored.after,
            replace_paths: stored.replace_paths,
            importing: stored.importing,
            sensitive: stored.sensitive,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ActionV1 {
    #[default]
    NoOp,
    Read,
    Create,
    Update,
    Delete,
    Forget,
    DeleteThenCreate,
    CreateThenDelete,
}

impl From<Action> for ActionV1 {
    fn from(action: Action) -> Self {
        match action {
            Action::NoOp => Self::NoOp,
            Action::Read => Self::Read,
            Action::Create => Self::Create,
            Action::Update => Self::Update,
            Action::Delete => Self::Delete,
            Action::Forget => Self::Forget,
            Action::DeleteThenCreate => Self::DeleteThenCreate,
            Action::CreateThenDelete => Self::CreateThenDelete,
        }
    }
}

impl From<ActionV1> for Action {
    fn from(action: ActionV1) -> Self {
        match action {
            ActionV1::NoOp => Self::NoOp,
            ActionV1::Read => Self::Read,
            ActionV1::Create => Self::Create,
            ActionV1::Update => Self::Update,
            ActionV1::Delete => Self::Delete,
            ActionV1::Forget => Self::Forget,
            ActionV1::DeleteThenCreate => Self::DeleteThenCreate,
            ActionV1::CreateThenDelete => Self::CreateThenDelete,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct VariablesV1 {
    values: Map,
    files: BTreeMap<String, String>,
    unloaded: Vec<String>,
}

impl From<Variables> for VariablesV1 {
    fn from(working: Variables) -> Self {
        Self {
            values: working.values,
            files: working.files,
            unloaded: working.unloaded,
        }
    }
}

impl From<VariablesV1> for Variables {
    fn from(stored: VariablesV1) -> Self {
        Self {
            values: stored.values,
            files: stored.files,
            unloaded: stored.unloaded,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AmbientTagsV1 {
    defaults: Map,
    ignored_keys: Vec<String>,
    ignored_prefixes: Vec<String>,
}

impl From<AmbientTags> for AmbientTagsV1 {
    fn from(working: AmbientTags) -> Self {
        Self {
            defaults: working.defaults,
            ignored_keys: working.ignored_keys,
            ignored_prefixes: working.ignored_prefixes,
        }
    }
}

impl From<AmbientTagsV1> for AmbientTags {
    fn from(stored: AmbientTagsV1) -> Self {
        Self {
            defaults: stored.defaults,
            ignored_keys: stored.ignored_keys,
            ignored_prefixes: stored.ignored_prefixes,
        }
    }
}

impl AmbientTagsV1 {
    fn is_empty(&self) -> bool {
        self.defaults.is_empty() && self.ignored_keys.is_empty() && self.ignored_prefixes.is_empty()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct IgnoresV1 {
    ignore: Vec<IgnoreEntryV1>,
}

impl From<Ignores> for IgnoresV1 {
    fn from(working: Ignores) -> Self {
        Self {
            ignore: each(working.entries),
        }
    }
}

impl From<IgnoresV1> for Ignores {
    fn from(stored: IgnoresV1) -> Self {
        Self {
            entries: each(stored.ignore),
        }
    }
}

/// An unknown field could narrow what the entry covers, so it is refused.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreEntryV1 {
    address: String,
    code: Option<String>,
    attribute: Option<String>,
    reason: String,
    expires: Option<Date>,
}

impl From<IgnoreEntry> for IgnoreEntryV1 {
    fn from(working: IgnoreEntry) -> Self {
        Self {
            address: working.address,
            code: working.code,
            attribute: working.attribute,
            reason: working.reason,
            expires: working.expires,
        }
    }
}

impl From<IgnoreEntryV1> for IgnoreEntry {
    fn from(stored: IgnoreEntryV1) -> Self {
        Self {
            address: stored.address,
            code: stored.code,
            attribute: stored.attribute,
            reason: stored.reason,
            expires: stored.expires,
        }
    }
}
