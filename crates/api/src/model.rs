use std::{ops::AddAssign, sync::Arc};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallContext, Error, Message, Result, ToolSpec};

#[async_trait]
pub trait Model: Send + Sync {
    /// What logs and traces call this model. Holds no secret.
    fn name(&self) -> &str;

    /// Asks once. Visible text goes to `sink` as it comes, and is also in the reply.
    ///
    /// A reply has text or tool calls; one that is empty or was cut off is an error.
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply>;

    /// Finds out whether `complete` could work, and says in a few words what was found.
    async fn check(&self, cx: &CallContext) -> Result<String>;
}

/// At most one system message, which comes first; then turns in which every tool call has one result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelRequest {
    pub messages: Vec<Message>,
    #[serde(default)]
    pub tools: Arc<[ToolSpec]>,
    #[serde(default)]
    pub tool_choice: ToolChoice,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    #[default]
    Auto,
    /// The model should call this tool.
    Tool(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelReply {
    /// The [`Model::name`] of whoever answered.
    #[serde(default)]
    pub model: String,
    pub message: Message,
    #[serde(default)]
    pub usage: Usage,
    /// Whether the text stopped at the model's output limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// Token counts; zero where the model gave none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// How many of the input tokens did not have to be evaluated again.
    pub cached_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
    }
}

/// News from a slow one-off job, such as fetching a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub message: String,
    /// Bytes done and bytes in all. Without them the message is a notice that stands alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<(u64, u64)>,
}

/// Receives what happens while a model answers.
#[async_trait]
pub trait ReplySink: Send + Sync {
    async fn text(&self, text: &str);

    /// Whether a person has seen text from this call, after which it can't be retried unnoticed.
    fn shown(&self) -> bool {
        false
    }

    async fn progress(&self, _progress: Progress) {}

    /// An attempt failed and another will follow.
    fn attempt_failed(&self, _model: &str, _error: &Error) {}
}

/// The sink for a caller that only wants the finished reply.
pub struct Unwatched;

#[async_trait]
impl ReplySink for Unwatched {
    async fn text(&self, _text: &str) {}
}
