//! What each recording gives: its audit, its runbook and the preview of every fix. A changed id, severity or step shows here.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use driftscope_core::fix::{self, Fix, rotate};
use driftscope_core::report::{Format, preview};
use driftscope_core::rules::{Context, Finding, RULES};
use driftscope_core::snapshot::Snapshot;
use driftscope_core::topology::graph;
use driftscope_core::{Analysis, Estate, ReadOptions, analysis};
use driftscope_model::Reader;
use driftscope_testkit::recording_names;
use serde_json::Value as Json;

use super::{open, render};

/// The codes that no recording holds. Each has a test beside its rule.
const NOT_RECORDED: [&str; 3] = ["computed-value-moved", "managed-twice", "stale-state"];

fn without_plan(estate: &Estate) -> Option<Estate> {
    let mut snapshot = estate.snapshot.as_deref()?.clone();
    snapshot.stacks[0].inputs.plan.take()?;
    Some(Arc::new(snapshot).open())
}

fn analyse(estate: &Estate, read_options: &ReadOptions) -> Analysis {
    analysis::analyse(estate, &estate.inventory, &RefCell::default(), read_options)
}

fn with_findings<T>(
    estate: &Estate,
    then: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> T,
) -> T {
    analysis::with_findings(
        estate,
        &estate.inventory,
        &RefCell::default(),
        &ReadOptions::default(),
        0,
        then,
    )
}

fn report(estate: &Estate, format: Format) -> String {
    let analysis = analyse(
        estate,
        &ReadOptions {
            who: true,
            ..ReadOptions::default()
        },
    );
    render(estate, &analysis, format)
}

/// The whole JSON audit, laid out so that a difference is short: a line for a resource, or for a finding's field.
fn audit(estate: &Estate) -> String {
    let document: Json = serde_json::from_str(&report(estate, Format::Json)).unwrap();
    let mut out = String::new();
    for (section, content) in document.as_object().unwrap() {
        let Some(items) = content.as_array() else {
            writeln!(out, "{section}: {content}").unwrap();
            continue;
        };
        writeln!(out, "{section}:").unwrap();
        for item in items {
            if section == "findings" {
                for (field, value) in item.as_object().unwrap() {
                    writeln!(out, "  {field}: {value}").unwrap();
                }
                out.push('\n');
            } else {
                writeln!(out, "  {item}").unwrap();
            }
        }
    }
    out
}

fn shown(
    planned: anyhow::Result<Fix>,
    render: fn(&str, &[fix::Step], &[String]) -> String,
) -> String {
    match planned {
        Ok(fix) => render(&fix.title, &fix.steps, &fix.notes),
        Err(refusal) => format!("Refused: {refusal:#}\n"),
    }
}

fn previews(estate: &Estate) -> String {
    with_findings(estate, |context, findings| {
        let mut out = String::new();
        for finding in findings {
            for offer in &finding.fixes {
                let text = shown(fix::plan(context, finding, &offer.remedy), preview::text);
                writeln!(out, "==== {}\n{text}", offer.id).unwrap();
            }
        }
        driftscope_model::secrets::without_tokens(&out)
    })
}

#[test]
fn audits() {
    for name in recording_names() {
        let estate = open(&name);
        insta::assert_snapshot!(format!("{name}.audit"), audit(&estate));
        if let Some(unplanned) = without_plan(&estate) {
            insta::assert_snapshot!(format!("{name}.audit-without-plan"), audit(&unplanned));
        }
    }
}

#[test]
fn runbooks() {
    for name in recording_names() {
        let runbook = shown(
            with_findings(&open(&name), fix::migrate::plan),
            preview::markdown,
        );
        insta::assert_snapshot!(format!("{name}.runbook"), runbook);
    }
}

#[test]
fn fixes() {
    for name in recording_names() {
        let estate = open(&name);
        let mut all = previews(&estate);
        if let Some(other) = without_plan(&estate).map(|unplanned| previews(&unplanned)) {
            all += if other == all {
                "Without the plan they are the same."
            } else {
                &other
            };
        }
        insta::assert_snapshot!(format!("{name}.fixes"), all);
    }
}

#[test]
fn rotations() {
    let estate = open("rotation");
    let groups: Vec<_> = estate.stacks[0]
        .of_type("aws_security_group")
        .map(|group| &group.label)
        .collect();
    let mut out = String::new();
    for to in groups {
        let plain = rotate::Rotation {
            from: "aws_security_group.old".to_owned(),
            to: to.clone(),
            ..Default::default()
        };
        for request in [
            rotate::Rotation {
                cover: true,
                edit: true,
                ..plain.clone()
            },
            plain,
        ] {
            out += &shown(
                with_findings(&estate, |context, _| rotate::plan(context, &request)),
                preview::markdown,
            );
        }
    }
    insta::assert_snapshot!("rotation.rotations", out);
}

#[test]
fn graphs_and_unmanaged_objects() {
    for name in ["blocked-deletes", "console-changes", "rotation"] {
        let estate = open(name);
        let mut out = String::new();
        for resource in &estate.stacks[0].resources {
            let reader = Reader {
                inventory: &estate.inventory,
                scope: &resource.scope,
                misses: &RefCell::default(),
            };
            writeln!(out, "{}", resource.label).unwrap();
            for line in graph::around(&estate.stacks, 0, resource, reader) {
                let owner = line
                    .owner
                    .map(|(_, address)| format!("→ {address}"))
                    .unwrap_or_default();
                writeln!(
                    out,
                    "{}{}",
                    "  ".repeat(line.depth + 1),
                    format!("{} {owner}", line.text).trim()
                )
                .unwrap();
            }
        }
        for object in analyse(
            &estate,
            &ReadOptions {
                unmanaged: true,
                ..ReadOptions::default()
            },
        )
        .unmanaged
        {
            writeln!(out, "unmanaged: {} {}", object.type_name, object.id).unwrap();
        }
        insta::assert_snapshot!(format!("{name}.graph"), out);
    }
}

#[test]
fn the_other_formats() {
    let estate = open("sg-swap");
    for (name, format) in [
        ("text", Format::Text),
        ("markdown", Format::Markdown),
        ("html", Format::Html),
        ("sarif", Format::Sarif),
    ] {
        insta::assert_snapshot!(format!("sg-swap.{name}"), report(&estate, format));
    }
}

#[test]
fn every_code_is_in_a_recording() {
    let mut missing: BTreeSet<_> = RULES.iter().map(|rule| rule.code).collect();
    for name in recording_names() {
        for finding in analyse(&open(&name), &ReadOptions::default()).findings {
            missing.remove(finding.rule.code);
        }
    }
    assert_eq!(missing, NOT_RECORDED.into());
}

/// A snapshot hides more of the text than a recording has hidden, and that must change no result.
#[test]
fn a_new_snapshot_gives_the_same_audit_and_fixes() {
    // The lines around an edit lose their comments.
    let results = |estate: &Estate| {
        let text = audit(estate) + &previews(estate);
        let lines = text.lines().map(str::trim);
        let kept = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        kept.collect::<Vec<_>>().join("\n")
    };
    for name in recording_names() {
        let recorded = open(&name);
        let estate = without_plan(&recorded).unwrap_or(recorded);
        let taken = Snapshot::take(&estate, &analyse(&estate, &ReadOptions::default()));
        let opened = Snapshot::parse(&taken.to_bytes().unwrap()).unwrap();
        assert_eq!(results(&opened.open_as(&name)), results(&estate), "{name}");
    }
}
