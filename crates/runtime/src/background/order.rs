//! What is stored of a background task besides its journal. The 1 in each key is the version of its value.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, KeyValue, Object, Opening, Result, Revision, Task, text::digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::Request;

/// Outside a cluster, until each has ended.
pub(super) const ORDERS: &str = "background/1/orders/";
const RECEIPTS: &str = "background/1/receipts/";
const KEYED: char = 'k';

/// The request as it came, before any hook or redaction.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub id: String,
    pub agent: String,
    pub session: Option<String>,
    pub input: String,
    pub metadata: Object,
    pub params: Object,
    pub trace: Option<String>,
    pub created: Timestamp,
}

/// It outlasts the order, so that a repeated request is known, and has none of the user's text.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub id: String,
    agent: String,
    session: Option<String>,
    pub created: Timestamp,
    /// A digest of the request.
    pub asked: String,
    pub has_ended: bool,
}

impl Order {
    /// The id says which receipt is the key's, and yet is new if the key is used again another day.
    pub fn id_for(key: &str) -> String {
        format!("{}{KEYED}{}", &digest(key)[..16], Request::new_id())
    }

    pub fn key(id: &str) -> String {
        format!("{ORDERS}{id}/")
    }

    pub fn encode(&self) -> Vec<u8> {
        json!(self).to_string().into_bytes()
    }
}

impl Receipt {
    pub fn of(order: &Order, asked: String) -> Self {
        let (id, agent, session) = (order.id.clone(), order.agent.clone(), order.session.clone());
        Self { id, agent, session, created: order.created, asked, has_ended: false }
    }

    /// The same for all ids of one idempotency key.
    pub fn key(id: &str) -> String {
        let shared = id.split_once(KEYED).filter(|(key, own)| (key.len(), own.len()) == (16, 16));
        format!("{RECEIPTS}{}", shared.map_or(id, |(key, _)| key))
    }

    /// It may be that of another task with the same idempotency key.
    pub async fn get(keys: &dyn KeyValue, id: &str) -> Result<Option<Self>> {
        keys.get(&Self::key(id)).await?.map(|found| decode(&found.value)).transpose()
    }

    /// Only this very task's.
    pub async fn get_own(keys: &dyn KeyValue, id: &str) -> Result<Option<Self>> {
        Ok(Self::get(keys, id).await?.filter(|receipt| receipt.id == id))
    }

    pub async fn put(&self, keys: &dyn KeyValue, ttl: Duration, expected: Revision) -> Result<()> {
        keys.put(&Self::key(&self.id), json!(self).to_string().as_bytes(), Some(ttl), expected)
            .await
            .map(drop)
    }

    pub fn waiting(self) -> Task {
        let (Self { id, agent, session, created, .. }, (input, metadata, params)) =
            (self, Default::default());
        Task::replay(
            Opening { id, agent, session, input, metadata, params, created, background: true },
            Vec::new(),
        )
    }
}

pub(super) fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        Error::new(ErrorKind::Storage, format!("a stored background task can't be read: {error}"))
            .remedy("if a newer Hermes accepted it, upgrade this one")
    })
}
