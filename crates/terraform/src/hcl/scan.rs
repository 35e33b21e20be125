//! One pass over native syntax before `hcl-edit` reads it. It refuses what would take too much time or memory, and
//! inserts the few characters without which that parser reads valid text otherwise than Terraform does.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::ast::Span;

pub const MOST_TERMS: usize = 1_000_000;
const DEEPEST: usize = 64;
const MOST_STEPS: usize = 64;
const MOST_OPERATORS: usize = 2_000;
/// The parser compares each key of an object with all before it, so several large objects share this.
const MOST_KEYS: usize = 20_000;
/// The parser takes 128 operators in a row, so a longer chain is bracketed in groups of this many.
const GROUP: usize = 32;
/// The operators between two of which brackets change nothing, loosest first, with their precedence.
const ASSOCIATIVE: [(&str, u8); 3] = [("||", 1), ("&&", 2), ("+", 4)];

static FOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^for\s+[^\s=:]").expect("a valid pattern"));
/// What comes before the expression of a directive.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^%\{~?\s*(?:if|for\s+\S+(?:\s*,?\s*\S+)??\s+in)(?-u:\b)").expect("a valid pattern")
});

#[derive(Clone, Copy)]
pub enum Syntax {
    Body,
    Expression,
    Template,
}

/// What one file has used of the limits.
#[derive(Default)]
pub struct Usage {
    terms: usize,
    key_comparisons: usize,
}

/// The text as the parser gets it, and the way back to the original.
pub struct Scanned<'a> {
    pub original: &'a str,
    pub text: Cow<'a, str>,
    /// The offsets in `text` of the inserted characters.
    inserted: Vec<usize>,
}

impl Scanned<'_> {
    /// A span that the parser gave, in the original text.
    pub fn span(&self, span: Option<Span>) -> Span {
        let back = |offset| offset - self.inserted.partition_point(|at| *at < offset);
        span.map_or(0..0, |span| back(span.start)..back(span.end))
    }
}

impl Usage {
    pub fn check(&self) -> Result<(), String> {
        if self.terms > MOST_TERMS {
            return Err(format!(
                "it holds more names and values than the limit of {MOST_TERMS}"
            ));
        }
        if self.key_comparisons > MOST_KEYS * MOST_KEYS / 2 {
            return Err(format!(
                "its objects hold more keys than the limit of {MOST_KEYS}"
            ));
        }
        Ok(())
    }
}

/// Operands joined by operators, within one pair of brackets.
#[derive(Default)]
struct Chain {
    operators: usize,
    /// The fields, indexes and splats of the current operand.
    steps: usize,
    /// For each associative operator, where its open group starts and how many operators came before that.
    groups: [Option<(usize, usize)>; ASSOCIATIVE.len()],
}

/// The keys of one object.
#[derive(Default)]
struct Keys<'a> {
    /// Where the key that is being read starts.
    start: Option<usize>,
    seen: HashMap<&'a str, usize>,
    count: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Block,
    Object,
    Brackets,
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    usage: &'a mut Usage,
    insertions: Vec<(usize, char)>,
}

/// Bad syntax is passed over, since the parser has the better words for it.
pub fn scan<'a>(text: &'a str, syntax: Syntax, usage: &mut Usage) -> Result<Scanned<'a>, String> {
    let mut scanner = Scanner {
        text,
        at: 0,
        depth: 0,
        usage,
        insertions: Vec::new(),
    };
    while scanner.at < text.len() {
        let outcome = match syntax {
            Syntax::Body => scanner.code(Within::Block),
            Syntax::Expression => scanner.code(Within::Brackets),
            Syntax::Template => scanner.template_line(),
        };
        outcome.map_err(|why| {
            let line = text.bytes().take(scanner.at).filter(|byte| *byte == b'\n');
            format!("line {}: {why}", line.count() + 1)
        })?;
    }
    scanner.insertions.sort_by_key(|(at, _)| *at);
    let mut respelled = String::new();
    let mut inserted = Vec::new();
    let mut copied = 0;
    for (at, character) in scanner.insertions {
        respelled += &text[copied..at];
        inserted.push(respelled.len());
        respelled.push(character);
        copied = at;
    }
    Ok(Scanned {
        original: text,
        text: if inserted.is_empty() {
            text.into()
        } else {
            (respelled + &text[copied..]).into()
        },
        inserted,
    })
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | 0x80..)
}

fn precedence(operator: &[u8]) -> Option<(u8, usize)> {
    match operator {
        [b'|', b'|', ..] => Some((1, 2)),
        [b'&', b'&', ..] => Some((2, 2)),
        [b'=' | b'!' | b'<' | b'>', b'=', ..] => Some((3, 2)),
        [b'<' | b'>', ..] => Some((3, 1)),
        [b'+' | b'-', ..] => Some((4, 1)),
        [b'*' | b'/' | b'%', ..] => Some((5, 1)),
        _ => None,
    }
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, wanted: fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|byte| wanted(**byte)).count();
    }

    fn count_term(&mut self) -> Result<(), String> {
        self.usage.terms += 1;
        self.usage.check()
    }

    /// Code up to and including the bracket that closes it.
    fn nested(&mut self, within: Within) -> Result<(), String> {
        self.count_term()?;
        if self.depth > DEEPEST {
            return Err(format!("it nests deeper than the limit of {DEEPEST}"));
        }
        self.depth += 1;
        self.code(within)?;
        self.depth -= 1;
        Ok(())
    }

    fn code(&mut self, within: Within) -> Result<(), String> {
        let mut chain = Chain::default();
        let mut keys = Keys::default();
        let mut follows_operand = false;
        let mut follows_comma = true;
        self.skip_blanks();
        let has_keys =
            within == Within::Object && !FOR.is_match(self.text.get(self.at..).unwrap_or_default());
        loop {
            let previous_end = self.at;
            self.skip_blanks();
            let rest = self.rest();
            let start = self.at;
            let followed_operand = std::mem::replace(&mut follows_operand, true);
            if followed_operand
                && !rest.starts_with(b"<<")
                && let Some((precedence, length)) = precedence(rest)
            {
                self.at += length;
                self.operator(&mut chain, start, precedence)?;
                follows_operand = false;
                continue;
            }
            let follows_line = || {
                self.text
                    .get(previous_end..start)
                    .is_some_and(|gap| gap.contains('\n'))
            };
            if has_keys && (follows_comma || followed_operand && follows_line()) {
                keys.start = Some(start);
            }
            follows_comma = rest.starts_with(b",");
            self.at += 1;
            match rest {
                [] | [b')' | b']' | b'}', ..] => return Ok(()),
                [b'{', ..] if within == Within::Block && followed_operand => {
                    self.nested(Within::Block)?;
                }
                [b'{', ..] => self.nested(Within::Object)?,
                [b'(', ..] => self.nested(Within::Brackets)?,
                [b'[', ..] => {
                    chain.steps += usize::from(followed_operand);
                    self.nested(Within::Brackets)?;
                }
                [b'.', ..] => {
                    chain.steps += 1;
                    self.count_term()?;
                    self.skip_blanks();
                    self.at += usize::from(self.rest().starts_with(b"*"));
                    if self.rest().first().is_some_and(u8::is_ascii_digit) {
                        self.skip_while(|byte| byte.is_ascii_digit());
                    } else {
                        self.skip_while(is_name);
                    }
                }
                [b'"', ..] => self.quoted()?,
                [b'<', b'<', ..] => self.heredoc()?,
                [b'0'..=b'9', ..] => self.number()?,
                [b'-' | b'!', ..] => {
                    self.count_term()?;
                    follows_operand = false;
                }
                [first, ..] if is_name(*first) => {
                    self.count_term()?;
                    self.skip_while(is_name);
                    match &rest[..self.at - start] {
                        b"if" => chain = Chain::default(),
                        b"for" if self.rest().starts_with(b"\r") => {
                            self.insertions.push((self.at, ' '));
                        }
                        _ => {}
                    }
                }
                [separator, ..] => {
                    if within == Within::Object && matches!(separator, b'=' | b':') {
                        self.end_key(&mut keys, previous_end);
                    }
                    chain = Chain::default();
                    follows_operand = false;
                }
            }
            if chain.steps > MOST_STEPS {
                return Err(format!(
                    "a reference has more steps than the limit of {MOST_STEPS}"
                ));
            }
        }
    }

    /// In Terraform the last of two equal keys wins. The parser refuses them, so each gets brackets of its own.
    fn end_key(&mut self, keys: &mut Keys<'a>, end: usize) {
        self.usage.key_comparisons += keys.count;
        keys.count += 1;
        let Some((start, key)) = keys
            .start
            .take()
            .and_then(|start| Some((start, self.text.get(start..end)?)))
        else {
            return;
        };
        let repeats = *keys
            .seen
            .entry(key)
            .and_modify(|repeats| *repeats += 1)
            .or_default();
        let is_bare = repeats > 0 && key.bytes().all(is_name);
        let quote = is_bare.then_some('"');
        let brackets = |bracket| std::iter::repeat_n(bracket, repeats.min(DEEPEST));
        self.insertions
            .extend(brackets('(').chain(quote).map(|mark| (start, mark)));
        self.insertions.extend(
            quote
                .into_iter()
                .chain(brackets(')'))
                .map(|mark| (end, mark)),
        );
    }

    /// The parser lets the expression of a directive span lines only within brackets.
    fn bracket_directive(&mut self, start: usize) {
        let directive = self
            .text
            .get(start..self.at)
            .filter(|text| text.contains('\n'));
        let Some(inside) = directive.and_then(|text| text.strip_suffix('}')) else {
            return;
        };
        if let Some(head) = DIRECTIVE.find(inside) {
            let end = inside.trim_end_matches('~').len();
            self.insertions
                .extend([(start + head.end(), '('), (start + end, ')')]);
        }
    }

    fn operator(&mut self, chain: &mut Chain, start: usize, precedence: u8) -> Result<(), String> {
        chain.steps = 0;
        chain.operators += 1;
        if chain.operators > MOST_OPERATORS {
            return Err(format!(
                "an expression has more operators in a row than the limit of {MOST_OPERATORS}"
            ));
        }
        for ((spelling, own), group) in ASSOCIATIVE.into_iter().zip(&mut chain.groups) {
            if precedence < own {
                *group = None;
            } else if &self.text[start..self.at] == spelling {
                let here = (self.at, chain.operators);
                let (from, before) = *group.get_or_insert(here);
                if chain.operators - before >= GROUP {
                    self.insertions.extend([(from, '('), (start, ')')]);
                    *group = Some(here);
                }
            }
        }
        Ok(())
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.at += 1,
                [b'#', ..] | [b'/', b'/', ..] => self.skip_while(|byte| byte != b'\n'),
                [b'/', b'*', ..] => {
                    let end = self.text[self.at + 2..].find("*/");
                    self.at = end.map_or(self.text.len(), |end| self.at + end + 4);
                }
                _ => return,
            }
        }
    }

    fn number(&mut self) -> Result<(), String> {
        self.skip_while(|byte| byte.is_ascii_digit());
        if let [b'.', b'0'..=b'9', ..] = self.rest() {
            self.at += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        if let [b'e' | b'E', b'+' | b'-' | b'0'..=b'9', ..] = self.rest() {
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        self.count_term()
    }

    /// One byte of a template, one escaped marker, or one interpolation or directive.
    fn template_piece(&mut self) -> Result<(), String> {
        match self.rest() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.at += 3,
            [b'$' | b'%', b'{', ..] => {
                let start = self.at;
                self.at += 2;
                self.nested(Within::Brackets)?;
                self.bracket_directive(start);
            }
            _ => self.at += 1,
        }
        Ok(())
    }

    fn template_line(&mut self) -> Result<(), String> {
        while !matches!(self.rest(), [] | [b'\n', ..]) {
            self.template_piece()?;
        }
        self.at += 1;
        Ok(())
    }

    fn quoted(&mut self) -> Result<(), String> {
        loop {
            match self.rest() {
                [] | [b'"', ..] => break,
                [b'\\', ..] => self.at += 2,
                _ => self.template_piece()?,
            }
        }
        self.at += 1;
        self.count_term()
    }

    fn heredoc(&mut self) -> Result<(), String> {
        let is_indented = self.rest().starts_with(b"<-");
        self.at += 1 + usize::from(is_indented);
        let name = self.at;
        self.skip_while(is_name);
        let delimiter = &self.text[name..self.at];
        if delimiter.is_empty() || !matches!(self.rest(), [b'\n', ..] | [b'\r', b'\n', ..]) {
            return Ok(());
        }
        self.template_line()?;
        let first_line = self.at;
        while let Some(line) = self
            .text
            .get(self.at..)
            .and_then(|rest| rest.lines().next())
        {
            let content = line.trim_start();
            let blanks = line.len() - content.len();
            if content.trim_end() == delimiter {
                // The parser looks for the end only after a line of content.
                if self.at == first_line {
                    self.insertions.push((self.at, '\n'));
                }
                self.at += line.len();
                break;
            }
            // It would also take a line that merely starts with the delimiter for the end.
            if content.starts_with(delimiter) {
                self.insertions
                    .push((self.at + blanks + delimiter.len(), '_'));
            }
            self.template_line()?;
        }
        self.count_term()
    }
}
