//! The one table of actions. It feeds dispatch, the footer, the help and the `[keys]` of the config file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

macro_rules! actions {
    ($($action:ident $name:literal [$($key:literal),*] $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum KeyAction { $($action),* }

        /// Each action with its name in the config file, its default keys and its help.
        pub const ACTIONS: &[(KeyAction, &str, &[&str], &str)] = &[$((KeyAction::$action, $name, &[$($key),*], $help)),*];
    };
}

actions! {
    Down "down" ["j", "down"] "move down";
    Up "up" ["k", "up"] "move up";
    PageDown "page-down" ["ctrl-d", "pagedown"] "half a page down";
    PageUp "page-up" ["ctrl-u", "pageup"] "half a page up";
    ScreenDown "screen-down" ["ctrl-f"] "a page down";
    ScreenUp "screen-up" ["ctrl-b"] "a page up";
    Top "top" ["home"] "go to the top";
    Bottom "bottom" ["G", "end"] "go to the bottom";
    NextPane "next-pane" ["l", "tab", "right"] "next pane";
    PreviousPane "previous-pane" ["h", "shift-tab", "left"] "previous pane";
    Situation "situation" ["S", "0"] "what is down, what is cut, and is it safe to apply?";
    Findings "findings" ["F"] "every finding, in one list";
    Timeline "timeline" ["t"] "every change to the stacks, and who made it";
    Plan "plan" ["P"] "what the next apply does";
    Compare "compare" ["V"] "this resource in every environment";
    NextView "next-view" ["]"] "next screen";
    PreviousView "previous-view" ["["] "previous screen";
    Command "command" [":"] "any action, resource or environment, by name";
    Tree "tree" ["1"] "go to the resources";
    Panes "panes" ["2"] "go to the three panes";
    Why "why" ["3"] "go to the explanation";
    Open "open" ["enter"] "open, reading the costly attributes too; or choose";
    Back "back" ["esc"] "go back, or clear the filter";
    Fold "fold" ["space", "z"] "fold a module, a Terraform run or the rows in sync; mark a finding";
    FoldAll "fold-all" ["-"] "fold every module, or every run";
    UnfoldAll "unfold-all" ["="] "unfold them all";
    Whole "whole" ["X"] "open the row's values in full";
    Mark "mark" ["x"] "mark a finding, to fix several as one run";
    Sort "sort" ["O"] "order the findings by severity or by time";
    Zoom "zoom" ["+"] "zoom the pane";
    Filter "filter" ["/"] "find by address, id, ARN, IP address, DNS name, port, person or code";
    NextFinding "next-finding" ["n"] "next resource with a finding, or that ails";
    PreviousFinding "previous-finding" ["N"] "previous one";
    DriftOnly "drift-only" ["d"] "show only what has drifted or ails";
    Fix "fix" ["f"] "offer fixes; nothing happens before a preview and a yes";
    Migrate "migrate" ["m"] "walk from this plan to an empty one";
    Graph "graph" ["g"] "what holds this?";
    Paths "paths" ["p"] "whom can this reach, and who can reach it?";
    Chain "chain" ["c"] "why is this replaced?";
    Who "who" ["w"] "who changed this resource";
    Source "source" ["v"] "view the HCL";
    Edit "edit" ["e"] "open the HCL in $EDITOR";
    Copy "copy" ["y"] "copy the address, value or command";
    Link "link" ["o"] "show and copy the AWS console link";
    Ignore "ignore" ["i"] "add the finding to the ignore file";
    ShowIgnored "show-ignored" ["I"] "show ignored findings";
    Notices "notices" ["!"] "notices, and what could not be read";
    Refresh "refresh" ["R", "ctrl-r", "r"] "read state and AWS again";
    HandOver "hand-over" ["H"] "copy the incident as Markdown";
    RunAll "run-all" ["a"] "in a walkthrough: run all remaining steps";
    Skip "skip" ["s"] "in a walkthrough: skip the step";
    ByHand "by-hand" ["b"] "in a walkthrough: verify a step that was done by hand";
    Undo "undo" ["u"] "in a fix: undo the run";
    Cover "cover" ["C"] "in a rotation: first add the rules that keep every flow";
    EditToo "edit-too" ["E"] "in a rotation: point the HCL at the new group too";
    Suspend "suspend" ["ctrl-z"] "suspend";
    Help "help" ["?"] "help";
    Quit "quit" ["q", "ctrl-c"] "quit";
}

impl KeyAction {
    /// Everyone knows these, so lists of actions have them last.
    pub fn is_movement(self) -> bool {
        use KeyAction::*;
        matches!(
            self,
            Down | Up | PageDown | PageUp | ScreenDown | ScreenUp | Top | Bottom
        )
    }
}

/// The default keys that an earlier release left free. A config file that binds one keeps it.
const YIELDING: &[&str] = &[
    "p", "r", "x", "F", "H", "O", "P", "S", "V", "X", "0", ":", "-", "=", "[", "]", "ctrl-f",
    "ctrl-b",
];

type Chord = (KeyCode, bool, bool);

pub struct Keys(Vec<(Chord, String, KeyAction)>);

fn chord(text: &str) -> Option<Chord> {
    let (control, text) = text
        .strip_prefix("ctrl-")
        .map_or((false, text), |rest| (true, rest));
    let (alt, text) = text
        .strip_prefix("alt-")
        .map_or((false, text), |rest| (true, rest));
    let code = match text {
        "enter" => KeyCode::Enter,
        "esc" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "shift-tab" => KeyCode::BackTab,
        "space" => KeyCode::Char(' '),
        "backspace" => KeyCode::Backspace,
        "up" => KeyCode::Up,
        "down" => KeyCode::Down,
        "left" => KeyCode::Left,
        "right" => KeyCode::Right,
        "home" => KeyCode::Home,
        "end" => KeyCode::End,
        "pageup" => KeyCode::PageUp,
        "pagedown" => KeyCode::PageDown,
        _ => text
            .parse()
            .ok()
            .map(KeyCode::Char)
            .or_else(|| Some(KeyCode::F(text.strip_prefix('f')?.parse().ok()?)))?,
    };
    Some((code, control, alt))
}

impl Keys {
    /// An action that the user binds loses its default keys.
    pub fn new(own: &BTreeMap<String, Vec<String>>) -> Result<Self> {
        if let Some(unknown) = own
            .keys()
            .find(|name| ACTIONS.iter().all(|(_, known, ..)| known != name))
        {
            bail!(
                "there is no action {unknown}; choose from {}",
                ACTIONS
                    .iter()
                    .map(|(_, name, ..)| *name)
                    .collect::<Vec<_>>()
                    .join(", ")
            );
        }
        let mut keys = Self(Vec::new());
        for (action, name, defaults, _) in ACTIONS {
            for key in own
                .get(*name)
                .cloned()
                .unwrap_or_else(|| defaults.iter().map(|key| (*key).to_owned()).collect())
            {
                let chord = chord(&key).with_context(|| {
                    format!("{key} is not a key; write such as x, ctrl-x, enter or f5")
                })?;
                let is_taken = own
                    .values()
                    .flatten()
                    .any(|bound| self::chord(bound) == Some(chord));
                if is_taken && !own.contains_key(*name) && YIELDING.contains(&key.as_str()) {
                    continue;
                }
                if let Some((_, other, ..)) = ACTIONS.iter().find(|(other, ..)| {
                    keys.0
                        .iter()
                        .any(|(taken, _, owner)| *taken == chord && owner == other)
                }) {
                    bail!("{key} is bound to both {other} and {name}");
                }
                keys.0.push((chord, key, *action));
            }
        }
        Ok(keys)
    }

    pub fn action(&self, key: KeyEvent) -> Option<KeyAction> {
        let pressed = (
            key.code,
            key.modifiers.contains(KeyModifiers::CONTROL),
            key.modifiers.contains(KeyModifiers::ALT),
        );
        self.0
            .iter()
            .find(|(chord, ..)| *chord == pressed)
            .map(|(.., action)| *action)
    }

    pub fn of(&self, action: KeyAction) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(.., bound)| *bound == action)
            .map(|(_, name, _)| name.as_str())
    }

    pub fn first(&self, action: KeyAction) -> &str {
        self.of(action).next().unwrap_or("(unbound)")
    }
}
