//! Loads stacks, fetches what the core asks for, and carries out fixes. Both front ends work through it.

mod backend;
mod backend_config;
mod consultation;
pub mod disk;
pub mod environments;
mod fetch;
mod identity;
pub mod ignore_file;
mod inquiry;
mod launcher;
mod load;
pub mod runner;
mod runs;
mod session;
pub mod storage;
mod terraform_arguments;
mod terraform_cli;
mod terragrunt;
pub mod workflow;

pub use fetch::ReadProgress;
pub use identity::ChildIdentity;
pub use inquiry::Consulting;
pub use load::{Options, ProviderUse, Selection};
pub use runs::History;
pub use session::{Session, Site};
pub use workflow::Workflow;
