//! One file with all that the explorer and the audit need, secrets masked: gzipped JSON with a format version.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::inventory::Misses;
use driftscope_model::{By, Inventory, Kind, Map, Reader, Value, secrets};
use driftscope_terraform::hcl::config::Sources;
use driftscope_terraform::stack::{Redactions, StackInputs};
use driftscope_terraform::{Stack, input};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::analysis::Entry;
use super::ignore::Ignores;
use super::{Analysis, Estate};
use crate::resources::has_reader;
use crate::topology::{self, holders};

const FORMAT_VERSION: i64 = 1;
const NOT_A_SNAPSHOT: &str =
    "it is not a snapshot; make one with `driftscope snapshot --output FILE`";
const LARGEST_UNPACKED: u64 = 512 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    format_version: i64,
    pub taken: Timestamp,
    pub stacks: Vec<Saved>,
    #[serde(default)]
    broken: Vec<(String, String)>,
    pub inventory: Inventory,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    #[serde(rename = "material")]
    pub inputs: StackInputs,
    /// The configuration's text, with secrets starred out.
    pub sources: Sources,
    /// By address, the arguments that the starred text no longer evaluates to.
    pub arguments: BTreeMap<String, Value>,
    #[serde(default)]
    ignores: Ignores,
}

#[derive(Deserialize)]
struct Header {
    format_version: i64,
}

/// Asks for what the graph and a rehearsed fix would need, so that they work from the snapshot too.
pub fn survey(estate: &Estate, inventory: &Inventory, misses: &RefCell<Misses>) {
    let resources = estate.stacks.iter().flat_map(|stack| &stack.resources);
    let vpcs: BTreeSet<_> = resources
        .filter_map(|resource| {
            Some((&resource.scope, resource.state()["vpc_id"].some_text()?))
                .filter(|_| has_reader(resource.type_name()))
        })
        .collect();
    for (scope, vpc) in vpcs {
        let reader = Reader {
            inventory,
            scope,
            misses,
        };
        let within = |kind| {
            reader
                .find(kind, By::Vpc, vpc)
                .unwrap_or_default()
                .into_iter()
                .map(|object| object["id"].text())
        };
        let listed = |kind| reader.all(kind).unwrap_or_default().into_iter();
        let in_vpc = |kind| {
            listed(kind)
                .filter(|object| object["vpc_id"].text() == vpc)
                .map(|object| object["id"].text())
        };
        drop(holders::holdings(&reader, By::Vpc, vpc));
        within(Kind::Group).for_each(|group| {
            drop((
                topology::rules_of(&reader, group),
                reader.find(Kind::Interface, By::Group, group),
            ))
        });
        within(Kind::Subnet)
            .for_each(|subnet| drop(reader.find(Kind::Interface, By::Subnet, subnet)));
        in_vpc(Kind::Balancer).for_each(|balancer| drop(topology::routing_of(&reader, balancer)));
        in_vpc(Kind::TargetGroup).for_each(|group| drop(reader.list(Kind::Targets, group)));
        for template in listed(Kind::Template) {
            ["default_version", "latest_version"]
                .into_iter()
                .for_each(|version| {
                    drop(reader.value(
                        Kind::TemplateVersion,
                        &format!("{}/{}", template["id"], template[version]),
                    ))
                });
        }
    }
}

/// Types with no reader have no schema here, so nothing tells which of their values are secret. All are masked.
fn save<'a>(stack: &Stack, ignores: &Ignores, entries: impl Iterator<Item = &'a Entry>) -> Saved {
    let mut inputs = stack.inputs.clone();
    let hide = |type_name: &str, value: &mut Value| {
        if !has_reader(type_name) {
            *value = value.map_leaves(&|key, leaf| {
                let is_plain = key == "most_recent"
                    || leaf.text() == "$Default"
                    || secrets::is_aws_name(leaf.text());
                (!is_plain).then(|| secrets::conceal(leaf))
            });
        }
    };
    let StackInputs { state, plan, .. } = &mut inputs;
    state
        .objects
        .iter_mut()
        .chain(plan.iter_mut().flat_map(|plan| &mut plan.refreshed))
        .for_each(|object| hide(&object.address.type_name, &mut object.attributes));
    for change in plan
        .iter_mut()
        .flat_map(|plan| plan.changes.iter_mut().chain(&mut plan.drift))
    {
        [&mut change.before, &mut change.after]
            .into_iter()
            .for_each(|value| hide(&change.address.type_name, value));
    }
    plan.iter_mut()
        .for_each(|plan| plan.refreshed.retain(|object| object.address.is_data));
    let mut redactions = Redactions::default();
    for block in stack
        .config
        .modules()
        .into_iter()
        .flat_map(|module| &module.blocks)
        .filter(|block| {
            matches!(block.kind.as_str(), "resource" | "data") && !has_reader(block.label(0))
        })
    {
        let values = block.body.all_attributes().into_iter().filter(|attribute| {
            !matches!(
                attribute.name.as_str(),
                "for_each" | "count" | "provider" | "region"
            )
        });
        values.for_each(|attribute| {
            redactions.add_strings(&stack.config, &attribute.place.file, &attribute.value)
        });
    }
    let sources = redactions.apply(&stack.config, &stack.secrets);
    let again = Stack::restore(
        inputs.clone(),
        Stack::parse_sources(sources.clone(), &stack.config.broken),
        &BTreeMap::new(),
    );
    let mut arguments = BTreeMap::new();
    for (resource, restored) in stack
        .resources
        .iter()
        .filter_map(|resource| Some((resource, again.resource(&resource.label)?)))
    {
        let mut original = resource.arguments().clone();
        hide(resource.type_name(), &mut original);
        let lost: Map = original
            .entries()
            .iter()
            .filter(|(name, value)| restored.arguments()[name.as_str()] != **value)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        arguments.extend((!lost.is_empty()).then(|| (resource.label.clone(), lost.into())));
    }
    let [original, restored] =
        [stack, &again].map(|stack| stack.outputs(|_, resource| resource.state().clone()));
    for (name, entry) in
        entries.filter_map(|entry| Some((entry.address.strip_prefix("output.")?, entry)))
    {
        let is_lost = original.get(name).map(|(value, _)| value)
            != restored.get(name).map(|(value, _)| value);
        // Tokens differ from run to run, so a sensitive output cannot be masked again to match.
        if let Some(row) = entry
            .comparison
            .rows
            .first()
            .filter(|row| is_lost || row.has_secret())
        {
            inputs
                .evaluated_outputs
                .insert(name.to_owned(), (row.config.clone(), row.reality.clone()));
        }
    }
    Saved {
        inputs,
        sources,
        arguments,
        ignores: ignores.clone(),
    }
}

impl Snapshot {
    pub fn take(estate: &Estate, analysis: &Analysis) -> Self {
        // Where state has a secret, what AWS has in its place is one too, though nothing else marks it.
        let mut exposed: HashMap<&str, Vec<&Value>> = HashMap::new();
        for (entry, index) in analysis
            .entries
            .iter()
            .filter_map(|entry| Some((entry, entry.resource?)))
        {
            let (resource, live) = (
                &estate.stacks[entry.stack].resources[index],
                &entry.comparison.live.attributes,
            );
            let masked: Vec<_> = entry
                .comparison
                .rows
                .iter()
                .filter(|row| row.actual().has_secret())
                .map(|row| row.actual())
                .collect();
            live.each_leaf("", &mut |_, leaf| {
                if masked.iter().any(|value| {
                    value.any(&|token| token.is_secret() && *token == secrets::conceal(leaf))
                }) {
                    [
                        resource.id(),
                        resource.state()["arn"].text(),
                        resource.state()["security_group_id"].text(),
                        resource.state()["listener_arn"].text(),
                        resource.state()["load_balancer_arn"].text(),
                    ]
                    .into_iter()
                    .for_each(|key| exposed.entry(key).or_default().push(leaf));
                }
            });
        }
        let mut inventory = estate.inventory.clone();
        inventory.rewrite(|key, object| {
            let leaves = exposed
                .get(
                    key.split_once('/')
                        .filter(|_| !key.starts_with("arn:"))
                        .map_or(key, |(id, _)| id),
                )
                .map_or(&[][..], Vec::as_slice);
            object.map_leaves(&|name, leaf| {
                (name != "id" && leaves.iter().any(|secret| secret.same(leaf)))
                    .then(|| secrets::conceal(leaf))
            })
        });
        let entries = |index| {
            analysis
                .entries
                .iter()
                .filter(move |entry| entry.stack == index)
        };
        let stacks = estate.stacks.iter().zip(&estate.ignores).enumerate();
        let stacks = stacks
            .map(|(index, (stack, ignores))| save(stack, ignores, entries(index)))
            .collect();
        Self {
            format_version: FORMAT_VERSION,
            taken: estate.read_at,
            stacks,
            broken: estate.broken.clone(),
            inventory,
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(&serde_json::to_vec(self)?)?;
        Ok(packer.finish()?)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut unpacked = Vec::new();
        if bytes.starts_with(&[0x1f, 0x8b]) {
            // It is measured first, so that a bomb is refused without taking memory.
            let size = std::io::copy(
                &mut MultiGzDecoder::new(bytes).take(LARGEST_UNPACKED + 1),
                &mut std::io::sink(),
            )
            .context("it is cut off or damaged")?;
            ensure!(
                size <= LARGEST_UNPACKED,
                "it unpacks to more than the limit of {} MiB",
                LARGEST_UNPACKED >> 20
            );
            unpacked.reserve_exact(size as usize);
            MultiGzDecoder::new(bytes).read_to_end(&mut unpacked)?;
        }
        let json = input::decode(if unpacked.is_empty() {
            bytes
        } else {
            &unpacked
        })
        .context(NOT_A_SNAPSHOT)?;
        let version = serde_json::from_str::<Header>(&json)
            .ok()
            .context(NOT_A_SNAPSHOT)?
            .format_version;
        if version > FORMAT_VERSION {
            bail!("it has format version {version}; upgrade driftscope to read it");
        }
        let snapshot: Self = serde_json::from_str(&json).context("it is damaged")?;
        ensure!(!snapshot.stacks.is_empty(), "it holds no stack");
        Ok(snapshot)
    }

    /// Opens it with this name in place of its stacks' own.
    pub fn open_as(mut self, name: &str) -> Estate {
        for saved in &mut self.stacks {
            name.clone_into(&mut saved.inputs.name);
        }
        Arc::new(self).open()
    }

    pub fn open(self: Arc<Self>) -> Estate {
        let restore = |saved: &Saved| {
            Stack::restore(
                saved.inputs.clone(),
                Stack::parse_sources(saved.sources.clone(), &[]),
                &saved.arguments,
            )
        };
        Estate {
            stacks: Arc::new(self.stacks.iter().map(restore).collect()),
            ignores: self
                .stacks
                .iter()
                .map(|saved| saved.ignores.clone())
                .collect(),
            broken: self.broken.clone(),
            inventory: self.inventory.clone(),
            read_at: self.taken,
            snapshot: Some(self),
        }
    }
}
