//! The memory that clients can make the server hold: their bodies, and what they haven't read.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use hermes_runtime::api::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 256 << 20;
/// The last quarter is kept for clients that hold no more than this, so that a few large ones can't stop them.
const MODEST_BYTES: usize = 64 << 10;

/// How many bytes are held in all.
#[derive(Default)]
pub(crate) struct Budget(Arc<AtomicUsize>);

/// How many bytes are held for one body or stream, and in all.
#[derive(Clone)]
pub(crate) struct Account([Arc<AtomicUsize>; 2]);

/// Given back when it is dropped.
pub(crate) struct Share {
    account: Account,
    bytes: usize,
}

impl Budget {
    pub fn account(&self) -> Account {
        Account([Arc::default(), self.0.clone()])
    }
}

impl Account {
    pub fn held(&self) -> usize {
        self.0[0].load(Relaxed)
    }

    pub fn empty_share(&self) -> Share {
        Share { account: self.clone(), bytes: 0 }
    }
}

impl Share {
    /// The bytes are counted even if there was no room for them.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        let [own, all] = self.account.0.each_ref().map(|count| count.fetch_add(bytes, Relaxed) + bytes);
        match all <= if own <= MODEST_BYTES { MAX_BYTES } else { MAX_BYTES / 4 * 3 } {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Busy, "the server holds as much for its clients as it may")
                .remedy("try again later")),
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        for count in &self.account.0 {
            count.fetch_sub(self.bytes, Relaxed);
        }
    }
}
