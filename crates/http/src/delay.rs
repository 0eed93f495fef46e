//! How long a server asks us to wait.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::header::HeaderMap;

/// Keeps arithmetic on the delay safe. Whether it is worth waiting out is the caller's decision.
const LONGEST: Duration = Duration::from_hours(24);

/// By `Retry-After`, or by OpenAI's finer `Retry-After-Ms`.
pub fn requested(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    header("retry-after-ms")
        .and_then(|text| capped(number(text)? / 1000.0))
        .or_else(|| header("retry-after").and_then(|text| in_seconds(text).or_else(|| until(text))))
}

pub fn in_seconds(text: &str) -> Option<Duration> {
    capped(number(text)?)
}

fn until(date: &str) -> Option<Duration> {
    let then = DateTimeParser::new().parse_timestamp(date).ok()?;
    capped(Timestamp::now().duration_until(then).as_secs_f64())
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// None if it is negative.
fn capped(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.min(LONGEST.as_secs_f64())).ok()
}
