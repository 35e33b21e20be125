//! Loads stacks, fetches what the core asks for, and carries out fixes. Both front ends work through it.

pub mod backend;
pub mod disk;
mod fetch;
pub mod ignore_file;
mod load;
pub mod runner;
pub mod runs;
mod session;
pub mod storage;
mod terraform_cli;

pub use fetch::ReadProgress;
pub use load::Options;
pub use session::{Session, Site};
