//! Turns a server's report of a failure into the kind that decides what happens next, with a remedy.
//!
//! Codes and wording are trusted before the status: overflow has come as a 500, an empty balance as a
//! 429, and both under a 200.

mod overflow;
mod report;

use hermes_api::{Error, ErrorKind};
use hermes_http::{
    delay,
    reqwest::{Response, header::HeaderMap},
};
use report::Report;
pub use report::{has_envelope, is_report};

use crate::{endpoint::public, quirks::Vendor};

pub const SHORTEN: &str = "send less, keep less history, or give the model a larger context";
pub const TRY_LATER: &str = "try again later, or list another model under `model.fallback`";

type Verdict = (ErrorKind, &'static str);

const OUT_OF_MONEY: Verdict = (ErrorKind::Billing, "check the account's balance, plan and daily quota");
const TOO_FAST: Verdict = (ErrorKind::RateLimited, "wait a moment, or lower `task.concurrency`");
const BAD_KEY: Verdict = (ErrorKind::Auth, "check `model.api_key`, and that it may use this model");
const NO_MODEL: Verdict = (ErrorKind::NotFound, "set `model.model_name` to a model that the server has");
const NO_PATH: Verdict = (
    ErrorKind::NotFound,
    "check the path in `model.endpoint` (most bases end in /v1), and `model.model_name`",
);
const DOWN: Verdict = (ErrorKind::Unavailable, TRY_LATER);
const REFUSED: Verdict = (ErrorKind::Refused, "check the `model` block against what this server accepts");

/// The error for `body`, which came with `response` or as one of its events.
pub fn classify(response: &Response, body: &str, vendor: Vendor) -> Error {
    let (status, headers) = (response.status(), response.headers());
    if status.is_redirection() {
        let target = header(headers, "location").and_then(|location| response.url().join(location).ok());
        let target = target.as_ref().map_or_else(|| "another address".to_owned(), public);
        return Error::new(ErrorKind::Config, format!("redirects to {target} (HTTP {})", status.as_u16()))
            .remedy("if you trust that address with your key, put it in `model.endpoint`");
    }
    let report = Report::read(status.as_u16(), body);
    let retry_after =
        delay::requested(headers).or_else(|| delay::in_seconds(report.retry_delay()?.strip_suffix('s')?));
    let verdict = by_size(&report)
        .or_else(|| by_quota(&report, vendor, retry_after.is_some()))
        .or_else(|| by_cause(&report))
        .unwrap_or_else(|| by_status(&report));
    let (kind, remedy) = match header(headers, "x-should-retry") {
        Some("true") if verdict.0 == ErrorKind::Refused => DOWN,
        Some("false") if verdict.0.is_retryable() => (ErrorKind::Refused, verdict.1),
        _ => verdict,
    };
    let what = match status.is_success() {
        true => "reported an error".to_owned(),
        false => format!("answered HTTP {}", status.as_u16()),
    };
    let message = if report.message.is_empty() { what } else { format!("{what}: {}", report.message) };
    Error { retry_after, ..Error::new(kind, message).remedy(remedy) }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn by_size(report: &Report) -> Option<Verdict> {
    // A throttle's advice may mention `max_tokens` too.
    if report.status != Some(429) && overflow::output_limit_is_too_high(report) {
        return Some((ErrorKind::Config, "set a lower `model.max_tokens`"));
    }
    overflow::prompt_is_too_long(report).then_some((ErrorKind::ContextOverflow, SHORTEN))
}

/// The word "quota" decides nothing: DashScope and Gemini throttle in the words that OpenAI bills in.
fn by_quota(report: &Report, vendor: Vendor, has_delay: bool) -> Option<Verdict> {
    const BILLING_CODES: &[&str] = &[
        "insufficient_quota",
        "credit_balance_exhausted",
        "spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        "arrearage",
        "exceeded_current_quota_error",
        "billing_error",
        "1113",
    ];
    const BILLING_PHRASES: &[&str] =
        &["余额不足", "insufficient balance", "credit balance is too low", "spend limit", "api usage limits"];
    if report.exceeds_quota("PerDay") {
        return Some(OUT_OF_MONEY);
    }
    let throttled = report.exceeds_quota("PerMinute")
        || report.says(&["#token-limit"])
        || (vendor == Vendor::DashScope
            && report.status == Some(429)
            && report.has_code(&["insufficient_quota"]))
        || (report.status == Some(402) && has_delay);
    if throttled {
        return Some(TOO_FAST);
    }
    let unpaid = report.has_code(BILLING_CODES)
        || report.says(BILLING_PHRASES)
        || report.status == Some(402)
        || (report.status == Some(403) && report.says(&["balance", "quota", "usage limit", "billing"]));
    unpaid.then_some(OUT_OF_MONEY)
}

fn by_cause(report: &Report) -> Option<Verdict> {
    let is_bad_request = matches!(report.status, None | Some(400 | 404 | 422));
    let lacks_model = report.says(&["model"])
        && report.says(&[
            "not found",
            "not exist",
            "not a valid model",
            "model is required",
            "provide a model",
        ]);
    Some(match () {
        () if report.has_code(&["rate_limit_error", "rate_limit_exceeded", "1302"]) => TOO_FAST,
        () if report.has_code(&["authentication_error", "permission_error", "invalid_api_key"]) => BAD_KEY,
        () if report.has_code(&["model_not_found"]) => NO_MODEL,
        () if report.has_code(&["timeout_error"]) => (ErrorKind::Timeout, TRY_LATER),
        () if report.says(&["--jinja"]) => {
            (ErrorKind::Config, "start llama-server with --jinja to use tools")
        }
        () if report.says(&["--enable-auto-tool-choice"]) => (
            ErrorKind::Config,
            "start vLLM with --enable-auto-tool-choice and a --tool-call-parser to use tools",
        ),
        () if report.says(&["invalid tool_choice"]) => REFUSED,
        () if !is_bad_request => return None,
        () if report.says(&["api key not valid", "valid api key"]) => BAD_KEY,
        () if report.says(&["unexpected endpoint"]) => NO_PATH,
        () if lacks_model || report.lowered.starts_with("model:") => NO_MODEL,
        () if report.says(&["temperature"]) => (ErrorKind::Refused, "remove or change `model.temperature`"),
        () => return None,
    })
}

fn by_status(report: &Report) -> Verdict {
    match report.status {
        Some(401 | 403) => BAD_KEY,
        Some(404 | 405) => NO_PATH,
        Some(407) => (ErrorKind::Auth, "put the proxy's login in its URL, or list this host in NO_PROXY"),
        Some(408) => (ErrorKind::Timeout, TRY_LATER),
        Some(413) => (ErrorKind::Refused, "send less: the request is larger than the server accepts"),
        Some(429) => TOO_FAST,
        Some(409 | 500..) => DOWN,
        Some(_) => REFUSED,
        None if report.has_code(&["not_found_error"]) => NO_PATH,
        None if report.has_code(&["invalid_request_error", "request_too_large", "content_filter"]) => REFUSED,
        // The server took the request and then failed, so the fault is likelier its own than ours.
        None => DOWN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn insufficient_quota_is_a_throttle_on_dashscopes_host_alone() {
        let report =
            Report::read(429, r#"{"error": {"code": "insufficient_quota", "message": "Quota exceeded."}}"#);
        assert_eq!(by_quota(&report, Vendor::at("dashscope.aliyuncs.com"), false), Some(TOO_FAST));
        assert_eq!(by_quota(&report, Vendor::at("api.openai.com"), false), Some(OUT_OF_MONEY));
    }
}
