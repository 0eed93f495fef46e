//! A server among others. `roster` is who there is, `calls` how one asks another, `placing` which of them gets a
//! plugin's call, and `lent` the traits over that.

mod calls;
mod lent;
mod placing;
mod roster;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
pub use calls::garbled;
use futures_util::{Stream, StreamExt};
use hermes_api::{CancellationToken, Exports, Result};
use parking_lot::Mutex;
pub use roster::Member;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::task::TaskTracker;

use crate::{Cluster, link::Link, new_id};

/// What waits to be told to the others. Past it, NATS isn't taking any.
const MAX_UNTOLD: usize = 65_536;

/// Clones are the same node.
#[derive(Clone)]
pub struct Node(Arc<Shared>);

/// What a node does for the others, besides running its plugins.
#[async_trait]
pub trait Service: Send + Sync {
    async fn serve(&self, request: Value) -> Result<Value>;
}

struct Shared {
    link: Arc<Link>,
    /// Of this process. Names need not be unique.
    id: String,
    exports: Arc<dyn Exports>,
    service: Arc<dyn Service>,
    /// This node is on it too.
    roster: Mutex<roster::Roster>,
    /// Changes when a node comes or goes, or its plugins change.
    changed: watch::Sender<()>,
    /// This node's calls that have not ended, by node and plugin.
    placed: Mutex<HashMap<(String, String), usize>>,
    /// Others' calls that run here, and what cancels each.
    serving: TaskTracker,
    cancels: Mutex<HashMap<String, CancellationToken>>,
    untold: mpsc::Sender<Vec<u8>>,
    has_left: CancellationToken,
}

impl Node {
    /// Returns once it knows the nodes that are running.
    pub async fn join(
        cluster: &Cluster,
        name: &str,
        exports: Arc<dyn Exports>,
        service: Arc<dyn Service>,
    ) -> Result<Self> {
        let (link, id, (untold, to_tell)) =
            (cluster.link().await?.clone(), new_id(), mpsc::channel(MAX_UNTOLD));
        let roster = Mutex::new(roster::Roster::new(&id, name));
        let (changed, placed, serving, cancels, has_left) = Default::default();
        let node = Self(Arc::new(Shared {
            link,
            id,
            exports,
            service,
            roster,
            changed,
            placed,
            serving,
            cancels,
            untold,
            has_left,
        }));
        let link = &node.0.link;
        let calls = link.bounded(link.client.subscribe(node.subject_of(node.id()))).await?;
        let beats = link.bounded(link.client.subscribe(link.subject("beats"))).await?;
        node.spawn(node.clone().answer(calls));
        node.spawn(node.clone().keep_roster(beats));
        node.spawn(node.clone().keep_telling(to_tell));
        node.meet_the_others().await;
        Ok(node)
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Resolves whenever a node has come or gone, or its plugins have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changed.subscribe()
    }

    /// Every node hears it, this one too, in the order of telling. It is lost while NATS is away.
    pub fn tell(&self, word: Vec<u8>) {
        let _ = self.0.untold.try_send(word);
    }

    pub async fn listen(&self) -> Result<impl Stream<Item = Vec<u8>> + use<>> {
        let link = &self.0.link;
        Ok(link.bounded(link.client.subscribe(link.subject("words"))).await?.map(|word| word.payload.into()))
    }

    /// Takes no more calls, and returns once those that it has are answered.
    pub async fn drain(&self) {
        self.0.serving.close();
        self.beat().await;
        self.0.serving.wait().await;
    }

    pub async fn leave(&self) {
        self.0.serving.close();
        self.0.has_left.cancel();
        self.beat().await;
    }

    async fn keep_telling(self, mut words: mpsc::Receiver<Vec<u8>>) {
        let link = &self.0.link;
        while let Some(word) = words.recv().await {
            let _ = link.bounded(link.client.publish(link.subject("words"), word.into())).await;
        }
    }

    fn subject_of(&self, id: &str) -> String {
        self.0.link.subject(format!("node.{id}"))
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.has_left.clone().run_until_cancelled_owned(work));
    }
}
