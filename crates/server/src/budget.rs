//! The memory that clients can make the server hold: their bodies, and what they haven't read.

use std::sync::Arc;

use hermes_runtime::api::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Budget(Arc<Semaphore>);

/// Given back when it is dropped.
pub(crate) type Share = OwnedSemaphorePermit;

impl Default for Budget {
    fn default() -> Self {
        Self::of(MAX_BYTES)
    }
}

impl Budget {
    pub fn of(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    pub fn take(&self, bytes: usize) -> Result<Share> {
        self.0.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)).map_err(|_| {
            Error::new(ErrorKind::Busy, "the server holds as much for its clients as it may")
                .remedy("try again later")
        })
    }
}
