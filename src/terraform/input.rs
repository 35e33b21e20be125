//! Reads files as people really have them: any Unicode encoding, with a wrapper's log lines around the JSON.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use crate::model::Value;

pub const LARGEST_FILE: u64 = 512 << 20;

pub fn read_limited(source: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        bail!("it is larger than the limit of {} MiB", limit >> 20);
    }
    Ok(bytes)
}

pub fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > limit {
            bail!("it is larger than the limit of {} MiB", limit >> 20);
        }
        read_limited(file, limit)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let encoding = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    // A byte order mark overrides the guess.
    encoding.decode(bytes).0
}

/// The first JSON object that starts a line and that `wanted` accepts; else the first at all.
pub fn find_json(text: &str, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
    let (mut other, mut error, mut offset) = (None, None, 0);
    while offset < text.len() {
        let rest = &text[offset..];
        let mut length = 0;
        if rest.trim_start_matches([' ', '\t']).starts_with('{') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next() {
                Some(Ok(value)) if wanted(&value) => return Ok(value),
                Some(Ok(value)) => (other, length) = (other.or(Some(value)), values.byte_offset()),
                Some(Err(cause)) if cause.is_eof() => bail!("its JSON is cut off; copy or download the file again"),
                Some(Err(cause)) if cause.to_string().starts_with("recursion") => {
                    bail!("its JSON nests deeper than the limit of 128")
                }
                // A log line may start with a brace. A document that breaks further in is the real thing.
                Some(Err(cause)) if cause.line() > 1 || cause.column() > 200 => bail!("its JSON is broken: {cause}"),
                Some(Err(cause)) => error = error.or(Some(cause)),
                None => {}
            }
        }
        offset += rest[length..].find('\n').map_or(rest.len(), |end| length + end + 1);
    }
    other.ok_or_else(|| error.map_or_else(|| anyhow!("it holds no JSON"), |cause| anyhow!("its JSON is broken: {cause}")))
}
