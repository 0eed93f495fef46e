//! OpenAI-style chat completions.
//!
//! A message's provider state has the keys that go back on the wire (`reasoning_content`, `reasoning`,
//! `reasoning_details`), and `extra_content`, which maps a call's id to what goes back on that call.

mod reply;
mod request;

pub use reply::ChatCompletions;
