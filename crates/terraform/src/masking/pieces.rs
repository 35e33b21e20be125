//! The parts of a source file that can hold data: comments, text and numbers. The rest is names and punctuation.
//!
//! The syntax tree has no comments, and no places in JSON. Hiding a piece keeps every offset, and the file parses.

use std::borrow::Cow;

use crate::hcl::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PieceKind {
    Comment,
    /// What stands between quotes and interpolations, or on one line of a heredoc.
    Text,
    Number,
    /// A string value in JSON, with its interpolations.
    JsonText,
    JsonNumber,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub kind: PieceKind,
    pub span: Span,
}

impl Piece {
    /// The text with its escapes resolved.
    pub fn content<'a>(&self, source: &'a str) -> Cow<'a, str> {
        let raw = &source[self.span.clone()];
        if raw.contains('\\')
            && let Ok(text) = serde_json::from_str(&format!("\"{raw}\""))
        {
            return Cow::Owned(text);
        }
        Cow::Borrowed(raw)
    }
}

/// Comments become spaces, text becomes stars, and a number becomes a name that stands for nothing.
pub fn hide<'a>(source: &str, pieces: impl IntoIterator<Item = &'a Piece>) -> String {
    let mut bytes = source.as_bytes().to_vec();
    for piece in pieces {
        let filler = match piece.kind {
            PieceKind::Comment => b' ',
            PieceKind::Number => b'_',
            PieceKind::Text | PieceKind::JsonText | PieceKind::JsonNumber => b'*',
        };
        let part = &mut bytes[piece.span.clone()];
        for byte in part.iter_mut().filter(|byte| !b"\r\n".contains(byte)) {
            *byte = filler;
        }
        match (piece.kind, part) {
            (PieceKind::JsonNumber, [only]) => *only = b'0',
            (PieceKind::JsonNumber, [first, .., last]) => (*first, *last) = (b'"', b'"'),
            _ => {}
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn of(file: &str, source: &str) -> Vec<Piece> {
    let mut scanner = PieceScanner {
        source: source.as_bytes(),
        at: 0,
        open: Vec::new(),
        pieces: Vec::new(),
    };
    while scanner.at < source.len() {
        match scanner.open.last() {
            _ if file.ends_with(".json") => scanner.json(),
            None | Some(Opened::Brace) => scanner.code(),
            Some(Opened::Quote) => scanner.text(Opened::Quote),
            Some(&Opened::Heredoc(end)) => scanner.heredoc(end),
        }
    }
    scanner.pieces
}

#[derive(Clone, Copy, PartialEq)]
enum Opened<'a> {
    /// Of a block, an object or an interpolation.
    Brace,
    Quote,
    /// With the word that ends it.
    Heredoc(&'a [u8]),
}

struct PieceScanner<'a> {
    source: &'a [u8],
    at: usize,
    open: Vec<Opened<'a>>,
    pieces: Vec<Piece>,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte) || !byte.is_ascii()
}

impl<'a> PieceScanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.source.get(self.at..).unwrap_or_default()
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| test(**byte)).count();
        self.at += length;
        &rest[..length]
    }

    fn push(&mut self, kind: PieceKind, start: usize) {
        let span = start..self.at.min(self.source.len());
        if !span.is_empty() {
            self.pieces.push(Piece { kind, span });
        }
    }

    fn number(&mut self, kind: PieceKind) {
        let start = self.at;
        self.at += 1;
        while let [b'0'..=b'9', ..] | [b'.' | b'e' | b'E', b'0'..=b'9', ..] = self.rest() {
            self.at += 1;
        }
        if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest() {
            self.at += 2;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        self.push(kind, start);
    }

    fn code(&mut self) {
        let start = self.at;
        match self.rest() {
            [b'#', ..] | [b'/', b'/', ..] => {
                self.take_while(|byte| byte != b'\n');
                self.push(PieceKind::Comment, start);
            }
            [b'/', b'*', inner @ ..] => {
                let end = inner.windows(2).position(|pair| pair == b"*/");
                self.at += end.unwrap_or(inner.len()) + 4;
                self.push(PieceKind::Comment, start);
            }
            [b'<', b'<', after @ ..] => {
                self.at += 2 + usize::from(after.starts_with(b"-"));
                let end = self.take_while(is_in_name);
                self.open.push(Opened::Heredoc(end));
            }
            [b'0'..=b'9', ..] => self.number(PieceKind::Number),
            [first, ..] if *first != b'-' && is_in_name(*first) => {
                self.take_while(is_in_name);
            }
            rest => {
                self.at += 1;
                match rest.first() {
                    Some(b'"') => self.open.push(Opened::Quote),
                    Some(b'{') => self.open.push(Opened::Brace),
                    Some(b'}') => drop(self.open.pop()),
                    Some(_) | None => {}
                }
            }
        }
    }

    fn heredoc(&mut self, end: &'a [u8]) {
        let starts_line = self.source[self.at - 1] == b'\n';
        if starts_line {
            self.take_while(|byte| b" \t".contains(&byte));
            let line = self.rest().split(|byte| *byte == b'\n').next();
            if line.unwrap_or_default().trim_ascii() == end {
                self.at += end.len();
                self.open.pop();
                return;
            }
        }
        self.text(Opened::Heredoc(end));
    }

    /// Up to an interpolation, the closing quote or the end of a heredoc's line, and past that.
    fn text(&mut self, within: Opened) {
        let start = self.at;
        let is_quoted = within == Opened::Quote;
        let ending = loop {
            self.at += match self.rest() {
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
                [b'\\', ..] if is_quoted => 2,
                [b'$' | b'%', b'{', ..] => {
                    self.open.push(Opened::Brace);
                    break 2;
                }
                [b'"', ..] if is_quoted => {
                    self.open.pop();
                    break 1;
                }
                [b'\r' | b'\n', ..] | [] => break 1,
                _ => 1,
            };
        };
        self.push(PieceKind::Text, start);
        self.at += ending;
    }

    fn json(&mut self) {
        match self.rest() {
            [b'-' | b'0'..=b'9', ..] => self.number(PieceKind::JsonNumber),
            [b'"', ..] => {
                self.at += 1;
                let start = self.at;
                while let Some(byte) = self.rest().first().filter(|byte| **byte != b'"') {
                    self.at += if *byte == b'\\' { 2 } else { 1 };
                }
                let after = self.rest().get(1..).unwrap_or_default();
                if !after.trim_ascii_start().starts_with(b":") {
                    self.push(PieceKind::JsonText, start);
                }
                self.at += 1;
            }
            _ => self.at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(file: &str, source: &str) -> String {
        let hidden = hide(source, &of(file, source));
        assert_eq!(crate::hcl::parse(file, &hidden).err(), None, "{hidden}");
        hidden
    }

    #[test]
    fn only_names_and_punctuation_are_left() {
        let source = "a1 = \"é\\\"#${f(\"x\" /* } */)}$${y}\" # \"z\nb = <<-E\r\n  p \" ${1.5e-3} E\r\n  E\r\n// end";
        assert_eq!(
            hidden("a.tf", source),
            "a1 = \"*****${f(\"*\"        )}*****\"     \nb = <<-E\r\n  ****${______}**\r\n  E\r\n      "
        );
        assert_eq!(
            hidden("a.tfvars.json", r#"{"a" : ["x\"y", -1234, 5, true]}"#),
            r#"{"a" : ["****", "***", 0, true]}"#
        );
    }
}
