//! The requests that a board makes at boot. Hermes never offers it firmware.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use hermes_devices::{Applicant, Hub, Peer, Protocol, random_hex};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{Make, Refusal, Wire, identity::Identity};

const MAX_BODY_BYTES: usize = 32 << 10;
const BODY_TIME: Duration = Duration::from_secs(10);

enum Standing {
    Approved { id: String, token: String },
    Waiting { code: String },
}

/// For an owner who tries the address in a browser.
pub(crate) async fn explain() -> &'static str {
    "This is Hermes. Give this address to a Xiaozhi board as its OTA URL.\n"
}

pub(crate) async fn configure(
    State(wire): State<Arc<Wire>>,
    Extension(peer): Extension<Peer>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let (identity, url) = (Identity::of(&headers, &uri)?, socket_url(&wire.hub, &headers, &uri, peer)?);
    let (make, now) = (make_in(body).await?, Timestamp::now());
    // A key that is left out keeps the value that an earlier server gave it.
    let mut answer = json!({
        "websocket": {"url": url, "token": "", "version": 1},
        "server_time": {"timestamp": now.as_millisecond(), "timezone_offset": TimeZone::system().to_offset(now).seconds() / 60},
    });
    match standing(&wire.hub, identity, peer, &make.description).await? {
        Standing::Approved { id, token } => {
            wire.makes.lock().insert(id, make);
            answer["websocket"]["token"] = token.into();
        }
        // The board polls only if it has a challenge. The answer to it needs the maker's key to check.
        Standing::Waiting { code } => {
            let (message, challenge) = (format!("hermes device approve {code}"), random_hex::<16>()?);
            answer["activation"] =
                json!({"code": code, "message": message, "challenge": challenge, "timeout_ms": 30_000});
        }
    }
    Ok(Json(answer))
}

pub(crate) async fn activate(
    State(wire): State<Arc<Wire>>,
    Extension(peer): Extension<Peer>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let (identity, make) = (Identity::of(&headers, &uri)?, make_in(body).await?);
    Ok(match standing(&wire.hub, identity, peer, &make.description).await? {
        Standing::Approved { .. } => (StatusCode::OK, Json(json!({"status": "approved"}))),
        Standing::Waiting { .. } => (StatusCode::ACCEPTED, Json(json!({"status": "pending"}))),
    })
}

/// These routes give tokens to callers that have no credential yet. So that no site can ask for one through a
/// visitor's browser, a page has to come from the visitor's own machine.
pub(crate) async fn screen_pages(request: Request, next: Next) -> Result<Response, Refusal> {
    let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
        return Ok(next.run(request).await);
    };
    let is_loopback = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    };
    if !Uri::try_from(origin.as_bytes()).is_ok_and(|page| page.host().is_some_and(is_loopback)) {
        let error = Error::new(ErrorKind::Refused, "a web page from this origin may not act as a device");
        return Err(error.remedy("serve the page from http://localhost").into());
    }
    let mut response = match *request.method() {
        Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
        _ => next.run(request).await,
    };
    let allowed = HeaderValue::from_static("content-type, device-id, client-id, authorization");
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, allowed),
        (header::VARY, header::ORIGIN.into()),
    ]);
    Ok(response)
}

async fn standing(
    hub: &Hub,
    Identity { mac, client_id, .. }: Identity,
    peer: Peer,
    description: &str,
) -> Result<Standing> {
    if let Some(id) = hub.id_of_mac(&mac) {
        if let Some(revoked) =
            hub.key(&id, Protocol::Xiaozhi).err().filter(|error| error.kind == ErrorKind::Auth)
        {
            return Err(revoked);
        }
        match hub.claim(&id, &client_id).await {
            Ok(token) => return Ok(Standing::Approved { id, token }),
            // A board that was erased has a new Client-Id, and its owner has to vouch for that.
            Err(error) if matches!(error.kind, ErrorKind::Auth | ErrorKind::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    let pairing = hub.ask_to_pair(Applicant {
        protocol: Protocol::Xiaozhi,
        id: format!("xiaozhi-{}", &mac.replace(':', "")[6..]),
        mac: Some(mac),
        binding: client_id,
        address: peer.address.ip().to_string(),
        description: description.into(),
    })?;
    Ok(Standing::Waiting { code: pairing.code })
}

/// Every key is optional, and so is the body.
async fn make_in(body: Body) -> Result<Make> {
    let bytes =
        timeout(BODY_TIME, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok).ok_or_else(
            || {
                Error::new(ErrorKind::Input, "the body is over 32 KiB, or did not come within 10 s")
                    .remedy("send less")
            },
        )?;
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let text = |pointer| body.pointer(pointer).and_then(Value::as_str).map(|text| excerpt(text, 64));
    Ok(Make {
        firmware: text("/application/version").unwrap_or_default(),
        description: text("/board/name").or(text("/board/type")).unwrap_or_default(),
    })
}

fn socket_url(hub: &Hub, headers: &HeaderMap, uri: &Uri, peer: Peer) -> Result<String> {
    if let Some(url) = &hub.settings().hub.url {
        let url = url.strip_prefix("http").map_or(url.clone(), |rest| format!("ws{rest}"));
        return Ok(format!("{}/xiaozhi/v1/", url.trim_end_matches('/')));
    }
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = host.or(uri.authority().cloned()).ok_or_else(|| {
        Error::new(ErrorKind::Input, "the request has no usable `Host`").remedy("send one, or set `hub.url`")
    })?;
    Ok(format!("{}://{host}/xiaozhi/v1/", if peer.is_tls { "wss" } else { "ws" }))
}
