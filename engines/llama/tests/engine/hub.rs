//! Fetching from a scripted hub.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use hermes_api::ErrorKind;
use hermes_protocol::{Chunk, Reply, methods::LoadModel};
use hermes_testkit::{Received, Response, Server};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    harness::{EXECUTABLE, Engine, Home, ask, wait_until},
    puppet,
};

const STORED: &str = "hermes/owner/name.gguf";

fn entry(path: &str, content: &[u8]) -> Value {
    let sha256: String = digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    json!({"path": path, "size": content.len(), "lfs": {"oid": sha256}})
}

fn bytes(content: &[u8]) -> Response {
    Response::new(200, "application/octet-stream").bytes(content)
}

fn honouring_range(request: &Received, content: &[u8]) -> Response {
    let Some(range) = request.headers.get("range") else { return bytes(content) };
    let start: usize = range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    Response::new(206, "application/octet-stream").bytes(&content[start..])
}

/// Lists one real GGUF file. `serve` is given how many times it has been asked for before.
async fn hub(serve: impl Fn(usize, &Received, &[u8]) -> Response + Send + Sync + 'static) -> Server {
    let (model, count) = (puppet::gguf(&puppet::script("ok")).await, AtomicUsize::new(0));
    Server::start(move |request| match request.path.ends_with("/tree/main") {
        true => Response::json(200, json!([entry("m-Q8_0.gguf", &model)])),
        false => serve(count.fetch_add(1, Ordering::SeqCst), request, &model),
    })
}

/// Serves the files of a folder, as every repository but Qwen's.
fn safetensors_hub(home: &Home, edit: impl Fn(Vec<u8>) -> Vec<u8>) -> Server {
    puppet::write_folder(&home.path("source"), &puppet::script("ok"));
    let files = ["config.json", "model.safetensors", "tokenizer.json"].map(|name| {
        let content = fs::read(home.path("source").join(name)).unwrap();
        (name, if name == "config.json" { edit(content) } else { content })
    });
    Server::start(move |request| match files.iter().find(|(name, _)| request.path.ends_with(name)) {
        _ if request.path.contains("Qwen") => Response::json(403, json!({})),
        Some((_, content)) => bytes(content),
        None => Response::json(200, files.iter().map(|(name, content)| entry(name, content)).collect()),
    })
}

async fn start(command: &mut Command, hub: &Server) -> Engine {
    Engine::start(command.env("HF_ENDPOINT", hub.url()), json!({"model": "owner/name"})).await
}

fn ranges(hub: &Server) -> Vec<Option<String>> {
    let downloads = hub.received().into_iter().filter(|request| request.path.contains("/resolve/"));
    downloads.map(|request| request.headers.get("range").cloned()).collect()
}

#[tokio::test]
async fn announces_then_downloads_and_afterwards_needs_no_hub() {
    let (home, hub) = (Home::new(), hub(|_, _, model| bytes(model)).await);
    let engine = start(home.command().env("HF_TOKEN", "secret"), &hub).await;
    assert!(engine.check().await.unwrap().contains("not on this machine"));
    assert_eq!(ranges(&hub), []);

    let (name, progress) = engine.load().await.unwrap();
    let size = home.path(STORED).metadata().unwrap().len();
    assert_eq!(name, "owner/name");
    let notice = format!("Downloading owner/name ({size} bytes) to {}", home.path(STORED).display());
    assert_eq!((&progress[0].message, progress[0].bytes), (&notice, None));
    assert_eq!(progress.last().unwrap().bytes, Some((size, size)));
    assert!(hub.received().iter().all(|request| request.headers["authorization"] == "Bearer secret"));

    let offline = Engine::start(&mut home.command(), json!({"model": "owner/name"})).await;
    assert!(offline.check().await.unwrap().contains("is on this machine"));
    assert_eq!(offline.load().await.unwrap().1, []);
}

#[tokio::test]
async fn the_default_is_the_first_that_can_be_had_and_only_its_gguf_is_kept() {
    let home = Home::new();
    let hub = safetensors_hub(&home, |config| config);
    let engine = Engine::start(home.command().env("HF_ENDPOINT", hub.url()), json!({})).await;
    assert_eq!(engine.load().await.unwrap().0, "HuggingFaceTB/SmolLM2-1.7B-Instruct");
    assert_eq!(hub.received()[0].path, "/api/models/Qwen/Qwen3-1.7B-GGUF/tree/main");
    assert_eq!(engine.complete(&ask("Hi")).await.unwrap().message.content, "ok");
    let kept = home.path("hermes/HuggingFaceTB").read_dir().unwrap().map(Result::unwrap);
    assert_eq!(kept.filter(|entry| entry.metadata().unwrap().len() > 0).count(), 1);
    assert!(Engine::start(&mut home.command(), json!({})).await.load().await.is_ok());
}

#[tokio::test]
async fn an_unsupported_architecture_is_refused_before_its_weights_are_fetched() {
    let home = Home::new();
    let hub = safetensors_hub(&home, |config| puppet::patched(config, "llama", "mamba"));
    let error = start(&mut home.command(), &hub).await.load().await.unwrap_err();
    assert!(error.message.contains("mamba") && error.remedy.unwrap().contains("GGUF"));
    assert!(hub.received().iter().all(|request| !request.path.ends_with("safetensors")));
}

#[tokio::test]
async fn a_killed_download_is_not_trusted_and_resumes() {
    let home = Home::new();
    let hub = hub(|count, request, model| match count {
        0 => bytes(&model[..1000]).hang(),
        _ => honouring_range(request, model),
    });
    let hub = hub.await;
    let mut killed = start(&mut home.command(), &hub).await;
    let _load = killed.begin(&LoadModel {});
    let partial = home.path("hermes/owner/name.gguf.partial/m-Q8_0.gguf");
    wait_until("the first bytes", move || partial.metadata().is_ok_and(|file| file.len() == 1000)).await;
    killed.child.kill().await.unwrap();

    let engine = start(&mut home.command(), &hub).await;
    assert!(engine.check().await.unwrap().contains("not on this machine"));
    engine.load().await.unwrap();
    assert_eq!(ranges(&hub), [None, Some("bytes=1000-".into())]);
}

#[tokio::test]
async fn a_cut_or_silent_download_is_tried_again_even_if_the_hub_ignores_ranges() {
    let hub = hub(|count, _, model| match count {
        0 => bytes(&model[..1000]).cut(),
        1 => bytes(&model[..10]).hang(),
        _ => bytes(model),
    });
    let (home, hub) = (Home::new(), hub.await);
    start(home.command().env("HF_HUB_DOWNLOAD_TIMEOUT", "3"), &hub).await.load().await.unwrap();
}

#[tokio::test]
async fn a_hub_that_keeps_failing_is_given_up_on() {
    let (home, hub) = (Home::new(), hub(|_, _, model| bytes(&model[..1000]).cut()).await);
    let error = start(&mut home.command(), &hub).await.load().await.unwrap_err();
    assert_eq!((error.kind, home.path(STORED).exists()), (ErrorKind::Unavailable, false));
}

#[tokio::test]
async fn wrong_bytes_are_thrown_away() {
    let hub = hub(|count, request, model| match count {
        0 => bytes(&puppet::patched(model.to_vec(), "llama", "camel")),
        1 => bytes(&model[1..]),
        2 => bytes(model).bytes("more"),
        _ => honouring_range(request, model),
    });
    let (home, hub) = (Home::new(), hub.await);
    let engine = start(&mut home.command(), &hub).await;
    for _ in 0..3 {
        assert!(engine.load().await.unwrap_err().message.contains("size or checksum"));
        assert!(!home.path(STORED).exists());
    }
    // The start of some older version of the file.
    fs::write(home.path("hermes/owner/name.gguf.partial/m-Q8_0.gguf"), "stale").unwrap();
    engine.load().await.unwrap();
}

#[tokio::test]
async fn a_second_process_waits_and_takes_over_when_the_first_is_cancelled() {
    let hub = hub(|count, _, model| if count == 0 { bytes(&[]).hang() } else { bytes(model) });
    let (home, hub) = (Home::new(), Arc::new(hub.await));
    let mut engines = Vec::new();
    for _ in 0..3 {
        engines.push(start(&mut home.command(), &hub).await);
    }
    let first = engines[0].begin(&LoadModel {});
    let watched = hub.clone();
    wait_until("the first download", move || ranges(&watched).len() == 1).await;
    let mut waiting = [1, 2].map(|index| engines[index].begin(&LoadModel {}));
    for load in &mut waiting {
        let Reply::Chunk(Chunk::Value(notice)) = load.next().await.unwrap() else { panic!("no notice") };
        assert!(notice["message"].as_str().unwrap().starts_with("Waiting for another process"));
    }
    drop(first);
    let [second, third] = &mut waiting;
    tokio::try_join!(second.result(), third.result()).unwrap();
    assert_eq!(ranges(&hub).len(), 2);
}

#[tokio::test]
async fn a_write_that_fails_leaves_nothing_trusted() {
    let (home, hub) = (Home::new(), hub(|_, request, model| honouring_range(request, model)).await);
    puppet::write_folder(&home.path("folder"), &[]);
    for model in [json!("owner/name"), json!(home.path("folder"))] {
        let mut cramped = home.command_for("sh");
        cramped
            .args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$0\"", EXECUTABLE])
            .env("HF_ENDPOINT", hub.url());
        let error = Engine::start(&mut cramped, json!({"model": model})).await.load().await.unwrap_err();
        assert!(error.kind == ErrorKind::Storage && error.to_string().contains("free some space"), "{error}");
        let roomy =
            Engine::start(home.command().env("HF_ENDPOINT", hub.url()), json!({"model": model})).await;
        assert_ne!(roomy.load().await.unwrap().1, []);
    }
}

#[tokio::test]
async fn what_the_hub_says_becomes_a_cause_and_a_remedy() {
    for (listing, kind, words) in [
        (Response::json(401, json!({})), ErrorKind::Auth, "HF_TOKEN"),
        (Response::json(404, json!({})), ErrorKind::NotFound, "model.local"),
        (Response::json(503, json!({})), ErrorKind::Unavailable, "503"),
        (bytes(b"<html>"), ErrorKind::Protocol, "HF_ENDPOINT"),
        (Response::json(200, json!([])), ErrorKind::NotFound, "GGUF"),
        (Response::json(200, json!([{"path": "m.gguf", "size": u64::MAX}])), ErrorKind::Storage, "HF_HOME"),
    ] {
        let (home, hub) = (Home::new(), Server::replying([listing]));
        let error = start(&mut home.command(), &hub).await.load().await.unwrap_err();
        assert!(error.kind == kind && error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_hub_on_loopback_is_reached_past_the_proxy() {
    let (home, hub) = (Home::new(), hub(|_, _, model| bytes(model)).await);
    let proxy = Server::replying([Response::json(502, json!({}))]);
    let mut command = home.command();
    command.env("HTTP_PROXY", proxy.url()).env_remove("NO_PROXY").env_remove("no_proxy");
    start(&mut command, &hub).await.load().await.unwrap();
}
