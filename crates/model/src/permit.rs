//! The right to write, and the request to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Every write to AWS, state or configuration takes one of these. Only [`Mode::permit`] makes one.
#[derive(Debug)]
pub struct WritePermit(());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    ReadWrite,
    ReadOnly(&'static str),
    /// Fixes are played on a copy of a recording.
    Demo,
}

impl Mode {
    pub fn permit(self) -> anyhow::Result<WritePermit> {
        match self {
            Self::ReadWrite => Ok(WritePermit(())),
            Self::ReadOnly(why) => {
                anyhow::bail!("refused: driftscope is read-only because of {why}")
            }
            Self::Demo => anyhow::bail!("refused: the demo changes nothing"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cancel(pub Arc<AtomicBool>);

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
