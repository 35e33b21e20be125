//! Finds the repeats in a text, giving up on a search just where Terraform does.

use std::collections::HashMap;

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// The shortest repeat is not worth a longer way back.
const FARTHEST_SHORT: usize = 4096;
const MOST_TRIES: usize = 128;
/// No other start is tried for a repeat this long.
const LONG_ENOUGH: usize = 128;
/// A shorter repeat gives way to a longer one that starts a byte later.
const TAKEN_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub enum Token {
    Byte(u8),
    Repeat { length: usize, distance: usize },
}

impl Token {
    pub fn length(self) -> usize {
        match self {
            Self::Byte(_) => 1,
            Self::Repeat { length, .. } => length,
        }
    }
}

/// For each position, the last one before it whose four bytes hash alike. Those that only hash alike use up tries too.
fn predecessors(text: &[u8]) -> Vec<Option<usize>> {
    let mut last = HashMap::new();
    let words = text.windows(SHORTEST).map(|bytes| {
        bytes
            .iter()
            .fold(0, |word, byte| word << 8 | u32::from(*byte))
    });
    let hashes = words.map(|word| word.wrapping_mul(0x1e35_a7bd) >> 15);
    hashes
        .enumerate()
        .map(|(at, hash)| last.insert(hash, at))
        .collect()
}

fn best_at(text: &[u8], predecessors: &[Option<usize>], at: usize) -> Token {
    let ahead = &text[at..text.len().min(at + LONGEST)];
    let before = |at: &usize| *predecessors.get(*at)?;
    let starts = std::iter::successors(before(&at), before).take(MOST_TRIES);
    let mut best = Token::Byte(text[at]);
    for distance in starts
        .map(|start| at - start)
        .take_while(|distance| *distance <= WINDOW)
    {
        let length = ahead
            .iter()
            .zip(&text[at - distance..])
            .take_while(|(a, b)| a == b)
            .count();
        let pays = length > SHORTEST || length == SHORTEST && distance <= FARTHEST_SHORT;
        if pays && length > best.length() {
            best = Token::Repeat { length, distance };
        }
        if best.length() >= LONG_ENOUGH.min(ahead.len()) {
            break;
        }
    }
    best
}

pub fn tokens(text: &[u8]) -> Vec<Token> {
    let predecessors = predecessors(text);
    let mut tokens = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let mut token = best_at(text, &predecessors, at);
        let may_wait = (SHORTEST..TAKEN_AT_ONCE).contains(&token.length());
        if may_wait && best_at(text, &predecessors, at + 1).length() > token.length() {
            token = Token::Byte(text[at]);
        }
        at += token.length();
        tokens.push(token);
    }
    tokens
}
