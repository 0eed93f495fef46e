use axum::{
    Json,
    extract::State,
    http::{Method, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use futures_util::future::try_join_all;
use hermes_runtime::{Member, plugins};
use hermes_telemetry::{Load, PluginState, Telemetry};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Shared};
use crate::{catalog::Catalog, failure::Failure};

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Overview {
    version: &'static str,
    /// The main one first.
    agents: Vec<AgentInfo>,
    running: usize,
    queued: usize,
    /// Whether it is one node of a cluster. The other figures are its own.
    cluster: bool,
    /// Why the latest edit to the config is not applied.
    config_error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct AgentInfo {
    name: String,
    /// Its file's name without the extension, by which it can be asked for too.
    alias: Option<String>,
    model: String,
    /// The session that `hermes run` continues, if it continues one.
    default_session: Option<String>,
}

pub(super) fn add(catalog: &mut Catalog) {
    catalog.add(Method::GET, "/healthz", alive, "Whether it is alive").gives::<Health>().needs_no_token();
    catalog.add(Method::GET, "/readyz", ready, "Whether it takes tasks").gives::<Health>().needs_no_token();
    catalog.add(Method::GET, "/api/v1/status", status, "Its agents and its load").gives::<Overview>();
    catalog
        .add(Method::GET, "/metrics", metrics, "Metrics for Prometheus")
        .gives_text(Telemetry::CONTENT_TYPE);
}

async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// It needs no token, so it keeps the cause, which may name a host or a path, for the log.
async fn ready(State(app): Shared) -> Answer<Health> {
    app.check_ready()?;
    let lineup = app.team.lineup();
    let check = async |Member { records, .. }: &Member| {
        records.probe().await.map_err(|error| {
            tracing::warn!(agent = records.agent, "not ready: {error}");
            let store = if lineup.project.main().config.cluster.is_some() { " from Redis" } else { "" };
            let message = format!("the memory of the agent {} can't be read{store}", records.agent);
            Failure::new(StatusCode::SERVICE_UNAVAILABLE, "storage", message).remedy("the log says why")
        })
    };
    try_join_all(lineup.members.iter().map(check)).await?;
    Ok(Json(Health { status: "ready" }))
}

async fn status(State(app): Shared) -> Json<Overview> {
    let lineup = app.team.lineup();
    let agents = lineup.members.iter().map(|member| &member.agent).zip(&lineup.project.agents);
    let (running, queued) = lineup.workload();
    Json(Overview {
        version: env!("CARGO_PKG_VERSION"),
        agents: agents
            .map(|(agent, definition)| AgentInfo {
                name: agent.name().into(),
                alias: definition.alias().map(Into::into),
                model: agent.model().into(),
                default_session: agent.default_session().map(Into::into),
            })
            .collect(),
        running,
        queued,
        cluster: lineup.project.main().config.cluster.is_some(),
        config_error: app.team.config_error().map(|error| error.to_string()),
    })
}

async fn metrics(State(app): Shared) -> impl IntoResponse {
    let (lineup, statuses) = (app.team.lineup(), app.team.plugins().statuses());
    let plugins = statuses.iter().map(|plugin| PluginState {
        name: &plugin.name,
        is_active: plugin.status == plugins::State::Active,
        breaker_open: plugin.breaker_open,
        restarts: plugin.restarts,
        weight: plugin.weight,
    });
    let load = lineup.members.iter().map(|Member { agent, .. }| {
        let (running, queued) = agent.workload();
        Load { agent: agent.name(), running, queued }
    });
    (
        [(CONTENT_TYPE, Telemetry::CONTENT_TYPE)],
        app.telemetry.render(&plugins.collect::<Vec<_>>(), &load.collect::<Vec<_>>()),
    )
}
