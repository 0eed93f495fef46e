//! An agent's stored conversations, for those who read or delete them outside a task.

use std::sync::Arc;

use hermes_agent::Cache;
use hermes_api::{Memory, Message, Result, SessionKey};
use hermes_builtin_recall::Speakers;
use hermes_config::{Definition, Project};

use crate::{builtins::recall, commons::Commons, storage::is_lasting};

pub struct Records {
    pub agent: String,
    pub memory: Arc<dyn Memory>,
    /// False for a buffer, which no other process can see.
    pub is_lasting: bool,
    /// This agent and those that it hands tasks to, which keep their own copies of those turns.
    team: Vec<(String, Arc<dyn Memory>)>,
    pub(crate) commons: Arc<Commons>,
    remains: recall::Remains,
}

impl Records {
    /// It starts the plugins, since one of them may be the store.
    pub async fn open(project: &Project, name: Option<&str>) -> Result<Self> {
        Self::within(project, project.agent(name)?, &Commons::open(project, None).await).await
    }

    pub(crate) async fn within(
        project: &Project,
        agent: &Definition,
        commons: &Arc<Commons>,
    ) -> Result<Self> {
        let mut team = Vec::new();
        for member in project.team(agent) {
            team.push((
                member.name.clone(),
                commons.storage.memory(project, member, &commons.plugins).await?,
            ));
        }
        let memory = match recall::vector_memory(project, agent, commons).await? {
            Some(vectors) => Arc::new(vectors),
            None => team[0].1.clone(),
        };
        let (commons, remains) = (commons.clone(), recall::Remains::new(project, commons));
        Ok(Self { agent: agent.name.clone(), memory, is_lasting: is_lasting(agent), team, commons, remains })
    }

    pub fn key(&self, session: &str) -> SessionKey {
        SessionKey { agent: self.agent.clone(), session: session.to_owned() }
    }

    /// Fails unless its memory can be read. It costs little enough to be asked all the time.
    pub async fn probe(&self) -> Result<()> {
        self.memory.tail(&self.key("readiness"), 0).await.map(drop)
    }

    /// Adds a turn that no task has made. Only `user` will find it by `recall`.
    pub async fn append(&self, session: &str, turn: &[Message], user: Option<&str>) -> Result<()> {
        let key = self.key(session);
        if let Some(user) = user {
            Speakers(self.commons.storage.database.keys.clone()).mark(&key, turn, user).await?;
        }
        self.memory.append(&key, None, turn).await
    }

    /// Deletes a session with all that quotes it. Returns whether it existed.
    pub async fn delete(&self, session: &str) -> Result<bool> {
        let (database, mut existed) = (&self.commons.storage.database, false);
        for (agent, memory) in &self.team {
            let key = SessionKey { agent: agent.clone(), session: session.to_owned() };
            database.tasks.delete_session(&key).await?;
            database.keys.delete_prefix(&Cache::prefix(agent, Some(session))).await?;
            if memory.delete(&key).await? {
                database.keys.delete_prefix(&Cache::prefix(agent, None)).await?;
                existed = true;
            }
            self.remains.delete(&key).await?;
        }
        Ok(existed)
    }

    pub async fn close(&self) {
        self.commons.close().await;
    }
}
