//! Whose an open command is. Its record names the hub, and every change to that is a compare-and-set.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use hermes_api::{ErrorKind, Result, Revision};
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::interval};

use crate::{
    Happening, Hub, Report,
    records::{self, OPEN_COMMANDS},
};

/// News may be lost, so the store is read too.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Its JSON is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Open<R = Report> {
    #[serde(flatten)]
    pub report: R,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hub: Option<String>,
}

impl Hub {
    /// `revision` is that of this hub's last write. It is a conflict if another hub has adopted the command since.
    pub(crate) async fn store_open(&self, report: &Report, revision: &AtomicU64) -> Result<()> {
        let (key, hub) =
            (format!("{OPEN_COMMANDS}{}", report.id), self.peers().map(|peers| peers.id().to_owned()));
        let value = records::encode(&key, &Open { report, hub: hub.clone() })?;
        loop {
            let expected = match revision.load(Relaxed) {
                known @ 1.. if hub.is_some() => Revision::Exactly(known),
                _ => Revision::Any,
            };
            let conflict = match self.0.store.put(&key, &value, None, expected).await {
                Err(error) if error.kind == ErrorKind::Conflict => error,
                outcome => return outcome.map(|written| revision.store(written, Relaxed)),
            };
            // A write of our own may have arrived after it was given up.
            match self.0.store.get(&key).await? {
                Some(found) if records::decode::<Open>(&key, &found.value)?.hub == hub => {
                    revision.store(found.revision, Relaxed)
                }
                _ => return Err(conflict),
            }
        }
    }

    /// Makes the command this hub's if nobody is seeing it through, and gives it with its revision.
    pub(crate) async fn adopt(&self, listed: Open) -> Result<Option<(Report, u64)>> {
        let Some(peers) = self.peers() else { return Ok(Some((listed.report, 0))) };
        let is_orphan = |open: &Open| match open.hub.as_deref() {
            Some(hub) if hub == peers.id() => !self.0.commands.lock().contains_key(&open.report.id),
            hub => peers.leads() && !hub.is_some_and(|hub| peers.is_alive(hub)),
        };
        let key = format!("{OPEN_COMMANDS}{}", listed.report.id);
        if !is_orphan(&listed) {
            return Ok(None);
        }
        let Some(found) = self.0.store.get(&key).await? else { return Ok(None) };
        let (open, revision) = (records::decode::<Open>(&key, &found.value)?, AtomicU64::new(found.revision));
        let is_adopted = is_orphan(&open) && self.store_open(&open.report, &revision).await.is_ok();
        Ok(is_adopted.then(|| (open.report, revision.into_inner())))
    }

    /// Follows a command that another hub sees through. None if it is not open.
    pub(crate) async fn follow_elsewhere(&self, id: &str) -> Result<Option<watch::Receiver<Report>>> {
        if self.peers().is_none() {
            return Ok(None);
        }
        let (hub, id, mut news) = (self.clone(), hermes_api::text::excerpt(id, 64), self.subscribe());
        let open = records::get::<Open>(&*self.0.store, format!("{OPEN_COMMANDS}{id}")).await?;
        let Some(open) = open else { return Ok(None) };
        let (report, followed) = watch::channel(open.report);
        let following = async move {
            let mut clock = interval(LOOK_EVERY);
            while !report.borrow().status.has_ended() {
                let latest = tokio::select! {
                    () = report.closed() => return,
                    _ = clock.tick() => hub.stored(&id).await.ok().flatten(),
                    news = news.recv() => news.ok().and_then(|news| match &news.happening {
                        Happening::Command { command } if command.id == id => Some((**command).clone()),
                        _ => None,
                    }),
                };
                latest.map(|latest| report.send_replace(latest));
            }
        };
        self.0.chores.spawn(self.0.closing.clone().run_until_cancelled_owned(following));
        Ok(Some(followed))
    }
}
