//! A rate limit is a stream that holds so many messages, each for a minute, and refuses more.

use std::{collections::HashMap, time::Duration};

use async_nats::HeaderMap;
use async_trait::async_trait;
use hermes_api::{Error, ErrorKind, Quotas, Result, text::digest};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use crate::Cluster;

const MINUTE: Duration = Duration::from_secs(60);
/// The server looks for old messages only so often.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

/// By name: the limit that its stream was given, and until when it is full.
#[derive(Default)]
pub(crate) struct KnownQuotas(Mutex<HashMap<String, (usize, Instant)>>);

#[async_trait]
impl Quotas for Cluster {
    async fn admit(&self, name: &str, per_minute: usize) -> Result<()> {
        self.check(name, per_minute)?;
        let (link, known, kind) = (self.link().await?, &self.0.quotas.0, format!("rate-{}", digest(name)));
        if known.lock().get(name).is_none_or(|(limit, _)| *limit != per_minute) {
            let settings =
                json!({"max_msgs": per_minute, "max_age": MINUTE.as_nanos() as u64, "discard": "new"});
            link.define("CREATE", &kind, settings.clone()).await?;
            link.define("UPDATE", &kind, settings).await?;
            known.lock().insert(name.to_owned(), (per_minute, Instant::now()));
        }
        match link.store(&format!("{kind}.call"), HeaderMap::new(), Vec::new(), None).await {
            Ok(_) => Ok(()),
            Err(error) if error.kind == ErrorKind::Busy => {
                let oldest =
                    link.info(&kind).await?["state"]["first_ts"].as_str().and_then(|at| at.parse().ok());
                let age = oldest.and_then(|at| Timestamp::now().duration_since(at).try_into().ok());
                let wait = MINUTE.saturating_sub(age.unwrap_or_default()).max(SHORTEST_WAIT);
                known.lock().insert(name.to_owned(), (per_minute, Instant::now() + wait));
                Err(refusal(per_minute, wait))
            }
            Err(error) => {
                // The stream may be gone.
                known.lock().remove(name);
                Err(error)
            }
        }
    }

    fn check(&self, name: &str, per_minute: usize) -> Result<()> {
        match self.0.quotas.0.lock().get(name) {
            Some(&(limit, until)) if limit == per_minute && until > Instant::now() => {
                Err(refusal(per_minute, until - Instant::now()))
            }
            _ => Ok(()),
        }
    }
}

fn refusal(per_minute: usize, wait: Duration) -> Error {
    let message = format!(
        "the cluster's rate limit of {per_minute} calls a minute is reached; there is room in {:.0} s",
        wait.as_secs_f32().ceil()
    );
    let error = Error::new(ErrorKind::RateLimited, message).remedy("wait, or raise `rate_limit_per_minute`");
    Error { retry_after: Some(wait), ..error }
}
