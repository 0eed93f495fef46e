//! Conversations that a plugin keeps.
//!
//! A plugin knows only a session's messages. What else [`Memory`] promises is kept beside it in the host's
//! key-value store: which sessions there are, their summaries, and positions that stay put even if the
//! plugin drops old messages.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{
    CallContext, Error, ErrorKind, Hit, KeyValue, Memory, Message, Result, Role, SessionInfo, SessionKey,
    Summary, Tail,
};
use hermes_dispatch::Lanes;
use hermes_platform::files::create_private_folder;
use hermes_protocol::{
    methods::Method,
    plugin::{AppendMemory, ClearMemory, Found, ReadMemory, SearchMemory},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Finder;
use crate::{plugin::Purpose, records};

/// How many of an agent's latest sessions can be listed.
const MAX_LISTED: usize = 1000;
/// With this many hits asked for, a search asks for no more.
const MAX_SEARCHED: usize = 1000;
/// Only bounds the plugin's own `timeout_ms`.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct PluginMemory {
    name: String,
    find: Finder,
    /// Its sessions go by their plain names. Another agent's get that agent's name in front.
    main_agent: String,
    store: Arc<dyn KeyValue>,
    /// A plugin reads a history and writes it back, and during a reload there are two of it.
    writers: Lanes,
    /// The folder whose files keep other processes from doing that at the same time.
    locks: PathBuf,
}

/// A stored format, as `Listed` is.
#[derive(Default, Serialize, Deserialize)]
struct Note {
    end: u64,
    summary: Option<Summary>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    id: String,
    messages: u64,
    updated: Timestamp,
}

impl Note {
    /// As it stands now that the plugin holds `total` messages. With none, the session has expired.
    fn given(self, total: u64) -> Self {
        if total == 0 { Self::default() } else { Self { end: self.end.max(total), ..self } }
    }
}

impl PluginMemory {
    pub(crate) fn new(
        name: String,
        find: Finder,
        main_agent: String,
        store: Arc<dyn KeyValue>,
        locks: PathBuf,
    ) -> Self {
        Self { name, find, main_agent, store, writers: Lanes::default(), locks }
    }

    /// Sessions share a few files, which therefore never have to be removed. Where none can be made, as in a
    /// folder that is read-only, this process is taken to be the only one.
    async fn lock(&self, session: &str) -> Option<File> {
        let share = session.bytes().fold(0, u8::wrapping_add) % 16;
        create_private_folder(&self.locks).ok()?;
        let file = File::create(self.locks.join(format!("memory-{share}"))).ok()?;
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Some(file)
    }

    async fn call<M: Method>(&self, method: &M) -> Result<M::Output> {
        let outcome =
            (self.find)()?.call(method, Purpose::Memory, &CallContext::new("memory", PATIENCE)).await;
        outcome.map_err(|error| Error {
            kind: ErrorKind::Storage,
            message: format!("the memory plugin {} failed: {}", self.name, error.message),
            ..error
        })
    }

    fn prefix(&self, agent: &str) -> String {
        if agent == self.main_agent { String::new() } else { format!("{agent}:") }
    }

    fn session(&self, key: &SessionKey) -> String {
        self.prefix(&key.agent) + &key.session
    }

    /// The 1 is the version of the stored values. The brackets keep one key from starting another.
    fn key(&self, agent: &str, session: Option<&str>) -> String {
        format!("plugin-memory/1/{}", serde_json::json!([self.name, agent, session]))
    }

    async fn note(&self, key: &SessionKey) -> Result<Note> {
        records::read(&*self.store, &self.key(&key.agent, Some(&key.session))).await
    }

    /// Whether the plugin's session `named` was written by another agent. The name alone can't tell, since
    /// the main agent's may have colons too.
    async fn is_of_another(&self, agent: &str, named: &str) -> Result<bool> {
        let further = named.match_indices(':').map(|(colon, _)| (&named[..colon], &named[colon + 1..]));
        for (owner, session) in further.chain([(&*self.main_agent, named)]) {
            let key = SessionKey { agent: owner.to_owned(), session: session.to_owned() };
            if owner != agent && self.session(&key) == named && self.note(&key).await?.end > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The plugin's name for the session, unless another agent has taken that.
    async fn claim(&self, key: &SessionKey) -> Result<String> {
        let named = self.session(key);
        if self.is_of_another(&key.agent, &named).await? && self.note(key).await?.end == 0 {
            let message = format!("the memory plugin {} has another agent's session as `{named}`", self.name);
            return Err(
                Error::new(ErrorKind::Conflict, message).remedy("choose another name for the session")
            );
        }
        Ok(named)
    }

    /// The agent's hits among the plugin's first `limit`, and how many the plugin gave.
    async fn search_page(
        &self,
        agent: &str,
        query: &str,
        session: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Hit>, usize)> {
        let prefix = self.prefix(agent);
        let within = session.map(|session| format!("{prefix}{session}"));
        let hits = self.call(&SearchMemory { query, session: within.as_deref(), limit }).await?.hits;
        let (mut own, found) = (Vec::new(), hits.len());
        for Found { session: named, position, role, content } in hits {
            let session = match &named {
                Some(named) if self.is_of_another(agent, named).await? => None,
                Some(named) => named.strip_prefix(&prefix),
                None => Some(session.unwrap_or_default()),
            };
            let (position, role) = (position.unwrap_or_default(), role.unwrap_or(Role::User));
            own.extend(session.map(|session| Hit { session: session.to_owned(), position, role, content }));
        }
        Ok((own, found))
    }

    async fn relist(&self, key: &SessionKey, messages: Option<u64>) -> Result<()> {
        let relist = |listed: &mut Vec<Listed>| {
            listed.retain(|other| other.id != key.session);
            let updated = Timestamp::now();
            listed
                .splice(..0, messages.map(|messages| Listed { id: key.session.clone(), messages, updated }));
            listed.truncate(MAX_LISTED);
        };
        records::change(&*self.store, &self.key(&key.agent, None), relist).await
    }
}

#[async_trait]
impl Memory for PluginMemory {
    async fn tail(&self, key: &SessionKey, limit: usize) -> Result<Tail> {
        let mut held = self.call(&ReadMemory { session: &self.claim(key).await?, limit, skip: 0 }).await?;
        held.messages.drain(..held.messages.len().saturating_sub(limit));
        let Note { end, summary } = self.note(key).await?.given(held.total);
        Ok(Tail { messages: held.messages, end, summary })
    }

    async fn read(&self, key: &SessionKey, from: u64, limit: usize) -> Result<(u64, Vec<Message>)> {
        let session = &self.claim(key).await?;
        let _turn = self.writers.turn(session).await;
        let total = self.call(&ReadMemory { session, limit: 0, skip: 0 }).await?.total;
        let end = self.note(key).await?.given(total).end;
        let first = from.max(end - total);
        let limit = end.saturating_sub(first).min(limit as u64);
        let read = ReadMemory { session, limit: limit as usize, skip: end.saturating_sub(first + limit) };
        Ok((first, self.call(&read).await?.messages))
    }

    async fn append(&self, key: &SessionKey, expected: Option<u64>, messages: &[Message]) -> Result<()> {
        let session = &self.claim(key).await?;
        let _turn = (self.writers.turn(session).await, self.lock(session).await);
        // Without asking the plugin, only a session that has grown can be told from what was expected.
        if expected.is_some() && expected < Some(self.note(key).await?.end) {
            return Err(Error::new(ErrorKind::Conflict, format!("the session {session} has changed")));
        }
        let (total, added) =
            (self.call(&AppendMemory { session, messages }).await?.total, messages.len() as u64);
        let advance = |note: &mut Note| {
            *note = std::mem::take(note).given(total);
            note.end += added;
        };
        let noting = async {
            records::change(&*self.store, &self.key(&key.agent, Some(&key.session)), advance).await?;
            self.relist(key, Some(total + added)).await
        };
        // The turn is stored, so the task has not failed.
        if let Err(error) = noting.await {
            tracing::warn!(agent = key.agent, "the session {session} can't be listed: {error}");
        }
        Ok(())
    }

    async fn set_summary(&self, key: &SessionKey, summary: &Summary) -> Result<()> {
        let keep = |note: &mut Note| {
            if note.summary.as_ref().is_none_or(|kept| kept.end < summary.end) {
                note.summary = Some(summary.clone());
            }
        };
        records::change(&*self.store, &self.key(&key.agent, Some(&key.session)), keep).await
    }

    async fn sessions(&self, agent: &str, limit: usize) -> Result<Vec<SessionInfo>> {
        let listed: Vec<Listed> = records::read(&*self.store, &self.key(agent, None)).await?;
        Ok(listed
            .into_iter()
            .take(limit)
            .map(|Listed { id, messages, updated }| SessionInfo { id, messages, updated })
            .collect())
    }

    async fn search(
        &self,
        agent: &str,
        query: &str,
        session: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        // Other agents' hits may fill a page.
        let mut page = limit;
        loop {
            let (mut own, found) = self.search_page(agent, query, session, page).await?;
            if own.len() >= limit || found < page || page >= MAX_SEARCHED {
                own.truncate(limit);
                return Ok(own);
            }
            page *= 4;
        }
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool> {
        let session = &self.claim(key).await?;
        let _turn = (self.writers.turn(session).await, self.lock(session).await);
        let existed = self.call(&ReadMemory { session, limit: 0, skip: 0 }).await?.total > 0
            || self.note(key).await?.end > 0;
        if existed {
            self.call(&ClearMemory { session }).await?;
            self.store.delete_prefix(&self.key(&key.agent, Some(&key.session))).await?;
            self.relist(key, None).await?;
        }
        Ok(existed)
    }

    async fn check(&self) -> Result<String> {
        self.call(&ReadMemory { session: "hermes-doctor", limit: 1, skip: 0 }).await?;
        Ok(format!("the plugin {}", self.name))
    }
}
