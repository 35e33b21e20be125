//! Compares, diagnoses, plans fixes and writes reports. Pure functions: no file, no environment variable, no network.

pub mod analysis;
pub mod compare;
pub mod doctor;
mod estate;
pub mod fix;
pub mod health;
mod identity;
pub mod ignore;
#[cfg(test)]
mod kit;
pub mod network;
pub mod playback;
pub mod provenance;
pub mod report;
pub mod resources;
pub mod rules;
pub mod situation;
pub mod snapshot;
pub mod timeline;
pub mod topology;
pub mod views;

pub use analysis::{Analysis, ReadOptions};
pub use estate::Estate;
