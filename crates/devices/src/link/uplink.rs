//! What a device reports. Once its connection has ended or been replaced, only results still count.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use hermes_api::{CancellationToken, Error, ErrorKind, Object, Result, Transcriber, text::excerpt};
use hermes_config::is_device_name;
use jiff::Timestamp;
use parking_lot::MutexGuard;
use serde_json::Value;

use super::Connection;
use crate::{
    Capability, Happening, Hub, Level, LogLine, Outcome, Progress, check_size,
    device::{Device, Facts, keep_latest},
    peers::Answer,
};

const MAX_STATE_BYTES: usize = 16 << 10;
const MAX_EVENT_BYTES: usize = 4 << 10;
const MAX_LOG_LINES: usize = 100;
/// More than a device's queue holds, so that all that it sends again is recognised.
const REMEMBERED_EVENTS: usize = 256;

#[derive(Clone)]
pub struct Uplink {
    pub(super) hub: Hub,
    pub(super) device: Arc<Device>,
    pub(super) connection: Arc<Connection>,
}

impl Uplink {
    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    pub fn id(&self) -> &str {
        &self.device.id
    }

    /// Comes when the connection ends.
    pub fn ended(&self) -> &CancellationToken {
        &self.connection.ended
    }

    /// The stored state that its capabilities still fit, and the sequence number of all that is stored.
    pub fn restored(&self) -> (Object, u64) {
        let Facts { record, skills, .. } = &*self.device.facts();
        let mut state = record.state.clone();
        state.retain(|key, value| skills.iter().any(|skill| skill.keeps(key, value)));
        (state, record.sequence)
    }

    /// Replaces all its capabilities. Fails, with the field, if one is wrong.
    pub fn declare(&self, capabilities: Vec<Capability>) -> Result<()> {
        let skills = self.hub.0.skills.learn(capabilities)?;
        self.current().into_iter().for_each(|mut facts| facts.skills.clone_from(&skills));
        self.hub.0.offered.outdate();
        self.device.changed.send_replace(());
        self.device.save_soon(&self.hub);
        self.hub.announce(self.id(), Happening::Capabilities);
        Ok(())
    }

    /// It serves for as long as the connection does.
    pub fn offer_recogniser(&self, recogniser: Arc<dyn Transcriber>) {
        if let Some(_facts) = self.current() {
            self.hub.0.recognisers.lock().insert(self.device.id.clone(), recogniser);
        }
    }

    /// All of its state. It is dropped if `sequence` is not above the last one. With none, it counts as the next.
    pub fn state(&self, sequence: Option<u64>, state: Object) -> Result<()> {
        check_size("the state", &state, MAX_STATE_BYTES)?;
        let Some(mut facts) = self.current() else { return Ok(()) };
        let record = &mut facts.record;
        let sequence = sequence.unwrap_or(record.sequence.saturating_add(1));
        if sequence <= record.sequence {
            return Ok(());
        }
        let gone = record.state.keys().filter(|key| !state.contains_key(*key));
        let changed: Vec<_> = state
            .keys()
            .filter(|key| record.state.get(*key) != state.get(*key))
            .chain(gone)
            .cloned()
            .collect();
        (record.state, record.sequence, record.last_seen) = (state.clone(), sequence, Some(Timestamp::now()));
        if !changed.is_empty() {
            tracing::info!("device {}: its state changed: {}", self.id(), excerpt(&changed.join(", "), 200));
            self.hub.announce(self.id(), Happening::State { state, changed });
        }
        self.device.save_soon(&self.hub);
        Ok(())
    }

    /// One that comes again with the same `id` is dropped.
    pub fn event(&self, id: Option<&str>, name: &str, data: Value) -> Result<()> {
        check_size("the event's data", &data, MAX_EVENT_BYTES)?;
        if !is_device_name(name) || ["connected", "disconnected"].contains(&name) {
            return Err(Error::new(
                ErrorKind::Input,
                format!("`{}` can't name a device's event", excerpt(name, 64)),
            )
            .remedy("use up to 64 letters, digits, -, _ and dots, but not connected or disconnected"));
        }
        let Some(mut facts) = self.current() else { return Ok(()) };
        if let Some(id) = id {
            let mut hasher = DefaultHasher::new();
            id.hash(&mut hasher);
            if facts.seen_events.contains(&hasher.finish()) {
                return Ok(());
            }
            keep_latest(&mut facts.seen_events, hasher.finish(), REMEMBERED_EVENTS);
        }
        drop(facts);
        tracing::info!("device {}: event {name}", self.id());
        self.hub.raise(&self.device, name, data);
        Ok(())
    }

    pub fn log(&self, level: Level, message: &str) {
        let line = LogLine { at: Timestamp::now(), level, message: excerpt(message, 500) };
        keep_latest(&mut self.device.facts().log, line, MAX_LOG_LINES);
    }

    /// The device has the command, so it is not sent again.
    pub fn accepted(&self, command: &str) {
        self.answer(command, Answer::Progress(None));
    }

    pub fn progress(&self, command: &str, progress: Progress) {
        self.answer(command, Answer::Progress(Some(progress)));
    }

    /// An [`Order::Confirm`](crate::Order::Confirm) follows once it is stored, for a command that has ended already too.
    pub fn finished(&self, command: &str, outcome: Outcome) {
        self.answer(command, Answer::Finished(outcome));
    }

    /// The device was told to interrupt a command that it doesn't know, and will never run it now.
    pub fn unseen(&self, command: &str) {
        self.answer(command, Answer::Unseen(self.connection.memory.clone()));
    }

    fn answer(&self, command: &str, answer: Answer) {
        self.hub.answered(&self.device, &self.connection, command, answer);
    }

    fn current(&self) -> Option<MutexGuard<'_, Facts>> {
        let is_ours = |facts: &MutexGuard<'_, Facts>| {
            facts.connection.as_ref().is_some_and(|current| Arc::ptr_eq(current, &self.connection))
        };
        Some(self.device.facts()).filter(is_ours)
    }
}
