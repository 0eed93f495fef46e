//! Redis's settings, expiry and format, against a real server.

use std::{fs, net::TcpListener, time::Duration};

use hermes_api::{ErrorKind, Memory, Summary, Tail};
use hermes_stores::{Redis, RedisSettings};
use hermes_testkit::{Redis as Server, wait_until};

use crate::support::*;

fn at_url(url: &str) -> RedisSettings {
    RedisSettings { url: Some(url.into()), ..Default::default() }
}

fn with_ttl(port: u16, ttl: Duration) -> Redis {
    Redis::new(RedisSettings { ttl: Some(ttl), ..redis_settings(port) }).unwrap()
}

#[tokio::test]
async fn fields_override_the_url() {
    let server = Server::start(&["--user", "ana", "on", ">p@ss/word", "~mine:*", "+@all"]);
    let store = Redis::new(RedisSettings {
        url: Some("redis://nobody:wrong@localhost:1/1".into()),
        db: Some(2),
        username: Some("ana".into()),
        password: Some("p@ss/word".into()),
        prefix: Some("mine:".into()),
        ..redis_settings(server.port)
    });
    let store = store.unwrap();
    store.check().await.unwrap();
    say(&store, "s", &["hello"]).await;
    assert!(ask_redis::<String>(server.port, &["INFO", "keyspace"]).contains("db2:keys=2,"));

    let url = format!("redis://ana:p%40ss%2Fword@127.0.0.1:{}/2", server.port);
    let same = Redis::new(RedisSettings { prefix: Some("mine:".into()), ..at_url(&url) }).unwrap();
    assert_eq!(found(&same, "hello").await, ["hello"]);
}

#[test]
fn bad_settings_are_refused_without_their_password() {
    for settings in [
        at_url("http://:hunter2@127.0.0.1"),
        at_url("redis://:hunter2@127.0.0.1/hunter2"),
        at_url("redis://:hunter2@127.0.0.1:99999"),
        at_url("rediss://:hunter2@127.0.0.1/#insecure"),
        RedisSettings { host: Some("redis://:hunter2@127.0.0.1".into()), ..Default::default() },
        RedisSettings { ttl: Some(Duration::ZERO), ..Default::default() },
    ] {
        let error = Redis::new(settings).err().unwrap();
        assert!(error.kind == ErrorKind::Config && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn each_write_renews_the_ttl() {
    let server = Server::start(&[]);
    let (session, index) = ("hermes:session:5:agent:s", "hermes:sessions:agent");
    let left = |key| ask_redis::<i64>(server.port, &["TTL", key]);
    let hours = |hours: u64| with_ttl(server.port, Duration::from_secs(hours * 3600));
    say(&hours(1), "s", &["a"]).await;
    assert!((1..=3600).contains(&left(session)) && (1..=3600).contains(&left(index)));
    say(&hours(2), "s", &["b"]).await;
    assert!(left(session) > 3600 && left(index) > 3600);
    hours(3).set_summary(&key("s"), &Summary { text: "a".into(), end: 1 }).await.unwrap();
    say(&hours(1), "brief", &["c"]).await;
    assert!(left(session) > 7200 && left(index) > 7200);
    say(&redis_store(server.port), "s", &["d"]).await;
    say(&with_ttl(server.port, Duration::MAX), "long", &["e"]).await;
    assert_eq!((left(session), left(index)), (-1, -1));
}

#[tokio::test]
async fn an_expired_session_is_gone_from_everywhere() {
    let server = Server::start(&[]);
    let (brief, lasting) = (with_ttl(server.port, Duration::from_millis(20)), redis_store(server.port));
    let wait_for_keys =
        |count| wait_until("expiry", || ask_redis::<Vec<String>>(server.port, &["KEYS", "*"]).len() == count);
    say(&brief, "brief", &["hello"]).await;
    wait_for_keys(0);

    say(&lasting, "lasting", &["hello"]).await;
    say(&brief, "brief", &["hello"]).await;
    wait_for_keys(2);
    assert_eq!(brief.tail(&key("brief"), 5).await.unwrap(), Tail::default());
    assert_eq!(listed(&brief, 1).await, ["lasting"]);
    assert_eq!(found(&brief, "hello").await.len(), 1);
    say(&lasting, "lasting", &["again"]).await;
    assert_eq!(ask_redis::<u64>(server.port, &["ZCARD", "hermes:sessions:agent"]), 1);
}

/// People have such keys: never edit this to make it pass.
#[tokio::test]
async fn version_1_is_read_and_a_newer_one_is_left_alone() {
    let server = Server::start(&[]);
    let (store, session) = (redis_store(server.port), "hermes:session:5:agent:s");
    let set = |field, value| ask_redis::<()>(server.port, &["HSET", session, field, value]);
    set("format", "1");
    set("length", "1");
    set("0", r#"{"role":"user","content":"你好"}"#);
    set("summary", "A greeting.");
    set("summary_end", "1");
    ask_redis::<()>(server.port, &["ZADD", "hermes:sessions:agent", "1700000000000001", session]);

    let summary = Some(Summary { text: "A greeting.".into(), end: 1 });
    assert_eq!(
        store.tail(&key("s"), 5).await.unwrap(),
        Tail { messages: messages(&["你好"]), end: 1, summary }
    );
    assert_eq!(store.sessions(AGENT, 5).await.unwrap()[0].updated.to_string(), "2023-11-14T22:13:20.000001Z");

    set("format", "2");
    let error = store.append(&key("s"), None, &messages(&["more"])).await.unwrap_err();
    assert!(error.kind == ErrorKind::Storage && error.to_string().contains("upgrade"), "{error}");
    assert_eq!(ask_redis::<u64>(server.port, &["HLEN", session]), 5);
}

/// Trust comes from the environment, hence the child.
#[tokio::test]
async fn tls_needs_a_trusted_certificate() {
    if let Some(url) = child_argument() {
        let store = Redis::new(at_url(&url)).unwrap();
        return say(&store, "s", &["over TLS"]).await;
    }
    let folder = tempfile::TempDir::new().unwrap();
    let [certificate, secret] =
        ["cert.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(&certificate, pair.cert.pem()).unwrap();
    fs::write(&secret, pair.signing_key.serialize_pem()).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let files = ["--tls-cert-file", &certificate, "--tls-key-file", &secret];
    let server = Server::start(&[["--tls-port", &port, "--tls-auth-clients", "no"], files].concat());

    let url = format!("rediss://127.0.0.1:{port}");
    let error = Redis::new(at_url(&url)).unwrap().check().await.unwrap_err();
    assert!(error.to_string().contains("SSL_CERT_FILE"), "{error}");
    assert_passes(child(&url).env("SSL_CERT_FILE", &certificate));
    assert_eq!(history(&redis_store(server.port), "s").await, ["over TLS"]);
}
