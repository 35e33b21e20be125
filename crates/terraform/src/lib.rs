//! Terraform's side: HCL and its evaluation, state and plans. Files and the environment are passed in.

pub mod document;
mod environment;
pub mod eval;
mod exact;
pub mod forecast;
pub mod graph;
pub mod hcl;
pub mod input;
pub mod login;
mod masking;
mod moves;
pub mod plan;
pub mod provider;
pub mod schema;
pub mod stack;
pub mod state;
pub mod variables;

pub use environment::{AmbientAccess, Environment};
pub use plan::{Action, Plan, PlannedChange};
pub use stack::{Resource, Stack};
pub use state::State;
