//! A task in the words of OpenAI's chat completions.

use std::sync::atomic::{AtomicBool, Ordering};

use hermes_runtime::api::{Event, Step, Task};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{failure::Failure, running::Wording};

#[derive(Serialize, JsonSchema)]
pub(super) struct Completion {
    id: String,
    object: &'static str,
    created: i64,
    model: String,
    choices: [Choice; 1],
    usage: TokenCounts,
}

#[derive(Serialize, JsonSchema)]
struct Choice {
    index: u8,
    message: Said,
    finish_reason: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Said {
    role: &'static str,
    content: String,
}

/// Over all of the task's requests to its model.
#[derive(Serialize, JsonSchema)]
struct TokenCounts {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

pub(super) struct Reply {
    id: String,
    created: i64,
    model: String,
    with_usage: bool,
    /// Whether text has been sent since the last tool call.
    has_spoken: AtomicBool,
}

impl Reply {
    pub fn new(task: &str, model: String, with_usage: bool) -> Self {
        let created = jiff::Timestamp::now().as_second();
        Self {
            id: format!("chatcmpl-{task}"),
            created,
            model,
            with_usage,
            has_spoken: AtomicBool::new(false),
        }
    }

    pub fn whole(self, task: Task) -> Completion {
        let (finish_reason, usage) = (finish_reason(&task), counts(&task));
        let message = Said { role: "assistant", content: task.output.unwrap_or_default() };
        let Self { id, created, model, .. } = self;
        Completion {
            id,
            object: "chat.completion",
            created,
            model,
            choices: [Choice { index: 0, message, finish_reason }],
            usage,
        }
    }

    fn chunk(&self, choices: Value, usage: Option<TokenCounts>) -> String {
        let Self { id, created, model, .. } = self;
        let object = "chat.completion.chunk";
        data(
            json!({"id": id, "object": object, "created": created, "model": model, "choices": choices, "usage": usage}),
        )
    }

    fn delta(&self, delta: Value, finish_reason: Option<&str>) -> String {
        self.chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]), None)
    }
}

impl Wording for Reply {
    fn start(&self) -> String {
        self.delta(json!({"role": "assistant", "content": ""}), None)
    }

    fn event(&self, event: Event<'_>) -> String {
        let text = match event {
            Event::Text(text) => {
                self.has_spoken.store(true, Ordering::Relaxed);
                text
            }
            // What the model says before a tool call must not run into what it says after.
            Event::Step(entry)
                if matches!(entry.step, Step::ToolCall(_))
                    && self.has_spoken.swap(false, Ordering::Relaxed) =>
            {
                "\n\n"
            }
            _ => return String::new(),
        };
        self.delta(json!({"content": text}), None)
    }

    fn end(&self, outcome: Result<&Task, (Failure, Option<&Task>)>) -> String {
        let last = match outcome {
            Ok(task) if self.with_usage => {
                self.delta(json!({}), Some(finish_reason(task))) + &self.chunk(json!([]), Some(counts(task)))
            }
            Ok(task) => self.delta(json!({}), Some(finish_reason(task))),
            Err((failure, _)) => data(json!(failure.openai_body())),
        };
        last + "data: [DONE]\n\n"
    }
}

fn data(value: Value) -> String {
    format!("data: {value}\n\n")
}

fn finish_reason(task: &Task) -> &'static str {
    let truncated = task.steps.iter().rev().find_map(|entry| match &entry.step {
        Step::Reply { reply, .. } => Some(reply.truncated),
        _ => None,
    });
    if truncated == Some(true) { "length" } else { "stop" }
}

fn counts(Task { usage, .. }: &Task) -> TokenCounts {
    let (prompt_tokens, completion_tokens) = (usage.input_tokens, usage.output_tokens);
    TokenCounts {
        prompt_tokens,
        completion_tokens,
        total_tokens: prompt_tokens.saturating_add(completion_tokens),
    }
}
