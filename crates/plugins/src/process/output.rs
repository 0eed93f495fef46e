//! What a child prints and logs becomes the host's log, less secrets and floods.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use hermes_api::{Secrets, text};
use hermes_protocol::methods::Log;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    task::JoinHandle,
};

use super::{Launch, Logbook};

const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_LINES_A_SECOND: usize = 200;
/// How many of the last lines are kept to explain a death.
const KEPT_LINES: usize = 12;

pub(super) struct Output {
    agent: String,
    label: String,
    secrets: Secrets,
    logbook: Option<Arc<Logbook>>,
    state: Mutex<State>,
}

struct State {
    last_lines: VecDeque<String>,
    second: Instant,
    /// Errors are counted apart, so that chatter can't crowd out a traceback.
    lines_this_second: [usize; 2],
}

impl Output {
    pub fn new(Launch { label, surroundings, logbook, .. }: &Launch) -> Self {
        let state = State { last_lines: VecDeque::new(), second: Instant::now(), lines_this_second: [0; 2] };
        let (agent, secrets) = (surroundings.agent.clone(), surroundings.secrets.clone());
        Self { agent, label: label.clone(), secrets, logbook: logbook.clone(), state: Mutex::new(state) }
    }

    pub fn follow(
        self: &Arc<Self>,
        stream: Option<impl AsyncRead + Unpin + Send + 'static>,
    ) -> JoinHandle<()> {
        let output = self.clone();
        tokio::spawn(async move {
            if let Some(stream) = stream {
                output.read(stream).await;
            }
        })
    }

    pub fn record(&self, Log { level, message, request_id }: Log) {
        let task = request_id.map(|id| format!("task {id}: ")).unwrap_or_default();
        let mut message = task + &self.secrets.redact(message.trim_end());
        text::cut(&mut message, MAX_LINE_BYTES);
        self.log(&level, &message);
    }

    async fn read(&self, stream: impl AsyncRead + Unpin) {
        let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
        while matches!((&mut stream).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await, Ok(1..))
        {
            let text = String::from_utf8_lossy(&line);
            let text = self.secrets.redact(text.trim_end());
            self.log("info", &text);
            self.keep(&text);
            line.clear();
            // A buffer holds thousands of short lines, and reading it never yields.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn keep(&self, line: &str) {
        let last_lines = &mut self.state.lock().last_lines;
        last_lines.truncate(KEPT_LINES - 1);
        last_lines.push_front(text::excerpt(line, 300));
    }

    pub fn last_lines(&self) -> String {
        self.state.lock().last_lines.iter().rev().map(|line| format!("\n    {line}")).collect()
    }

    fn log(&self, level: &str, message: &str) {
        let (agent, label) = (&self.agent, &self.label);
        let count = self.count_line(level == "error");
        let kept = ["info", "warning", "error"]
            .into_iter()
            .find(|&known| known == level && count < MAX_LINES_A_SECOND);
        self.logbook.iter().zip(kept).for_each(|(logbook, level)| logbook.keep(level, message));
        match (count, level) {
            (MAX_LINES_A_SECOND, _) => tracing::warn!(agent, "{label}: too much output; some is left out"),
            (MAX_LINES_A_SECOND.., _) => {}
            (_, "error") => tracing::error!(agent, "{label}: {message}"),
            (_, "warning") => tracing::warn!(agent, "{label}: {message}"),
            (_, "info") => tracing::info!(agent, "{label}: {message}"),
            _ => tracing::debug!(agent, "{label}: {message}"),
        }
    }

    fn count_line(&self, is_error: bool) -> usize {
        let mut state = self.state.lock();
        if state.second.elapsed() > Duration::from_secs(1) {
            (state.second, state.lines_this_second) = (Instant::now(), [0; 2]);
        }
        let count = &mut state.lines_this_second[usize::from(is_error)];
        *count += 1;
        *count
    }
}
