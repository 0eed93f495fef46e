//! The `hermes` command. It turns arguments into calls on `hermes_runtime`, and results into text.

mod arguments;
mod clips;
mod commands;
mod interrupt;
mod link;
mod listening;
mod log;
mod output;
mod partner;
mod printer;
mod questions;
mod remote;
mod templates;

use std::process::ExitCode;

use clap::Parser;
use hermes_runtime::api::{Error, ErrorKind};
use tokio::runtime::Builder;

use crate::{
    arguments::{Arguments, Command},
    output::note,
};

/// How a command ended, as its exit status.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// The call or the config is wrong.
    Misuse = 2,
}

impl Exit {
    fn of(error: &Error) -> Self {
        if matches!(error.kind, ErrorKind::Config | ErrorKind::Input | ErrorKind::UnsupportedFormat) {
            Self::Misuse
        } else {
            Self::Failed
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut threads = match arguments.command {
        Some(Command::Serve { .. }) => {
            hermes_platform::heap::keep_lean();
            serving_threads()
        }
        // One thread is enough for any other command, and starts sooner.
        _ => Builder::new_current_thread(),
    };
    let outcome = match threads.enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(commands::run(arguments));
            // A thread that waits for the keyboard or a name server must not keep the command alive.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Error::new(ErrorKind::Failed, format!("can't start: {error}"))),
    };
    let exit = outcome.unwrap_or_else(|error| {
        note!("error: {error}");
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

/// One core is left to the database's thread and the plugins. Threads that outnumber the free cores spend
/// their time waking each other.
fn serving_threads() -> Builder {
    let mut threads = Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        threads
            .worker_threads(std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1)));
    }
    threads
}
