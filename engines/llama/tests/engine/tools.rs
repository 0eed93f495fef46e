//! Tool calls, and the cache between the steps of a task.

use std::fs;

use hermes_api::{ErrorKind, ToolChoice, ToolSpec};
use serde_json::{Value, json};

use crate::{
    harness::{Home, ask, ask_with, force, next_step, tool, wait_until},
    puppet,
};

fn weather() -> ToolSpec {
    tool("get_weather", json!({"properties": {"city": {"enum": ["Paris", "Oslo"]}}, "required": ["city"]}))
}

fn ping() -> ToolSpec {
    tool("ping", json!({"type": "object", "properties": {}}))
}

#[tokio::test]
async fn a_second_step_does_not_evaluate_the_first_prompt_again() {
    let home = Home::new();
    let engine = home.small_model(json!({"max_tokens": 60})).await;
    let mut request = force("What is the weather in Oslo?", weather());
    request.tools = [weather(), ping()].into();
    let first = engine.complete(&request).await.unwrap();
    assert_eq!((first.message.tool_calls[0].name.as_str(), first.usage.cached_tokens), ("get_weather", 0));
    // As a router's or a summary's prompt would, between the steps.
    engine.complete(&ask("Say hello.")).await.unwrap();

    let second = engine.complete(&next_step(&request, &first, "Snow, 17 degrees")).await.unwrap();
    assert!(second.usage.cached_tokens >= first.usage.input_tokens, "{second:?}");
}

#[tokio::test]
async fn a_new_process_finds_the_tools_evaluated_unless_the_record_is_damaged() {
    let home = Home::new();
    let request = force("What is the weather in Oslo?", weather());
    let run = async || home.small_model(json!({})).await.complete(&request).await.unwrap();
    let (first, second) = (run().await, run().await);
    assert!(second.usage.cached_tokens > second.usage.input_tokens * 9 / 10, "{second:?}");
    assert_eq!(second.message, first.message);

    let record = home.path("hermes/@prompts").read_dir().unwrap().next().unwrap().unwrap();
    let file = fs::File::options().write(true).open(record.path()).unwrap();
    file.set_len(record.metadata().unwrap().len() / 2).unwrap();
    assert_eq!(run().await, first);
}

#[tokio::test]
async fn only_a_few_evaluated_prompts_are_kept() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "ok").await).await;
    engine.load().await.unwrap();
    for number in 0..6 {
        engine.complete(&ask_with("Hi", tool(&format!("tool{number}"), json!({})))).await.unwrap();
    }
    assert_eq!(home.path("hermes/@prompts").read_dir().unwrap().count(), 4);
}

#[tokio::test]
async fn a_cancel_stops_the_evaluation_of_a_prompt() {
    let home = Home::new();
    let engine = home.small_model(json!({})).await;
    let request = force(&"word ".repeat(1500), weather());
    let call = engine.begin(&request);
    let tools_evaluated = home.path("hermes/@prompts");
    wait_until("the evaluation to be under way", move || tools_evaluated.exists()).await;
    drop(call);
    let usage = engine.complete(&request).await.unwrap().usage;
    assert!((1..usage.input_tokens - 1).contains(&usage.cached_tokens), "{usage:?}");
}

#[tokio::test]
async fn prompts_with_and_without_tools_share_a_full_context() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "ok").await).await;
    engine.load().await.unwrap();
    let long = "x".repeat(2900);
    for request in [ask(&long), ask_with(&long, ping()), ask(&long), ask_with(&long, ping())] {
        assert_eq!(engine.complete(&request).await.unwrap().message.content, "ok");
    }
}

#[tokio::test]
async fn a_model_may_speak_and_then_call() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "Wait.<tool_call>").await).await;
    engine.load().await.unwrap();
    let request = ask_with("Hi", ping());
    let first = engine.complete(&request).await.unwrap();
    assert_eq!(
        (first.message.content.as_str(), first.message.tool_calls[0].name.as_str()),
        ("Wait.", "ping")
    );
    let second = engine.complete(&next_step(&request, &first, "pong")).await.unwrap();
    assert!(second.usage.cached_tokens > first.usage.input_tokens, "{second:?}");
}

#[tokio::test]
async fn smollm_calls_only_what_it_would_name_itself_and_never_twice() {
    let home = Home::new();
    let mut pairs = puppet::script("<tool_call>");
    pairs.extend(&puppet::script("\"ping")[1..]);
    fs::write(home.path("eager.gguf"), puppet::gguf(&pairs).await).unwrap();
    let engine = home.engine(&home.path("eager.gguf")).await;
    engine.load().await.unwrap();

    let request = ask_with("Hi", ping());
    let first = engine.complete(&request).await.unwrap();
    assert_eq!(first.message.tool_calls.len(), 1);
    for request in [next_step(&request, &first, "pong"), ask_with("Hi", weather())] {
        assert_eq!(engine.complete(&request).await.unwrap().message.tool_calls, []);
    }
}

/// The puppet has no idea what to write, so the grammar alone makes these arguments.
#[tokio::test]
async fn the_grammar_holds_a_model_to_the_schema() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "").await).await;
    engine.load().await.unwrap();
    let node = json!({"properties": {"next": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}}, "required": ["next"]});
    let arguments = async |properties: Value, required: &[&str]| {
        let schema = json!({"type": "object", "properties": properties, "required": required, "$defs": {"Node": node}});
        let reply = engine.complete(&force("Go", tool("查 \"it\"", schema))).await.unwrap();
        assert_eq!(reply.message.tool_calls[0].name, "查 \"it\"");
        json!(reply.message.tool_calls[0].arguments)
    };
    for (schema, expected) in [
        (json!({"type": "boolean"}), json!(false)),
        (json!({"type": ["null"]}), json!(null)),
        (json!({"enum": ["a \"b\" \\ \n 你"]}), json!("a \"b\" \\ \n 你")),
        (json!({"const": {"k": [1, 2]}}), json!({"k": [1, 2]})),
        (json!({"type": "array", "items": {"type": "null"}}), json!([])),
        (json!({"type": "array", "prefixItems": [{"const": 1}, {"type": "null"}]}), json!([1, null])),
        (json!({"type": "object", "additionalProperties": false}), json!({})),
        (json!({"allOf": [{"$ref": "#/$defs/Node"}]}), json!({"next": null})),
    ] {
        assert_eq!(arguments(json!({"x": schema}), &["x"]).await, json!({"x": expected}));
    }
    // Of two ways on, the puppet takes the one that sorts first.
    let nothing = json!({"type": "null"});
    let skipping =
        arguments(json!({"z": nothing, "m": nothing, "y": nothing, "n": nothing}), &["m", "n"]).await;
    assert_eq!(skipping, json!({"m": null, "n": null}));
    assert_eq!(arguments(json!({"c": nothing, "m": nothing}), &["m"]).await, json!({"c": null, "m": null}));
}

#[tokio::test]
async fn a_real_model_fills_in_strings_and_numbers() {
    let home = Home::new();
    let properties =
        json!({"city": {"type": "string"}, "days": {"type": "integer"}, "budget": {"type": "number"}});
    let trip = tool("plan_trip", json!({"properties": properties, "required": ["city", "days", "budget"]}));
    let request = force("Plan a trip to Oslo for 3 days, with a budget of 250.5.", trip);
    let reply = home.small_model(json!({})).await.complete(&request).await.unwrap();
    let arguments = &reply.message.tool_calls[0].arguments;
    assert!(arguments["city"].is_string() && arguments["days"].is_i64() && arguments["budget"].is_number());
}

#[tokio::test]
async fn calls_that_cannot_be_made_are_errors() {
    let home = Home::new();
    let engine = home.small_model(json!({"max_tokens": 3})).await;
    let mut absent = ask_with("Go", ping());
    absent.tool_choice = ToolChoice::Tool("other".into());
    let circular = json!({"properties": {"x": {"$ref": "#/$defs/X"}}, "$defs": {"X": {"$ref": "#/$defs/X"}}});
    for request in [absent, force("Go", tool("circular", circular))] {
        assert_eq!(engine.complete(&request).await.unwrap_err().kind, ErrorKind::Input);
    }
    assert!(engine.complete(&force("Go", ping())).await.unwrap_err().remedy.unwrap().contains("max_tokens"));
}
