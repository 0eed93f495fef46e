//! A project's Python tools and handlers, served by one worker process.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_api::{CallContext, Handler, Message, Object, Opening, Result, Tool, ToolSpec};
use hermes_environments::Python;
use hermes_protocol::methods::{CallHandler, CallTool, HandlerSpec, Initialized};
use serde::Serialize;
use serde_json::json;

use crate::{
    Plugins, Surroundings,
    process::{Launch, Supervisor, Terms},
    sdk::Sdk,
};

/// One entry of `tools` or `handlers`.
#[derive(Debug, Clone, Serialize)]
pub struct Wanted {
    pub module: String,
    pub name: Option<String>,
    pub function: Option<String>,
    pub description: Option<String>,
    pub read_only: Option<bool>,
}

#[derive(Clone)]
pub struct Worker {
    supervisor: Arc<Supervisor>,
    _sdk: Arc<Sdk>,
}

pub struct PythonTool {
    worker: Worker,
    spec: ToolSpec,
}

pub struct PythonHandler {
    worker: Worker,
    spec: HandlerSpec,
}

impl Worker {
    /// Starts nothing yet.
    pub fn new(
        python: Python,
        tools: &[Wanted],
        handlers: &[Wanted],
        surroundings: Surroundings,
        plugins: &Plugins,
    ) -> Result<Self> {
        let sdk = Sdk::unpack()?;
        let config =
            json!({"root": surroundings.folder.to_string_lossy(), "tools": tools, "handlers": handlers});
        let launch = Launch {
            desk: Some(plugins.desk()),
            ..Launch::new("Python worker", sdk.worker(python), config, surroundings, Python::REMEDY)
        };
        Ok(Self { supervisor: Supervisor::new(launch), _sdk: Arc::new(sdk) })
    }

    /// Imports the modules, and says what they offer and what is wrong with them.
    pub async fn start(&self) -> Result<Initialized> {
        Ok(self.supervisor.start().await?.greeting.clone())
    }

    pub fn tool(&self, spec: ToolSpec) -> PythonTool {
        PythonTool { worker: self.clone(), spec }
    }

    pub fn handler(&self, spec: HandlerSpec) -> PythonHandler {
        PythonHandler { worker: self.clone(), spec }
    }

    pub async fn stop(&self) {
        self.supervisor.stop().await;
    }
}

#[async_trait]
impl Tool for PythonTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: &Object, cx: &CallContext) -> Result<String> {
        let call = CallTool { name: &self.spec.name, arguments };
        Ok(self.worker.supervisor.serving(cx).await?.call(&call, Terms::default(), cx).await?.content)
    }
}

#[async_trait]
impl Handler for PythonHandler {
    async fn handle(&self, task: &Opening, history: &[Message], cx: &CallContext) -> Result<String> {
        let call = CallHandler { name: &self.spec.name, task, history };
        Ok(self.worker.supervisor.serving(cx).await?.call(&call, Terms::default(), cx).await?.content)
    }

    fn cacheable(&self) -> bool {
        self.spec.cache
    }
}
