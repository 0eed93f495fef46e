use std::{path::Path, sync::Arc};

use hermes_agent::{Inspection, Journal, Run};
use hermes_api::{CallContext, Error, Opening, Result, Secrets, Task, TaskStore};
use hermes_config::{Lookup, Project};
use hermes_dispatch::{Gate, Lanes};
use jiff::Timestamp;

use crate::{
    Request, Session,
    assembly::{Assembly, Parts},
    session_lock::SessionLocks,
    storage,
};

/// An agent that is ready for tasks. Any number may be given to it at once.
pub struct Agent {
    core: Arc<hermes_agent::Agent>,
    parts: Parts,
    gate: Gate,
    lanes: Lanes,
    /// None if no other process can see this agent's sessions.
    locks: Option<SessionLocks>,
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
        let definition = project.agent(name)?;
        let mut assembly = Assembly::new(project);
        let core = assembly.agent(definition).await;
        let parts = assembly.parts;
        let config = &definition.config;
        match core {
            Ok(core) => Ok(Self {
                core,
                parts,
                gate: Gate::new(config.task.concurrency, config.task.queue),
                lanes: Lanes::default(),
                locks: storage::is_lasting(definition).then(|| SessionLocks::new(project, &definition.name)),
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
    pub async fn run(&self, request: Request<'_>) -> Result<Task> {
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

        let listener = request.listener;
        let (opening, cx) = self.begin(request, session);
        let store: Arc<dyn TaskStore> = Arc::new(self.parts.storage.database.clone());
        let journal = Journal::new(&opening, Some(store), listener, &self.secrets);
        Ok(self.core.run(Run { opening: &opening, named_session, journal, cx: &cx }).await)
    }

    /// Says what [`Agent::run`] would do. It runs no tool and stores nothing, but the router may ask the model.
    pub async fn inspect(&self, request: Request<'_>) -> Result<Inspection> {
        request.check()?;
        let session = self.session_name(&request.session).await?;
        let listener = request.listener;
        let (opening, cx) = self.begin(request, session);
        let journal = Journal::new(&opening, None, listener, &self.secrets);
        cx.bound(self.core.inspect(&Run { opening: &opening, named_session: false, journal, cx: &cx })).await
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

    /// Stops the agent's processes and closes its files. Dropping it does so too, without waiting.
    pub async fn close(&self) {
        self.parts.close().await;
    }

    /// Gives the task its id, and starts its clock.
    fn begin(&self, request: Request<'_>, session: String) -> (Opening, CallContext) {
        let Request { input, metadata, params, cancel, .. } = request;
        let (id, agent) = (format!("{:016x}", fastrand::u64(..)), self.name().to_owned());
        let cx = CallContext { cancel, ..CallContext::new(&*id, self.core.timeout) };
        (
            Opening { id, agent, session: Some(session), input, metadata, params, created: Timestamp::now() },
            cx,
        )
    }
}
