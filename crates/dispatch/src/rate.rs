use std::{collections::VecDeque, time::Duration};

use hermes_api::{Error, ErrorKind, Result};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

/// At most so many calls in any one minute. A bucket that refills would let twice that through after a pause,
/// which a service's quota does not forgive.
#[derive(Default)]
pub struct RateLimit(Mutex<VecDeque<Instant>>);

impl RateLimit {
    /// The limit comes with each call, so that it can change while the past still counts.
    pub fn admit(&self, per_minute: usize) -> Result<()> {
        self.with_room(per_minute).map(|mut calls| calls.push_back(Instant::now()))
    }

    /// Fails as [`RateLimit::admit`] would, but counts no call.
    pub fn check(&self, per_minute: usize) -> Result<()> {
        self.with_room(per_minute).map(drop)
    }

    fn with_room(&self, per_minute: usize) -> Result<MutexGuard<'_, VecDeque<Instant>>> {
        let (mut calls, now) = (self.0.lock(), Instant::now());
        while calls.pop_front_if(|call| *call + MINUTE <= now).is_some() {}
        let Some(&oldest) = calls.len().checked_sub(per_minute).and_then(|index| calls.get(index)) else {
            return Ok(calls);
        };
        let wait = oldest + MINUTE - now;
        let message = format!(
            "its rate limit of {per_minute} calls a minute is reached; there is room in {:.0} s",
            wait.as_secs_f32().ceil()
        );
        let error =
            Error::new(ErrorKind::RateLimited, message).remedy("wait, or raise `rate_limit_per_minute`");
        Err(Error { retry_after: Some(wait), ..error })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn no_minute_holds_more_than_the_limit() {
        let limit = RateLimit::default();
        limit.admit(2).unwrap();
        tokio::time::sleep(MINUTE / 2).await;
        limit.admit(2).unwrap();
        assert_eq!(limit.admit(2).unwrap_err().retry_after, Some(MINUTE / 2));
        tokio::time::sleep(MINUTE / 2).await;
        limit.admit(2).unwrap();
        assert_eq!(limit.admit(2).unwrap_err().kind, ErrorKind::RateLimited);
    }
}
