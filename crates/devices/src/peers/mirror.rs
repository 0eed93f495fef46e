//! A device's record has two parts. Any hub may change whom it trusts, and the first to store its change wins. The
//! rest belongs to the hub that the device last connected to. Every write is a compare-and-set.

use std::sync::Arc;

use hermes_api::{Error, ErrorKind, Result, Revision, Versioned};
use hermes_config::Protocol;
use serde::{Deserialize, Serialize};

use crate::{
    Hub,
    device::Device,
    link::{Connection, replaced},
    records::{self, Record, Stored},
    trust::revoked,
};

/// One connection of a device, as the other hubs know it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub id: String,
    pub hub: String,
    pub node: String,
    pub memory: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Trust {
    protocol: Protocol,
    is_paired: bool,
    key: Option<String>,
    mac: Option<String>,
    binding: Option<String>,
    revoked: Option<String>,
}

impl Record {
    pub(crate) fn trust(&self) -> Trust {
        let (key, mac, binding) = (self.key.clone(), self.mac.clone(), self.binding.clone());
        Trust {
            protocol: self.protocol,
            is_paired: self.is_paired,
            key,
            mac,
            binding,
            revoked: self.revoked.clone(),
        }
    }

    fn set_trust(&mut self, trust: Trust) {
        Trust {
            protocol: self.protocol,
            is_paired: self.is_paired,
            key: self.key,
            mac: self.mac,
            binding: self.binding,
            revoked: self.revoked,
        } = trust;
    }
}

impl Hub {
    /// Takes up a record that some hub has stored.
    pub async fn mirror(&self, found: Versioned) -> Result<()> {
        let stored: Stored = records::decode(records::DEVICES, &found.value)?;
        let device = self.enrol(&stored.id);
        let _alone = device.saving.lock().await;
        self.absorb(&device, stored, found.revision);
        Ok(())
    }

    /// For a device that another hub has just changed.
    pub async fn catch_up(&self, id: &str) -> Result<()> {
        match self.0.store.get(&format!("{}{id}", records::DEVICES)).await? {
            Some(found) if self.peers().is_some() => self.mirror(found).await,
            _ => Ok(()),
        }
    }

    /// For when a hub has come or gone.
    pub fn reseat_all(&self) {
        self.all().iter().for_each(|device| self.reseat(device));
    }

    pub(crate) async fn save_among_peers(&self, device: &Arc<Device>) -> Result<()> {
        let wanted = {
            let facts = device.facts();
            Some(facts.record.trust()).filter(|trust| *trust != facts.agreed)
        };
        let (_alone, key) = (device.saving.lock().await, device.key());
        loop {
            let (stored, revision) = (device.snapshot(), device.facts().revision);
            let expected = if revision == 0 { Revision::Absent } else { Revision::Exactly(revision) };
            match self.0.store.put(&key, &records::encode(&key, &stored)?, None, expected).await {
                Ok(revision) => {
                    let mut facts = device.facts();
                    (facts.revision, facts.agreed) = (revision, stored.record.trust());
                    if wanted.is_none_or(|wanted| wanted == facts.agreed) {
                        return Ok(());
                    }
                    let message = format!("the key of {} was changed elsewhere at the same time", device.id);
                    return Err(Error::new(ErrorKind::Conflict, message).remedy("try again"));
                }
                Err(error) if error.kind == ErrorKind::Conflict => {
                    // Revisions start again if the store has lost its data.
                    device.facts().revision = 0;
                    if let Some(found) = self.0.store.get(&key).await? {
                        self.absorb(device, records::decode(&key, &found.value)?, found.revision);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn absorb(&self, device: &Arc<Device>, Stored { record, capabilities, .. }: Stored, revision: u64) {
        if revision <= device.facts().revision {
            return;
        }
        let (skills, theirs) = (self.0.skills.learn(capabilities).unwrap_or_default(), record.trust());
        let is_own = |seat: &Seat| self.peers().is_some_and(|peers| peers.id() == seat.hub);
        let mut facts = device.facts();
        let is_trust_new = theirs != facts.agreed;
        let is_revoked = is_trust_new && record.revoked.is_some() && record.revoked != facts.record.revoked;
        let trust = if is_trust_new { theirs.clone() } else { facts.record.trust() };
        let (mut is_offer_new, mut rival) = (is_trust_new, None);
        if record.tenure >= facts.record.tenure && !record.seat.as_ref().is_some_and(is_own) {
            is_offer_new |= !skills.iter().map(Arc::as_ptr).eq(facts.skills.iter().map(Arc::as_ptr));
            rival = facts.connection.take_if(|connection| !connection.is_elsewhere);
            (facts.record, facts.skills) = (record, skills);
        }
        facts.record.set_trust(trust);
        (facts.revision, facts.agreed) = (revision, theirs);
        drop(facts);
        if let Some(rival) = rival {
            self.0.recognisers.lock().remove(&device.id);
            self.end(device, &rival, replaced());
            is_offer_new = true;
        }
        self.reseat(device);
        self.review(device);
        if is_revoked {
            self.abandon_commands(device, &revoked(&device.id));
        }
        if is_offer_new {
            self.0.offered.outdate();
            device.changed.send_replace(());
        }
    }

    /// A device that is connected to a living hub has a connection here too, whose orders are passed on.
    fn reseat(&self, device: &Device) {
        let Some(peers) = self.peers() else { return };
        let mut facts = device.facts();
        let seat =
            facts.record.seat.clone().filter(|seat| seat.hub != peers.id() && peers.is_alive(&seat.hub));
        let is_right = match &facts.connection {
            Some(connection) => !connection.is_elsewhere || connection.seat == seat,
            None => seat.is_none(),
        };
        if !is_right {
            facts.connection = seat.map(Connection::elsewhere);
            drop(facts);
            self.0.offered.outdate();
            device.changed.send_replace(());
        }
    }
}
