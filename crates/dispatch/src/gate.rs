use hermes_api::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Lets a fixed number run and a fixed number wait, first come first served, and refuses the rest.
pub struct Gate {
    running: Semaphore,
    admitted: Semaphore,
}

/// A place among those who run or wait, until it is dropped.
pub struct Ticket<'a> {
    gate: &'a Gate,
    _admitted: SemaphorePermit<'a>,
}

impl Gate {
    pub fn new(concurrency: usize, queue: usize) -> Self {
        Self { running: Semaphore::new(concurrency), admitted: Semaphore::new(concurrency + queue) }
    }

    pub fn admit(&self) -> Result<Ticket<'_>> {
        let admitted = self.admitted.try_acquire().map_err(|_| {
            Error::new(ErrorKind::Busy, "the queue of tasks is full")
                .remedy("try again later, or raise `task.concurrency` or `task.queue`")
        })?;
        Ok(Ticket { gate: self, _admitted: admitted })
    }
}

impl<'a> Ticket<'a> {
    /// Waits for room to run, which is held until the result is dropped.
    pub async fn start(&self) -> Result<SemaphorePermit<'a>> {
        self.gate.running.acquire().await.map_err(|_| Error::cancelled())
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
        assert!(tokio::time::timeout(Duration::from_secs(9), second.start()).await.is_err());
        drop((running, first));
        assert!(second.start().await.is_ok());
        assert!(gate.admit().is_ok());
    }
}
