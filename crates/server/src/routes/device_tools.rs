//! The tools that an agent has for devices, for a program that has no hub of its own, such as `hermes mcp serve`.
//! As on the routes for commands, hooks and approvals are the caller's to apply.

use std::sync::Arc;

use axum::{Json, extract::State, http::Method};
use hermes_runtime::{
    api::{CallContext, Error, ErrorKind, Extensions, Object, Result, Tool, text::excerpt},
    devices::Tools,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, Shared};
use crate::{
    App,
    catalog::Catalog,
    extract::{Body, Name},
    failure::Failure,
    running::Caller,
};

#[derive(Serialize, JsonSchema)]
struct DeviceTool {
    name: String,
    description: String,
    /// A JSON Schema for its arguments.
    parameters: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Use {
    arguments: Option<Object>,
}

#[derive(Serialize, JsonSchema)]
struct DeviceToolResult {
    /// As a model would get it.
    content: String,
}

pub(super) fn add(catalog: &mut Catalog) {
    catalog.add(Method::GET, "/api/v1/hub/tools", list, "The devices, as tools").gives::<Vec<DeviceTool>>();
    catalog
        .add(Method::POST, "/api/v1/hub/tools/{name}", call, "Call one")
        .takes::<Use>()
        .gives::<DeviceToolResult>();
}

fn tools(app: &App) -> Result<Vec<Arc<dyn Tool>>> {
    Ok(Tools(app.team.hub()?.clone()).current().iter().flat_map(|offer| offer.tools.clone()).collect())
}

async fn list(State(app): Shared) -> Answer<Vec<DeviceTool>> {
    let describe = |tool: &Arc<dyn Tool>| {
        let spec = tool.spec().clone();
        DeviceTool { name: spec.name, description: spec.description, parameters: spec.parameters }
    };
    Ok(Json(tools(&app)?.iter().map(describe).collect()))
}

/// A caller that hangs up interrupts the command that it was waiting for.
async fn call(
    caller: Caller,
    Name(name): Name,
    Body(Use { arguments }, _): Body<Use>,
) -> Answer<DeviceToolResult> {
    let Caller { app, id, span } = caller;
    app.check_not_draining()?;
    let tool = tools(&app)?.into_iter().find(|tool| tool.spec().name == name).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("no device has the tool `{}` now", excerpt(&name, 100)))
    })?;
    let mut cx = CallContext::new(id, app.team.lineup().project.main().config.task.timeout.into());
    (cx.trace, cx.cancel) = (Some(span.traceparent().into()), app.abort.child_token());
    let _counted = app.tasks.token();
    let content =
        cx.bound(tool.call(&arguments.unwrap_or_default(), &cx)).await.map_err(Failure::of_provider)?;
    Ok(Json(DeviceToolResult { content }))
}
