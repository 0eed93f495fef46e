//! Redis, when it restarts, refuses or goes quiet.

use std::time::Duration;

use hermes_api::{ErrorKind, Memory};
use hermes_stores::{Redis, RedisSettings};
use hermes_testkit::Redis as Server;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

#[tokio::test]
async fn the_call_after_a_restart_works_and_finds_everything() {
    let mut server = Server::start(&["--appendfsync", "always"]);
    let store = redis_store(server.port);
    say(&store, "s", &["before"]).await;
    server.restart();
    store.append(&key("s"), Some(1), &messages(&["after"])).await.unwrap();
    assert_eq!(history(&store, "s").await, ["before", "after"]);
}

#[tokio::test]
async fn a_dead_server_is_named_and_forgiven() {
    let mut server = Server::start(&[]);
    let store = redis_store(server.port);
    store.check().await.unwrap();
    server.kill();
    let error = store.tail(&key("s"), 1).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unavailable);
    assert!(error.message.contains(&format!("127.0.0.1:{}", server.port)) && error.remedy.is_some());
    server.restart();
    store.check().await.unwrap();
    assert_eq!(ask_redis::<u64>(server.port, &["DBSIZE"]), 0);
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = redis_store(silent.local_addr().unwrap().port());
    let outcome = tokio::time::timeout(Duration::from_secs(60), store.check()).await.unwrap();
    assert_eq!(outcome.unwrap_err().kind, ErrorKind::Timeout);
}

#[tokio::test]
async fn an_append_whose_reply_was_lost_is_applied_once() {
    let server = Server::start(&[]);
    let (port, direct) = (server.port, redis_store(server.port));
    say(&direct, "s", &["first"]).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = redis_store(proxy.local_addr().unwrap().port());
    tokio::spawn(async move {
        let connect = async || {
            (proxy.accept().await.unwrap().0, TcpStream::connect(("127.0.0.1", port)).await.unwrap())
        };
        let ((mut client, mut upstream), mut bytes) = (connect().await, [0; 4096]);
        let length = client.read(&mut bytes).await.unwrap();
        upstream.write_all(&bytes[..length]).await.unwrap();
        assert_eq!(upstream.read_u8().await.unwrap(), b':', "the append's own reply");
        say(&direct, "s", &["meanwhile"]).await;
        drop(client);
        let (mut client, mut upstream) = connect().await;
        let _ = copy_bidirectional(&mut client, &mut upstream).await;
    });
    store.append(&key("s"), Some(1), &messages(&["once"])).await.unwrap();
    assert_eq!(history(&store, "s").await, ["first", "once", "meanwhile"]);
}

#[tokio::test]
async fn only_the_right_password_works_and_none_is_shown() {
    let server = Server::start(&["--requirepass", "right-secret"]);
    let with = |password: &str| {
        Redis::new(RedisSettings { password: Some(password.into()), ..redis_settings(server.port) }).unwrap()
    };
    assert!(!with("right-secret").check().await.unwrap().contains("secret"));
    for password in ["wrong-secret", ""] {
        let error = with(password).check().await.unwrap_err();
        assert!(error.kind == ErrorKind::Auth && !error.to_string().contains("secret"), "{error:?}");
    }

    let server = Server::start(&["--rename-command", "AUTH", ""]);
    let quoted = RedisSettings { password: Some("a-secret".into()), ..redis_settings(server.port) };
    let error = Redis::new(quoted).unwrap().check().await.unwrap_err();
    assert!(!error.to_string().contains("secret"), "{error}");
}

#[tokio::test]
async fn a_full_server_refuses_a_whole_append_and_still_reads_and_deletes() {
    let server = Server::start(&[]);
    let store = redis_store(server.port);
    say(&store, "s", &["before"]).await;
    ask_redis::<()>(server.port, &["CONFIG", "SET", "maxmemory", "1"]);
    let append = store.append(&key("s"), None, &messages(&["a", "b"])).await;
    for error in [append.unwrap_err(), store.check().await.unwrap_err()] {
        assert!(
            error.kind == ErrorKind::Storage && error.to_string().contains("raise its maxmemory"),
            "{error}"
        );
    }
    assert_eq!(history(&store, "s").await, ["before"]);
    assert!(store.delete(&key("s")).await.unwrap());
}

#[tokio::test]
async fn a_key_of_another_program_stops_an_append_before_it_writes() {
    let server = Server::start(&[]);
    ask_redis::<()>(server.port, &["SET", "hermes:sessions:agent", "theirs"]);
    let error = redis_store(server.port).append(&key("s"), None, &messages(&["a"])).await.unwrap_err();
    assert!(error.to_string().contains("another prefix"), "{error}");
    assert_eq!(ask_redis::<u64>(server.port, &["DBSIZE"]), 1);
}
