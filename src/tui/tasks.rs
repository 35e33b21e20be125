//! Background work. Each task reports by message; a newer job replaces an older one, whose late messages are dropped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use driftscope_core::fix::{self, Fix};
use driftscope_core::topology::graph;
use driftscope_core::{Analysis, Estate, ReadOptions, analysis};
use driftscope_engine::runner::{Event, Runner};
use driftscope_engine::runs::Runs;
use driftscope_engine::{Options, ReadProgress, Session};
use driftscope_model::permit::Cancel;
use driftscope_model::{Inventory, Reader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;

use super::tree::Tree;
use super::walk::{Job, Proposal, Request};

/// All that the screen shows of the stacks, as of one moment.
pub struct Scene {
    pub session: Session,
    pub analysis: Analysis,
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
    Proposed(u64, Box<Result<Proposal>>),
    Run(Event),
    /// The runner comes back, with how its job went.
    Ran(Box<Runner>, Result<()>),
}

pub enum Task {
    /// With no session, everything is loaded anew.
    Read {
        generation: u64,
        session: Option<Box<Session>>,
        read_options: ReadOptions,
        without_plan: bool,
    },
    Graph {
        session: Box<Session>,
        stack: usize,
        address: String,
    },
    Propose {
        generation: u64,
        session: Box<Session>,
        read_options: ReadOptions,
        request: Request,
        cancel: Cancel,
    },
    Run(Box<Runner>, Job),
    Wake(Duration),
}

#[derive(Clone)]
pub struct Outbox(UnboundedSender<Message>);

pub struct Tasks {
    pub outbox: Outbox,
    options: Options,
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
    pub fn new(session: Session, analysis: Analysis, progress: ReadProgress) -> Box<Self> {
        Box::new(Self {
            tree: Tree::new(&session, &analysis),
            session,
            analysis,
            progress,
        })
    }
}

impl Tasks {
    pub fn new(options: Options) -> (Self, UnboundedReceiver<Message>) {
        let (sender, inbox) = unbounded_channel();
        (
            Self {
                outbox: Outbox(sender),
                options,
                reading: None,
                waking: None,
            },
            inbox,
        )
    }

    pub fn start(&mut self, task: Task) {
        let (outbox, mut options) = (self.outbox.clone(), self.options.clone());
        match task {
            Task::Read {
                generation,
                session,
                read_options,
                without_plan,
            } => {
                options.plan = options.plan.filter(|_| !without_plan);
                let reading =
                    tokio::spawn(read(outbox, options, generation, session, read_options));
                self.reading
                    .replace(reading.abort_handle())
                    .inspect(AbortHandle::abort);
            }
            Task::Wake(interval) => {
                let waking = tokio::spawn(async move {
                    tokio::time::sleep(interval).await;
                    outbox.send(Message::Tick);
                });
                self.waking
                    .replace(waking.abort_handle())
                    .inspect(AbortHandle::abort);
            }
            Task::Graph {
                mut session,
                stack,
                address,
            } => drop(tokio::spawn(async move {
                let around =
                    |estate: &Estate, inventory: &Inventory, misses: &std::cell::RefCell<_>| {
                        let resource = estate.stacks[stack].resource(&address)?;
                        Some(graph::around(
                            &estate.stacks,
                            stack,
                            resource,
                            Reader {
                                inventory,
                                scope: &resource.scope,
                                misses,
                            },
                        ))
                    };
                let lines = session.settle(around, |_, _, _| {}).await;
                outbox.send(Message::Graph(address, lines.unwrap_or_default()));
            })),
            Task::Propose {
                generation,
                session,
                read_options,
                request,
                cancel,
            } => drop(tokio::spawn(async move {
                outbox.send(Message::Proposed(
                    generation,
                    Box::new(propose(*session, &options, &read_options, request, &cancel).await),
                ));
            })),
            Task::Run(mut runner, job) => drop(tokio::spawn(async move {
                let events = outbox.clone();
                runner.listener = Arc::new(move |event| events.send(Message::Run(event)));
                let outcome = match job {
                    Job::All => runner.run_all().await.map(drop),
                    Job::Step(index) => runner.run(index).await,
                    Job::Skip(index) => runner.skip(index),
                    Job::Verify(index) => runner.verify(index).await,
                    Job::Undo => runner.undo().await,
                };
                outbox.send(Message::Ran(runner, outcome));
            })),
        }
    }
}

async fn read(
    outbox: Outbox,
    options: Options,
    generation: u64,
    session: Option<Box<Session>>,
    read_options: ReadOptions,
) {
    let mut session = match session {
        Some(session) => *session,
        None => match options.load().await {
            Ok(session) => session,
            Err(error) => return outbox.send(Message::LoadFailed(error)),
        },
    };
    let base = session.clone();
    let on_round = |analysis, inventory: &Inventory, progress| {
        outbox.send(Message::Scene(
            generation,
            Scene::new(
                Session {
                    estate: Estate {
                        inventory: inventory.clone(),
                        ..base.estate.clone()
                    },
                    ..base.clone()
                },
                analysis,
                progress,
            ),
        ));
    };
    let analysis = session
        .settle(
            |estate, inventory, misses| analysis::analyse(estate, inventory, misses, &read_options),
            on_round,
        )
        .await;
    outbox.send(Message::Scene(
        generation,
        Scene::new(session, analysis, ReadProgress::default()),
    ));
}

async fn propose(
    mut session: Session,
    options: &Options,
    read_options: &ReadOptions,
    request: Request,
    cancel: &Cancel,
) -> Result<Proposal> {
    // What is on screen may be hours old, and a preview must not be.
    if session.estate.snapshot.is_none() {
        session = options.load().await?;
    }
    let (stack, mut resumed) = (request.stack(), None);
    let fix = match &request {
        Request::Offer { finding, offer, .. } => {
            let plan = |context: &driftscope_core::rules::Context,
                        findings: &[driftscope_core::rules::Finding]| {
                let found = findings
                    .iter()
                    .filter(|found| found.id == *finding)
                    .find_map(|found| {
                        Some((found, found.fixes.iter().find(|fix| fix.id == *offer)?))
                    });
                let (found, offer) = found.context(
                    "the finding has changed since it was read; refresh, and look again",
                )?;
                fix::plan(context, found, &offer.remedy)
            };
            session.plan_fix(stack, read_options, plan).await?
        }
        Request::Rotate { rotation, .. } => {
            session
                .plan_fix(stack, read_options, |context, _| {
                    fix::rotate::plan(context, rotation)
                })
                .await?
        }
        Request::Migrate { restart, .. } => {
            if let Some(site) = session.sites.get(stack).filter(|_| !restart) {
                resumed = Runs::of(
                    &site.directory,
                    &session.estate.stacks[stack].inputs.workspace,
                )?
                .open_migration()?;
            }
            match &resumed {
                Some(journal) => {
                    let steps = journal
                        .entries
                        .iter()
                        .map(|entry| entry.step.clone())
                        .collect();
                    Fix {
                        title: journal.title.clone(),
                        stack,
                        steps,
                        notes: journal.notes.clone(),
                        rehearsed: Inventory::default(),
                    }
                }
                None => {
                    if session.estate.stacks[stack].inputs.plan.is_none()
                        && session.estate.snapshot.is_none()
                    {
                        session = session.with_new_plan(options, stack, cancel).await?;
                    }
                    session
                        .plan_fix(stack, read_options, fix::migrate::plan)
                        .await?
                }
            }
        }
    };
    Ok(Proposal {
        session,
        fix,
        request,
        resumed,
    })
}
