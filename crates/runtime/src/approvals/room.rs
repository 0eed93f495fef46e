//! The questions of a server's tasks, for whoever comes to answer them.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_api::{Approver, CallContext, CancellationToken, Object, ToolCall, ToolSpec, Verdict};
use jiff::Timestamp;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::Request;

/// A tool call that waits for a person's answer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: String,
    pub task: String,
    pub agent: String,
    pub session: Option<String>,
    pub tool: String,
    /// As they will run, but with secrets redacted.
    pub arguments: Object,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
    /// With no answer by then, it is no.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires: Timestamp,
}

/// A running task has at most one question here, so `task.concurrency` bounds them.
#[derive(Clone, Default)]
pub struct WaitingRoom {
    waiting: Arc<Mutex<Vec<Waiting>>>,
    closed: CancellationToken,
}

struct Waiting {
    question: Arc<Question>,
    answer: oneshot::Sender<Verdict>,
}

impl WaitingRoom {
    /// The oldest first.
    pub fn questions(&self) -> Vec<Arc<Question>> {
        self.waiting.lock().iter().map(|waiting| waiting.question.clone()).collect()
    }

    /// Gives the question, unless it was answered, withdrawn or never put.
    pub fn answer(&self, id: &str, verdict: Verdict) -> Option<Arc<Question>> {
        let Waiting { question, answer } = self.take(id)?;
        answer.send(verdict).ok().map(|()| question)
    }

    /// Answers every question with no, now and from now on.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// `announce` is called once the question can be answered. Dropping the future withdraws it.
    pub async fn ask(&self, call: &ToolCall, cx: &CallContext, announce: impl FnOnce(&Question)) -> Verdict {
        let (created, text) = (Timestamp::now(), |key| Some(cx.metadata.get(key)?.as_str()?.to_owned()));
        let question = Arc::new(Question {
            id: Request::new_id(),
            task: cx.request_id.to_string(),
            agent: text("agent").unwrap_or_default(),
            session: text("session_id"),
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
            created,
            expires: created.checked_add(cx.clock.remaining()).unwrap_or(Timestamp::MAX),
        });
        let asking = async {
            let (answer, answered) = oneshot::channel();
            self.waiting.lock().push(Waiting { question: question.clone(), answer });
            let _withdrawal = Withdrawal { room: self, id: &question.id };
            let Question { id, task, agent, tool, .. } = &*question;
            tracing::info!(agent, "task {task} asks to run {tool}; answer {id} in the console or by the API");
            announce(&question);
            answered.await.ok()
        };
        let verdict = self.closed.run_until_cancelled(asking).await.flatten();
        verdict.unwrap_or_else(|| Verdict::Deny("it needs approval, and the server is shutting down".into()))
    }

    fn take(&self, id: &str) -> Option<Waiting> {
        let mut waiting = self.waiting.lock();
        let index = waiting.iter().position(|waiting| waiting.question.id == id)?;
        Some(waiting.remove(index))
    }
}

#[async_trait]
impl Approver for WaitingRoom {
    async fn approve(&self, call: &ToolCall, _tool: &ToolSpec, cx: &CallContext) -> Verdict {
        self.ask(call, cx, |_| {}).await
    }
}

struct Withdrawal<'a> {
    room: &'a WaitingRoom,
    id: &'a str,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.room.take(self.id);
    }
}
