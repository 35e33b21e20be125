//! One file with all that the explorer and the audit need, secrets masked: gzipped JSON with a format version.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::analysis::Entry;
use super::ignore::Ignores;
use super::{Analysis, Session};
use crate::model::inventory::Misses;
use crate::model::{By, Inventory, Kind, Map, Reader, Value, secrets};
use crate::permit::Mode;
use crate::resources::has_reader;
use crate::terraform::hcl::config::Sources;
use crate::terraform::stack::{Material, Stars};
use crate::terraform::{Stack, input};
use crate::topology::{self, holders};

const FORMAT_VERSION: i64 = 1;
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
    pub material: Material,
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
pub fn survey(session: &Session, inventory: &Inventory, misses: &RefCell<Misses>) {
    let resources = session.stacks.iter().flat_map(|stack| &stack.resources);
    let vpcs: BTreeSet<_> = resources
        .filter_map(|resource| {
            Some((&resource.scope, resource.state()["vpc_id"].some_text()?)).filter(|_| has_reader(resource.kind()))
        })
        .collect();
    for (scope, vpc) in vpcs {
        let reader = Reader { inventory, scope, misses };
        let within = |kind| reader.find(kind, By::Vpc, vpc).unwrap_or_default().into_iter().map(|object| object["id"].text());
        let listed = |kind| reader.all(kind).unwrap_or_default().into_iter();
        let in_vpc = |kind| listed(kind).filter(|object| object["vpc_id"].text() == vpc).map(|object| object["id"].text());
        drop(holders::holdings(&reader, By::Vpc, vpc));
        within(Kind::Group)
            .for_each(|group| drop((topology::rules_of(&reader, group), reader.find(Kind::Interface, By::Group, group))));
        within(Kind::Subnet).for_each(|subnet| drop(reader.find(Kind::Interface, By::Subnet, subnet)));
        in_vpc(Kind::Balancer).for_each(|balancer| drop(topology::routing_of(&reader, balancer)));
        in_vpc(Kind::TargetGroup).for_each(|group| drop(reader.list(Kind::Targets, group)));
        for template in listed(Kind::Template) {
            ["default_version", "latest_version"].into_iter().for_each(|version| {
                drop(reader.value(Kind::TemplateVersion, &format!("{}/{}", template["id"], template[version])))
            });
        }
    }
}

/// Types with no reader have no schema here, so nothing tells which of their values are secret. All are masked.
fn save<'a>(stack: &Stack, ignores: &Ignores, entries: impl Iterator<Item = &'a Entry>) -> Saved {
    let mut material = stack.material.clone();
    let hide = |type_name: &str, value: &mut Value| {
        if !has_reader(type_name) {
            *value = value.map_leaves(&|key, leaf| {
                let is_plain = key == "most_recent" || leaf.text() == "$Default" || secrets::is_aws_name(leaf.text());
                (!is_plain).then(|| secrets::conceal(leaf))
            });
        }
    };
    let Material { state, plan, .. } = &mut material;
    state
        .objects
        .iter_mut()
        .chain(plan.iter_mut().flat_map(|plan| &mut plan.refreshed))
        .for_each(|object| hide(&object.address.type_name, &mut object.attributes));
    for change in plan.iter_mut().flat_map(|plan| plan.changes.iter_mut().chain(&mut plan.drift)) {
        [&mut change.before, &mut change.after].into_iter().for_each(|value| hide(&change.address.type_name, value));
    }
    plan.iter_mut().for_each(|plan| plan.refreshed.retain(|object| object.address.is_data));
    let mut stars = Stars::default();
    for block in stack
        .config
        .modules()
        .into_iter()
        .flat_map(|module| &module.blocks)
        .filter(|block| matches!(block.kind.as_str(), "resource" | "data") && !has_reader(block.label(0)))
    {
        let values = block
            .body
            .all_attributes()
            .into_iter()
            .filter(|attribute| !matches!(attribute.name.as_str(), "for_each" | "count" | "provider" | "region"));
        values.for_each(|attribute| stars.add_strings(&stack.config, &attribute.place.file, &attribute.value));
    }
    let sources = stars.apply(&stack.config, &stack.secrets);
    let again = Stack::restore(material.clone(), Stack::parse_sources(sources.clone(), &stack.config.broken), &BTreeMap::new());
    let mut arguments = BTreeMap::new();
    for (resource, restored) in stack.resources.iter().filter_map(|resource| Some((resource, again.resource(&resource.label)?))) {
        let mut original = resource.arguments().clone();
        hide(resource.kind(), &mut original);
        let lost: Map = original
            .entries()
            .iter()
            .filter(|(name, value)| restored.arguments()[name.as_str()] != **value)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        arguments.extend((!lost.is_empty()).then(|| (resource.label.clone(), lost.into())));
    }
    let [original, restored] = [stack, &again].map(|stack| stack.outputs(|_, resource| resource.state().clone()));
    for (name, entry) in entries.filter_map(|entry| Some((entry.address.strip_prefix("output.")?, entry))) {
        let is_lost = original.get(name).map(|(value, _)| value) != restored.get(name).map(|(value, _)| value);
        // Tokens differ from run to run, so a sensitive output cannot be masked again to match.
        if let Some(row) = entry.comparison.rows.first().filter(|row| is_lost || row.has_secret()) {
            material.evaluated_outputs.insert(name.to_owned(), (row.config.clone(), row.reality.clone()));
        }
    }
    Saved { material, sources, arguments, ignores: ignores.clone() }
}

impl Snapshot {
    pub fn take(session: &Session, analysis: &Analysis) -> Self {
        // Where state has a secret, what AWS has in its place is one too, though nothing else marks it.
        let mut exposed: HashMap<&str, Vec<&Value>> = HashMap::new();
        for (entry, index) in analysis.entries.iter().filter_map(|entry| Some((entry, entry.resource?))) {
            let (resource, live) = (&session.stacks[entry.stack].resources[index], &entry.comparison.live.attributes);
            let masked: Vec<_> =
                entry.comparison.rows.iter().filter(|row| row.actual().has_secret()).map(|row| row.actual()).collect();
            live.each_leaf("", &mut |_, leaf| {
                if masked.iter().any(|value| value.any(&|token| token.is_secret() && *token == secrets::conceal(leaf))) {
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
        let mut inventory = session.inventory.clone();
        inventory.rewrite(|key, object| {
            let leaves = exposed
                .get(key.split_once('/').filter(|_| !key.starts_with("arn:")).map_or(key, |(id, _)| id))
                .map_or(&[][..], Vec::as_slice);
            object.map_leaves(&|name, leaf| {
                (name != "id" && leaves.iter().any(|secret| secret.same(leaf))).then(|| secrets::conceal(leaf))
            })
        });
        let entries = |index| analysis.entries.iter().filter(move |entry| entry.stack == index);
        let stacks = session.stacks.iter().zip(&session.ignores).enumerate();
        let stacks = stacks.map(|(index, (stack, ignores))| save(stack, ignores, entries(index))).collect();
        Self { format_version: FORMAT_VERSION, taken: session.read_at, stacks, broken: session.broken.clone(), inventory }
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(&serde_json::to_vec(self)?)?;
        crate::storage::write_atomically(file, &packer.finish()?, 0o600)
    }

    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&input::read_file(file, input::LARGEST_FILE)?)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut unpacked = Vec::new();
        if bytes.starts_with(&[0x1f, 0x8b]) {
            // It is measured first, so that a bomb is refused without taking memory.
            let size = std::io::copy(&mut MultiGzDecoder::new(bytes).take(LARGEST_UNPACKED + 1), &mut std::io::sink())
                .context("it is cut off or damaged")?;
            ensure!(size <= LARGEST_UNPACKED, "it unpacks to more than the limit of {} MiB", LARGEST_UNPACKED >> 20);
            unpacked.reserve_exact(size as usize);
            MultiGzDecoder::new(bytes).read_to_end(&mut unpacked)?;
        }
        let json = input::decode(if unpacked.is_empty() { bytes } else { &unpacked });
        let version = serde_json::from_str::<Header>(&json)
            .ok()
            .context("it is not a snapshot; make one with `driftscope snapshot --output FILE`")?
            .format_version;
        if version > FORMAT_VERSION {
            bail!("it has format version {version}; upgrade driftscope to read it");
        }
        let snapshot: Self = serde_json::from_str(&json).context("it is damaged")?;
        ensure!(!snapshot.stacks.is_empty(), "it holds no stack");
        Ok(snapshot)
    }

    pub fn open(self: Arc<Self>, mode: Mode) -> Session {
        let restore = |saved: &Saved| {
            Stack::restore(saved.material.clone(), Stack::parse_sources(saved.sources.clone(), &[]), &saved.arguments)
        };
        Session {
            stacks: Arc::new(self.stacks.iter().map(restore).collect()),
            ignores: self.stacks.iter().map(|saved| saved.ignores.clone()).collect(),
            sites: Vec::new(),
            broken: self.broken.clone(),
            inventory: self.inventory.clone(),
            mode,
            read_at: self.taken,
            snapshot: Some(self),
            who_budget: Duration::ZERO,
        }
    }
}
