//! Finds the message and the codes in any of the envelopes that servers put an error in.

use serde_json::Value;

use crate::protocol::text;

pub struct Report {
    /// The HTTP status or, under a 200, the one that the body gives as its code.
    pub status: Option<u16>,
    pub message: String,
    /// `message` in lower case.
    pub lowered: String,
    /// The error's `code`, `type` and `status`, in lower case.
    codes: Vec<String>,
    /// Gemini's `details`.
    details: Vec<Value>,
}

impl Report {
    pub fn read(http_status: u16, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_default();
        let error = unwrap_envelope(&json);
        let said =
            [error, &error["message"], &error["detail"], &error["msg"]].into_iter().find_map(Value::as_str);
        let mut message = said.filter(|said| !said.is_empty()).unwrap_or(body).trim().to_owned();
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let codes = ["code", "type", "status"].into_iter().filter_map(|key| match &error[key] {
            Value::String(code) => Some(code.to_lowercase()),
            Value::Number(code) => Some(code.to_string()),
            _ => None,
        });
        let codes: Vec<_> = codes.collect();
        let mut statuses =
            std::iter::once(http_status).chain(codes.iter().filter_map(|code| code.parse().ok()));
        Self {
            status: statuses.find(|status| (300..600).contains(status)),
            lowered: message.to_lowercase(),
            message,
            codes,
            details: error["details"].as_array().cloned().unwrap_or_default(),
        }
    }

    /// Whether a code is one of `wanted`, perhaps after a scope such as `project_`.
    pub fn has_code(&self, wanted: &[&str]) -> bool {
        let mut scopes =
            self.codes.iter().flat_map(|code| wanted.iter().filter_map(|end| code.strip_suffix(end)));
        scopes.any(|scope| scope.is_empty() || scope.ends_with('_'))
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lowered.contains(phrase))
    }

    /// Whether Gemini names an exhausted quota whose id holds `period`.
    pub fn exceeds_quota(&self, period: &str) -> bool {
        let mut violations =
            self.details.iter().filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.any(|violation| text(&violation["quotaId"]).contains(period))
    }

    /// Gemini's delay, such as `45.8s`.
    pub fn retry_delay(&self) -> Option<&str> {
        self.details.iter().find_map(|detail| detail["retryDelay"].as_str())
    }
}

/// Whether an `error` field reports one. Some servers leave an empty one in every chunk.
pub fn is_report(error: &Value) -> bool {
    match error {
        Value::String(message) => !message.is_empty(),
        Value::Object(fields) => fields.values().any(|field| !field.is_null() && field != ""),
        _ => false,
    }
}

/// Whether a body that is no reply has the shape of an error.
pub fn has_envelope(body: &str) -> bool {
    let json = serde_json::from_str(body).unwrap_or_default();
    let error = unwrap_envelope(&json);
    error.is_string() || ["message", "detail", "msg", "code"].iter().any(|key| error[key].is_string())
}

fn unwrap_envelope(json: &Value) -> &Value {
    let json = json.get(0).unwrap_or(json);
    [&json["error"], &json["choices"][0]["error"]].into_iter().find(|error| is_report(error)).unwrap_or(json)
}
