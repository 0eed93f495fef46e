//! What a device has published and the hub has yet to hear. It stays small however much comes.

use hermes_api::{Object, text::excerpt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use crate::profile::Meaning;

const MAX_EVENTS: usize = 16;
const MAX_STATE_KEYS: usize = 256;

#[derive(Default)]
pub struct Inbox {
    mail: Mutex<Mail>,
    pub arrival: Notify,
}

#[derive(Default)]
pub struct Mail {
    pub is_subscribed: bool,
    pub is_online: Option<bool>,
    /// The keys that were published, with their latest values.
    pub state: Object,
    pub events: Vec<(String, Value)>,
    pub complaint: Option<String>,
}

impl Inbox {
    pub fn take(&self) -> Mail {
        std::mem::take(&mut self.mail.lock())
    }

    pub fn subscribed(&self) {
        self.mail.lock().is_subscribed = true;
        self.arrival.notify_one();
    }

    pub fn complain(&self, complaint: String) {
        self.mail.lock().complaint = Some(complaint);
        self.arrival.notify_one();
    }

    pub fn deliver(&self, meaning: &Meaning, payload: &[u8], is_retained: bool) {
        let mut mail = self.mail.lock();
        match meaning {
            // It happened before the hub was listening.
            Meaning::Event(_) if is_retained => {}
            Meaning::Event(name) if mail.events.len() < MAX_EVENTS => {
                mail.events.push((name.clone(), read(payload)))
            }
            Meaning::Event(_) => {
                mail.complaint.get_or_insert_with(|| "its events come too fast, and some are dropped".into());
            }
            // That is how a retained message is cleared.
            _ if payload.is_empty() => {}
            Meaning::State => match read(payload) {
                Value::Object(fields) => merge(&mut mail.state, fields),
                bare => _ = mail.state.insert("value".into(), bare),
            },
            Meaning::Availability => match is_online(&read(payload)) {
                Some(is_online) => mail.is_online = Some(is_online),
                None => {
                    let said = excerpt(&String::from_utf8_lossy(payload), 60);
                    mail.complaint =
                        Some(format!("its availability, {said:?}, is neither online nor offline"));
                }
            },
        }
        self.arrival.notify_one();
    }
}

/// A device that keeps making up keys loses its old ones.
pub fn merge(state: &mut Object, changes: Object) {
    if state.len() > MAX_STATE_KEYS {
        state.clear();
    }
    state.extend(changes);
}

/// As JSON if it is, and else as text.
fn read(payload: &[u8]) -> Value {
    match payload {
        [] => Value::Null,
        _ => serde_json::from_slice(payload).unwrap_or_else(|_| String::from_utf8_lossy(payload).into()),
    }
}

fn is_online(said: &Value) -> Option<bool> {
    let said = said.get("state").unwrap_or(said);
    match said.as_str().map_or_else(|| said.to_string(), str::to_lowercase).trim() {
        "online" | "true" | "1" => Some(true),
        "offline" | "false" | "0" => Some(false),
        _ => None,
    }
}
