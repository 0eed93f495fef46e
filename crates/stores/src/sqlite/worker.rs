//! The thread that owns the connection. It takes calls in order, and commits waiting writes together.

use std::{
    path::{Path, PathBuf},
    thread::{self, Thread},
};

use hermes_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{
    mpsc::{self, error::TryRecvError},
    oneshot,
};

use super::{
    database::Database,
    fault::{Fault, Outcome},
    flusher::Flusher,
};

const MAX_WAITING: usize = 65_536;
const MAX_BATCH: usize = 256;

pub struct Worker {
    path: PathBuf,
    /// Empty until the first call. The thread ends when this is dropped and the queue is done.
    queue: Mutex<Option<Queue>>,
}

/// The bell is dropped last, so that the thread wakes to find the queue closed.
#[derive(Clone)]
struct Queue {
    jobs: mpsc::Sender<Job>,
    bell: Bell,
}

/// Wakes the thread when it is dropped. A job alone doesn't.
#[derive(Clone)]
struct Bell(Thread);

impl Drop for Bell {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

enum Job {
    Write(Box<dyn Write>),
    Other(Box<dyn FnOnce(&mut Owner) + Send>),
}

/// A write may be applied more than once, but is committed at most once.
trait Write: Send {
    fn apply(&mut self, connection: &Connection) -> Outcome<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<F, T> {
    change: F,
    value: T,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: Fn(&Connection) -> Outcome<T> + Send, T: Send> Write for Pending<F, T> {
    fn apply(&mut self, connection: &Connection) -> Outcome<()> {
        self.value = (self.change)(connection)?;
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let _ = self.reply.send(committed.and(Ok(self.value)));
    }
}

impl Worker {
    pub fn new(path: PathBuf) -> Self {
        Self { path, queue: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the default if nothing has been stored yet.
    pub async fn read<T: Default + Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.run(|owner| owner.existing()?.map_or(Ok(T::default()), |database| database.read(read))).await
    }

    /// Applies all of `change` or none, even if the caller stops waiting.
    pub async fn write<T: Default + Send + 'static>(
        &self,
        change: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let bell = self.send(Job::Write(Box::new(Pending { change, value: T::default(), reply })))?;
        // Every task that can run now gets its turn first, so that their writes share one commit.
        tokio::task::yield_now().await;
        drop(bell);
        answer.await.map_err(|_| self.stopped())?
    }

    /// A write to what is already stored: with no file, it creates none and gives the default.
    pub async fn amend<T: Default + Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.run(|owner| {
            let Some(database) = owner.existing()? else { return Ok(T::default()) };
            database.begin_writing()?;
            database.finish(change(&database.connection))
        })
        .await
    }

    pub async fn close(&self) {
        let Some(queue) = self.queue.lock().clone() else { return };
        let (reply, closed) = oneshot::channel();
        let close = Job::Other(Box::new(|owner| {
            owner.database = None;
            let _ = reply.send(());
        }));
        let _ = queue.jobs.send(close).await;
        drop(queue);
        let _ = closed.await;
    }

    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Owner) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(Job::Other(Box::new(|owner| {
            let _ = reply.send(job(owner).map_err(|fault| owner.recover(fault)));
        })))?;
        answer.await.map_err(|_| self.stopped())?
    }

    fn send(&self, job: Job) -> Result<Bell> {
        let mut queue = self.queue.lock();
        let queue = match &mut *queue {
            Some(queue) if !queue.jobs.is_closed() => queue,
            queue => queue.insert(self.start()?),
        };
        queue.jobs.try_send(job).map(|()| queue.bell.clone()).map_err(|_| {
            let message = format!("{MAX_WAITING} calls are waiting for the database {}", self.path.display());
            Error::new(ErrorKind::Busy, message).remedy("run fewer tasks at once, and check its disk")
        })
    }

    fn start(&self) -> Result<Queue> {
        let (sender, jobs) = mpsc::channel(MAX_WAITING);
        let path = self.path.clone();
        let thread = thread::Builder::new().name("hermes-sqlite".to_owned());
        let thread = thread
            .spawn(|| Owner { path, database: None, flusher: Flusher::new() }.serve(jobs))
            .map_err(|error| {
                Error::new(ErrorKind::Storage, format!("can't start the database's thread: {error}"))
                    .remedy("free some memory, or raise the limit on threads")
            })?;
        Ok(Queue { jobs: sender, bell: Bell(thread.thread().clone()) })
    }

    fn stopped(&self) -> Error {
        let message = format!("the thread of the database {} stopped", self.path.display());
        Error::new(ErrorKind::Storage, message).remedy("try again, and report this as a bug")
    }
}

/// The thread's side.
struct Owner {
    path: PathBuf,
    database: Option<Database>,
    flusher: Flusher,
}

impl Owner {
    fn serve(mut self, mut jobs: mpsc::Receiver<Job>) {
        let mut writes = Vec::new();
        loop {
            let next = jobs.try_recv();
            if writes.len() == MAX_BATCH || !matches!(next, Ok(Job::Write(_))) {
                self.commit(std::mem::take(&mut writes));
            }
            match next {
                Ok(Job::Write(write)) => writes.push(write),
                Ok(Job::Other(job)) => job(&mut self),
                Err(TryRecvError::Empty) => thread::park(),
                Err(TryRecvError::Disconnected) => return,
            }
        }
    }

    fn commit(&mut self, mut writes: Vec<Box<dyn Write>>) {
        if writes.is_empty() {
            return;
        }
        let outcome = match self.begin_writing() {
            Ok(database) => {
                let applied = writes.iter_mut().try_for_each(|write| write.apply(&database.connection));
                match database.finish(applied) {
                    // Each gets its own verdict. Unlike savepoints, this costs nothing when all goes well,
                    // and it also holds when the commit is what fails.
                    Err(_) if writes.len() > 1 => {
                        return writes.into_iter().for_each(|write| self.commit(vec![write]));
                    }
                    outcome => outcome,
                }
            }
            Err(fault) => Err(fault),
        };
        let committed = outcome.map_err(|fault| self.recover(fault));
        writes.into_iter().for_each(|write| write.answer(committed.clone()));
        self.flusher.count_commit(&self.path);
    }

    fn begin_writing(&mut self) -> Outcome<&Database> {
        let open = self.database.take().filter(Database::is_in_place);
        let database = self.database.insert(open.map_or_else(|| Database::open_or_create(&self.path), Ok)?);
        database.begin_writing()?;
        Ok(database)
    }

    fn existing(&mut self) -> Outcome<Option<&Database>> {
        let open = self.database.take().filter(Database::is_in_place);
        self.database = if open.is_some() { open } else { Database::open(&self.path)? };
        Ok(self.database.as_ref())
    }

    /// A connection remembers some faults, such as a read-only file, after they have been mended.
    fn recover(&mut self, fault: Fault) -> Error {
        if matches!(fault, Fault::Sqlite(_)) {
            self.database = None;
        }
        fault.explain(&self.path)
    }
}
