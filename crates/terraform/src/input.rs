//! Turns a file's bytes into text, and finds the JSON among a wrapper's log lines.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::Value;
use encoding_rs::{Encoding, UTF_8};

pub const LARGEST_FILE: u64 = 512 << 20;

pub fn read_limited(source: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        bail!("it is larger than the limit of {} MiB", limit >> 20);
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says. The mark is kept, so that a place in UTF-8 text is the same place in its file.
pub fn decode_verbatim(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    text.with_context(|| format!("it is not valid {}", encoding.name()))
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not valid {}", encoding.name());
    Ok(text)
}

/// The first JSON object that starts a line and that `wanted` accepts; else the first at all.
pub fn find_json(text: &str, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
    let mut other = None;
    let mut error = None;
    let mut offset = 0;
    while offset < text.len() {
        let rest = &text[offset..];
        let mut length = 0;
        if rest.trim_start_matches([' ', '\t']).starts_with('{') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next() {
                Some(Ok(value)) if wanted(&value) => return Ok(value),
                Some(Ok(value)) => {
                    other = other.or(Some(value));
                    length = values.byte_offset();
                }
                Some(Err(cause)) if cause.is_eof() => {
                    bail!("its JSON is cut off; copy or download the file again")
                }
                Some(Err(cause)) if cause.to_string().starts_with("recursion") => {
                    bail!("its JSON nests deeper than the limit of 128")
                }
                // A log line may start with a brace. A document that breaks further in is the real thing.
                Some(Err(cause)) if cause.line() > 1 || cause.column() > 200 => {
                    bail!("its JSON is broken: {cause}")
                }
                Some(Err(cause)) => error = error.or(Some(cause)),
                None => {}
            }
        }
        offset += rest[length..]
            .find('\n')
            .map_or(rest.len(), |end| length + end + 1);
    }
    match (other, error) {
        (Some(value), _) => Ok(value),
        (None, Some(cause)) => bail!("its JSON is broken: {cause}"),
        (None, None) => bail!("it holds no JSON"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\u{feff}café";

    fn utf_16(order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        TEXT.encode_utf16().flat_map(order).collect()
    }

    #[test]
    fn a_byte_order_mark_is_honoured() {
        assert_eq!(decode("café".as_bytes()).unwrap(), "café");
        for bytes in [
            TEXT.as_bytes().to_vec(),
            utf_16(u16::to_le_bytes),
            utf_16(u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "café");
            assert_eq!(decode_verbatim(&bytes).unwrap(), TEXT);
        }
    }

    #[test]
    fn malformed_text_is_refused_by_name() {
        let marked = utf_16(u16::to_le_bytes);
        let cut_off = &marked[..marked.len() - 1];
        let unmarked = &marked[2..];
        for (bytes, encoding) in [
            (&b"caf\xe9"[..], "UTF-8"),
            (unmarked, "UTF-8"),
            (cut_off, "UTF-16LE"),
        ] {
            let expected = format!("it is not valid {encoding}");
            assert_eq!(decode(bytes).unwrap_err().to_string(), expected);
            assert_eq!(decode_verbatim(bytes).unwrap_err().to_string(), expected);
        }
    }
}
