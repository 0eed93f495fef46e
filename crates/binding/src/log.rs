//! Sends the host's log to Python, without its secrets.

use std::{
    fmt,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering},
    },
};

use hermes_runtime::api::Secrets;
use tracing::{Event, Level, Metadata, Subscriber, field::Field, span, subscriber::Interest};

use crate::messages::{News, Outbox};

pub struct Log {
    outbox: Outbox,
    /// Python would drop what is lower, but only after whole prompts had been formatted for it.
    lowest: AtomicU32,
    secrets: OnceLock<Secrets>,
}

impl Log {
    pub fn new(outbox: Outbox) -> Self {
        Self { outbox, lowest: AtomicU32::default(), secrets: OnceLock::new() }
    }

    pub fn set_level(&self, lowest: u32) {
        self.lowest.store(lowest, Ordering::Relaxed);
    }

    pub fn hide(&self, secrets: &Secrets) {
        let _ = self.secrets.set(secrets.clone());
    }
}

/// The number that `logging` has for it.
fn python_level(level: &Level) -> u32 {
    match *level {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        _ => 10,
    }
}

impl Subscriber for Log {
    /// The level changes, so no answer of `enabled` may be remembered.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    /// Libraries' logs are left out: they may quote headers.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && python_level(metadata.level()) >= self.lowest.load(Ordering::Relaxed)
            && metadata.target().starts_with("hermes")
    }

    fn event(&self, event: &Event<'_>) {
        let (mut agent, mut message) = (None, String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "agent" => agent = Some(format!("{value:?}").trim_matches('"').to_owned()),
            _ => message += &format!("{value:?}"),
        });
        if let Some(secrets) = self.secrets.get() {
            message = secrets.redact(&message).into_owned();
        }
        self.outbox.post(News::Log { level: python_level(event.metadata().level()), agent, message });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
