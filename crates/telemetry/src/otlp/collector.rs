//! One OTLP request over HTTP.

use hermes_api::{Error, ErrorKind, Result};
use hermes_http::{
    reqwest::{Client, Url, header::CONTENT_TYPE},
    root_cause,
};

use super::{
    protobuf::Message,
    settings::{Encoding, Settings},
    wire::{Export, KeyValue, Span},
};

pub struct Collector {
    client: Client,
    url: Url,
    encoding: Encoding,
    resource: Vec<KeyValue>,
}

impl Collector {
    pub fn new(Settings { url, encoding, headers, timeout, resource }: Settings) -> Result<Self> {
        let client =
            hermes_http::client(&url).default_headers(headers).timeout(timeout).build().map_err(|error| {
                Error::new(ErrorKind::Config, format!("can't set up HTTPS for OTLP: {}", root_cause(error)))
                    .remedy("install the system's CA certificates, or name a bundle in SSL_CERT_FILE")
            })?;
        let resource = resource.iter().map(|(key, value)| KeyValue::text(key, value)).collect();
        Ok(Self { client, url, encoding, resource })
    }

    /// The error completes "the collector …". It names no URL, which may hold a key.
    pub async fn send(&self, spans: Vec<Span>) -> Result<(), String> {
        let export = Export::new(self.resource.clone(), spans);
        let (content_type, body) = match self.encoding {
            Encoding::Protobuf => ("application/x-protobuf", export.encode()),
            Encoding::Json => (
                "application/json",
                serde_json::to_vec(&export).map_err(|error| format!("can't be sent them: {error}"))?,
            ),
        };
        drop(export);
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, content_type).body(body);
        let mut response =
            request.send().await.map_err(|error| format!("can't be reached ({})", root_cause(error)))?;
        // Only a connection whose answer was read to its end can be used again.
        while let Ok(Some(_)) = response.chunk().await {}
        if response.status().is_success() { Ok(()) } else { Err(format!("answered {}", response.status())) }
    }
}
