use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;
use tokio::task::unconstrained;

/// One queue for each name: those who share a name go in order, and the others side by side.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

/// The next in the lane goes when this is dropped.
pub type Turn = tokio::sync::OwnedMutexGuard<()>;

impl Lanes {
    pub async fn turn(&self, name: &str) -> Turn {
        self.lane(name).lock_owned().await
    }

    /// Takes its place now, however late the future is first awaited.
    pub fn join(&self, name: &str) -> impl Future<Output = Turn> + use<> {
        let mut waiting = Box::pin(unconstrained(self.lane(name).lock_owned()));
        let first = waiting.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        async move { if let Poll::Ready(turn) = first { turn } else { waiting.await } }
    }

    fn lane(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut lanes = self.0.lock();
        if let Some(lane) = lanes.get(name).and_then(Weak::upgrade) {
            return lane;
        }
        // Sweeping just before the map would grow keeps it as large as the lanes in use, at constant cost.
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, lane| lane.strong_count() > 0);
        }
        let lane = Arc::default();
        lanes.insert(name.to_owned(), Arc::downgrade(&lane));
        lane
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn places_are_in_the_order_of_joining_and_not_of_awaiting() {
        let lanes = Lanes::default();
        let (first, second, mut third) = (lanes.join("a"), lanes.join("a"), Box::pin(lanes.join("a")));
        drop(first);
        assert!(tokio::time::timeout(Duration::from_secs(9), &mut third).await.is_err());
        drop(second.await);
        drop(third.await);
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_same_name_waits_and_idle_lanes_are_forgotten() {
        let lanes = Lanes::default();
        let held = lanes.turn("a").await;
        for name in 0..1000 {
            drop(lanes.turn(&name.to_string()).await);
        }
        assert!(lanes.0.lock().len() < 10);
        assert!(tokio::time::timeout(Duration::from_secs(9), lanes.turn("a")).await.is_err());
        drop(held);
        drop(lanes.turn("a").await);
    }
}
