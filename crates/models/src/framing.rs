//! Cuts a body into JSON payloads, whether it is server-sent events or one plain document.
//!
//! Bytes become text only once a payload is whole, since a read may end inside a character.

use std::{borrow::Cow, mem::take};

use hermes_api::{Error, ErrorKind, Result};

use crate::limits::{ERROR_BYTES, check_size};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Payload {
    pub kind: Kind,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Event,
    /// An event that only shows that the link is alive.
    Ping,
    /// An event that its name marks as a failure, whatever it holds.
    Error,
    /// The whole body, from a server that didn't stream.
    Document,
}

impl Payload {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes.trim_ascii())
    }
}

#[derive(Default, PartialEq, Eq)]
enum Shape {
    #[default]
    Unknown,
    Events,
    Document,
}

#[derive(Default)]
pub struct Framing {
    /// Told from the first byte, because servers mislabel their content type.
    shape: Shape,
    /// The line that has not ended yet.
    line: Vec<u8>,
    after_carriage_return: bool,
    /// The event or document that has not ended yet.
    data: Vec<u8>,
    kind: Kind,
    any_event: bool,
    /// Lines that belong to no event stream, such as a web page's.
    foreign: Vec<u8>,
}

impl Framing {
    /// The payloads that `bytes` complete.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<Payload>> {
        if self.shape == Shape::Unknown {
            let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte);
            let Some(start) = bytes.iter().position(is_content) else { return Ok(Vec::new()) };
            self.shape = if matches!(bytes[start], b'{' | b'[') { Shape::Document } else { Shape::Events };
            bytes = &bytes[start..];
        }
        let mut payloads = Vec::new();
        if self.shape == Shape::Document {
            self.data.extend_from_slice(bytes);
            check_size("a body", self.data.len())?;
            return Ok(payloads);
        }
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let ends_crlf = self.after_carriage_return && self.line.is_empty() && bytes[0] == b'\n';
            self.after_carriage_return = bytes[end] == b'\r';
            if !ends_crlf {
                self.line.extend_from_slice(&bytes[..end]);
                payloads.extend(self.end_line());
                check_size("an event", self.data.len())?;
            }
            bytes = &bytes[end + 1..];
        }
        self.line.extend_from_slice(bytes);
        check_size("a line", self.line.len())?;
        Ok(payloads)
    }

    pub fn is_document(&self) -> bool {
        self.shape == Shape::Document
    }

    /// The payload that the end of the body completes.
    pub fn finish(mut self) -> Result<Option<Payload>> {
        if self.is_document() {
            return Ok(Some(Payload { kind: Kind::Document, bytes: self.data }));
        }
        let last = self.end_line().or_else(|| self.end_event());
        if !self.any_event && !self.foreign.is_empty() {
            return Err(not_a_reply(&String::from_utf8_lossy(&self.foreign)));
        }
        Ok(last)
    }

    fn end_line(&mut self) -> Option<Payload> {
        if self.line.is_empty() {
            return self.end_event();
        }
        let (field, value) = match memchr::memchr(b':', &self.line) {
            Some(colon) => (&self.line[..colon], self.line[colon + 1..].trim_ascii()),
            None => (&self.line[..], &[][..]),
        };
        match (field, value) {
            (b"data" | b"error", _) => {
                // Older builds of llama.cpp report a failure in a field of their own.
                if field == b"error" {
                    self.kind = Kind::Error;
                }
                self.data.reserve(value.len() + 1);
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            (b"event", b"error") => self.kind = Kind::Error,
            (b"event", b"ping") => self.kind = Kind::Ping,
            (b"" | b"event" | b"id" | b"retry", _) => {}
            _ => {
                let room = ERROR_BYTES.saturating_sub(self.foreign.len());
                self.foreign.extend(self.line.iter().chain(b" ").take(room));
            }
        }
        self.line.clear();
        None
    }

    fn end_event(&mut self) -> Option<Payload> {
        let event = Payload { kind: take(&mut self.kind), bytes: take(&mut self.data) };
        let has_data = !event.bytes.trim_ascii().is_empty();
        self.any_event |= has_data;
        has_data.then_some(event)
    }
}

/// Reads a payload. JSON that merely stops short was cut off on the way, so asking again may help.
pub fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| if error.is_eof() { cut_off() } else { not_a_reply(text) })
}

pub fn cut_off() -> Error {
    Error::new(ErrorKind::Unavailable, "stopped before its reply was finished")
        .remedy("try again; if it recurs, read the server's log")
}

pub fn not_a_reply(text: &str) -> Error {
    Error::new(ErrorKind::Protocol, format!("sent something that is not a chat reply: {text}"))
        .remedy("check that `model.endpoint` is the server's API and that `model.provider` matches it")
}
