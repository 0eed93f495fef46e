//! The protocol of Xiaozhi voice boards.
//!
//! At boot a board asks `ota` where to connect, and gets a token or a pairing code. When it is woken it opens a
//! `socket`, over which a `session` carries its voice, and the calls to its `tools`.

mod framing;
mod identity;
mod messages;
mod ota;
mod session;
mod socket;
mod tools;

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Json, Router,
    extract::{State, WebSocketUpgrade},
    http::{HeaderMap, StatusCode, Uri},
    middleware::from_fn,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use hermes_api::{Error, ErrorKind};
use hermes_devices::{Hub, Peer};
use parking_lot::Mutex;
use serde_json::json;

use crate::{framing::Framing, identity::Identity, session::Caller};

/// For `fuzz/`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{framing::Framing, messages::Said, tools::Tools};
}

struct Wire {
    hub: Hub,
    /// By the device's id. A board tells it only at boot, and the hub takes it only with a connection.
    makes: Mutex<HashMap<String, Make>>,
}

#[derive(Clone)]
struct Make {
    firmware: String,
    description: String,
}

struct Refusal(Error);

pub fn routes(hub: &Hub) -> Router {
    let configuration = get(ota::explain).post(ota::configure).layer(from_fn(ota::screen_pages));
    let activation = post(ota::activate).layer(from_fn(ota::screen_pages));
    [("ota", configuration), ("ota/activate", activation), ("v1", get(connect))]
        .into_iter()
        .fold(Router::new(), |router, (path, route)| {
            router
                .route(&format!("/xiaozhi/{path}"), route.clone())
                .route(&format!("/xiaozhi/{path}/"), route)
        })
        .with_state(Arc::new(Wire { hub: hub.clone(), makes: Mutex::default() }))
}

async fn connect(
    State(wire): State<Arc<Wire>>,
    Extension(peer): Extension<Peer>,
    uri: Uri,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let identity = Identity::of(&headers, &uri)?;
    let (id, key) = identity.prove(&wire.hub).inspect_err(|error| {
        tracing::warn!("the board {} at {} is refused: {}", identity.mac, peer.address.ip(), error.message);
    })?;
    let version =
        headers.get("protocol-version").map(|version| version.to_str().ok().and_then(|it| it.parse().ok()));
    let framing = version.map(|version| Framing::of(version.unwrap_or_default())).transpose()?;
    let make = wire.makes.lock().get(&id).cloned();
    let caller = Caller { id, key, address: peer.address.to_string(), framing, make };
    Ok(socket::limit(upgrade)
        .on_upgrade(move |socket| session::serve(wire.hub.clone(), caller, socket.into())))
}

impl Wire {}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Error { kind, message, remedy, .. } = self.0;
        let status = match kind {
            ErrorKind::Input => StatusCode::BAD_REQUEST,
            ErrorKind::Auth | ErrorKind::Refused => StatusCode::FORBIDDEN,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(json!({"error": kind, "message": message, "remedy": remedy}))).into_response()
    }
}
