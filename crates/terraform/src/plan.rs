//! Plans, from `terraform show -json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, bail};
use driftscope_model::{Address, Map, Value};
use jiff::Timestamp;

use super::input;
use super::state::{Path, State, Stored, is_encrypted, marked_paths};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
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

#[derive(Clone, Debug, Default)]
pub struct PlannedChange {
    /// Empty for an output.
    pub address: Address,
    pub previous_address: Option<Address>,
    pub deposed: Option<String>,
    pub action: Action,
    pub reason: String,
    /// Refreshed when the plan was made, so not the stored state.
    pub before: Value,
    pub after: Value,
    pub replace_paths: Vec<Path>,
    pub importing: Option<String>,
    pub sensitive: Vec<Path>,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub terraform_version: String,
    pub made: Option<Timestamp>,
    pub errored: bool,
    pub variables: Map,
    pub changes: Vec<PlannedChange>,
    pub drift: Vec<PlannedChange>,
    pub outputs: BTreeMap<String, PlannedChange>,
    /// Managed objects and data sources as the plan refreshed them.
    pub refreshed: Vec<Stored>,
    /// Constant arguments of provider blocks, for when there is no HCL.
    pub providers: Map,
    pub sensitive_variables: Vec<String>,
    /// The lineage and serial of the state that a binary plan was made from.
    pub made_from: Option<(String, i64)>,
}

pub enum Fit {
    Current,
    Older,
    Foreign,
}

impl Action {
    pub fn replaces(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn destroys(self) -> bool {
        self == Self::Delete || self.replaces()
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.replaces()
    }

    /// Whether applying it calls AWS to change something.
    pub fn writes(self) -> bool {
        !matches!(self, Self::NoOp | Self::Read | Self::Forget)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoOp => "leave",
            Self::Read => "read",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "destroy",
            Self::Forget => "forget",
            Self::DeleteThenCreate | Self::CreateThenDelete => "replace",
        })
    }
}

fn address_in(text: &Value) -> Result<Address> {
    Address::try_from(text.text().to_owned()).map_err(anyhow::Error::msg)
}

impl PlannedChange {
    /// An entry of `resource_changes` or `resource_drift`.
    fn of_resource(entry: &Value) -> Result<Self> {
        let previous_address = match &entry["previous_address"] {
            Value::Null => None,
            text => Some(address_in(text)?),
        };
        let address = address_in(&entry["address"])?;
        let change = Self::read(&address, &entry["change"])?;
        Ok(Self {
            address,
            previous_address,
            deposed: entry["deposed"].some_text().map(str::to_owned),
            reason: entry["action_reason"].text().to_owned(),
            ..change
        })
    }

    /// What the changes of resources and of outputs have in common.
    fn read(subject: &dyn fmt::Display, change: &Value) -> Result<Self> {
        let action = match change["actions"].texts().collect::<Vec<_>>()[..] {
            ["no-op"] => Action::NoOp,
            ["read"] => Action::Read,
            ["create"] | ["create", "forget"] | ["forget", "create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Delete,
            ["forget"] => Action::Forget,
            ["delete", "create"] => Action::DeleteThenCreate,
            ["create", "delete"] => Action::CreateThenDelete,
            _ => bail!(
                "it has the unknown actions {} for {subject}",
                change["actions"]
            ),
        };
        let path = |steps: &Value| steps.items().iter().map(Value::to_string).collect();
        Ok(Self {
            action,
            before: change["before"].clone(),
            after: with_unknowns(&change["after"], &change["after_unknown"]),
            replace_paths: change["replace_paths"].items().iter().map(path).collect(),
            importing: change["importing"]
                .is_map()
                .then(|| change["importing"]["id"].text().to_owned()),
            sensitive: [
                marked_paths(&change["before_sensitive"]),
                marked_paths(&change["after_sensitive"]),
            ]
            .concat(),
            ..Self::default()
        })
    }

    /// Exact for an update in place. A new object leaves null what the old one had blank, and that is no change.
    pub fn changes(&self, attribute: &str) -> bool {
        let (before, after) = (&self.before[attribute], &self.after[attribute]);
        if self.action == Action::Update {
            after.has_unknown() || differs_where_known(before, after)
        } else {
            !before.same(after)
        }
    }

    /// Whether it changes in more than a part that is not known yet.
    pub fn edits(&self, attribute: &str) -> bool {
        self.changes(attribute)
            && differs_where_known(&self.before[attribute], &self.after[attribute])
    }

    /// The top-level attributes that get a new value, known or not.
    pub fn touched_attributes(&self) -> impl Iterator<Item = &str> {
        let after = self.after.entries();
        let dropped = self.before.entries().keys();
        let dropped = dropped.filter(|name| self.after.is_map() && !after.contains_key(*name));
        let names = after.keys().chain(dropped).map(String::as_str);
        names.filter(|name| self.changes(name))
    }

    /// The top-level attributes that get a new, known value.
    pub fn changed_attributes(&self) -> impl Iterator<Item = &str> {
        self.touched_attributes()
            .filter(|name| !self.after[*name].is_unknown())
    }

    /// The top-level attributes that force the replacement.
    pub fn forced_by(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .replace_paths
            .iter()
            .filter_map(|path| path.first())
            .map(String::as_str)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Order counts, and so do `false`, `0` and `""`. Only a collection with no members is the same as null.
fn differs_where_known(before: &Value, after: &Value) -> bool {
    let is_empty = |value: &Value| {
        value.is_null() || (value.is_list() || value.is_map()) && value.children().next().is_none()
    };
    if after.is_unknown() || is_empty(before) && is_empty(after) {
        false
    } else if before.is_map() && after.is_map() {
        let keys: BTreeSet<_> = before
            .entries()
            .keys()
            .chain(after.entries().keys())
            .collect();
        keys.into_iter()
            .any(|key| differs_where_known(&before[key.as_str()], &after[key.as_str()]))
    } else if before.is_list() && after.is_list() {
        let mut pairs = before.items().iter().zip(after.items());
        before.items().len() != after.items().len()
            || pairs.any(|(before, after)| differs_where_known(before, after))
    } else {
        before != after
    }
}

fn with_unknowns(after: &Value, mirror: &Value) -> Value {
    if mirror.is_blank() {
        after.clone()
    } else if mirror.is_true() {
        Value::unknown("")
    } else if mirror.is_list() {
        let flags = mirror.items().iter().chain(std::iter::repeat(&Value::Null));
        after
            .items()
            .iter()
            .zip(flags)
            .map(|(item, flag)| with_unknowns(item, flag))
            .collect()
    } else {
        let mut merged = after.clone();
        for (key, flag) in mirror.entries() {
            merged.set(key, with_unknowns(&after[key.as_str()], flag));
        }
        merged
    }
}

/// Strips `constant_value` wrappers from the plan's `configuration`. Anything else there is unknown.
fn constants(expression: &Value) -> Value {
    match expression {
        Value::List(blocks) => blocks.iter().map(constants).collect(),
        _ if expression.entries().contains_key("constant_value") => {
            expression["constant_value"].clone()
        }
        _ if expression.entries().is_empty() || expression["references"].is_list() => {
            Value::unknown("")
        }
        _ => expression
            .entries()
            .iter()
            .map(|(key, value)| (key.clone(), constants(value)))
            .collect::<Map>()
            .into(),
    }
}

/// The lineage and serial of the stored state inside a binary plan.
pub fn state_of_binary(bytes: &[u8]) -> Option<(String, i64)> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(bytes)).ok()?;
    let state = State::parse(
        &input::read_limited(archive.by_name("tfstate").ok()?, input::LARGEST_FILE).ok()?,
    )
    .ok()?;
    Some((state.lineage, state.serial)).filter(|(lineage, _)| !lineage.is_empty())
}

/// Whether only Terraform or OpenTofu can read this plan.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
        || bytes.len() < 64 << 20 && bytes.ends_with(br#""encryption_version":"v0"}"#)
}

/// The plan's JSON, or what the file is instead.
fn find_plan(bytes: &[u8]) -> Result<Value> {
    const HOW: &str = "run `terraform plan -out=plan.tfplan` and give that file, or the output of `terraform show -json plan.tfplan`";
    let text = input::decode(bytes).map_err(|cause| anyhow::anyhow!("{cause}; {HOW}"))?;
    let is_plan =
        |json: &Value| json["planned_values"].is_map() || json["resource_changes"].is_list();
    match input::find_json(&text, is_plan) {
        Ok(document) if is_plan(&document) => Ok(document),
        _ if text.trim().is_empty() => bail!("it is empty; {HOW}"),
        Ok(document) if !document["@level"].is_null() => {
            bail!("it holds the log lines of `terraform plan -json`, not a plan; {HOW}")
        }
        Ok(document) if is_encrypted(&document) => {
            bail!("it is encrypted; give the output of `tofu show -json` on it")
        }
        _ if ["will perform the following", "No changes.", "Plan: "]
            .iter()
            .any(|line| text.contains(line)) =>
        {
            bail!("it is the text that `terraform plan` prints; {HOW}")
        }
        Ok(document) if document["values"].is_map() || !document["lineage"].is_null() => {
            bail!("it is state; give it with --state")
        }
        Ok(_) => bail!("it is JSON, but not a plan; {HOW}"),
        Err(cause) => bail!("{cause}; {HOW}"),
    }
}

impl Plan {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let document = find_plan(bytes)?;
        let changes = |key: &str| {
            document[key]
                .items()
                .iter()
                .map(PlannedChange::of_resource)
                .collect::<Result<Vec<_>>>()
        };
        let mut prior = State::default();
        prior.read_shown(&document["prior_state"]["values"])?;
        let mut outputs = BTreeMap::new();
        for (name, change) in document["output_changes"].entries() {
            let change = PlannedChange::read(&format!("output.{name}"), change)?;
            outputs.insert(name.clone(), change);
        }
        let configuration = &document["configuration"];
        let providers = configuration["provider_config"]
            .entries()
            .iter()
            .filter(|(_, provider)| provider["name"].text() == "aws");
        let variables = configuration["root_module"]["variables"].entries().iter();
        Ok(Self {
            terraform_version: document["terraform_version"].text().to_owned(),
            made: document["timestamp"].text().parse().ok(),
            errored: document["errored"].is_true(),
            variables: document["variables"]
                .entries()
                .iter()
                .map(|(name, given)| (name.clone(), given["value"].clone()))
                .collect(),
            changes: changes("resource_changes")?,
            drift: changes("resource_drift")?,
            outputs,
            refreshed: prior.objects,
            providers: providers
                .map(|(key, provider)| (key.clone(), constants(&provider["expressions"])))
                .collect(),
            sensitive_variables: variables
                .filter(|(_, variable)| variable["sensitive"].is_true())
                .map(|(name, _)| name.clone())
                .collect(),
            made_from: None,
        })
    }

    /// Whether the plan was made from this state. JSON plans name no lineage, so their objects are compared.
    pub fn fit(&self, state: &State) -> Fit {
        match &self.made_from {
            Some((lineage, _)) if !state.lineage.is_empty() && *lineage != state.lineage => {
                return Fit::Foreign;
            }
            Some((_, serial)) if *serial < state.serial => return Fit::Older,
            _ => {}
        }
        let stored = state
            .objects
            .iter()
            .filter(|object| !object.address.is_data);
        let stored: BTreeMap<_, _> = stored
            .map(|object| ((&object.address, &object.deposed), &object.attributes))
            .collect();
        let mut seen = BTreeMap::new();
        // Drift comes last, because its `before` is what was stored.
        for change in self
            .changes
            .iter()
            .chain(&self.drift)
            .filter(|change| change.before.is_map() && change.importing.is_none())
        {
            seen.insert(
                (
                    change.previous_address.as_ref().unwrap_or(&change.address),
                    &change.deposed,
                ),
                &change.before,
            );
        }
        // Two stacks can share a few names. An apply since the plan leaves most of one side or the other in place.
        let ids: BTreeSet<_> = stored
            .values()
            .map(|attributes| attributes["id"].text())
            .collect();
        let shared = seen
            .values()
            .filter(|before| ids.contains(before["id"].text()))
            .count();
        if !seen.is_empty() && (shared == 0 || 2 * shared < seen.len().min(stored.len())) {
            return Fit::Foreign;
        }
        let created = |change: &PlannedChange| {
            let key = (&change.address, &change.deposed);
            change.action == Action::Create && stored.contains_key(&key) && !seen.contains_key(&key)
        };
        // Only plain values are compared: a newer provider reshapes blocks and user data without any apply.
        let agrees = |now: &Value, then: &Value| {
            let mut plain = now
                .entries()
                .iter()
                .filter(|(name, value)| value.scalar().is_some() && !name.starts_with("user_data"));
            plain.all(|(name, value)| {
                then[name.as_str()].is_null() || value.same(&then[name.as_str()])
            })
        };
        let moved_on = seen
            .iter()
            .any(|(key, before)| stored.get(key).is_none_or(|now| !agrees(now, before)));
        if moved_on || self.changes.iter().any(created) {
            Fit::Older
        } else {
            Fit::Current
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(entry: &str) -> Result<Plan> {
        let change = r#""change": {"actions": ["delete"]}"#;
        Plan::parse(format!(r#"{{"resource_changes": [{{{entry}, {change}}}]}}"#).as_bytes())
    }

    #[test]
    fn a_bad_address_is_refused() {
        let good = plan(r#""address": "aws_lb.b", "previous_address": "aws_lb.a""#).unwrap();
        assert_eq!(good.changes[0].address.name, "b");
        assert_eq!(good.changes[0].previous_address, Address::parse("aws_lb.a"));
        for (entry, bad) in [
            (r#""address": "aws_lb""#, "aws_lb"),
            (r#""address": "aws_lb.b", "previous_address": "a[""#, "a["),
            (r#""name": "b""#, ""),
        ] {
            let error = plan(entry).unwrap_err().to_string();
            assert_eq!(error, format!("{bad:?} is not a resource address"));
        }
    }
}
