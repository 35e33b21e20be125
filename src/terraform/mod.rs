//! Terraform's side: state, plans, HCL, backends and the CLI. It knows nothing of AWS's APIs or of screens.

pub mod backend;
pub mod cli;
pub mod eval;
pub mod graph;
pub mod hcl;
pub mod input;
mod masking;
mod moves;
pub mod plan;
pub mod provider;
pub mod stack;
pub mod state;
pub mod variables;

pub use plan::{Action, Change, Plan};
pub use stack::{Resource, Stack};
pub use state::State;
