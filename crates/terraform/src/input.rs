//! Turns a file's bytes into text, and finds the JSON among a wrapper's log lines.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::Value;
use encoding_rs::{Encoding, UTF_8};

use crate::exact;

pub const LARGEST_FILE: u64 = 512 << 20;
/// Of one JSON document. This many take about a gigabyte.
const MOST_VALUES: usize = 10_000_000;
/// An object with members takes as much memory as this many other values.
const OBJECT_WEIGHT: usize = 6;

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

/// The text of a document that is small enough to parse: UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not valid {}", encoding.name());
    check_values(&text, MOST_VALUES)?;
    Ok(text)
}

/// The offset after the JSON string that opens at `start`. A log line's stray quote ends with its line.
pub(crate) fn end_of_string(text: &str, start: usize) -> usize {
    let bytes = text.as_bytes();
    let mut at = start + 1;
    while at < bytes.len() {
        match bytes[at] {
            b'"' | b'\n' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// Counts JSON's values without building them, since a tiny one takes a hundred times its size in memory.
pub(crate) fn check_values(text: &str, limit: usize) -> Result<()> {
    let bytes = text.as_bytes();
    let mut values = 0;
    let mut at = 0;
    while at < bytes.len() && values <= limit {
        match bytes[at] {
            b'"' => at = end_of_string(text, at) - 1,
            b'{' if bytes.get(at + 1) != Some(&b'}') => values += OBJECT_WEIGHT,
            b',' | b'[' | b'{' => values += 1,
            _ => {}
        }
        at += 1;
    }
    ensure!(
        values <= limit,
        "it holds more values than the limit of {limit}"
    );
    Ok(())
}

/// Puts quotes around each number that parsing would round, so that it keeps its digits.
pub(crate) fn quote_long_numbers(text: &str) -> Cow<'_, str> {
    respell_numbers(text, |digits| {
        exact::is_rounded(digits).then(|| format!("\"{digits}\""))
    })
}

/// Replaces each of JSON's numbers for which `change` has an answer.
pub(crate) fn respell_numbers<'a>(
    text: &'a str,
    mut change: impl FnMut(&'a str) -> Option<String>,
) -> Cow<'a, str> {
    let bytes = text.as_bytes();
    let mut respelled = String::new();
    let mut copied = 0;
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b'"' => at = end_of_string(text, start),
            b'-' | b'0'..=b'9' => {
                while let Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-') = bytes.get(at) {
                    at += 1;
                }
                if let Some(changed) = change(&text[start..at]) {
                    respelled.extend([&text[copied..start], &changed]);
                    copied = at;
                }
            }
            _ => {}
        }
    }
    if copied == 0 {
        text.into()
    } else {
        (respelled + &text[copied..]).into()
    }
}

/// The first JSON object that starts a line and that `wanted` accepts; else the first at all.
pub fn find_json(text: &str, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
    let text = quote_long_numbers(text);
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
    fn only_values_outside_strings_count() {
        let text = r#"a stray " in a log line
            {"a": [1, 2, {}], "b": "\",,,,,,,,{{{{"}"#;
        assert!(check_values(text, 11).is_ok());
        assert!(check_values(text, 10).is_err());
    }

    #[test]
    fn long_numbers_keep_their_digits() {
        let text = r#"{"a": [-12345678901234567891, 9007199254740991, 0.12345678901234567891, "x 12345678901234567891"]}"#;
        let expected = r#"["-12345678901234567891", 9007199254740991, "0.12345678901234567891", "x 12345678901234567891"]"#;
        assert_eq!(
            find_json(text, |_| true).unwrap()["a"],
            driftscope_testkit::json(expected)
        );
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
