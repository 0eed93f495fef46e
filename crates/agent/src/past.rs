//! What earlier attempts at a background task have done, so that it is not done again.

use hermes_api::{Entry, Error, ErrorKind, Message, Object, Result, Route, Step, ToolCall};
use parking_lot::Mutex;

use crate::journal::WITHHELD;

const UNKNOWN: &str = "Error: the outcome of this call is unknown. The task was interrupted while it ran, so it may or \
    may not have had its effect. Find out before calling it again.";

#[derive(Default)]
pub(crate) struct Past {
    pub is_resumed: bool,
    routes: Vec<Route>,
    /// Each is a reply that asked for tools, and then their results.
    pub rounds: Vec<Vec<Message>>,
    /// A handler starts again from its top, and gets these results in place of new calls.
    calls: Mutex<Vec<(ToolCall, Option<Message>)>>,
}

impl Past {
    /// The results that stand in for those of the calls that were in flight.
    pub fn unknown_results(entries: &[Entry]) -> Vec<Step> {
        let open = calls(entries).into_iter().filter(|(_, result)| result.is_none());
        open.map(|(ToolCall { id, name, .. }, _)| Step::ToolResult {
            id,
            name,
            content: UNKNOWN.into(),
            is_error: true,
            duration_ms: 0,
        })
        .collect()
    }

    pub fn of(entries: &[Entry]) -> Self {
        let (mut routes, mut replies) = (Vec::new(), Vec::new());
        for (index, entry) in entries.iter().enumerate() {
            match &entry.step {
                Step::Route(route) => routes.push(route.clone()),
                Step::Reply { reply, .. } if !reply.message.tool_calls.is_empty() => {
                    replies.push((index, &reply.message));
                }
                _ => {}
            }
        }
        let ends = replies.iter().skip(1).map(|(index, _)| *index).chain([entries.len()]);
        let rounds: Vec<_> = (replies.iter().zip(ends))
            .filter_map(|((start, reply), end)| round(reply, &entries[*start..end]))
            .collect();
        let calls = if replies.is_empty() { calls(entries) } else { Vec::new() };
        Self { is_resumed: !entries.is_empty(), routes, rounds, calls: Mutex::new(calls) }
    }

    pub fn route(&self, agent: &str) -> Option<&Route> {
        self.routes.iter().rfind(|route| route.agent == agent)
    }

    /// Each earlier call answers one new one.
    pub fn take_result(&self, name: &str, arguments: &Object) -> Option<Result<String>> {
        let mut calls = self.calls.lock();
        let index = calls.iter().position(|(call, _)| call.name == name && call.arguments == *arguments)?;
        let Message { content, is_error, .. } = calls.remove(index).1?;
        Some(match is_error {
            true => Err(Error::new(ErrorKind::Failed, content.trim_start_matches("Error: "))),
            false => Ok(content),
        })
    }
}

/// None unless every call has a result. All are stored before any runs, so then none has run.
fn round(reply: &Message, entries: &[Entry]) -> Option<Vec<Message>> {
    let made = calls(entries);
    let result = |call: &ToolCall| made.iter().find(|(made, _)| made.id == call.id)?.1.clone();
    let content = if reply.content == WITHHELD { String::new() } else { reply.content.clone() };
    std::iter::once(Some(Message { content, ..reply.clone() }))
        .chain(reply.tool_calls.iter().map(result))
        .collect()
}

fn calls(entries: &[Entry]) -> Vec<(ToolCall, Option<Message>)> {
    let mut calls: Vec<(ToolCall, Option<Message>)> = Vec::new();
    for entry in entries {
        match &entry.step {
            Step::ToolCall(call) => calls.push((call.clone(), None)),
            Step::ToolResult { id, content, is_error, .. } => {
                if let Some((_, result)) = calls.iter_mut().rfind(|(call, _)| call.id == *id) {
                    *result = Some(Message::tool_result(id, content, *is_error));
                }
            }
            _ => {}
        }
    }
    calls
}
