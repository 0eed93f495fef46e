//! Keeps one working process behind a name: a dead or stuck one is replaced when next needed.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{CallContext, Error, Result};
use hermes_protocol::{
    Chunk, Peer, Reply,
    methods::{Initialized, Method},
};
use tokio::{sync::RwLock, time::Instant};

use crate::process::{Ending, Launch, Process};

/// A process that takes longer than this to give up a cancelled call is stuck.
const CANCEL_GRACE: Duration = Duration::from_millis(300);

pub(crate) struct Supervisor {
    launch: Launch,
    /// Locked while a process starts, so that callers share one.
    current: tokio::sync::Mutex<Option<Arc<Serving>>>,
    /// Every process that may still be alive, the replaced ones too.
    started: Mutex<Vec<(Peer, Ending)>>,
}

/// A process that has answered the handshake. A replaced one lives until its last call ends.
pub(crate) struct Serving {
    process: Process,
    pub greeting: Initialized,
    supervisor: Weak<Supervisor>,
    /// Shared by each cancelled call until it is known whether the process let go of it.
    doubts: Arc<RwLock<()>>,
}

/// Takes what a call streams before its result.
#[async_trait]
pub(crate) trait ChunkSink: Sync {
    async fn take(&self, _chunk: Chunk) {}
}

impl ChunkSink for () {}

impl Supervisor {
    pub fn new(launch: Launch) -> Arc<Self> {
        Arc::new(Self { launch, current: Default::default(), started: Mutex::default() })
    }

    /// The process to call. The task's clock stops while one is started, which has a limit of its own.
    pub async fn serving(self: &Arc<Self>, cx: &CallContext) -> Result<Arc<Serving>> {
        let at_hand = self.current.try_lock().ok().and_then(|current| current.clone());
        match at_hand
            .filter(|serving| !serving.process.peer.is_closed() && serving.doubts.try_write().is_ok())
        {
            Some(serving) => Ok(serving),
            None => cx.clock.stopped(self.start()).await,
        }
    }

    /// Starts a process, unless a sound one is running.
    pub async fn start(self: &Arc<Self>) -> Result<Arc<Serving>> {
        let doubts = self.current.lock().await.as_ref().map(|serving| serving.doubts.clone());
        if let Some(doubts) = doubts {
            // A call sent to a process that is about to be found stuck would hang with it.
            drop(doubts.write().await);
        }
        let mut current = self.current.lock().await;
        if let Some(serving) = current.as_ref().filter(|serving| !serving.process.peer.is_closed()) {
            return Ok(serving.clone());
        }
        let process = Process::spawn(&self.launch)?;
        self.started().retain(|(_, ending)| ending.borrow().is_none());
        self.started().push((process.peer.clone(), process.ending.clone()));
        let greeting = process.greet(&self.launch).await?;
        let serving = Serving { process, greeting, supervisor: Arc::downgrade(self), doubts: Arc::default() };
        Ok(current.insert(Arc::new(serving)).clone())
    }

    /// Returns once no process of this supervisor is left.
    pub async fn stop(&self) {
        let started = std::mem::take(&mut *self.started());
        started.iter().for_each(|(peer, _)| peer.close(Error::cancelled()));
        for (_, mut ending) in started {
            let _ = ending.wait_for(Option::is_some).await;
        }
    }

    async fn retire(&self, stuck: &Arc<Serving>) {
        if self.current.lock().await.take_if(|current| Arc::ptr_eq(current, stuck)).is_some() {
            let Launch { label, surroundings, .. } = &self.launch;
            tracing::warn!(
                agent = surroundings.agent,
                "the {label} is stuck in a call, and will be replaced"
            );
        }
    }

    fn started(&self) -> MutexGuard<'_, Vec<(Peer, Ending)>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Serving {
    pub async fn call<M: Method>(
        self: &Arc<Self>,
        method: &M,
        chunks: &dyn ChunkSink,
        cx: &CallContext,
    ) -> Result<M::Output> {
        let exchange = async {
            let mut call = self.process.peer.begin(method, cx)?;
            let _watch = Abandonment { serving: self.clone(), id: call.id() };
            loop {
                match call.next().await? {
                    Reply::Chunk(chunk) => chunks.take(chunk).await,
                    Reply::Done(output) => return Ok(output),
                }
            }
        };
        let error = match exchange.await {
            Ok(output) => return Ok(output),
            Err(error) => error,
        };
        Err(self.process.explain(error).await)
    }
}

/// If a call is dropped before its answer, finds out whether the process really stops working on it.
struct Abandonment {
    serving: Arc<Serving>,
    id: u64,
}

impl Drop for Abandonment {
    fn drop(&mut self) {
        let (serving, id) = (self.serving.clone(), self.id);
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if !serving.process.peer.is_unanswered(id) {
            return;
        }
        let doubt = serving.doubts.clone().try_read_owned();
        runtime.spawn(async move {
            let (_doubt, deadline) = (doubt, Instant::now() + CANCEL_GRACE);
            while serving.process.peer.is_unanswered(id) && Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            if let Some(supervisor) =
                serving.supervisor.upgrade().filter(|_| serving.process.peer.is_unanswered(id))
            {
                supervisor.retire(&serving).await;
            }
        });
    }
}
