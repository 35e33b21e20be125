//! Background work. Each task reports by message; a newer job replaces an older one, whose late messages are dropped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use driftscope_core::network::answer::{Answer, Asking, Question};
use driftscope_core::network::listing::Listed;
use driftscope_core::network::{Blueprint, Owner};
use driftscope_core::report::Report;
use driftscope_core::timeline::Timeline;
use driftscope_core::topology::{graph, with_own_names};
use driftscope_core::{Analysis, Estate, ReadOptions, analysis};
use driftscope_engine::runner::{Event, Runner};
use driftscope_engine::workflow::{Proposal, Request};
use driftscope_engine::{Consulting, ReadProgress, Session, Workflow};
use driftscope_model::permit::Cancel;
use driftscope_model::{Inventory, Reader};
use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::tree::{NodeKey, Tree};
use super::walk::Job;

/// All that the screen shows of the stacks, as of one moment.
pub struct Scene {
    pub session: Session,
    pub analysis: Arc<Analysis>,
    pub tree: Tree,
    pub progress: ReadProgress,
}

pub enum Message {
    Input(crossterm::event::Event),
    Terminated,
    /// Time to read again.
    Tick,
    Redraw,
    Status(String),
    Scene(u64, Box<Scene>),
    LoadFailed(anyhow::Error),
    Graph(String, Vec<graph::Line>),
    Paths(NodeKey, Vec<Listed>),
    /// With the blueprint that it is from.
    Answered(Arc<Blueprint>, Question, Box<Answer>),
    Asked(Result<Question>),
    /// All that has been read so far.
    Timeline(u64, Timeline),
    /// Another environment has loaded, or has failed to.
    Switched(u64, Box<Result<(Workflow, Session)>>),
    Everywhere(Result<Box<Scene>>),
    Proposed(u64, Box<Result<Proposal>>),
    Run(Event),
    /// The runner comes back, with how its job went.
    Ran(Box<Runner>, Result<()>),
}

pub enum Task {
    /// With no session, everything is loaded anew.
    Read {
        generation: u64,
        workflow: Workflow,
        session: Option<Box<Session>>,
        read_options: ReadOptions,
    },
    Graph {
        session: Box<Session>,
        stack: usize,
        address: String,
    },
    Paths {
        session: Box<Session>,
        blueprint: Arc<Blueprint>,
        owner: Owner,
        key: NodeKey,
    },
    Reach {
        session: Box<Session>,
        blueprint: Arc<Blueprint>,
        question: Question,
    },
    Propose {
        generation: u64,
        workflow: Workflow,
        session: Box<Session>,
        read_options: ReadOptions,
        request: Request,
        cancel: Cancel,
    },
    /// Makes a question of what a person has typed.
    Ask {
        session: Box<Session>,
        blueprint: Arc<Blueprint>,
        asking: Asking,
    },
    Timeline {
        generation: u64,
        session: Box<Session>,
        analysis: Arc<Analysis>,
        since: Timestamp,
    },
    Switch(u64, Workflow),
    ReadEverywhere(Workflow),
    Run(Box<Runner>, Job),
    Wake(Duration),
}

#[derive(Clone)]
pub struct Outbox(UnboundedSender<Message>);

pub struct Tasks {
    pub outbox: Outbox,
    tracing: Option<AbortHandle>,
    reading: Option<AbortHandle>,
    waking: Option<AbortHandle>,
}

impl Outbox {
    pub fn send(&self, message: Message) {
        // Nobody listens once the explorer has quit.
        let _ = self.0.send(message);
    }
}

impl Scene {
    /// Gives the ids in a text about that resource their names.
    pub fn with_names(&self, stack: usize, address: &str, text: &str) -> String {
        let estate = &self.session.estate;
        let stack = &estate.stacks[stack];
        let Some(resource) = stack.resource(address) else {
            return text.to_owned();
        };
        let reader = Reader {
            inventory: &estate.inventory,
            scope: &resource.scope,
            misses: &Default::default(),
        };
        with_own_names(&reader, stack, text)
    }

    /// Whether more is to come than who changed things.
    pub fn is_being_read(&self) -> bool {
        self.progress.running > self.progress.asking_who
    }

    pub fn report(&self) -> Report<'_> {
        Report {
            estate: &self.session.estate,
            analysis: &self.analysis,
            show_ignored: false,
            now: self.session.now(),
            here: std::path::Path::new(""),
        }
    }

    pub fn new(session: Session, analysis: Analysis, progress: ReadProgress) -> Box<Self> {
        Box::new(Self {
            tree: Tree::new(&session, &analysis),
            session,
            analysis: Arc::new(analysis),
            progress,
        })
    }
}

impl Tasks {
    pub fn new() -> (Self, UnboundedReceiver<Message>) {
        let (sender, inbox) = unbounded_channel();
        (
            Self {
                outbox: Outbox(sender),
                tracing: None,
                reading: None,
                waking: None,
            },
            inbox,
        )
    }

    pub fn start(&mut self, task: Task) {
        let outbox = self.outbox.clone();
        let slot = match task {
            Task::Read { .. } => &mut self.reading,
            Task::Wake(_) => &mut self.waking,
            Task::Timeline { .. } => &mut self.tracing,
            _ => &mut None,
        };
        replace(slot, async move {
            let answer = task.run(&outbox).await;
            outbox.send(answer);
        });
    }
}

impl Task {
    /// Gives its last message.
    async fn run(self, outbox: &Outbox) -> Message {
        match self {
            Self::Read {
                generation,
                workflow,
                session,
                read_options,
            } => read(outbox, workflow, generation, session, read_options).await,
            Self::Wake(interval) => {
                tokio::time::sleep(interval).await;
                Message::Tick
            }
            Self::Graph {
                session,
                stack,
                address,
            } => draw_graph(*session, stack, address).await,
            Self::Paths {
                mut session,
                blueprint,
                owner,
                key,
            } => {
                let found = session.ask_network(&blueprint, |network, _| network.paths_of(owner));
                Message::Paths(key, found.await)
            }
            Self::Reach {
                mut session,
                blueprint,
                question,
            } => {
                let answer =
                    session.ask_network(&blueprint, |network, _| network.answer(&question));
                let answer = Box::new(answer.await);
                Message::Answered(blueprint, question, answer)
            }
            Self::Ask {
                mut session,
                blueprint,
                asking,
            } => {
                let asked = session.ask_network(&blueprint, |network, stacks| {
                    network.question(stacks, &asking)
                });
                Message::Asked(asked.await)
            }
            Self::Timeline {
                generation,
                mut session,
                analysis,
                since,
            } => {
                let on_round = |so_far| outbox.send(Message::Timeline(generation, so_far));
                Message::Timeline(
                    generation,
                    session.timeline(&analysis, since, on_round).await,
                )
            }
            Self::Switch(generation, workflow) => {
                let loaded = workflow.load().await.map(|session| (workflow, session));
                Message::Switched(generation, Box::new(loaded))
            }
            Self::ReadEverywhere(workflow) => Message::Everywhere(read_at_once(workflow).await),
            Self::Propose {
                generation,
                workflow,
                session,
                read_options,
                request,
                cancel,
            } => {
                let proposal = propose(&workflow, *session, &read_options, request, cancel).await;
                Message::Proposed(generation, Box::new(proposal))
            }
            Self::Run(runner, job) => run(outbox, runner, job).await,
        }
    }
}

/// Starts the work in place of the one that the slot holds.
fn replace(slot: &mut Option<AbortHandle>, work: impl Future<Output = ()> + Send + 'static) {
    if let Some(older) = slot.replace(tokio::spawn(work).abort_handle()) {
        older.abort();
    }
}

async fn read_at_once(workflow: Workflow) -> Result<Box<Scene>> {
    let mut session = workflow.load().await?;
    let analysis = session.analyse(&ReadOptions::default()).await;
    Ok(Scene::new(session, analysis, ReadProgress::default()))
}

async fn draw_graph(mut session: Session, stack: usize, address: String) -> Message {
    let around = |estate: &Estate, inventory: &Inventory, misses: &std::cell::RefCell<_>| {
        let resource = estate.stacks[stack].resource(&address)?;
        let reader = Reader {
            inventory,
            scope: &resource.scope,
            misses,
        };
        Some(graph::around(&estate.stacks, stack, resource, reader))
    };
    let lines = session
        .settle(Consulting::Nobody, around, |_, _, _| {})
        .await;
    Message::Graph(address, lines.unwrap_or_default())
}

async fn run(outbox: &Outbox, mut runner: Box<Runner>, job: Job) -> Message {
    let events = outbox.clone();
    runner.listener = Arc::new(move |event| events.send(Message::Run(event)));
    let outcome = match job {
        Job::All => runner.run_all().await.map(drop),
        Job::Step(index) => runner.run(index).await,
        Job::Skip(index) => runner.skip(index),
        Job::Verify(index) => runner.verify(index).await,
        Job::Undo => runner.undo().await,
    };
    Message::Ran(runner, outcome)
}

async fn read(
    outbox: &Outbox,
    workflow: Workflow,
    generation: u64,
    session: Option<Box<Session>>,
    read_options: ReadOptions,
) -> Message {
    let mut session = match session {
        Some(session) => *session,
        None => match workflow.load().await {
            Ok(session) => session,
            Err(error) => return Message::LoadFailed(error),
        },
    };
    let base = session.clone();
    let on_round = |analysis, estate: &Estate, progress| {
        outbox.send(Message::Scene(
            generation,
            Scene::new(
                Session {
                    estate: estate.clone(),
                    ..base.clone()
                },
                analysis,
                progress,
            ),
        ));
    };
    let analysis = session
        .settle(
            Consulting::Everyone,
            |estate, inventory, misses| analysis::analyse(estate, inventory, misses, &read_options),
            on_round,
        )
        .await;
    Message::Scene(
        generation,
        Scene::new(session, analysis, ReadProgress::default()),
    )
}

async fn propose(
    workflow: &Workflow,
    mut session: Session,
    read_options: &ReadOptions,
    request: Request,
    cancel: Cancel,
) -> Result<Proposal> {
    // What is on screen may be hours old, and a preview must not be.
    if session.estate.snapshot.is_none() {
        session = workflow.load().await?;
    }
    workflow
        .propose(session, request, read_options, || Ok(cancel))
        .await
}
