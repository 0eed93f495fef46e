//! How long a server asks us to wait, in each of the ways that it may say so.

use std::time::Duration;

use hermes_http::reqwest::header::HeaderMap;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

use super::{header, report::Report};

/// Keeps arithmetic on the delay safe. Whether it is worth waiting out is the caller's decision.
const LONGEST: Duration = Duration::from_hours(24);

pub fn requested(headers: &HeaderMap, report: &Report) -> Option<Duration> {
    let seconds = header(headers, "retry-after-ms")
        .and_then(|text| Some(number(text)? / 1000.0))
        .or_else(|| header(headers, "retry-after").and_then(|text| number(text).or_else(|| until(text))))
        .or_else(|| number(report.retry_delay()?.strip_suffix('s')?))?;
    Duration::try_from_secs_f64(seconds.min(LONGEST.as_secs_f64())).ok()
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

fn until(date: &str) -> Option<f64> {
    let then = DateTimeParser::new().parse_timestamp(date).ok()?;
    Some(then.as_second().saturating_sub(Timestamp::now().as_second()) as f64)
        .filter(|seconds| *seconds >= 0.0)
}
