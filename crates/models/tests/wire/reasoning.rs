//! Reasoning and signatures, which go back to the model that made them and to no other.

use crate::support::*;

fn call() -> Value {
    json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "time", "arguments": "{}"}}]})
}

fn thinks_then(key: &str, delta: Value) -> Response {
    finish(deltas([json!({key: "Let me "}), json!({key: "see."}), delta]), "stop")
}

fn keys(message: &Value) -> Vec<&str> {
    message.as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn reasoning_is_neither_shown_nor_part_of_the_text() {
    let rig = Rig::new([thinks_then("reasoning_content", json!({"content": "Noon."}))]);
    assert_eq!(rig.reply().await.message.content, "Noon.");
    assert_eq!(rig.shown(), ["Noon."]);
}

#[tokio::test]
async fn deepseek_gets_reasoning_back_on_every_message_of_a_tool_turn() {
    let rig =
        Rig::new([call(), json!({"content": "Noon."})].map(|delta| thinks_then("reasoning_content", delta)));
    let mut request = after(rig.reply().await.message);
    let answer = rig.ask(&request).await.unwrap().message;
    request.messages.extend([answer.clone(), Message::user("Thanks"), answer, Message::user("Bye")]);
    let body = rig.body_of(&request).await;
    let sent = [1, 3, 5].map(|at| body["messages"][at]["reasoning_content"].as_str());
    assert_eq!(sent, [Some("Let me see."), Some("Let me see."), None]);
}

#[tokio::test]
async fn deepseek_gets_the_key_even_when_the_text_was_empty() {
    let rig = Rig::new([finish(deltas([json!({"reasoning_content": ""}), call()]), "tool_calls")]);
    assert_eq!(rig.replayed().await["reasoning_content"], "");
}

#[tokio::test]
async fn deepseek_gets_an_empty_key_on_another_models_call() {
    let refusal = fails(400, "The `reasoning_content` in the thinking mode must be passed back to the API.");
    let body = Rig::new([refusal, says("ok")]).body_of(&after(calling(&[("a", "time")]))).await;
    assert_eq!(body["messages"][1]["reasoning_content"], "");
    assert_eq!(keys(&body["messages"][0]), ["role", "content"]);
}

#[tokio::test]
async fn kimi_gets_reasoning_that_is_never_empty() {
    let refusal = fails(400, "reasoning_content is missing in assistant tool call message at index 1");
    let rig = Rig::new([
        finish(deltas([json!({"reasoning_content": ""}), call()]), "tool_calls"),
        refusal,
        says("ok"),
    ]);
    assert_eq!(rig.replayed().await["reasoning_content"], " ");
}

#[tokio::test]
async fn gemini_gets_extra_content_back_unchanged_on_the_same_call() {
    let extra = json!({"google": {"thought_signature": "c2ln"}, "vertex": {"x": 1}});
    let function = json!({"name": "time", "arguments": "{}"});
    let calls =
        json!([{"id": "", "function": function, "extra_content": extra}, {"id": "", "function": function}]);
    let replayed = Rig::new([finish(deltas([json!({"tool_calls": calls})]), "stop")]).replayed().await;
    assert_eq!(replayed["tool_calls"][0]["extra_content"], extra);
    assert_eq!(keys(&replayed["tool_calls"][1]), ["type", "id", "function"]);
}

#[tokio::test]
async fn gemini_gets_a_stand_in_signature_on_another_models_call() {
    let rig = Rig::new([
        fails(400, "Function call is missing a thought_signature in functionCall parts."),
        says("ok"),
    ]);
    let body = rig.body_of(&after(calling(&[("a", "time")]))).await;
    let extra = &body["messages"][1]["tool_calls"][0]["extra_content"];
    assert_eq!(extra["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[tokio::test]
async fn openrouter_gets_reasoning_details_back_unchanged_and_in_order() {
    let details = [
        json!({"type": "reasoning.text", "text": "Hm"}),
        json!({"type": "reasoning.encrypted", "data": "x"}),
    ];
    let pieces = details.iter().map(|detail| json!({"reasoning": "Hm", "reasoning_details": [detail]}));
    let replayed = Rig::new([finish(deltas(pieces.chain([call()])), "tool_calls")]).replayed().await;
    assert_eq!(replayed["reasoning_details"], json!(details));
    assert_eq!(replayed.get("reasoning"), None);
}

#[tokio::test]
async fn vllm_ollama_lm_studio_and_llama_cpp_get_the_key_that_they_used() {
    for key in ["reasoning", "reasoning_content"] {
        let replayed = Rig::new([thinks_then(key, call())]).replayed().await;
        assert_eq!(keys(&replayed), ["role", "content", "tool_calls", key]);
        assert_eq!(replayed[key], "Let me see.");
    }
}

#[tokio::test]
async fn of_two_reasoning_keys_one_is_taken() {
    let rig =
        Rig::new([finish(deltas([json!({"reasoning": "Hm", "reasoning_content": "Hm"}), call()]), "stop")]);
    let replayed = rig.replayed().await;
    assert_eq!((&replayed["reasoning_content"], replayed.get("reasoning")), (&json!("Hm"), None));
}

#[tokio::test]
async fn reasoning_goes_to_no_other_server_and_no_other_model() {
    let maker = Rig::new([thinks_then("reasoning_content", call())]);
    let request = after(maker.reply().await.message);
    let elsewhere = Rig::new([says("ok")]).body_of(&request).await;
    let sibling = Rig::with([], |settings| {
        (settings.endpoint, settings.model_name) =
            (Some(format!("{}/v1", maker.server.url())), Some("other".into()));
    });
    sibling.ask(&request).await.unwrap();
    for body in [&elsewhere, &maker.bodies()[1]] {
        assert_eq!(keys(&body["messages"][1]), ["role", "content", "tool_calls"]);
    }
}

#[tokio::test]
async fn replay_can_be_turned_off_or_on_for_every_message() {
    let rig =
        |delta, replay| Rig::with([thinks_then("reasoning", delta)], |s| s.replay_reasoning = Some(replay));
    assert_eq!(rig(call(), false).replayed().await.get("reasoning"), None);
    assert_eq!(rig(json!({"content": "Noon."}), true).replayed().await["reasoning"], "Let me see.");
}

#[tokio::test]
async fn the_old_deepseek_reasoner_refuses_its_own_reasoning() {
    let refusal = fails(400, "The reasoning_content is an intermediate result and must not be in the input.");
    let rig = Rig::new([thinks_then("reasoning_content", call()), refusal, says("ok")]);
    assert_eq!(rig.replayed().await.get("reasoning_content"), None);
}
