use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, Report, Seconds};
use crate::{problem::correction, same_name};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-short" = "name"))]
pub struct Function {
    /// With no module, a built-in tool. With none, every decorated function of the module is taken.
    pub name: Option<String>,
    /// A Python module, from the config's folder, such as tools.weather.
    #[serde(default)]
    pub module: String,
    /// The function's name in the module, where that is not `name`.
    pub function: Option<String>,
    /// Replaces the docstring's description.
    pub description: Option<String>,
    /// The tool changes nothing, so a task that ran it may be cached.
    pub read_only: Option<bool>,
    /// Seconds for one call. For a tool the default is 60; for a handler, the task's.
    pub timeout: Option<Seconds>,
    /// Variables that hold the agent's own secrets, and that this code may read too.
    #[serde(default)]
    pub requires_env: Vec<String>,
}

/// What a bare name in `tools` switches on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    Files,
    Shell,
    Fetch,
    WebSearch,
    Sql,
    Recall,
    Board,
    Schedules,
}

impl BuiltIn {
    const NAMES: [(&str, Self); 8] = [
        ("files", Self::Files),
        ("shell", Self::Shell),
        ("fetch", Self::Fetch),
        ("web_search", Self::WebSearch),
        ("sql", Self::Sql),
        ("recall", Self::Recall),
        ("board", Self::Board),
        ("schedules", Self::Schedules),
    ];

    /// In any case, singular or plural.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |known: &str| same_name(known.trim_end_matches('s'), name.trim_end_matches(['s', 'S']));
        Self::NAMES.iter().find(|(known, _)| is_it(known)).map(|&(_, built_in)| built_in)
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl Function {
    pub fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::named(self.name.as_ref().filter(|_| self.module.is_empty())?)
    }
}

impl Config {
    pub fn lists(&self, built_in: BuiltIn) -> bool {
        self.tools.iter().any(|entry| entry.built_in() == Some(built_in))
    }
}

pub(crate) fn check(config: &Config, report: &mut Report<'_>) {
    const PYTHON: &str = "write `- module: tools.weather` for the functions in tools/weather.py";
    let names = || BuiltIn::NAMES.iter().map(|(name, _)| *name);
    for (index, entry) in config.tools.iter().enumerate().filter(|(_, entry)| entry.module.is_empty()) {
        let pointer = format!("/tools/{index}");
        let is_for_python = entry.function.is_some()
            || entry.description.is_some()
            || entry.read_only.is_some()
            || !entry.requires_env.is_empty();
        match (entry.built_in(), &entry.name) {
            (Some(built_in), _) if is_for_python => {
                let remedy = format!("add `module:`, or put its settings under `{}:`", built_in.as_str());
                report(&pointer, "a built-in tool takes only `name` and `timeout` here", &remedy);
            }
            (Some(_), _) => {}
            (None, Some(name)) => {
                let remedy = correction(name, names()).unwrap_or_else(|| {
                    format!("{PYTHON}, or one of {}", names().collect::<Vec<_>>().join(", "))
                });
                let name = hermes_api::text::excerpt(name, 60);
                report(&pointer, &format!("`{name}` is no built-in tool, and has no `module`"), &remedy);
            }
            (None, None) => report(&pointer, "this entry of `tools` has no `module`", PYTHON),
        }
    }
    for (index, _) in config.handlers.iter().enumerate().filter(|(_, entry)| entry.module.is_empty()) {
        report(&format!("/handlers/{index}"), "this entry of `handlers` has no `module`", PYTHON);
    }
}
