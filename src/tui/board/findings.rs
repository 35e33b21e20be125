//! Every finding in one list.

use std::cmp::Reverse;

use driftscope_core::rules::Finding;

use super::{Content, Row, Shape, when_and_who};
use crate::tui::app::App;
use crate::tui::tasks::Scene;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Severity,
    /// Of the change behind it, the latest first.
    Time,
}

impl Order {
    pub fn other(self) -> Self {
        match self {
            Self::Severity => Self::Time,
            Self::Time => Self::Severity,
        }
    }
}

pub fn findings(app: &App, scene: &Scene) -> Content {
    let report = scene.report();
    let all = scene.analysis.findings.iter();
    let mut all: Vec<_> = all
        .filter(|it| app.show_ignored || it.ignored.is_none())
        .collect();
    all.sort_by_key(|finding| Reverse(finding.severity));
    let order = match app.views.order {
        Order::Severity => "severity",
        Order::Time => {
            all.sort_by_key(|finding| Reverse(finding.changed_by.as_ref().map(|by| by.time)));
            "time"
        }
    };
    let row = |finding: &Finding| {
        let [time, user] = when_and_who(scene, finding).unwrap_or_default();
        let ignored = finding.ignored.as_ref().map_or("", |_| " (ignored)");
        let pieces = vec![
            time,
            user,
            ("title", report.name(finding.stack, &finding.address)),
            ("text", finding.summary.clone()),
            ("dim", format!("[{}]{ignored}", finding.rule.code)),
        ];
        Row {
            keywords: finding.severity.name().to_owned(),
            ..Row::of_finding(scene, finding, pieces)
        }
    };
    let none = if app.progress.is_some() {
        "None so far."
    } else {
        "There is no finding."
    };
    Content {
        title: format!("Findings by {order}"),
        shape: Shape::List { columns: 3 },
        head: Vec::from_iter(all.is_empty().then(|| Row::note("dim", none))),
        rows: all.into_iter().map(row).collect(),
    }
}
