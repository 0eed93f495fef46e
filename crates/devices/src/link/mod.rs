//! A device's connection, as its wire holds it.

mod uplink;

use std::{collections::VecDeque, ops::Deref, sync::Arc};

use hermes_api::{CancellationToken, Error, ErrorKind, Object, Result, text::excerpt};
use hermes_config::Protocol;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;
pub use uplink::Uplink;

use crate::{
    Capability, Declaration, Hub,
    device::{Device, keep_latest},
    peers::{Seat, Word},
    random_hex,
};

/// More than all of a device's open commands can cause. Past it, the device isn't reading.
const MAX_UNSENT: usize = 1024;
const REMEMBERED_CONFIRMATIONS: usize = 128;

/// A device that has proven who it is.
pub struct Arrival {
    pub id: String,
    pub protocol: Protocol,
    /// The one that it proved, in case that has been revoked since. None only for MQTT.
    pub key: Option<String>,
    pub address: String,
    pub declaration: Declaration,
    /// Names what the device remembers of its commands, and changes when it has forgotten any that were not
    /// confirmed. A command is sent again only to the same memory, and with none, never.
    pub memory: Option<String>,
}

/// The device is online until this is dropped.
pub struct Link(Uplink);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Command(Arc<Dispatch>),
    /// It comes before everything else that waits.
    Interrupt(String),
    /// This command's result is stored, and the device may forget it. It is never sent after this.
    Confirm(String),
    /// The last. Tell the device why, and hang up.
    Close(Error),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub id: String,
    pub capability: String,
    pub arguments: Object,
    /// The id of the task or request that it is for.
    pub request_id: Option<String>,
    pub traceparent: Option<String>,
    /// Whether it was given while the device was out of reach.
    pub has_waited: bool,
}

#[derive(Default)]
pub(crate) struct Connection {
    pub protocol: Protocol,
    pub key: Option<String>,
    pub memory: Option<String>,
    /// Only in a cluster.
    pub seat: Option<Seat>,
    /// Whether it stands for a connection that another hub holds.
    pub is_elsewhere: bool,
    /// In a cluster a repeat and a confirmation may come from two hubs, and so in the wrong order.
    confirmed: Mutex<VecDeque<String>>,
    unsent: Mutex<VecDeque<Order>>,
    more: Notify,
    ended: CancellationToken,
}

impl Connection {
    pub fn elsewhere(seat: Seat) -> Arc<Self> {
        Arc::new(Self {
            memory: seat.memory.clone(),
            seat: Some(seat),
            is_elsewhere: true,
            ..Self::default()
        })
    }

    pub fn has_confirmed(&self, command: &str) -> bool {
        self.confirmed.lock().iter().any(|id| id == command)
    }

    /// Gives false if there is no room.
    pub fn push(&self, order: Order) -> bool {
        let mut unsent = self.unsent.lock();
        if let (Order::Confirm(id), Some(_)) = (&order, &self.seat) {
            keep_latest(&mut self.confirmed.lock(), id.clone(), REMEMBERED_CONFIRMATIONS);
        }
        match order {
            Order::Command(command) if self.has_confirmed(&command.id) => {}
            _ if self.ended.is_cancelled() || unsent.contains(&order) => {}
            _ if unsent.len() >= MAX_UNSENT => return false,
            Order::Interrupt(_) => unsent.push_front(order),
            _ => unsent.push_back(order),
        }
        self.more.notify_one();
        true
    }

    /// Gives whether the command was still here.
    pub fn withdraw(&self, id: &str) -> bool {
        let mut unsent = self.unsent.lock();
        let index = unsent.iter().position(|order| matches!(order, Order::Command(it) if it.id == id));
        index.and_then(|index| unsent.remove(index)).is_some()
    }
}

impl Hub {
    /// It replaces an earlier connection. Fails, with the field, if the declaration is wrong.
    pub fn connect(&self, arrival: Arrival) -> Result<Link> {
        let Arrival { id, protocol, key, address, declaration, memory } = arrival;
        let device = self.find(&id)?;
        self.still_admits(&device, protocol, &key)?;
        let skills = self.0.skills.learn(declaration.capabilities)?;
        if self.0.closing.is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, "the hub is shutting down"));
        }
        self.cut_off(&device, replaced());
        let seat = match self.peers() {
            Some(peers) => Some(Seat {
                id: random_hex::<12>()?,
                hub: peers.id().into(),
                node: peers.name(),
                memory: memory.clone(),
            }),
            None => None,
        };
        let connection =
            Arc::new(Connection { protocol, key, memory, seat: seat.clone(), ..Connection::default() });
        let rival = {
            let mut facts = device.facts();
            facts.skills = skills;
            facts.record.tenure += u64::from(seat.is_some());
            facts.record.seat = seat;
            facts.record.firmware = excerpt(&declaration.firmware, 64);
            facts.record.description = excerpt(&declaration.description, 200);
            (facts.record.address, facts.record.last_seen) = (Some(address.clone()), Some(Timestamp::now()));
            facts.connection.replace(connection.clone())
        };
        rival.inspect(|rival| self.end(&device, rival, replaced()));
        tracing::info!("device {id} is online, from {address}");
        self.presence_changed(&device, "connected", json!({"address": address}));
        // A revocation may have come between the check and now.
        self.review(&device);
        Ok(Link(Uplink { hub: self.clone(), device, connection }))
    }

    /// For a device whose capabilities are known while it is offline, as those of MQTT are.
    pub fn describe(&self, id: &str, declaration: Declaration) -> Result<()> {
        let (device, skills) = (self.find(id)?, self.0.skills.learn(declaration.capabilities)?);
        device.facts().skills = skills;
        self.0.offered.outdate();
        Ok(())
    }

    /// For a wire that would rather leave one capability out than have all of them refused.
    pub fn check(&self, capability: &Capability) -> Result<()> {
        self.0.skills.learn(vec![capability.clone()]).map(drop)
    }

    pub(crate) fn order(&self, device: &Arc<Device>, connection: &Arc<Connection>, order: Order) {
        if let Some(seat) = connection.seat.as_ref().filter(|_| connection.is_elsewhere) {
            self.tell(|| Word::Order { device: device.id.to_string(), seat: seat.id.clone(), order });
        } else if !connection.push(order) {
            self.end(
                device,
                connection,
                Error::new(ErrorKind::Busy, "the device doesn't read what it is sent"),
            );
        }
    }

    pub(crate) fn cut_off(&self, device: &Arc<Device>, reason: Error) {
        let connection = device.facts().connection.clone();
        connection.inspect(|connection| self.end(device, connection, reason));
    }

    pub(crate) fn end(&self, device: &Arc<Device>, connection: &Arc<Connection>, reason: Error) {
        // The hub that holds it comes to the same end by itself.
        if connection.is_elsewhere {
            return;
        }
        {
            let mut unsent = connection.unsent.lock();
            if !connection.ended.is_cancelled() {
                *unsent = [Order::Close(reason.clone())].into();
                connection.ended.cancel();
            }
        }
        connection.more.notify_one();
        let mut facts = device.facts();
        if facts.connection.take_if(|current| Arc::ptr_eq(current, connection)).is_some() {
            (facts.record.last_seen, facts.record.seat) = (Some(Timestamp::now()), None);
            self.0.recognisers.lock().remove(&device.id);
            drop(facts);
            tracing::info!("device {} is offline: {}", device.id, reason.message);
            self.presence_changed(device, "disconnected", json!({"reason": reason.message}));
        }
    }

    fn presence_changed(&self, device: &Arc<Device>, event: &str, data: serde_json::Value) {
        self.0.offered.outdate();
        device.changed.send_replace(());
        device.save_soon(self);
        self.raise(device, event, data);
    }
}

impl Link {
    /// Cancel-safe. A command counts as sent once this has given it.
    pub async fn next(&mut self) -> Order {
        loop {
            match self.connection.unsent.lock().pop_front() {
                Some(order) => return order,
                None if self.connection.ended.is_cancelled() => return Order::Close(lost()),
                None => {}
            }
            self.connection.more.notified().await;
        }
    }

    /// As dropping it, with a reason for the log and the event.
    pub fn close(self, reason: Error) {
        self.hub.end(&self.device, &self.connection, reason);
    }
}

impl Deref for Link {
    type Target = Uplink;

    fn deref(&self) -> &Uplink {
        &self.0
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hub.end(&self.device, &self.connection, lost());
    }
}

fn lost() -> Error {
    Error::new(ErrorKind::Unavailable, "its connection closed")
}

pub(crate) fn replaced() -> Error {
    Error::new(ErrorKind::Conflict, "it has connected again")
        .remedy("if two boards share this id, give each its own")
}
