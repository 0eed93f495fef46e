//! Reads Messages events. Events, blocks and deltas of a kind that we don't know are skipped.

use std::collections::HashMap;

use hermes_api::{Result, ToolCall};
use serde_json::{Value, json};

use super::is_thinking;
use crate::{
    calls::{Fragment, arguments_text},
    draft::Draft,
    failure::{has_envelope, is_report},
    framing::{not_a_reply, parse},
    protocol::{Outgoing, Protocol, Setback, text},
};

#[derive(Default)]
pub struct Messages {
    /// The provider state so far.
    blocks: Vec<Value>,
    /// Where in `blocks` each `index` is.
    positions: HashMap<Option<i64>, usize>,
    fresh_tokens: u64,
    cache_written_tokens: u64,
}

impl Protocol for Messages {
    fn request(outgoing: &Outgoing) -> serde_json::Result<Vec<u8>> {
        super::request::write(outgoing)
    }

    fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback> {
        // Some compatible servers add the other protocol's ending.
        if json == "[DONE]" {
            return Ok(());
        }
        let event: Value = parse(json)?;
        let index = event["index"].as_i64();
        match text(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.start_block(index, &event["content_block"], draft)?,
            "content_block_delta" => self.extend_block(index, &event["delta"], draft)?,
            "message_delta" => {
                self.usage(&event["usage"], draft);
                draft.stop(text(&event["delta"]["stop_reason"]))?;
            }
            "message_stop" => draft.closed = true,
            kind if kind == "error" || is_report(&event["error"]) => return Err(Setback::Reported),
            "" if event.get("choices").is_some() => return Err(not_a_reply(json).into()),
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, json: &str, draft: &mut Draft) -> Result<(), Setback> {
        let message: Value = parse(json)?;
        let Some(blocks) = message["content"].as_array() else {
            return Err(if has_envelope(json) { Setback::Reported } else { not_a_reply(json).into() });
        };
        draft.stop(text(&message["stop_reason"]))?;
        draft.closed = true;
        self.usage(&message["usage"], draft);
        Ok(blocks.iter().try_for_each(|block| self.start_block(None, block, draft))?)
    }

    fn into_state(self, _calls: &[ToolCall]) -> Option<Value> {
        self.blocks.iter().any(is_thinking).then(|| self.blocks.into())
    }
}

impl Messages {
    fn start_block(&mut self, index: Option<i64>, block: &Value, draft: &mut Draft) -> Result<()> {
        match text(&block["type"]) {
            "text" => draft.text(text(&block["text"]))?,
            "tool_use" => {
                // A stream opens with `{}`, and the real input follows as deltas.
                let input =
                    if block["input"] == json!({}) { "".into() } else { arguments_text(&block["input"]) };
                let (id, name) = (text(&block["id"]), text(&block["name"]));
                draft.open_call(Fragment { index, id, name, arguments: &input })?;
            }
            _ => {}
        }
        let kept = if is_thinking(block) { block.clone() } else { json!({"type": block["type"]}) };
        draft.count(kept.to_string().len())?;
        self.positions.insert(index, self.blocks.len());
        self.blocks.push(kept);
        Ok(())
    }

    fn extend_block(&mut self, index: Option<i64>, delta: &Value, draft: &mut Draft) -> Result<()> {
        let block = self.positions.get(&index).and_then(|&position| self.blocks.get_mut(position));
        match (text(&delta["type"]), block) {
            ("text_delta", _) => draft.text(text(&delta["text"])),
            // The server's own tools stream their input too, and are not ours to run.
            ("input_json_delta", Some(block)) if block["type"] == "tool_use" => {
                let arguments = text(&delta["partial_json"]);
                draft.continue_call(Fragment { index, arguments, ..Fragment::default() }).map(drop)
            }
            ("thinking_delta", Some(block)) => draft.reasoning(append(block, delta, "thinking")),
            ("signature_delta", Some(block)) => draft.reasoning(append(block, delta, "signature")),
            _ => Ok(()),
        }
    }

    /// Each count is a running total, and one that is left out stands.
    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        let update =
            |count: &mut u64, key: &str| *count = usage[key].as_u64().filter(|&n| n > 0).unwrap_or(*count);
        update(&mut self.fresh_tokens, "input_tokens");
        update(&mut self.cache_written_tokens, "cache_creation_input_tokens");
        update(&mut draft.usage.cached_tokens, "cache_read_input_tokens");
        update(&mut draft.usage.output_tokens, "output_tokens");
        draft.usage.input_tokens = self
            .fresh_tokens
            .saturating_add(self.cache_written_tokens)
            .saturating_add(draft.usage.cached_tokens);
    }
}

/// Adds `delta[key]` to `block[key]`, and returns it.
fn append<'a>(block: &mut Value, delta: &'a Value, key: &str) -> &'a str {
    let piece = text(&delta[key]);
    match &mut block[key] {
        Value::String(whole) => whole.push_str(piece),
        unset => *unset = piece.into(),
    }
    piece
}
