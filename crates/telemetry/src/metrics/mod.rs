//! What is counted as it happens.

mod gauges;
mod names;

use std::{borrow::Cow, time::Duration};

pub use gauges::{Load, PluginState};
use hermes_api::{ErrorKind, Step, Task};
use names::{Names, UNKNOWN};
use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};

use crate::{
    calls::{Call, Callee},
    kind_name,
};

/// From a hook in a warm plugin to a long task, in seconds.
const BUCKETS: [f64; 17] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

pub struct Metrics {
    registry: Registry,
    tasks: IntCounterVec,
    task_seconds: HistogramVec,
    cache_hits: IntCounterVec,
    model_calls: IntCounterVec,
    model_seconds: HistogramVec,
    tokens: IntCounterVec,
    cached_tokens: IntCounterVec,
    tool_calls: IntCounterVec,
    tool_seconds: HistogramVec,
    plugin_calls: IntCounterVec,
    plugin_seconds: HistogramVec,
    plugin_misses: IntCounterVec,
    requests: IntCounterVec,
    reloads: ByOutcome,
    pub spans: ByOutcome,
    models: Names,
    tools: Names,
}

/// Two series that are there from the start, so that their first rise shows in a rate.
#[derive(Clone)]
pub struct ByOutcome {
    pub good: IntCounter,
    pub bad: IntCounter,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, labels: &[&str], help: &str| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        let histogram = |name: &str, labels: &[&str], help: &str| {
            let histogram =
                HistogramVec::new(HistogramOpts::new(name, help).buckets(BUCKETS.into()), labels)?;
            registry.register(Box::new(histogram.clone())).map(|()| histogram)
        };
        let by_outcome = |name, [good, bad]: [&str; 2], help| {
            counter(name, &["outcome"], help).map(|counter| ByOutcome {
                good: counter.with_label_values(&[good]),
                bad: counter.with_label_values(&[bad]),
            })
        };
        Ok(Self {
            tasks: counter("hermes_tasks_total", &["agent", "outcome"], "Tasks that ended.")?,
            task_seconds: histogram("hermes_task_duration_seconds", &["agent"], "How long tasks ran.")?,
            cache_hits: counter("hermes_cache_hits_total", &["agent"], "Tasks that the cache answered.")?,
            model_calls: counter(
                "hermes_model_calls_total",
                &["model", "purpose", "outcome"],
                "Attempts to ask a model.",
            )?,
            model_seconds: histogram(
                "hermes_model_call_duration_seconds",
                &["model"],
                "How long a model took to reply in full.",
            )?,
            tokens: counter(
                "hermes_tokens_total",
                &["agent", "model", "type"],
                "Tokens that models read and wrote.",
            )?,
            cached_tokens: counter(
                "hermes_cached_tokens_total",
                &["agent", "model"],
                "Input tokens that a model had in its cache.",
            )?,
            tool_calls: counter("hermes_tool_calls_total", &["tool", "outcome"], "Calls to tools.")?,
            tool_seconds: histogram("hermes_tool_call_duration_seconds", &["tool"], "How long tools ran.")?,
            plugin_calls: counter(
                "hermes_plugin_calls_total",
                &["plugin", "purpose", "outcome"],
                "Calls to plugins.",
            )?,
            plugin_seconds: histogram(
                "hermes_plugin_call_duration_seconds",
                &["plugin"],
                "How long calls to plugins took.",
            )?,
            plugin_misses: counter(
                "hermes_plugin_target_misses_total",
                &["plugin"],
                "Calls that missed the plugin's latency target.",
            )?,
            requests: counter(
                "hermes_http_requests_total",
                &["method", "route", "status"],
                "HTTP requests that were answered.",
            )?,
            reloads: by_outcome("hermes_config_reloads_total", ["ok", "failed"], "Edits of the config.")?,
            spans: by_outcome(
                "hermes_otlp_spans_total",
                ["sent", "dropped"],
                "Spans for the OTLP collector.",
            )?,
            models: Names::default(),
            tools: Names::default(),
            registry,
        })
    }

    pub fn task(&self, task: &Task, calls: &[Call]) {
        let agent = task.opening.agent.as_str();
        self.tasks.with_label_values(&[agent, &outcome(task.error.as_ref().map(|error| error.kind))]).inc();
        self.task_seconds.with_label_values(&[agent]).observe(seconds(task.duration_ms));
        let cached = task.steps.iter().any(|entry| matches!(entry.step, Step::Cached { .. }));
        self.cache_hits.with_label_values(&[agent]).inc_by(cached.into());
        calls.iter().for_each(|call| self.call(agent, call));
    }

    fn call(&self, agent: &str, call: &Call) {
        let (took, outcome) = (seconds(call.ended_ms.saturating_sub(call.began_ms)), outcome(call.error));
        match call.callee {
            Callee::Model { name, purpose, reply } => {
                let model = name.map_or(UNKNOWN, |name| self.models.label(name));
                self.model_calls.with_label_values(&[model, purpose, &outcome]).inc();
                if let Some(usage) = reply.map(|reply| reply.usage) {
                    self.model_seconds.with_label_values(&[model]).observe(took);
                    self.tokens.with_label_values(&[agent, model, "input"]).inc_by(usage.input_tokens);
                    self.tokens.with_label_values(&[agent, model, "output"]).inc_by(usage.output_tokens);
                    self.cached_tokens.with_label_values(&[agent, model]).inc_by(usage.cached_tokens);
                }
            }
            Callee::Tool { name, .. } => {
                let tool = name.map_or(UNKNOWN, |name| self.tools.label(name));
                self.tool_calls.with_label_values(&[tool, &outcome]).inc();
                self.tool_seconds.with_label_values(&[tool]).observe(took);
            }
        }
    }

    pub fn request(&self, method: &str, route: &str, status: u16) {
        let method = if METHODS.contains(&method) { method } else { names::OTHER };
        self.requests.with_label_values(&[method, route, &status.to_string()]).inc();
    }

    pub fn plugin_call(
        &self,
        plugin: &str,
        purpose: &str,
        error: Option<ErrorKind>,
        took: Duration,
        missed_target: bool,
    ) {
        self.plugin_calls.with_label_values(&[plugin, purpose, &outcome(error)]).inc();
        self.plugin_seconds.with_label_values(&[plugin]).observe(took.as_secs_f64());
        self.plugin_misses.with_label_values(&[plugin]).inc_by(missed_target.into());
    }

    pub fn config_reload(&self, worked: bool) {
        if worked { &self.reloads.good } else { &self.reloads.bad }.inc();
    }

    pub fn render(&self, plugins: &[PluginState], load: &[Load]) -> String {
        let text = gauges::read(plugins, load).and_then(|gauges| {
            TextEncoder.encode_to_string(&[self.registry.gather(), gauges.gather()].concat())
        });
        text.inspect_err(|error| tracing::warn!("can't write the metrics: {error}")).unwrap_or_default()
    }
}

fn outcome(error: Option<ErrorKind>) -> Cow<'static, str> {
    error.map_or("ok".into(), |kind| kind_name(kind).into())
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
