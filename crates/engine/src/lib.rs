//! Loads stacks, fetches what the core asks for, and carries out fixes. Both front ends work through it.

mod backend;
pub mod disk;
mod fetch;
mod identity;
pub mod ignore_file;
mod load;
pub mod runner;
mod runs;
mod session;
pub mod storage;
mod terraform_cli;
pub mod workflow;

pub use fetch::ReadProgress;
pub use identity::ChildIdentity;
pub use load::Options;
pub use runs::History;
pub use session::{Session, Site};
pub use workflow::Workflow;
