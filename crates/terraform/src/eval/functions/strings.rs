//! Functions on strings.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use super::collections::list_of;
use super::{MOST_MEMBERS, all_of, exactly, known};
use crate::eval::Failure::{Invalid, Past};
use crate::eval::budget::Budget;
use crate::eval::datum::Datum;
use crate::eval::types::Type;
use crate::eval::{Computed, Limit};

/// What Terraform counts as the characters of a text.
pub fn letters(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.graphemes(true)
}

/// Terraform changes the case of each character alone, and never into two.
fn capital(letter: char) -> char {
    let mut changed = letter.to_uppercase();
    let shift = match letter {
        _ if changed.len() == 1 => return changed.next().unwrap_or(letter),
        // Greek letters with an iota beneath.
        '\u{1f80}'..='\u{1faf}' if u32::from(letter) % 16 < 8 => 8,
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => 9,
        _ => 0,
    };
    char::from_u32(u32::from(letter) + shift).unwrap_or(letter)
}

pub fn upper(text: &str) -> Computed {
    known(String::from_iter(text.chars().map(capital)))
}

pub fn lower(text: &str) -> Computed {
    known(String::from_iter(
        text.chars()
            .filter_map(|letter| letter.to_lowercase().next()),
    ))
}

pub fn title(text: &str) -> Computed {
    let mut starts_word = true;
    let titled = text.chars().map(|letter| {
        let parts_words = letter.is_whitespace()
            || letter.is_ascii() && !letter.is_alphanumeric() && letter != '_';
        match letter {
            _ if !std::mem::replace(&mut starts_word, parts_words) => letter,
            // These digraphs have a third case for the start of a word, and Georgian has none.
            'Ǆ'..='ǆ' => 'ǅ',
            'Ǉ'..='ǉ' => 'ǈ',
            'Ǌ'..='ǌ' => 'ǋ',
            'Ǳ'..='ǳ' => 'ǲ',
            '\u{10d0}'..='\u{10ff}' => letter,
            _ => capital(letter),
        }
    });
    known(String::from_iter(titled))
}

pub fn indent(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [width, text] = exactly(arguments)?;
    let (width, text) = (width.count()?, text.string()?);
    budget.reserve(width.saturating_mul(1 + text.matches('\n').count()))?;
    known(text.replace('\n', &format!("\n{}", " ".repeat(width))))
}

pub fn join(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [separator, lists @ ..] = arguments else {
        return Err(Invalid);
    };
    let separator = separator.string()?;
    let lists = all_of(lists, |list| {
        all_of(&list_of(list, Type::String)?.1, Datum::string)
    })?;
    if lists.is_empty() {
        return Err(Invalid);
    }
    let texts = lists.concat();
    budget.reserve(separator.len().saturating_mul(texts.len()))?;
    known(texts.join(&*separator))
}

pub fn split(separator: &str, text: &str) -> Computed {
    if text.len() > MOST_MEMBERS && text.matches(separator).nth(MOST_MEMBERS).is_some() {
        return Err(Past(Limit::Members));
    }
    if separator.is_empty() {
        return Ok(Datum::strings(text.chars().map(String::from)));
    }
    Ok(Datum::strings(text.split(separator)))
}

pub fn reverse(text: &str) -> Computed {
    known(String::from_iter(letters(text).rev()))
}

/// A negative offset counts from the end. A negative length takes the rest, and so does 0 after a negative offset.
pub fn substring(text: &Datum, offset: &Datum, length: &Datum) -> Computed {
    let (text, offset, length) = (text.string()?, offset.int()?, length.int()?);
    let start = usize::try_from(offset).unwrap_or_else(|_| {
        letters(&text)
            .count()
            .saturating_sub(offset.unsigned_abs() as usize)
    });
    let takes_rest = length < 0 || length == 0 && offset < 0;
    let length = if takes_rest {
        usize::MAX
    } else {
        length as usize
    };
    known(String::from_iter(letters(&text).skip(start).take(length)))
}

pub fn trim(text: &str, characters: &str) -> Computed {
    let characters: HashSet<_> = characters.chars().collect();
    known(text.trim_matches(|c| characters.contains(&c)))
}
