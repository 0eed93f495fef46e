//! A task's place in its session.

use std::{sync::Arc, time::Duration};

use async_nats::{HeaderMap, RequestErrorKind};
use async_trait::async_trait;
use futures_util::StreamExt;
use hermes_api::{Error, ErrorKind, Result, Turn, text::digest};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Cluster,
    link::Link,
    new_id,
    streams::{Stored, WORK},
};

pub(super) const TICKET: &str = "Hermes-Ticket";
/// A holder that is silent for this long loses its turn.
const SILENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The next in the session goes when this is dropped.
pub struct Place(pub(super) Holder);

/// Whoever holds a ticket answers on its subject, to be called there and to show that it lives.
pub(super) struct Holder {
    pub link: Arc<Link>,
    lane: String,
    pub sequence: u64,
    called: Arc<Notify>,
    _answering: AbortOnDropHandle<()>,
}

impl Cluster {
    /// Returns once every earlier task of `lane` has ended.
    pub async fn turn(&self, lane: &str) -> Result<Place> {
        let (link, lane, ticket, mut headers) =
            (self.link().await?, digest(lane), new_id(), HeaderMap::new());
        let mut holder = Holder::new(link, &lane, &ticket).await?;
        headers.insert(TICKET, ticket);
        holder.sequence = link.store(&format!("{WORK}.{lane}.ticket"), headers, Vec::new(), None).await?;
        let place = Place(holder);
        place.0.wait().await.map(|()| place)
    }
}

impl Holder {
    pub async fn new(link: &Arc<Link>, lane: &str, ticket: &str) -> Result<Self> {
        let mut calls = link.bounded(link.client.subscribe(link.holder_of(ticket))).await?;
        let called = Arc::new(Notify::new());
        let (client, bell) = (link.client.clone(), called.clone());
        let _answering = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(call) = calls.next().await {
                match call.reply {
                    Some(asker) => _ = client.publish(asker, Default::default()).await,
                    None => bell.notify_one(),
                }
            }
        }));
        Ok(Self { link: link.clone(), lane: lane.to_owned(), sequence: 0, called, _answering })
    }

    /// The one that has the turn, if that is an earlier one. Fails if this one has been passed over.
    pub async fn ahead(&self) -> Result<Option<Stored>> {
        match self.link.head(&self.lane).await? {
            Some(head) if head.sequence <= self.sequence => {
                Ok((head.sequence < self.sequence).then_some(head))
            }
            _ => Err(Error::new(
                ErrorKind::Storage,
                "this node was silent for too long, and lost its turn in the session",
            )
            .remedy("its reply is not stored; send the request again")),
        }
    }

    pub async fn wait(&self) -> Result<()> {
        while let Some(head) = self.ahead().await? {
            let looking = async {
                // JetStream finds a job another holder.
                let is_ticket = head.subject.ends_with(".ticket");
                if is_ticket && !self.link.is_held(&head, SILENCE).await? && self.link.is_settled() {
                    tracing::warn!("a task whose node is gone or silent loses its turn in a session");
                    return self.link.leave(&self.lane, head.sequence).await;
                }
                sleep(LOOK_EVERY).await;
                Ok(())
            };
            tokio::select! {
                () = self.called.notified() => {}
                looked = looking => looked?,
            }
        }
        Ok(())
    }

    /// For a task that has ended.
    pub fn leaving(&self) -> impl Future<Output = Result<()>> + use<> {
        let (link, lane, sequence) = (self.link.clone(), self.lane.clone(), self.sequence);
        async move { link.leave(&lane, sequence).await }
    }
}

impl Link {
    pub(super) async fn is_held(&self, ticket: &Stored, patience: Duration) -> Result<bool> {
        let asking =
            self.client.request(self.holder_of(ticket.header(TICKET).unwrap_or("none")), Default::default());
        match self.while_connected(timeout(patience, asking)).await? {
            Ok(Err(error)) if error.kind() != RequestErrorKind::NoResponders => Err(self.fault(error)),
            answer => Ok(matches!(answer, Ok(Ok(_)))),
        }
    }

    pub(super) async fn leave(&self, lane: &str, sequence: u64) -> Result<()> {
        self.delete(WORK, sequence).await?;
        match self.head(lane).await?.as_ref().and_then(|next| next.header(TICKET)) {
            Some(next) => self.bounded(self.client.publish(self.holder_of(next), Default::default())).await,
            None => Ok(()),
        }
    }

    async fn head(&self, lane: &str) -> Result<Option<Stored>> {
        self.first(&format!("{WORK}.{lane}.*"), 0).await
    }

    fn holder_of(&self, ticket: &str) -> String {
        self.subject(format!("holder.{ticket}"))
    }
}

#[async_trait]
impl Turn for Holder {
    async fn confirm(&self) -> Result<()> {
        self.ahead().await.map(drop)
    }
}

#[async_trait]
impl Turn for Place {
    async fn confirm(&self) -> Result<()> {
        self.0.confirm().await
    }
}

impl Drop for Place {
    /// If this fails, the next in line finds that nobody answers for the ticket.
    fn drop(&mut self) {
        self.0.link.chores.spawn(self.0.leaving());
    }
}
