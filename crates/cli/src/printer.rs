//! Shows a running task: the reply on standard output, a download's progress on standard error.

use std::io::{self, IsTerminal};

use async_trait::async_trait;
use hermes_runtime::api::{CancellationToken, Error, Event, Listener, Progress, Result};
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::output::{self, note};

pub struct Printer {
    shows_text: bool,
    cancel: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    mid_line: bool,
    bar: Option<ProgressBar>,
    /// The job and tenth that were last reported, where there is no terminal to draw a bar on.
    reported: (String, u64),
    fault: Option<Error>,
}

impl Printer {
    pub fn new(shows_text: bool, cancel: &CancellationToken) -> Self {
        Self { shows_text, cancel: cancel.clone(), state: Mutex::default() }
    }

    /// Fails if some of the reply could not be written.
    pub async fn finish(&self) -> Result<()> {
        self.settle().await;
        self.state.lock().fault.take().map_or(Ok(()), Err)
    }

    pub fn progress(&self, progress: &Progress) {
        self.state.lock().progress(progress);
    }

    pub fn clear_progress(&self) {
        self.state.lock().clear_bar();
    }

    async fn write(&self, mut text: &str) {
        self.state.lock().clear_bar();
        while !text.is_empty() {
            tokio::select! {
                biased;
                () = output::has_room() => {}
                () = self.cancel.cancelled() => return,
            }
            let (piece, rest) = text.split_at(text.floor_char_boundary(output::ROOM_BYTES));
            let mut state = self.state.lock();
            state.mid_line = !piece.ends_with('\n');
            state.fault = state.fault.take().or(output::write(piece).err());
            text = rest;
        }
    }

    /// Ends the line, so that whatever comes next starts on its own.
    async fn settle(&self) {
        let mid_line = self.state.lock().mid_line;
        self.write(if mid_line { "\n" } else { "" }).await;
    }
}

#[async_trait]
impl Listener for Printer {
    async fn on_event(&self, event: Event<'_>) {
        match event {
            Event::Text(text) if self.shows_text => self.write(text).await,
            Event::Text(_) => {}
            Event::Progress(progress) => self.progress(progress),
            Event::Step(_) => self.settle().await,
        }
    }

    fn shows_text(&self) -> bool {
        self.shows_text
    }
}

impl State {
    fn clear_bar(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }

    fn progress(&mut self, Progress { message, bytes }: &Progress) {
        let Some((done, total)) = *bytes else {
            self.clear_bar();
            return note!("{message}");
        };
        if io::stderr().is_terminal() {
            let bar = self.bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template(
                    "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
                );
                ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            });
            bar.set_message(message.clone());
            bar.set_length(total);
            return bar.set_position(done);
        }
        let now = (message.clone(), done.saturating_mul(10) / total.max(1));
        if self.reported != now {
            note!("{message}: {} of {}", DecimalBytes(done), DecimalBytes(total));
            self.reported = now;
        }
    }
}
