//! The calling process's functions, as tools, handlers and the approver.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use async_trait::async_trait;
use hermes_runtime::{
    Own,
    api::{
        Approver, CallContext, Error, Handler, Message, Object, Opening, Result, Tool, ToolCall, ToolSpec,
        Verdict,
    },
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::messages::{CallId, HandlerSpec, JobId, News, Outbox};

tokio::task_local! {
    /// The job that is running. Python chooses a call's thread by who waits for that job.
    pub static JOB: JobId;
}

/// The calls that Python has yet to answer.
pub struct Calls {
    outbox: Outbox,
    next: AtomicU64,
    open: Mutex<HashMap<CallId, Open>>,
}

struct Open {
    answer: oneshot::Sender<Result<String>>,
    cx: CallContext,
}

impl Calls {
    pub fn new(outbox: Outbox) -> Arc<Self> {
        Arc::new(Self { outbox, next: AtomicU64::default(), open: Mutex::default() })
    }

    pub fn offer(self: &Arc<Self>, tools: Vec<ToolSpec>, handlers: Vec<HandlerSpec>) -> Own {
        let tool = |spec| Arc::new(Function { calls: self.clone(), spec }) as Arc<dyn Tool>;
        let handler = |spec: HandlerSpec| {
            (spec.name.clone(), Arc::new(Function { calls: self.clone(), spec }) as Arc<dyn Handler>)
        };
        Own {
            tools: tools.into_iter().map(tool).collect(),
            handlers: handlers.into_iter().map(handler).collect(),
            ..Own::default()
        }
    }

    pub fn answer(&self, call: CallId, outcome: Result<String>) {
        if let Some(open) = self.open.lock().remove(&call) {
            let _ = open.answer.send(outcome);
        }
    }

    /// None once the call is over.
    pub fn context(&self, call: CallId) -> Option<CallContext> {
        self.open.lock().get(&call).map(|open| open.cx.clone())
    }

    async fn make(&self, kind: &'static str, mut params: Value, cx: &CallContext) -> Result<String> {
        let (call, (answer, answered)) = (self.next.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.open.lock().insert(call, Open { answer, cx: cx.clone() });
        let _abandon = Abandon { calls: self, call };
        let timeout = u64::try_from(cx.clock.remaining().as_millis()).unwrap_or(u64::MAX);
        params["context"] = json!({"request_id": cx.request_id, "timeout": timeout, "metadata": cx.metadata});
        self.outbox.post(News::Call { call, job: JOB.try_get().ok(), kind, params });
        answered.await.unwrap_or_else(|_| Err(Error::cancelled()))
    }
}

#[async_trait]
impl Approver for Calls {
    async fn approve(&self, call: &ToolCall, _tool: &ToolSpec, cx: &CallContext) -> Verdict {
        // A tool that the function called could need approval, and would wait behind this very question.
        let cx = CallContext { host: None, ..cx.clone() };
        let params = json!({"name": "approve", "tool": call.name, "arguments": call.arguments});
        match self.make("approver", params, &cx).await.as_deref() {
            Ok("yes") => Verdict::Allow,
            Ok(_) => Verdict::declined(),
            Err(error) => Verdict::Deny(format!("asking for approval failed: {}", error.message)),
        }
    }
}

/// Tells Python when a call is dropped unanswered, as a time limit or a cancel does.
struct Abandon<'a> {
    calls: &'a Calls,
    call: CallId,
}

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        if self.calls.open.lock().remove(&self.call).is_some() {
            self.calls.outbox.post(News::Abandon { call: self.call });
        }
    }
}

struct Function<Spec> {
    calls: Arc<Calls>,
    spec: Spec,
}

#[async_trait]
impl Tool for Function<ToolSpec> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: &Object, cx: &CallContext) -> Result<String> {
        self.calls.make("tool", json!({"name": self.spec.name, "arguments": arguments}), cx).await
    }
}

#[async_trait]
impl Handler for Function<HandlerSpec> {
    async fn handle(&self, task: &Opening, history: &[Message], cx: &CallContext) -> Result<String> {
        self.calls
            .make("handler", json!({"name": self.spec.name, "task": task, "history": history}), cx)
            .await
    }

    fn cacheable(&self) -> bool {
        self.spec.cache
    }
}
