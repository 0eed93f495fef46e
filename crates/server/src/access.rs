//! Who may call. With a token, whoever has it; without, this machine's programs, but no web page.

use std::net::{IpAddr, SocketAddr};

use axum::http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{AUTHORIZATION, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL},
    uri::Authority,
};
use hermes_runtime::{
    api::Result,
    config::{Project, ServerConfig},
};
use subtle::ConstantTimeEq;

use crate::failure::Failure;

/// A browser can't give a WebSocket headers, so it offers this subprotocol, and the token as a second one.
pub(crate) const TOKEN_PROTOCOL: &str = "bearer";

pub(crate) fn check_exposure(project: &Project, address: SocketAddr) -> Result<()> {
    let agent = project.main();
    if agent
        .config
        .server
        .allowed_origins
        .iter()
        .any(|origin| origin.contains('*') || !origin.contains("://"))
    {
        let (message, remedy) =
            ("an origin is one site, with no wildcard", "write each like https://chat.example.com");
        return Err(agent.problem("/server/allowed_origins", message, remedy).into());
    }
    let (message, remedy) = match &agent.config.server.token {
        None if !address.ip().is_loopback() => (
            format!(
                "without `server.token`, anyone who can reach {} could use the agent and its tools",
                address.ip()
            ),
            "add `server: {token: \"${HERMES_TOKEN}\"}` with a long random value, or listen on 127.0.0.1",
        ),
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => (
            "`server.token` can't be sent in a header".into(),
            "use ASCII letters, digits and punctuation only",
        ),
        _ => return Ok(()),
    };
    Err(agent.problem("/server/token", message, remedy).into())
}

/// The request's `Origin`, if the config lets that page call from a browser.
pub(crate) fn invited(settings: &ServerConfig, headers: &HeaderMap) -> Option<HeaderValue> {
    let is_it = |origin: &HeaderValue, allowed: &String| {
        origin.as_bytes().eq_ignore_ascii_case(allowed.trim_end_matches('/').as_bytes())
    };
    headers
        .get(ORIGIN)
        .filter(|origin| settings.allowed_origins.iter().any(|allowed| is_it(origin, allowed)))
        .cloned()
}

/// An open route needs no token.
pub(crate) fn admit(settings: &ServerConfig, headers: &HeaderMap, is_open: bool) -> Result<(), Failure> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    if let Some(token) = &settings.token {
        return match is_open || bears(headers, token) {
            true => Ok(()),
            false => {
                Err(Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", "the token is missing or wrong")
                    .remedy("send `server.token` in the header `Authorization: Bearer TOKEN`"))
            }
        };
    }
    let forbid =
        |message, remedy| Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", message).remedy(remedy));
    // A page can have its own name resolve to this machine, but the browser still sends that name.
    let host = header(HOST).unwrap_or("localhost");
    if !host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) {
        return forbid(
            "the `Host` header doesn't name this machine",
            "use 127.0.0.1 or localhost, or set `server.token`",
        );
    }
    let is_own =
        |origin: &str| origin.strip_prefix("http://").is_some_and(|from| from.eq_ignore_ascii_case(host));
    if !header(ORIGIN).is_none_or(is_own) && invited(settings, headers).is_none() {
        return forbid(
            "this request comes from another site's page",
            "list that site in `server.allowed_origins`",
        );
    }
    Ok(())
}

pub(crate) fn bears(headers: &HeaderMap, token: &str) -> bool {
    let header = |name| headers.get(name)?.to_str().ok();
    let sent = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
    let sent = sent.or_else(|| header(SEC_WEBSOCKET_PROTOCOL)?.split_once(','));
    let sent =
        sent.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, sent)| sent.trim());
    sent.as_bytes().ct_eq(token.as_bytes()).into()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
