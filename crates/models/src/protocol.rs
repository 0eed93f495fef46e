//! What each of the two protocols provides: a way to write a request, and a way to read its answer.

use hermes_api::{Error, Message, ModelRequest, ToolCall};
use serde_json::Value;

use crate::{
    Settings,
    draft::Draft,
    quirks::{Quirks, Replay},
    tools::Toolset,
};

/// Everything that goes into one request.
pub struct Outgoing<'a> {
    pub request: &'a ModelRequest,
    pub tools: &'a Toolset<'a>,
    pub settings: &'a Settings,
    pub quirks: Quirks,
    /// Marks the reasoning that this model made.
    pub origin: &'a str,
}

impl Outgoing<'_> {
    /// The state that this model left on `message`. Nobody else's is ever sent.
    pub fn own_state<'m>(&self, message: &'m Message) -> Option<&'m Value> {
        let state = message.provider_state.as_ref()?;
        (state.origin == self.origin && self.quirks.replay != Replay::Never).then_some(&state.data)
    }
}

/// Why reading an answer stopped.
pub enum Setback {
    /// The payload is the server's report of a failure, which has yet to be classified.
    Reported,
    Failed(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A value holds what one answer needs remembered besides its draft.
pub trait Protocol: Default + Send {
    fn request(outgoing: &Outgoing) -> serde_json::Result<Vec<u8>>;

    /// Reads one event of a stream.
    fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback>;

    /// Reads an answer that was not streamed.
    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback>;

    /// What the server will want back with this message.
    fn into_state(self, calls: &[ToolCall]) -> Option<Value>;
}

/// A field that should be a string, and is as good as absent if it is not.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}
