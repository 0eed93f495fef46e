#![allow(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod metrics;
mod support;
mod traces;
