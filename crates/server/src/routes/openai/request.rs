//! OpenAI's chat request, as far as an agent has a use for it. Other fields are ignored.

use hermes_runtime::{
    Request, Session,
    api::{Message, Object},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::failure::Failure;

const MAX_MESSAGES: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ChatRequest {
    /// An agent's name.
    pub model: String,
    /// The last is the task, and must be the user's.
    #[schemars(length(min = 1, max = MAX_MESSAGES))]
    messages: Vec<ChatMessage>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    #[schemars(range(min = 1, max = 1))]
    n: Option<u64>,
    /// Becomes `metadata.user_id`.
    user: Option<String>,
    metadata: Option<Object>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct ChatMessage {
    role: Role,
    content: Option<Content>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    Function,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`content` must be a string or a list of parts")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize, JsonSchema)]
struct Part {
    /// Parts with none, such as images, are refused.
    text: Option<String>,
}

impl ChatRequest {
    pub fn take_task(&mut self) -> Result<Request<'static>, Failure> {
        if self.n.is_some_and(|n| n != 1) {
            return Err(Failure::input("`n` must be 1, since an agent's tools must not run twice"));
        }
        if self.messages.len() > MAX_MESSAGES {
            return Err(Failure::input(format!("there are more than {MAX_MESSAGES} messages")));
        }
        let last = self.messages.pop().filter(|last| last.role == Role::User);
        let mut request =
            Request::new(last.ok_or_else(|| Failure::input("the last message must be the user's"))?.text()?);
        for message in self.messages.drain(..) {
            request.history.extend(match (message.role, message.text()?) {
                (_, text) if text.is_empty() => None,
                (Role::System | Role::Developer, text) => Some(Message::system(text)),
                (Role::User, text) => Some(Message::user(text)),
                (Role::Assistant, text) => Some(Message::assistant(text)),
                // Those were the client's own tools, which the agent knows nothing of.
                (Role::Tool | Role::Function, _) => None,
            });
        }
        (request.session, request.metadata) = (Session::None, self.metadata.take().unwrap_or_default());
        request.metadata.extend(self.user.take().map(|user| ("user_id".into(), user.into())));
        Ok(request)
    }
}

impl ChatMessage {
    fn text(self) -> Result<String, Failure> {
        match self.content {
            None => Ok(String::new()),
            Some(Content::Text(text)) => Ok(text),
            Some(Content::Parts(parts)) => {
                let texts: Option<Vec<_>> = parts.into_iter().map(|part| part.text).collect();
                texts
                    .map(|texts| texts.join("\n"))
                    .ok_or_else(|| Failure::input("a message may hold only text"))
            }
        }
    }
}
