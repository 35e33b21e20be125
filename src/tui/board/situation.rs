//! The first screen: what is down, which paths are cut, what the next apply does, and who changed what.

use driftscope_core::health::Condition;
use driftscope_core::rules::{Finding, Outlook};
use driftscope_core::situation::{Ailment, Situation};
use driftscope_core::timeline::Folding;

use super::{Content, Piece, Row, Shape, plan, timeline, when_and_who};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::tasks::Scene;
use crate::tui::theme::role_of;

/// The rows of a section; the rest are one key away.
const MOST_ROWS: usize = 6;

struct Writer<'a> {
    app: &'a App,
    scene: &'a Scene,
    rows: Vec<Row>,
}

impl Writer<'_> {
    /// `rest` is the screen that has them all.
    fn section(&mut self, title: &str, rows: Vec<Row>, total: usize, rest: KeyAction) {
        if total == 0 {
            return;
        }
        self.rows.push(Row::note("key.heading", title));
        let more = total - rows.len();
        self.rows.extend(rows.into_iter().map(|row| Row {
            id: row.id.as_ref().map(|id| format!("{title} {id}")),
            ..row
        }));
        if more > 0 {
            let key = self.app.settings.keys.first(rest);
            self.rows.push(Row {
                id: Some(title.to_owned()),
                mark: Some(("dim", "…")),
                leads_to: Some(rest),
                ..Row::note("dim", format!("{more} more ({key})"))
            });
        }
    }

    fn name(&self, finding: &Finding) -> String {
        self.scene.report().name(finding.stack, &finding.address)
    }

    fn blame(&self, finding: &Finding) -> Vec<Piece> {
        let found = when_and_who(self.scene, finding).into_iter();
        found
            .flat_map(|[time, user]| [("dim", "by".to_owned()), user, time])
            .collect()
    }

    fn finding(&self, finding: &Finding) -> Row {
        let pieces = vec![
            ("title", self.name(finding) + ":"),
            ("text", finding.summary.clone()),
        ];
        Row::of_finding(self.scene, finding, [pieces, self.blame(finding)].concat())
    }

    fn ailment(&self, ailment: &Ailment) -> Row {
        let Ailment { entry, health, .. } = ailment;
        let report = self.scene.report();
        let name = report.name(entry.stack, &entry.address);
        let role = role_of(health.status);
        let suspects = ailment.suspects.iter().take(2);
        let suspects = suspects.map(|it| {
            let other = Some(self.name(it) + ":").filter(|_| it.address != entry.address);
            let told = vec![
                ("text", other.unwrap_or_default()),
                ("text", it.summary.clone()),
            ];
            [told, self.blame(it)].concat()
        });
        let timeline = self.app.history.timeline.as_ref();
        let latest = timeline
            .filter(|_| ailment.suspects.is_empty())
            .and_then(|timeline| {
                let line = timeline.latest_to(entry.stack, &entry.address)?;
                let [time, user, action, ..] = report.columns(timeline, &line);
                let words = [
                    ("dim", "last changed by".to_owned()),
                    ("key", user),
                    ("dim", time),
                    ("text", action),
                ];
                Some(words.to_vec())
            });
        let dependents = ailment.dependents.iter().filter_map(|it| {
            let name = report.name(it.stack, &it.address);
            Some(vec![(
                "dim",
                format!("so {name} is {}", it.health.as_ref()?.status.name()),
            )])
        });
        let first = ailment.suspects.first();
        Row {
            id: Some(name.clone()),
            mark: Some((role, health.status.symbol())),
            pieces: vec![
                ("title", name),
                (role, format!("is {}:", health.status.name())),
                ("text", health.detail.clone()),
            ],
            under: suspects.chain(latest).chain(dependents).collect(),
            target: Some((entry.stack, entry.address.clone())),
            finding: first.and_then(|it| self.scene.analysis.findings.element_offset(it)),
            ..Row::default()
        }
    }

    fn broken(&self, finding: &Finding) -> Row {
        let first = finding
            .flows
            .first()
            .map(|flow| ("title", flow.to_string()));
        let more = finding.flows.len().checked_sub(1).filter(|more| *more > 0);
        let more = more.map(|more| ("text", format!("and {more} more")));
        let cause = vec![("dim", "at".to_owned()), ("text", self.name(finding))];
        Row {
            under: vec![[cause, self.blame(finding)].concat()],
            ..Row::of_finding(self.scene, finding, first.into_iter().chain(more).collect())
        }
    }

    fn outlook(&self, outlook: Outlook, finding: &Finding) -> Row {
        let members = finding.attributes.iter().map(|row| match row.member {
            Some(_) if row.actual().is_null() => format!("no {} {}", row.label(), row.state),
            Some(_) => format!("{} {}", row.label(), row.actual()),
            None => row.label(),
        });
        let what = driftscope_model::text::listed(members);
        let what = driftscope_model::secrets::without_tokens(&what);
        let place = if what.is_empty() { "" } else { "on" };
        let pieces = vec![
            ("warning", outlook.verb().to_owned()),
            (
                "text",
                self.scene
                    .with_names(finding.stack, &finding.address, &what),
            ),
            ("dim", place.to_owned()),
            ("title", self.name(finding)),
        ];
        Row::of_finding(self.scene, finding, pieces)
    }

    fn next_apply(&mut self, situation: &Situation) {
        let dangers = situation.dangers.iter().map(|it| self.finding(it));
        let casualties = situation
            .casualties
            .iter()
            .filter_map(|it| plan::row(self.scene, it));
        let outlooks = situation
            .outlooks
            .iter()
            .map(|(outlook, it)| self.outlook(*outlook, it));
        let rows = dangers
            .chain(casualties)
            .chain(outlooks)
            .take(MOST_ROWS)
            .collect();
        let total = situation.dangers.len() + situation.casualties.len() + situation.outlooks.len();
        self.section("The next apply", rows, total, KeyAction::Findings);
    }

    fn changes(&mut self) {
        let (app, scene) = (self.app, self.scene);
        if let Some(all) = &app.history.timeline {
            let lines = all.lines(Folding::Runs, |change| !change.by.is_automatic());
            let row = |line| {
                let mut row = timeline::row(scene, all, line);
                row.leads_to = row.leads_to.map(|_| KeyAction::Timeline);
                row
            };
            let rows = lines.iter().take(MOST_ROWS).map(row).collect();
            self.section("Changed lately", rows, lines.len(), KeyAction::Timeline);
            if lines.is_empty() && all.gaps.is_empty() {
                self.rows.push(Row::note(
                    "key.heading",
                    "Nobody has changed anything lately",
                ));
            }
        }
        self.rows.push(timeline::extent(app, scene));
    }
}

fn all_clear(situation: &Situation) -> Option<Row> {
    let text = match (situation.ailments.is_empty(), situation.broken.is_empty()) {
        (false, false) => return None,
        (true, true) => "Nothing is seen to be down, and no change in AWS has cut a path",
        (true, false) => "Nothing is seen to be down",
        (false, true) => "No change in AWS has cut a path",
    };
    let (role, symbol, doubt) = if situation.is_partial {
        ("warning", "?", ", but not everything could be read")
    } else {
        ("ok", "✔", "")
    };
    Some(Row {
        mark: Some((role, symbol)),
        ..Row::note(role, format!("{text}{doubt}."))
    })
}

pub fn situation(app: &App, scene: &Scene) -> Content {
    let situation = Situation::of(&scene.session.estate, &scene.analysis);
    let mut writer = Writer {
        app,
        scene,
        rows: Vec::new(),
    };
    let rows = situation.ailments.iter().take(MOST_ROWS);
    let rows = rows.map(|it| writer.ailment(it)).collect();
    let has_down = situation
        .ailments
        .iter()
        .any(|it| it.health.status == Condition::Down);
    let title = if has_down { "Down" } else { "Degraded" };
    writer.section(title, rows, situation.ailments.len(), KeyAction::DriftOnly);
    let rows = situation
        .broken
        .iter()
        .take(MOST_ROWS)
        .map(|it| writer.broken(it))
        .collect();
    writer.section(
        "Broken paths",
        rows,
        situation.broken.len(),
        KeyAction::Findings,
    );
    writer.next_apply(&situation);
    let rows = situation
        .others
        .iter()
        .take(MOST_ROWS)
        .map(|it| writer.finding(it))
        .collect();
    writer.section(
        "Other findings",
        rows,
        situation.others.len(),
        KeyAction::Findings,
    );
    writer.changes();
    let head = if scene.is_being_read() {
        vec![Row::note("dim", "Reading AWS…")]
    } else {
        all_clear(&situation)
            .into_iter()
            .chain([plan::verdict(&situation)])
            .collect()
    };
    Content {
        title: match app.progress {
            Some(_) => "Situation".to_owned(),
            None => format!(
                "Situation at {}",
                scene.session.estate.read_at.strftime("%H:%M:%S UTC")
            ),
        },
        shape: Shape::Prose,
        head,
        rows: writer.rows,
    }
}
