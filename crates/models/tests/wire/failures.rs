//! What each server's errors mean.

use std::time::Duration;

use ErrorKind::*;

use crate::support::*;

fn coded(status: u16, key: &str, code: impl Into<Value>, message: &str) -> Response {
    Response::json(status, json!({"error": {key: code.into(), "message": message}}))
}

fn gemini_429(quota: &str) -> Response {
    let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "45.5s"}]);
    let message = "You exceeded your current quota, please check your plan and billing details.";
    Response::json(429, json!([{"error": {"code": 429, "message": message, "details": details}}]))
}

fn llama_overflow(code: u16) -> Value {
    json!({"error": {"code": code, "type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}})
}

async fn error(response: Response) -> Error {
    Rig::new([response]).error().await
}

/// A test for each entry: every response listed is of that kind, and comes with a remedy.
macro_rules! classified {
    ($($name:ident: $kind:ident for $responses:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            for response in $responses {
                let error = error(response).await;
                assert_eq!(error.kind, $kind, "{error}");
                assert!(error.remedy.is_some(), "{error}");
            }
        }
    )*};
}

classified! {
    openai_overflow: ContextOverflow for [
        coded(400, "code", "context_length_exceeded", "Too long."),
        fails(400, "Your input exceeds the context window of this model."),
    ];
    deepseek_openrouter_and_vllm_overflow: ContextOverflow for [
        fails(400, "This model's maximum context length is 4096 tokens. However, your request has 5000 input tokens."),
        fails(400, "maximum context length is 65536 tokens. You requested 70000 (62000 in the messages, 8000 in the completion)"),
        fails(400, "'max_tokens' is too large: 1024. This model's maximum context length is 8192 tokens"),
    ];
    dashscope_overflow: ContextOverflow for [fails(400, "Range of input length should be [1, 30720]")];
    kimi_overflow: ContextOverflow for [fails(400, "Invalid request: Your request exceeded model token limit: 262144")];
    glm_overflow: ContextOverflow for [coded(400, "code", "1261", "超长"), fails(400, "Prompt exceeds max length")];
    gemini_overflow: ContextOverflow for [fails(400, "The input token count (9) exceeds the maximum number allowed (8).")];
    anthropic_overflow: ContextOverflow for [
        coded(400, "type", "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
        fails(400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
    ];
    llama_cpp_overflow_under_any_status: ContextOverflow for [
        Response::json(400, llama_overflow(400)),
        Response::json(500, llama_overflow(500)),
        Response::events().data(llama_overflow(400)),
    ];
    lm_studio_overflow: ContextOverflow for [
        Response::json(400, json!({"error": "The number of tokens to keep is greater than the context length."})),
        Response::events().data(json!({"error": {"message": "Context size has been exceeded."}})),
    ];
    lm_studios_empty_200_is_a_failure: Unavailable for [Response::events()];
    an_oversized_max_tokens_is_not_overflow: Config for [
        fails(400, "'max_tokens' or 'max_completion_tokens' is too large: 65536. This model's maximum context length is 65536 tokens"),
        coded(400, "code", "context_length_exceeded", "maximum context length is 4,096 tokens. You requested 4222 (1222 in the messages, 3000 in the completion)"),
        fails(400, "maximum context length is 32768 tokens. You requested about 64010 (10 of text input, 64000 in the output)"),
        fails(400, "Range of max_tokens should be [1, 8192]"),
        fails(400, "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens"),
        fails(400, "input length and `max_tokens` exceed context limit: 90000 + 128000 > 200000"),
    ];

    openai_out_of_money: Billing for [
        coded(429, "type", "insufficient_quota", "You exceeded your current quota."),
        coded(429, "code", "credit_balance_exhausted", "No."),
        coded(429, "code", "project_spend_limit_exceeded", "No."),
        coded(429, "code", "organization_usage_limit_exceeded", "No."),
    ];
    openai_too_fast: RateLimited for [
        coded(429, "code", "rate_limit_exceeded", "Limit exceeded: lower max_tokens, or see your billing page."),
        fails(429, "Over quota."),
    ];
    deepseek_and_openrouter_out_of_money: Billing for [fails(402, "Pay up.")];
    deepseek_openrouter_and_ollama_overloaded: Unavailable for [500, 502, 503].map(|status| fails(status, "Busy."));
    dashscope_in_arrears: Billing for [coded(400, "code", "Arrearage", "Access denied.")];
    dashscopes_insufficient_quota_is_a_throttle: RateLimited for [
        coded(429, "code", "insufficient_quota", "Check your plan and billing details: error-code#token-limit"),
    ];
    kimi_out_of_money: Billing for [
        coded(429, "type", "exceeded_current_quota_error", "Suspended."),
        coded(403, "type", "permission_error", "You've reached your usage limit for this cycle."),
    ];
    kimi_too_fast: RateLimited for [coded(429, "type", "engine_overloaded_error", "Overloaded.")];
    glm_out_of_money: Billing for [fails(429, "余额不足"), fails(429, "Insufficient balance"), coded(429, "code", "1113", "No.")];
    glm_too_fast: RateLimited for [coded(429, "code", "1302", "并发过高")];
    geminis_daily_quota_is_final_despite_its_delay: Billing for [gemini_429("GenerateRequestsPerDayPerProject")];
    geminis_minute_quota_passes: RateLimited for [gemini_429("GenerateRequestsPerMinutePerProject")];
    openrouters_402_with_a_delay_passes: RateLimited for [fails(402, "In flight.").header("retry-after", "2")];
    a_408_is_a_timeout: Timeout for [fails(408, "Slow.")];
    a_409_passes: Unavailable for [fails(409, "Locked.")];
    x_should_retry_true_is_obeyed: Unavailable for [fails(400, "No.").header("x-should-retry", "true")];
    x_should_retry_false_is_obeyed: Refused for [fails(503, "No.").header("x-should-retry", "false")];

    a_wrong_key: Auth for [fails(401, "No."), fails(403, "No."), fails(400, "Please pass a valid API key")];
    a_wrong_model_or_path: NotFound for [
        fails(404, "model \"x\" not found"),
        fails(400, "Model Not Exist"),
        Response::json(200, json!({"error": "Unexpected endpoint or method. (POST /chat/completions)"})),
    ];
    vllm_and_llama_cpp_need_flags_for_tools: Config for [
        fails(400, "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"),
        fails(500, "tools param requires --jinja flag"),
    ];
    any_other_bad_request_is_final: Refused for [400, 413, 422].map(|status| fails(status, "No."));
}

#[tokio::test]
async fn every_envelope_yields_its_message_after_the_endpoint() {
    for body in [
        json!({"error": {"message": "Bad thing", "type": "t", "code": null}}).to_string(),
        json!({"error": {"message": "Bad thing", "code": 7}}).to_string(),
        json!({"error": "Bad thing"}).to_string(),
        json!([{"error": {"message": "Bad thing", "code": 400}}]).to_string(),
        json!({"detail": "Bad thing"}).to_string(),
        json!({"object": "error", "message": "Bad thing"}).to_string(),
        "Bad\nthing\n".to_owned(),
    ] {
        let rig = Rig::new([Response::new(400, "text/plain").bytes(body)]);
        let expected =
            format!("the model at {}/v1/chat/completions answered HTTP 400: Bad thing", rig.server.url());
        assert_eq!(rig.error().await.message, expected);
    }
}

#[tokio::test]
async fn openrouter_is_judged_by_what_its_provider_said() {
    let body =
        json!({"error": {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}}});
    assert_eq!(error(Response::json(400, body)).await.kind, ContextOverflow);
}

#[tokio::test]
async fn an_endless_or_cut_error_body_still_gives_its_status() {
    let endless = error(Response::new(502, "text/html").bytes("x".repeat(100_000)).hang()).await;
    assert!(endless.kind == Unavailable && endless.message.len() < 800, "{endless}");
    assert_eq!(error(Response::new(401, "text/html").bytes("<ht").cut()).await.kind, Auth);
}

async fn delay(headers: &[(&str, &str)]) -> Option<Duration> {
    let response =
        headers.iter().fold(fails(429, "Wait."), |response, (name, value)| response.header(name, value));
    error(response).await.retry_after
}

#[tokio::test]
async fn a_delay_in_milliseconds_comes_before_one_in_seconds() {
    assert_eq!(
        delay(&[("retry-after", "9"), ("retry-after-ms", "250")]).await,
        Some(Duration::from_millis(250))
    );
    assert_eq!(
        delay(&[("retry-after", "1.5"), ("retry-after-ms", "x")]).await,
        Some(Duration::from_millis(1500))
    );
}

#[tokio::test]
async fn a_delay_may_be_a_date_and_is_capped() {
    for far in ["Fri, 01 Jan 2100 00:00:00 GMT", "1e300"] {
        assert_eq!(delay(&[("retry-after", far)]).await, Some(Duration::from_hours(24)));
    }
}

#[tokio::test]
async fn geminis_delay_is_in_the_body() {
    assert_eq!(error(gemini_429("PerMinute")).await.retry_after, Some(Duration::from_millis(45_500)));
}

#[tokio::test]
async fn a_negative_or_unreadable_delay_is_ignored() {
    for value in ["-1", "NaN", "inf", "soon", "", "Sun, 06 Nov 1994 08:49:37 GMT"] {
        assert_eq!(delay(&[("retry-after", value)]).await, None, "{value}");
    }
}
