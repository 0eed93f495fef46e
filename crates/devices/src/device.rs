//! One device, online or not.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use hermes_api::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::{
    Happening, Hub, LogLine, News,
    commands::Pursuit,
    declaration::Skill,
    link::Connection,
    peers::Trust,
    records::{self, Record, Stored},
};

const KEPT_EVENTS: usize = 20;
const SAVE_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub(crate) struct Device {
    pub id: Arc<str>,
    facts: Mutex<Facts>,
    /// Wakes the commands that wait for it.
    pub changed: watch::Sender<()>,
    /// Held while it is stored, so that an earlier version can't replace a later one.
    pub saving: tokio::sync::Mutex<()>,
    is_save_due: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub record: Record,
    pub skills: Vec<Arc<Skill>>,
    pub connection: Option<Arc<Connection>>,
    /// Its commands that have not ended, the oldest first.
    pub open: Vec<Arc<Pursuit>>,
    pub events: VecDeque<Arc<News>>,
    /// Digests of its latest events' ids.
    pub seen_events: VecDeque<u64>,
    pub log: VecDeque<LogLine>,
    /// In a cluster: the stored record as this hub last saw it. 0 if it has seen none.
    pub revision: u64,
    pub agreed: Trust,
}

impl Device {
    pub fn new(id: &str, record: Record, skills: Vec<Arc<Skill>>) -> Arc<Self> {
        Arc::new(Self {
            id: id.into(),
            facts: Mutex::new(Facts { agreed: record.trust(), record, skills, ..Facts::default() }),
            changed: watch::Sender::default(),
            saving: Default::default(),
            is_save_due: AtomicBool::new(false),
        })
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock()
    }

    pub async fn save(self: &Arc<Self>, hub: &Hub) -> Result<()> {
        if hub.peers().is_some() {
            return Box::pin(hub.save_among_peers(self)).await;
        }
        let _alone = self.saving.lock().await;
        records::put(&*hub.0.store, self.key(), self.snapshot(), None).await
    }

    pub fn key(&self) -> String {
        format!("{}{}", records::DEVICES, self.id)
    }

    /// What is about to be stored.
    pub fn snapshot(&self) -> Stored {
        self.is_save_due.store(false, Relaxed);
        let facts = self.facts();
        let capabilities = facts.skills.iter().map(|skill| skill.declared.clone()).collect();
        Stored { id: self.id.to_string(), record: facts.record.clone(), capabilities }
    }

    pub fn note(&self, news: &Arc<News>) {
        if matches!(news.happening, Happening::Event { .. }) {
            keep_latest(&mut self.facts().events, news.clone(), KEPT_EVENTS);
        }
    }

    /// For what the device would send again. Changes that come while one is being stored are stored together.
    pub fn save_soon(self: &Arc<Self>, hub: &Hub) {
        if !self.is_save_due.swap(true, Relaxed) {
            let (device, owner) = (self.clone(), hub.clone());
            hub.0.chores.spawn(async move {
                if let Err(error) = device.save(&owner).await {
                    tracing::error!("device {}: its state is not stored: {error}", device.id);
                    // Other hubs know of a connection only from the store.
                    let pause = owner.0.closing.run_until_cancelled(tokio::time::sleep(SAVE_AGAIN_AFTER));
                    if owner.peers().is_some() && pause.await.is_some() {
                        device.save_soon(&owner);
                    }
                }
            });
        }
    }
}

impl Facts {
    pub fn skill(&self, name: &str) -> Option<&Arc<Skill>> {
        self.skills.iter().find(|skill| skill.declared.name == name)
    }

    /// Whether a command for this capability could be sent now.
    pub fn can(&self, name: &str) -> bool {
        self.connection.is_some() && self.skill(name).is_some_and(|skill| skill.declared.available)
    }
}

pub(crate) fn keep_latest<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(item);
}
