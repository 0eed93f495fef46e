//! Runs the tools that a model asks for. Whatever goes wrong becomes a result that the model can read.

use std::{borrow::Cow, sync::Arc};

use futures_util::future::join_all;
use hermes_api::{
    Approver, Error, ErrorKind, Extensions, Message, Object, Result, Step, Tool, ToolCall, ToolSpec, Verdict,
    text,
};
use tokio::time::Instant;

use crate::{hooks::Hooks, journal::milliseconds, run::Run};

/// The agent's own tools, and those of whichever extensions are in service.
pub struct Toolbox {
    tools: Vec<Arc<dyn Tool>>,
    specs: Arc<[ToolSpec]>,
    extensions: Arc<dyn Extensions>,
    approver: Arc<dyn Approver>,
    max_result_bytes: usize,
}

impl Toolbox {
    pub fn new(
        tools: Vec<Arc<dyn Tool>>,
        extensions: Arc<dyn Extensions>,
        approver: Arc<dyn Approver>,
        max_result_bytes: usize,
    ) -> Self {
        let specs = tools.iter().map(|tool| tool.spec().clone()).collect();
        Self { tools, specs, extensions, approver, max_result_bytes }
    }

    pub fn specs(&self) -> Arc<[ToolSpec]> {
        let extensions = self.extensions.current();
        let mut added = extensions.iter().flat_map(|extension| &extension.tools).peekable();
        match added.peek() {
            None => self.specs.clone(),
            Some(_) => self.specs.iter().chain(added.map(|tool| tool.spec())).cloned().collect(),
        }
    }

    /// Calls of one reply can't depend on each other's results, so they run side by side.
    pub(crate) async fn run_all(&self, calls: &[ToolCall], run: Run<'_>) -> Vec<Message> {
        self.announce(calls, run).await;
        join_all(calls.iter().map(async |call| self.run(call, run).await.0)).await
    }

    /// Runs a tool for another tool or a plugin, which gets the whole result.
    pub(crate) async fn run_for_code(&self, name: String, arguments: Object, run: Run<'_>) -> Result<String> {
        let id = format!("{}#{}", run.cx.chain.join("/"), run.journal.len());
        let call = ToolCall { id, name, arguments, fault: None };
        self.announce(std::slice::from_ref(&call), run).await;
        self.run(&call, run).await.1
    }

    async fn announce(&self, calls: &[ToolCall], run: Run<'_>) {
        for call in calls {
            run.journal.record(Step::ToolCall(call.clone())).await;
        }
        if calls.iter().filter_map(|call| self.find(call).ok()).any(|tool| !tool.spec().read_only) {
            run.journal.before_effects().await;
        }
    }

    /// Gives the result as the model may see it, and as it was.
    async fn run(&self, call: &ToolCall, run: Run<'_>) -> (Message, Result<String>) {
        let (began, extensions) = (Instant::now(), self.extensions.current());
        let outcome = self.call(call, &Hooks(&extensions), run).await;
        let mut content = match &outcome {
            Ok(content) => run.journal.secrets().redact(content).into_owned(),
            Err(error) => format!("Error: {}", run.journal.secrets().redact(&error.message)),
        };
        text::cut(&mut content, self.max_result_bytes);
        let (is_error, duration_ms) = (outcome.is_err(), milliseconds(began));
        let (message, id) = (Message::tool_result(&call.id, &content, is_error), call.id.clone());
        run.journal
            .record(Step::ToolResult { id, name: call.name.clone(), content, is_error, duration_ms })
            .await;
        if let Err(error) = &outcome {
            Hooks(&extensions).on_error(error, run).await;
        }
        (message, outcome)
    }

    async fn call(&self, call: &ToolCall, hooks: &Hooks<'_>, run: Run<'_>) -> Result<String> {
        let tool = self.find(call)?;
        if let Some(fault) = &call.fault {
            return Err(Error::new(ErrorKind::Input, format!("the tool was not run: {fault}")));
        }
        let (cx, mut arguments) = (run.cx.entering(&call.name)?, Cow::Borrowed(&call.arguments));
        hooks.on_tool_call(&call.name, &mut arguments, run).await?;
        // What is approved is what will run.
        let call = match arguments {
            Cow::Borrowed(_) => Cow::Borrowed(call),
            Cow::Owned(arguments) => Cow::Owned(ToolCall { arguments, ..call.clone() }),
        };
        match self.approver.approve(&call, tool.spec(), &cx).await {
            Verdict::Allow => tool.call(&call.arguments, &cx).await,
            Verdict::Deny(reason) => {
                Err(Error::new(ErrorKind::Refused, format!("the call was refused: {reason}")))
            }
        }
    }

    fn find(&self, call: &ToolCall) -> Result<Arc<dyn Tool>> {
        let extensions = self.extensions.current();
        let tools = || self.tools.iter().chain(extensions.iter().flat_map(|extension| &extension.tools));
        tools().find(|tool| tool.spec().name == call.name).cloned().ok_or_else(|| {
            let names: Vec<_> = tools().map(|tool| &tool.spec().name).collect();
            let message =
                format!("no tool is named `{}`; the tools are {names:?}", text::excerpt(&call.name, 100));
            Error::new(ErrorKind::NotFound, message)
        })
    }
}
