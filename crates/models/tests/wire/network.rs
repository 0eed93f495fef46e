//! Connections, redirects, proxies and secrets.

use std::process::Command;

use crate::support::*;

fn redirect(status: u16, location: &str) -> Response {
    Response::new(status, "text/plain").header("location", location)
}

/// Runs `test` again in a process of its own, since the environment is shared by every thread.
fn rerun_with(test: &str, environment: &[(&str, &str)]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("network::{test}")]).env_clear().env("RERUN", "1");
    let output = command.envs(environment.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

fn is_rerun() -> bool {
    std::env::var_os("RERUN").is_some()
}

#[tokio::test]
async fn connections_are_opened_late_and_reused() {
    let rig = Rig::new([fails(503, "Busy."), says("ok")]);
    assert_eq!(rig.server.connections(), 0);
    rig.error().await;
    for _ in 0..20 {
        rig.reply().await;
    }
    assert!(rig.server.connections() < 5, "{} connections", rig.server.connections());
}

#[tokio::test]
async fn loopback_goes_direct_and_other_hosts_through_the_proxy() {
    if is_rerun() {
        for host in ["127.0.0.1", "localhost"] {
            let rig = Rig::with([says("direct")], |s| {
                s.endpoint = s.endpoint.take().map(|url| url.replace("127.0.0.1", host))
            });
            assert_eq!(rig.reply().await.message.content, "direct");
        }
        let remote = Rig::with([], |settings| settings.endpoint = Some("http://model.invalid/v1".into()));
        return assert_eq!(remote.reply().await.message.content, "proxied");
    }
    let proxy = Server::replying([says("proxied")]);
    rerun_with("loopback_goes_direct_and_other_hosts_through_the_proxy", &[("HTTP_PROXY", &proxy.url())]);
    let paths: Vec<_> = proxy.received().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["http://model.invalid/v1/chat/completions"]);
}

#[tokio::test]
async fn plain_http_needs_no_root_certificates() {
    if is_rerun() {
        return assert_eq!(Rig::new([says("ok")]).reply().await.message.content, "ok");
    }
    rerun_with("plain_http_needs_no_root_certificates", &[("SSL_CERT_FILE", "/no/such/bundle")]);
}

#[tokio::test]
async fn https_to_a_plain_server_is_explained() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rig = Rig::with([], |settings| {
        settings.endpoint = Some(format!("https://{}", listener.local_addr().unwrap()))
    });
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        stream.read_to_end(&mut Vec::new()).await
    });
    assert_eq!(rig.error().await.kind, ErrorKind::Config);
}

#[tokio::test]
async fn a_redirect_within_the_server_is_followed_but_not_for_ever() {
    let rig =
        Rig::with([redirect(307, "/moved"), says("ok")], |settings| settings.api_key = Some("k".into()));
    assert_eq!(rig.body_of(&question()).await, rig.bodies()[0]);
    assert_eq!(rig.server.received()[1].headers["authorization"], "Bearer k");
    assert_eq!(Rig::new([redirect(308, "/again")]).error().await.kind, ErrorKind::Config);
}

#[tokio::test]
async fn a_redirect_to_another_server_is_not_followed() {
    let other = Server::replying([says("ok")]);
    let error = Rig::new([redirect(307, &format!("{}/v2?token=sesame", other.url()))]).error().await;
    assert!(error.message.ends_with(&format!("redirects to {}/v2 (HTTP 307)", other.url())), "{error}");
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_login_in_the_url_becomes_basic_authentication() {
    let rig = Rig::with([says("ok")], |s| {
        s.endpoint = s.endpoint.take().map(|url| url.replace("//", "//me:p%40ss@"))
    });
    rig.reply().await;
    assert_eq!(rig.server.received()[0].headers["authorization"], "Basic bWU6cEBzcw==");
}

#[tokio::test]
async fn no_secret_is_in_the_name_the_stored_state_or_an_error_that_quotes_it() {
    let quoted = "sesame-key sesame-header sesame@login sesame%40login sesame/query bWU6c2VzYW1lQGxvZ2lu";
    let across_the_cut = format!("{}sesame-key", "x".repeat(573));
    let reasons = finish(deltas([json!({"reasoning": "Hm", "content": "ok"})]), "stop");
    let rig = Rig::with([fails(401, quoted), fails(401, &across_the_cut), reasons], |settings| {
        let url = settings.endpoint.take().unwrap().replace("//", "//me:sesame%40login@");
        settings.endpoint = Some(format!("{url}?key=sesame%2Fquery"));
        (settings.model_name, settings.api_key) = (None, Some("sesame-key".into()));
        settings.headers = vec![("x-auth".into(), "Token sesame-header".into())];
    });
    let told =
        format!("{} {} {} {:?}", rig.model.name(), rig.error().await, rig.error().await, rig.reply().await);
    assert!(!told.contains("sesa") && !told.contains("bWU6"), "{told}");
}

#[test]
fn settings_that_cannot_be_sent_are_refused_without_being_quoted() {
    let base = Settings { endpoint: Some("http://127.0.0.1:1".into()), ..Settings::default() };
    for (settings, key) in [
        (Settings { api_key: Some("sesame\nkey".into()), ..base.clone() }, "model.api_key"),
        (Settings { headers: vec![("x: sesame".into(), "v".into())], ..base.clone() }, "model.headers"),
        (Settings { endpoint: Some("ftp://me:sesame@host".into()), ..base.clone() }, "model.endpoint"),
    ] {
        let error = connect(settings).err().unwrap();
        assert!(
            error.kind == ErrorKind::Config
                && error.message.contains(key)
                && !error.message.contains("sesame"),
            "{error}"
        );
    }
}
