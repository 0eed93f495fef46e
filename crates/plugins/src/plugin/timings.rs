//! How long a plugin's latest calls took.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hermes_api::ErrorKind;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::Serialize;

const MAX_KEPT: usize = 200;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Latency {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// The wait for its turn included.
    pub ms: f64,
    pub ok: bool,
}

/// One finished call, for whoever counts them.
pub struct Measured<'a> {
    pub plugin: &'a str,
    pub purpose: &'static str,
    pub error: Option<ErrorKind>,
    pub took: Duration,
    pub missed_target: bool,
}

/// Shared by all plugins, and empty unless somebody counts.
pub(crate) type Meter = Arc<OnceLock<Box<dyn Fn(Measured<'_>) + Send + Sync>>>;

#[derive(Default)]
pub(crate) struct Timings(Mutex<(u64, VecDeque<Latency>)>);

impl Timings {
    pub fn add(&self, took: Duration, ok: bool) {
        let (calls, latest) = &mut *self.state();
        *calls += 1;
        if latest.len() == MAX_KEPT {
            latest.pop_front();
        }
        latest.push_back(Latency { at: Timestamp::now(), ms: took.as_micros() as f64 / 1000.0, ok });
    }

    pub fn calls(&self) -> u64 {
        self.state().0
    }

    /// The oldest first.
    pub fn latest(&self) -> Vec<Latency> {
        self.state().1.iter().cloned().collect()
    }

    pub fn p95_ms(&self) -> Option<f64> {
        let mut times: Vec<_> = self.state().1.iter().map(|call| call.ms).collect();
        times.sort_by(f64::total_cmp);
        times.get((times.len() * 95).div_ceil(100).checked_sub(1)?).copied()
    }

    fn state(&self) -> MutexGuard<'_, (u64, VecDeque<Latency>)> {
        self.0.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p95_is_the_nearest_rank_among_the_latest() {
        let timings = Timings::default();
        assert_eq!(timings.p95_ms(), None);
        (1..=300).for_each(|ms| timings.add(Duration::from_millis(ms), true));
        assert_eq!((timings.calls(), timings.p95_ms()), (300, Some(290.0)));
    }
}
