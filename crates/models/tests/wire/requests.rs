//! What goes out, and how it is reworded for a server that refuses its form.

use crate::support::*;

fn ok() -> Rig {
    Rig::new([says("ok")])
}

fn tool_names(body: &Value) -> Vec<&str> {
    body["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_baseline_request_adds_nothing_to_the_prompt() {
    let rig = Rig::with([says("ok")], |settings| settings.api_key = Some("sk-test\n".into()));
    let expected = json!({
        "model": "demo",
        "messages": [{"role": "user", "content": "Hi"}],
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    assert_eq!(rig.body_of(&plain_question()).await, expected);
    let sent = &rig.server.received()[0];
    assert_eq!((sent.method.as_str(), sent.path.as_str()), ("POST", "/v1/chat/completions"));
    assert_eq!(sent.headers["authorization"], "Bearer sk-test");
    assert_eq!(sent.headers["content-type"], "application/json");
}

#[tokio::test]
async fn only_a_task_in_a_trace_sends_a_traceparent() {
    let (rig, trace) = (ok(), "00-0123456789abcdef0123456789abcdef-00000000000000a1-01");
    let traced = CallContext { trace: Some(trace.into()), ..context() };
    rig.model.complete(&question(), &hermes_api::Unwatched, &traced).await.unwrap();
    rig.reply().await;
    let sent = rig.server.received();
    assert_eq!(sent[0].headers["traceparent"], trace);
    assert!(!sent[1].headers.contains_key("traceparent"));
}

#[tokio::test]
async fn the_key_and_the_model_name_may_be_left_out() {
    let rig = Rig::with([says("ok")], |settings| settings.model_name = None);
    assert_eq!(rig.body_of(&question()).await.get("model"), None);
    assert!(!rig.server.received()[0].headers.contains_key("authorization"));
    assert_eq!(format!("http://{}", rig.model.name()), rig.server.url());
}

#[tokio::test]
async fn an_endpoint_is_a_full_url_or_a_base_and_never_gains_v1() {
    for (given, path) in [
        ("", "/chat/completions"),
        ("/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/deployments/d?api-version=1", "/deployments/d/chat/completions?api-version=1"),
    ] {
        let rig =
            Rig::with([says("ok")], |s| s.endpoint = s.endpoint.take().map(|url| url.replace("/v1", given)));
        rig.reply().await;
        assert_eq!(rig.server.received()[0].path, path);
    }
}

#[tokio::test]
async fn configured_headers_replace_ours() {
    let rig = Rig::with([says("ok")], |settings| {
        settings.api_key = Some("unused".into());
        settings.headers =
            vec![("Authorization".into(), "Token abc".into()), ("X-Title".into(), "助手".into())];
    });
    rig.reply().await;
    let headers = &rig.server.received()[0].headers;
    assert_eq!((headers["authorization"].as_str(), headers["x-title"].as_str()), ("Token abc", "助手"));
}

#[tokio::test]
async fn extra_body_adds_replaces_and_removes_keys() {
    let rig = Rig::with([says("ok")], |settings| {
        settings.temperature = Some(0.2);
        settings.extra_body =
            object(json!({"thinking": {"type": "disabled"}, "temperature": 1, "model": null}));
    });
    let body = rig.body_of(&question()).await;
    assert_eq!(
        (&body["thinking"]["type"], &body["temperature"], body.get("model")),
        (&json!("disabled"), &json!(1), None)
    );
}

#[tokio::test]
async fn the_usage_option_is_sent_only_when_streaming() {
    let rig = Rig::with([says("ok")], |settings| settings.extra_body = object(json!({"stream": false})));
    let body = rig.body_of(&question()).await;
    assert_eq!((&body["stream"], body.get("stream_options")), (&json!(false), None));
}

#[tokio::test]
async fn a_refused_usage_option_is_dropped() {
    let rig = Rig::new([fails(422, "Extra inputs are not permitted: stream_options"), says("ok")]);
    assert_eq!(rig.body_of(&question()).await.get("stream_options"), None);
}

#[tokio::test]
async fn ollama_gets_max_tokens_and_the_o_series_max_completion_tokens() {
    for (model, key, other) in
        [("gpt-oss", "max_tokens", "max_completion_tokens"), ("o3", "max_completion_tokens", "max_tokens")]
    {
        let rig = Rig::with([says("ok")], |s| (s.model_name, s.max_tokens) = (Some(model.into()), Some(50)));
        let body = rig.body_of(&question()).await;
        assert_eq!((&body[key], body.get(other)), (&json!(50), None));
    }
}

#[tokio::test]
async fn a_demand_for_max_completion_tokens_is_met_and_remembered() {
    let refusal = fails(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
    let rig = Rig::with([refusal, says("ok")], |settings| settings.max_tokens = Some(50));
    rig.reply().await;
    rig.reply().await;
    let sent: Vec<_> = rig.bodies().iter().map(|body| body["max_completion_tokens"].as_u64()).collect();
    assert_eq!(sent, [None, Some(50), Some(50)]);
}

#[tokio::test]
async fn a_rewording_that_did_not_help_is_forgotten() {
    let rig = Rig::new([
        fails(400, "bad request, which had stream_options"),
        fails(400, "bad request"),
        says("ok"),
    ]);
    assert_eq!(rig.error().await.kind, ErrorKind::Refused);
    assert!(rig.body_of(&question()).await.get("stream_options").is_some());
}

#[tokio::test]
async fn the_same_request_is_never_sent_twice() {
    for refusal in [fails(400, "missing a thought_signature"), fails(400, "no"), fails(503, "stream_options")]
    {
        let rig = Rig::new([refusal]);
        rig.error().await;
        assert_eq!(rig.bodies().len(), 1);
    }
}

#[tokio::test]
async fn a_chosen_tool_is_offered_alone_and_required_as_llama_cpp_lm_studio_and_ollama_need() {
    let body = ok().body_of(&steered_to("time")).await;
    assert_eq!((tool_names(&body), &body["tool_choice"]), (vec!["time"], &json!("required")));
    assert_eq!(ok().body_of(&question()).await.get("tool_choice"), None);
    assert_eq!(ok().ask(&steered_to("launch")).await.unwrap_err().kind, ErrorKind::Input);
}

#[tokio::test]
async fn a_refused_tool_choice_leaves_the_tool_offered_alone() {
    let rig = Rig::new([fails(400, "deepseek-reasoner does not support this tool_choice"), says("ok")]);
    let body = rig.body_of(&steered_to("time")).await;
    assert_eq!((tool_names(&body), body.get("tool_choice")), (vec!["time"], None));
}

#[tokio::test]
async fn tool_names_are_made_acceptable_and_distinct_and_are_mapped_back() {
    let long = "x".repeat(70);
    let names = [
        "fs.read",
        "fs_read",
        "fs/read",
        "mcp.list",
        "天气",
        "时间",
        "_hidden",
        "7zip",
        "",
        &long,
        &long[1..],
    ];
    let request = offering(names.map(|name| tool(name, no_parameters())));
    let body = ok().body_of(&request).await;
    let wire = tool_names(&body);
    for name in &wire {
        assert!(name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= 64, "{name}");
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
    }
    assert_eq!((wire[1], wire[3]), ("fs_read", "mcp_list"));

    let rig = Rig::new([calls(&wire.iter().map(|name| (*name, json!({}))).collect::<Vec<_>>())]);
    let message = rig.ask(&request).await.unwrap().message;
    assert_eq!(message.tool_calls.iter().map(|call| &call.name).collect::<Vec<_>>(), names);
    let body = rig.body_of(&ModelRequest { tools: request.tools, ..after(message) }).await;
    let replayed = body["messages"][1]["tool_calls"].as_array().unwrap();
    assert_eq!(replayed.iter().map(|call| &call["function"]["name"]).collect::<Vec<_>>(), wire);
}

#[tokio::test]
async fn a_call_to_a_tool_that_is_gone_still_has_an_acceptable_name() {
    let body = ok().body_of(&after(calling(&[("a", "old.tool")]))).await;
    assert_eq!(body["messages"][1]["tool_calls"][0]["function"]["name"], "old_tool");
}

#[tokio::test]
async fn empty_tools_are_omitted_except_for_claude_behind_a_proxy() {
    let request = ModelRequest { tools: Default::default(), ..after(calling(&[("a", "time")])) };
    let rig = Rig::new([
        fails(400, "Anthropic doesn't support tool calling without `tools=` param specified."),
        says("ok"),
    ]);
    assert_eq!(rig.body_of(&request).await["tools"], json!([]));
    assert_eq!(rig.bodies()[0].get("tools"), None);
    assert_eq!(rig.body_of(&plain_question()).await.get("tools"), None);
}

#[tokio::test]
async fn more_than_128_tools_are_refused_before_sending() {
    let many = |count| offering((0..count).map(|n| tool(&format!("t{n}"), no_parameters())));
    let rig = ok();
    let error = rig.ask(&many(129)).await.unwrap_err();
    assert!(
        error.kind == ErrorKind::Config && error.message.contains("129") && rig.bodies().is_empty(),
        "{error}"
    );
    assert_eq!(tool_names(&rig.body_of(&many(128)).await).len(), 128);
}

#[tokio::test]
async fn every_array_in_a_schema_gets_items() {
    let bare = json!({"type": "array"});
    let schema = |array: &Value| {
        let properties =
            json!({"items": array, "b": {"anyOf": [array]}, "c": {"type": "object", "default": bare}});
        json!({"type": "object", "properties": properties, "$defs": {"grid": {"type": "array", "items": array}}})
    };
    let body = ok().body_of(&offering([tool("t", schema(&bare))])).await;
    assert_eq!(body["tools"][0]["function"]["parameters"], schema(&json!({"type": "array", "items": {}})));
}

#[tokio::test]
async fn a_tool_is_declared_as_an_object_and_never_as_strict() {
    for parameters in [Value::Null, json!({}), json!({"type": "object"}), no_parameters()] {
        let function = json!({"name": "t", "description": "Does it.", "parameters": no_parameters()});
        let body = ok().body_of(&offering([tool("t", parameters)])).await;
        assert_eq!(body["tools"], json!([{"type": "function", "function": function}]));
    }
}

#[tokio::test]
async fn messages_have_the_plainest_shape_with_system_first_and_parallel_calls_together() {
    let mut request = after(calling(&[("a", "time"), ("b", "weather")]));
    request.messages.insert(0, Message::system("Be brief."));
    request.messages.extend([Message::assistant("Noon."), Message::user("Thanks")]);
    let call =
        |id, name| json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "", "tool_calls": [call("a", "time"), call("b", "weather")]},
        {"role": "tool", "content": "done", "tool_call_id": "a"},
        {"role": "tool", "content": "done", "tool_call_id": "b"},
        {"role": "assistant", "content": "Noon."},
        {"role": "user", "content": "Thanks"},
    ]);
    assert_eq!(ok().body_of(&request).await["messages"], expected);
}
