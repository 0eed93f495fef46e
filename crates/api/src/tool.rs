use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallContext, Message, Object, Opening, Result, ToolCall};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// Any text: a model client maps it to what its server accepts.
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
    /// The tool changes nothing, so a task that ran it may be cached.
    #[serde(default)]
    pub read_only: bool,
}

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// Runs the tool. An error's message is shown to the model.
    async fn call(&self, arguments: &Object, cx: &CallContext) -> Result<String>;
}

/// Answers a task in place of the model.
#[async_trait]
pub trait Handler: Send + Sync {
    async fn handle(&self, task: &Opening, history: &[Message], cx: &CallContext) -> Result<String>;

    /// Whether a cached reply may stand in for running it again.
    fn cacheable(&self) -> bool;
}

pub enum Verdict {
    Allow,
    /// The reason, which the model is told.
    Deny(String),
}

/// Is asked before each tool runs.
#[async_trait]
pub trait Approver: Send + Sync {
    async fn approve(&self, call: &ToolCall, tool: &ToolSpec, cx: &CallContext) -> Verdict;
}

pub struct ApproveAll;

#[async_trait]
impl Approver for ApproveAll {
    async fn approve(&self, _call: &ToolCall, _tool: &ToolSpec, _cx: &CallContext) -> Verdict {
        Verdict::Allow
    }
}
