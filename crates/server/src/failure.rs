//! What a request fails with. `front` writes it out, since only that knows the request's id and path.

use axum::{
    Json,
    http::{HeaderValue, StatusCode},
    response::{IntoResponse, Response},
};
use hermes_runtime::api::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    status: StatusCode,
    code: String,
    message: String,
    remedy: Option<String>,
    /// Whether it is that of a task that began, whose tools may have run.
    has_run: bool,
    wait_seconds: u32,
    supported: Option<Box<[String]>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ErrorBody {
    /// A word for programs, such as `busy` or `not_found`.
    error: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    /// With `unsupported_format`, the formats that can be served.
    #[serde(skip_serializing_if = "Option::is_none")]
    supported: Option<Box<[String]>>,
    /// For a task that began, its id.
    request_id: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct OpenAiErrorBody {
    error: OpenAiError,
}

#[derive(Serialize, JsonSchema)]
struct OpenAiError {
    message: String,
    r#type: &'static str,
    param: Option<String>,
    code: String,
}

impl Failure {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            remedy: None,
            has_run: false,
            wait_seconds: 1,
            supported: None,
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Input, message).into()
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::NotFound, message).into()
    }

    /// For an error that says that a name in the request is unknown.
    pub fn unknown(error: Error) -> Self {
        Error { kind: if error.kind == ErrorKind::Input { ErrorKind::NotFound } else { error.kind }, ..error }
            .into()
    }

    /// Once a task has begun, what its model or handler found wrong is not the caller's fault.
    pub fn of_task(error: &Error) -> Self {
        let failure = Self::from(error.clone());
        let is_upstream = matches!(error.kind, ErrorKind::Input | ErrorKind::NotFound | ErrorKind::Busy);
        Self {
            status: if is_upstream { StatusCode::BAD_GATEWAY } else { failure.status },
            has_run: true,
            ..failure
        }
    }

    /// For a recogniser, a voice or a device that the request itself has called.
    pub fn of_provider(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::RateLimited => Some(StatusCode::TOO_MANY_REQUESTS),
            ErrorKind::Unavailable => Some(StatusCode::SERVICE_UNAVAILABLE),
            ErrorKind::Failed => Some(StatusCode::BAD_GATEWAY),
            _ => None,
        };
        let failure = Self::from(error);
        Self { status: status.unwrap_or(failure.status), ..failure }
    }

    pub fn supporting(self, formats: Vec<String>) -> Self {
        Self { supported: Some(formats.into()), ..self }
    }

    pub fn remedy(self, remedy: &str) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn body(self, request_id: &str) -> ErrorBody {
        ErrorBody {
            error: self.code,
            message: self.message,
            remedy: self.remedy,
            supported: self.supported,
            request_id: request_id.into(),
        }
    }

    pub fn openai_body(self) -> OpenAiErrorBody {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            429 => "rate_limit_error",
            ..500 => "invalid_request_error",
            _ => "server_error",
        };
        let code = match &*self.code {
            "context_overflow" => "context_length_exceeded".into(),
            "unauthorized" => "invalid_api_key".into(),
            _ => self.code,
        };
        let message = self.remedy.iter().fold(self.message, |message, remedy| format!("{message}; {remedy}"));
        OpenAiErrorBody { error: OpenAiError { message, r#type: kind, param: None, code } }
    }

    pub fn render(self, request_id: &str, for_openai: bool) -> Response {
        let Self { status, has_run, wait_seconds, .. } = self;
        let mut response = match for_openai {
            true => (status, Json(self.openai_body())).into_response(),
            false => (status, Json(self.body(request_id))).into_response(),
        };
        let advice = match status {
            // OpenAI's SDKs send a request again after any server error, unless they are told not to.
            _ if has_run => Some(("x-should-retry", HeaderValue::from_static("false"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some(("retry-after", wait_seconds.into()))
            }
            StatusCode::UNAUTHORIZED => Some(("www-authenticate", HeaderValue::from_static("Bearer"))),
            _ => None,
        };
        if let Some((name, value)) = advice {
            response.headers_mut().insert(name, value);
        }
        response
    }
}

impl From<Error> for Failure {
    fn from(Error { kind, message, remedy, retry_after }: Error) -> Self {
        use ErrorKind::*;
        let status = match kind {
            Input | ContextOverflow => StatusCode::BAD_REQUEST,
            UnsupportedFormat => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            NotFound => StatusCode::NOT_FOUND,
            Conflict => StatusCode::CONFLICT,
            Blocked => StatusCode::UNPROCESSABLE_ENTITY,
            Busy => StatusCode::TOO_MANY_REQUESTS,
            Config | StepLimit | Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Unavailable | RateLimited | Auth | Billing | Refused | Protocol | Crashed => {
                StatusCode::BAD_GATEWAY
            }
            Storage | Cancelled => StatusCode::SERVICE_UNAVAILABLE,
            Timeout => StatusCode::GATEWAY_TIMEOUT,
        };
        let wait_seconds = retry_after.unwrap_or_default().as_secs_f32().ceil().max(1.0) as u32;
        Self { remedy, wait_seconds, ..Self::new(status, json!(kind).as_str().unwrap_or_default(), message) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
