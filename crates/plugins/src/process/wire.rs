//! The host's end of a child's connection. It ties each call that the child makes to the call that it serves.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use hermes_api::{CallContext, CancellationToken, Error, Result};
use hermes_protocol::{Request, Service, methods::Log};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::{Seat, output::Output};

/// Answers a child.
#[async_trait]
pub(crate) trait Desk: Send + Sync {
    /// `cx` is that of the call that the child is serving, if it is serving one.
    async fn call(&self, request: Request, cx: Option<&CallContext>) -> Result<Value>;

    fn notice(&self, method: &str, params: Value);
}

/// One of the host's calls that the child is working on.
pub(super) struct Parent {
    pub cx: CallContext,
    pub seat: Option<Seat>,
    pub over: CancellationToken,
}

pub(super) struct Wire {
    pub output: Arc<Output>,
    desk: Option<Arc<dyn Desk>>,
    parents: Mutex<HashMap<u64, Arc<Parent>>>,
}

impl Wire {
    pub fn new(output: Arc<Output>, desk: Option<Arc<dyn Desk>>) -> Self {
        Self { output, desk, parents: Mutex::default() }
    }

    pub fn parents(&self) -> MutexGuard<'_, HashMap<u64, Arc<Parent>>> {
        self.parents.lock()
    }
}

#[async_trait]
impl Service for Wire {
    async fn call(&self, request: Request) -> Result<Value> {
        let Some(desk) = &self.desk else { return Err(request.unknown()) };
        let parent = request.params["parent"].as_u64().and_then(|id| self.parents().get(&id).cloned());
        let Some(parent) = parent else { return desk.call(request, None).await };
        let answering = async {
            match &parent.seat {
                // The call may be hard at work while some other thread asks, so it keeps its seat and lends it.
                Some(seat) if request.params["guessed"] == true => {
                    desk.call(request, Some(&seat.lent(&parent.cx))).await
                }
                Some(seat) => seat.vacant_during(desk.call(request, Some(&parent.cx))).await,
                None => desk.call(request, Some(&parent.cx)).await,
            }
        };
        parent.over.run_until_cancelled(answering).await.unwrap_or_else(|| Err(Error::cancelled()))
    }

    fn notice(&self, method: &str, params: Value) {
        match (method, &self.desk) {
            (Log::NAME, _) => {
                serde_json::from_value(params).into_iter().for_each(|log| self.output.record(log))
            }
            (_, Some(desk)) => desk.notice(method, params),
            (_, None) => {}
        }
    }
}
