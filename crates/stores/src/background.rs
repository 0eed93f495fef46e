//! Slow work, kept off the caller's thread, which may be the only one that the runtime has.

use hermes_api::{Error, ErrorKind, Result};

pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::new(ErrorKind::Failed, format!("the store's work was cut short: {error}")))
}
