//! Conversations in Redis: a hash for each session, and a sorted set of them for each agent.

mod link;
mod settings;

use std::hash::{BuildHasher, RandomState};

use async_trait::async_trait;
use hermes_api::{Hit, Memory, Message, Result, SessionInfo, SessionKey, Summary, Tail};
use jiff::Timestamp;
use link::Link;
use redis::{FromRedisValue, Script, ToRedisArgs};
pub use settings::RedisSettings;

use crate::{
    record,
    search::{Query, Scan},
};

/// A script holds up the whole server, so listings and searches read this much at a time.
const PAGE: usize = 200;
const MAX_SEARCHED_SESSIONS: usize = 1000;

/// A [`Memory`] that outlives this process, and that several machines may share.
pub struct Redis {
    link: Link,
    script: Script,
    prefix: String,
    ttl_millis: u64,
}

impl Redis {
    /// Does no I/O. The first call connects.
    pub fn new(settings: RedisSettings) -> Result<Self> {
        let (link, ttl_millis) = (Link::new(settings.connection_info()?)?, settings.ttl_millis()?);
        let prefix = settings.prefix.unwrap_or_else(|| "hermes:".to_owned());
        record::check_name("Redis prefix", &prefix)?;
        Ok(Self { link, script: Script::new(include_str!("sessions.lua")), prefix, ttl_millis })
    }

    /// The agent's length comes first, so that no two pairs of names make the same key.
    fn session_key(&self, agent: &str, session: &str) -> String {
        format!("{}session:{}:{agent}:{session}", self.prefix, agent.len())
    }

    fn index_key(&self, agent: &str) -> String {
        format!("{}sessions:{agent}", self.prefix)
    }

    async fn on_session<T: FromRedisValue>(
        &self,
        key: &SessionKey,
        operation: impl ToRedisArgs,
    ) -> Result<T> {
        self.run([self.session_key(&key.agent, &key.session), self.index_key(&key.agent)], operation).await
    }

    /// For operations that concern no session. Nothing is ever stored under this key.
    fn vacant_key(&self) -> String {
        format!("{}vacant", self.prefix)
    }

    async fn run<T: FromRedisValue>(&self, keys: [String; 2], operation: impl ToRedisArgs) -> Result<T> {
        self.link.run(self.script.key(&keys[..]).arg(operation)).await
    }

    async fn scan(&self, key: &SessionKey, scan: &mut Scan) -> Result<()> {
        let Tail { mut messages, end, .. } = self.tail(key, PAGE).await?;
        let mut first = end.saturating_sub(messages.len() as u64);
        loop {
            for (index, message) in messages.iter().enumerate().rev() {
                if scan.is_full() {
                    return Ok(());
                }
                scan.add(&key.session, first + index as u64, message);
            }
            if first == 0 {
                return Ok(());
            }
            let count = first.min(PAGE as u64);
            (first, messages) = self.read(key, first - count, count as usize).await?;
        }
    }
}

#[async_trait]
impl Memory for Redis {
    async fn tail(&self, key: &SessionKey, limit: usize) -> Result<Tail> {
        let (records, end, summary, summary_end): (Vec<String>, u64, Option<String>, u64) =
            self.on_session(key, ("tail", limit)).await?;
        let summary = summary.map(|text| Summary { text, end: summary_end });
        Ok(Tail { messages: decode_all(&records)?, end, summary })
    }

    async fn read(&self, key: &SessionKey, from: u64, limit: usize) -> Result<(u64, Vec<Message>)> {
        let records: Vec<String> = self.on_session(key, ("read", from, limit)).await?;
        Ok((from, decode_all(&records)?))
    }

    async fn append(&self, key: &SessionKey, expected: Option<u64>, messages: &[Message]) -> Result<()> {
        record::check_key(key)?;
        let records = record::encode_all(messages)?;
        // The script keeps this with the messages, and so knows the call if it is sent again.
        let receipt = format!("{:016x}", RandomState::new().hash_one(Timestamp::now()));
        let position = expected.map_or(String::new(), |position| position.to_string());
        let end = self.on_session(key, ("append", self.ttl_millis, receipt, position, records)).await?;
        record::check_end(key, expected, end)
    }

    async fn set_summary(&self, key: &SessionKey, summary: &Summary) -> Result<()> {
        record::check_size(summary.text.len())?;
        self.on_session(key, ("set_summary", self.ttl_millis, &summary.text, summary.end)).await
    }

    async fn sessions(&self, agent: &str, limit: usize) -> Result<Vec<SessionInfo>> {
        let (mut sessions, mut first, key_start) = (Vec::new(), 0, self.session_key(agent, ""));
        while sessions.len() < limit {
            let count = PAGE.min(limit - sessions.len());
            let keys = [self.vacant_key(), self.index_key(agent)];
            let page: Vec<(String, u64, i64)> = self.run(keys, ("list", first, first + count - 1)).await?;
            sessions.extend(page.iter().filter(|(_, length, _)| *length > 0).filter_map(
                |(key, length, updated)| {
                    let updated = Timestamp::from_microsecond(*updated).ok()?;
                    Some(SessionInfo {
                        id: key.strip_prefix(&key_start)?.to_owned(),
                        messages: *length,
                        updated,
                    })
                },
            ));
            if page.len() < count {
                break;
            }
            first += count;
        }
        Ok(sessions)
    }

    async fn search(
        &self,
        agent: &str,
        query: &str,
        session: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        let Some(query) = Query::parse(query) else { return Ok(Vec::new()) };
        let sessions = match session {
            Some(session) => vec![session.to_owned()],
            None => {
                self.sessions(agent, MAX_SEARCHED_SESSIONS).await?.into_iter().map(|info| info.id).collect()
            }
        };
        let mut scan = Scan::default();
        for session in sessions {
            self.scan(&SessionKey { agent: agent.to_owned(), session }, &mut scan).await?;
            if scan.is_full() {
                break;
            }
        }
        scan.rank(query, limit).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool> {
        self.on_session(key, "delete").await
    }

    async fn check(&self) -> Result<String> {
        self.run::<()>([self.vacant_key(), self.vacant_key()], "check").await?;
        Ok(format!("Redis at {}, keys under {:?}", self.link.address(), self.prefix))
    }
}

fn decode_all(records: &[String]) -> Result<Vec<Message>> {
    records.iter().map(|json| record::decode(json)).collect()
}
