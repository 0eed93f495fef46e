//! What a node does all the time: it watches the engines, reports on itself, and keeps its hub in step.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, future::join_all};
use hermes_api::{Error, ErrorKind, Result};
use hermes_cluster::{Cluster, Node};
use hermes_devices::Hub;
use hermes_plugins::FreeResources;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::errands::Report;
use crate::{Member, team::Current};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Asking a GPU starts a program.
const LOOKS_TO_A_MEASUREMENT: usize = 20;
const ADOPT_EVERY: Duration = Duration::from_secs(15);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);

const NATS_IS_DOWN: &str = "the cluster's NATS can't be reached";
const REDIS_IS_DOWN: &str = "the Redis that holds the sessions can't be reached";

/// Dropping it ends its work.
pub(crate) struct Upkeep {
    cluster: Cluster,
    outage: Arc<Mutex<Option<&'static str>>>,
    _chores: JoinSet<()>,
}

impl Upkeep {
    pub async fn start(
        cluster: &Cluster,
        node: &Node,
        hub: Option<&Hub>,
        current: &Arc<Current>,
    ) -> Result<Self> {
        let (mut chores, outage) = (JoinSet::new(), Arc::default());
        chores.spawn(watch_engines(cluster.clone(), current.clone(), Arc::clone(&outage)));
        chores.spawn(report(node.clone(), current.clone()));
        chores.spawn(sweep(cluster.clone(), node.clone()));
        if let Some(hub) = hub {
            let (listener, words) = (hub.clone(), node.listen().await?);
            chores.spawn(words.for_each(move |word| {
                listener.hear(&word);
                std::future::ready(())
            }));
            chores.spawn(mirror(cluster.clone(), hub.clone()));
            chores.spawn(follow_hubs(node.clone(), hub.clone()));
        }
        Ok(Self { cluster: cluster.clone(), outage, _chores: chores })
    }

    /// It names no host, since `/readyz` shows it to anyone.
    pub fn outage(&self) -> Option<Error> {
        let seen = *self.outage.lock();
        let cause = self.cluster.is_cut_off().then_some(NATS_IS_DOWN).or(seen)?;
        Some(
            Error::new(ErrorKind::Storage, cause)
                .remedy("try again shortly; the log has its address and the cause"),
        )
    }
}

async fn watch_engines(cluster: Cluster, current: Arc<Current>, outage: Arc<Mutex<Option<&'static str>>>) {
    loop {
        let lineup = current.lineup();
        let read = async |Member { records, .. }: &Member| records.probe().await;
        let (nats, redis) = tokio::join!(cluster.examine(), join_all(lineup.members.iter().map(read)));
        drop(lineup);
        let redis = redis.into_iter().find_map(Result::err).map(|error| (REDIS_IS_DOWN, error));
        let fault = nats.err().map(|error| (NATS_IS_DOWN, error)).or(redis);
        let cause = fault.as_ref().map(|(cause, _)| *cause);
        if std::mem::replace(&mut *outage.lock(), cause) != cause {
            match fault {
                Some((_, error)) => tracing::error!("this node takes no tasks for now: {error}"),
                None => tracing::info!("this node takes tasks again"),
            }
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn report(node: Node, current: Arc<Current>) {
    loop {
        let free = FreeResources::measure().await;
        for _ in 0..LOOKS_TO_A_MEASUREMENT {
            node.report(json!(Report::of(&current.lineup(), free.clone())));
            sleep(LOOK_EVERY).await;
        }
    }
}

async fn sweep(cluster: Cluster, node: Node) {
    loop {
        sleep(SWEEP_EVERY).await;
        if node.leads()
            && let Err(error) = cluster.sweep().await
        {
            tracing::warn!("expired values are not cleared away: {error}");
        }
    }
}

async fn mirror(cluster: Cluster, hub: Hub) {
    let (sender, mut records) = mpsc::channel(256);
    let mirroring = async {
        while let Some(record) = records.recv().await {
            if let Err(error) = hub.mirror(record).await {
                tracing::error!("{error}");
            }
        }
    };
    tokio::join!(cluster.watch(Hub::MIRRORED, sender), mirroring);
}

async fn follow_hubs(node: Node, hub: Hub) {
    let mut changes = node.changes();
    while !hub.closing().is_cancelled() {
        hub.reseat_all();
        if let Err(error) = hub.resume().await {
            tracing::debug!("no command can be adopted: {error}");
        }
        let _ = timeout(ADOPT_EVERY, changes.changed()).await;
    }
}
