//! Keeps one working process behind a name. A dead or stuck one is replaced, after a pause that grows
//! for as long as its successors fail too.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use hermes_api::{CallContext, CancellationToken, Error, ErrorKind, Result};
use hermes_protocol::Peer;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{Launch, Process, Serving, life::Fate};

/// The pause after the second loss in a row. Each further loss doubles it.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A process that lived this long was not failing in a row, either.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A call waits out a pause this long, and fails at once on a longer one.
const BEARABLE_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Supervisor {
    pub launch: Launch,
    /// Held while a process starts, so that callers share one.
    starting: tokio::sync::Mutex<()>,
    stopped: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Serving>>,
    /// Every process that may still be alive, the replaced ones too.
    started: Vec<(Peer, Fate)>,
    losses: u32,
    restarts: u64,
    /// Why there is no process, and when the next may start.
    down: Option<(Error, Instant)>,
}

pub(crate) struct Health {
    pub pid: Option<u32>,
    pub restarts: u64,
    pub fault: Option<Error>,
}

impl State {
    fn lose(&mut self, cause: Error) {
        let pause = self.losses.checked_sub(1).map_or(Duration::ZERO, |n| FIRST_PAUSE * (1 << n.min(16)));
        (self.losses, self.down) =
            (self.losses + 1, Some((cause, Instant::now() + pause.min(LONGEST_PAUSE))));
    }
}

impl Supervisor {
    pub fn new(launch: Launch) -> Arc<Self> {
        Arc::new(Self {
            launch,
            starting: Default::default(),
            stopped: CancellationToken::new(),
            state: Mutex::default(),
        })
    }

    /// The process to call. The task's clock stops while one is started, which has a limit of its own.
    pub async fn serving(self: &Arc<Self>, cx: &CallContext) -> Result<Arc<Serving>> {
        let at_hand = self.state.lock().current.clone();
        match at_hand
            .filter(|serving| !serving.process.peer.is_closed() && serving.doubts.try_write().is_ok())
        {
            Some(serving) => Ok(serving),
            None => cx.clock.stopped(self.start()).await,
        }
    }

    /// Starts a process, unless a sound one is running.
    pub async fn start(self: &Arc<Self>) -> Result<Arc<Serving>> {
        let starting = async {
            let _alone = self.starting.lock().await;
            if let Some(serving) = self.sound().await {
                return Ok(serving);
            }
            self.pause().await?;
            self.replace().await.inspect_err(|error| self.state.lock().lose(error.clone()))
        };
        let stopped =
            || Err(Error::new(ErrorKind::Unavailable, format!("the {} has been stopped", self.launch.label)));
        self.stopped.run_until_cancelled(starting).await.unwrap_or_else(stopped)
    }

    /// Returns once no process of this supervisor is left.
    pub async fn stop(&self) {
        self.stopped.cancel();
        let _alone = self.starting.lock().await;
        self.state.lock().current = None;
        self.state.lock().started.iter().for_each(|(peer, _)| peer.hang_up());
        self.all_gone().await;
    }

    pub fn health(&self) -> Health {
        let state = self.state.lock();
        let (pid, fault) =
            (state.current.as_ref().and_then(|serving| serving.process.pid), state.down.clone());
        Health { pid, restarts: state.restarts, fault: fault.map(|(cause, _)| cause) }
    }

    /// A call has worked, so the next loss is a first one again.
    pub(super) fn forgive(&self) {
        self.state.lock().losses = 0;
    }

    pub(super) fn give_up(self: &Arc<Self>, lost: &Arc<Serving>, cause: Error) {
        let mut state = self.state.lock();
        if state.current.take_if(|current| Arc::ptr_eq(current, lost)).is_none() {
            return;
        }
        self.launch.warn(&format!("{}, and will be replaced", cause.message));
        if lost.since.elapsed() > LONGEST_PAUSE {
            state.losses = 0;
        }
        state.lose(cause);
        state.restarts += 1;
        if self.launch.keeps_running {
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(self.clone().revive()));
        }
    }

    async fn revive(self: Arc<Self>) {
        let due = || self.state.lock().down.as_ref().map(|(_, due)| *due);
        while let Some(due) = due() {
            sleep_until(due).await;
            if let Err(error) = self.start().await {
                self.launch.warn(&format!("the {} can't be restarted: {error}", self.launch.label));
            }
        }
    }

    async fn sound(self: &Arc<Self>) -> Option<Arc<Serving>> {
        let serving = self.state.lock().current.clone()?;
        // A call sent to a process that is about to be found stuck would hang with it.
        drop(serving.doubts.write().await);
        if serving.process.peer.is_closed() {
            self.mourn(&serving).await;
        }
        self.state.lock().current.clone()
    }

    async fn mourn(self: &Arc<Self>, dead: &Arc<Serving>) {
        self.give_up(dead, dead.process.explain(dead.process.peer.closed().await).await);
    }

    async fn pause(&self) -> Result<()> {
        let Some((cause, due)) = self.state.lock().down.clone() else { return Ok(()) };
        let left = due.saturating_duration_since(Instant::now());
        if left > BEARABLE_PAUSE {
            let message =
                format!("it keeps failing, and restarts in {:.0} s: {}", left.as_secs_f32(), cause.message);
            return Err(Error { kind: ErrorKind::Unavailable, message, retry_after: Some(left), ..cause });
        }
        sleep_until(due).await;
        Ok(())
    }

    async fn replace(self: &Arc<Self>) -> Result<Arc<Serving>> {
        if self.launch.port.is_some() {
            self.all_gone().await;
        }
        let process = Process::spawn(&self.launch)?;
        self.state.lock().started.retain(|(_, fate)| !fate.is_gone());
        self.state.lock().started.push((process.peer.clone(), process.fate.clone()));
        let greeting = process.greet(&self.launch).await?;
        let serving = Arc::new(Serving::new(process, greeting, Arc::downgrade(self)));
        let mut state = self.state.lock();
        (state.current, state.down) = (Some(serving.clone()), None);
        self.notice_death(&serving);
        Ok(serving)
    }

    fn notice_death(self: &Arc<Self>, serving: &Arc<Serving>) {
        let (peer, supervisor, serving) =
            (serving.process.peer.clone(), Arc::downgrade(self), Arc::downgrade(serving));
        tokio::spawn(async move {
            peer.closed().await;
            if let Some((supervisor, serving)) = supervisor.upgrade().zip(serving.upgrade()) {
                supervisor.mourn(&serving).await;
            }
        });
    }

    async fn all_gone(&self) {
        let fates: Vec<_> = self.state.lock().started.iter().map(|(_, fate)| fate.clone().gone()).collect();
        join_all(fates).await;
    }
}
