//! Where an agent's conversations, traces and cached replies are kept.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use hermes_agent::History;
use hermes_api::{KeyValue, Memory, Result, TaskStore};
use hermes_cluster::Cluster;
use hermes_config::{Backend, Definition, MemoryConfig, Project};
use hermes_plugins::Plugins;
use hermes_stores::{Buffer, Redis, RedisSettings, Sqlite};
use parking_lot::Mutex;

use crate::{cluster, providers};

const DATABASE: &str = "data/hermes.db";
/// What every [`hermes_agent::Cache::prefix`] starts with.
pub(crate) const CACHED_REPLIES: &str = "cache/";

pub(crate) struct Storage {
    pub database: Database,
    open: Mutex<Open>,
}

struct Open {
    files: HashMap<PathBuf, Sqlite>,
    /// By agent and `memory` block. So a buffer outlasts an edit that leaves its block alone.
    memories: Vec<(String, MemoryConfig, Weak<dyn Memory>)>,
}

pub(crate) fn is_lasting(agent: &Definition) -> bool {
    agent.config.memory.as_ref().is_none_or(|memory| memory.backend().is_some() || memory.plugin().is_some())
}

/// The built-in `vector` stands back for a memory plugin of that name.
pub(crate) async fn memory_plugin(plugins: &Plugins, agent: &Definition) -> Result<Option<String>> {
    let is_vector = agent.config.memory.as_ref().is_some_and(MemoryConfig::is_vector);
    providers::memory(plugins, agent).await.or_else(|error| if is_vector { Ok(None) } else { Err(error) })
}

impl Storage {
    pub fn new(project: &Project) -> Self {
        let database = Database::open(project);
        let files = HashMap::from([(project.path(DATABASE), database.file.clone())]);
        Self { database, open: Mutex::new(Open { files, memories: Vec::new() }) }
    }

    pub async fn memory(
        &self,
        project: &Project,
        agent: &Definition,
        plugins: &Plugins,
    ) -> Result<Arc<dyn Memory>> {
        if let Some(name) = memory_plugin(plugins, agent).await? {
            return Ok(Arc::new(plugins.memory(&name)));
        }
        let (mut open, config) = (self.open.lock(), agent.config.memory.clone().unwrap_or_default());
        open.memories.retain(|(.., memory)| memory.strong_count() > 0);
        let known = open.memories.iter().find(|(name, known, _)| *name == agent.name && *known == config);
        if let Some(memory) = known.and_then(|(.., memory)| memory.upgrade()) {
            return Ok(memory);
        }
        let memory = open.connect(project, agent, config.clone())?;
        open.memories.push((agent.name.clone(), config, Arc::downgrade(&memory)));
        Ok(memory)
    }

    pub async fn close(&self) {
        self.database.close().await;
        let files: Vec<_> = self.open.lock().files.values().cloned().collect();
        for file in files {
            file.close().await;
        }
    }
}

impl Open {
    fn connect(
        &mut self,
        project: &Project,
        agent: &Definition,
        memory: MemoryConfig,
    ) -> Result<Arc<dyn Memory>> {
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
}

/// A project's traces, its cache and all else but conversations: in its own file, or with its cluster.
pub struct Database {
    pub(crate) keys: Arc<dyn KeyValue>,
    pub(crate) tasks: Arc<dyn TaskStore>,
    pub(crate) cluster: Option<Cluster>,
    file: Sqlite,
}

impl Database {
    pub fn open(project: &Project) -> Self {
        let file = Sqlite::new(project.path(DATABASE));
        match cluster::settings(project).map(Cluster::new) {
            Some(it) => {
                Self { keys: Arc::new(it.clone()), tasks: Arc::new(it.clone()), cluster: Some(it), file }
            }
            None => Self { keys: Arc::new(file.clone()), tasks: Arc::new(file.clone()), cluster: None, file },
        }
    }

    pub fn tasks(&self) -> &dyn TaskStore {
        &*self.tasks
    }

    pub(crate) async fn check(&self) -> Result<String> {
        match &self.cluster {
            Some(cluster) => cluster.examine().await,
            None => self.file.check().await,
        }
    }

    pub async fn close(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.close().await;
        }
        self.file.close().await;
    }
}
