//! Fits text into columns, so that what tells one thing from another stays.

use driftscope_model::secrets::is_aws_name;
use driftscope_model::text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::tui::board::Piece;

/// Cuts the text to a display width, and pads it to that.
pub fn fit(text: &str, width: usize) -> String {
    let text = printable(text);
    let mut fitted = String::new();
    let mut used = 0;
    let room = if text.width() > width {
        width.saturating_sub(1)
    } else {
        width
    };
    for character in text.chars() {
        let next = used + character.width().unwrap_or(0);
        if next > room {
            break;
        }
        fitted.push(character);
        used = next;
    }
    let mark = if room < width { "…" } else { "" };
    format!(
        "{fitted}{mark}{}",
        " ".repeat(width.saturating_sub(used + mark.width()))
    )
}

/// The longest end of the text that fits.
fn end_of(text: &str, width: usize) -> &str {
    let mut starts = text.char_indices().rev().map(|(at, _)| at);
    let mut start = text.len();
    while let Some(at) = starts.next().filter(|at| text[*at..].width() <= width) {
        start = at;
    }
    &text[start..]
}

/// Like [`fit`], but a name gives way before an index or an id in brackets, and a long word keeps its end.
pub fn elide(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return fit(&text, width);
    }
    let bracketed = match text.chars().next_back() {
        Some(']') => text.rfind('['),
        Some(')') => text
            .rfind('(')
            .filter(|at| is_aws_name(&text[at + 1..text.len() - 1])),
        _ => None,
    };
    let tail = match bracketed {
        Some(at) => end_of(&text[at..], width.saturating_sub(1)),
        None => match text.rsplit_once(' ') {
            Some((_, last)) if is_aws_name(last) && last.width() < width => last,
            Some(_) => "",
            None => end_of(&text, width / 2),
        },
    };
    fit(&text[..text.len() - tail.len()], width - tail.width()) + tail
}

/// For an address. Its name tells it apart better than its type does, so the type gives way first.
pub fn shortened(address: &str, width: usize) -> String {
    const SHORTEST_TYPE: usize = 9;
    match address
        .split_once('.')
        .filter(|_| address.width() > width && width > 2 * SHORTEST_TYPE)
    {
        Some((kind, name)) => {
            let room = width
                .saturating_sub(name.width() + 1)
                .max(SHORTEST_TYPE.min(kind.width()));
            format!("{}.{}", elide(kind, room), elide(name, width - room - 1))
        }
        None => elide(address, width),
    }
}

/// Where a word that is too long for any line ends its first: after a joint, if it has one.
fn joint(word: &str, width: usize) -> usize {
    let ends = word
        .char_indices()
        .map(|(at, character)| (at + character.len_utf8(), character));
    let mut used = 0;
    let fitting: Vec<_> = ends
        .take_while(|(_, character)| {
            used += character.width().unwrap_or(0);
            used <= width
        })
        .collect();
    let after = |joints: &str| {
        fitting
            .iter()
            .skip(width / 4)
            .rfind(|(_, it)| joints.contains(*it))
    };
    let end = after(".,/").or(after("_:")).or(fitting.last());
    end.map_or_else(|| word.ceil_char_boundary(1), |(at, _)| *at)
}

/// Wraps pieces as one text, with a space between them.
pub fn flow(pieces: &[Piece], width: usize) -> Vec<Vec<Piece>> {
    let mut lines = vec![Vec::<Piece>::new()];
    let mut used = 0;
    for (role, text) in pieces.iter().filter(|(_, text)| !text.is_empty()) {
        let text = printable(text) + " ";
        for mut word in text.split_inclusive(' ') {
            while !word.is_empty() {
                let needed = word.trim_end().width();
                if used > 0 && needed > 0 && used + needed > width {
                    lines.push(Vec::new());
                    used = 0;
                }
                let end = if needed > width {
                    joint(word, width)
                } else {
                    word.len()
                };
                let (part, rest) = word.split_at(end);
                let line = lines.last_mut().expect("it starts with one");
                match line.last_mut().filter(|(last, _)| last == role) {
                    Some((_, earlier)) => earlier.push_str(part),
                    None => line.push((role, part.to_owned())),
                }
                used = if rest.is_empty() {
                    used + part.width()
                } else {
                    width.max(1)
                };
                word = rest;
            }
        }
    }
    for (_, text) in lines.iter_mut().filter_map(|line| line.last_mut()) {
        text.truncate(text.trim_end().len());
    }
    lines
}

pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let lines = flow(&[("", text.to_owned())], width).into_iter();
    lines
        .map(|line| line.into_iter().map(|(_, text)| text).collect())
        .collect()
}

/// Drops the start that the texts share, but for a little of it.
pub fn from_difference(texts: [&str; 3]) -> [String; 3] {
    const CONTEXT: usize = 12;
    let longest = texts
        .into_iter()
        .max_by_key(|text| text.len())
        .unwrap_or("");
    let shared = |text: &str| {
        longest
            .chars()
            .zip(text.chars())
            .take_while(|(a, b)| a == b)
            .count()
    };
    // A side that is unset or not read has nothing in common with the others.
    let alike = texts
        .into_iter()
        .map(shared)
        .filter(|length| *length > CONTEXT);
    let dropped = alike
        .min()
        .filter(|it| *it < longest.chars().count())
        .map(|it| it - CONTEXT);
    texts.map(|text| match dropped {
        Some(dropped) if shared(text) > CONTEXT => ['…']
            .into_iter()
            .chain(text.chars().skip(dropped))
            .collect(),
        _ => text.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use driftscope_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_give_way_before_ids_and_indexes() {
        assert_eq!(
            elide("shop-prod-20261227 (sg-0123456789)", 22),
            "shop-p…(sg-0123456789)"
        );
        assert_eq!(
            shortened(
                "aws_security_group_rule.computed_ingress_with_source[12]",
                30
            ),
            "aws_…rule.computed_ingres…[12]"
        );
        assert_eq!(
            shortened("aws_vpc_security_group_ingress_rule.this[\"v4\"]", 32),
            "aws_vpc_se…gress_rule.this[\"v4\"]"
        );
    }

    #[test]
    fn a_long_name_breaks_at_a_joint() {
        assert_eq!(
            wrap("at aws_network_acl.data[1]", 18),
            ["at", "aws_network_acl.", "data[1]"]
        );
    }

    #[test]
    fn what_differs_stays() {
        let [old, new] = ["old", "new"].map(|end| "x".repeat(500) + end);
        let kept = from_difference(["(unset)", &old, &new]);
        assert_eq!(kept, ["(unset)", "…xxxxxxxxxxxxold", "…xxxxxxxxxxxxnew"]);
    }

    proptest! {
        #![proptest_config(seeded(300))]
        #[test]
        fn nothing_overflows_and_wrapping_loses_nothing(text in "[ab日 ._\\[\\]()]{0,60}", width in 2..40usize) {
            prop_assert_eq!(elide(&text, width).width(), width);
            prop_assert_eq!(shortened(&text, width).width(), width);
            let lines = wrap(&text, width);
            prop_assert!(lines.iter().all(|line| line.width() <= width));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
