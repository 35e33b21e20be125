//! driftscope: Terraform config, state and live AWS side by side. `docs/architecture.md` maps the crates.

mod cli;
mod debug_log;
mod demo;
mod tui;

use std::process::ExitCode;

/// Parsing and evaluating recurse as deep as their limits allow, and the unoptimised SDK has large frames.
const STACK_SIZE: usize = 64 << 20;

fn main() -> std::io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()?;
    let main = std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(move || {
            let exit = runtime.block_on(cli::run());
            runtime.shutdown_background();
            exit
        });
    Ok(main?.join().unwrap_or(ExitCode::FAILURE))
}
