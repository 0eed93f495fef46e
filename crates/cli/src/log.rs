//! The log on standard error: each line names its agent, and none holds a secret.

use std::{
    fmt,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use hermes_runtime::{
    api::{Error, ErrorKind, Result, Secrets},
    plugins::LIFE_CYCLE,
};
use tracing::{Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

use crate::output::write_aside;

/// The main agent's name and the project's secrets, once the config is loaded.
static PROJECT: OnceLock<(String, Secrets)> = OnceLock::new();

static WITHOUT_LIFE_CYCLE: AtomicBool = AtomicBool::new(false);

pub fn start(verbose: bool) -> Result<()> {
    let level = match std::env::var("HERMES_LOG_LEVEL").unwrap_or_default().trim().to_lowercase().as_str() {
        _ if verbose => LevelFilter::DEBUG,
        "" => LevelFilter::INFO,
        "warning" => LevelFilter::WARN,
        named => named.parse().map_err(|_| {
            Error::new(ErrorKind::Input, format!("HERMES_LOG_LEVEL can't be `{named}`"))
                .remedy("use one of: debug, info, warn, error, off")
        })?,
    };
    let _ = tracing::subscriber::set_global_default(Log(level));
    Ok(())
}

pub fn set_project(agent: &str, secrets: &Secrets) {
    let _ = PROJECT.set((agent.to_owned(), secrets.clone()));
}

/// For the commands whose output says how each plugin did, so that the log needn't say it too.
pub fn leave_out_life_cycle() {
    WITHOUT_LIFE_CYCLE.store(true, Ordering::Relaxed);
}

struct Log(LevelFilter);

impl Subscriber for Log {
    /// Libraries' logs are left out: they may quote headers.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.0 && metadata.target().starts_with("hermes")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event<'_>) {
        let is_left_out = WITHOUT_LIFE_CYCLE.load(Ordering::Relaxed) && self.0 < LevelFilter::DEBUG;
        if is_left_out && event.metadata().target() == LIFE_CYCLE {
            return;
        }
        let (mut agent, secrets) =
            PROJECT.get().cloned().unwrap_or_else(|| ("hermes".into(), Secrets::default()));
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "agent" => agent = format!("{value:?}").trim_matches('"').to_owned(),
            _ => message += &format!("{value:?}"),
        });
        let (time, level) = (jiff::Timestamp::now(), event.metadata().level());
        let line = |line| format!("{time:.3} {level:<5} [{agent}] {line}\n");
        write_aside(&secrets.redact(&message).lines().map(line).collect::<String>());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
