//! The Messages API.

use crate::support::*;

fn rig(responses: impl IntoIterator<Item = Response>) -> Rig {
    rig_with(responses, |_| {})
}

fn rig_with(responses: impl IntoIterator<Item = Response>, adjust: impl FnOnce(&mut Settings)) -> Rig {
    Rig::with(responses, |settings| {
        settings.provider = Provider::Anthropic;
        adjust(settings);
    })
}

pub fn event(json: &Value) -> String {
    format!("event: {}\ndata: {json}\n\n", json["type"].as_str().unwrap())
}

fn stream(events: &[Value]) -> Response {
    events.iter().fold(Response::events(), |stream, json| stream.bytes(event(json)))
}

/// A block as it starts, and its deltas.
type Block = (Value, Vec<Value>);

pub fn message(blocks: impl IntoIterator<Item = Block>, stop_reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 30, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    events
}

pub fn words(pieces: &[&str]) -> Block {
    (
        json!({"type": "text", "text": ""}),
        pieces.iter().map(|text| json!({"type": "text_delta", "text": text})).collect(),
    )
}

pub fn tool_use(id: &str, name: &str, pieces: &[&str]) -> Block {
    let deltas = pieces.iter().map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
    (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), deltas.collect())
}

pub fn thinking() -> Block {
    let thought = |piece| json!({"type": "thinking_delta", "thinking": piece});
    let signature = json!({"type": "signature_delta", "signature": "c2ln"});
    (json!({"type": "thinking", "thinking": ""}), vec![thought("Let me "), thought("see."), signature])
}

fn ok() -> Response {
    stream(&message([words(&["o", "k"])], "end_turn"))
}

fn failure(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

#[tokio::test]
async fn the_request_has_key_version_max_tokens_and_a_top_level_system() {
    let rig = rig_with([ok()], |settings| settings.api_key = Some("sk-ant".into()));
    let request = ModelRequest {
        messages: vec![Message::system("Be brief."), Message::user("Hi")],
        ..plain_question()
    };
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]);
    let expected = json!({"model": "demo", "max_tokens": 8192, "system": "Be brief.", "messages": messages, "stream": true});
    assert_eq!(rig.body_of(&request).await, expected);
    let headers = &rig.server.received()[0].headers;
    assert_eq!((headers["x-api-key"].as_str(), headers.get("authorization")), ("sk-ant", None));
}

#[tokio::test]
async fn a_base_may_leave_out_the_version() {
    for (given, path) in [
        ("", "/v1/messages"),
        ("/v1/", "/v1/messages"),
        ("/anthropic", "/anthropic/v1/messages"),
        ("/x/messages", "/x/messages"),
    ] {
        let rig = rig_with([ok()], |s| s.endpoint = s.endpoint.take().map(|url| url.replace("/v1", given)));
        rig.reply().await;
        assert_eq!(rig.server.received()[0].path, path);
    }
}

#[tokio::test]
async fn the_version_is_the_one_that_takes_a_temperature() {
    let rig = rig_with([ok()], |settings| settings.temperature = Some(0.5));
    assert_eq!(rig.body_of(&question()).await["temperature"], 0.5);
    assert_eq!(rig.server.received()[0].headers["anthropic-version"], "2023-06-01");
}

#[tokio::test]
async fn the_newer_version_can_be_chosen_and_its_refusal_of_temperature_is_explained() {
    let refusal =
        Response::json(400, failure("invalid_request_error", "temperature: Extra inputs are not permitted"));
    let rig = rig_with([refusal], |settings| {
        settings.temperature = Some(0.5);
        settings.headers = vec![("anthropic-version".into(), "2026-10-21".into())];
    });
    assert!(rig.error().await.remedy.unwrap().contains("model.temperature"));
    assert_eq!(rig.server.received()[0].headers["anthropic-version"], "2026-10-21");
}

#[tokio::test]
async fn the_default_max_tokens_stays_above_a_thinking_budget() {
    let extra = object(json!({"thinking": {"type": "enabled", "budget_tokens": 10_000}}));
    assert_eq!(
        rig_with([ok()], |settings| settings.extra_body = extra).body_of(&question()).await["max_tokens"],
        18_192
    );
}

#[tokio::test]
async fn a_tool_has_an_input_schema_and_is_chosen_by_name() {
    let body = rig([ok()]).body_of(&steered_to("time")).await;
    assert_eq!(
        body["tools"],
        json!([{"name": "time", "description": "Does it.", "input_schema": no_parameters()}])
    );
    assert_eq!(body["tool_choice"], json!({"type": "tool", "name": "time"}));
}

#[tokio::test]
async fn a_choice_that_thinking_forbids_is_dropped() {
    let refusal =
        failure("invalid_request_error", "Thinking may not be enabled when tool_choice forces tool use.");
    assert_eq!(
        rig([Response::json(400, refusal), ok()]).body_of(&steered_to("time")).await.get("tool_choice"),
        None
    );
}

#[tokio::test]
async fn results_share_the_next_user_message_ahead_of_its_text() {
    let mut request = after(calling(&[("a", "time"), ("b", "time")]));
    request.messages[3].is_error = true;
    request.messages.extend([Message::assistant(" "), Message::user("Well?")]);
    let body = rig([ok()]).body_of(&request).await;
    let call = |id| json!({"type": "tool_use", "id": id, "name": "time", "input": {}});
    let result = |id, is_error| json!({"type": "tool_result", "tool_use_id": id, "content": "done", "is_error": is_error});
    let expected = [
        json!({"role": "assistant", "content": [call("a"), call("b")]}),
        json!({"role": "user", "content": [result("a", false), result("b", true), {"type": "text", "text": "Well?"}]}),
    ];
    assert_eq!(body["messages"].as_array().unwrap()[1..], expected);
}

#[tokio::test]
async fn other_providers_ids_are_made_plain_and_unique() {
    let mut request = after(calling(&[("functions.time:0", "time")]));
    request.messages.extend_from_within(1..);
    let body = rig([ok()]).body_of(&request).await;
    let ids = [(1, "id"), (2, "tool_use_id"), (3, "id"), (4, "tool_use_id")]
        .map(|(at, key)| &body["messages"][at]["content"][0][key]);
    assert_eq!(ids, ["functions_time_0", "functions_time_0", "functions_time_0_1", "functions_time_0_1"]);
}

#[tokio::test]
async fn thinking_blocks_go_back_unchanged_and_in_order_to_their_origin_alone() {
    let redacted = json!({"type": "redacted_thinking", "data": "b3BhcXVl"});
    let blocks = [thinking(), words(&["Looking."]), (redacted.clone(), vec![]), tool_use("a", "time", &[])];
    let maker = rig([stream(&message(blocks, "tool_use"))]);
    let (text, call) = (
        json!({"type": "text", "text": "Looking."}),
        json!({"type": "tool_use", "id": "a", "name": "time", "input": {}}),
    );
    let thought = json!({"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"});
    assert_eq!(maker.replayed().await["content"], json!([thought, text, redacted, call]));
    assert_eq!(maker.shown(), ["Looking."]);

    let elsewhere = rig([ok()]).body_of(&after(maker.reply().await.message)).await;
    assert_eq!(elsewhere["messages"][1]["content"], json!([text, call]));
}

#[tokio::test]
async fn pings_and_unknown_events_blocks_and_deltas_are_skipped() {
    let mut cited = words(&["o", "k"]);
    cited.1.push(json!({"type": "citations_delta", "citation": {"cited_text": "x"}}));
    let mut search = tool_use("s", "web_search", &["{}"]);
    search.0["type"] = "server_tool_use".into();
    let mut events = message([search, cited], "end_turn");
    events.splice(1..1, [json!({"type": "ping"}), json!({"type": "novelty"})]);
    let rig = rig([stream(&events)]);
    assert_eq!(rig.reply().await.message, Message::assistant("ok"));
    assert_eq!(rig.shown(), ["o", "k"]);
}

#[tokio::test]
async fn partial_json_is_joined_and_none_means_an_empty_object() {
    let blocks = [tool_use("a", "weather", &["", "{\"city\":", "\"Oslo\"}"]), tool_use("b", "time", &[])];
    let reply = rig([stream(&message(blocks, "tool_use"))]).reply().await;
    assert_eq!(called(&reply), json!([["weather", {"city": "Oslo"}], ["time", {}]]));
}

#[tokio::test]
async fn input_cut_by_max_tokens_is_a_fault() {
    let reply = rig([stream(&message([tool_use("a", "weather", &["{\"ci"])], "max_tokens"))]).reply().await;
    assert_eq!(called(&reply), json!([["weather", "fault"]]));
}

#[tokio::test]
async fn each_stop_reason_has_its_meaning() {
    for (reason, truncated) in [
        ("end_turn", Ok(false)),
        ("stop_sequence", Ok(false)),
        ("something_new", Ok(false)),
        ("max_tokens", Ok(true)),
        ("pause_turn", Ok(true)),
        ("refusal", Err(ErrorKind::Refused)),
        ("model_context_window_exceeded", Err(ErrorKind::ContextOverflow)),
    ] {
        let outcome = rig([stream(&message([words(&["ok"])], reason))]).ask(&question()).await;
        assert_eq!(outcome.map(|reply| reply.truncated).map_err(|error| error.kind), truncated, "{reason}");
    }
}

#[tokio::test]
async fn usage_counts_are_running_totals_and_input_includes_the_cache() {
    assert_eq!(
        rig([ok()]).reply().await.usage,
        Usage { input_tokens: 60, output_tokens: 7, cached_tokens: 30 }
    );
}

#[tokio::test]
async fn a_stream_without_its_ending_is_truncated() {
    assert_eq!(
        rig([stream(&message([words(&["ok"])], "end_turn")[..4])]).error().await.kind,
        ErrorKind::Unavailable
    );
}

#[tokio::test]
async fn a_plain_json_message_is_read() {
    let content = json!([{"type": "text", "text": "ok"}, {"type": "tool_use", "id": "a", "name": "time", "input": {"a": 1}}]);
    let reply =
        rig([Response::json(200, json!({"content": content, "stop_reason": "tool_use"}))]).reply().await;
    assert_eq!((reply.message.content.as_str(), called(&reply)), ("ok", json!([["time", {"a": 1}]])));
}

#[tokio::test]
async fn errors_mean_the_same_as_a_status_and_as_an_event_after_200() {
    for (status, kind, text, expected) in [
        (429, "rate_limit_error", "No.", ErrorKind::RateLimited),
        (529, "overloaded_error", "No.", ErrorKind::Unavailable),
        (500, "api_error", "No.", ErrorKind::Unavailable),
        (504, "timeout_error", "No.", ErrorKind::Timeout),
        (400, "invalid_request_error", "No.", ErrorKind::Refused),
        (401, "authentication_error", "No.", ErrorKind::Auth),
        (403, "permission_error", "No.", ErrorKind::Auth),
        (402, "billing_error", "No.", ErrorKind::Billing),
        (404, "not_found_error", "model: x", ErrorKind::NotFound),
        (413, "request_too_large", "No.", ErrorKind::Refused),
        (400, "invalid_request_error", "Your credit balance is too low.", ErrorKind::Billing),
        (429, "rate_limit_error", "You have reached your monthly spend limit.", ErrorKind::Billing),
    ] {
        let begun = stream(&message([words(&["Hel"])], "end_turn")[..3]);
        for response in
            [Response::json(status, failure(kind, text)), begun.bytes(event(&failure(kind, text)))]
        {
            assert_eq!(rig([response]).error().await.kind, expected, "{kind}");
        }
    }
}
