use std::{path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use hermes_agent::{Assignment, Inspection};
use hermes_api::{Error, Result, Secrets, Task};
use hermes_config::{Lookup, Project};
use hermes_dispatch::{Gate, Lanes};
use jiff::Timestamp;

use crate::{
    Own, Request, Session,
    assembly::{Assembly, Parts},
    plugins::Status,
    providers,
    request::assignment,
    session_lock::SessionLocks,
    sessions::{Ended, OpenSessions},
    storage,
};

/// How long all the `on_session_end` hooks may keep an agent from closing.
const LAST_HOOKS: Duration = Duration::from_secs(30);

/// An agent that is ready for tasks. Any number may be given to it at once.
pub struct Agent {
    core: Arc<hermes_agent::Agent>,
    parts: Parts,
    gate: Gate,
    lanes: Lanes,
    /// None if no other process can see this agent's sessions.
    locks: Option<SessionLocks>,
    open_sessions: OpenSessions,
    continues_default: bool,
    secrets: Secrets,
}

impl Agent {
    pub async fn load(config: impl AsRef<Path>) -> Result<Self> {
        let project = Project::load(&Lookup::from_process(Some(config.as_ref().into()), None))?;
        Self::start(&project, None).await
    }

    /// Starts the project's main agent, or the one in `agents/` that is called `name`.
    pub async fn start(project: &Project, name: Option<&str>) -> Result<Self> {
        Self::start_with(project, name, Own::default()).await
    }

    /// As [`Agent::start`], with tools and handlers that run in this process.
    pub async fn start_with(project: &Project, name: Option<&str>, own: Own) -> Result<Self> {
        let definition = project.agent(name)?;
        let mut assembly = Assembly::new(project, own, None).await;
        let core = assembly.main(definition).await;
        let parts = assembly.parts;
        if core.is_ok() {
            providers::unused(&parts.plugins, project)
                .await
                .iter()
                .for_each(|notice| tracing::warn!("{notice}"));
        }
        let config = &definition.config;
        match core {
            Ok(core) => Ok(Self {
                core,
                parts,
                gate: Gate::new(config.task.concurrency, config.task.queue),
                lanes: Lanes::default(),
                locks: storage::is_lasting(definition).then(|| SessionLocks::new(project, &definition.name)),
                open_sessions: OpenSessions::default(),
                continues_default: config.memory.is_some(),
                secrets: project.secrets.clone(),
            }),
            Err(error) => {
                parts.close().await;
                Err(project.secrets.redact_error(error))
            }
        }
    }

    pub fn name(&self) -> &str {
        &self.core.name
    }

    /// Runs one task. An error means that it never began; a task that fails comes back with its error.
    pub async fn run<'a>(&self, request: impl Into<Request<'a>>) -> Result<Task> {
        let request = request.into();
        request.check()?;
        let ticket = self.gate.admit()?;
        let named_session = matches!(request.session, Session::Named(_) | Session::Latest);
        let session = self.session_name(&request.session).await?;
        // A task takes its place in its session first, so that waiting there keeps no other task from running.
        let place = async {
            let turn = if named_session { Some(self.lanes.turn(&session).await) } else { None };
            let lock = match self.locks.as_ref().filter(|_| named_session) {
                Some(locks) => locks.acquire(&session).await.ok(),
                None => None,
            };
            Ok((ticket.start().await?, lock, turn))
        };
        let _place =
            request.cancel.run_until_cancelled(place).await.unwrap_or_else(|| Err(Error::cancelled()))?;

        let hooked =
            self.core.has_session_hooks().then(|| self.open_sessions.enter(&session, &request.metadata));
        let (starts_session, crowded_out) = hooked.unwrap_or_default();
        self.tell_ended(crowded_out).await;
        let task = Assignment {
            named_session,
            starts_session,
            store: Some(Arc::new(self.parts.storage.database.clone())),
            ..assignment(&self.core, request, Some(session), &self.secrets)
        };
        Ok(self.core.run(task).await)
    }

    /// Says what [`Agent::run`] would do. It runs no tool and stores nothing, but the router may ask the model,
    /// and plugins shape the message and the prompt as they would.
    pub async fn inspect<'a>(&self, request: impl Into<Request<'a>>) -> Result<Inspection> {
        let request = request.into();
        request.check()?;
        let session = self.session_name(&request.session).await?;
        self.core.inspect(assignment(&self.core, request, Some(session), &self.secrets)).await
    }

    /// How each plugin is doing now.
    pub fn plugins(&self) -> Vec<Status> {
        self.parts.plugins.statuses()
    }

    /// Tells hooks that the session is over, if they heard it start. Its history stays.
    pub async fn end_session(&self, session: &str) {
        self.tell_ended(self.open_sessions.leave(session)).await;
    }

    /// The name that `session` stands for now.
    pub async fn session_name(&self, session: &Session) -> Result<String> {
        let existing = match session {
            Session::Named(name) => Some(name.clone()),
            Session::Configured if self.continues_default => Some("default".into()),
            Session::Latest => {
                self.core.history.memory.sessions(self.name(), 1).await?.pop().map(|latest| latest.id)
            }
            Session::Configured | Session::New => None,
        };
        Ok(existing
            .unwrap_or_else(|| format!("{}-{:08x}", Timestamp::now().strftime("%Y%m%d"), fastrand::u32(..))))
    }

    /// Ends its sessions, stops its processes and closes its files. Dropping it stops them too, without waiting.
    pub async fn close(&self) {
        let ending = stream::iter(self.open_sessions.leave_all())
            .for_each_concurrent(16, |ended| self.tell_ended(Some(ended)));
        let _ = tokio::time::timeout(LAST_HOOKS, ending).await;
        self.parts.close().await;
    }

    async fn tell_ended(&self, ended: Option<Ended>) {
        if let Some((session, metadata)) = ended {
            let request = Request { metadata, ..Request::new("") };
            // Boxed, because every task's future would otherwise have room for it.
            Box::pin(self.core.end_session(assignment(&self.core, request, Some(session), &self.secrets)))
                .await;
        }
    }
}
