//! Writes down what a task does, and tells the listener, the log and the store.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{
    CallContext, Entry, Error, Event, Listener, Message, Model, ModelReply, ModelRequest, Observer, Opening,
    Progress, ReplySink, Result, Role, Secrets, Step, Task, TaskStore,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::past::Past;

/// A quick task is stored once, at its end. A slower one is stored this often, so that a crash leaves its trace.
const SAVE_EVERY: Duration = Duration::from_millis(100);

pub(crate) const WITHHELD: &str = "[withheld until hooks have seen it]";

pub(crate) struct Journal<'a> {
    opening: Opening,
    began: Instant,
    entries: Mutex<Vec<Entry>>,
    pub past: Past,
    /// How many of the entries are earlier attempts', and when this attempt began.
    inherited: (usize, u64),
    /// Whether the model's text must reach nobody before hooks have seen it.
    pub withholds_text: bool,
    had_effects: AtomicBool,
    observers: Vec<Arc<dyn Observer>>,
    /// How many entries the store has; none before the task is published, and once the store has failed.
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
        Self {
            opening: secrets.redact_all(opening.clone()),
            began: Instant::now(),
            entries: Mutex::default(),
            past: Past::default(),
            inherited: (0, 0),
            withholds_text: false,
            had_effects: AtomicBool::new(false),
            observers: Vec::new(),
            saved: tokio::sync::Mutex::default(),
            store,
            listener,
            secrets,
        }
    }

    /// Goes on from the entries of earlier attempts, if there are any.
    pub fn take_up(&mut self, earlier: Vec<Entry>, taken: Step) {
        let unknown = Past::unknown_results(&earlier);
        self.inherited = (earlier.len(), earlier.last().map_or(0, |entry| entry.at_ms));
        *self.entries.lock() = earlier;
        std::iter::once(taken).chain(unknown).for_each(|step| self.record_quietly(step));
        if self.inherited.0 > 0 {
            let past = Past::of(&self.entries.lock());
            self.past = past;
            self.had_effects.store(true, Ordering::Relaxed);
        }
    }

    /// Lets the store and the observers have the task. Until now, a hook could take a secret out of its input.
    pub fn publish(&mut self, amended: Option<&Opening>, observers: impl Iterator<Item = Arc<dyn Observer>>) {
        if let Some(opening) = amended {
            self.opening = self.secrets.redact_all(opening.clone());
        }
        (self.observers, *self.saved.get_mut()) = (observers.collect(), Some(self.inherited.0));
        self.observers.iter().for_each(|observer| observer.began(&self.opening));
        self.entries.lock().iter().for_each(|entry| self.show_observers(Event::Step(entry)));
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    /// After a crash, the trace must show what may have happened.
    pub async fn before_effects(&self) {
        self.had_effects.store(true, Ordering::Relaxed);
        self.save().await;
    }

    /// A background task goes on from its journal, which must therefore have each call and each result.
    pub async fn checkpoint(&self) {
        if self.opening.background {
            self.save().await;
        }
    }

    /// Whether a tool that isn't read-only was run.
    pub fn had_effects(&self) -> bool {
        self.had_effects.load(Ordering::Relaxed)
    }

    pub fn secrets(&self) -> &Secrets {
        self.secrets
    }

    pub async fn record(&self, step: Step) {
        if self.listener.is_none() {
            return self.record_quietly(step);
        }
        let entry = self.entry(step);
        // It is in the journal before anyone is waited for, so a cancel can't lose it.
        self.entries.lock().push(entry.clone());
        self.tell(Event::Step(&entry)).await;
        log(&self.opening.agent, &entry.step);
    }

    /// For where nothing can be waited for. The listener doesn't hear of it.
    pub fn record_quietly(&self, step: Step) {
        let entry = self.entry(step);
        log(&self.opening.agent, &entry.step);
        self.show_observers(Event::Step(&entry));
        self.entries.lock().push(entry);
    }

    pub async fn setback(&self, during: &str, error: Error) {
        self.record(Step::Setback { during: during.into(), error }).await;
    }

    pub async fn tell(&self, event: Event<'_>) {
        self.show_observers(event);
        if let Some(listener) = self.listener {
            listener.on_event(event).await;
        }
    }

    fn show_observers(&self, event: Event<'_>) {
        self.observers.iter().for_each(|observer| observer.observe(&self.opening, event));
    }

    /// Asks `model`, and records the prompt, each failed attempt and the reply.
    pub async fn ask(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
        Asking { purpose, repeats, aloud }: Asking,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        let (mut messages, tools) =
            (request.messages[repeats..].to_vec(), request.tools.iter().map(|t| t.name.clone()));
        let (withheld, aloud) = (aloud && self.withholds_text, aloud && !self.withholds_text);
        let withhold = |message: &mut Message| {
            if withheld && message.role == Role::Assistant && !message.content.is_empty() {
                (message.content, message.provider_state) = (WITHHELD.into(), None);
            }
        };
        // What the model said beside its tool calls comes back in the next prompt.
        messages.iter_mut().filter(|message| !message.tool_calls.is_empty()).for_each(withhold);
        self.record(Step::Prompt { purpose: purpose.into(), repeats, messages, tools: tools.collect() })
            .await;
        let (began, sink) = (
            Instant::now(),
            Sink { journal: self, aloud, shown: AtomicBool::new(false), pending: Mutex::default() },
        );
        let reply = model.complete(request, &sink, cx).await?;
        let rest = std::mem::take(&mut *sink.pending.lock());
        sink.show(&rest).await;
        let mut recorded = reply.clone();
        withhold(&mut recorded.message);
        self.record(Step::Reply { duration_ms: milliseconds(began), reply: recorded }).await;
        Ok(reply)
    }

    /// Hands the store what it lacks. A trace that can't be stored is no reason to fail the task.
    pub async fn save(&self) {
        let mut saved = self.saved.lock().await;
        let Some((store, from)) = self.store.as_ref().zip(*saved) else { return };
        let entries = self.entries.lock()[from..].to_vec();
        if !entries.is_empty() {
            let outcome = store.append(&self.opening, from, &entries).await;
            let warn = |error: &Error| {
                tracing::warn!(agent = self.opening.agent, "the trace is not stored: {error}")
            };
            *saved = outcome.inspect_err(warn).ok().map(|()| from + entries.len());
        }
    }

    pub async fn saving_during<T>(&self, work: impl Future<Output = T>) -> T {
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
        self.entries.lock().push(last.clone());
        self.save().await;
        self.tell(Event::Step(&last)).await;
        Task::replay(self.opening, self.entries.into_inner())
    }

    fn entry(&self, step: Step) -> Entry {
        Entry { at_ms: self.inherited.1 + milliseconds(self.began), step: self.secrets.redact_all(step) }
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
        Step::Approval { name, reason, .. } => {
            debug!(agent, "approval: {name}: {}", reason.as_deref().unwrap_or("allowed"));
        }
        Step::ToolResult { name, content, duration_ms, .. } => {
            debug!(agent, "tool result: {name} in {duration_ms} ms: {}", json!(content));
        }
        Step::Hook { plugin, hook, blocked, .. } => {
            let did = if blocked.is_some() { "blocked" } else { "changed" };
            debug!(agent, "hook: {plugin}.{} {did} it", hook.as_str());
        }
        Step::Taken { .. } | Step::Voice(_) | Step::Done { .. } | Step::Failed { .. } => {}
    }
}

struct Sink<'a> {
    journal: &'a Journal<'a>,
    aloud: bool,
    shown: AtomicBool,
    /// Text that may be the start of a secret.
    pending: Mutex<String>,
}

impl Sink<'_> {
    async fn show(&self, text: &str) {
        if !text.is_empty() {
            self.shown.store(self.journal.listener.is_some_and(Listener::shows_text), Ordering::Relaxed);
            self.journal.tell(Event::Text(text)).await;
        }
    }
}

#[async_trait]
impl ReplySink for Sink<'_> {
    async fn text(&self, text: &str) {
        if self.aloud {
            let released = {
                let mut pending = self.pending.lock();
                pending.push_str(text);
                self.journal.secrets.release(&mut pending)
            };
            self.show(&released).await;
        }
    }

    fn shown(&self) -> bool {
        self.shown.load(Ordering::Relaxed)
    }

    async fn progress(&self, progress: Progress) {
        self.journal.tell(Event::Progress(&progress)).await;
    }

    fn attempt_failed(&self, model: &str, error: &Error) {
        self.pending.lock().clear();
        self.journal
            .record_quietly(Step::Setback { during: format!("asking {model}"), error: error.clone() });
    }
}
