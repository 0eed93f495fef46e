//! A plugin's latest log lines, across its restarts and reloads.

use std::collections::VecDeque;

use hermes_api::{Secrets, text};
use jiff::Timestamp;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 4 << 10;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LogLine {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// `info`, `warning` or `error`.
    pub level: &'static str,
    pub message: String,
}

pub(crate) struct Logbook {
    lines: Mutex<VecDeque<LogLine>>,
    secrets: Secrets,
}

impl Logbook {
    pub fn new(secrets: &Secrets) -> Self {
        Self { lines: Mutex::default(), secrets: secrets.clone() }
    }

    pub fn keep(&self, level: &'static str, message: &str) {
        let mut message = self.secrets.redact(message).into_owned();
        text::cut(&mut message, MAX_LINE_BYTES);
        let mut lines = self.lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(LogLine { at: Timestamp::now(), level, message });
    }

    /// The oldest first.
    pub fn lines(&self) -> Vec<LogLine> {
        self.lines.lock().iter().cloned().collect()
    }
}
