//! A task as spans, by OpenTelemetry's conventions for generative AI.
//!
//! Nothing that was said goes into them. An error's message may quote what was, so only its kind does.

use std::{
    iter::once,
    time::{SystemTime, UNIX_EPOCH},
};

use hermes_api::{ErrorKind, Step, Task, Usage};

use super::wire::{self, KeyValue, Status};
use crate::{
    Span,
    calls::{Call, Callee},
    kind_name,
};

const NANOS_PER_MILLI: u64 = 1_000_000;

/// The task's own span, then one for each of `calls`.
pub fn of<'a>(task: &'a Task, calls: &'a [Call], place: &'a Span) -> impl Iterator<Item = wire::Span> + 'a {
    // A journal's clock starts when the task leaves the queue, and the task has only just ended.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64);
    let time = move |at_ms: u64| {
        now.saturating_sub(task.duration_ms.saturating_sub(at_ms).saturating_mul(NANOS_PER_MILLI))
    };
    let created = u64::try_from(task.opening.created.as_nanosecond()).unwrap_or(u64::MAX);
    let root = invoke_agent(task).finish(
        place,
        created.min(time(0)),
        now,
        task.error.as_ref().map(|error| error.kind),
    );
    once(root).chain(calls.iter().map(move |call| {
        call_to(&call.callee).finish(&place.child(), time(call.began_ms), time(call.ended_ms), call.error)
    }))
}

fn invoke_agent(task: &Task) -> Draft {
    let opening = &task.opening;
    let mut span = Draft::new("invoke_agent", "gen_ai.agent.name", Some(&opening.agent), wire::INTERNAL);
    span.text("hermes.task.id", &opening.id);
    if let Some(session) = &opening.session {
        span.text("gen_ai.conversation.id", session);
    }
    // The first route is the one that this agent took.
    match task
        .steps
        .iter()
        .map(|entry| &entry.step)
        .find(|step| matches!(step, Step::Route(_) | Step::Cached { .. }))
    {
        Some(Step::Route(route)) => span.text("hermes.handler", &route.handler),
        Some(Step::Cached { task }) => span.text("hermes.cached_from", task),
        _ => {}
    }
    span.usage(task.usage);
    span
}

fn call_to(callee: &Callee) -> Draft {
    match *callee {
        Callee::Model { name, purpose, reply } => {
            let mut span = Draft::new("chat", "gen_ai.request.model", name, wire::CLIENT);
            span.text("hermes.purpose", purpose);
            span.usage(reply.map(|reply| reply.usage).unwrap_or_default());
            span
        }
        Callee::Tool { name, id } => {
            let mut span = Draft::new("execute_tool", "gen_ai.tool.name", name, wire::INTERNAL);
            span.text("gen_ai.tool.type", "function");
            span.text("gen_ai.tool.call.id", id);
            span
        }
    }
}

struct Draft {
    name: String,
    kind: u64,
    attributes: Vec<KeyValue>,
}

impl Draft {
    /// A span is named for its operation and its subject, and has both as attributes too.
    fn new(operation: &str, subject_key: &str, subject: Option<&str>, kind: u64) -> Self {
        let mut span = Self { name: operation.into(), kind, attributes: Vec::with_capacity(8) };
        span.text("gen_ai.operation.name", operation);
        if let Some(subject) = subject {
            span.name = format!("{operation} {}", short(subject));
            span.text(subject_key, subject);
        }
        span
    }

    fn text(&mut self, key: &str, value: &str) {
        self.attributes.push(KeyValue::text(key, short(value)));
    }

    /// Zero means that the model gave no count, so it is left out.
    fn usage(&mut self, usage: Usage) {
        let counts = [
            ("gen_ai.usage.input_tokens", usage.input_tokens),
            ("gen_ai.usage.output_tokens", usage.output_tokens),
            ("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens),
        ];
        let given = counts.into_iter().filter(|(_, count)| *count > 0);
        self.attributes.extend(given.map(|(key, count)| KeyValue::count(key, count)));
    }

    fn finish(mut self, place: &Span, began: u64, ended: u64, error: Option<ErrorKind>) -> wire::Span {
        let error = error.map(kind_name);
        error.iter().for_each(|kind| self.text("error.type", kind));
        wire::Span {
            trace_id: place.trace.to_be_bytes().into(),
            span_id: place.id.to_be_bytes().into(),
            parent_span_id: place.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: self.name,
            kind: self.kind,
            start_time_unix_nano: began,
            end_time_unix_nano: ended,
            attributes: self.attributes,
            status: error.map(|message| Status { message, code: wire::ERROR }),
        }
    }
}

/// Clients and models choose some values, and the queue is bounded only if each span is.
fn short(value: &str) -> &str {
    &value[..value.floor_char_boundary(256)]
}
