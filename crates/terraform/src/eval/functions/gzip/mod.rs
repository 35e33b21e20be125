//! `base64gzip()` and `base64gunzip()`.
//!
//! A text has many valid compressed forms, and the one in state is compared with ours. No compression crate makes
//! the choices that Terraform makes, so they are made here.

mod blocks;
mod repeats;

use std::io::Read;

use super::encodings::{base64, base64_bytes, text_or_unknown};
use super::{exactly, known};
use crate::eval::Failure::{Invalid, Past};
use crate::eval::budget::{Budget, LARGEST_VALUE};
use crate::eval::datum::Datum;
use crate::eval::{Computed, Limit};

/// Beyond this, Terraform's choices depend on how it moves its buffer.
const LONGEST_TEXT: usize = 1 << 16;
const TOKENS_IN_A_BLOCK: usize = 1 << 14;
/// Deflate, with no name, no time and no operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub fn pack(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [text] = exactly(arguments)?;
    let text = text.string()?;
    if text.len() > LONGEST_TEXT {
        return Err(Past(Limit::Gzip));
    }
    budget.spend(1000 + 4 * text.len())?;
    let mut stream = blocks::Stream::default();
    let mut rest = text.as_bytes();
    for tokens in repeats::tokens(rest).chunks(TOKENS_IN_A_BLOCK) {
        let (covered, after) = rest.split_at(tokens.iter().map(|token| token.length()).sum());
        stream.add_block(tokens, covered);
        rest = after;
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(text.as_bytes());
    let trailer = [checksum.sum(), text.len() as u32].map(u32::to_le_bytes);
    known(base64(
        &[&HEADER[..], &stream.finish(), trailer.as_flattened()].concat(),
    ))
}

pub fn unpack(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [text] = exactly(arguments)?;
    let packed = base64_bytes(&text.string()?)?;
    let mut bytes = Vec::new();
    let reader = flate2::read::MultiGzDecoder::new(&packed[..]);
    let outcome = reader
        .take(LARGEST_VALUE as u64 + 1)
        .read_to_end(&mut bytes);
    budget.make(bytes.len())?;
    outcome.or(Err(Invalid))?;
    if bytes.len() > LARGEST_VALUE {
        return Err(Past(Limit::Value));
    }
    text_or_unknown(bytes)
}
