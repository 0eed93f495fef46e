//! Requests to one server, and what its status and body say of a failure.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result};
use hermes_http::{delay, root_cause};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::{Address, shown};
use crate::failure::{
    BAD_KEY, DOWN, REFUSED, TOO_FAST, TOO_LONG, UNPAID, Verdict, broke_off, garbled, misconfigured,
    oversized, unreachable,
};

/// For an answer, or one message, that isn't audio.
pub const MAX_ANSWER: usize = 4 << 20;
/// OpenAI says these under 429, though waiting won't help.
const BILLING_CODES: [&str; 4] =
    ["insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "usage_limit_exceeded"];

#[derive(Clone)]
pub struct Http {
    pub(super) client: Client,
    pub url: Url,
}

impl Http {
    pub const SCHEMES: &[&str] = &["http", "https"];

    pub fn new(url: Url, address: &Address) -> Result<Self> {
        Self::build(hermes_http::client(&url), url, address)
    }

    pub(super) fn build(builder: ClientBuilder, url: Url, address: &Address) -> Result<Self> {
        let client = builder.connect_timeout(address.connect_timeout()).build().map_err(|error| {
            misconfigured(
                format!("{} can't be used: {}", shown(&url), root_cause(error)),
                "install the system's CA certificates, or name a bundle in SSL_CERT_FILE",
            )
        })?;
        Ok(Self { client, url })
    }

    /// The host, and the port unless it is the usual one, as requests name them.
    pub fn host(&self) -> &str {
        self.url.authority().rsplit('@').next().unwrap_or_default()
    }

    pub fn post(&self, query: &[(&str, &str)]) -> RequestBuilder {
        self.client.post(self.url_with(query))
    }

    pub(super) fn url_with(&self, query: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|error| self.explain(error))
    }

    /// Sends `request` and reads the whole answer, whatever its status.
    pub async fn ask(&self, request: RequestBuilder) -> Result<Reply> {
        Reply::read(self.send(request).await?).await
    }

    fn explain(&self, error: reqwest::Error) -> Error {
        let (is_unsendable, is_connecting) = (error.is_builder(), error.is_connect());
        let (address, cause) = (shown(&self.url), root_cause(error));
        match () {
            () if is_unsendable => misconfigured(
                format!("a setting can't be sent in an HTTP header: {cause}"),
                "remove any line break or control character from the keys",
            ),
            () if !is_connecting => broke_off(cause),
            () if cause.contains("certificate") => misconfigured(
                format!("{address} is not trusted: {cause}"),
                "check the host's name, or name its CA bundle in SSL_CERT_FILE",
            ),
            () if cause.contains("corrupt message") => misconfigured(
                format!("{address} does not speak TLS"),
                "begin `endpoint` with http:// or ws:// if the server has no TLS",
            ),
            () => unreachable(&address, cause),
        }
    }
}

pub struct Reply {
    pub status: StatusCode,
    /// Null if the body isn't JSON.
    pub json: Value,
    body: String,
    retry_after: Option<Duration>,
}

impl Reply {
    pub async fn read(mut response: Response) -> Result<Self> {
        let mut body = Vec::new();
        while let Some(bytes) = response.chunk().await.map_err(|error| broke_off(root_cause(error)))? {
            body.extend_from_slice(&bytes);
            if body.len() > MAX_ANSWER {
                return Err(oversized(MAX_ANSWER));
            }
        }
        Ok(Self {
            status: response.status(),
            json: serde_json::from_slice(&body).unwrap_or_default(),
            body: String::from_utf8_lossy(&body).into_owned(),
            retry_after: delay::requested(response.headers()),
        })
    }

    /// The error for a code of the vendor's own.
    pub fn coded(&self, verdict: Verdict, code: impl std::fmt::Display, said: &Value) -> Error {
        let error = verdict.coded(code, said.as_str().unwrap_or_default());
        Error { retry_after: self.retry_after.or(error.retry_after), ..error }
    }

    /// The error for an answer that lacks what was asked for.
    pub fn failure(&self) -> Error {
        let (status, report) = (self.status.as_u16(), &self.json["error"]);
        let places = [report, &report["message"], &self.json["message"], &self.json["detail"]];
        let said = places.into_iter().find_map(Value::as_str).unwrap_or(&self.body).trim();
        if self.status.is_success() && report.is_null() {
            return garbled(if said.is_empty() { "it is empty" } else { said });
        }
        let codes = [&report["code"], &report["type"]].map(|code| code.as_str().unwrap_or_default());
        let is_unpaid = codes.iter().any(|code| BILLING_CODES.iter().any(|end| code.ends_with(end)));
        let verdict = if is_unpaid { UNPAID } else { self.verdict() };
        let what = match self.status.is_success() {
            true => "the service reported an error".to_owned(),
            false => format!("the service answered HTTP {status}"),
        };
        let message = if said.is_empty() { what } else { format!("{what}: {said}") };
        Error { retry_after: self.retry_after, ..verdict.because(message) }
    }

    /// What the status alone says.
    pub fn verdict(&self) -> Verdict {
        match self.status.as_u16() {
            300..=399 => Verdict(ErrorKind::Config, "put the address that it redirects to in `endpoint`"),
            401 | 403 => BAD_KEY,
            402 => UNPAID,
            404 | 405 => Verdict(ErrorKind::Config, "check the path in `endpoint`, and the model's name"),
            407 => {
                Verdict(ErrorKind::Auth, "put the proxy's login in its URL, or list this host in NO_PROXY")
            }
            408 => Verdict(ErrorKind::Timeout, DOWN.1),
            413 => TOO_LONG,
            429 => TOO_FAST,
            409 | 500.. => DOWN,
            _ => REFUSED,
        }
    }
}
