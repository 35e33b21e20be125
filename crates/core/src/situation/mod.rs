//! What matters first in an incident: what is down, which paths are cut, and whether it is safe to apply.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use driftscope_model::text::{count, listed};
use driftscope_terraform::Action;

use crate::analysis::Entry;
use crate::compare::Status;
use crate::health::Health;
use crate::rules::{Finding, InMigration, Outlook, Remedy, Severity, traffic};
use crate::{Analysis, Estate};

/// A resource that is down or degraded.
pub struct Ailment<'a> {
    pub entry: &'a Entry,
    pub health: &'a Health,
    /// The changes in AWS to it and to its targets. Nothing shows that they are the cause.
    pub suspects: Vec<&'a Finding>,
    /// Those that ail only because it does.
    pub dependents: Vec<&'a Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    Unsafe,
    /// It undoes or destroys something, which may be meant.
    NeedsALook,
    Unknown,
    NoDangerFound,
    NothingToApply,
}

pub struct Situation<'a> {
    /// The worst first.
    pub ailments: Vec<Ailment<'a>>,
    pub broken: Vec<&'a Finding>,
    /// What is wrong with the next apply, the worst first.
    pub dangers: Vec<&'a Finding>,
    /// What it destroys or replaces, where no danger says so.
    pub casualties: Vec<&'a Entry>,
    /// The changes in AWS, by what the next apply does to them.
    pub outlooks: Vec<(Outlook, &'a Finding)>,
    /// The errors and warnings that are none of the above.
    pub others: Vec<&'a Finding>,
    /// How many resources the next apply changes.
    pub changing: usize,
    /// What the verdict on the apply leaves out.
    pub blind_spots: Vec<String>,
    /// Whether a read for health or paths failed.
    pub is_partial: bool,
}

impl Outlook {
    /// Of the next apply.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Undone => "undoes",
            Self::PartlyUndone => "partly undoes",
            Self::Recreated => "recreates",
            Self::RecreatedEmpty => "recreates, without its data,",
            Self::Fails => "fails to undo",
            Self::Kept => "keeps",
            Self::Unknown => "may undo",
        }
    }
}

fn is_about_apply(finding: &Finding) -> bool {
    let is_heeded = !matches!(
        finding.rule.in_migration,
        InMigration::Informs | InMigration::RefreshesAfter
    );
    is_heeded || finding.case == traffic::BY_APPLY
}

fn is_broken_path(finding: &Finding) -> bool {
    finding.rule.code == traffic::BROKEN.code
}

fn ailments<'a>(estate: &Estate, analysis: &'a Analysis) -> Vec<Ailment<'a>> {
    let ailing = analysis.entries.iter();
    let ailing: Vec<_> = ailing.filter_map(|it| Some((it, it.ailment()?))).collect();
    let id = |entry: &Entry| entry.resource_in(estate).map_or("", |it| it.id());
    let ids: HashSet<_> = ailing.iter().map(|(entry, _)| id(entry)).collect();
    let (dependent, own): (Vec<_>, Vec<_>) = ailing.into_iter().partition(|(_, health)| {
        let mut causes = health.owed_to.iter();
        !health.owed_to.is_empty() && causes.all(|cause| ids.contains(cause.as_str()))
    });
    let mut attachments: HashMap<&str, Vec<&Entry>> = HashMap::new();
    for entry in analysis.entries.iter().filter(|it| !it.findings.is_empty()) {
        let resource = entry.resource_in(estate);
        let group = resource.and_then(|it| it.state()["target_group_arn"].some_text());
        if let Some(group) = group {
            attachments.entry(group).or_default().push(entry);
        }
    }
    let ailment = |(entry, health): (&'a Entry, &'a Health)| {
        let parts = attachments.get(id(entry)).into_iter().flatten();
        let findings = [&entry]
            .into_iter()
            .chain(parts)
            .flat_map(|it| &it.findings);
        let findings = findings.map(|it| &analysis.findings[*it]);
        let owes = |(_, it): &&(&Entry, &Health)| it.owed_to.iter().any(|cause| cause == id(entry));
        Ailment {
            entry,
            health,
            suspects: findings
                .filter(|it| it.outlook.is_some() && it.ignored.is_none())
                .collect(),
            dependents: dependent.iter().filter(owes).map(|it| it.0).collect(),
        }
    };
    let mut all: Vec<_> = own.into_iter().map(ailment).collect();
    all.sort_by_key(|it| Reverse((it.health.status, it.suspects.len().min(1))));
    all
}

fn blind_spots(estate: &Estate, analysis: &Analysis) -> Vec<String> {
    let has_no_code = |stack: &&driftscope_terraform::Stack| {
        !stack.config.exists() && stack.inputs.plan.is_none()
    };
    let failed = analysis.incomplete.len() + analysis.unchecked.len();
    let counts = [
        (
            estate.stacks.iter().filter(has_no_code).count(),
            "stack",
            "with no code",
        ),
        (failed, "read", "that failed"),
        (
            analysis.resources_with(Status::NotChecked),
            "resource",
            "not checked",
        ),
        (analysis.unevaluated.len(), "value", "not evaluated"),
        (analysis.unfinished.len(), "rule", "that could not finish"),
    ];
    let counts = counts.into_iter().filter(|(number, ..)| *number > 0);
    counts
        .map(|(number, noun, rest)| format!("{} {rest}", count(number, noun)))
        .collect()
}

impl<'a> Situation<'a> {
    pub fn of(estate: &Estate, analysis: &'a Analysis) -> Self {
        let mut situation = Self {
            ailments: ailments(estate, analysis),
            broken: Vec::new(),
            dangers: Vec::new(),
            casualties: Vec::new(),
            outlooks: Vec::new(),
            others: Vec::new(),
            changing: analysis
                .entries
                .iter()
                .flat_map(|it| &it.next_apply)
                .count(),
            blind_spots: blind_spots(estate, analysis),
            is_partial: !analysis.incomplete.is_empty()
                || !analysis.unchecked.is_empty()
                || !analysis.unexamined.is_empty(),
        };
        for finding in analysis.open_findings() {
            match finding.outlook {
                Some(Outlook::Kept) if finding.severity == Severity::Note => {}
                Some(outlook) => situation.outlooks.push((outlook, finding)),
                None if finding.severity == Severity::Note => {}
                None if is_broken_path(finding) => situation.broken.push(finding),
                None if is_about_apply(finding) => situation.dangers.push(finding),
                None => situation.others.push(finding),
            }
        }
        situation.dangers.sort_by_key(|it| Reverse(it.severity));
        situation.others.sort_by_key(|it| Reverse(it.severity));
        situation
            .outlooks
            .sort_by_key(|(outlook, it)| (Reverse(it.severity), *outlook));
        let told: HashSet<_> = situation
            .dangers
            .iter()
            .map(|it| (it.stack, &it.address))
            .collect();
        let is_casualty = |entry: &&Entry| {
            let action = entry.next_apply.as_ref().map(|it| it.action);
            action.is_some_and(Action::destroys)
                && entry.comparison.status != Status::Missing
                && !told.contains(&(entry.stack, &entry.address))
        };
        situation.casualties = analysis.entries.iter().filter(is_casualty).collect();
        situation
    }

    pub fn is_calm(&self) -> bool {
        self.ailments.is_empty()
            && self.broken.is_empty()
            && self.dangers.is_empty()
            && self.casualties.is_empty()
            && self.outlooks.is_empty()
            && self.others.is_empty()
    }

    fn errors(&self) -> usize {
        let dangers = self.dangers.iter();
        dangers.filter(|it| it.severity == Severity::Error).count()
    }

    /// What the apply does that someone should have agreed to.
    fn concerns(&self) -> Vec<String> {
        let those = |wanted: fn(Outlook) -> bool| {
            self.outlooks.iter().filter(|(it, _)| wanted(*it)).count()
        };
        let emptied = those(|it| it == Outlook::RecreatedEmpty);
        let undone = those(|it| it != Outlook::Kept) - emptied;
        let counts = [
            ("has", self.dangers.len(), "warning", ""),
            (
                "destroys or replaces",
                self.casualties.len(),
                "resource",
                "",
            ),
            ("recreates", emptied, "store", " without the data"),
            ("undoes", undone, "change", " made in AWS"),
        ];
        let counts = counts.into_iter().filter(|(_, number, ..)| *number > 0);
        counts
            .map(|(verb, number, noun, rest)| format!("{verb} {}{rest}", count(number, noun)))
            .collect()
    }

    pub fn safety(&self) -> Safety {
        if self.errors() > 0 {
            Safety::Unsafe
        } else if !self.concerns().is_empty() {
            Safety::NeedsALook
        } else if !self.blind_spots.is_empty() {
            Safety::Unknown
        } else if self.changing > 0 {
            Safety::NoDangerFound
        } else {
            Safety::NothingToApply
        }
    }

    /// Whether it is safe to apply, in one sentence.
    pub fn verdict(&self) -> String {
        let unseen = listed(&self.blind_spots);
        let besides = Some(format!(" Left out: {unseen}.")).filter(|_| !unseen.is_empty());
        let besides = besides.unwrap_or_default();
        match self.safety() {
            Safety::Unsafe => format!(
                "Not safe to apply: it has {}.{besides}",
                count(self.errors(), "error")
            ),
            Safety::NeedsALook => {
                format!(
                    "Look before you apply: it {}.{besides}",
                    listed(self.concerns())
                )
            }
            Safety::Unknown => format!("Whether it is safe to apply is not known: {unseen}."),
            Safety::NoDangerFound => format!(
                "No danger found in the next apply, which changes {}.",
                count(self.changing, "resource")
            ),
            Safety::NothingToApply => "The next apply changes nothing.".to_owned(),
        }
    }

    /// The findings whose first fix puts back what is down or cut, with the hotfixes that stood in.
    pub fn ways_back(&self) -> Vec<&'a Finding> {
        let first = |finding: &'a Finding| finding.fixes.first().map(|offer| &offer.remedy);
        let suspects = self.ailments.iter().flat_map(|it| &it.suspects);
        let faults = suspects.chain(&self.broken).copied().filter(|it| {
            matches!(
                first(it),
                Some(Remedy::Revert | Remedy::Restore | Remedy::Reapply)
            )
        });
        let hotfixes = self.outlooks.iter().map(|(_, finding)| *finding);
        let hotfixes = hotfixes.filter(|it| matches!(first(it), Some(Remedy::RestoreAndRevert(_))));
        let mut seen = HashSet::new();
        let all = faults.chain(hotfixes);
        all.filter(|it| seen.insert((it.stack, &it.id))).collect()
    }
}
