//! Going to another environment, and holding one resource against the others.

use anyhow::{Result, ensure};
use driftscope_engine::environments::{NAME, names_production};
use driftscope_engine::{Options, Selection, Session, Workflow};
use driftscope_model::permit::Mode;

use super::app::{App, Effect};
use super::menus;
use super::tasks::{Scene, Task};
use super::views::View;
use crate::demo;

impl App {
    /// Whether the selected stack is, or with no selection any.
    pub fn is_production(&self) -> bool {
        let selected = self.node().map(|node| node.key.0);
        let stacks = self
            .scene
            .iter()
            .flat_map(|it| it.session.estate.stacks.iter());
        let mut stacks = stacks
            .enumerate()
            .filter(|(at, _)| selected.is_none_or(|it| it == *at));
        stacks.any(|(_, stack)| {
            let name = &stack.inputs.name;
            let declared = self.environments.get(name).copied();
            declared.unwrap_or_else(|| names_production(name))
        })
    }

    fn options_for(&self, selection: Selection) -> Result<Options> {
        ensure!(
            !self.environments.is_empty(),
            "no {NAME} names any environment here; `driftscope init` writes one"
        );
        self.workflow.options().selecting(selection)
    }

    pub fn switch(&mut self, name: &str) -> Result<()> {
        let address = self.node().map(|node| node.key.1.clone());
        if let Some(scene) = self
            .scene
            .as_deref()
            .filter(|it| it.session.estate.stacks.len() > 1)
            && let Some(stack) = scene
                .session
                .estate
                .stacks
                .iter()
                .position(|it| it.inputs.name == name)
        {
            let same = (stack, address.unwrap_or_default());
            let key = scene
                .tree
                .find(&same)
                .map_or((stack, format!("{name}.")), |_| same);
            self.go_to(key);
            return Ok(());
        }
        let workflow = Workflow::new(self.options_for(Selection::Named(name.to_owned()))?);
        self.close_menu();
        self.menu = Some(menus::page("Environment", [format!("Loading {name}…")]));
        self.effects
            .push(Effect::Task(Task::Switch(self.proposing, workflow)));
        Ok(())
    }

    /// Until the other one has loaded, this one stays as it is.
    pub fn switched(&mut self, loaded: Result<(Workflow, Session)>) {
        match loaded {
            Ok((workflow, session)) => {
                (self.workflow, self.mode) = (workflow, session.mode);
                self.start_over(session);
            }
            Err(error) => self.menu = Some(menus::refusal(&error)),
        }
    }

    pub fn switch_demo(&mut self, name: &str) -> Result<()> {
        self.start_over(demo::open(name)?);
        (self.views, self.pinned) = Default::default();
        self.filter.clear();
        Ok(())
    }

    /// Keeps the screen and the address, and nothing that was read.
    fn start_over(&mut self, session: Session) {
        let alone = |(_, address): &(usize, String)| (0, address.clone());
        self.pinned = self.node().map(|node| alone(&node.key));
        self.views.compared = self.views.compared.as_ref().map(alone);
        self.views.marked.clear();
        self.fresh.clear();
        self.history.forget();
        self.visible.clear();
        (self.scene, self.menu, self.reach) = (None, None, None);
        self.read(Some(session));
    }

    pub fn compare(&mut self) {
        let Some(key) = self
            .entry()
            .map(|entry| (entry.stack, entry.address.clone()))
        else {
            return self.say("Select a resource first.");
        };
        let has_several = self
            .scene
            .as_ref()
            .is_some_and(|it| it.session.estate.stacks.len() > 1);
        if !has_several
            && self.everywhere.is_none()
            && let Err(error) = self.read_all_environments()
        {
            return self.say(format!("{error:#}"));
        }
        self.views.compared = Some(key);
        self.open(View::Compare);
    }

    pub fn compare_anew(&mut self) {
        if self.everywhere.take().is_some() {
            self.compare();
        }
        self.refresh();
    }

    fn read_all_environments(&mut self) -> Result<()> {
        let options = Options {
            mode: Mode::ReadOnly("the comparison"),
            ..self.options_for(Selection::All)?
        };
        self.effects
            .push(Effect::Task(Task::ReadEverywhere(Workflow::new(options))));
        Ok(())
    }

    pub fn read_everywhere(&mut self, scene: Result<Box<Scene>>) {
        match scene {
            Ok(scene) => self.everywhere = Some(scene),
            Err(error) => {
                self.say(format!("{error:#}"));
                if self.views.current == View::Compare {
                    self.go_back();
                }
            }
        }
        self.rebuild_board();
    }
}
