//! The traits of `hermes_api` over NATS. Order, delivery and limits are JetStream's own: there is no consensus here.
//!
//! A [`Cluster`] is what is stored, which any program of the project may use: see `stores` and `work`.
//! A [`Node`] is a server among others: it is on their rosters, and lends them its plugins.

mod link;
mod node;
mod parcels;
mod stores;
mod streams;
mod work;

use std::sync::Arc;

use hermes_api::Result;
use link::Link;
pub use link::Settings;
pub use node::{Member, Node, Service, garbled};
use tokio::sync::OnceCell;
pub use work::{Backlog, Job, Place};

/// Clones share one connection, which the first call makes.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    settings: Settings,
    link: OnceCell<Arc<Link>>,
    quotas: stores::KnownQuotas,
}

impl Cluster {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared { settings, link: OnceCell::new(), quotas: Default::default() }))
    }

    /// Finds out whether JetStream answers, and says in a few words what was found.
    pub async fn examine(&self) -> Result<String> {
        let link = self.link().await?;
        if link.extent(streams::WORK).await.is_err() {
            // The server may have come back without its data.
            link.create_streams().await?;
        }
        Ok(format!("NATS {} at {}", link.client.server_info().version, link.address))
    }

    /// Whether the connection is known to be broken. It asks nobody.
    pub fn is_cut_off(&self) -> bool {
        self.0.link.get().is_some_and(|link| !link.is_connected())
    }

    /// Waits until the turns that have ended are given back.
    pub async fn close(&self) {
        if let Some(link) = self.0.link.get() {
            link.chores.close();
            link.chores.wait().await;
            let _ = link.bounded(link.client.flush()).await;
        }
    }

    async fn link(&self) -> Result<&Arc<Link>> {
        self.0.link.get_or_try_init(|| Box::pin(Link::connect(&self.0.settings))).await
    }
}

fn new_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}
