//! The clients against a scripted server: one test for each way in which real servers behave.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod anthropic;
mod calls;
mod check;
mod failures;
mod markup;
mod network;
mod reasoning;
mod requests;
mod splits;
mod streams;
mod support;
