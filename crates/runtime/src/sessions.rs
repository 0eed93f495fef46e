//! Which sessions hooks have heard start, and have yet to hear end.

use std::{collections::HashMap, time::Instant};

use hermes_api::Object;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

/// Past this many, the one that has been idle longest ends.
const MAX_OPEN: usize = 10_000;
const MAX_KEPT_KEYS: usize = 16;
const MAX_KEPT_BYTES: usize = 256;

/// A session's name, and the metadata of its latest task.
pub(crate) type Ended = (String, Object);

#[derive(Default)]
pub(crate) struct OpenSessions(Mutex<HashMap<String, (Instant, Object)>>);

impl OpenSessions {
    /// Returns whether it starts now, and the session that has to end to make room.
    pub fn enter(&self, session: &str, metadata: &Object) -> (bool, Option<Ended>) {
        let mut open = self.open();
        let starts = open.insert(session.to_owned(), (Instant::now(), brief(metadata))).is_none();
        let idlest =
            (open.len() > MAX_OPEN).then(|| open.iter().min_by_key(|(_, (used, _))| *used)).flatten();
        let idlest = idlest.map(|(name, _)| name.clone());
        drop(open);
        (starts, idlest.and_then(|name| self.leave(&name)))
    }

    pub fn leave(&self, session: &str) -> Option<Ended> {
        self.open().remove_entry(session).map(|(name, (_, metadata))| (name, metadata))
    }

    pub fn leave_all(&self) -> Vec<Ended> {
        self.open().drain().map(|(name, (_, metadata))| (name, metadata)).collect()
    }

    fn open(&self) -> MutexGuard<'_, HashMap<String, (Instant, Object)>> {
        self.0.lock()
    }
}

/// What says who was talking, without whatever bulk a caller sent along.
fn brief(metadata: &Object) -> Object {
    let is_brief = |(key, value): &(&String, &Value)| key.len() + value.to_string().len() <= MAX_KEPT_BYTES;
    metadata
        .iter()
        .filter(is_brief)
        .take(MAX_KEPT_KEYS)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idlest_session_ends_when_there_is_no_room() {
        let (sessions, none) = (OpenSessions::default(), Object::new());
        for name in 0..MAX_OPEN {
            assert_eq!(sessions.enter(&name.to_string(), &none), (true, None));
        }
        assert_eq!(sessions.enter("0", &none), (false, None));
        assert_eq!(sessions.enter("new", &none), (true, Some(("1".into(), none))));
        assert_eq!(sessions.leave_all().len(), MAX_OPEN);
    }
}
