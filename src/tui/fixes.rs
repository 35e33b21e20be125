//! The menu of fixes.

use driftscope_core::fix::rotate;
use driftscope_core::rules::{Finding, InMigration};
use driftscope_core::situation::Situation;
use driftscope_engine::workflow::Request;
use driftscope_model::permit::Mode;
use driftscope_model::text::count;
use driftscope_model::{Kind, Value};

use super::app::App;
use super::menus::{Choice, Item, Menu, line, menu, option};
use super::views::{View, as_one_run};

/// Whether the walkthrough may have a way round it, even where no plan is loaded or the plan shows nothing.
fn has_route(finding: &Finding) -> bool {
    matches!(
        finding.rule.in_migration,
        InMigration::MovesHolder | InMigration::BlocksUnlessRouted
    )
}

/// The walkthrough, and a group's rotations.
fn beyond_findings(app: &App) -> Vec<Item> {
    let mut items = Vec::new();
    if let Some(((scene, entry), resource)) =
        app.scene.as_ref().zip(app.entry()).zip(app.resource())
    {
        if resource.action().writes() && !app.findings().is_empty()
            || app.findings().iter().any(|finding| has_route(finding))
        {
            items.push(option(
                "Walk through the whole plan, with no downtime",
                Choice::Propose(Request::Migrate {
                    stack: entry.stack,
                    restart: false,
                }),
            ));
        }
        if resource.type_name().ends_with("security_group") && resource.stored.is_some() {
            let groups = scene
                .session
                .estate
                .inventory
                .table(&resource.scope, Kind::Group)
                .into_iter()
                .flat_map(|table| table.items.values());
            let is_sibling = |group: &&Value| {
                group["vpc_id"] == resource.state()["vpc_id"]
                    && group["id"].text() != resource.id()
                    && group["name"].text() != "default"
            };
            let mut siblings: Vec<_> = groups.filter(is_sibling).collect();
            siblings.sort_by_key(|group| group["name"].text());
            items.push(line("title", "Rotate every holder of this group"));
            items.extend(siblings.into_iter().map(|group| {
                let rotation = rotate::Rotation {
                    from: resource.label.clone(),
                    to: group["id"].to_string(),
                    ..Default::default()
                };
                option(
                    format!("  to {} ({})", group["name"], group["id"]),
                    Choice::Propose(Request::Rotate {
                        stack: entry.stack,
                        rotation,
                    }),
                )
            }));
            items.push(option(
                "  to another group…",
                Choice::RotateFrom(entry.stack, resource.label.clone()),
            ));
        }
    }
    items
}

pub fn fixes(app: &App) -> Menu {
    let mut items = Vec::new();
    let scene = app
        .scene
        .as_ref()
        .filter(|_| app.views.current == View::Situation);
    let situation = scene.map(|it| Situation::of(&it.session.estate, &it.analysis));
    let address = app.entry().map(|entry| (entry.stack, &entry.address));
    let ailments = situation.iter().flat_map(|it| &it.ailments);
    let own = ailments.filter(|it| Some((it.entry.stack, &it.entry.address)) == address);
    let of_parts = own.flat_map(|it| it.suspects.iter().copied());
    let of_parts = of_parts.filter(|it| Some((it.stack, &it.address)) != address);
    let findings: Vec<_> = app.findings().into_iter().chain(of_parts).collect();
    for finding in findings.iter().filter(|it| !it.fixes.is_empty()) {
        items.push(line(
            finding.severity.name(),
            format!("{} {}", finding.severity.symbol(), finding.summary),
        ));
        let request = |offer: &String| {
            Choice::Propose(Request::Offer {
                stack: finding.stack,
                finding: finding.id.clone(),
                offer: offer.clone(),
            })
        };
        items.extend(
            finding
                .fixes
                .iter()
                .map(|offer| option(format!("  {}", offer.title), request(&offer.id))),
        );
    }
    items.extend(beyond_findings(app));
    let all = situation
        .as_ref()
        .map(Situation::ways_back)
        .unwrap_or_default();
    if let (2.., Ok(request)) = (all.len(), as_one_run(&all)) {
        items.push(line("title", "All that is down or cut"));
        let title = format!("  Put {} back, as one run", count(all.len(), "change"));
        items.push(option(title, Choice::Propose(request)));
    }
    menu(
        if matches!(app.mode, Mode::ReadOnly(_)) {
            "Fixes (read-only: previews only)"
        } else {
            "Fixes"
        },
        items,
        if findings.is_empty() {
            "It has no finding, so there is nothing to put back."
        } else {
            "No safe fix is known. The explanation says what to do."
        },
    )
}
