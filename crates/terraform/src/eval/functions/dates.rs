//! Functions on RFC 3339 timestamps.

use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use regex::{Captures, Regex};

use super::known;
use crate::eval::Computed;
use crate::eval::Failure::{self, Invalid};
use crate::eval::number::Number;

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace(r"\d", "[0-9]")).expect("a valid pattern")
}

static STRICT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:Z|([-+])([01]\d|2[0-3]):([0-5]\d))$",
    )
});
static OF_YAML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\d{4})-(\d\d?)-(\d\d?)(?:(?:[Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(?:Z|([-+])([01]\d|2[0-4]):([0-5]\d))?)?$",
    )
});
static DURATION_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\d*)(?:\.(\d*))?(ns|[uµμm]s|[smh])"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:''|'(?:[^']|'')*')"));

struct Moment {
    local: DateTime,
    /// Minutes east of UTC.
    offset: i32,
}

impl Moment {
    fn of(parts: &Captures) -> Option<Self> {
        let text = |index| parts.get(index).map_or("", |part| part.as_str());
        let two = |index| text(index).parse::<i8>().unwrap_or(0);
        let nanoseconds = format!("{:0<9.9}", text(7)).parse().ok()?;
        let local = DateTime::new(
            text(1).parse().ok()?,
            two(2),
            two(3),
            two(4),
            two(5),
            two(6),
            nanoseconds,
        );
        let offset = 60 * i32::from(two(9)) + i32::from(two(10));
        Some(Self {
            local: local.ok()?,
            offset: if text(8) == "-" { -offset } else { offset },
        })
    }

    fn parse(text: &str) -> Result<Self, Failure> {
        STRICT
            .captures(text)
            .as_ref()
            .and_then(Self::of)
            .ok_or(Invalid)
    }

    fn zone(&self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    fn spelled(&self) -> Result<String, Failure> {
        Ok(format!(
            "{}{}",
            self.local.strftime("%Y-%m-%dT%H:%M:%S"),
            self.field("Z")?
        ))
    }

    fn field(&self, verb: &str) -> Result<String, Failure> {
        let directive = match verb {
            "YY" => return Ok(format!("{:02}", self.local.year() % 100)),
            "YYYY" => "%Y",
            "M" => "%-m",
            "MM" => "%m",
            "MMM" => "%b",
            "MMMM" => "%B",
            "D" => "%-d",
            "DD" => "%d",
            "EEE" => "%a",
            "EEEE" => "%A",
            "h" => "%-H",
            "hh" => "%H",
            "H" => "%-I",
            "HH" => "%I",
            "AA" => "%p",
            "aa" => "%P",
            "m" => "%-M",
            "mm" => "%M",
            "s" => "%-S",
            "ss" => "%S",
            "Z" if self.offset == 0 => "Z",
            "ZZZ" if self.offset == 0 => "UTC",
            "ZZZ" | "ZZZZ" => return Ok(self.zone("")),
            "Z" | "ZZZZZ" => return Ok(self.zone(":")),
            _ => return Err(Invalid),
        };
        Ok(self.local.strftime(directive).to_string())
    }
}

/// The RFC 3339 form of what YAML takes for a timestamp. There a zone goes with `T`, and none with a space.
pub fn from_yaml(text: &str) -> Option<String> {
    let parts = OF_YAML.captures(text)?;
    let has_zone = text.ends_with('Z') || parts.get(8).is_some();
    Moment::of(&parts)
        .filter(|_| has_zone == text.contains(['T', 't']))?
        .spelled()
        .ok()
}

pub fn format(layout: &str, timestamp: &str) -> Computed {
    let moment = Moment::parse(timestamp)?;
    let mut text = String::new();
    let mut rest = layout;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if first == '\'' {
            length = QUOTED.find(rest).ok_or(Invalid)?.len();
            match &rest[1..length - 1] {
                "" => text.push('\''),
                inner => text += &inner.replace("''", "'"),
            }
        } else if first.is_ascii_alphabetic() {
            length = rest.len() - rest.trim_start_matches(first).len();
            text += &moment.field(&rest[..length])?;
        } else {
            text.push(first);
        }
        rest = &rest[length..];
    }
    known(text)
}

/// Such as `-1h30.5m`, in nanoseconds.
fn duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0i64;
    loop {
        let parts = DURATION_PART.captures(rest)?;
        let (whole, fraction) = (&parts[1], parts.get(2).map_or("", |part| part.as_str()));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let unit: i64 = match &parts[3] {
            "ns" => 1,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => 1_000,
        };
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(unit)?;
        let fraction =
            format!("{fraction:0<18.18}").parse::<i128>().ok()? * i128::from(unit) / 10i128.pow(18);
        total = total.checked_add(whole)?.checked_add(fraction as i64)?;
        rest = &rest[parts[0].len()..];
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

pub fn add(timestamp: &str, length: &str) -> Computed {
    let moment = Moment::parse(timestamp)?;
    let later = moment
        .local
        .checked_add(SignedDuration::from_nanos(duration(length).ok_or(Invalid)?));
    let local = later
        .ok()
        .filter(|later| later.year() >= 0)
        .ok_or(Failure::Unknown)?;
    known(Moment { local, ..moment }.spelled()?)
}

pub fn compare(a: &str, b: &str) -> Computed {
    let (a, b) = (Moment::parse(a)?, Moment::parse(b)?);
    let apart =
        a.local.duration_since(b.local) - SignedDuration::from_mins((a.offset - b.offset).into());
    known(Number::counted(apart.signum().into()))
}
