use hermes_api::{Result, Task};
pub use hermes_telemetry::{Span, Telemetry};
pub use serde_json::{Value, json};

/// Stands wherever a journal holds something that was said.
pub const SAID: &str = "something private";

pub fn start(variables: &[(&str, &str)]) -> Result<Telemetry> {
    Telemetry::start(&|name| {
        variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
    })
}

/// A task of the agent `demo`, with each step at its millisecond.
pub fn task<const N: usize>(steps: [(u64, Value); N]) -> Task {
    let opening = json!({"id": "t1", "agent": "demo", "session": "s1", "input": SAID, "created": "2020-01-01T00:00:00Z"});
    let entries = steps.map(|(at_ms, mut step)| {
        step["at_ms"] = at_ms.into();
        serde_json::from_value(step).unwrap()
    });
    Task::replay(serde_json::from_value(opening).unwrap(), entries.into())
}

/// The first model is down, the second calls a tool and then answers.
pub fn task_with_fallback() -> Task {
    task([
        (0, prompt("chat")),
        (100, setback("asking first", "unavailable")),
        (350, reply("second", 350)),
        (350, tool_call("c1", "add")),
        (400, tool_result("c1", "add", 50, false)),
        (400, prompt("chat")),
        (900, reply("second", 500)),
        (1000, done()),
    ])
}

pub fn prompt(purpose: &str) -> Value {
    let messages = [json!({"role": "user", "content": SAID})];
    json!({"type": "prompt", "purpose": purpose, "repeats": 0, "messages": messages, "tools": ["add"]})
}

pub fn reply(model: &str, duration_ms: u64) -> Value {
    json!({
        "type": "reply",
        "duration_ms": duration_ms,
        "model": model,
        "message": {"role": "assistant", "content": SAID},
        "usage": {"input_tokens": 10, "output_tokens": 3, "cached_tokens": 4},
    })
}

pub fn setback(during: &str, kind: &str) -> Value {
    json!({"type": "setback", "during": during, "error": {"kind": kind, "message": SAID}})
}

pub fn tool_call(id: &str, name: &str) -> Value {
    json!({"type": "tool_call", "id": id, "name": name, "arguments": {"text": SAID}})
}

pub fn tool_result(id: &str, name: &str, duration_ms: u64, is_error: bool) -> Value {
    json!({"type": "tool_result", "id": id, "name": name, "content": SAID, "is_error": is_error, "duration_ms": duration_ms})
}

pub fn done() -> Value {
    json!({"type": "done", "output": SAID})
}

pub fn failed(kind: &str) -> Value {
    json!({"type": "failed", "error": {"kind": kind, "message": SAID}})
}

#[track_caller]
pub fn assert_has(metrics: &str, expected: &[&str]) {
    for line in expected {
        assert!(metrics.lines().any(|found| found == *line), "no `{line}` in\n{metrics}");
    }
}
