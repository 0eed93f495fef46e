//! The journals of tasks. Each write has a subject of its own, named for the index of its first entry, which can
//! be written once. So of two attempts at a task, only one can go on from any point.

use async_trait::async_trait;
use hermes_api::{
    Entry, Error, ErrorKind, Opening, Result, SessionKey, Status, Step, Task, TaskStore, text::digest,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Cluster,
    link::Link,
    streams::{JOURNALS, Stored},
};

const SESSION: &str = "Hermes-Session";
/// A listing ends with the task that takes it past this.
const MAX_LOADED_BYTES: usize = 32 << 20;

/// Its JSON is a stored format. The first has the opening.
#[derive(Serialize, Deserialize)]
struct Part<Head = Opening, Entries = Vec<Entry>> {
    opening: Option<Head>,
    entries: Entries,
}

#[async_trait]
impl TaskStore for Cluster {
    async fn append(&self, task: &Opening, mut from: usize, mut entries: &[Entry]) -> Result<()> {
        let link = self.link().await?;
        while !entries.is_empty() {
            let part = json!(Part { opening: (from == 0).then_some(task), entries });
            let (mut headers, payload) = link.wrap(part.to_string().into_bytes()).await?;
            if let Some(session) = &task.session {
                headers.insert(SESSION, session_mark(&task.agent, session));
            }
            match link.store(&subject(&task.id, from), headers.clone(), payload, Some(0)).await {
                Err(error) if error.kind == ErrorKind::Conflict => link.discard(&headers),
                outcome => return outcome.map(drop),
            }
            // It may be our own, from a write that was given up or whose answer was lost.
            let there = link.part(&task.id, from).await?.map(|(part, _)| part.entries).unwrap_or_default();
            let common = there.len().min(entries.len());
            if common == 0 || json!(there[..common]) != json!(entries[..common]) {
                return Err(Error::new(ErrorKind::Conflict, "another attempt has taken the task over"));
            }
            (from, entries) = (from + common, &entries[common..]);
        }
        Ok(())
    }

    async fn task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.link().await?.journal(id).await?.map(|(task, _)| task))
    }

    async fn find(&self, prefix: &str) -> Result<Option<Task>> {
        if let Some(task) = self.task(prefix).await? {
            return Ok(Some(task));
        }
        let all = self.link().await?.openings(0).await?;
        match all.iter().map(id_of).rfind(|id| id.starts_with(prefix)) {
            Some(id) => self.task(id).await,
            None => Ok(None),
        }
    }

    async fn recent(&self, limit: usize) -> Result<Vec<Task>> {
        let link = self.link().await?;
        let (extent, mut reach) = (link.extent(JOURNALS).await?, (limit as u64).saturating_mul(4).max(4));
        let openings = loop {
            let from = extent.end().saturating_sub(reach);
            let openings = link.openings(from).await?;
            if openings.len() >= limit || from <= *extent.start() {
                break openings;
            }
            reach = reach.saturating_mul(4);
        };
        let (mut tasks, mut bytes) = (Vec::new(), 0);
        for group in openings[openings.len().saturating_sub(limit)..].rchunks(16) {
            let loading = group.iter().rev().map(|opening| link.journal(id_of(opening)));
            for (task, size) in futures_util::future::try_join_all(loading).await?.into_iter().flatten() {
                tasks.push(task);
                bytes += size;
            }
            if bytes >= MAX_LOADED_BYTES {
                break;
            }
        }
        Ok(tasks)
    }

    async fn delete_session(&self, key: &SessionKey) -> Result<()> {
        let (link, mark) = (self.link().await?, session_mark(&key.agent, &key.session));
        for opening in link.openings(0).await?.iter().filter(|opening| opening.header(SESSION) == Some(&mark))
        {
            // A background task that has not ended goes on from its journal.
            let task = self.task(id_of(opening)).await?;
            if task.is_some_and(|task| task.opening.background && task.status == Status::Unfinished) {
                continue;
            }
            for part in link.read_all(&subject(id_of(opening), "*"), opening.sequence, true).await? {
                link.discard(&part.headers);
                link.delete(JOURNALS, part.sequence).await?;
            }
        }
        Ok(())
    }
}

impl Link {
    /// With its size.
    async fn journal(&self, id: &str) -> Result<Option<(Task, usize)>> {
        let Some((Part { opening: Some(opening), mut entries }, mut bytes)) = self.part(id, 0).await? else {
            return Ok(None);
        };
        // Only a spoken task has an entry after its end.
        let is_whole = |entries: &[Entry]| {
            let has_ended = matches!(
                entries.last().map(|last| &last.step),
                Some(Step::Done { .. } | Step::Failed { .. })
            );
            has_ended && !opening.metadata.contains_key("device")
        };
        while !is_whole(&entries)
            && let Some((part, size)) =
                self.part(id, entries.len()).await?.filter(|(it, _)| !it.entries.is_empty())
        {
            entries.extend(part.entries);
            bytes += size;
        }
        Ok(Some((Task::replay(opening, entries), bytes)))
    }

    async fn part(&self, id: &str, from: usize) -> Result<Option<(Part, usize)>> {
        let Some(stored) = self.last(&subject(id, from)).await? else { return Ok(None) };
        let json = self.unwrap(&stored.headers, stored.payload).await?;
        let part = serde_json::from_slice(&json).map_err(|error| {
            Error::new(ErrorKind::Storage, format!("the stored journal of task {id} can't be read: {error}"))
                .remedy("if a newer Hermes wrote it, upgrade this one")
        })?;
        Ok(Some((part, json.len())))
    }

    async fn openings(&self, from: u64) -> Result<Vec<Stored>> {
        self.read_all(&format!("{JOURNALS}.*.0"), from, true).await
    }
}

/// An embedding program may choose any id.
fn subject(id: &str, from: impl std::fmt::Display) -> String {
    match (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        true => format!("{JOURNALS}.{id}.{from}"),
        false => format!("{JOURNALS}.{}.{from}", digest(id)),
    }
}

fn id_of(opening: &Stored) -> &str {
    opening.subject.split('.').nth(1).unwrap_or_default()
}

fn session_mark(agent: &str, session: &str) -> String {
    digest(&format!("{agent}\n{session}"))
}
