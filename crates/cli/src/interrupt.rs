//! Ctrl-C, and the signals that ask a program to end.

use hermes_runtime::api::{CancellationToken, Error, ErrorKind, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A write past the file size limit then fails as on a full disk, where by default it ends the program.
pub fn survive_file_size_limit() {
    const SIGXFSZ: i32 = 25;
    let _ = signal(SignalKind::from_raw(SIGXFSZ));
}

pub struct Interrupts {
    ctrl_c: Signal,
    terminate: Signal,
    /// Whether the whole command should end, and not only the turn.
    pub terminated: bool,
}

impl Interrupts {
    pub fn listen() -> Result<Self> {
        let listen = |kind| {
            signal(kind)
                .map_err(|error| Error::new(ErrorKind::Failed, format!("can't take signals: {error}")))
        };
        Ok(Self {
            ctrl_c: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            terminated: false,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.ctrl_c.recv() => {}
            _ = self.terminate.recv() => self.terminated = true,
        }
    }

    /// Lets `work` wind down through `cancel` at the first signal, and drops it at the second.
    pub async fn cancelling<T>(
        &mut self,
        cancel: &CancellationToken,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let signals = async {
            self.next().await;
            cancel.cancel();
            self.next().await;
        };
        tokio::select! {
            outcome = work => outcome,
            () = signals => Err(Error::cancelled()),
        }
    }
}
