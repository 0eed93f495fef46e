use std::sync::Arc;

use hermes_api::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Lets a fixed number run and a fixed number wait, first come first served, and refuses the rest.
/// Clones are the same gate.
#[derive(Clone)]
pub struct Gate {
    running: Arc<Semaphore>,
    admitted: Arc<Semaphore>,
    limits: (usize, usize),
}

/// A place among those who run or wait, until it is dropped.
pub struct Ticket {
    running: Arc<Semaphore>,
    _admitted: OwnedSemaphorePermit,
}

impl Gate {
    pub fn new(concurrency: usize, queue: usize) -> Self {
        let (running, admitted) =
            (Semaphore::new(concurrency).into(), Semaphore::new(concurrency + queue).into());
        Self { running, admitted, limits: (concurrency, queue) }
    }

    /// This gate if it has these limits, else a new one.
    pub fn resized(&self, concurrency: usize, queue: usize) -> Self {
        if self.limits == (concurrency, queue) { self.clone() } else { Self::new(concurrency, queue) }
    }

    pub fn admit(&self) -> Result<Ticket> {
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| {
            Error::new(ErrorKind::Busy, "the queue of tasks is full")
                .remedy("try again later, or raise `task.concurrency` or `task.queue`")
        })?;
        Ok(Ticket { running: self.running.clone(), _admitted: admitted })
    }

    /// How many run, and how many wait.
    pub fn load(&self) -> (usize, usize) {
        let (concurrency, queue) = self.limits;
        let running = concurrency - self.running.available_permits();
        (running, (concurrency + queue - self.admitted.available_permits()).saturating_sub(running))
    }
}

impl Ticket {
    /// Waits for room to run, which is held until the result is dropped.
    pub async fn start(&self) -> Result<OwnedSemaphorePermit> {
        self.running.clone().acquire_owned().await.map_err(|_| Error::cancelled())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_runs_one_waits_and_the_third_is_refused() {
        let gate = Gate::new(1, 1);
        let (first, second) = (gate.admit().unwrap(), gate.admit().unwrap());
        assert_eq!(gate.admit().err().unwrap().kind, ErrorKind::Busy);
        let running = first.start().await.unwrap();
        assert_eq!(gate.resized(1, 1).load(), (1, 1));
        assert!(tokio::time::timeout(Duration::from_secs(9), second.start()).await.is_err());
        drop((running, first));
        assert!(second.start().await.is_ok());
        assert!(gate.admit().is_ok());
    }
}
