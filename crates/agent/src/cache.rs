//! Replies kept for a while under the text that asked for them.

use std::{sync::Arc, time::Duration};

use hermes_api::{KeyValue, Revision, Step, text::digest};
use serde_json::{Value, json};

use crate::{history::Recalled, run::Run};

pub struct Cache {
    pub store: Arc<dyn KeyValue>,
    pub ttl: Duration,
    /// Whether the history is part of the key.
    pub by_context: bool,
}

/// The place of one task's reply. A cache that fails only costs time, so its faults fail no task.
pub(crate) struct Slot<'a> {
    cache: &'a Cache,
    key: String,
}

impl Cache {
    /// What the keys of one session start with. The `1` is the version of the stored value.
    pub fn prefix(agent: &str, session: Option<&str>) -> String {
        format!("cache/1/{}/", digest(&json!([agent, session]).to_string()))
    }

    pub(crate) fn slot(&self, agent: &str, run: Run<'_>, recalled: &Recalled) -> Slot<'_> {
        let session = run.opening.session.as_deref().filter(|_| run.named_session);
        let context =
            (self.by_context || !run.history.is_empty()).then_some((&recalled.summary, &recalled.messages));
        Slot {
            cache: self,
            key: Self::prefix(agent, session) + &digest(&json!([run.opening.input, context]).to_string()),
        }
    }
}

impl Slot<'_> {
    pub async fn reply(slot: Option<&Self>, run: Run<'_>) -> Option<String> {
        let Slot { cache, key } = slot?;
        let stored = match cache.store.get(key).await {
            Ok(stored) => stored?,
            Err(error) => {
                run.journal.setback("reading the cache", error).await;
                return None;
            }
        };
        let entry: Value = serde_json::from_slice(&stored.value).ok()?;
        let (task, output) = entry["task"].as_str().zip(entry["output"].as_str())?;
        run.journal.record(Step::Cached { task: task.into() }).await;
        Some(output.into())
    }

    pub async fn fill(&self, output: &str, run: Run<'_>) {
        let entry = json!({"task": run.opening.id, "output": output}).to_string();
        if let Err(error) =
            self.cache.store.put(&self.key, entry.as_bytes(), Some(self.cache.ttl), Revision::Any).await
        {
            run.journal.setback("writing the cache", error).await;
        }
    }
}
