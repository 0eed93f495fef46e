//! Runs the tools that a model asks for. Whatever goes wrong becomes a result that the model can read.

use std::sync::Arc;

use futures_util::future::join_all;
use hermes_api::{
    Approver, Error, ErrorKind, Message, Result, Step, Tool, ToolCall, ToolSpec, Verdict, text,
};
use tokio::time::Instant;

use crate::{Run, journal::milliseconds};

pub struct Toolbox {
    tools: Vec<Arc<dyn Tool>>,
    specs: Arc<[ToolSpec]>,
    approver: Arc<dyn Approver>,
    max_result_bytes: usize,
}

impl Toolbox {
    pub fn new(tools: Vec<Arc<dyn Tool>>, approver: Arc<dyn Approver>, max_result_bytes: usize) -> Self {
        Self {
            specs: tools.iter().map(|tool| tool.spec().clone()).collect(),
            tools,
            approver,
            max_result_bytes,
        }
    }

    pub fn specs(&self) -> Arc<[ToolSpec]> {
        self.specs.clone()
    }

    /// Whether none of `calls` can change anything.
    pub(crate) fn only_read(&self, calls: &[ToolCall]) -> bool {
        calls.iter().filter_map(|call| self.find(call).ok()).all(|tool| tool.spec().read_only)
    }

    /// Calls of one reply can't depend on each other's results, so they run side by side.
    pub(crate) async fn run_all(&self, calls: &[ToolCall], run: &Run<'_>) -> Vec<Message> {
        for call in calls {
            run.journal.record(Step::ToolCall(call.clone())).await;
        }
        if !self.only_read(calls) {
            // After a crash, the trace must show what may have happened.
            run.journal.save().await;
        }
        join_all(calls.iter().map(|call| self.run(call, run))).await
    }

    async fn run(&self, call: &ToolCall, run: &Run<'_>) -> Message {
        let began = Instant::now();
        let (content, is_error) = match self.call(call, run).await {
            Ok(content) => (content, false),
            Err(error) => (format!("Error: {}", error.message), true),
        };
        let mut content = run.journal.secrets().redact(&content).into_owned();
        text::cut(&mut content, self.max_result_bytes);
        let message = Message::tool_result(&call.id, &content, is_error);
        let (id, name, duration_ms) = (call.id.clone(), call.name.clone(), milliseconds(began));
        run.journal.record(Step::ToolResult { id, name, content, is_error, duration_ms }).await;
        message
    }

    async fn call(&self, call: &ToolCall, run: &Run<'_>) -> Result<String> {
        let tool = self.find(call)?;
        if let Some(fault) = &call.fault {
            return Err(Error::new(ErrorKind::Input, format!("the tool was not run: {fault}")));
        }
        match self.approver.approve(call, tool.spec(), run.cx).await {
            Verdict::Allow => tool.call(&call.arguments, run.cx).await,
            Verdict::Deny(reason) => {
                Err(Error::new(ErrorKind::Refused, format!("the call was refused: {reason}")))
            }
        }
    }

    fn find(&self, call: &ToolCall) -> Result<&dyn Tool> {
        self.tools.iter().find(|tool| tool.spec().name == call.name).map(Arc::as_ref).ok_or_else(|| {
            let names: Vec<_> = self.specs.iter().map(|spec| &spec.name).collect();
            let message =
                format!("no tool is named `{}`; the tools are {names:?}", text::excerpt(&call.name, 100));
            Error::new(ErrorKind::NotFound, message)
        })
    }
}
