//! A task from its arrival to its end: what comes before and after the agent's answer.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use hermes_api::{
    CallContext, Entry, HookCall, HookPoint, Listener, Message, Opening, Result, Secrets, Step, Task,
    TaskStore, Turn,
};
use parking_lot::Mutex;

use crate::{Agent, Asker, Inspection, callbacks::Callbacks, hooks::Hooks, journal::Journal};

/// The time that all `on_error` hooks have together. The task's own may be what ran out.
const AFTERMATH: Duration = Duration::from_secs(30);

/// A task as it is handed to an agent.
pub struct Assignment<'a> {
    pub opening: Opening,
    /// Whether the caller chose the session. Tasks whose session nobody named share one cache.
    pub named_session: bool,
    /// Whether hooks are to hear that the session starts.
    pub starts_session: bool,
    pub skips_cache: bool,
    /// What the caller brings in place of a session. Its system messages follow the agent's instructions.
    pub history: Vec<Message>,
    pub store: Option<Arc<dyn TaskStore>>,
    /// A [`Step::Taken`] to begin with, and the entries of earlier attempts to go on from.
    pub taken: Option<(Step, Vec<Entry>)>,
    /// Is confirmed before the session is written to.
    pub turn: Option<&'a dyn Turn>,
    pub listener: Option<&'a dyn Listener>,
    pub asker: Asker,
    pub secrets: &'a Secrets,
    pub cx: CallContext,
}

/// One task in flight. Nothing else is shared between its steps.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub opening: &'a Opening,
    pub named_session: bool,
    pub skips_cache: bool,
    pub history: &'a [Message],
    pub turn: Option<&'a dyn Turn>,
    pub journal: &'a Journal<'a>,
    pub deputy: &'a Deputy,
    pub asker: &'a Asker,
    pub cx: &'a CallContext,
}

/// The agent that the task was last handed on to.
#[derive(Default)]
pub(crate) struct Deputy(Mutex<Option<Arc<Agent>>>);

impl Deputy {
    pub fn get(&self) -> Option<Arc<Agent>> {
        self.0.lock().clone()
    }

    pub fn set(&self, agent: &Arc<Agent>) {
        *self.0.lock() = Some(agent.clone());
    }
}

impl Assignment<'_> {
    fn journal(&self) -> Journal<'_> {
        Journal::new(&self.opening, self.store.clone(), self.listener, self.secrets)
    }

    fn run<'a>(&'a self, journal: &'a Journal<'a>, deputy: &'a Deputy) -> Run<'a> {
        let Self { opening, history, asker, cx, .. } = self;
        Run {
            opening,
            named_session: self.named_session,
            skips_cache: self.skips_cache,
            history,
            turn: self.turn,
            journal,
            deputy,
            asker,
            cx,
        }
    }

    /// The opening with `input`, if hooks made that something else.
    fn amended(&self, input: Cow<'_, str>) -> Option<Opening> {
        match input {
            Cow::Borrowed(_) => None,
            Cow::Owned(input) => Some(Opening { input, ..self.opening.clone() }),
        }
    }
}

impl Agent {
    /// Boxed, so that a task that only waits takes little memory, and so that the loop is compiled here, once.
    pub fn run<'a>(&'a self, task: Assignment<'a>) -> BoxFuture<'a, Task> {
        self.see_through(task).boxed()
    }

    async fn see_through(&self, mut task: Assignment<'_>) -> Task {
        let mut callbacks = Callbacks::open(&mut task.cx);
        let (mut history, taken) = (std::mem::take(&mut task.history), task.taken.take());
        let (extensions, deputy, mut journal) =
            (self.extensions.current(), Deputy::default(), task.journal());
        if let Some((taken, earlier)) = taken {
            journal.take_up(earlier, taken);
        }
        let hooks = Hooks(&extensions);
        journal.withholds_text = hooks.any(HookPoint::OnResponse);

        let (mut input, run) = (Cow::from(&task.opening.input), task.run(&journal, &deputy));
        let admitting = run.cx.bound(async {
            if task.starts_session {
                hooks.tell(HookCall::OnSessionStart, run).await;
            }
            hooks.on_message(&mut input, run).await?;
            hooks.on_history(&mut history, run).await;
            Ok(())
        });
        let admitted = callbacks.during(self, run, admitting).await;
        let amended = task.amended(input);
        journal
            .publish(amended.as_ref(), extensions.iter().filter_map(|extension| extension.observer.clone()));

        let run = Run {
            opening: amended.as_ref().unwrap_or(&task.opening),
            history: &history,
            ..task.run(&journal, &deputy)
        };
        let answering = run.cx.bound(async {
            admitted?;
            self.answer(run).await?.screened(&hooks, run).await
        });
        let outcome = match journal.saving_during(callbacks.during(self, run, answering)).await {
            // Past this point neither a cancel nor the time limit may leave a reply half stored.
            Ok(answer) => callbacks.during(self, run, answer.commit(run)).await,
            Err(error) => Err(error),
        };
        if let Err(error) = &outcome {
            let run = Run { cx: &task.cx.afresh(AFTERMATH), ..run };
            let _ = callbacks.during(self, run, run.cx.bound(hooks.on_error(error, run).map(Ok))).await;
        }
        journal.close(outcome).await
    }

    /// Routes the task and builds its first prompt. Runs no tool and stores nothing.
    pub async fn inspect(&self, mut task: Assignment<'_>) -> Result<Inspection> {
        // Nobody serves callbacks, since one might run a tool.
        drop(Callbacks::open(&mut task.cx));
        let (journal, deputy, mut input) =
            (task.journal(), Deputy::default(), Cow::from(&task.opening.input));
        let run = task.run(&journal, &deputy);
        let inspecting = async {
            Hooks(&self.extensions.current()).on_message(&mut input, run).await?;
            self.foresee(Run { opening: task.amended(input).as_ref().unwrap_or(&task.opening), ..run }).await
        };
        task.cx.bound(inspecting).await
    }

    pub fn has_session_hooks(&self) -> bool {
        let extensions = self.extensions.current();
        [HookPoint::OnSessionStart, HookPoint::OnSessionEnd].iter().any(|&at| Hooks(&extensions).any(at))
    }

    /// Tells the hooks that the assignment's session is over.
    pub async fn end_session(&self, mut task: Assignment<'_>) {
        let mut callbacks = Callbacks::open(&mut task.cx);
        let (extensions, journal, deputy) = (self.extensions.current(), task.journal(), Deputy::default());
        let run = task.run(&journal, &deputy);
        let hooks = Hooks(&extensions);
        let telling = hooks.tell(HookCall::OnSessionEnd, run).map(Ok);
        let _ = callbacks.during(self, run, run.cx.bound(telling)).await;
    }

    /// Lets `work` call back into the agent through its context, outside any task.
    pub async fn attend<T, Work: Future<Output = Result<T>>>(
        &self,
        mut task: Assignment<'_>,
        work: impl FnOnce(CallContext) -> Work,
    ) -> Result<T> {
        let mut callbacks = Callbacks::open(&mut task.cx);
        let (journal, deputy) = (task.journal(), Deputy::default());
        callbacks.during(self, task.run(&journal, &deputy), task.cx.bound(work(task.cx.clone()))).await
    }
}
