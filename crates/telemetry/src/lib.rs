//! Prometheus metrics and OTLP traces. Both are derived from a finished task's journal, so nothing that runs a
//! task knows of them.

mod calls;
mod metrics;
mod otlp;
mod span;

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result, Task};
use metrics::Metrics;
pub use metrics::{Load, PluginState};
use otlp::{Exporter, Settings};
pub use span::Span;

pub struct Telemetry {
    metrics: Metrics,
    exporter: Option<Exporter>,
}

impl Telemetry {
    /// The media type of what [`Self::render`] gives.
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// Must be called inside a tokio runtime. `variable` looks up the environment and `.env`.
    pub fn start(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let metrics = Metrics::new()
            .map_err(|error| Error::new(ErrorKind::Failed, format!("can't set up metrics: {error}")))?;
        let exporter = Settings::read(variable)?
            .map(|settings| Exporter::start(settings, metrics.spans.clone()))
            .transpose()?;
        Ok(Self { metrics, exporter })
    }

    /// Takes note of a task that has just finished, and whose secrets are redacted. Never waits.
    pub fn task(&self, task: &Task, span: &Span) {
        let calls = calls::made_by(task);
        self.metrics.task(task, &calls);
        if let Some(exporter) = self.exporter.as_ref().filter(|_| span.sampled) {
            exporter.offer(task, &calls, span);
        }
    }

    /// `route` is the pattern that matched, or `unmatched`; never the path, which a client can invent.
    pub fn request(&self, method: &str, route: &str, status: u16) {
        self.metrics.request(method, route, status);
    }

    pub fn plugin_call(
        &self,
        plugin: &str,
        purpose: &'static str,
        error: Option<ErrorKind>,
        took: Duration,
        missed_target: bool,
    ) {
        self.metrics.plugin_call(plugin, purpose, error, took, missed_target);
    }

    pub fn config_reload(&self, worked: bool) {
        self.metrics.config_reload(worked);
    }

    /// The answer to a scrape.
    pub fn render(&self, plugins: &[PluginState<'_>], load: &[Load<'_>]) -> String {
        self.metrics.render(plugins, load)
    }

    /// Sends the spans that are left, within a few seconds.
    pub async fn close(&self) {
        if let Some(exporter) = &self.exporter {
            exporter.close().await;
        }
    }
}

/// The word that the journal and the API have for `kind`.
fn kind_name(kind: ErrorKind) -> String {
    match serde_json::to_value(kind) {
        Ok(serde_json::Value::String(name)) => name,
        _ => "failed".into(),
    }
}
