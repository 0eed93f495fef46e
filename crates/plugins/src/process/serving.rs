//! Calls to a process that has answered the handshake.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{CallContext, CancellationToken, Error, ErrorKind, Result};
use hermes_protocol::{
    Chunk, Reply,
    methods::{Context, Initialized, Method},
};
use tokio::{sync::RwLock, time::Instant};

use super::{Process, Seat, Supervisor, wire::Parent};

/// A process that takes longer than this to give up a cancelled call is stuck.
const CANCEL_GRACE: Duration = Duration::from_millis(300);

/// One that has been replaced lives until its last call ends.
pub(crate) struct Serving {
    pub(super) process: Process,
    pub greeting: Initialized,
    pub(super) since: Instant,
    supervisor: Weak<Supervisor>,
    /// Shared by each cancelled call until it is known whether the process let go of it.
    pub(super) doubts: Arc<RwLock<()>>,
}

/// Takes what a call streams before its result.
#[async_trait]
pub(crate) trait ChunkSink: Sync {
    async fn take(&self, chunk: Chunk);
}

#[derive(Default)]
pub(crate) struct Terms<'a> {
    pub chunks: Option<&'a dyn ChunkSink>,
    pub limit: Option<Duration>,
    pub seat: Option<Seat>,
}

impl Serving {
    pub(super) fn new(process: Process, greeting: Initialized, supervisor: Weak<Supervisor>) -> Self {
        Self { process, greeting, since: Instant::now(), supervisor, doubts: Arc::default() }
    }

    pub async fn call<M: Method>(
        self: &Arc<Self>,
        method: &M,
        terms: Terms<'_>,
        cx: &CallContext,
    ) -> Result<M::Output> {
        let Terms { chunks, limit, seat } = terms;
        let exchange = async {
            let mut context = Context::from(cx);
            context.timeout_ms = limit.map_or(context.timeout_ms, |limit| limit.as_millis() as u64);
            let (mut call, _open) = {
                // Held from before the call is sent, so that no callback can find it missing.
                let mut parents = self.process.wire.parents();
                let call = self.process.peer.begin(method, context)?;
                parents.insert(
                    call.id(),
                    Arc::new(Parent { cx: cx.clone(), seat, over: CancellationToken::new() }),
                );
                let open = Open { serving: self.clone(), id: call.id() };
                (call, open)
            };
            loop {
                match (call.next().await?, chunks) {
                    (Reply::Chunk(chunk), Some(chunks)) => chunks.take(chunk).await,
                    (Reply::Chunk(_), None) => {}
                    (Reply::Done(output), _) => return Ok(output),
                }
            }
        };
        let overdue = async {
            cx.clock.spent(limit?).await;
            limit
        };
        let outcome = tokio::select! {
            biased;
            outcome = exchange => outcome,
            Some(limit) = overdue => {
                let (label, limit) = (&self.process.label, limit.as_secs_f32());
                let message = format!("the {label} timed out after {limit:.1} s, and may or may not have taken effect");
                Err(Error::new(ErrorKind::Timeout, message).remedy("raise its `timeout_ms`, and `task.timeout` with it"))
            }
        };
        match outcome {
            Ok(output) => {
                self.supervisor.upgrade().inspect(|supervisor| supervisor.forgive());
                Ok(output)
            }
            Err(error) => Err(self.process.explain(error).await),
        }
    }
}

/// If a call is dropped before its answer, finds out whether the process really stops working on it.
struct Open {
    serving: Arc<Serving>,
    id: u64,
}

impl Drop for Open {
    fn drop(&mut self) {
        let (serving, id) = (self.serving.clone(), self.id);
        // The seat goes with this, and only after the doubt below is raised.
        let parent = serving.process.wire.parents().remove(&id);
        parent.iter().for_each(|parent| parent.over.cancel());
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
                let message = format!("the {} is stuck in a call", serving.process.label);
                supervisor.give_up(&serving, Error::new(ErrorKind::Timeout, message));
            }
        });
    }
}
