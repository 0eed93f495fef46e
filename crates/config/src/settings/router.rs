use schemars::JsonSchema;
use serde::Deserialize;

use super::Seconds;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RouterConfig {
    /// `keyword` never asks the model, `hybrid` asks it when no pattern matches, `llm` always asks.
    pub mode: Mode,
    #[schemars(length(max = 1000))]
    pub rules: Vec<RuleConfig>,
    /// The handler when no rule applies. With none, `chat`.
    pub default: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Keyword,
    Hybrid,
    Llm,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct RuleConfig {
    /// With none, the handler's name.
    pub name: Option<String>,
    /// A regular expression. The first rule that matches wins.
    #[schemars(extend("format" = "regex"))]
    pub pattern: Option<String>,
    /// It is `chat`, or the name of a handler, an agent or a tool.
    pub handler: String,
    /// What the model reads in the hybrid and llm modes.
    pub description: Option<String>,
    /// Replaces `task.timeout`.
    pub timeout: Option<Seconds>,
}
