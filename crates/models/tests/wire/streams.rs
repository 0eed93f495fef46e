//! Framing, usage, endings, silence and size.

use std::time::Duration;

use crate::support::*;

fn stop() -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})
}

fn document(content: &str) -> String {
    let usage = json!({"prompt_tokens": 3, "completion_tokens": 1});
    json!({"choices": [{"message": {"content": content}, "finish_reason": "stop"}], "usage": usage})
        .to_string()
}

async fn content(response: Response) -> String {
    Rig::new([response]).reply().await.message.content
}

async fn kind(response: Response) -> ErrorKind {
    Rig::new([response]).error().await.kind
}

fn impatient(response: Response) -> Rig {
    Rig::with([response], |settings| settings.first_token_timeout = Some(Duration::from_millis(100)))
}

#[tokio::test]
async fn text_reaches_the_sink_piece_by_piece() {
    let rig = Rig::new([finish(Response::events().data(text("Hello ")).data(text("world")), "stop")]);
    let reply = rig.reply().await;
    assert_eq!(rig.shown(), ["Hello ", "world"]);
    assert_eq!((reply.model.as_str(), reply.truncated), ("demo", false));
    assert_eq!(reply.message, Message::assistant("Hello world"));
}

#[tokio::test]
async fn a_read_may_end_inside_a_character() {
    let event = format!("data: {}\n\n", text("你好🙂"));
    let stream = event.bytes().fold(Response::events(), |stream, byte| stream.bytes([byte]));
    assert_eq!(content(finish(stream, "stop")).await, "你好🙂");
}

#[tokio::test]
async fn comment_lines_are_skipped() {
    let stream =
        Response::events().bytes(": OPENROUTER PROCESSING\n\n").data(text("ok")).bytes(": keep-alive\n");
    assert_eq!(content(finish(stream, "stop")).await, "ok");
}

#[tokio::test]
async fn keep_alives_do_not_put_off_the_first_token_limit() {
    for keep_alive in [": keep-alive\n\n", "\n", "event: ping\ndata: {}\n\n"] {
        let queued = (0..2000)
            .fold(Response::events(), |stream, _| stream.bytes(keep_alive).pause(Duration::from_millis(5)));
        let error = impatient(finish(queued.data(text("late")), "stop")).error().await;
        assert_eq!(error.kind, ErrorKind::Timeout);
        assert!(error.remedy.unwrap().contains("first_token_timeout"));
    }
}

#[tokio::test]
async fn silence_after_the_first_token_times_out() {
    assert_eq!(impatient(Response::events().data(text("Hel")).hang()).error().await.kind, ErrorKind::Timeout);
}

#[tokio::test]
async fn a_long_stream_outlives_the_limit_on_silence() {
    let slow = (0..125)
        .fold(Response::events(), |stream, _| stream.data(text(".")).pause(Duration::from_millis(20)));
    let rig = Rig::with([finish(slow, "stop")], |settings| {
        settings.first_token_timeout = Some(Duration::from_secs(2))
    });
    assert_eq!(rig.reply().await.message.content.len(), 125);
}

#[tokio::test]
async fn a_queued_reply_may_start_with_blank_lines() {
    assert_eq!(
        content(Response::new(200, "application/json").bytes("\n\r\n").bytes(document("ok"))).await,
        "ok"
    );
}

#[tokio::test]
async fn an_all_blank_200_is_retryable() {
    assert_eq!(kind(Response::new(200, "application/json").bytes("\n\n\n")).await, ErrorKind::Unavailable);
}

#[tokio::test]
async fn usage_follows_the_finish_reason_in_a_chunk_without_choices() {
    let usage =
        json!({"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}});
    let stream = Response::events().data(json!({"choices": [{"delta": {"content": "ok"}}], "usage": null}));
    let rig = Rig::new([stream.data(stop()).data(json!({"choices": [], "usage": usage})).data("[DONE]")]);
    assert_eq!(rig.reply().await.usage, Usage { input_tokens: 9, output_tokens: 2, cached_tokens: 4 });
}

#[tokio::test]
async fn usage_may_never_come() {
    let rig = Rig::new([Response::events().data(text("ok")).data(stop()).data("[DONE]")]);
    assert_eq!(rig.reply().await.usage, Usage::default());
}

#[tokio::test]
async fn kimi_puts_usage_inside_the_choice() {
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 1, "cached_tokens": 3});
    let last = json!({"choices": [{"finish_reason": "stop", "usage": usage}]});
    let rig = Rig::new([Response::events().data(text("ok")).data(last).data("[DONE]")]);
    assert_eq!(rig.reply().await.usage, Usage { input_tokens: 7, output_tokens: 1, cached_tokens: 3 });
}

#[tokio::test]
async fn any_field_may_be_missing_null_or_unknown() {
    let stream = Response::events()
        .data(json!({"id": "x", "obfuscation": "r4nd0m"}))
        .data(json!({"choices": null, "error": null}))
        .data(json!({"choices": [{"delta": null, "finish_reason": ""}], "error": {"message": ""}}))
        .data(chunk(
            json!({"content": null, "tool_calls": null, "function_call": null, "reasoning_details": null}),
        ))
        .data(chunk(
            json!({"content": "o", "tool_calls": [], "function_call": {"name": "", "arguments": ""}}),
        ))
        .data(chunk(json!({"content": [{"type": "text", "text": "k"}]})));
    assert_eq!(Rig::new([finish(stream, "stop")]).reply().await.message, Message::assistant("ok"));
}

#[tokio::test]
async fn an_error_after_a_200_fails_the_partial_text() {
    let error = json!({"error": {"code": 429, "message": "slow down"}});
    let error = Rig::new([Response::events().data(text("Hel")).data(error).data("[DONE]")]).error().await;
    assert_eq!(error.kind, ErrorKind::RateLimited);
    assert!(error.message.ends_with("slow down"), "{error}");
}

#[tokio::test]
async fn an_error_may_sit_in_the_choice_or_be_marked_only_by_its_event() {
    let in_choice = json!({"choices": [{"error": {"code": 402, "message": "no"}, "finish_reason": "error"}]});
    assert_eq!(kind(Response::events().data(in_choice)).await, ErrorKind::Billing);
    for event in ["event: error\ndata: {\"code\": 401}\n\n", "error: {\"code\": 401}\n\n"] {
        assert_eq!(kind(Response::events().bytes(event)).await, ErrorKind::Auth);
    }
}

#[tokio::test]
async fn an_error_may_be_the_whole_body_of_a_200() {
    assert_eq!(
        kind(Response::json(200, json!({"error": {"code": 401, "message": "no"}}))).await,
        ErrorKind::Auth
    );
    assert_eq!(
        kind(Response::json(200, json!([{"error": {"code": 429, "message": "no"}}]))).await,
        ErrorKind::RateLimited
    );
    assert_eq!(kind(Response::json(200, json!({"error": "runner stopped"}))).await, ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_stream_with_neither_finish_reason_nor_done_is_truncated() {
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "time", "arguments": "{}"}}]});
    assert_eq!(kind(deltas([call, json!({})])).await, ErrorKind::Unavailable);
}

#[tokio::test]
async fn either_a_finish_reason_or_done_ends_a_stream() {
    assert_eq!(content(Response::events().data(text("ok")).data(stop())).await, "ok");
    assert_eq!(content(Response::events().data(text("ok")).data("[DONE]")).await, "ok");
}

#[tokio::test]
async fn a_cut_connection_or_half_an_event_is_retryable() {
    let begun = Response::events().data(text("Hel"));
    assert_eq!(kind(begun.clone().cut()).await, ErrorKind::Unavailable);
    assert_eq!(kind(begun.clone().data(stop()).cut()).await, ErrorKind::Unavailable);
    assert_eq!(kind(begun.bytes(r#"data: {"choices": [{"del"#)).await, ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_server_that_hangs_or_cuts_after_done_has_still_answered() {
    assert_eq!(content(says("ok").hang()).await, "ok");
    assert_eq!(content(says("ok").cut()).await, "ok");
}

#[tokio::test]
async fn a_relay_may_say_stop_in_every_chunk() {
    let piece = |content| json!({"choices": [{"delta": {"content": content}, "finish_reason": "stop"}]});
    assert_eq!(content(Response::events().data(piece("o")).data(piece("k")).data("[DONE]")).await, "ok");
}

#[tokio::test]
async fn other_finish_reasons_are_not_success() {
    for (reason, expected) in [
        ("model_context_window_exceeded", ErrorKind::ContextOverflow),
        ("content_filter", ErrorKind::Refused),
        ("sensitive", ErrorKind::Refused),
        ("network_error", ErrorKind::Unavailable),
        ("error", ErrorKind::Unavailable),
        ("insufficient_system_resource", ErrorKind::Unavailable),
    ] {
        assert_eq!(kind(finish(Response::events().data(text("Hel")), reason)).await, expected, "{reason}");
    }
}

#[tokio::test]
async fn an_unknown_finish_reason_is_an_ordinary_end() {
    assert_eq!(content(finish(Response::events().data(text("ok")), "eos")).await, "ok");
}

#[tokio::test]
async fn length_marks_the_text_as_truncated() {
    assert!(Rig::new([finish(Response::events().data(text("Hel")), "length")]).reply().await.truncated);
}

#[tokio::test]
async fn an_empty_completion_is_a_failure() {
    assert_eq!(kind(says(" \n")).await, ErrorKind::Unavailable);
    let error = Rig::new([finish(deltas([json!({"reasoning": "Hmm"})]), "length")]).error().await;
    assert!(!error.kind.is_retryable() && error.remedy.unwrap().contains("max_tokens"));
}

#[tokio::test]
async fn lines_may_end_in_crlf_or_cr_after_a_byte_order_mark() {
    let body = format!("\u{feff}data: {}\r\n\r\ndata: {}\r\rdata: [DONE]\r\n\r\n", text("o"), text("k"));
    assert_eq!(content(Response::events().bytes(body)).await, "ok");
}

#[tokio::test]
async fn data_needs_no_space_and_the_last_event_no_terminator() {
    assert_eq!(content(Response::events().bytes(format!("data:{}\n\ndata:[DONE]", text("ok")))).await, "ok");
}

#[tokio::test]
async fn data_may_span_lines() {
    let event = "id: 1\r\ndata: {\"choices\":\r\ndata: [{\"delta\": {\"content\": \"ok\"}}]}\r\n\r\n";
    assert_eq!(content(finish(Response::events().bytes(event), "stop")).await, "ok");
}

#[tokio::test]
async fn a_streaming_request_may_get_plain_json() {
    let rig = Rig::new([Response::events().bytes(document("ok"))]);
    assert_eq!(rig.reply().await.usage.input_tokens, 3);
    assert_eq!(rig.shown(), ["ok"]);
}

#[tokio::test]
async fn a_200_that_is_no_chat_reply_is_quoted() {
    for body in ["<html>\nWelcome</html>", r#"{"greeting": "Welcome"}"#, "data: Welcome\n\n"] {
        let error = Rig::new([Response::new(200, "text/html").bytes(body)]).error().await;
        assert_eq!(error.kind, ErrorKind::Protocol);
        assert!(error.message.contains("Welcome"), "{error}");
    }
}

#[tokio::test]
async fn a_line_an_event_a_body_and_a_reply_each_have_a_size_limit() {
    let mebibyte = "x".repeat(1 << 20);
    for (what, start, repeated) in [
        ("a line", "data: ", mebibyte.clone()),
        ("an event", "", format!("data: {mebibyte}\n")),
        ("a body", "{", mebibyte.clone()),
        ("a reply", "", format!("data: {}\n\n", chunk(json!({"reasoning": mebibyte})))),
    ] {
        let flood = (0..17).fold(Response::events().bytes(start), |stream, _| stream.bytes(repeated.clone()));
        let error = Rig::new([flood.hang()]).error().await;
        assert_eq!(error.kind, ErrorKind::Protocol);
        assert!(error.message.ends_with(&format!("sent {what} of more than 16 MiB")), "{error}");
    }
}
