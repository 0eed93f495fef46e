use axum::{
    Json,
    extract::State,
    http::{Method, StatusCode},
};
use hermes_runtime::{
    Lineup, Member,
    api::{Error, Hit, Message, SessionInfo, text::excerpt},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Shared};
use crate::{
    catalog::Catalog,
    extract::{Limit, Name, Params},
    failure::Failure,
};

#[derive(Deserialize, JsonSchema)]
struct Whose {
    /// With none, the main agent.
    agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    agent: Option<String>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Any text.
    q: String,
    agent: Option<String>,
    /// Look in this one only.
    session: Option<String>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct Paging {
    agent: Option<String>,
    /// The position to start at. With none, the latest messages are given.
    from: Option<u32>,
    limit: Option<Limit>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    id: String,
    agent: String,
    /// The position of the first of `messages`.
    first: u64,
    /// The position after the session's last message.
    end: u64,
    messages: Vec<Message>,
}

pub(super) fn add(catalog: &mut Catalog) {
    catalog
        .add(Method::GET, "/api/v1/sessions", list, "Sessions, the latest first")
        .asks::<Listing>()
        .gives::<Vec<SessionInfo>>();
    catalog
        .add(Method::GET, "/api/v1/sessions/search", search, "Messages, the best match first")
        .asks::<Search>()
        .gives::<Vec<Hit>>();
    catalog
        .add(Method::GET, "/api/v1/sessions/{id}", read, "A session's messages")
        .asks::<Paging>()
        .gives::<Page>();
    catalog
        .add(Method::DELETE, "/api/v1/sessions/{id}", delete, "Delete a session, with its traces")
        .asks::<Whose>()
        .gives_nothing();
}

fn member(lineup: &Lineup, agent: Option<String>) -> Result<&Member, Failure> {
    lineup.member(agent.as_deref()).map_err(Failure::unknown)
}

fn missing(id: &str) -> Failure {
    Failure::missing(format!("no session is named `{}`", excerpt(id, 100)))
}

async fn list(
    State(app): Shared,
    Params(Listing { agent, limit }): Params<Listing>,
) -> Answer<Vec<SessionInfo>> {
    let lineup = app.team.lineup();
    let records = &member(&lineup, agent)?.records;
    Ok(Json(
        records
            .memory
            .sessions(&records.agent, limit.unwrap_or_default().0)
            .await
            .map_err(Error::of_store)?,
    ))
}

async fn search(
    State(app): Shared,
    Params(Search { q, agent, session, limit }): Params<Search>,
) -> Answer<Vec<Hit>> {
    let lineup = app.team.lineup();
    let records = &member(&lineup, agent)?.records;
    let mut hits = records
        .memory
        .search(&records.agent, &q, session.as_deref(), limit.unwrap_or_default().0)
        .await
        .map_err(Error::of_store)?;
    hits.iter_mut().for_each(|hit| hit.content = lineup.project.secrets.redact(&hit.content).into_owned());
    Ok(Json(hits))
}

async fn read(
    State(app): Shared,
    Name(id): Name,
    Params(Paging { agent, from, limit }): Params<Paging>,
) -> Answer<Page> {
    let (lineup, Limit(limit)) = (app.team.lineup(), limit.unwrap_or_default());
    let records = &member(&lineup, agent)?.records;
    let end = records.memory.tail(&records.key(&id), 0).await.map_err(Error::of_store)?.end;
    if end == 0 {
        return Err(missing(&id));
    }
    let from = from.map_or(end.saturating_sub(limit as u64), u64::from);
    let (first, messages) =
        records.memory.read(&records.key(&id), from, limit).await.map_err(Error::of_store)?;
    let messages = lineup.project.secrets.redact_all(messages);
    Ok(Json(Page { id, agent: records.agent.clone(), first, end, messages }))
}

async fn delete(
    State(app): Shared,
    Name(id): Name,
    Params(Whose { agent }): Params<Whose>,
) -> Result<StatusCode, Failure> {
    let lineup = app.team.lineup();
    let Member { agent, records } = member(&lineup, agent)?;
    let deleting = async {
        agent.end_session(&id).await;
        records.delete(&id).await.map_err(Error::of_store)
    };
    agent.between_tasks(&id, deleting).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| missing(&id))
}
