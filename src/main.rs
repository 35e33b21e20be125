//! driftscope: Terraform config, state and live AWS side by side. `docs/architecture.md` maps the crates.

mod cli;
mod debug_log;
mod demo;
mod tui;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit};

/// Parsing and evaluating recurse as deep as their limits allow, and the unoptimised SDK has large frames.
const STACK_SIZE: usize = 64 << 20;
/// For the program, its threads' stacks and a small stack of resources.
const LEAST_ADDRESS_SPACE: u64 = 480 << 20;
const NO_THREADS: &str =
    "cannot start its threads; raise the limits on memory and processes (`ulimit -a`)";

fn main() -> ExitCode {
    start().unwrap_or_else(|error| {
        eprintln!("driftscope: {error:#}");
        ExitCode::FAILURE
    })
}

fn start() -> Result<ExitCode> {
    let allowed = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
    ensure!(
        allowed >= LEAST_ADDRESS_SPACE,
        "it needs {} MiB of address space, and the limit here is {} MiB; raise it with `ulimit -v`",
        LEAST_ADDRESS_SPACE >> 20,
        allowed >> 20
    );
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()
        .context(NO_THREADS)?;
    let main = std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(move || {
            let exit = runtime.block_on(cli::run());
            runtime.shutdown_background();
            exit
        });
    Ok(main
        .context(NO_THREADS)?
        .join()
        .unwrap_or(ExitCode::FAILURE))
}
