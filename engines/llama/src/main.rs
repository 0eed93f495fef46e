//! Runs a local chat model for Hermes, which starts this program and speaks the plugin protocol to it.

mod caller;
mod chat;
mod convert;
mod disk;
mod native;
mod runtime;
mod service;
mod settings;
mod store;
mod worker;

use std::{fs::File, io, os::fd::AsFd, process::ExitCode, sync::Arc};

use hermes_api::ErrorKind;
use hermes_protocol::Peer;

const NAME: &str = env!("CARGO_PKG_NAME");

fn main() -> ExitCode {
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => {
            let outcome = serve().inspect_err(|error| eprintln!("{NAME}: {error}"));
            native::exit_now(outcome.is_err().into())
        }
        [flag] if flag == "--version" => {
            println!("{NAME} {}", env!("CARGO_PKG_VERSION"));
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!(
                "usage: {NAME} [--version]\nHermes starts this program itself: see docs/local-models.md"
            );
            ExitCode::from(2)
        }
    }
}

/// Returns once the host has hung up.
fn serve() -> io::Result<()> {
    let wire = take_stdout()?;
    native::capture_log();
    // A worker that died alone would leave an engine that answers nothing. The host can restart a dead one.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{NAME}: {panic}");
        native::exit_now(101)
    }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let reason = runtime.block_on(async {
        let engine = Arc::new(service::Engine::default());
        Peer::start(tokio::io::stdin(), tokio::fs::File::from_std(wire), engine).closed().await
    });
    // Shutting it down would wait for standard input, and pull the timers from under the worker.
    std::mem::forget(runtime);
    match reason.kind {
        ErrorKind::Protocol => Err(io::Error::other(format!("the host {reason}"))),
        _ => Ok(()),
    }
}

/// Keeps the real standard output for the protocol. Whatever native code prints goes to standard error.
fn take_stdout() -> io::Result<File> {
    let wire = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(wire.into())
}
