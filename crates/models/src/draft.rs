//! A reply while it arrives, in terms that both protocols share.

use hermes_api::{Error, ErrorKind, Message, ReplySink, Result, Usage};

use crate::{
    calls::{Calls, Fragment},
    content::Filter,
    failure::{SHORTEN, TRY_LATER},
    framing::cut_off,
    limits::check_size,
    tools::Toolset,
};

pub struct Draft<'a> {
    tools: &'a Toolset<'a>,
    content: Filter<'a>,
    calls: Calls,
    /// Bytes of text, reasoning and calls so far.
    size: usize,
    pub usage: Usage,
    /// The server gave a reason for stopping. Usage may yet follow, and from some relays, more text.
    stopped: bool,
    /// The server marked the end of the stream.
    pub closed: bool,
    pub truncated: bool,
}

impl<'a> Draft<'a> {
    pub fn new(tools: &'a Toolset<'a>, starts_in_reasoning: bool) -> Self {
        Self {
            tools,
            content: Filter::new(tools, starts_in_reasoning),
            calls: Calls::default(),
            size: 0,
            usage: Usage::default(),
            stopped: false,
            closed: false,
            truncated: false,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.size > 0
    }

    /// Counts bytes that are kept, here or elsewhere, against the limit for one reply.
    pub fn count(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        check_size("a reply", self.size)
    }

    pub fn text(&mut self, text: &str) -> Result<()> {
        self.content.push(text);
        self.count(text.len())
    }

    /// Notes reasoning that came in a field of its own. The protocol keeps it.
    pub fn reasoning(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() {
            self.content.reasoning_came_apart();
        }
        self.count(text.len())
    }

    /// Begins a call, and returns its position.
    pub fn open_call(&mut self, fragment: Fragment) -> Result<usize> {
        self.count(fragment.size())?;
        self.calls.open(fragment)
    }

    /// Adds to the call that `fragment` seems to belong to, if any, and returns its position.
    pub fn continue_call(&mut self, fragment: Fragment) -> Result<usize> {
        self.count(fragment.size())?;
        self.calls.add(fragment)
    }

    /// Takes a `finish_reason` or `stop_reason`. Servers keep inventing words for an ordinary end.
    pub fn stop(&mut self, reason: &str) -> Result<()> {
        let fail = |kind, remedy| Err(Error::new(kind, format!("stopped with `{reason}`")).remedy(remedy));
        match reason.to_ascii_lowercase().as_str() {
            "" => return Ok(()),
            "length" | "max_tokens" | "model_length" | "pause_turn" => self.truncated = true,
            "model_context_window_exceeded" => return fail(ErrorKind::ContextOverflow, SHORTEN),
            "content_filter" | "sensitive" | "refusal" | "safety" | "recitation" | "prohibited_content" => {
                return fail(ErrorKind::Refused, "the provider declined this content; reword the request");
            }
            "error"
            | "network_error"
            | "insufficient_system_resource"
            | "abort"
            | "malformed_function_call" => {
                return fail(ErrorKind::Unavailable, TRY_LATER);
            }
            _ => {}
        }
        self.stopped = true;
        Ok(())
    }

    /// Hands the sink whatever text has become visible.
    pub async fn show(&mut self, sink: &dyn ReplySink) {
        let text = self.content.fresh();
        if !text.is_empty() {
            sink.text(text).await;
        }
    }

    pub async fn finish(mut self, sink: &dyn ReplySink) -> Result<Message> {
        if !self.stopped && !self.closed {
            return Err(if self.has_begun() { cut_off() } else { empty(false) });
        }
        self.content.flush(!self.truncated && self.calls.is_empty());
        self.show(sink).await;
        let (text, written) = self.content.finish();
        if self.calls.is_empty() {
            for call in &written {
                self.calls.open(Fragment {
                    index: None,
                    id: &call.id,
                    name: &call.name,
                    arguments: &call.arguments,
                })?;
            }
        }
        let tool_calls = self.calls.finish(self.tools, self.truncated)?;
        if text.is_empty() && tool_calls.is_empty() {
            return Err(empty(self.truncated));
        }
        Ok(Message { tool_calls, ..Message::assistant(text) })
    }
}

fn empty(truncated: bool) -> Error {
    match truncated {
        true => Error::new(ErrorKind::Refused, "reached its output limit before it began to answer")
            .remedy("raise `model.max_tokens` or the server's context size; reasoning counts against both"),
        false => Error::new(ErrorKind::Unavailable, "sent an empty reply")
            .remedy("try again; some local servers do this when the prompt exceeds their context size"),
    }
}
