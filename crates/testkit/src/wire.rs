//! Well-behaved replies of an OpenAI-style server.

use serde_json::{Value, json};

use crate::Response;

/// One streamed chunk that carries `delta`.
pub fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

/// Ends a stream properly, with 10 tokens in and 5 out.
pub fn finish(stream: Response, reason: &str) -> Response {
    stream
        .data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
        .data(json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}))
        .data("[DONE]")
}

pub fn says(text: &str) -> Response {
    finish(Response::events().data(chunk(json!({"role": "assistant", "content": text}))), "stop")
}

/// Asks for these tools at once, with the ids `call_0`, `call_1` and so on.
pub fn calls(tools: &[(&str, Value)]) -> Response {
    let stream = tools.iter().enumerate().fold(Response::events(), |stream, (index, (name, arguments))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call =
            json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": function});
        stream.data(chunk(json!({"tool_calls": [call]})))
    });
    finish(stream, "tool_calls")
}

pub fn fails(status: u16, message: &str) -> Response {
    Response::json(status, json!({"error": {"message": message}}))
}
