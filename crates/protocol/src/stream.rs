//! What a call sends before its result. The caller grants credit as it reads, so a slow reader slows
//! that one stream and never the connection.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use hermes_api::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{Peer, frame};

/// How many chunks a call may send before it has been granted any credit.
pub const WINDOW: usize = 32;
/// Binary data travels in pieces this small, so that a cancel never waits behind a long file.
pub const MAX_BINARY_CHUNK: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Chunk {
    Value(Value),
    Bytes(Vec<u8>),
}

impl Chunk {
    pub(crate) fn from_params(mut params: Value) -> Option<Self> {
        match params.get("bytes") {
            Some(encoded) => {
                let bytes = BASE64_STANDARD.decode(encoded.as_str()?).ok()?;
                (bytes.len() <= MAX_BINARY_CHUNK).then_some(Self::Bytes(bytes))
            }
            None => Some(Self::Value(params.get_mut("value")?.take())),
        }
    }
}

/// Sending waits for credit, and fails once the call is cancelled or over.
#[derive(Clone)]
pub struct ChunkSender {
    pub(crate) peer: Peer,
    pub(crate) id: u64,
    pub(crate) credit: Arc<Semaphore>,
}

impl ChunkSender {
    pub async fn value(&self, value: Value) -> Result<()> {
        self.send(json!({"id": self.id, "value": value})).await
    }

    pub async fn bytes(&self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(MAX_BINARY_CHUNK) {
            self.send(json!({"id": self.id, "bytes": BASE64_STANDARD.encode(piece)})).await?;
        }
        Ok(())
    }

    async fn send(&self, params: Value) -> Result<()> {
        self.credit.acquire().await.map_err(|_| Error::cancelled())?.forget();
        self.peer.notify(frame::CHUNK, params)
    }
}
