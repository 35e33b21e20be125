//! The ignore file: findings that the team has accepted, each with a reason.

use anyhow::{Result, ensure};
use driftscope_model::secrets;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize};

use crate::compare::Row;
use crate::rules::{self, Finding};

#[derive(Clone, Debug, Default)]
pub struct Ignores {
    pub(crate) entries: Vec<IgnoreEntry>,
}

#[derive(Clone, Debug)]
pub(crate) struct IgnoreEntry {
    pub address: String,
    pub code: Option<String>,
    pub attribute: Option<String>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    pub expires: Option<Date>,
}

/// The file as people write it. These names are public, and must not change.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreFile {
    #[serde(default)]
    ignore: Vec<WrittenEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenEntry {
    address: String,
    code: Option<String>,
    attribute: Option<String>,
    reason: String,
    #[serde(default, deserialize_with = "date")]
    expires: Option<Date>,
}

impl WrittenEntry {
    fn checked(self) -> Result<IgnoreEntry> {
        let address = self.address;
        ensure!(
            !self.reason.trim().is_empty(),
            "the entry for {address} has no reason"
        );
        if let Some(code) = &self.code {
            ensure!(
                rules::rule_named(code).is_some(),
                "the entry for {address} has an unknown code; see `driftscope explain`"
            );
        }
        Ok(IgnoreEntry {
            address,
            code: self.code,
            attribute: self.attribute,
            reason: self.reason,
            expires: self.expires,
        })
    }
}

/// TOML has dates of its own, and people quote them as well.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse()
        .map(Some)
        .map_err(|_| serde::de::Error::custom("expected a date such as 2027-01-31"))
}

/// Only `*` is special, since addresses are full of brackets.
fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let first = parts.next().unwrap_or("");
    let last = parts.next_back();
    let rest = text.strip_prefix(first).and_then(|rest| {
        parts.try_fold(rest, |rest, part| {
            rest.split_once(part).map(|(_, rest)| rest)
        })
    });
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}

fn path_of(row: &Row) -> String {
    secrets::without_tokens(&row.path.join("."))
}

/// What must be covered for the finding to be ignored: each of its attributes, or with none, the finding itself.
fn subjects(finding: &Finding) -> Vec<Option<&Row>> {
    if finding.attributes.is_empty() {
        vec![None]
    } else {
        finding.attributes.iter().map(Some).collect()
    }
}

impl IgnoreEntry {
    fn has_expired(&self, today: Date) -> bool {
        self.expires.is_some_and(|last| last < today)
    }

    fn covers(&self, finding: &Finding, row: Option<&Row>) -> bool {
        let names_row = |pattern: &String| {
            row.map(path_of).is_some_and(|path| {
                matches(pattern, &path) || matches(&format!("{pattern}.*"), &path)
            })
        };
        matches(&self.address, &finding.address)
            && self
                .code
                .as_ref()
                .is_none_or(|code| code == finding.rule.code)
            && self.attribute.as_ref().is_none_or(names_row)
    }
}

impl Ignores {
    pub fn parse(text: &str) -> Result<Self> {
        let file: IgnoreFile = toml::from_str(text)?;
        let entries = file.ignore.into_iter().map(WrittenEntry::checked);
        Ok(Self {
            entries: entries.collect::<Result<_>>()?,
        })
    }

    /// Marks each finding whose every attribute some entry covers. Returns a notice for each entry that is of no use.
    pub fn apply(&self, findings: &mut [Finding], now: Timestamp) -> Vec<String> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let today = TimeZone::UTC.to_datetime(now).date();
        let mut used = vec![false; self.entries.len()];
        for finding in findings {
            let mut reasons = Vec::new();
            for row in subjects(finding) {
                let mut reason = None;
                for (index, entry) in self.entries.iter().enumerate() {
                    if !entry.has_expired(today) && entry.covers(finding, row) {
                        used[index] = true;
                        reason = reason.or(Some(&entry.reason));
                    }
                }
                reasons.push(reason);
            }
            finding.ignored = if reasons.contains(&None) {
                None
            } else {
                reasons[0].cloned()
            };
        }
        let mut notices = Vec::new();
        for (entry, is_used) in self.entries.iter().zip(used) {
            let address = &entry.address;
            if entry.has_expired(today)
                && let Some(last) = entry.expires
            {
                notices.push(format!("The ignore entry for {address} expired on {last}."));
            } else if !is_used {
                notices.push(format!("The ignore entry for {address} matches nothing."));
            }
        }
        notices
    }

    /// The entries that cover just this finding, as text for the file.
    pub fn entries_for(finding: &Finding, reason: &str) -> Result<String> {
        let entry = |row: Option<&Row>| WrittenEntry {
            address: finding.address.clone(),
            code: Some(finding.rule.code.to_owned()),
            attribute: row.map(path_of),
            reason: reason.to_owned(),
            expires: None,
        };
        let ignore = subjects(finding).into_iter().map(entry).collect();
        Ok(toml::to_string(&IgnoreFile { ignore })?)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_star_is_special() {
        assert!(super::matches(
            "module.a[\"x\"].*[0]",
            "module.a[\"x\"].aws_lb.b[0]"
        ));
        assert!(!super::matches("aws_lb.b[0]", "aws_lb.b0"));
        assert!(!super::matches("aws_lb.b", "aws_lb.bb"));
        assert!(!super::matches("ab*b", "ab"));
    }
}
