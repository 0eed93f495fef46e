//! What one device may cost.

use std::{net::IpAddr, sync::Arc, time::Duration};

use hermes_api::{Error, ErrorKind, Result};
use parking_lot::{Mutex, MutexGuard};

/// Twice the most JSON that the hub keeps, which leaves room for spaces and escapes.
pub(crate) const MAX_FRAME_BYTES: usize = 2 * hermes_devices::MAX_JSON_BYTES;
pub(crate) const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
pub(crate) const WRITE_TIME: Duration = Duration::from_secs(10);

const MAX_STRANGERS: usize = 512;
/// So that one machine can't take every seat.
const MAX_STRANGERS_AT_ONE_ADDRESS: usize = 128;

/// An allowance that is enough for full queues of results and events after a reconnection.
pub(crate) const BURST: f64 = 1000.0;

/// The connections that have not yet proven who they are.
#[derive(Default)]
pub struct Lobby(Mutex<Vec<IpAddr>>);

/// It is free again once this is dropped.
pub struct Seat {
    lobby: Arc<Lobby>,
    pub(crate) address: IpAddr,
}

impl Lobby {
    pub fn enter(self: &Arc<Self>, address: IpAddr) -> Result<Seat> {
        let mut seated = self.seated();
        let neighbours = seated.iter().filter(|other| **other == address).count();
        if seated.len() >= MAX_STRANGERS || neighbours >= MAX_STRANGERS_AT_ONE_ADDRESS {
            return Err(Error::new(ErrorKind::Busy, "too many connections have yet to prove who they are")
                .remedy("try again in a moment"));
        }
        seated.push(address);
        Ok(Seat { lobby: self.clone(), address })
    }

    fn seated(&self) -> MutexGuard<'_, Vec<IpAddr>> {
        self.0.lock()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seated = self.lobby.seated();
        if let Some(index) = seated.iter().position(|other| *other == self.address) {
            seated.swap_remove(index);
        }
    }
}
