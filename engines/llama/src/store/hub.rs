//! A client for the two things asked of a model hub: a repository's files, and one file's bytes.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result};
use hermes_http::{
    reqwest::{self, Client, Response, StatusCode, Url, header::RANGE},
    root_cause,
};
use serde::Deserialize;

use crate::caller::Caller;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_SILENCE_SECONDS: u64 = 60;
const MAX_LISTING: usize = 8 << 20;

#[derive(Debug, Clone, Deserialize)]
pub struct HubFile {
    pub path: String,
    #[serde(default)]
    pub size: u64,
    /// Only large files have it.
    pub lfs: Option<Lfs>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Lfs {
    #[serde(rename = "oid")]
    pub sha256: String,
}

pub struct Hub {
    client: Client,
    endpoint: String,
    token: Option<String>,
}

impl Hub {
    pub fn from_env() -> Result<Self> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let url = Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Error::new(ErrorKind::Config, "HF_ENDPOINT is not an HTTP address")
                .remedy("set it like https://huggingface.co, or unset it")
        })?;
        let silence = setting("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());

        // A hub sends large files from another server.
        let builder = hermes_http::roaming_client(&url)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(Duration::from_secs(silence.map_or(DEFAULT_SILENCE_SECONDS, u64::from)));
        let client = builder.build().map_err(|error| {
            Error::new(ErrorKind::Config, format!("can't set up HTTPS: {}", root_cause(error)))
                .remedy("install the system's CA certificates, or point SSL_CERT_FILE at them")
        })?;
        Ok(Self { client, endpoint: endpoint.trim_end_matches('/').into(), token: setting("HF_TOKEN") })
    }

    /// The files at the top of a repository.
    pub fn list(&self, repository: &str, caller: &Caller) -> Result<Vec<HubFile>> {
        let mut response = self.get(&format!("api/models/{repository}/tree/main"), 0, repository, caller)?;
        let mut body = Vec::new();
        while body.len() <= MAX_LISTING
            && let Some(bytes) = caller.wait_for(response.chunk())?.map_err(broken)?
        {
            body.extend(bytes);
        }
        serde_json::from_slice(&body).map_err(|error| {
            Error::new(ErrorKind::Protocol, format!("the hub's list of {repository} is unreadable: {error}"))
                .remedy("check that HF_ENDPOINT names a model hub")
        })
    }

    /// Asks for a file from byte `start` on. The hub may send all of it regardless.
    pub fn open(&self, repository: &str, file: &str, start: u64, caller: &Caller) -> Result<Response> {
        self.get(&format!("{repository}/resolve/main/{file}"), start, repository, caller)
    }

    fn get(&self, path: &str, start: u64, repository: &str, caller: &Caller) -> Result<Response> {
        let mut request = self.client.get(format!("{}/{path}", self.endpoint));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }
        // `send` starts a timer, so it must be called inside the runtime.
        let response = caller.wait_for(async { request.send().await })?.map_err(broken)?;
        let status = response.status();
        let (kind, remedy) = match status {
            _ if status.is_success() => return Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                (ErrorKind::Auth, "check the name; for a private or gated model, set HF_TOKEN")
            }
            StatusCode::NOT_FOUND => (ErrorKind::NotFound, "check the name in `model.local`"),
            _ => (ErrorKind::Unavailable, "try again later, or set HF_ENDPOINT to another hub"),
        };
        Err(Error::new(kind, format!("the model hub answered {status} for {repository}")).remedy(remedy))
    }
}

pub fn broken(error: reqwest::Error) -> Error {
    let host = error.url().and_then(Url::host_str).map(|host| format!(" at {host}")).unwrap_or_default();
    let message = format!("the connection to the model hub{host} failed: {}", root_cause(error));
    Error::new(ErrorKind::Unavailable, message)
        .remedy("check the network or set HF_ENDPOINT to another hub, then run again: downloads resume")
}
