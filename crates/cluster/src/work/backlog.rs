//! Background tasks, from their acceptance until a node has seen them through.

use std::{sync::Arc, time::Duration};

use async_nats::{
    header::NATS_MESSAGE_ID,
    jetstream::{
        AckKind, Message,
        consumer::{PullConsumer, pull},
    },
};
use futures_util::StreamExt;
use hermes_api::{ErrorKind, Result, Turn, text::digest};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::turns::{Holder, TICKET};
use crate::{
    Cluster,
    link::Link,
    new_id,
    streams::{Stored, WORK},
};

/// A job goes to another node once its holder has been silent for this long.
const SILENCE: Duration = Duration::from_secs(6);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(1);
/// How many jobs all nodes together may have been handed. It is well above what one session may have waiting.
const MAX_HANDED_OUT: i64 = 10_000;

pub struct Backlog {
    link: Arc<Link>,
    consumer: PullConsumer,
    connections: u64,
}

/// Dropped before it is finished, it goes back for any node to take.
pub struct Job {
    holder: Holder,
    stored: Stored,
    /// None once it is finished.
    delivery: Option<Arc<Message>>,
    _progress: AbortOnDropHandle<()>,
}

impl Cluster {
    /// Once it returns, some node will be handed `order`, when the earlier tasks of `lane` have ended.
    /// A repeat of `id` is dropped if it comes within two minutes, and otherwise waits behind the first.
    pub async fn post(&self, lane: &str, id: &str, order: Vec<u8>) -> Result<()> {
        let link = self.link().await?;
        let (mut headers, payload) = link.wrap(order).await?;
        headers.insert(TICKET, new_id());
        headers.insert(NATS_MESSAGE_ID, id);
        match link.store(&format!("{WORK}.{}.job", digest(lane)), headers.clone(), payload, None).await {
            Err(error) if matches!(error.kind, ErrorKind::Busy | ErrorKind::Conflict) => {
                link.discard(&headers);
                if error.kind == ErrorKind::Busy { Err(error) } else { Ok(()) }
            }
            outcome => outcome.map(drop),
        }
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let link = self.link().await?.clone();
        let connections = link.connections();
        let config = pull::Config {
            durable_name: Some("nodes".into()),
            filter_subject: link.subject(format!("{WORK}.*.job")),
            ack_wait: SILENCE,
            max_ack_pending: MAX_HANDED_OUT,
            ..Default::default()
        };
        let consumer =
            link.bounded(link.jetstream.create_consumer_on_stream(config, link.stream(WORK))).await?;
        Ok(Backlog { link, consumer, connections })
    }
}

impl Backlog {
    /// A NATS that was killed may bring back the jobs that were last removed, and yet remember that they were
    /// acknowledged. Nobody would be handed those, and each would hold up its session. `has_ended` gets an id.
    pub async fn clear_ended<Answer>(&self, has_ended: impl Fn(String) -> Answer) -> Result<()>
    where
        Answer: Future<Output = Result<bool>>,
    {
        let (mut from, last) = (0, self.consumer.cached_info().delivered.stream_sequence);
        let jobs = format!("{WORK}.*.job");
        while let Some(job) = self.link.first(&jobs, from).await?.filter(|job| job.sequence <= last) {
            if has_ended(job.headers.get(NATS_MESSAGE_ID).map(ToString::to_string).unwrap_or_default())
                .await?
            {
                self.link.leave(lane_of(&job), job.sequence).await?;
            }
            from = job.sequence + 1;
        }
        Ok(())
    }

    /// None if no job came within a second. After an error, ask the cluster for a new backlog.
    pub async fn next(&self) -> Result<Option<Job>> {
        let link = &self.link;
        if link.connections() != self.connections {
            return Err(link.fault("it has been away"));
        }
        let pulling = async {
            let mut batch = self.consumer.batch().max_messages(1).expires(PATIENCE).messages().await?;
            batch.next().await.transpose()
        };
        let Some(message) = link.bounded(pulling).await? else { return Ok(None) };
        let info = message.info().map_err(|error| link.fault(error))?;
        let headers = message.headers.clone().unwrap_or_default();
        let stored = link.stored(&message.subject, info.stream_sequence, headers, message.payload.to_vec());
        // After NATS itself was away, it hands out jobs whose holders are alive and at work.
        if info.delivered > 1 && link.is_held(&stored, PATIENCE).await? {
            return Ok(None);
        }
        let mut holder = Holder::new(link, lane_of(&stored), stored.header(TICKET).unwrap_or("none")).await?;
        holder.sequence = stored.sequence;
        let delivery = Arc::new(message);
        let (kept, link) = (delivery.clone(), link.clone());
        let _progress = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                sleep(PROGRESS_EVERY).await;
                let _ = link.bounded(kept.ack_with(AckKind::Progress)).await;
            }
        }));
        Ok(Some(Job { holder, stored, delivery: Some(delivery), _progress }))
    }
}

fn lane_of(job: &Stored) -> &str {
    job.subject.split('.').nth(1).unwrap_or_default()
}

impl Job {
    pub async fn has_the_turn(&self) -> Result<bool> {
        Ok(self.holder.ahead().await?.is_none())
    }

    pub async fn wait(&self) -> Result<()> {
        self.holder.wait().await
    }

    pub fn turn(&self) -> &dyn Turn {
        &self.holder
    }

    pub async fn order(&self) -> Result<Vec<u8>> {
        self.holder.link.unwrap(&self.stored.headers, self.stored.payload.clone()).await
    }

    pub async fn finish(mut self) -> Result<()> {
        // An acknowledgement alone removes it only a little later, and the next in line would still see it.
        self.holder.leaving().await?;
        self.holder.link.discard(&self.stored.headers);
        match self.delivery.take() {
            Some(delivery) => self.holder.link.bounded(delivery.ack()).await,
            None => Ok(()),
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (Some(delivery), link) = (self.delivery.take(), self.holder.link.clone()) else { return };
        let returning = async move { link.bounded(delivery.ack_with(AckKind::Nak(Some(PATIENCE)))).await };
        self.holder.link.chores.spawn(returning);
    }
}
