//! Reads chat-completions chunks. Any field may be missing or null, and the leaves may be of any type.

use std::collections::BTreeMap;

use hermes_api::{Object, ToolCall, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    calls::{Fragment, arguments_text},
    draft::Draft,
    failure::{has_envelope, is_report},
    framing::{not_a_reply, parse},
    protocol::{Outgoing, Protocol, Setback, text},
};

#[derive(Deserialize, Default)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Value,
    error: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Value,
    usage: Value,
    error: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Delta {
    content: Value,
    refusal: Value,
    reasoning_content: Value,
    reasoning: Value,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
    /// How a single call was sent before there were `tool_calls`.
    function_call: Value,
}

#[derive(Default)]
pub struct ChatCompletions {
    /// The key that reasoning came under, which it must go back under, and its text.
    reasoning: Option<(&'static str, String)>,
    reasoning_details: Vec<Value>,
    /// By the position of its call.
    extra_content: BTreeMap<usize, Value>,
}

impl Protocol for ChatCompletions {
    fn request(outgoing: &Outgoing) -> serde_json::Result<Vec<u8>> {
        super::request::write(outgoing)
    }

    fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback> {
        match json {
            "[DONE]" => draft.closed = true,
            _ if json.starts_with('[') => return Err(Setback::Reported),
            _ => self.chunk(parse(json)?, false, draft)?,
        }
        Ok(())
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback> {
        let chunk: Chunk = if json.starts_with('[') { Chunk::default() } else { parse(json)? };
        if chunk.choices.is_none() {
            let reports = has_envelope(json);
            return Err(if reports { Setback::Reported } else { not_a_reply(json).into() });
        }
        draft.closed = true;
        self.chunk(chunk, true, draft)
    }

    fn into_state(self, calls: &[ToolCall]) -> Option<Value> {
        let mut state = Object::new();
        if !self.reasoning_details.is_empty() {
            // The details hold the plain reasoning too.
            state.insert("reasoning_details".into(), self.reasoning_details.into());
        } else if let Some((key, text)) = self.reasoning {
            state.insert(key.into(), text.into());
        }
        let extras =
            self.extra_content.into_iter().filter_map(|(at, extra)| Some((calls.get(at)?.id.clone(), extra)));
        let extras: Object = extras.collect();
        if !extras.is_empty() {
            state.insert("extra_content".into(), extras.into());
        }
        (!state.is_empty()).then(|| state.into())
    }
}

impl ChatCompletions {
    /// `whole` says that each call in `chunk` is complete, and no fragment.
    fn chunk(&mut self, chunk: Chunk, whole: bool, draft: &mut Draft) -> Result<(), Setback> {
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        if is_report(&chunk.error) || is_report(&choice.error) {
            return Err(Setback::Reported);
        }
        if let Some(usage) = read_usage(&chunk.usage).or_else(|| read_usage(&choice.usage)) {
            draft.usage = usage;
        }
        draft.stop(text(&choice.finish_reason))?;
        let delta = if whole { choice.message.or(choice.delta) } else { choice.delta.or(choice.message) };
        let Some(delta) = delta else { return Ok(()) };

        self.keep_reasoning(&delta, draft)?;
        for detail in delta.reasoning_details.into_iter().flatten() {
            draft.count(detail.to_string().len())?;
            self.reasoning_details.push(detail);
        }
        match &delta.content {
            Value::Array(parts) => parts.iter().try_for_each(|part| draft.text(text(&part["text"])))?,
            content => draft.text(text(content))?,
        }
        draft.text(text(&delta.refusal))?;
        match delta.tool_calls.filter(|calls| !calls.is_empty()) {
            Some(calls) => calls.iter().try_for_each(|call| self.call(call, &call["function"], whole, draft)),
            None => self.call(&Value::Null, &delta.function_call, whole, draft),
        }
    }

    fn keep_reasoning(&mut self, delta: &Delta, draft: &mut Draft) -> Result<(), Setback> {
        // A server that fills both keys says the same in each.
        let (key, piece) = match (delta.reasoning_content.as_str(), delta.reasoning.as_str()) {
            (None | Some(""), Some(piece)) if !piece.is_empty() => ("reasoning", piece),
            (Some(piece), _) => ("reasoning_content", piece),
            _ => return Ok(()),
        };
        match &mut self.reasoning {
            Some((_, text)) if !text.is_empty() => text.push_str(piece),
            unset => *unset = Some((key, piece.to_owned())),
        }
        Ok(draft.reasoning(piece)?)
    }

    fn call(
        &mut self,
        call: &Value,
        function: &Value,
        whole: bool,
        draft: &mut Draft,
    ) -> Result<(), Setback> {
        let (id, name, arguments) =
            (text(&call["id"]), text(&function["name"]), arguments_text(&function["arguments"]));
        let extra = call.get("extra_content").filter(|extra| !extra.is_null());
        if id.is_empty() && name.is_empty() && arguments.is_empty() && extra.is_none() {
            return Ok(());
        }
        let fragment = Fragment { index: call["index"].as_i64(), id, name, arguments: &arguments };
        let position = if whole { draft.open_call(fragment)? } else { draft.continue_call(fragment)? };
        if let Some(extra) = extra {
            draft.count(extra.to_string().len())?;
            self.extra_content.insert(position, extra.clone());
        }
        Ok(())
    }
}

fn read_usage(usage: &Value) -> Option<Usage> {
    let cached = [
        &usage["prompt_tokens_details"]["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cached_tokens"],
    ];
    let usage = Usage {
        input_tokens: usage["prompt_tokens"].as_u64().unwrap_or_default(),
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or_default(),
        cached_tokens: cached.into_iter().find_map(Value::as_u64).unwrap_or_default(),
    };
    (usage != Usage::default()).then_some(usage)
}
