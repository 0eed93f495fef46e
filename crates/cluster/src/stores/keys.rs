//! The key-value store: a stream that keeps the last message of each subject, as NATS's own buckets are.
//!
//! NATS 2.9 has expiry only for a whole bucket, so each value says when it expires.

use std::{fmt::Write, time::Duration};

use async_nats::HeaderMap;
use async_trait::async_trait;
use hermes_api::{Error, ErrorKind, KeyValue, Result, Revision, Versioned};
use jiff::Timestamp;
use tokio::{sync::mpsc, time::sleep};

use crate::{
    Cluster,
    streams::{KEYS, Stored},
};

const EXPIRES: &str = "Hermes-Expires";
/// The server's limit on a line of its protocol is 4,096.
const MAX_SUBJECT_BYTES: usize = 3000;
const WATCH_PATIENCE: Duration = Duration::from_secs(2);
const WATCH_PAUSE: Duration = Duration::from_millis(250);

#[async_trait]
impl KeyValue for Cluster {
    async fn get(&self, key: &str) -> Result<Option<Versioned>> {
        Ok(self.link().await?.last(&subject(key)?).await?.and_then(current))
    }

    async fn put(&self, key: &str, value: &[u8], ttl: Option<Duration>, expected: Revision) -> Result<u64> {
        let (link, subject, mut headers) = (self.link().await?, subject(key)?, HeaderMap::new());
        if value.len() > link.room() {
            let message =
                format!("can't store {} bytes under one key: NATS takes {}", value.len(), link.room());
            return Err(Error::new(ErrorKind::Input, message).remedy("raise the server's `max_payload`"));
        }
        if let Some(expires) = ttl.and_then(|ttl| Timestamp::now().checked_add(ttl).ok()) {
            headers.insert(EXPIRES, expires.to_string());
        }
        let put = |after| link.store(&subject, headers.clone(), value.to_vec(), after);
        let revision = match expected {
            Revision::Any => put(None).await?,
            Revision::Exactly(revision) => put(Some(revision)).await?,
            Revision::Absent => match put(Some(0)).await {
                Err(error) if error.kind == ErrorKind::Conflict => match link.last(&subject).await? {
                    Some(last) if !has_expired(&last) => return Err(error),
                    last => put(Some(last.map_or(0, |last| last.sequence))).await?,
                },
                outcome => outcome?,
            },
        };
        if ttl == Some(Duration::ZERO) {
            // A machine whose clock is behind would see it a little longer.
            link.delete(KEYS, revision).await?;
        }
        Ok(revision)
    }

    async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        let link = self.link().await?;
        if prefix.ends_with('/') {
            return link.purge(&family(prefix)?).await;
        }
        for stored in self.starting_with(prefix, true).await? {
            link.delete(KEYS, stored.sequence).await?;
        }
        Ok(())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Vec<u8>>> {
        let all = self.starting_with(prefix, false).await?;
        Ok(all.into_iter().filter_map(current).map(|found| found.value).collect())
    }
}

impl Cluster {
    /// Sends every value whose key starts with `prefix`, which ends in a slash, and then each new one, in order.
    /// It waits out any fault, and ends when nobody listens.
    pub async fn watch(&self, prefix: &str, values: mpsc::Sender<Versioned>) {
        let mut next = 0;
        while !values.is_closed() {
            let following = async {
                let mut reader = self.link().await?.reader(&family(prefix)?, next, false).await?;
                loop {
                    for stored in reader.await_batch(WATCH_PATIENCE).await? {
                        next = stored.sequence + 1;
                        if let Some(value) = current(stored) {
                            values.send(value).await.map_err(|_| Error::cancelled())?;
                        }
                    }
                }
            };
            let _: Result<()> = following.await;
            sleep(WATCH_PAUSE).await;
        }
    }

    /// Frees the room of the values that have expired.
    pub async fn sweep(&self) -> Result<()> {
        let link = self.link().await?;
        let mut reader = link.reader(&family("")?, 0, true).await?;
        while let Some(batch) = reader.batch().await? {
            for stored in batch.iter().filter(|stored| has_expired(stored)) {
                link.delete(KEYS, stored.sequence).await?;
            }
        }
        Ok(())
    }

    async fn starting_with(&self, prefix: &str, headers_only: bool) -> Result<Vec<Stored>> {
        let (start, mut seen) = (subject(prefix)?, std::collections::HashSet::new());
        let mut all = self.link().await?.read_all(&family(prefix)?, 0, headers_only).await?;
        // A key that is written during the reading comes twice.
        all.reverse();
        all.retain(|stored| stored.subject.starts_with(&start) && seen.insert(stored.subject.clone()));
        all.reverse();
        Ok(all)
    }
}

fn has_expired(stored: &Stored) -> bool {
    stored
        .header(EXPIRES)
        .and_then(|time| time.parse().ok())
        .is_some_and(|time: Timestamp| time <= Timestamp::now())
}

fn current(stored: Stored) -> Option<Versioned> {
    (!has_expired(&stored)).then_some(Versioned { revision: stored.sequence, value: stored.payload })
}

/// Each part between slashes is a word. A word can't be empty, so it starts with a mark.
fn subject(key: &str) -> Result<String> {
    let mut subject = format!("{KEYS}._");
    for byte in key.bytes() {
        match byte {
            b'/' => subject.push_str("._"),
            b'-' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => subject.push(byte.into()),
            _ => _ = write!(subject, "={byte:02x}"),
        }
    }
    match subject.len() <= MAX_SUBJECT_BYTES {
        true => Ok(subject),
        false => Err(Error::new(ErrorKind::Input, "a name is too long for NATS").remedy("use a shorter one")),
    }
}

/// The subjects of all keys that share the prefix up to its last slash.
fn family(prefix: &str) -> Result<String> {
    let subject = subject(prefix)?;
    Ok(format!("{}.>", subject.rsplit_once('.').map_or(KEYS, |(family, _)| family)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_a_wildcard_or_another_key() {
        assert_eq!(subject("a/*. >_灯//").unwrap(), "keys._a._=2a=2e=20=3e=5f=e7=81=af._._");
        assert_eq!(
            ["", "a/b", "a/b/"].map(|prefix| family(prefix).unwrap()),
            ["keys.>", "keys._a.>", "keys._a._b.>"]
        );
    }
}
