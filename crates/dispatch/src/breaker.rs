use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Each failed probe doubles the rest, up to this many times the first.
const LONGEST_REST: u32 = 8;

/// Stops calls to what keeps failing. After a rest it lets one through, and closes if that one works.
pub struct Breaker {
    threshold: u32,
    rest: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: u32,
    open: Option<Open>,
}

struct Open {
    until: Instant,
    rest: Duration,
    is_probed: bool,
    cause: String,
}

/// Leave for one call. Dropped without a verdict, as when the caller gives up, it counts for nothing.
pub struct Attempt<'a> {
    breaker: &'a Breaker,
    is_probe: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Switch {
    Opened(Duration),
    Closed,
}

impl Breaker {
    /// It opens after `threshold` failures in a row.
    pub fn new(threshold: u32, rest: Duration) -> Self {
        Self { threshold, rest, state: Mutex::default() }
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().open.is_some()
    }

    pub fn admit(&self) -> Result<Attempt<'_>> {
        let mut state = self.state.lock();
        let Some(open) = &mut state.open else { return Ok(Attempt { breaker: self, is_probe: false }) };
        let left = open.until.saturating_duration_since(Instant::now());
        if left.is_zero() && !std::mem::replace(&mut open.is_probed, true) {
            return Ok(Attempt { breaker: self, is_probe: true });
        }
        let message = format!(
            "its circuit breaker is open for {:.1} s more, after {} failures in a row. The last: {}",
            left.as_secs_f32(),
            self.threshold,
            open.cause
        );
        Err(Error { retry_after: Some(left), ..Error::new(ErrorKind::Unavailable, message) })
    }
}

impl Attempt<'_> {
    /// Takes how the call ended. An error that shows the callee at work, such as bad input, is no failure.
    pub fn settle(self, error: Option<&Error>) -> Option<Switch> {
        use ErrorKind::*;
        self.judge(error.filter(|error| matches!(error.kind, Failed | Timeout | Crashed | Protocol)))
    }

    /// As [`Attempt::settle`], for a callee that is no use without the service behind it.
    pub fn settle_with_service(self, error: Option<&Error>) -> Option<Switch> {
        match error.map(|error| error.kind) {
            Some(ErrorKind::Unavailable | ErrorKind::Auth | ErrorKind::Billing) => self.judge(error),
            _ => self.settle(error),
        }
    }

    fn judge(self, failure: Option<&Error>) -> Option<Switch> {
        let mut state = self.breaker.state.lock();
        let rest = match (&state.open, failure) {
            // A call from before it opened says nothing new.
            (Some(_), _) if !self.is_probe => return None,
            (_, None) => return std::mem::take(&mut *state).open.map(|_| Switch::Closed),
            (Some(open), Some(_)) => (open.rest * 2).min(self.breaker.rest * LONGEST_REST),
            (None, Some(_)) => self.breaker.rest,
        };
        state.failures = state.failures.saturating_add(1);
        let cause = failure.filter(|_| state.failures >= self.breaker.threshold)?.message.clone();
        state.open = Some(Open { until: Instant::now() + rest, rest, is_probed: false, cause });
        Some(Switch::Opened(rest))
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if self.is_probe
            && let Some(open) = &mut self.breaker.state.lock().open
        {
            open.is_probed = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const REST: Duration = Duration::from_secs(5);

    fn end(breaker: &Breaker, kind: Option<ErrorKind>) -> Option<Switch> {
        breaker.admit().unwrap().settle(kind.map(|kind| Error::new(kind, "boom")).as_ref())
    }

    #[tokio::test(start_paused = true)]
    async fn it_opens_probes_rests_longer_and_closes() {
        let breaker = Breaker::new(2, REST);
        for kind in [ErrorKind::Failed, ErrorKind::Refused, ErrorKind::Timeout] {
            assert_eq!(end(&breaker, Some(kind)), None);
        }
        assert_eq!(end(&breaker, Some(ErrorKind::Crashed)), Some(Switch::Opened(REST)));
        assert!(breaker.admit().err().unwrap().message.contains("boom"));
        sleep(REST).await;
        assert_eq!(end(&breaker, Some(ErrorKind::Failed)), Some(Switch::Opened(2 * REST)));
        sleep(REST).await;
        assert!(breaker.admit().is_err());
        sleep(REST).await;
        assert_eq!(end(&breaker, None), Some(Switch::Closed));
        assert_eq!(end(&breaker, Some(ErrorKind::Failed)), None);
    }

    #[tokio::test(start_paused = true)]
    async fn one_probe_goes_at_a_time_and_one_that_is_given_up_makes_room() {
        let breaker = Breaker::new(1, REST);
        let earlier = breaker.admit().unwrap();
        end(&breaker, Some(ErrorKind::Failed));
        assert_eq!(earlier.settle(None), None);
        sleep(REST).await;
        let probe = breaker.admit().unwrap();
        assert!(breaker.admit().is_err());
        drop(probe);
        assert!(breaker.admit().is_ok());
    }
}
