//! A conversation for the dialects' tests, with the special token `<X>` in every place that text can come from.

use hermes_api::ModelRequest;
use serde_json::json;

use super::prompt::{Prompt, SEAM, Specials};

pub fn specials() -> Specials {
    Specials(vec!["<X>".into()])
}

/// The turns as `role: content`, once it is sure that the special token is live nowhere.
pub fn turns(prompt: &Prompt) -> Vec<String> {
    assert!(prompt.turns_with_offer().iter().all(|turn| !turn.content.contains("<X>")));
    prompt
        .turns
        .iter()
        .map(|turn| format!("{}: {}", turn.role.as_str(), turn.content.replace(SEAM, "")))
        .collect()
}

pub fn request() -> ModelRequest {
    let call = |id, city| json!({"id": id, "name": "reply", "arguments": {"city": city}});
    let request = json!({
        "tools": [{"name": "reply", "description": "<X>", "parameters": {}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi <X>"},
            {"role": "assistant", "content": "Hello <X>"},
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "tool_calls": [call("1", "Oslo"), call("2", "<X>")]},
            {"role": "tool", "tool_call_id": "1", "content": "Snow"},
            {"role": "tool", "tool_call_id": "2", "content": "No <X>", "is_error": true},
        ],
    });
    serde_json::from_value(request).unwrap()
}
