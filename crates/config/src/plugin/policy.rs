//! How the host runs a plugin. Its manifest gives these keys, and the user's settings may replace them.

use std::{ops::RangeInclusive, path::Path, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{Manifest, PluginSettings, node::fold, yaml::read_text};

/// Long enough to import a numeric library and load a model from a local disk.
const STARTUP: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    pub python: Option<String>,
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    #[schemars(range(min = 1))]
    startup_timeout_ms: Option<u64>,
    /// Zero means no limit.
    #[schemars(range(max = 10_000_000))]
    pub rate_limit_per_minute: usize,
    #[schemars(range(min = 1, max = 64))]
    pub concurrency: usize,
    #[schemars(range(min = -1_000_000_000))]
    pub priority: i64,
    pub fail_closed: bool,
    pub weight: f64,
    /// The latency that 95 calls in 100 should stay within.
    pub slo_p95_ms: Option<u64>,
    pub reload: Reload,
    pub circuit_breaker: CircuitBreaker,
    pub resource_requirements: Resources,
    pub resource_limits: Resources,
    service: Value,
    #[schemars(range(min = 0))]
    service_port: Option<u16>,
    service_port_range: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reload {
    StartFirst,
    StopFirst,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("additionalProperties" = true))]
pub struct CircuitBreaker {
    #[schemars(range(min = 1))]
    pub failures: u32,
    pub rest_ms: u64,
}

/// Zero means none is needed, or no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("additionalProperties" = true))]
pub struct Resources {
    pub ram_mb: u64,
    pub gpu_memory_mb: u64,
    pub cpu_cores: f64,
}

impl Default for CircuitBreaker {
    fn default() -> Self {
        Self { failures: 5, rest_ms: 5000 }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            python: None,
            timeout_ms: None,
            startup_timeout_ms: None,
            rate_limit_per_minute: 0,
            concurrency: 1,
            priority: 100,
            fail_closed: false,
            weight: 1.0,
            slo_p95_ms: None,
            reload: Reload::StartFirst,
            circuit_breaker: CircuitBreaker::default(),
            resource_requirements: Resources::default(),
            resource_limits: Resources::default(),
            service: Value::Null,
            service_port: None,
            service_port_range: Value::Null,
        }
    }
}

impl Policy {
    /// Whether `fail_closed` is set for the plugin whose manifest is in `folder`, as far as that can be told
    /// from files that may have mistakes.
    pub fn looks_fail_closed(folder: Option<&Path>, settings: Option<&PluginSettings>) -> bool {
        let is_on = |value: &str| {
            !["false", "no", "off", "0"]
                .iter()
                .any(|off| value.trim_start_matches([' ', '"', '\'']).starts_with(off))
        };
        let set =
            settings.and_then(|settings| settings.own.iter().find(|(key, _)| fold(key) == "failclosed"));
        if let Some((_, value)) = set.filter(|(_, value)| !value.is_null()) {
            return is_on(&fold(&value.to_string()));
        }
        let says = |line: &str| {
            let line = fold(line.split('#').next().unwrap_or_default());
            line.split_once("failclosed")
                .is_some_and(|(_, rest)| is_on(rest.trim_start_matches(['"', '\'', ' ', ':', '：'])))
        };
        let files = folder.into_iter().flat_map(Path::read_dir).flatten().flatten().map(|entry| entry.path());
        files
            .filter(|file| Manifest::is_named(file))
            .filter_map(|file| read_text(&file).ok())
            .any(|text| text.lines().any(says))
    }

    /// With none, each kind of call has a limit of its own.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(Duration::from_millis)
    }

    pub fn startup_timeout(&self) -> Duration {
        self.startup_timeout_ms.map_or(STARTUP.max(self.timeout().unwrap_or_default()), Duration::from_millis)
    }

    /// The program that the host starts beside the plugin, and its arguments. Empty for none.
    pub fn service(&self) -> Vec<String> {
        words(self.service_command()).unwrap_or_default()
    }

    /// The ports to choose from, in order of preference, where 0 is any. Empty if the plugin needs none.
    pub fn ports(&self) -> Vec<RangeInclusive<u16>> {
        let ports: Vec<_> =
            self.service_port.map(|port| port..=port).into_iter().chain(self.port_range()).collect();
        if ports.is_empty() && !self.service.is_null() { vec![0..=0] } else { ports }
    }

    pub(super) fn check(&self, report: &mut impl FnMut(&'static str, &'static str, &'static str)) {
        if !self.service.is_null() && self.service().is_empty() {
            let remedy = "write it like [./server, --port, '{port}']";
            report("/service", "`service` is no program with its arguments", remedy);
        }
        if !self.service_port_range.is_null() && self.port_range().is_none() {
            let message = "`service_port_range` is not a first and a last port";
            report("/service_port_range", message, "write it like [9000, 9100]");
        }
    }

    fn service_command(&self) -> &Value {
        self.service.get("command").unwrap_or(&self.service)
    }

    fn port_range(&self) -> Option<RangeInclusive<u16>> {
        let text = words(&self.service_port_range)?.join("-");
        let ends: Vec<_> = text.split('-').filter(|end| !end.is_empty()).map(str::parse::<u16>).collect();
        let [Ok(first @ 1..), Ok(last)] = ends[..] else { return None };
        (first <= last).then_some(first..=last)
    }
}

/// A list of words, or one line that is split as a shell would. None if it is neither.
pub(super) fn words(value: &Value) -> Option<Vec<String>> {
    let word = |value: &Value| match value {
        Value::String(word) => Some(word.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    match value {
        Value::Null => Some(Vec::new()),
        Value::String(line) => shlex::split(line),
        Value::Array(items) => items.iter().map(word).collect(),
        _ => None,
    }
}
