//! The core on every recording.

mod damage;
mod dependencies;
mod drift;
mod edits;
mod format;
mod mutation;
mod oracle;
mod pins;

use driftscope_core::report::{Colour, Format, Report};
use driftscope_core::snapshot::Snapshot;
use driftscope_core::{Analysis, Estate};

fn open(name: &str) -> Estate {
    Snapshot::parse(&driftscope_testkit::recording(name))
        .unwrap()
        .open_as(name)
}

fn render(estate: &Estate, analysis: &Analysis, format: Format) -> String {
    Report {
        estate,
        analysis,
        show_ignored: true,
        now: estate.read_at,
        here: "".as_ref(),
    }
    .render(format, Colour::Off)
}
