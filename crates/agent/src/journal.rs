//! Writes down what a task does, and tells the listener, the log and the store.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{
    CallContext, Entry, Error, Event, Listener, Model, ModelReply, ModelRequest, Opening, Progress,
    ReplySink, Result, Secrets, Step, Task, TaskStore,
};
use tokio::time::Instant;

/// A quick task is stored once, at its end. A slower one is stored this often, so that a crash leaves its trace.
const SAVE_EVERY: Duration = Duration::from_millis(100);

pub struct Journal<'a> {
    opening: Opening,
    began: Instant,
    entries: Mutex<Vec<Entry>>,
    /// How many entries the store has; none once it has failed.
    saved: tokio::sync::Mutex<Option<usize>>,
    store: Option<Arc<dyn TaskStore>>,
    listener: Option<&'a dyn Listener>,
    secrets: &'a Secrets,
}

/// Why the model is asked, and how much of the prompt the journal has already.
pub(crate) struct Asking {
    pub purpose: &'static str,
    pub repeats: usize,
    /// Whether the text is the reply that the user waits for.
    pub aloud: bool,
}

impl Asking {
    pub fn aside(purpose: &'static str) -> Self {
        Self { purpose, repeats: 0, aloud: false }
    }
}

impl<'a> Journal<'a> {
    pub fn new(
        opening: &Opening,
        store: Option<Arc<dyn TaskStore>>,
        listener: Option<&'a dyn Listener>,
        secrets: &'a Secrets,
    ) -> Self {
        let (opening, saved) = (secrets.redact_all(opening.clone()), tokio::sync::Mutex::new(Some(0)));
        Self { opening, began: Instant::now(), entries: Mutex::default(), saved, store, listener, secrets }
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.secrets
    }

    pub(crate) async fn record(&self, step: Step) {
        let entry = self.entry(step);
        // It is in the journal before anyone is waited for, so a cancel can't lose it.
        self.entries().push(entry.clone());
        self.tell(Event::Step(&entry)).await;
        log(&self.opening.agent, &entry.step);
    }

    pub(crate) async fn setback(&self, during: &str, error: Error) {
        self.record(Step::Setback { during: during.into(), error }).await;
    }

    pub(crate) async fn tell(&self, event: Event<'_>) {
        if let Some(listener) = self.listener {
            listener.on_event(event).await;
        }
    }

    /// Asks `model`, and records the prompt, each failed attempt and the reply.
    pub(crate) async fn ask(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
        Asking { purpose, repeats, aloud }: Asking,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        let (messages, tools) =
            (request.messages[repeats..].to_vec(), request.tools.iter().map(|t| t.name.clone()));
        self.record(Step::Prompt { purpose: purpose.into(), repeats, messages, tools: tools.collect() })
            .await;
        let (began, sink) = (Instant::now(), Sink { journal: self, aloud, shown: AtomicBool::new(false) });
        let reply = model.complete(request, &sink, cx).await?;
        self.record(Step::Reply { duration_ms: milliseconds(began), reply: reply.clone() }).await;
        Ok(reply)
    }

    /// Hands the store what it lacks. A trace that can't be stored is no reason to fail the task.
    pub(crate) async fn save(&self) {
        let mut saved = self.saved.lock().await;
        let Some((store, from)) = self.store.as_ref().zip(*saved) else { return };
        let entries = self.entries()[from..].to_vec();
        if !entries.is_empty() {
            let outcome = store.append(&self.opening, from, &entries).await;
            let warn = |error: &Error| {
                tracing::warn!(agent = self.opening.agent, "the trace is not stored: {error}")
            };
            *saved = outcome.inspect_err(warn).ok().map(|()| from + entries.len());
        }
    }

    pub(crate) async fn saving_during<T>(&self, work: impl Future<Output = T>) -> T {
        let keep_saving = async {
            loop {
                tokio::time::sleep(SAVE_EVERY).await;
                self.save().await;
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = keep_saving => never,
        }
    }

    /// Ends the journal. The listener hears of the end only once it is stored.
    pub async fn close(self, outcome: Result<String>) -> Task {
        let last =
            self.entry(outcome.map_or_else(|error| Step::Failed { error }, |output| Step::Done { output }));
        self.entries().push(last.clone());
        self.save().await;
        self.tell(Event::Step(&last)).await;
        Task::replay(self.opening, self.entries.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn entry(&self, step: Step) -> Entry {
        Entry { at_ms: milliseconds(self.began), step: self.secrets.redact_all(step) }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn milliseconds(since: Instant) -> u64 {
    since.elapsed().as_millis() as u64
}

fn log(agent: &str, step: &Step) {
    use serde_json::json;
    use tracing::{debug, warn};
    match step {
        Step::Cached { task } => debug!(agent, "cache: the reply of task {task} is used again"),
        Step::Route(route) => {
            debug!(agent = route.agent, "route: handler {}, because {}", route.handler, route.reason)
        }
        Step::Prompt { purpose, messages, tools, .. } => {
            debug!(agent, "prompt ({purpose}): {} tools: {}", json!(messages), json!(tools));
        }
        Step::Reply { duration_ms, reply } => {
            debug!(agent, "reply from {} in {duration_ms} ms: {}", reply.model, json!(reply.message.content));
            if reply.truncated {
                warn!(agent, "the reply stopped at the model's output limit; raise `model.max_tokens`");
            }
        }
        Step::Setback { during, error } => warn!(agent, "{during}: {}", error.message),
        Step::ToolCall(call) => debug!(agent, "tool call: {} {}", call.name, json!(call.arguments)),
        Step::ToolResult { name, content, duration_ms, .. } => {
            debug!(agent, "tool result: {name} in {duration_ms} ms: {}", json!(content));
        }
        Step::Done { .. } | Step::Failed { .. } => {}
    }
}

struct Sink<'a> {
    journal: &'a Journal<'a>,
    aloud: bool,
    shown: AtomicBool,
}

#[async_trait]
impl ReplySink for Sink<'_> {
    async fn text(&self, text: &str) {
        if let Some(listener) = self.journal.listener.filter(|_| self.aloud && !text.is_empty()) {
            self.shown.store(listener.shows_text(), Ordering::Relaxed);
            listener.on_event(Event::Text(text)).await;
        }
    }

    fn shown(&self) -> bool {
        self.shown.load(Ordering::Relaxed)
    }

    async fn progress(&self, progress: Progress) {
        self.journal.tell(Event::Progress(&progress)).await;
    }

    fn attempt_failed(&self, model: &str, error: &Error) {
        let entry =
            self.journal.entry(Step::Setback { during: format!("asking {model}"), error: error.clone() });
        log(&self.journal.opening.agent, &entry.step);
        self.journal.entries().push(entry);
    }
}
