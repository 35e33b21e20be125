//! The ignore file: findings that the team has accepted, each with a reason.

use anyhow::{Result, ensure};
use driftscope_model::secrets;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize};

use crate::compare::Row;
use crate::rules::{self, Finding};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignores {
    #[serde(default, rename = "ignore")]
    entries: Vec<IgnoreEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreEntry {
    address: String,
    code: Option<String>,
    attribute: Option<String>,
    reason: String,
    /// The last day on which it holds, in UTC.
    #[serde(default, deserialize_with = "date")]
    expires: Option<Date>,
}

/// TOML has dates of its own, and people quote them as well.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = Option::<toml::Value>::deserialize(deserializer)?.map(|value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    });
    text.map(|text| {
        text.parse()
            .map_err(|_| serde::de::Error::custom("expected a date such as 2027-01-31"))
    })
    .transpose()
}

/// Only `*` is special, since addresses are full of brackets.
fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or(""), parts.next_back());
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

impl IgnoreEntry {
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
        let ignores: Self = toml::from_str(text)?;
        for entry in &ignores.entries {
            ensure!(
                !entry.reason.trim().is_empty(),
                "the entry for {} has no reason",
                entry.address
            );
            ensure!(
                entry
                    .code
                    .as_deref()
                    .is_none_or(|code| rules::rule_named(code).is_some()),
                "the entry for {} has an unknown code; see `driftscope explain`",
                entry.address
            );
        }
        Ok(ignores)
    }

    /// Marks each finding whose every attribute some entry covers. Returns a notice for each entry that is of no use.
    pub fn apply(&self, findings: &mut [Finding], now: Timestamp) -> Vec<String> {
        let today = TimeZone::UTC.to_datetime(now).date();
        let is_live = |entry: &IgnoreEntry| entry.expires.is_none_or(|last| today <= last);
        let mut used = vec![false; self.entries.len()];
        for finding in findings.iter_mut().filter(|_| !self.entries.is_empty()) {
            let rows: Vec<_> = if finding.attributes.is_empty() {
                vec![None]
            } else {
                finding.attributes.iter().map(Some).collect()
            };
            let mut cover = |row| {
                let covering: Vec<_> = (0..used.len())
                    .filter(|index| {
                        is_live(&self.entries[*index]) && self.entries[*index].covers(finding, row)
                    })
                    .collect();
                covering.iter().for_each(|index| used[*index] = true);
                covering
                    .first()
                    .map(|index| self.entries[*index].reason.clone())
            };
            let reasons: Vec<_> = rows.into_iter().map(&mut cover).collect();
            finding.ignored = reasons
                .into_iter()
                .collect::<Option<Vec<_>>>()
                .and_then(|reasons| reasons.into_iter().next());
        }
        let notice =
            |(entry, used): (&IgnoreEntry, bool)| match entry.expires.filter(|_| !is_live(entry)) {
                Some(last) => Some(format!(
                    "The ignore entry for {} expired on {last}.",
                    entry.address
                )),
                None => (!used)
                    .then(|| format!("The ignore entry for {} matches nothing.", entry.address)),
            };
        self.entries.iter().zip(used).filter_map(notice).collect()
    }

    /// The entries that cover just this finding, as text for the file.
    pub fn entries_for(finding: &Finding, reason: &str) -> Result<String> {
        let attributes: Vec<_> = if finding.attributes.is_empty() {
            vec![None]
        } else {
            finding
                .attributes
                .iter()
                .map(|row| Some(path_of(row)))
                .collect()
        };
        let entry = |attribute| IgnoreEntry {
            address: finding.address.clone(),
            code: Some(finding.rule.code.to_owned()),
            attribute,
            reason: reason.to_owned(),
            expires: None,
        };
        Ok(toml::to_string(&Self {
            entries: attributes.into_iter().map(entry).collect(),
        })?)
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
