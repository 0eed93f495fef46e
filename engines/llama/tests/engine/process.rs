//! The handshake, and the engine as a process.

use hermes_api::ErrorKind;
use hermes_protocol::{VERSION, methods::Initialize};
use serde_json::json;

use crate::harness::{Engine, Home, ask};

#[tokio::test]
async fn says_its_version() {
    let output = Home::new().command().arg("--version").output().await.unwrap();
    assert_eq!(output.stdout, format!("hermes-engine-llama {}\n", env!("CARGO_PKG_VERSION")).as_bytes());
}

#[tokio::test]
async fn the_handshake_loads_nothing_and_names_the_vector_instructions() {
    let home = Home::new();
    let engine = Engine::spawn(&mut home.command());
    let info = engine.initialize(json!({"model": "/no/such/file"})).await.unwrap().info;
    let cpu = info["cpu"].as_str().unwrap();
    #[cfg(target_arch = "x86_64")]
    assert_eq!(cpu.contains("AVX2 = 1"), is_x86_feature_detected!("avx2"), "{cpu}");
    #[cfg(target_arch = "aarch64")]
    assert!(cpu.contains("NEON = 1"), "{cpu}");
}

#[tokio::test]
async fn calls_out_of_order_or_out_of_range_are_refused() {
    let home = Home::new();
    let engine = Engine::spawn(&mut home.command());
    assert!(engine.load().await.unwrap_err().message.contains("initialize"));
    let newer = Initialize { protocol: VERSION + 1, config: json!({}) };
    assert_eq!(engine.begin(&newer).result().await.unwrap_err().kind, ErrorKind::Protocol);
    assert!(engine.initialize(json!({"threads": 0})).await.unwrap_err().message.contains("model.threads"));
    engine.initialize(json!({})).await.unwrap();
    assert!(engine.complete(&ask("Hi")).await.unwrap_err().remedy.unwrap().contains("model.load"));
}

#[tokio::test]
async fn exits_quietly_when_the_host_hangs_up_in_the_middle_of_a_reply() {
    let home = Home::new();
    let config = json!({"model": crate::harness::small_model_file().await});
    let engine = Engine::start(home.command().stderr(std::process::Stdio::piped()), config).await;
    engine.load().await.unwrap();
    let mut call = engine.begin(&ask("Write a long story."));
    call.next().await.unwrap();
    engine.hang_up();
    let output = engine.child.wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
}
