//! Conversations that last as long as this process.

use std::collections::{BTreeMap, HashMap, VecDeque};

use async_trait::async_trait;
use hermes_api::{Hit, Memory, Message, Result, SessionInfo, SessionKey, Summary, Tail};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    record,
    search::{Query, Scan},
};

const MAX_SESSIONS: usize = 10_000;
/// However often summarising fails, a session stops growing here.
const MAX_UNSUMMARISED: usize = 10_000;

/// A [`Memory`] in this process.
pub struct Buffer {
    max_messages: usize,
    keep_unsummarised: bool,
    sessions: Mutex<Sessions>,
}

#[derive(Default)]
struct Sessions {
    by_key: HashMap<SessionKey, Session>,
    by_use: BTreeMap<u64, SessionKey>,
    /// Counts uses, so that their order doesn't depend on the wall clock.
    ticks: u64,
}

#[derive(Default)]
struct Session {
    messages: VecDeque<Message>,
    /// The position of the oldest message that is still held.
    start: u64,
    summary: Option<Summary>,
    updated: Timestamp,
    used_tick: u64,
    written_tick: u64,
}

impl Buffer {
    /// The oldest messages of a session drop out past `max_messages`. With `keep_unsummarised`, only
    /// those that its summary covers do, until it holds 10,000.
    pub fn new(max_messages: usize, keep_unsummarised: bool) -> Self {
        Self { max_messages, keep_unsummarised, sessions: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock()
    }

    fn trim(&self, session: &mut Session) {
        let summarised = session.summary.as_ref().map_or(0, |summary| summary.end);
        while session.messages.len() > self.max_messages
            && (!self.keep_unsummarised
                || session.start < summarised
                || session.messages.len() > MAX_UNSUMMARISED)
        {
            session.messages.pop_front();
            session.start += 1;
        }
    }
}

impl Sessions {
    fn touch(&mut self, key: &SessionKey) -> Option<&mut Session> {
        let session = self.by_key.get_mut(key)?;
        self.ticks += 1;
        let key = self.by_use.remove(&session.used_tick).unwrap_or_else(|| key.clone());
        self.by_use.insert(self.ticks, key);
        session.used_tick = self.ticks;
        Some(session)
    }

    fn create(&mut self, key: &SessionKey) {
        if self.by_key.len() >= MAX_SESSIONS
            && let Some((_, least_used)) = self.by_use.pop_first()
        {
            self.by_key.remove(&least_used);
        }
        self.by_key.insert(key.clone(), Session::default());
    }

    fn newest_first(&self, agent: &str) -> Vec<(&SessionKey, &Session)> {
        let mut sessions: Vec<_> = self.by_key.iter().filter(|(key, _)| key.agent == agent).collect();
        sessions.sort_unstable_by_key(|(_, session)| std::cmp::Reverse(session.written_tick));
        sessions
    }

    fn scan(&self, agent: &str, only: Option<&str>) -> Scan {
        let mut scan = Scan::default();
        for (key, session) in self.newest_first(agent) {
            if only.is_some_and(|only| only != key.session) {
                continue;
            }
            for (index, message) in session.messages.iter().enumerate().rev() {
                if scan.is_full() {
                    return scan;
                }
                scan.add(&key.session, session.start + index as u64, message);
            }
        }
        scan
    }
}

impl Session {
    fn end(&self) -> u64 {
        self.start + self.messages.len() as u64
    }
}

#[async_trait]
impl Memory for Buffer {
    async fn tail(&self, key: &SessionKey, limit: usize) -> Result<Tail> {
        Ok(self.lock().touch(key).map_or_else(Tail::default, |session| Tail {
            messages: session
                .messages
                .range(session.messages.len().saturating_sub(limit)..)
                .cloned()
                .collect(),
            end: session.end(),
            summary: session.summary.clone(),
        }))
    }

    async fn read(&self, key: &SessionKey, from: u64, limit: usize) -> Result<(u64, Vec<Message>)> {
        Ok(self.lock().touch(key).map_or((from, Vec::new()), |session| {
            let first = from.max(session.start);
            let skipped = (first.min(session.end()) - session.start) as usize;
            (first, session.messages.range(skipped..).take(limit).cloned().collect())
        }))
    }

    async fn append(&self, key: &SessionKey, expected: Option<u64>, messages: &[Message]) -> Result<()> {
        record::check_key(key)?;
        record::check_size(messages.iter().map(|message| message.content.len()).sum())?;
        let mut sessions = self.lock();
        let end = sessions.by_key.get(key).map(Session::end);
        record::check_end(key, expected, end.unwrap_or(0))?;
        if messages.is_empty() {
            return Ok(());
        }
        if end.is_none() {
            sessions.create(key);
        }
        if let Some(session) = sessions.touch(key) {
            session.messages.extend(messages.iter().cloned());
            (session.updated, session.written_tick) = (Timestamp::now(), session.used_tick);
            self.trim(session);
        }
        Ok(())
    }

    async fn set_summary(&self, key: &SessionKey, summary: &Summary) -> Result<()> {
        record::check_size(summary.text.len())?;
        if let Some(session) = self.lock().touch(key)
            && (session.summary.as_ref().map_or(0, |old| old.end)..=session.end()).contains(&summary.end)
        {
            session.summary = Some(summary.clone());
            self.trim(session);
        }
        Ok(())
    }

    async fn sessions(&self, agent: &str, limit: usize) -> Result<Vec<SessionInfo>> {
        let describe = |(key, session): (&SessionKey, &Session)| SessionInfo {
            id: key.session.clone(),
            messages: session.end(),
            updated: session.updated,
        };
        Ok(self.lock().newest_first(agent).into_iter().take(limit).map(describe).collect())
    }

    async fn search(
        &self,
        agent: &str,
        query: &str,
        session: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        let Some(query) = Query::parse(query) else { return Ok(Vec::new()) };
        let scan = self.lock().scan(agent, session);
        scan.rank(query, limit).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool> {
        let mut sessions = self.lock();
        let Some(session) = sessions.by_key.remove(key) else { return Ok(false) };
        sessions.by_use.remove(&session.used_tick);
        Ok(true)
    }

    async fn check(&self) -> Result<String> {
        Ok(format!("in this process, {} messages a session", self.max_messages))
    }
}
