//! Every agent of a project at once, following edits to its config. This is what a server runs.

use std::sync::Arc;

use futures_util::future::join_all;
use hermes_api::{Error, Result, TaskStore};
use hermes_config::Project;
use hermes_devices::{Hub, Settings};
use hermes_plugins::{Edits, Plugins};
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::{
    Agent, Own, Records, WaitingRoom,
    assembly::Assembly,
    background::Accepted,
    cluster::{self, Hubs, Upkeep},
    commons::Commons,
    devices::Posted,
};

pub struct Team {
    pub(crate) commons: Arc<Commons>,
    hub: Result<Hub>,
    current: Arc<Current>,
    pub(crate) accepted: Arc<Accepted>,
    pub(crate) started: Timestamp,
    /// Only in a cluster.
    upkeep: Option<Upkeep>,
}

/// With why the latest edit was not taken, if it wasn't.
pub(crate) struct Current(RwLock<(Arc<Lineup>, Option<Error>)>);

impl Current {
    pub fn lineup(&self) -> Arc<Lineup> {
        self.0.read().0.clone()
    }
}

/// The agents as one version of the config has them. Their workers stop when the last user drops it.
pub struct Lineup {
    pub project: Project,
    /// In the project's order, so the main one is first.
    pub members: Vec<Member>,
}

pub struct Member {
    pub agent: Arc<Agent>,
    pub records: Records,
}

impl Lineup {
    /// With no name, the main agent.
    pub fn member(&self, name: Option<&str>) -> Result<&Member> {
        let wanted = self.project.agent(name)?;
        let index = self.project.agents.iter().position(|agent| agent.name == wanted.name);
        Ok(&self.members[index.unwrap_or_default()])
    }

    /// How many tasks run, and how many wait, over all its agents.
    pub fn workload(&self) -> (usize, usize) {
        let loads = self.members.iter().map(|member| member.agent.workload());
        loads.fold((0, 0), |(running, queued), load| (running + load.0, queued + load.1))
    }

    async fn build(project: Project, commons: &Arc<Commons>, earlier: Option<&Self>) -> Result<Self> {
        let (mut assembly, mut cores) = (Assembly::new(&project, Own::default(), commons), Vec::new());
        for definition in &project.agents {
            cores.push((
                assembly.agent(definition).await?,
                Records::within(&project, definition, commons).await?,
            ));
        }
        let crew = Arc::new(assembly.finish(Some(&cores[0].0)));
        crew.warn_of_unused(&project).await;
        let member = |(definition, (core, records)): (&hermes_config::Definition, _)| {
            let earlier = earlier
                .and_then(|lineup| lineup.members.iter().find(|old| old.agent.name() == definition.name));
            let agent = Agent::new(core, &crew, &project, definition, earlier.map(|old| &*old.agent));
            Member { agent: Arc::new(agent), records }
        };
        let members = project.agents.iter().zip(cores).map(member).collect();
        Ok(Self { project, members })
    }
}

impl Team {
    /// Two hubs on one database would each send its waiting commands, so it takes the posting to have one.
    /// In a cluster every node has a hub.
    pub async fn start(project: &Project, posted: Result<&Posted>) -> Result<Self> {
        let commons = Commons::open(project, None).await;
        let team = Self::assemble(project, commons.clone(), posted.map(drop)).await;
        if team.is_err() {
            commons.close().await;
        }
        team.map_err(|error| project.secrets.redact_error(error))
    }

    async fn assemble(project: &Project, commons: Arc<Commons>, posted: Result<()>) -> Result<Self> {
        commons.waiting_room.get_or_init(WaitingRoom::default);
        commons.plugins.start_bundled(None).await;
        cluster::join(project, &commons).await?;
        let (database, node) = (&commons.storage.database, commons.node.get());
        let hub = async {
            posted.or_else(|error| node.map(drop).ok_or(error))?;
            let hub = Hub::open(database.keys.clone(), Settings::of(project)).await?;
            match node {
                Some(node) => hub.join(Arc::new(Hubs(node.clone()))),
                None => hub.resume().await?,
            }
            Ok(commons.hub.get_or_init(|| hub).clone())
        };
        let hub = hub.await;
        let lineup = Lineup::build(project.clone(), &commons, None).await?;
        let current = Arc::new(Current(RwLock::new((Arc::new(lineup), None))));
        let upkeep = match database.cluster.as_ref().zip(node) {
            Some((cluster, node)) => Some(Upkeep::start(cluster, node, hub.as_ref().ok(), &current).await?),
            None => None,
        };
        Ok(Self { commons, hub, current, accepted: Arc::default(), started: Timestamp::now(), upkeep })
    }

    pub fn lineup(&self) -> Arc<Lineup> {
        self.current.lineup()
    }

    /// Which of its cluster's engines is down, if one is.
    pub fn outage(&self) -> Option<Error> {
        self.upkeep.as_ref()?.outage()
    }

    /// Runs `work` whenever this is the one node that should, and drops it when another is. It ends when that
    /// does, or the hub closes.
    pub async fn while_leading<F: Future<Output = ()>>(&self, work: impl Fn() -> F) {
        let Some((node, hub)) = self.commons.node.get().zip(self.commons.hub.get()) else {
            return work().await;
        };
        let mut changes = node.changes();
        loop {
            let chosen = async { while !node.leads() && changes.changed().await.is_ok() {} };
            if hub.closing().run_until_cancelled(chosen).await.is_none() {
                return;
            }
            let deposed = async { while node.leads() && changes.changed().await.is_ok() {} };
            tokio::select! {
                () = deposed => {}
                () = work() => return,
            }
        }
    }

    /// Takes no more calls from other nodes, and returns once those that it has are answered.
    pub async fn drain(&self) {
        if let Some(node) = self.commons.node.get() {
            node.drain().await;
        }
    }

    /// Why the latest edit was not taken.
    pub fn config_error(&self) -> Option<Error> {
        self.current.0.read().1.clone()
    }

    pub fn plugins(&self) -> &Plugins {
        &self.commons.plugins
    }

    /// Fails if another server has it, or if the stored devices could not be read.
    pub fn hub(&self) -> Result<&Hub> {
        self.hub.as_ref().map_err(Error::clone)
    }

    /// Where the questions wait of every task whose request brings no approver.
    pub fn waiting_room(&self) -> &WaitingRoom {
        self.commons.waiting_room.get_or_init(WaitingRoom::default)
    }

    pub fn tasks(&self) -> &dyn TaskStore {
        self.commons.storage.database.tasks()
    }

    /// Waits for the next edit, and applies it whole or not at all. `accept` may refuse it too.
    pub async fn follow(&self, edits: &mut Edits, accept: impl Fn(&Project) -> Result<()>) -> Result<()> {
        let (edited, earlier) = (edits.next().await, self.lineup());
        let built = async {
            let project = edited?;
            accept(&project)?;
            if project.main().config.cluster != earlier.project.main().config.cluster {
                return Err(project
                    .main()
                    .problem("/cluster", "`cluster` can't change while the server runs", "restart it")
                    .into());
            }
            Lineup::build(project, &self.commons, Some(&earlier)).await
        };
        let built = built.await.map_err(|error| earlier.project.secrets.redact_error(error));
        let mut current = self.current.0.write();
        current.1 = built.as_ref().err().cloned();
        current.0 = Arc::new(built?);
        self.commons.plugins.configure(&current.0.project);
        self.hub.iter().for_each(|hub| hub.configure(Settings::of(&current.0.project)));
        Ok(())
    }

    pub async fn close(&self) {
        let lineup = self.lineup();
        join_all(lineup.members.iter().map(|member| member.agent.end_sessions())).await;
        lineup.members[0].agent.close().await;
    }
}
