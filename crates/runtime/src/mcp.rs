//! Hermes as an MCP server, and the bridge through which it is a client.

mod transcribe;

use std::sync::Arc;

use async_trait::async_trait;
use hermes_api::{Approver, CancellationToken, Object, Result, ToolSpec};
pub use hermes_builtin_mcp::client::bridge;
use hermes_builtin_mcp::server::{self, Counter, devices::Devices};
use hermes_config::Project;
pub use hermes_plugins::this_program_is_hermes;

use self::transcribe::Transcribe;
use crate::{Agent, Own, devices::Address};

/// Offers an agent's tools, recognisers and devices on standard input and output, until the input ends.
pub async fn serve(project: &Project, agent: Option<&str>, stop: CancellationToken) -> Result<()> {
    server::refuse_circle(&project.main().real_file())?;
    let definition = project.agent(agent)?;
    let transcribe = Arc::new(Transcribe::new(project, definition));
    let mut own =
        Own { tools: vec![transcribe.clone()], optional: vec![transcribe::NAME.into()], ..Own::default() };
    if definition.config.agent.devices != Some(false) {
        let project = project.clone();
        let find = move || Address::of_running_hub(&project).map(|hub| (hub.url, hub.token));
        own.devices = Some(Devices::follow(Arc::new(find)).await);
    }
    let agent = Arc::new(Agent::start_with(project, agent, own).await?);
    transcribe.hear_with(agent.speech());
    let outcome = server::serve(agent.clone(), stop).await;
    agent.close().await;
    outcome
}

#[async_trait]
impl Counter for Agent {
    fn tools(&self) -> Vec<ToolSpec> {
        self.tool_specs().to_vec()
    }

    async fn call(
        &self,
        name: String,
        arguments: Object,
        person: Option<Arc<dyn Approver>>,
        cancel: CancellationToken,
    ) -> Result<String> {
        self.call_tool(name, arguments, person, cancel).await
    }
}
