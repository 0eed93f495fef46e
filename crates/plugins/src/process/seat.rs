//! A call's place among those that a plugin serves at once.

use std::sync::Arc;

use hermes_api::CallContext;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Seat {
    room: Arc<Semaphore>,
    label: String,
    state: Mutex<State>,
}

struct State {
    permit: Option<OwnedSemaphorePermit>,
    errands: usize,
}

impl Seat {
    /// None if the seat of a call that led to this one is lent to it. `label` stands for the room in a chain.
    pub async fn take(room: &Arc<Semaphore>, label: &str, cx: &CallContext) -> Option<Self> {
        if cx.chain.iter().any(|link| link == label) {
            return None;
        }
        let state = Mutex::new(State { permit: room.clone().acquire_owned().await.ok(), errands: 0 });
        Some(Self { room: room.clone(), label: label.to_owned(), state })
    }

    /// The context for calls that may use this seat.
    pub fn lent(&self, cx: &CallContext) -> CallContext {
        let mut cx = cx.clone();
        cx.chain.push(self.label.clone());
        cx
    }

    /// Frees the seat while the call waits for the host. What the host does may need this very plugin, or
    /// one whose own call is waiting for it, and so no chain of calls can deadlock.
    pub async fn vacant_during<T>(&self, errand: impl Future<Output = T>) -> T {
        struct Away<'a>(&'a Seat);
        impl Drop for Away<'_> {
            fn drop(&mut self) {
                self.0.state.lock().errands -= 1;
            }
        }
        let away = {
            let mut state = self.state.lock();
            (state.permit, state.errands) = (None, state.errands + 1);
            Away(self)
        };
        let outcome = errand.await;
        let permit = self.room.clone().acquire_owned().await.ok();
        drop(away);
        let mut state = self.state.lock();
        state.permit = permit.filter(|_| state.errands == 0);
        outcome
    }
}
