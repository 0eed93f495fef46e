//! Who there is. Each node sends a small beat every second; its plugins are fetched when the beat says that they
//! have changed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_nats::Subscriber;
use futures_util::StreamExt;
use hermes_api::{CancellationToken, Export};
use jiff::Timestamp;
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{Node, calls::Request};
use crate::link::TIME_LIMIT;

/// Silence is counted in ticks while NATS is there, so that a node that was itself away gives up on nobody.
const TICK: Duration = Duration::from_millis(250);
const TICKS_TO_A_BEAT: u32 = 4;
const GONE_AFTER: u32 = 20;
/// Until then its plugins are expected back, and calls to them wait.
const FORGOTTEN_AFTER: u32 = 140;
pub(super) const EXPECTED_BACK: Duration = Duration::from_secs(30);
/// The others answer a newcomer at once.
const GREETINGS: Duration = Duration::from_millis(150);

/// A node, as another sees it.
pub struct Member {
    pub id: String,
    pub name: String,
    pub started: Timestamp,
    pub is_draining: bool,
    pub exports: Arc<[Export]>,
    /// What it last gave to [`Node::report`].
    pub report: Value,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Beat {
    id: String,
    name: String,
    started: Timestamp,
    connections: u64,
    /// Of its exports.
    edition: u64,
    pub is_draining: bool,
    has_left: bool,
    /// By plugin, where there are any.
    pub calls: HashMap<String, usize>,
    report: Value,
}

#[derive(Default)]
pub(super) struct Peer {
    pub beat: Beat,
    pub exports: Arc<[Export]>,
    /// The edition of `exports`.
    edition: u64,
    is_asked: bool,
    silent_ticks: u32,
    /// Comes when it may have lost the calls that it had.
    pub lost: CancellationToken,
}

pub(super) struct Roster {
    pub own: Peer,
    pub others: BTreeMap<String, Peer>,
}

impl Roster {
    pub fn new(id: &str, name: &str) -> Self {
        let beat = Beat {
            id: id.into(),
            name: name.into(),
            started: Timestamp::now(),
            edition: 1,
            ..Beat::default()
        };
        Self { own: Peer { beat, ..Peer::default() }, others: BTreeMap::new() }
    }

    fn present(&self) -> impl Iterator<Item = &Peer> {
        self.others.values().filter(|peer| peer.is_present())
    }
}

impl Peer {
    pub fn is_present(&self) -> bool {
        self.silent_ticks < GONE_AFTER
    }

    pub fn name(&self) -> &str {
        &self.beat.name
    }
}

impl Node {
    pub fn name(&self) -> String {
        self.roster().own.beat.name.clone()
    }

    /// This one is first.
    pub fn members(&self) -> Vec<Member> {
        let roster = self.roster();
        let member = |peer: &Peer| {
            let Beat { id, name, started, is_draining, report, .. } = peer.beat.clone();
            Member { id, name, started, is_draining, exports: peer.exports.clone(), report }
        };
        std::iter::once(&roster.own).chain(roster.present()).map(member).collect()
    }

    pub fn is_alive(&self, id: &str) -> bool {
        id == self.id() || self.roster().others.get(id).is_some_and(Peer::is_present)
    }

    /// Whether it is the oldest, and so does the chores that one node should. For a moment two may think so.
    pub fn leads(&self) -> bool {
        let roster = self.roster();
        let age = |peer: &Peer| (peer.beat.started, peer.beat.id.clone());
        roster.present().all(|other| age(other) > age(&roster.own))
    }

    /// It goes out with every beat, so it should be small.
    pub fn report(&self, report: Value) {
        self.roster().own.beat.report = report;
    }

    pub(super) fn roster(&self) -> MutexGuard<'_, Roster> {
        self.0.roster.lock()
    }

    pub(super) fn catalogue(&self) -> Value {
        let own = &self.roster().own;
        json!((own.beat.edition, &*own.exports))
    }

    pub(super) async fn meet_the_others(&self) {
        let mut changes = self.changes();
        sleep(GREETINGS).await;
        let knows_all = |(): &()| self.roster().present().all(|peer| peer.edition > 0);
        let _ = timeout(TIME_LIMIT, async { changes.wait_for(knows_all).await.map(drop) }).await;
    }

    pub(super) async fn keep_roster(self, mut beats: Subscriber) {
        let (mut clock, mut ticks) = (interval(TICK), 0_u32);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_beat_due = tokio::select! {
                _ = clock.tick() => {
                    ticks = ticks.wrapping_add(1);
                    self.count_silence();
                    self.take_stock() || ticks % TICKS_TO_A_BEAT == 1
                }
                Some(beat) = beats.next() => serde_json::from_slice(&beat.payload).is_ok_and(|beat| self.hear(beat)),
            };
            if is_beat_due {
                self.beat().await;
            }
        }
    }

    pub(super) async fn beat(&self) {
        let (link, exports) = (&self.0.link, self.roster().own.exports.clone());
        let calls = exports.iter().map(|export| (export.name.clone(), self.0.exports.calls(&export.name)));
        let calls = calls.filter(|(_, count)| *count > 0).collect();
        let beat = {
            let beat = &mut self.roster().own.beat;
            (beat.is_draining, beat.has_left) = (self.0.serving.is_closed(), self.0.has_left.is_cancelled());
            (beat.connections, beat.calls) = (link.connections(), calls);
            json!(beat).to_string()
        };
        let _ = link.bounded(link.client.publish(link.subject("beats"), beat.into())).await;
    }

    /// Gives whether this node's plugins have changed.
    fn take_stock(&self) -> bool {
        let exports = self.0.exports.list();
        let has_changed = *self.roster().own.exports != exports;
        if has_changed {
            let own = &mut self.roster().own;
            (own.exports, own.beat.edition) = (exports.into(), own.beat.edition + 1);
        }
        has_changed.then(|| self.0.changed.send_replace(())).is_some()
    }

    fn count_silence(&self) {
        let mut has_changed = false;
        if self.0.link.is_settled() {
            self.roster().others.retain(|_, peer| {
                peer.silent_ticks += 1;
                if peer.silent_ticks == GONE_AFTER {
                    tracing::warn!("the node {} has fallen silent", peer.name());
                    std::mem::take(&mut peer.lost).cancel();
                }
                has_changed |= [GONE_AFTER, FORGOTTEN_AFTER].contains(&peer.silent_ticks);
                peer.silent_ticks < FORGOTTEN_AFTER
            });
        }
        has_changed.then(|| self.0.changed.send_replace(()));
    }

    /// Gives whether it is a newcomer's.
    fn hear(&self, beat: Beat) -> bool {
        if beat.id == self.id() {
            return false;
        }
        let mut roster = self.roster();
        let peer = (roster.others.entry(beat.id.clone()))
            .or_insert_with(|| Peer { silent_ticks: GONE_AFTER, ..Peer::default() });
        if peer.beat.has_left {
            return false;
        }
        let is_new = !peer.is_present() && !beat.has_left;
        let has_changed = is_new || beat.has_left || beat.is_draining != peer.beat.is_draining;
        if beat.has_left || beat.connections != peer.beat.connections {
            std::mem::take(&mut peer.lost).cancel();
        }
        if is_new || beat.has_left {
            tracing::info!("the node {} {}", beat.name, if is_new { "is here" } else { "has left" });
        }
        (peer.silent_ticks, peer.beat) = (if beat.has_left { GONE_AFTER } else { 0 }, beat);
        if peer.is_present()
            && peer.edition != peer.beat.edition
            && !std::mem::replace(&mut peer.is_asked, true)
        {
            self.spawn(self.clone().fetch_exports(peer.beat.id.clone()));
        }
        drop(roster);
        has_changed.then(|| self.0.changed.send_replace(()));
        is_new
    }

    /// If it fails, the next beat has it tried again.
    async fn fetch_exports(self, id: String) {
        let answer =
            timeout(TIME_LIMIT, self.call(&id, &Request::Exports, &[])).await.ok().and_then(Result::ok);
        let catalogue = answer.and_then(|(json, _)| serde_json::from_value::<(u64, Vec<Export>)>(json).ok());
        if let Some(peer) = self.roster().others.get_mut(&id) {
            peer.is_asked = false;
            if let Some((edition, exports)) = catalogue {
                (peer.edition, peer.exports) = (edition, exports.into());
            }
        }
        self.0.changed.send_replace(());
    }
}
