//! Encodings, hashes and ciphers.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use regex::Regex;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use sha2::Digest;
use uuid::Uuid;

use super::{MOST_MEMBERS, exactly, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::Budget;
use crate::eval::datum::{Datum, Listing, composed};
use crate::eval::types::Type;
use crate::eval::{Computed, Limit};

const STEPS_IN_A_DECRYPTION: usize = 200_000;

/// The reader passes over a stray quote, where Terraform stops.
static WELL_QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:(?:"(?:[^"]|"")*"|[^",\n]*)(?:[,\n]|$))*$"#).expect("a valid pattern")
});

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn base64_bytes(text: &str) -> Result<Vec<u8>, Failure> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let decoder = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient);
    decoder
        .decode(text.replace(['\r', '\n'], ""))
        .or(Err(Invalid))
}

pub fn base64_decode(text: &str) -> Computed {
    known(String::from_utf8(base64_bytes(text)?).or(Err(Invalid))?)
}

/// Terraform lets these functions give bytes that are no text. There is no such string here.
pub fn text_or_unknown(bytes: Vec<u8>) -> Computed {
    known(String::from_utf8(bytes).or(Err(Failure::Unknown))?)
}

pub fn hex_digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

pub fn base64_digest<D: Digest>(bytes: &[u8]) -> String {
    base64(&D::digest(bytes))
}

pub fn named_uuid(namespace: &str, name: &str) -> Computed {
    let namespace = match namespace {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        _ => namespace.parse().or(Err(Invalid))?,
    };
    known(Uuid::new_v5(&namespace, name.as_bytes()).to_string())
}

pub fn rsa_decrypt(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [message, key] = exactly(arguments)?;
    let (message, key) = (base64_bytes(&message.string()?)?, key.string()?);
    budget.spend(STEPS_IN_A_DECRYPTION)?;
    let failure = if key.contains("-----BEGIN") {
        Failure::Unknown
    } else {
        Invalid
    };
    let key = rsa::PrivateKey::from_pkcs1_pem(key.trim())
        .or_else(|_| rsa::PrivateKey::from_pkcs8_pem(key.trim()));
    let clear = key
        .or(Err(failure))?
        .decrypt(rsa::Pkcs1v15Encrypt, &message);
    text_or_unknown(clear.or(Err(Invalid))?)
}

pub fn url_encode(bytes: &[u8]) -> String {
    let spelled = bytes.iter().map(|&byte| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    });
    spelled.collect()
}

pub fn url_decode(text: &str) -> Computed {
    let text = text.replace('+', " ");
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).ok_or(Invalid)?;
        bytes.extend(hex::decode(digits).or(Err(Invalid))?);
        bytes.extend(rest.bytes());
    }
    text_or_unknown(bytes)
}

#[derive(Clone, Copy)]
enum Charset {
    /// Each byte up to this one is the character with its number.
    Direct(u8),
    /// With a byte order mark.
    Utf16,
    Other(&'static Encoding),
}

/// Terraform goes by IANA's names. The web's aliases mean other things, so only a charset's own name is taken.
fn charset(name: &str) -> Result<Charset, Failure> {
    Ok(match &*name.to_ascii_lowercase() {
        "us-ascii" => Charset::Direct(0x7f),
        "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" => Charset::Direct(0xff),
        "utf-16" => Charset::Utf16,
        name => {
            let found = Encoding::for_label_no_replacement(name.as_bytes());
            let own = found
                .filter(|found| found.name().eq_ignore_ascii_case(name) && !name.starts_with("x-"));
            Charset::Other(own.ok_or(Failure::Unknown)?)
        }
    })
}

/// The tables of the web and of Terraform differ in these.
fn has_high_control(text: &str) -> bool {
    text.contains(|character| ('\u{80}'..'\u{a0}').contains(&character))
}

pub fn text_encode(text: &str, name: &str) -> Computed {
    let wide =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let bytes: Vec<u8> = match charset(name)? {
        Charset::Direct(last) => {
            let bytes = text
                .chars()
                .map(|it| u8::try_from(it).ok().filter(|byte| *byte <= last));
            bytes.collect::<Option<_>>().ok_or(Invalid)?
        }
        Charset::Utf16 if text.is_empty() => Vec::new(),
        Charset::Utf16 => wide(&format!("\u{feff}{text}"), u16::to_be_bytes),
        Charset::Other(encoding) if encoding == UTF_16BE => wide(text, u16::to_be_bytes),
        Charset::Other(encoding) if encoding == UTF_16LE => wide(text, u16::to_le_bytes),
        Charset::Other(encoding) if encoding != UTF_8 && has_high_control(text) => {
            return Err(Failure::Unknown);
        }
        Charset::Other(encoding) => match encoding.encode(text) {
            (bytes, _, false) => bytes.into_owned(),
            (_, _, true) => return Err(Invalid),
        },
    };
    known(base64(&bytes))
}

pub fn text_decode(encoded: &str, name: &str) -> Computed {
    let bytes = base64_bytes(encoded)?;
    let text: Cow<str> = match charset(name)? {
        Charset::Direct(last) if bytes.iter().any(|byte| *byte > last) => return Err(Invalid),
        Charset::Direct(_) => encoding_rs::mem::decode_latin1(&bytes),
        Charset::Utf16 if bytes.starts_with(b"\xff\xfe") => {
            UTF_16LE.decode_with_bom_removal(&bytes).0
        }
        Charset::Utf16 => UTF_16BE.decode_with_bom_removal(&bytes).0,
        Charset::Other(encoding) => match encoding.decode_without_bom_handling(&bytes).0 {
            text if encoding.is_single_byte() && has_high_control(&text) => {
                return Err(Failure::Unknown);
            }
            text => text,
        },
    };
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Invalid);
    }
    known(&*text)
}

pub fn csv_decode(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [text] = exactly(arguments)?;
    // After an empty line, a byte order mark stays in the first name, as it does in Terraform.
    let text = format!("\n{}\n", text.string()?).replace("\r\n", "\n");
    budget.spend(text.len() / 4)?;
    if text.matches([',', '\n']).nth(MOST_MEMBERS).is_some() {
        return Err(Past(Limit::Members));
    }
    if !WELL_QUOTED.is_match(&text) {
        return Err(Invalid);
    }
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder
        .terminator(csv::Terminator::Any(b'\n'))
        .from_reader(text.as_bytes());
    let names: Vec<_> = reader
        .headers()
        .or(Err(Invalid))?
        .iter()
        .map(composed)
        .collect();
    if names.is_empty() || BTreeSet::from_iter(&names).len() < names.len() {
        return Err(Invalid);
    }
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.or(Err(Invalid))?;
        budget.make(crate::eval::budget::MAP)?;
        rows.push(Datum::object(
            names.iter().cloned().zip(record.iter().map(Datum::from)),
        ));
    }
    let row = Type::object(names.into_iter().map(|name| (name, Type::String)));
    Ok(Datum::listed(Listing::List(row), rows))
}
