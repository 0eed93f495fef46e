//! Writes a Messages request.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use hermes_api::{Message, Object, Role};
use serde::Serialize;
use serde_json::{Result, Value, json};

use super::is_thinking;
use crate::{body::Body, protocol::Outgoing, schema::mended, tools::plain};

/// The API has no default of its own.
const DEFAULT_MAX_TOKENS: u64 = 8192;

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: String,
        name: Cow<'a, str>,
        input: &'a Object,
    },
    ToolResult {
        tool_use_id: String,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
struct WireTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
}

pub fn write(outgoing: &Outgoing) -> Result<Vec<u8>> {
    let Outgoing { request, tools, settings, quirks, .. } = outgoing;
    let system = request.messages.iter().find(|message| message.role == Role::System);
    // A thinking budget must leave room under `max_tokens` for the answer.
    let budget = settings.extra_body.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
    let max_tokens =
        settings.max_tokens.map_or(DEFAULT_MAX_TOKENS.saturating_add(budget.unwrap_or(0)), u64::from);
    let chosen = tools.chosen().filter(|_| !quirks.refuses_tool_choice);

    let mut body = Body::new(&settings.extra_body);
    body.field("model", settings.model_name.as_ref())?;
    body.field("max_tokens", Some(max_tokens))?;
    body.field("system", system.map(|message| &message.content).filter(|text| !text.trim().is_empty()))?;
    body.field("messages", Some(messages(outgoing)))?;
    body.field("tools", Some(declarations(outgoing)).filter(|tools| !tools.is_empty()))?;
    body.field("tool_choice", chosen.map(|tool| json!({"type": "tool", "name": tool.wire_name})))?;
    body.field("temperature", settings.temperature)?;
    body.field("stream", Some(true))?;
    body.finish()
}

fn declarations<'a>(outgoing: &Outgoing<'a>) -> Vec<WireTool<'a>> {
    let declarations = outgoing.tools.offered().iter().map(|tool| WireTool {
        name: &tool.wire_name,
        description: &tool.spec.description,
        input_schema: mended(&tool.spec.parameters),
    });
    declarations.collect()
}

/// Neighbours of one role are merged, which puts a round's results in one user message, ahead of its text.
fn messages<'a>(outgoing: &Outgoing<'a>) -> Vec<WireMessage<'a>> {
    let mut messages: Vec<WireMessage> = Vec::new();
    let mut ids = CallIds::default();
    for message in &outgoing.request.messages {
        let (role, content) = match message.role {
            Role::System => continue,
            Role::User => ("user", text_block(message).into_iter().collect()),
            Role::Assistant => ("assistant", assistant_blocks(message, &mut ids, outgoing)),
            Role::Tool => {
                let tool_use_id = ids.answered(message.tool_call_id.as_deref().unwrap_or_default());
                (
                    "user",
                    vec![Block::ToolResult {
                        tool_use_id,
                        content: &message.content,
                        is_error: message.is_error,
                    }],
                )
            }
        };
        match messages.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.role == role => last.content.extend(content),
            _ => messages.push(WireMessage { role, content }),
        }
    }
    messages
}

/// A blank text block is refused.
fn text_block(message: &Message) -> Option<Block<'_>> {
    (!message.content.trim().is_empty()).then_some(Block::Text { text: &message.content })
}

fn assistant_blocks<'a>(
    message: &'a Message,
    ids: &mut CallIds<'a>,
    outgoing: &Outgoing<'a>,
) -> Vec<Block<'a>> {
    let mut text = text_block(message);
    let mut calls = message.tool_calls.iter().map(|call| Block::ToolUse {
        id: ids.issue(&call.id),
        name: outgoing.tools.wire_name(&call.name),
        input: &call.arguments,
    });
    let layout = outgoing.own_state(message).and_then(Value::as_array).into_iter().flatten();
    let placed = layout.filter_map(|block| match block["type"].as_str() {
        Some("text") => text.take(),
        Some("tool_use") => calls.next(),
        _ => is_thinking(block).then_some(Block::Thinking(block)),
    });
    let mut blocks: Vec<_> = placed.collect();
    blocks.extend(text.into_iter().chain(calls));
    blocks
}

/// Here an id must be plain and unique in the whole request; other providers' are neither.
#[derive(Default)]
struct CallIds<'a> {
    issued: HashSet<String>,
    latest: HashMap<&'a str, String>,
}

impl<'a> CallIds<'a> {
    fn issue(&mut self, id: &'a str) -> String {
        let mut wire = plain(id);
        while !self.issued.insert(wire.clone()) {
            wire = format!("{wire}_{}", self.issued.len());
        }
        self.latest.insert(id, wire.clone());
        wire
    }

    fn answered(&self, id: &str) -> String {
        self.latest.get(id).cloned().unwrap_or_else(|| plain(id))
    }
}
