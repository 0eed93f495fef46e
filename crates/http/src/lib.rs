//! What every HTTP client of ours shares: TLS, proxies, redirects, delays, and how to name a failure.

pub mod delay;

use std::net::IpAddr;

pub use reqwest;
use reqwest::{ClientBuilder, StatusCode, Url, redirect};

pub const USER_AGENT: &str = concat!("hermes/", env!("CARGO_PKG_VERSION"));

const MOST_REDIRECTS: usize = 5;

/// A client for the server at `url` and no other.
pub fn client(url: &Url) -> ClientBuilder {
    let builder = roaming_client(url).redirect(redirect::Policy::custom(follow_within_origin)).referer(false);
    // Reading the system's roots takes longer than a whole run against a local server.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// A client that starts at `url` and follows redirects to any server, so it needs roots even for plain HTTP.
pub fn roaming_client(url: &Url) -> ClientBuilder {
    // This fails only if the process already has a provider, which serves as well.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().user_agent(USER_AGENT);
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// A key must not travel to another server, and the other statuses would turn a POST into a GET.
fn follow_within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let follow = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
        && attempt.previous().len() <= MOST_REDIRECTS
        && attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if follow { attempt.follow() } else { attempt.stop() }
}

/// Whether connecting to `url` stays on this machine. That holds for `0.0.0.0`, though listening there doesn't.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// The innermost error, without the URL, which may hold a secret. The outer ones only name layers.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

#[cfg(test)]
mod tests {
    use hermes_testkit::{Response, Server};

    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback() {
        let is_loopback = |host| is_loopback(&Url::parse(&format!("http://{host}:1")).unwrap());
        for host in
            ["localhost", "LOCALHOST.", "a.localhost", "127.9.8.7", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
        {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[tokio::test]
    async fn only_a_roaming_client_follows_a_redirect_to_another_server() {
        let other = Server::replying([Response::new(200, "text/plain")]);
        let first = Server::replying([Response::new(307, "text/plain").header("location", &other.url())]);
        let url = Url::parse(&first.url()).unwrap();
        for (builder, status) in [(client(&url), 307), (roaming_client(&url), 200)] {
            assert_eq!(builder.build().unwrap().get(url.clone()).send().await.unwrap().status(), status);
        }
    }
}
