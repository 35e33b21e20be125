//! Makes outside text safe for wherever it goes, and small helpers for prose.

use sha2::{Digest, Sha256};

/// Whether it drives a terminal, or makes the text around it read otherwise than it is.
fn is_deceptive(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Shows control and direction-changing characters as escapes, so that a tag cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_deceptive(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// [`printable`] for text whose line breaks are ours.
pub fn printable_lines(text: &str) -> String {
    text.split('\n')
        .map(|line| printable(&line.trim_end_matches('\r').replace('\t', "  ")))
        .collect::<Vec<_>>()
        .join("\n")
}

/// A quoted HCL string in which nothing is interpolated or hidden. Its escapes are those that JSON has too.
pub fn hcl_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ if is_deceptive(character) => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted.replace("${", "$${").replace("%{", "%%{") + "\""
}

/// One shell word. Control characters are written as escapes, which bash and zsh read back.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c))
    {
        return text.to_owned();
    }
    if printable(text) == text {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    });
    format!("$'{}'", escaped.collect::<String>())
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes.as_ref()))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b and c", cut short after a few.
pub fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 6;
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let rest = items.drain(MOST - 1..).count();
        items.push(format!("{rest} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub fn age(then: jiff::Timestamp, now: jiff::Timestamp) -> String {
    let seconds = (now.as_second() - then.as_second()).max(0) as usize;
    match seconds {
        0..60 => "under a minute ago".to_owned(),
        60..7200 => count(seconds / 60, "minute") + " ago",
        7200..172_800 => count(seconds / 3600, "hour") + " ago",
        _ => count(seconds / 86_400, "day") + " ago",
    }
}

/// The time of day in UTC, with the date where that is not today's.
pub fn clock(then: jiff::Timestamp, now: jiff::Timestamp) -> String {
    let day = |time: jiff::Timestamp| time.as_second().div_euclid(86_400);
    let format = if day(then) == day(now) {
        "%H:%M:%S"
    } else {
        "%m-%d %H:%M:%S"
    };
    then.strftime(format).to_string()
}

/// The numbers of a version such as "1.8.5" or "6.x", for ordering.
pub fn version(text: &str) -> Vec<u64> {
    text.split(['.', '-'])
        .map_while(|part| part.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hcl_strings_show_what_would_be_hidden_and_read_back() {
        let hidden = "\u{202e}\u{2066}\u{2069}\u{9b}\u{7f}\u{8}\u{c}";
        assert_eq!(
            hcl_string(hidden),
            r#""\u202e\u2066\u2069\u009b\u007f\u0008\u000c""#
        );
        assert_eq!(hcl_string("é'\t\n"), r#""é'\t\n""#);
        let address = crate::Address::parse(&format!("aws_lb.a[{}]", hcl_string(hidden)));
        assert_eq!(address.unwrap().key, crate::Key::Name(hidden.to_owned()));
    }

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(printable("a\x1b[2J\u{202e}"), r"a\u{1b}[2J\u{202e}");
        assert_eq!(
            hcl_string("${file(\"x\")}%{if}"),
            r#""$${file(\"x\")}%%{if}""#
        );
        assert_eq!(shell_word("$(id) it's"), r"'$(id) it'\''s'");
        assert_eq!(shell_word("a\x1b'"), r"$'a\x1b\x27'");
    }
}
