//! The one model of a device that stands behind every wire. It routes messages and keeps state, and decides nothing.
//!
//! A wire learns from `trust` whom it has reached, and then holds a [`Link`]: orders come down it, and
//! results, events and state go up. `commands` sees each command through to one end. `tools` and `rules` are
//! what the agent has of all this, and `peers` makes the hubs of a cluster act as one.

mod allowance;
mod commands;
mod declaration;
mod device;
mod hub;
mod link;
mod news;
mod pairing;
mod peers;
mod records;
mod rules;
mod tools;
mod trust;
mod view;

pub use allowance::Allowance;
pub use commands::{Command, Handle, Outcome, Progress, Report, Status};
pub use declaration::{Capability, Declaration};
pub use hermes_config::Protocol;
pub use hub::{Brain, Hub, Peer, Settings, Thought};
pub use link::{Arrival, Dispatch, Link, Order, Uplink};
pub use news::{Happening, Level, LogLine, News};
pub use pairing::{Applicant, Application, Pairing};
pub use peers::Peers;
pub use tools::Tools;
pub use trust::Credentials;
pub use view::{Details, Summary};

use hermes_api::{Error, ErrorKind, text::hex};

/// The most that a declaration, a state, an event, a command's arguments or its result may take as JSON.
pub const MAX_JSON_BYTES: usize = 64 << 10;

/// From the system's source of randomness, so it may serve as a key or a nonce.
pub fn random_hex<const BYTES: usize>() -> hermes_api::Result<String> {
    let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| Error::new(ErrorKind::Failed, "the system gives no random bytes"))?;
    Ok(hex(&random.expose()[..BYTES]))
}

/// Stored JSON is read again inside other JSON, by readers that stop at 128 levels.
fn check_size(what: &str, value: &impl serde::Serialize, limit: usize) -> hermes_api::Result<()> {
    fn depth(value: &serde_json::Value) -> usize {
        let inner = value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(|it| it.values()));
        inner.map(|inner| 1 + depth(inner)).max().unwrap_or_default()
    }
    let value = serde_json::json!(value);
    match value.to_string().len() <= limit && depth(&value) <= 32 {
        true => Ok(()),
        false => Err(Error::new(
            ErrorKind::Input,
            format!("{what} is over {} KiB, or nested over 32 deep", limit >> 10),
        )
        .remedy("send less")),
    }
}
