//! Reads a journal as the calls to models and tools that it tells of.

use hermes_api::{ErrorKind, ModelReply, Step, Task, ToolCall};

/// How a setback begins that is one failed attempt at a model, whose name follows.
const ASKING: &str = "asking ";

pub struct Call<'a> {
    pub callee: Callee<'a>,
    /// Milliseconds since the task began.
    pub began_ms: u64,
    pub ended_ms: u64,
    pub error: Option<ErrorKind>,
}

pub enum Callee<'a> {
    /// One attempt. The journal doesn't name the model of a failed attempt that no other followed.
    Model { name: Option<&'a str>, purpose: &'a str, reply: Option<&'a ModelReply> },
    /// With no name, the model asked for a tool that it was never offered.
    Tool { name: Option<&'a str>, id: &'a str },
}

/// A prompt that has no reply yet. Tools run side by side and may each ask the model, so there can be several.
struct Question<'a> {
    purpose: &'a str,
    asked_ms: u64,
    attempt_ms: u64,
    /// The first failure after it, which is taken for its own if no reply ever comes.
    failure: Option<(u64, ErrorKind)>,
}

impl<'a> Question<'a> {
    fn attempt(
        &self,
        name: Option<&'a str>,
        ended_ms: u64,
        end: Result<&'a ModelReply, ErrorKind>,
    ) -> Call<'a> {
        let callee = Callee::Model { name, purpose: self.purpose, reply: end.ok() };
        Call { callee, began_ms: self.attempt_ms, ended_ms, error: end.err() }
    }
}

/// What a call that never ended is said to have ended with: the task's own error, and the task's end.
fn cut_short(task: &Task) -> (u64, ErrorKind) {
    (task.duration_ms, task.error.as_ref().map_or(ErrorKind::Failed, |error| error.kind))
}

pub fn made_by(task: &Task) -> Vec<Call<'_>> {
    let mut calls = Vec::new();
    add_model_calls(task, &mut calls);
    add_tool_calls(task, &mut calls);
    calls
}

fn add_model_calls<'a>(task: &'a Task, calls: &mut Vec<Call<'a>>) {
    let mut open: Vec<Question> = Vec::new();
    for entry in &task.steps {
        let now = entry.at_ms;
        match &entry.step {
            Step::Prompt { purpose, .. } => {
                open.push(Question { purpose, asked_ms: now, attempt_ms: now, failure: None });
            }
            Step::Setback { during, error } => match (open.last_mut(), during.strip_prefix(ASKING)) {
                (Some(question), Some(model)) => {
                    calls.push(question.attempt(Some(model), now, Err(error.kind)));
                    question.attempt_ms = now;
                }
                (Some(question), None) => _ = question.failure.get_or_insert((now, error.kind)),
                (None, _) => {}
            },
            Step::Reply { duration_ms, reply } => {
                let asked_ms = now.saturating_sub(*duration_ms);
                // Of two that were asked in the same millisecond, the earlier may have failed already.
                let latest_first = open.iter().enumerate().rev();
                let nearest = latest_first.min_by_key(|(_, question)| question.asked_ms.abs_diff(asked_ms));
                if let Some((index, _)) = nearest {
                    calls.push(open.remove(index).attempt(Some(&reply.model), now, Ok(reply)));
                }
            }
            _ => {}
        }
    }
    calls.extend(open.iter().map(|question| {
        let (ended_ms, kind) = question.failure.unwrap_or_else(|| cut_short(task));
        question.attempt(None, ended_ms, Err(kind))
    }));
}

fn add_tool_calls<'a>(task: &'a Task, calls: &mut Vec<Call<'a>>) {
    let offered = |name: &str| {
        let offers =
            |step: &Step| matches!(step, Step::Prompt { tools, .. } if tools.iter().any(|tool| tool == name));
        task.steps.iter().any(|entry| offers(&entry.step))
    };
    let mut add = |call: &'a ToolCall, began_ms, ended_ms, error: Option<ErrorKind>| {
        let name = Some(call.name.as_str()).filter(|name| error.is_none() || offered(name));
        calls.push(Call { callee: Callee::Tool { name, id: &call.id }, began_ms, ended_ms, error });
    };
    let mut open: Vec<(&ToolCall, u64)> = Vec::new();
    for entry in &task.steps {
        match &entry.step {
            Step::ToolCall(call) => open.push((call, entry.at_ms)),
            Step::ToolResult { id, is_error, duration_ms, .. } => {
                if let Some(index) = open.iter().position(|(call, _)| call.id == *id) {
                    let (call, began_ms) = (open.remove(index).0, entry.at_ms.saturating_sub(*duration_ms));
                    add(call, began_ms, entry.at_ms, is_error.then_some(ErrorKind::Failed));
                }
            }
            _ => {}
        }
    }
    let (ended_ms, kind) = cut_short(task);
    open.into_iter().for_each(|(call, began_ms)| add(call, began_ms, ended_ms, Some(kind)));
}
