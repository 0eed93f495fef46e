//! A team as one node of a cluster. `borrowed` is what its agents get from the other nodes, `errands` what nodes ask
//! of one another, and `upkeep` what runs all the time.

mod borrowed;
mod errands;
mod upkeep;

use std::sync::Arc;

pub(crate) use borrowed::Borrowed;
pub use errands::{NodeInfo, NodePlugin};
use hermes_api::Result;
use hermes_cluster::{Node, Settings};
use hermes_config::Project;
use hermes_devices::Peers;
pub(crate) use upkeep::Upkeep;

use crate::commons::Commons;

/// A node, as its hub sees the others.
pub(crate) struct Hubs(pub Node);

/// A command that changes stored devices while nodes run. It has no devices of its own, and hears of none.
pub(crate) struct Onlooker;

pub(crate) fn settings(project: &Project) -> Option<Settings> {
    let config = project.main().config.cluster.clone()?;
    let (path, tls) = (|typed: String| project.path(&typed), config.tls.clone().unwrap_or_default());
    Some(Settings {
        servers: config.nats,
        name: config.name,
        replicas: config.replicas,
        token: config.token,
        user: config.user,
        password: config.password,
        nkey: config.nkey,
        credentials: config.credentials.map(path),
        requires_tls: config.tls.is_some(),
        authority: tls.ca.map(path),
        identity: tls.cert.map(path).zip(tls.key.map(path)),
    })
}

/// Does nothing outside a cluster.
pub(crate) async fn join(project: &Project, commons: &Arc<Commons>) -> Result<()> {
    let Some((cluster, config)) =
        commons.storage.database.cluster.as_ref().zip(project.main().config.cluster.as_ref())
    else {
        return Ok(());
    };
    let name = config
        .node
        .clone()
        .filter(|name| !name.trim().is_empty())
        .unwrap_or_else(hermes_platform::machine::name);
    let desk = Arc::new(errands::Desk(Arc::downgrade(commons)));
    let node = Node::join(cluster, &name, commons.plugins.exports(), desk).await?;
    commons.node.get_or_init(|| node);
    Ok(())
}

impl Peers for Hubs {
    fn id(&self) -> &str {
        self.0.id()
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn is_alive(&self, id: &str) -> bool {
        self.0.is_alive(id)
    }

    fn leads(&self) -> bool {
        self.0.leads()
    }

    fn tell(&self, word: Vec<u8>) {
        self.0.tell(word);
    }
}

impl Peers for Onlooker {
    fn id(&self) -> &str {
        ""
    }

    fn name(&self) -> String {
        String::new()
    }

    fn is_alive(&self, _: &str) -> bool {
        false
    }

    fn leads(&self) -> bool {
        false
    }

    fn tell(&self, _: Vec<u8>) {}
}
