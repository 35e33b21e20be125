//! One file with all that the explorer and the audit need, secrets masked: gzipped JSON with a format version.

mod by_schema;
mod format1;
mod masking;
mod survey;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::{Inventory, Value};
use driftscope_terraform::hcl::Sources;
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Stack, input};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use serde::Deserialize;

pub use self::survey::survey;
use crate::analysis::Incomplete;
use crate::ignore::Ignores;
use crate::{Analysis, Estate};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const NOT_A_SNAPSHOT: &str =
    "it is not a snapshot; make one with `driftscope snapshot --output FILE`";
const LARGEST_UNPACKED: u64 = 512 << 20;

#[derive(Clone)]
pub struct Snapshot {
    pub taken: Timestamp,
    pub stacks: Vec<Saved>,
    broken: Vec<(String, String)>,
    passed_over: Vec<Incomplete>,
    pub inventory: Inventory,
}

#[derive(Clone)]
pub struct Saved {
    pub inputs: StackInputs,
    /// The configuration's text, with only the literals that are known to be safe.
    pub sources: Sources,
    /// By address, the arguments and provider settings that the starred text no longer evaluates to. Null is unset.
    pub arguments: BTreeMap<String, Value>,
    ignores: Ignores,
}

/// What every format has, so that a newer one is refused by its number.
#[derive(Deserialize)]
struct Header {
    format_version: i64,
}

fn unpack(bytes: &[u8]) -> Result<Vec<u8>> {
    // It is measured first, so that a bomb is refused without taking memory.
    let mut limited = MultiGzDecoder::new(bytes).take(LARGEST_UNPACKED + 1);
    let size =
        std::io::copy(&mut limited, &mut std::io::sink()).context("it is cut off or damaged")?;
    ensure!(
        size <= LARGEST_UNPACKED,
        "it unpacks to more than the limit of {} MiB",
        LARGEST_UNPACKED >> 20
    );
    let mut unpacked = Vec::with_capacity(size as usize);
    MultiGzDecoder::new(bytes).read_to_end(&mut unpacked)?;
    Ok(unpacked)
}

impl Snapshot {
    pub fn take(estate: &Estate, analysis: &Analysis) -> Self {
        let mut stacks = Vec::new();
        for (index, (stack, ignores)) in estate.stacks.iter().zip(&estate.ignores).enumerate() {
            let entries = analysis.entries.iter().filter(|entry| entry.stack == index);
            stacks.push(masking::stack(stack, ignores, entries));
        }
        Self {
            taken: estate.read_at,
            stacks,
            broken: estate.broken.clone(),
            passed_over: estate.passed_over.clone(),
            inventory: masking::inventory(estate, analysis),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(&format1::write(self)?)?;
        Ok(packer.finish()?)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let plain = if bytes.starts_with(&GZIP_MAGIC) {
            Cow::Owned(unpack(bytes)?)
        } else {
            Cow::Borrowed(bytes)
        };
        let json = input::decode(&plain)?;
        let version = serde_json::from_str::<Header>(&json)
            .ok()
            .context(NOT_A_SNAPSHOT)?
            .format_version;
        if version > format1::VERSION {
            bail!("it has format version {version}; upgrade driftscope to read it");
        }
        let snapshot = format1::read(&json).context("it is damaged")?;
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
            passed_over: self.passed_over.clone(),
            inventory: self.inventory.clone(),
            read_at: self.taken,
            snapshot: Some(self),
        }
    }
}
