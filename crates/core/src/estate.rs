//! The loaded stacks, with what is known of AWS.

use std::sync::Arc;

use driftscope_model::Inventory;
use driftscope_terraform::Stack;
use jiff::Timestamp;

use crate::analysis::Incomplete;
use crate::ignore::Ignores;
use crate::snapshot::Snapshot;

#[derive(Clone)]
pub struct Estate {
    pub stacks: Arc<Vec<Stack>>,
    /// One for each stack.
    pub ignores: Vec<Ignores>,
    /// The stacks that could not be loaded, and why.
    pub broken: Vec<(String, String)>,
    /// The states that `--all` or `--recursive` came across and did not load. No read failed for these.
    pub passed_over: Vec<Incomplete>,
    pub inventory: Inventory,
    pub read_at: Timestamp,
    /// The snapshot that it was opened from.
    pub snapshot: Option<Arc<Snapshot>>,
}
