//! Has one stack's provider questioned in the background, and passes on the stack as each batch of answers leaves it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use driftscope_core::resources::{has_reader, knows_secrets_of};
use driftscope_terraform::Stack;
use driftscope_terraform::forecast::{
    Forecast, Forecaster, Launch, Outcome, Package, Plugin, Plugins, Ticket,
};
use driftscope_terraform::stack::Unmasked;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tokio::time::Instant;

use crate::disk::Disk;
use crate::fetch::round_after;

/// All that it takes to question a stack's provider.
pub(crate) struct Brief {
    pub plugins: Arc<dyn Plugins>,
    pub package: Package,
    pub launch: Launch,
    pub stack: Unmasked,
    pub disk: Disk,
}

/// How far the questioning has got.
#[derive(Clone, Default)]
struct Word {
    stack: Option<Arc<Stack>>,
    /// Counts the stacks.
    edition: usize,
    unanswered: usize,
    /// While nothing is under way, how many doubts have been dealt with.
    rests_after: Option<usize>,
}

struct Desk {
    /// Taken when the first computation asks.
    unstarted: Option<(Brief, UnboundedReceiver<String>, watch::Sender<Word>)>,
    doubts: UnboundedSender<String>,
    told: HashSet<String>,
}

/// The questioning outlasts any one computation, which the explorer may abandon. It ends with the last clone.
#[derive(Clone)]
pub(crate) struct Consultation {
    desk: Arc<Mutex<Desk>>,
    word: watch::Receiver<Word>,
    /// As of the last [`news`](Self::news).
    heard: Word,
}

impl Consultation {
    pub fn new(brief: Brief) -> Self {
        let (doubts, inbox) = unbounded_channel();
        let (speaker, word) = watch::channel(Word::default());
        let desk = Desk {
            unstarted: Some((brief, inbox, speaker)),
            doubts,
            told: HashSet::new(),
        };
        Self {
            desk: Arc::new(Mutex::new(desk)),
            word,
            heard: Word::default(),
        }
    }

    /// Starts it if need be. Says whether the stack that was last taken is the provider's last word.
    pub fn ask<'a>(&self, doubted: impl Iterator<Item = &'a String>) -> bool {
        let mut desk = self.desk.lock().unwrap_or_else(PoisonError::into_inner);
        for label in doubted {
            if desk.told.insert(label.clone()) {
                // Nobody listens if the provider could not be opened.
                let _ = desk.doubts.send(label.clone());
            }
        }
        if let Some((brief, inbox, speaker)) = desk.unstarted.take() {
            tokio::spawn(serve(brief, inbox, speaker));
        }
        self.heard.rests_after >= Some(desk.told.len())
    }

    pub fn unanswered(&self) -> usize {
        self.heard.unanswered.max(1)
    }

    /// The stack, if it has moved since this was last called.
    pub fn news(&mut self) -> Option<Stack> {
        let word = self.word.borrow_and_update().clone();
        let is_new = word.edition != self.heard.edition;
        self.heard = word;
        self.heard.stack.as_deref().filter(|_| is_new).cloned()
    }

    /// Waits for a new stack, or for the end of the questions.
    pub async fn stirs(&mut self) {
        let heard = &self.heard;
        let is_news =
            |word: &Word| word.edition != heard.edition || word.rests_after > heard.rests_after;
        let outcome = self.word.wait_for(is_news).await;
        outcome.expect("the questioning of the provider ends only after its last word");
    }
}

fn joined<T>(outcome: Result<T, JoinError>) -> Option<T> {
    match outcome.map_err(JoinError::try_into_panic) {
        Ok(value) => Some(value),
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_cancelled)) => None,
    }
}

async fn masked(stack: Unmasked, disk: Arc<Disk>) -> Option<Arc<Stack>> {
    joined(spawn_blocking(move || Arc::new(Stack::mask(stack, &*disk, knows_secrets_of))).await)
}

async fn serve(brief: Brief, doubts: UnboundedReceiver<String>, speaker: watch::Sender<Word>) {
    let Brief {
        plugins,
        package,
        launch,
        mut stack,
        disk,
    } = brief;
    let disk = Arc::new(disk);
    let opened = plugins.open(&package, launch).await;
    drop(plugins);
    match opened {
        Ok(plugin) => {
            let forecaster = Forecaster::new(stack, disk.clone(), plugin.clone(), has_reader);
            let questioning = Questioning {
                plugin,
                disk,
                doubts,
                doubts_taken: 0,
                asking: JoinSet::new(),
                speaker,
            };
            questioning.run(forecaster).await;
        }
        Err(why) => {
            stack.inputs.forecast = Some(Forecast::absent(why));
            speaker.send_replace(Word {
                stack: masked(stack, disk).await,
                edition: 1,
                unanswered: 0,
                rests_after: Some(usize::MAX),
            });
        }
    }
}

struct Questioning {
    plugin: Arc<dyn Plugin>,
    disk: Arc<Disk>,
    doubts: UnboundedReceiver<String>,
    doubts_taken: usize,
    asking: JoinSet<(Ticket, Result<Outcome, String>)>,
    speaker: watch::Sender<Word>,
}

impl Questioning {
    /// Ends, with `None`, when nobody is left to hear.
    async fn run(mut self, mut forecaster: Forecaster) -> Option<()> {
        loop {
            while let Ok(label) = self.doubts.try_recv() {
                self.take_doubt(&mut forecaster, label);
            }
            let began = Instant::now();
            let advanced = spawn_blocking(move || (forecaster.advance(), forecaster));
            let (moved, questions);
            ((moved, questions), forecaster) = joined(advanced.await)?;
            for (ticket, inquiry) in questions {
                let plugin = self.plugin.clone();
                let ask = async move {
                    (
                        ticket,
                        plugin.ask(&inquiry.settings, &inquiry.question).await,
                    )
                };
                self.asking.spawn(ask);
            }
            let mut stack = None;
            if let Some(moved) = moved {
                stack = masked(moved, self.disk.clone()).await;
            }
            self.speaker.send_modify(|word| {
                word.edition += usize::from(stack.is_some());
                word.stack = stack.or(word.stack.take());
                word.unanswered = self.asking.len();
                word.rests_after = self.asking.is_empty().then_some(self.doubts_taken);
            });
            let next_round = round_after(began);
            self.hear(&mut forecaster).await?;
            while !self.asking.is_empty()
                && let Ok(heard) =
                    tokio::time::timeout_at(next_round, self.hear(&mut forecaster)).await
            {
                heard?;
            }
        }
    }

    fn take_doubt(&mut self, forecaster: &mut Forecaster, label: String) {
        self.doubts_taken += 1;
        forecaster.doubt(label);
    }

    /// Takes in one answer or one doubt.
    async fn hear(&mut self, forecaster: &mut Forecaster) -> Option<()> {
        tokio::select! {
            Some(answer) = self.asking.join_next() => {
                let (ticket, outcome) = joined(answer)?;
                forecaster.record(&ticket, outcome);
            }
            label = self.doubts.recv() => self.take_doubt(forecaster, label?),
        }
        Some(())
    }
}
