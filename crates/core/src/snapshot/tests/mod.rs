//! No secret reaches a report, a preview or a snapshot, and masking changes no verdict.

mod canary;
mod marks;
mod text;

use std::cell::RefCell;

use driftscope_testkit::in_project;

use super::{Snapshot, format1};
use crate::fix::journal::{Journal, JournalEntry};
use crate::kit::Scenario;
use crate::report::{Colour, Format, Report, preview};
use crate::{Analysis, Estate, ReadOptions, analysis, fix};

/// With all that was read, scrubbed as the engine scrubs it.
fn estate_of(scenario: &Scenario) -> Estate {
    let mut estate = scenario.estate();
    estate.inventory = scenario.with_findings(|context, findings| {
        for finding in findings {
            for offer in &finding.fixes {
                let _ = fix::plan(context, finding, &offer.remedy);
            }
        }
        context.inventory.clone()
    });
    let secrets = &estate.stacks[0].secrets;
    estate.inventory.rewrite(|_, object| secrets.scrub(object));
    estate
}

fn analyse(estate: &Estate) -> Analysis {
    let options = ReadOptions::default();
    analysis::analyse(estate, &estate.inventory, &RefCell::default(), &options)
}

fn render(estate: &Estate, analysis: &Analysis, format: Format) -> String {
    let report = Report {
        estate,
        analysis,
        show_ignored: true,
        now: estate.read_at,
        here: "".as_ref(),
    };
    report.render(format, Colour::Off)
}

/// The text of a run's journal, as it is saved before the first step.
fn journal_of(fix: &fix::Fix) -> String {
    let other = std::fs::read(in_project("tests/fixtures/version-1.journal.json")).unwrap();
    let journal = Journal {
        title: fix.title.clone(),
        notes: fix.notes.clone(),
        entries: fix.steps.iter().cloned().map(JournalEntry::new).collect(),
        ..Journal::parse(&other).unwrap()
    };
    serde_json::to_string(&journal).unwrap()
}

/// Every report, and each fix as a preview, as a runbook and as a journal.
fn shown(estate: &Estate) -> String {
    let analysis = analyse(estate);
    let formats = [
        Format::Text,
        Format::Json,
        Format::Markdown,
        Format::Sarif,
        Format::Html,
    ];
    let reports = formats
        .map(|format| render(estate, &analysis, format))
        .concat();
    let (misses, options) = (RefCell::default(), ReadOptions::default());
    let fixes = analysis::with_findings(
        estate,
        &estate.inventory,
        &misses,
        &options,
        0,
        |context, findings| {
            let mut planned = vec![fix::migrate::plan(context, findings)];
            for finding in findings {
                let offers = finding.fixes.iter();
                planned.extend(offers.map(|offer| fix::plan(context, finding, &offer.remedy)));
            }
            let mut out = String::new();
            for fix in planned {
                out += &match fix {
                    Ok(fix) => [
                        preview::text(&fix.title, &fix.steps, &fix.notes),
                        preview::markdown(&fix.title, &fix.steps, &fix.notes),
                        format!("{:?}", fix.steps),
                        journal_of(&fix),
                    ]
                    .concat(),
                    Err(refusal) => format!("{refusal:#}"),
                };
            }
            out
        },
    );
    reports + &fixes
}

/// The unpacked snapshot, which must open with the same findings.
#[track_caller]
fn stored(estate: &Estate) -> String {
    let analysis = analyse(estate);
    let bytes = format1::write(&Snapshot::take(estate, &analysis)).unwrap();
    let opened = Snapshot::parse(&bytes).unwrap().open_as("test");
    let findings = |estate: &Estate| {
        let json = render(estate, &analyse(estate), Format::Json);
        serde_json::from_str::<serde_json::Value>(&json).unwrap()["findings"].take()
    };
    assert_eq!(findings(&opened), findings(estate));
    String::from_utf8(bytes).unwrap()
}

fn everything(scenario: &Scenario) -> String {
    let estate = estate_of(scenario);
    shown(&estate) + &stored(&estate)
}

/// The path of each attribute that a finding is about.
fn differing(scenario: &Scenario) -> Vec<String> {
    let analysis = analyse(&estate_of(scenario));
    let rows = analysis
        .entries
        .iter()
        .flat_map(|entry| &entry.comparison.rows);
    let differing = rows.filter(|row| row.verdict.is_difference());
    differing.map(|row| row.path.join(".")).collect()
}
