//! The real binary, against AWS replies that were recorded from the lab and are replayed through the real SDK.

mod audit;
mod commands;
mod doctor;
mod environments;
mod filters;
mod input;
mod limits;
mod logins;
mod readers;
mod scripted;
mod stage;
mod terminal;
