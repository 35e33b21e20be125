//! The overlays: each is a list of lines, some of which can be chosen.

use driftscope_core::network::answer::Question;
use driftscope_core::report::cells;
use driftscope_core::rules::Finding;
use driftscope_core::topology::graph;
use driftscope_engine::workflow::Request;
use driftscope_model::text::{age, clock};
use driftscope_terraform::hcl::Place;

use super::actions::{ACTIONS, KeyAction, Keys};
use super::app::{App, Cursor};
use super::prompt::matcher;
use super::tasks::Scene;
use super::tree::NodeKey;

#[derive(Clone)]
pub enum Choice {
    GoTo(NodeKey),
    Propose(Request),
    RotateFrom(usize, String),
    Ignore(Box<Finding>),
    Reach(Question),
}

/// What a menu shows, if it is to change as answers come in.
#[derive(Clone, PartialEq)]
pub enum LiveMenu {
    Graph(String),
    Who(NodeKey),
    Paths(NodeKey),
}

pub struct Item {
    pub text: String,
    pub role: &'static str,
    pub choice: Option<Choice>,
}

pub struct Menu {
    pub title: String,
    pub items: Vec<Item>,
    pub filter: String,
    /// Among the items that the filter leaves.
    pub cursor: Cursor,
    pub live: Option<LiveMenu>,
}

impl Menu {
    pub fn shown(&self) -> Vec<&Item> {
        let matches = matcher(&self.filter);
        self.items.iter().filter(|it| matches(&it.text)).collect()
    }

    pub fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        let first = self.shown().iter().position(|item| item.choice.is_some());
        self.cursor = Cursor {
            at: first.unwrap_or(0),
            offset: 0,
        };
    }

    /// With the filter and the place of the one that it renews.
    pub fn in_place_of(mut self, old: Self) -> Self {
        self.set_filter(&old.filter);
        if old.items.len() > 1 {
            self.cursor = old.cursor;
        }
        self
    }
}

pub fn line(role: &'static str, text: impl Into<String>) -> Item {
    Item {
        text: text.into(),
        role,
        choice: None,
    }
}

pub fn option(text: impl Into<String>, choice: Choice) -> Item {
    Item {
        choice: Some(choice),
        ..line("text", text)
    }
}

/// `otherwise` is shown when there are no items.
pub fn menu(
    title: impl Into<String>,
    items: impl IntoIterator<Item = Item>,
    otherwise: &str,
) -> Menu {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.is_empty() {
        items.push(line("dim", otherwise));
    }
    let mut menu = Menu {
        title: title.into(),
        items,
        filter: String::new(),
        cursor: Cursor::default(),
        live: None,
    };
    menu.set_filter("");
    menu
}

pub fn page(title: &str, lines: impl IntoIterator<Item = String>) -> Menu {
    menu(title, lines.into_iter().map(|text| line("text", text)), "")
}

pub fn refusal(error: &anyhow::Error) -> Menu {
    page("Refused", format!("{error:#}").lines().map(str::to_owned))
}

/// The selected row's three values, with nothing cut.
pub fn whole(app: &App) -> Menu {
    let row = app.shown_rows().get(app.cursors[1].at).copied();
    let sides = row
        .into_iter()
        .flat_map(|row| ["CONFIG", "STATE", "REALITY"].into_iter().zip(cells(row)));
    let items = sides.flat_map(|(side, text)| {
        let lines: Vec<_> = text
            .lines()
            .map(|it| line("text", format!("  {it}")))
            .collect();
        [line("title", side)].into_iter().chain(lines)
    });
    menu(
        row.map_or("Values".to_owned(), |row| row.label()),
        items,
        "No row is selected.",
    )
}

pub fn help(keys: &Keys) -> Menu {
    let legend = [
        "Resources   ✖ error  ▲ warning  • note  ✔ in sync  + planned",
        "            ? not checked  … being read  * new",
        "Health      ↓ down  ◒ degraded",
        "Timeline    ≠ left drift behind  ▸ a Terraform run",
        "Rows        ≠ differs  + in no state  ◔ waiting  · ignored",
        "            ~ computed value moved  ? not read, or AWS does not tell",
        "Paths       ✔ open  ✖ blocked  ◐ partial  ? unknown",
        "",
    ];
    let mut actions: Vec<_> = ACTIONS.iter().collect();
    actions.sort_by_key(|(action, ..)| action.is_movement());
    let actions = actions.into_iter().map(|(action, _, _, help)| {
        format!(
            "{:20}{help}",
            keys.of(*action).collect::<Vec<_>>().join(" ")
        )
    });
    page("Help", legend.map(str::to_owned).into_iter().chain(actions))
}

pub fn notices(scene: &Scene) -> Menu {
    let gaps = scene
        .analysis
        .incomplete
        .iter()
        .map(|gap| line("error", format!("Not checked: {}: {}", gap.what, gap.why)));
    let notices = scene
        .analysis
        .notices
        .iter()
        .map(|notice| line("warning", notice));
    let unmanaged = scene.analysis.unmanaged.iter().map(|object| {
        line(
            "text",
            format!(
                "Unmanaged: {} {} {}",
                object.type_name,
                object.id,
                object.name.as_deref().unwrap_or("")
            ),
        )
    });
    let identities = scene
        .analysis
        .identities
        .iter()
        .map(|(scope, arn)| line("dim", format!("Read {scope} as {arn}")));
    menu(
        "Notices",
        gaps.chain(notices).chain(unmanaged).chain(identities),
        "Nothing to report.",
    )
}

pub fn graph(address: &str, lines: Option<Vec<graph::Line>>) -> Menu {
    let item = |graph::Line { depth, text, owner }| {
        let label = owner
            .as_ref()
            .map(|(_, address)| format!("{}→ {address}", if text.is_empty() { "" } else { "  " }))
            .unwrap_or_default();
        Item {
            choice: owner.map(Choice::GoTo),
            ..line(
                if depth == 0 { "title" } else { "text" },
                format!("{}{text}{label}", "  ".repeat(depth)),
            )
        }
    };
    let otherwise = if lines.is_none() {
        "Reading AWS…"
    } else {
        "An output holds nothing."
    };
    Menu {
        live: Some(LiveMenu::Graph(address.to_owned())),
        ..menu(
            format!("What holds {address}?"),
            lines.into_iter().flatten().map(item),
            otherwise,
        )
    }
}

pub fn chain(app: &App) -> Menu {
    let links = app
        .entry()
        .into_iter()
        .flat_map(|entry| &entry.chain)
        .enumerate();
    let links = links.map(|(index, link)| {
        line(
            "text",
            format!(
                "{}{link}",
                if index == 0 {
                    String::new()
                } else {
                    format!("{}→ ", "  ".repeat(index - 1))
                }
            ),
        )
    });
    menu(
        "Why is this replaced?",
        links,
        "It is not replaced, as far as the plan or the code tells.",
    )
}

pub fn source(app: &App) -> Menu {
    let found = app
        .scene
        .as_ref()
        .zip(app.entry())
        .and_then(|(scene, entry)| {
            let stack = &scene.session.estate.stacks[entry.stack];
            Some((
                &stack.config,
                app.resource().map_or_else(
                    || stack.config.root.block(&entry.address),
                    |resource| stack.block_of(resource),
                )?,
            ))
        });
    let Some((config, block)) = found else {
        return menu("HCL", [], "It is not in the configuration.");
    };
    let marked: Vec<_> = app
        .findings()
        .iter()
        .filter_map(|finding| {
            let within = |place: &&Place| {
                place.file == block.place.file && block.place.span.contains(&place.span.start)
            };
            let argument = || block.place_of(finding.attributes.first()?.attribute());
            finding.place.as_ref().filter(within).or_else(argument)
        })
        .filter(|place| **place != block.place)
        .map(|place| place.line)
        .collect();
    let numbered = (block.place.line..)
        .zip(config.excerpt(&block.place))
        .map(|(number, text)| {
            let (role, mark) = if marked.contains(&number) {
                ("drift", "≠")
            } else {
                ("text", " ")
            };
            line(
                role,
                format!("{number:4} {mark} {}", text.replace('\t', "  ")),
            )
        });
    menu(block.place.to_string(), numbered, "")
}

pub fn who(app: &App, key: &NodeKey) -> Menu {
    let Some(scene) = &app.scene else {
        return menu("", [], "");
    };
    let entry = scene.tree.find(key).and_then(|node| node.entry);
    let entry = entry.map(|index| &scene.analysis.entries[index]);
    let findings = entry.iter().flat_map(|entry| &entry.findings);
    let blamed = findings.filter_map(|index| scene.analysis.findings[*index].changed_by.as_ref());
    let others = entry.iter().flat_map(|entry| &entry.history);
    let mut events: Vec<_> = blamed
        .map(|it| (it, true))
        .chain(others.map(|it| (it, false)))
        .collect();
    events
        .sort_by_key(|(event, explains)| (std::cmp::Reverse(event.time), &event.action, !explains));
    events.dedup_by_key(|(event, _)| (event.time, &event.action));
    let now = scene.session.now();
    let items = events.into_iter().map(|(event, explains)| {
        let (role, mark) = if explains {
            ("drift", "≠")
        } else {
            ("text", "·")
        };
        let guess = if event.guess { ", a guess" } else { "" };
        let text = format!(
            "{mark} {}  {}  {} ({}{guess}), {}",
            clock(event.time, now),
            event.user,
            event.action,
            event.via,
            age(event.time, now)
        );
        Item {
            role,
            ..option(text, Choice::GoTo(key.clone()))
        }
    });
    let has_failed = scene
        .session
        .estate
        .inventory
        .clone()
        .forget_trail_failures();
    let otherwise = if app.progress.is_some() {
        "Asking CloudTrail…".to_owned()
    } else if has_failed {
        let key = app.settings.keys.first(KeyAction::Notices);
        format!("Who changed things is not known in full; the notices ({key}) say why.")
    } else {
        "CloudTrail shows no change. It lags by some minutes.".to_owned()
    };
    Menu {
        live: Some(LiveMenu::Who(key.clone())),
        ..menu(format!("Who changed {}?", key.1), items, &otherwise)
    }
}

pub fn ignorable(app: &App) -> Menu {
    let open = app
        .findings()
        .into_iter()
        .filter(|finding| finding.ignored.is_none());
    menu(
        "Ignore which finding?",
        open.map(|finding| {
            option(
                format!("{}: {}", finding.rule.code, finding.summary),
                Choice::Ignore(Box::new(finding.clone())),
            )
        }),
        "It has no finding.",
    )
}
