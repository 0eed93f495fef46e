//! Events on their way to an observer. A task only ever adds to the queue, and a full queue drops them.

use std::{collections::VecDeque, time::Duration};

use hermes_api::{CallContext, Event, Observer, Opening};
use hermes_protocol::{MAX_LINE, plugin::Events};
use serde::Serialize;
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use tokio::sync::watch;

use crate::plugin::{Plugin, Purpose};

/// Half a line, so that any batch fits in one.
const MAX_QUEUED_BYTES: usize = MAX_LINE / 2;
const MAX_BATCH: usize = 64;
/// An observer that takes longer over one batch is stuck.
const BATCH_LIMIT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct EventQueue {
    backlog: watch::Sender<Backlog>,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Box<RawValue>>,
    bytes: usize,
    dropped: u64,
    is_sending: bool,
}

impl EventQueue {
    /// Never ends.
    pub async fn deliver(&self, plugin: &Plugin) {
        let mut changes = self.backlog.subscribe();
        while changes.wait_for(|backlog| !backlog.events.is_empty()).await.is_ok() {
            let mut batch = Events { events: Vec::new(), dropped: 0 };
            self.backlog.send_modify(|backlog| {
                batch.events = backlog.events.drain(..backlog.events.len().min(MAX_BATCH)).collect();
                backlog.bytes -= batch.events.iter().map(|event| event.get().len()).sum::<usize>();
                (batch.dropped, backlog.is_sending) = (std::mem::take(&mut backlog.dropped), true);
            });
            let failure =
                plugin.call(&batch, Purpose::Events, &CallContext::new("", BATCH_LIMIT)).await.err();
            let lost = failure.as_ref().map_or(0, |_| batch.dropped + batch.events.len() as u64);
            self.backlog.send_modify(|backlog| {
                (backlog.dropped, backlog.is_sending) = (backlog.dropped + lost, false)
            });
            // One warning for each spell of losses.
            match (failure, batch.dropped) {
                (Some(error), 0) => {
                    tracing::warn!("plugin {}: events are lost: {}", plugin.name(), error.message)
                }
                (None, dropped @ 1..) => {
                    tracing::warn!("plugin {}: {dropped} events were lost", plugin.name())
                }
                _ => {}
            }
        }
    }

    pub async fn delivered(&self) {
        let _ = self
            .backlog
            .subscribe()
            .wait_for(|backlog| backlog.events.is_empty() && !backlog.is_sending)
            .await;
    }

    fn push(&self, task: &Opening, fields: impl Serialize) {
        #[derive(Serialize)]
        struct Told<'a, T> {
            #[serde(flatten)]
            fields: T,
            task: &'a str,
            agent: &'a str,
            session: Option<&'a str>,
        }
        let told = Told { fields, task: &task.id, agent: &task.agent, session: task.session.as_deref() };
        let Ok(event) = to_raw_value(&told) else { return };
        self.backlog.send_modify(|backlog| match backlog.bytes + event.get().len() {
            bytes @ ..MAX_QUEUED_BYTES => {
                backlog.bytes = bytes;
                backlog.events.push_back(event);
            }
            _ => backlog.dropped += 1,
        });
    }
}

impl Observer for EventQueue {
    fn began(&self, task: &Opening) {
        self.push(task, json!({"type": "start", "input": task.input, "metadata": task.metadata}));
    }

    fn observe(&self, task: &Opening, event: Event<'_>) {
        match event {
            Event::Text(text) => self.push(task, json!({"type": "text", "text": text})),
            Event::Step(entry) => self.push(task, entry),
            Event::Progress(_) => {}
        }
    }
}
