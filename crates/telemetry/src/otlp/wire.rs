//! The few messages of OTLP's trace service that we send, as protobuf and as JSON.
//!
//! The `opentelemetry-proto` crate has them all, but its trace messages bring the whole SDK with them.

use std::fmt::Display;

use hermes_api::text;
use serde::{Serialize, Serializer};

use super::protobuf::{Fields, Message};

/// Kinds of span.
pub const INTERNAL: u64 = 1;
pub const CLIENT: u64 = 3;
/// The code of a failed span's status.
pub const ERROR: u64 = 2;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    resource_spans: Vec<ResourceSpans>,
}

impl Message for Export {
    fn write(&self, fields: &mut Fields) {
        fields.messages(1, &self.resource_spans);
    }
}

impl Export {
    pub fn new(attributes: Vec<KeyValue>, spans: Vec<Span>) -> Self {
        let scope = Scope { name: "hermes".into(), version: env!("CARGO_PKG_VERSION").into() };
        let scope_spans = vec![ScopeSpans { scope, spans }];
        Self { resource_spans: vec![ResourceSpans { resource: Resource { attributes }, scope_spans }] }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    resource: Resource,
    scope_spans: Vec<ScopeSpans>,
}

impl Message for ResourceSpans {
    fn write(&self, fields: &mut Fields) {
        fields.messages(1, [&self.resource]);
        fields.messages(2, &self.scope_spans);
    }
}

#[derive(Serialize)]
struct Resource {
    attributes: Vec<KeyValue>,
}

impl Message for Resource {
    fn write(&self, fields: &mut Fields) {
        fields.messages(1, &self.attributes);
    }
}

#[derive(Serialize)]
struct ScopeSpans {
    scope: Scope,
    spans: Vec<Span>,
}

impl Message for ScopeSpans {
    fn write(&self, fields: &mut Fields) {
        fields.messages(1, [&self.scope]);
        fields.messages(2, &self.spans);
    }
}

#[derive(Serialize)]
struct Scope {
    name: String,
    version: String,
}

impl Message for Scope {
    fn write(&self, fields: &mut Fields) {
        fields.bytes(1, &self.name);
        fields.bytes(2, &self.version);
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    #[serde(serialize_with = "hex")]
    pub trace_id: Vec<u8>,
    #[serde(serialize_with = "hex")]
    pub span_id: Vec<u8>,
    #[serde(serialize_with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub parent_span_id: Vec<u8>,
    pub name: String,
    pub kind: u64,
    #[serde(serialize_with = "quoted")]
    pub start_time_unix_nano: u64,
    #[serde(serialize_with = "quoted")]
    pub end_time_unix_nano: u64,
    pub attributes: Vec<KeyValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl Message for Span {
    fn write(&self, fields: &mut Fields) {
        fields.bytes(1, &self.trace_id);
        fields.bytes(2, &self.span_id);
        fields.bytes(4, &self.parent_span_id);
        fields.bytes(5, &self.name);
        fields.integer(6, self.kind);
        fields.fixed_64(7, self.start_time_unix_nano);
        fields.fixed_64(8, self.end_time_unix_nano);
        fields.messages(9, &self.attributes);
        fields.messages(15, &self.status);
    }
}

#[derive(Serialize)]
pub struct Status {
    pub message: String,
    pub code: u64,
}

impl Message for Status {
    fn write(&self, fields: &mut Fields) {
        fields.bytes(2, &self.message);
        fields.integer(3, self.code);
    }
}

#[derive(Clone, Serialize)]
pub struct KeyValue {
    key: String,
    value: AnyValue,
}

impl Message for KeyValue {
    fn write(&self, fields: &mut Fields) {
        fields.bytes(1, &self.key);
        fields.messages(2, [&self.value]);
    }
}

impl KeyValue {
    pub fn text(key: &str, text: &str) -> Self {
        Self { key: key.into(), value: AnyValue::StringValue(text.into()) }
    }

    pub fn count(key: &str, count: u64) -> Self {
        // The field is signed.
        Self { key: key.into(), value: AnyValue::IntValue(count.min(i64::MAX as u64)) }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
enum AnyValue {
    StringValue(String),
    #[serde(serialize_with = "quoted")]
    IntValue(u64),
}

impl Message for AnyValue {
    fn write(&self, fields: &mut Fields) {
        match self {
            Self::StringValue(text) => fields.bytes(1, text),
            Self::IntValue(count) => fields.integer(3, *count),
        }
    }
}

/// Ids are the one place where OTLP departs from protobuf's JSON, which would have base64.
fn hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text::hex(bytes))
}

/// A JSON number can't be trusted with 64 bits.
fn quoted<S: Serializer>(number: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
