//! Anthropic's Messages API.
//!
//! A message's provider state lists its blocks in order: thinking blocks whole, and the others by their
//! `type` alone, to mark where the message's text and calls go.

mod reply;
mod request;

pub use reply::Messages;

fn is_thinking(block: &serde_json::Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}
