//! Stored state: version 4, version 3, and `terraform show -json` of a state.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::{Address, Key, Map, Value, address};

use super::input;

pub type Path = Vec<String>;

#[derive(Clone, Debug, Default)]
pub struct State {
    pub terraform_version: String,
    pub lineage: String,
    pub serial: i64,
    pub objects: Vec<Stored>,
    pub outputs: BTreeMap<String, StoredOutput>,
}

#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub address: Address,
    pub deposed: Option<String>,
    pub tainted: bool,
    /// `aws`, `aws.west` or `module.a.aws`.
    pub provider: String,
    pub attributes: Value,
    pub sensitive: Vec<Path>,
    pub dependencies: Vec<String>,
    pub create_before_destroy: bool,
    pub schema_version: i64,
    /// What the provider keeps for itself, in base64.
    pub private: String,
}

#[derive(Clone, Debug, Default)]
pub struct StoredOutput {
    pub value: Value,
    pub sensitive: bool,
}

/// The error of [`State::parse`] for state that only OpenTofu, with the key, can read.
#[derive(Debug)]
pub struct Encrypted;

impl fmt::Display for Encrypted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("it is encrypted by OpenTofu; run `tofu state pull | driftscope --state -` where the key is configured")
    }
}

impl std::error::Error for Encrypted {}

/// Of one stack, in state or in configuration.
pub(crate) const MOST_INSTANCES: usize = 200_000;
/// Each instance has its own copy of its address and its provider.
const LONGEST_NAME: usize = 2048;
/// The bytes of the marked paths under one value. With more, the value is marked as a whole.
const LARGEST_MARKS: usize = 1 << 16;
const PULL: &str = "run `terraform state pull | driftscope --state -`";
const LEGACY_UNKNOWN: &str = "74D93920-ED26-11E3-AC10-0800200C9A66";

/// OpenTofu's encrypted state and plans have this in place of their content.
pub fn is_encrypted(document: &Value) -> bool {
    !document["encrypted_data"].is_null()
}

impl State {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(b"PK") {
            bail!("it is a binary plan; give it with --plan");
        }
        let text = input::decode(bytes)?;
        if text.trim().is_empty() {
            bail!(
                "it is empty. If the state is remote, {PULL}; if a write was cut short, look for terraform.tfstate.backup"
            );
        }
        let known = [
            "lineage",
            "resources",
            "modules",
            "format_version",
            "backend",
            "encrypted_data",
        ];
        let document =
            input::find_json(&text, |json| known.iter().any(|key| !json[key].is_null()))?;
        let has = |key: &str| !document[key].is_null();
        let mut state = Self {
            terraform_version: document["terraform_version"].text().to_owned(),
            lineage: document["lineage"].text().to_owned(),
            serial: document["serial"].int().unwrap_or(0),
            ..Self::default()
        };
        match document["version"].int() {
            _ if is_encrypted(&document) => bail!(Encrypted),
            _ if has("backend") || has("state_store") => {
                let kind = document["backend"]["type"].text();
                bail!(
                    "it only points to the {kind} backend and holds no resources; leave out --state, or {PULL}"
                )
            }
            _ if has("planned_values") || has("resource_changes") => {
                bail!("it is a plan; give it with --plan")
            }
            Some(4) => state.read_version_4(&document)?,
            Some(3) => state.read_version_3(&document)?,
            Some(version) => bail!("it has state version {version}; only 3 and 4 are known"),
            None if has("format_version") => state.read_shown(&document["values"])?,
            None => bail!("it is JSON, but not Terraform state; {PULL}"),
        }
        Ok(state)
    }

    pub fn id_of(&self, address: &str) -> Option<&str> {
        let current = self
            .objects
            .iter()
            .find(|object| object.deposed.is_none() && object.address.to_string() == address);
        current?.attributes["id"].some_text()
    }

    fn add(&mut self, object: Stored) -> Result<()> {
        ensure!(
            self.objects.len() < MOST_INSTANCES,
            "it holds more instances than the limit of {MOST_INSTANCES}"
        );
        ensure!(
            object.address.to_string().len().max(object.provider.len()) <= LONGEST_NAME,
            "an address in it is longer than the limit of {LONGEST_NAME} bytes"
        );
        self.objects.push(object);
        Ok(())
    }

    fn read_outputs(&mut self, outputs: &Value) {
        for (name, output) in outputs.entries() {
            self.outputs.insert(
                name.clone(),
                StoredOutput {
                    value: output["value"].clone(),
                    sensitive: output["sensitive"].is_true(),
                },
            );
        }
    }

    fn read_version_4(&mut self, document: &Value) -> Result<()> {
        self.read_outputs(&document["outputs"]);
        if !document["resources"].is_list() && !document["resources"].is_null() {
            bail!("its `resources` is not a list");
        }
        for resource in document["resources"].items() {
            let module = resource["module"]
                .some_text()
                .map(|module| format!("{module}."))
                .unwrap_or_default();
            let mode = if resource["mode"].text() == "data" {
                "data."
            } else {
                ""
            };
            let (type_name, name) = resource["type"]
                .some_text()
                .zip(resource["name"].some_text())
                .context("a resource has no type or name")?;
            let address = Address::try_from(format!("{module}{mode}{type_name}.{name}"))
                .map_err(anyhow::Error::msg)?;
            for instance in resource["instances"].items() {
                let steps = |path: &Value| {
                    path.items()
                        .iter()
                        .map(|step| sensitive_step(&step["value"]))
                        .collect()
                };
                self.add(Stored {
                    address: Address {
                        key: Key::from(&instance["index_key"]),
                        ..address.clone()
                    },
                    deposed: instance["deposed"].some_text().map(str::to_owned),
                    tainted: instance["status"].text() == "tainted",
                    provider: provider_key(
                        instance["provider"]
                            .some_text()
                            .unwrap_or(resource["provider"].text()),
                    ),
                    attributes: match &instance["attributes"] {
                        Value::Null => unflatten(instance["attributes_flat"].entries(), "", 0),
                        attributes => without_types(attributes),
                    },
                    sensitive: instance["sensitive_attributes"]
                        .items()
                        .iter()
                        .map(steps)
                        .collect(),
                    dependencies: instance["dependencies"]
                        .texts()
                        .map(str::to_owned)
                        .collect(),
                    create_before_destroy: instance["create_before_destroy"].is_true(),
                    schema_version: instance["schema_version"].int().unwrap_or(0),
                    private: instance["private"].text().to_owned(),
                })?;
            }
        }
        Ok(())
    }

    fn read_version_3(&mut self, document: &Value) -> Result<()> {
        for module in document["modules"].items() {
            let modules: Vec<_> = module["path"]
                .texts()
                .skip(1)
                .map(|name| (name.to_owned(), Key::None))
                .collect();
            if modules.is_empty() {
                self.read_outputs(&module["outputs"]);
            }
            for (name, resource) in module["resources"].entries() {
                let name = match name
                    .rsplit_once('.')
                    .filter(|(_, index)| index.parse::<u64>().is_ok())
                {
                    Some((name, index)) => format!("{name}[{index}]"),
                    None => name.clone(),
                };
                let address = Address::try_from(address::module_prefix(&modules) + &name)
                    .map_err(anyhow::Error::msg)?;
                let deposed = resource["deposed"]
                    .items()
                    .iter()
                    .enumerate()
                    .map(|(index, object)| (Some(format!("{index:08}")), object));
                for (deposed, object) in [(None, &resource["primary"])]
                    .into_iter()
                    .chain(deposed)
                    .filter(|(_, object)| object.is_map())
                {
                    let mut attributes = unflatten(object["attributes"].entries(), "", 0);
                    attributes.set("id", &object["id"]);
                    self.add(Stored {
                        address: address.clone(),
                        deposed,
                        tainted: object["tainted"].is_true(),
                        provider: provider_key(resource["provider"].text()),
                        attributes,
                        schema_version: object["meta"]["schema_version"].int().unwrap_or(0),
                        ..Stored::default()
                    })?;
                }
            }
        }
        Ok(())
    }

    /// The `values` of `terraform show -json`, which a plan's `prior_state` has too.
    pub fn read_shown(&mut self, values: &Value) -> Result<()> {
        self.read_outputs(&values["outputs"]);
        let mut modules = vec![&values["root_module"]];
        while let Some(module) = modules.pop() {
            modules.extend(module["child_modules"].items());
            for resource in module["resources"].items() {
                self.add(Stored {
                    address: Address::try_from(resource["address"].text().to_owned())
                        .map_err(anyhow::Error::msg)?,
                    deposed: resource["deposed_key"].some_text().map(str::to_owned),
                    tainted: resource["tainted"].is_true(),
                    attributes: resource["values"].clone(),
                    sensitive: marked_paths(&resource["sensitive_values"]),
                    dependencies: resource["depends_on"].texts().map(str::to_owned).collect(),
                    schema_version: resource["schema_version"].int().unwrap_or(0),
                    ..Stored::default()
                })?;
            }
        }
        Ok(())
    }
}

/// State keeps an attribute of no fixed type, such as a remote state's `outputs`, as its value beside its type.
fn without_types(attributes: &Value) -> Value {
    let is_type = |spelled: &Value| match spelled.items() {
        [kind, _] => matches!(kind.text(), "object" | "tuple" | "list" | "set" | "map"),
        _ => matches!(spelled.text(), "string" | "number" | "bool" | "dynamic"),
    };
    let is_typed =
        |value: &Value| value.entries().keys().eq(["type", "value"]) && is_type(&value["type"]);
    let mut plain = attributes.clone();
    for (name, typed) in attributes
        .entries()
        .iter()
        .filter(|(name, value)| is_typed(value) && !name.starts_with("tags"))
    {
        plain.set(name, &typed["value"]);
    }
    plain
}

fn sensitive_step(step: &Value) -> String {
    if step.is_map() {
        step["value"].to_string()
    } else {
        step.to_string()
    }
}

/// The paths at which a mirror such as `after_sensitive` holds `true`.
pub fn marked_paths(mirror: &Value) -> Vec<Path> {
    if mirror.is_true() {
        return vec![Path::new()];
    }
    let positions = mirror
        .items()
        .iter()
        .enumerate()
        .map(|(index, child)| (index.to_string(), child));
    let children = positions.chain(
        mirror
            .entries()
            .iter()
            .map(|(key, child)| (key.clone(), child)),
    );
    children
        .flat_map(|(step, child)| {
            let mut paths = marked_paths(child);
            let steps = paths.iter().flat_map(|path| path.iter().chain([&step]));
            if steps
                .map(|step| size_of::<String>() + step.len())
                .sum::<usize>()
                > LARGEST_MARKS
            {
                paths = vec![Path::new()];
            }
            paths
                .into_iter()
                .map(move |path| [vec![step.clone()], path].concat())
        })
        .collect()
}

/// `module.m.provider["registry.terraform.io/hashicorp/aws"].west` and `provider.aws.west` in short form.
fn provider_key(text: &str) -> String {
    match text
        .split_once("provider[\"")
        .and_then(|(module, rest)| Some((module, rest.split_once("\"]")?)))
    {
        Some((module, (source, alias))) => format!(
            "{module}{}{alias}",
            source.rsplit('/').next().unwrap_or(source)
        ),
        None => text.replacen("provider.", "", 1),
    }
}

/// Rebuilds the object whose keys start with `prefix` from the flat strings of old state.
fn unflatten(flat: &Map, prefix: &str, depth: usize) -> Value {
    let mut object = Map::new();
    for rest in keys_under(flat, prefix).filter(|rest| *rest != "%") {
        let name = rest.split('.').next().unwrap_or(rest);
        if !object.contains_key(name) {
            object.insert(
                name.to_owned(),
                unflatten_one(flat, &format!("{prefix}{name}"), depth),
            );
        }
    }
    object.into()
}

fn keys_under<'a>(flat: &'a Map, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    flat.range(prefix.to_owned()..)
        .map_while(move |(key, _)| key.strip_prefix(prefix))
}

fn unflatten_one(flat: &Map, key: &str, depth: usize) -> Value {
    if let Some(value) = flat.get(key) {
        return if value.text() == LEGACY_UNKNOWN {
            Value::unknown("")
        } else {
            value.clone()
        };
    }
    let prefix = format!("{key}.");
    if depth > 32 {
        Value::unknown("nested too deeply")
    } else if flat.contains_key(&format!("{prefix}#")) {
        let members = keys_under(flat, &prefix)
            .filter_map(|rest| rest.split('.').next())
            .filter(|member| *member != "#");
        let members: std::collections::BTreeSet<_> =
            members.map(|member| (member.len(), member)).collect();
        members
            .into_iter()
            .map(|(_, member)| unflatten_one(flat, &format!("{prefix}{member}"), depth + 1))
            .collect()
    } else if flat.contains_key(&format!("{prefix}%")) {
        // Map keys may hold dots, so they are not split.
        let names = keys_under(flat, &prefix).filter(|name| *name != "%");
        names
            .map(|name| (name.to_owned(), flat[&format!("{prefix}{name}")].clone()))
            .collect::<Map>()
            .into()
    } else {
        unflatten(flat, &prefix, depth + 1)
    }
}

#[cfg(test)]
mod tests {
    use driftscope_testkit::json;

    use super::*;

    #[test]
    fn encrypted_state_has_an_error_of_its_own() {
        let error = |bytes| State::parse(bytes).unwrap_err();
        assert!(error(br#"{"lineage": "a", "encrypted_data": "AAAA"}"#).is::<Encrypted>());
        assert!(!error(br#"{"lineage": "encrypted", "version": 9}"#).is::<Encrypted>());
    }

    #[test]
    fn a_multitude_of_marks_becomes_one() {
        let marks = |count| {
            marked_paths(&json(&format!(
                r#"{{"a": [{}true]}}"#,
                "true,".repeat(count)
            )))
        };
        assert_eq!(marks(1), [["a", "0"], ["a", "1"]]);
        assert_eq!(marks(5000), [["a"]]);
    }

    #[test]
    fn version_3_is_unflattened() {
        let state = State::parse(
            br#"{"version": 3, "modules": [{"path": ["root", "app"], "resources": {"aws_instance.web.1": {
                "provider": "provider.aws.west", "deposed": [{"id": "i-2"}],
                "primary": {"id": "i-1", "attributes": {"tags.%": "1", "tags.a.b": "c", "disks.#": "1", "disks.73.size": "8"}}}}}]}"#,
        )
        .unwrap();
        assert_eq!(
            state.objects[0].address.to_string(),
            "module.app.aws_instance.web[1]"
        );
        assert_eq!(state.objects[0].provider, "aws.west");
        assert_eq!(
            state.objects[0].attributes,
            json(r#"{"id": "i-1", "tags": {"a.b": "c"}, "disks": [{"size": "8"}]}"#)
        );
        assert!(state.objects[1].deposed.is_some());
    }

    #[test]
    fn attributes_of_no_fixed_type_lose_their_wrapping() {
        let state = State::parse(
            br#"{"version": 4, "resources": [{"type": "terraform_data", "name": "n", "instances": [{"attributes": {
                "input": {"value": {"a": 1}, "type": ["object", {"a": "number"}]}, "output": {"value": "x", "type": "string"},
                "labels": {"value": "x", "type": "web"}, "tags": {"value": "x", "type": "string"}}}]}]}"#,
        )
        .unwrap();
        let plain = r#"{"input": {"a": 1}, "output": "x", "labels": {"value": "x", "type": "web"}, "tags": {"value": "x", "type": "string"}}"#;
        assert_eq!(state.objects[0].attributes, json(plain));
    }

    #[test]
    fn version_4_keeps_marks_and_opentofu_providers() {
        let state = State::parse(
            br#"{"version": 4, "resources": [{"module": "module.m[\"a.b\"]", "mode": "managed", "type": "t", "name": "n", "instances": [
                {"index_key": "k", "status": "tainted", "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"].eu", "attributes": {},
                 "sensitive_attributes": [[{"type": "get_attr", "value": "l"}, {"type": "index", "value": {"value": 0, "type": "number"}}]]}]}]}"#,
        )
        .unwrap();
        let object = &state.objects[0];
        assert_eq!(object.address.to_string(), r#"module.m["a.b"].t.n["k"]"#);
        assert_eq!((object.tainted, object.provider.as_str()), (true, "aws.eu"));
        assert_eq!(object.sensitive, [["l", "0"]]);
    }
}
