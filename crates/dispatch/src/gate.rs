use std::sync::Arc;

use hermes_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// Lets a number run and a number wait, first come first served, and refuses the rest. Clones are the same gate.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

struct Shared {
    room: Semaphore,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    concurrency: usize,
    queue: usize,
    admitted: usize,
    running: usize,
    /// Places that were in use when the limit was lowered, and are not handed on.
    owed: usize,
}

/// A place among those who run or wait, until it is dropped.
pub struct Ticket {
    gate: Gate,
    is_running: bool,
}

impl Gate {
    pub fn new(concurrency: usize, queue: usize) -> Self {
        let gate = Self(Arc::new(Shared { room: Semaphore::new(0), counts: Mutex::default() }));
        gate.resize(concurrency, queue);
        gate
    }

    /// Those who are in count against the new limits, and stay in.
    pub fn resize(&self, concurrency: usize, queue: usize) {
        let mut counts = self.0.counts.lock();
        let places = counts.concurrency + counts.owed;
        self.0.room.add_permits(concurrency.saturating_sub(places));
        let excess = places.saturating_sub(concurrency);
        (counts.concurrency, counts.queue, counts.owed) =
            (concurrency, queue, excess - self.0.room.forget_permits(excess));
    }

    pub fn admit(&self) -> Result<Ticket> {
        let mut counts = self.0.counts.lock();
        if counts.admitted >= counts.concurrency + counts.queue {
            return Err(Error::new(ErrorKind::Busy, "the queue of tasks is full")
                .remedy("try again later, or raise `task.concurrency` or `task.queue`"));
        }
        counts.admitted += 1;
        Ok(Ticket { gate: self.clone(), is_running: false })
    }

    /// For work that was accepted earlier, and can't be refused now.
    pub fn enter(&self) -> Ticket {
        self.0.counts.lock().admitted += 1;
        Ticket { gate: self.clone(), is_running: false }
    }

    /// How many run, and how many wait.
    pub fn load(&self) -> (usize, usize) {
        let counts = self.0.counts.lock();
        (counts.running, counts.admitted - counts.running)
    }
}

impl Ticket {
    /// Waits for room to run.
    pub async fn start(mut self) -> Result<Self> {
        self.gate.0.room.acquire().await.map_err(|_| Error::cancelled())?.forget();
        self.gate.0.counts.lock().running += 1;
        self.is_running = true;
        Ok(self)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut counts = self.gate.0.counts.lock();
        counts.admitted -= 1;
        if self.is_running {
            counts.running -= 1;
            match counts.owed.checked_sub(1) {
                Some(owed) => counts.owed = owed,
                None => self.gate.0.room.add_permits(1),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    async fn has_to_wait(starting: impl Future) -> bool {
        tokio::time::timeout(Duration::from_secs(9), starting).await.is_err()
    }

    #[tokio::test(start_paused = true)]
    async fn one_runs_one_waits_and_the_third_is_refused() {
        let gate = Gate::new(1, 1);
        let (first, second) = (gate.admit().unwrap(), gate.admit().unwrap());
        assert_eq!(gate.admit().err().unwrap().kind, ErrorKind::Busy);
        let (running, mut second) = (first.start().await.unwrap(), Box::pin(second.start()));
        assert!(has_to_wait(&mut second).await);
        assert_eq!(gate.load(), (1, 1));
        drop(running);
        assert!(second.await.is_ok());
        assert!(gate.admit().is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_run_count_against_a_new_limit() {
        let gate = Gate::new(2, 9);
        let (first, second) = (gate.admit().unwrap().start().await, gate.admit().unwrap().start().await);
        let mut third = Box::pin(gate.admit().unwrap().start());
        gate.resize(1, 9);
        drop(first);
        assert!(has_to_wait(&mut third).await);
        gate.resize(2, 0);
        let third = third.await;
        assert!(gate.admit().is_err());
        drop((second, third));
        assert_eq!(gate.load(), (0, 0));
    }
}
