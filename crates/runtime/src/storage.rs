//! Where an agent's conversations, traces and cached replies are kept.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use hermes_agent::{Cache, History};
use hermes_api::{KeyValue, Memory, Result, SessionKey, TaskStore};
use hermes_config::{Backend, Definition, Project};
use hermes_plugins::Plugins;
use hermes_stores::{Buffer, Redis, RedisSettings, Sqlite};

use crate::providers;

const DATABASE: &str = "data/hermes.db";

pub(crate) struct Storage {
    /// Holds traces and the cache, whatever the memory is.
    pub database: Sqlite,
    files: HashMap<PathBuf, Sqlite>,
}

pub(crate) fn is_lasting(agent: &Definition) -> bool {
    agent.config.memory.as_ref().is_none_or(|memory| memory.backend().is_some() || memory.plugin().is_some())
}

impl Storage {
    pub fn new(project: &Project) -> Self {
        let database = Sqlite::new(project.path(DATABASE));
        Self { files: HashMap::from([(project.path(DATABASE), database.clone())]), database }
    }

    pub async fn memory(
        &mut self,
        project: &Project,
        agent: &Definition,
        plugins: &Plugins,
    ) -> Result<Arc<dyn Memory>> {
        match providers::memory(plugins, agent).await? {
            Some(name) => Ok(Arc::new(plugins.memory(&name))),
            None => self.built_in(project, agent),
        }
    }

    fn built_in(&mut self, project: &Project, agent: &Definition) -> Result<Arc<dyn Memory>> {
        let memory = agent.config.memory.clone().unwrap_or_default();
        Ok(match memory.backend() {
            None => Arc::new(Buffer::new(memory.window() + History::LONG_TURN, memory.summary().is_some())),
            Some(Backend::Sqlite) => {
                let file = self.files.entry(project.path(memory.path.as_deref().unwrap_or(DATABASE)));
                Arc::new(file.or_insert_with_key(|path| Sqlite::new(path.clone())).clone())
            }
            Some(Backend::Redis) => {
                let hermes_config::Storage { url, host, port, db, username, password, prefix, ttl, .. } =
                    memory.storage.unwrap_or_default();
                let ttl = ttl.or(memory.ttl).map(Into::into);
                let redis =
                    Redis::new(RedisSettings { url, host, port, db, username, password, prefix, ttl });
                Arc::new(redis.map_err(|error| agent.blame("/memory/storage", error))?)
            }
        })
    }

    pub async fn close(&self) {
        for file in self.files.values() {
            file.close().await;
        }
    }
}

/// A project's own database.
pub struct Database(pub(crate) Sqlite);

impl Database {
    pub fn open(project: &Project) -> Self {
        Self(Sqlite::new(project.path(DATABASE)))
    }

    pub fn tasks(&self) -> &dyn TaskStore {
        &self.0
    }

    pub async fn close(&self) {
        self.0.close().await;
    }
}

/// The conversations that an agent has stored, opened without starting the agent.
pub struct Records {
    pub agent: String,
    pub memory: Arc<dyn Memory>,
    /// False for a buffer, which no other process can see.
    pub is_lasting: bool,
    /// This agent and those that it hands tasks to, which keep their own copies of those turns.
    team: Vec<(String, Arc<dyn Memory>)>,
    storage: Storage,
    plugins: Plugins,
}

impl Records {
    /// It starts the plugins, since one of them may be the store.
    pub async fn open(project: &Project, name: Option<&str>) -> Result<Self> {
        let (agent, mut storage, mut team) = (project.agent(name)?, Storage::new(project), Vec::new());
        let plugins = Plugins::start(project, Arc::new(storage.database.clone()), None).await;
        for member in project.team(agent) {
            team.push((member.name.clone(), storage.memory(project, member, &plugins).await?));
        }
        let memory = team[0].1.clone();
        Ok(Self { agent: agent.name.clone(), memory, is_lasting: is_lasting(agent), team, storage, plugins })
    }

    pub fn key(&self, session: &str) -> SessionKey {
        SessionKey { agent: self.agent.clone(), session: session.to_owned() }
    }

    /// Deletes a session with all that quotes it. Returns whether it existed.
    pub async fn delete(&self, session: &str) -> Result<bool> {
        let (database, mut existed) = (&self.storage.database, false);
        for (agent, memory) in &self.team {
            let key = SessionKey { agent: agent.clone(), session: session.to_owned() };
            database.delete_session(&key).await?;
            database.delete_prefix(&Cache::prefix(agent, Some(session))).await?;
            if memory.delete(&key).await? {
                database.delete_prefix(&Cache::prefix(agent, None)).await?;
                existed = true;
            }
        }
        Ok(existed)
    }

    pub async fn close(&self) {
        self.plugins.stop().await;
        self.storage.close().await;
    }
}
