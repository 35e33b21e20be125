//! What each recording gives: its audit, its runbook and the preview of every fix. A changed id, severity or step shows here.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Analysis, Session, Wishes, analysis, demo};
use crate::fix::{self, Fix, preview, rotate};
use crate::model::Reader;
use crate::permit::Mode;
use crate::report::{Format, Report};
use crate::rules::{Context, Finding, RULES};
use crate::topology::graph;

/// The codes that no recording holds. Each has a test beside its rule.
const NOT_RECORDED: [&str; 3] = ["computed-value-moved", "managed-twice", "stale-state"];

fn names() -> Vec<&'static str> {
    demo::all().into_iter().map(|(name, _)| name).collect()
}

fn open(name: &str) -> Session {
    demo::open(name).unwrap()
}

fn without_plan(session: &Session) -> Option<Session> {
    let mut snapshot = session.snapshot.as_deref()?.clone();
    snapshot.stacks[0].material.plan.take()?;
    Some(Arc::new(snapshot).open(Mode::Demo))
}

fn analyse(session: &Session, wishes: &Wishes) -> Analysis {
    analysis::analyse(session, &session.inventory, &RefCell::default(), wishes)
}

fn with_findings<T>(session: &Session, then: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> T) -> T {
    analysis::with_findings(session, &session.inventory, &RefCell::default(), &Wishes::default(), 0, then)
}

fn report(session: &Session, format: Format) -> String {
    let analysis = analyse(session, &Wishes { who: true, ..Wishes::default() });
    Report { session, analysis: &analysis, show_ignored: true }.render(format, false)
}

/// The whole JSON audit, laid out so that a difference is short: a line for a resource, or for a finding's field.
fn audit(session: &Session) -> String {
    let document: Json = serde_json::from_str(&report(session, Format::Json)).unwrap();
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

fn shown(planned: anyhow::Result<Fix>, render: fn(&str, &[fix::Step], &[String]) -> String) -> String {
    match planned {
        Ok(fix) => render(&fix.title, &fix.steps, &fix.notes),
        Err(refusal) => format!("Refused: {refusal:#}\n"),
    }
}

fn previews(session: &Session) -> String {
    with_findings(session, |context, findings| {
        let mut out = String::new();
        for finding in findings {
            for offer in &finding.fixes {
                let text = shown(fix::plan(context, finding, &offer.remedy), preview::text);
                writeln!(out, "==== {}\n{text}", offer.id).unwrap();
            }
        }
        crate::model::secrets::without_tokens(&out)
    })
}

#[test]
fn audits() {
    for name in names() {
        let session = open(name);
        insta::assert_snapshot!(format!("{name}.audit"), audit(&session));
        if let Some(unplanned) = without_plan(&session) {
            insta::assert_snapshot!(format!("{name}.audit-without-plan"), audit(&unplanned));
        }
    }
}

#[test]
fn runbooks() {
    for name in names() {
        let runbook = shown(with_findings(&open(name), fix::migrate::plan), preview::markdown);
        insta::assert_snapshot!(format!("{name}.runbook"), runbook);
    }
}

#[test]
fn fixes() {
    for name in names() {
        let session = open(name);
        let mut all = previews(&session);
        if let Some(other) = without_plan(&session).map(|unplanned| previews(&unplanned)) {
            all += if other == all { "Without the plan they are the same." } else { &other };
        }
        insta::assert_snapshot!(format!("{name}.fixes"), all);
    }
}

#[test]
fn rotations() {
    let session = open("rotation");
    let groups: Vec<_> = session.stacks[0].of_type("aws_security_group").map(|group| &group.label).collect();
    let mut out = String::new();
    for to in groups {
        let plain = rotate::Request { from: "aws_security_group.old".to_owned(), to: to.clone(), ..Default::default() };
        for request in [rotate::Request { cover: true, edit: true, ..plain.clone() }, plain] {
            out += &shown(with_findings(&session, |context, _| rotate::plan(context, &request)), preview::markdown);
        }
    }
    insta::assert_snapshot!("rotation.rotations", out);
}

#[test]
fn graphs_and_unmanaged_objects() {
    for name in ["blocked-deletes", "console-changes", "rotation"] {
        let session = open(name);
        let mut out = String::new();
        for resource in &session.stacks[0].resources {
            let reader = Reader { inventory: &session.inventory, scope: &resource.scope, misses: &RefCell::default() };
            writeln!(out, "{}", resource.label).unwrap();
            for line in graph::around(&session.stacks, 0, resource, reader) {
                let owner = line.owner.map(|(_, address)| format!("→ {address}")).unwrap_or_default();
                writeln!(out, "{}{}", "  ".repeat(line.depth + 1), format!("{} {owner}", line.text).trim()).unwrap();
            }
        }
        for object in analyse(&session, &Wishes { unmanaged: true, ..Wishes::default() }).unmanaged {
            writeln!(out, "unmanaged: {} {}", object.type_name, object.id).unwrap();
        }
        insta::assert_snapshot!(format!("{name}.graph"), out);
    }
}

#[test]
fn the_other_formats() {
    let session = open("sg-swap");
    for (name, format) in
        [("text", Format::Text), ("markdown", Format::Markdown), ("html", Format::Html), ("sarif", Format::Sarif)]
    {
        insta::assert_snapshot!(format!("sg-swap.{name}"), report(&session, format));
    }
}

#[test]
fn every_code_is_in_a_recording() {
    let mut missing: BTreeSet<_> = RULES.iter().map(|rule| rule.code).collect();
    for name in names() {
        for finding in analyse(&open(name), &Wishes::default()).findings {
            missing.remove(finding.rule.code);
        }
    }
    assert_eq!(missing, NOT_RECORDED.into());
}
