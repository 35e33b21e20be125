//! `yamlencode()`. The text is compared with what Terraform wrote, so each quote and line break must be where it puts them.

use super::{exactly, known};
use crate::eval::Computed;
use crate::eval::Failure;
use crate::eval::budget::Budget;
use crate::eval::datum::Datum;

/// Past this column, a quoted text goes on in the next line at its next space.
const WIDTH: usize = 80;
const LONGEST_INLINE_KEY: usize = 128;
const STEP: usize = 2;

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    /// `-`, or the `?` or `:` of a key that has lines of its own.
    Marker,
    Key,
}

struct Writer<'a> {
    text: String,
    column: usize,
    budget: &'a mut Budget,
}

fn is_break(character: char) -> bool {
    matches!(character, '\r' | '\n' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

fn escaped(character: char) -> Option<String> {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    let named = NAMED
        .chars()
        .zip("0abtnvfre\"\\NLP".chars())
        .find(|(own, _)| *own == character);
    match (named, u32::from(character)) {
        (Some((_, letter)), _) => Some(format!("\\{letter}")),
        _ if is_printable(character) => None,
        (_, code @ ..=0xff) => Some(format!("\\x{code:02X}")),
        (_, code @ ..=0xffff) => Some(format!("\\u{code:04X}")),
        (_, code) => Some(format!("\\U{code:08X}")),
    }
}

pub fn encode(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [value] = exactly(arguments)?;
    let mut writer = Writer {
        text: String::new(),
        column: 0,
        budget,
    };
    writer.value(value, 0, After::Nothing)?;
    writer.start_line(0)?;
    if let Datum::Null(_) | Datum::Bool(_) | Datum::Number(_) = value {
        writer.put("...\n");
    }
    known(writer.text)
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.text += text;
        self.column += text.chars().count();
    }

    fn start_line(&mut self, indent: usize) -> Result<(), Failure> {
        self.budget.make(4 * indent)?;
        if self.column > 0 {
            self.text.push('\n');
        }
        self.column = 0;
        self.put(&" ".repeat(indent));
        Ok(())
    }

    /// `outer` is the indent of the collection that holds the value.
    fn value(&mut self, value: &Datum, outer: usize, after: After) -> Result<(), Failure> {
        let indent = match (after, value) {
            (After::Nothing, _) | (After::Key, Datum::Items(..)) => outer,
            (After::Marker | After::Key, _) => outer + STEP,
        };
        if after == After::Marker || after == After::Key && value.children().next().is_none() {
            self.put(" ");
        }
        match value {
            Datum::Null(_) => self.put("null"),
            Datum::String(text) => self.string(text, outer + STEP)?,
            Datum::Items(_, items) if items.is_empty() => self.put("[]"),
            Datum::Entries(_, entries) if entries.is_empty() => self.put("{}"),
            Datum::Items(..) | Datum::Entries(..) => {
                let mut keys = value.entries().keys();
                for (index, member) in value.children().enumerate() {
                    if index > 0 || after == After::Key {
                        self.start_line(indent)?;
                    }
                    self.member(keys.next().map(|key| &**key), member, indent)?;
                }
            }
            _ => self.put(&value.string()?),
        }
        Ok(())
    }

    fn member(&mut self, key: Option<&str>, value: &Datum, indent: usize) -> Result<(), Failure> {
        match key {
            None => self.put("-"),
            Some(key) if key.len() <= LONGEST_INLINE_KEY && !key.contains(is_break) => {
                self.quoted(key, None)?;
                self.put(":");
                return self.value(value, indent, After::Key);
            }
            Some(key) => {
                self.put("? ");
                self.string(key, indent + STEP)?;
                self.start_line(indent)?;
                self.put(":");
            }
        }
        self.value(value, indent, After::Marker)
    }

    fn string(&mut self, text: &str, indent: usize) -> Result<(), Failure> {
        let ends_line_in_space = text.split(is_break).any(|line| line.ends_with(' '));
        if !text.contains('\n') || ends_line_in_space || !text.chars().all(is_printable) {
            return self.quoted(text, Some(indent));
        }
        self.put("|");
        if text.starts_with(|first| first == ' ' || is_break(first)) {
            self.put(&STEP.to_string());
        }
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.start_line(0)?;
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.start_line(indent)?;
            }
            self.put(line);
            if line.ends_with(is_break) {
                self.column = 0;
            }
        }
        Ok(())
    }

    /// Without an indent, it stays on one line.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Result<(), Failure> {
        self.put("\"");
        for (at, character) in text.char_indices() {
            let (before, rest) = (&text[..at], &text[at + character.len_utf8()..]);
            let may_break = character == ' '
                && !before.is_empty()
                && !before.ends_with(' ')
                && !rest.is_empty();
            match (escaped(character), indent) {
                (Some(escape), _) => self.put(&escape),
                (None, Some(indent)) if may_break && self.column > WIDTH => {
                    self.start_line(indent)?;
                    self.put(if rest.starts_with(' ') { "\\" } else { "" });
                }
                (None, _) => self.put(character.encode_utf8(&mut [0; 4])),
            }
        }
        self.put("\"");
        Ok(())
    }
}
