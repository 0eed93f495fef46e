//! Writes a chat-completions request in the plainest shape, which the most servers accept.

use std::{borrow::Cow, sync::LazyLock};

use hermes_api::{Message, Role};
use serde::Serialize;
use serde_json::{Result, Value, json};

use crate::{body::Body, protocol::Outgoing, quirks::Replay, schema::mended};

/// What Gemini takes in place of a signature on a call that another model made.
static UNSIGNED: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));

#[derive(Serialize, Default)]
struct WireMessage<'a> {
    role: &'static str,
    content: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

pub fn write(outgoing: &Outgoing) -> Result<Vec<u8>> {
    let Outgoing { request, tools, settings, quirks, .. } = outgoing;
    let streams = settings.extra_body.get("stream").is_none_or(|stream| stream == true);
    let has_calls = || request.messages.iter().any(|message| !message.tool_calls.is_empty());
    let sends_tools = !tools.offered().is_empty() || (quirks.needs_tools_key && has_calls());

    let mut body = Body::new(&settings.extra_body);
    body.field("model", settings.model_name.as_ref())?;
    body.field("messages", Some(messages(outgoing)?))?;
    body.field("tools", sends_tools.then(|| declarations(outgoing)))?;
    // With one tool on offer this equals naming it, which llama.cpp would ignore and LM Studio refuse.
    body.field(
        "tool_choice",
        (tools.chosen().is_some() && !quirks.refuses_tool_choice).then_some("required"),
    )?;
    body.field("temperature", settings.temperature)?;
    body.field(quirks.max_tokens_key, settings.max_tokens)?;
    body.field("stream", Some(true))?;
    body.field(
        "stream_options",
        (streams && !quirks.refuses_stream_options).then(|| json!({"include_usage": true})),
    )?;
    body.finish()
}

fn declarations<'a>(outgoing: &Outgoing<'a>) -> Vec<WireTool<'a>> {
    let declarations = outgoing.tools.offered().iter().map(|tool| Declaration {
        name: &tool.wire_name,
        description: &tool.spec.description,
        parameters: mended(&tool.spec.parameters),
    });
    declarations.map(|function| WireTool { function }).collect()
}

fn messages<'a>(outgoing: &Outgoing<'a>) -> Result<Vec<WireMessage<'a>>> {
    let mut messages = Vec::with_capacity(outgoing.request.messages.len());
    let mut in_tool_turn = false;
    for message in &outgoing.request.messages {
        in_tool_turn = message.role != Role::User && (in_tool_turn || !message.tool_calls.is_empty());
        let state = outgoing.own_state(message).unwrap_or(&Value::Null);
        let mut wire = WireMessage {
            role: message.role.as_str(),
            content: &message.content,
            tool_calls: calls(message, state, outgoing)?,
            tool_call_id: message.tool_call_id.as_deref(),
            reasoning_details: state.get("reasoning_details"),
            ..WireMessage::default()
        };
        let replays = match outgoing.quirks.replay {
            Replay::Never => false,
            Replay::ToolTurns => in_tool_turn,
            Replay::Always => true,
        };
        if replays && message.role == Role::Assistant {
            let stored = state["reasoning_content"].as_str();
            wire.reasoning_content =
                stored.filter(|text| !text.is_empty()).or(outgoing.quirks.reasoning_filler).or(stored);
            wire.reasoning = state["reasoning"].as_str();
        }
        messages.push(wire);
    }
    Ok(messages)
}

fn calls<'a>(message: &'a Message, state: &'a Value, outgoing: &Outgoing<'a>) -> Result<Vec<WireCall<'a>>> {
    let mut calls = Vec::with_capacity(message.tool_calls.len());
    for call in &message.tool_calls {
        let (name, arguments) =
            (outgoing.tools.wire_name(&call.name), serde_json::to_string(&call.arguments)?);
        // Gemini signs, and checks, only the first of parallel calls.
        let stand_in = (outgoing.quirks.needs_signatures && calls.is_empty()).then(|| &*UNSIGNED);
        let extra_content = state["extra_content"].get(&call.id).or(stand_in);
        calls.push(WireCall { id: &call.id, function: Invocation { name, arguments }, extra_content });
    }
    Ok(calls)
}
