//! The `hermes` executable, this engine, a real model and a Python tool, all together.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{EXECUTABLE, small_model_file};

const TOOL: &str = "def get_weather(city: str):\n    \"Look up a city's weather.\"\n    return 'sunny'\n";

async fn project() -> TempDir {
    let folder = TempDir::new().unwrap();
    let config = format!(
        "model: {{local: {:?}, max_tokens: 40, threads: 1}}\nmemory: {{max_messages: 0}}\n\
         router: {{rules: {{pattern: weather, handler: get_weather}}}}\n",
        small_model_file().await
    );
    fs::write(folder.path().join("config.yaml"), config + "tools: {name: get_weather, module: sky}").unwrap();
    fs::write(folder.path().join("config.plain.yaml"), "tools: []\nrouter: null\nmodel: {max_tokens: 7}")
        .unwrap();
    fs::write(folder.path().join("sky.py"), TOOL).unwrap();
    folder
}

fn hermes(folder: &Path, arguments: &[&str]) -> Command {
    let program = Path::new(EXECUTABLE).with_file_name("hermes");
    assert!(program.exists(), "this test needs both executables: run `cargo test --workspace`");
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env("HF_HOME", folder).env("XDG_CACHE_HOME", folder);
    command.env_remove("HERMES_ENV").env_remove("HERMES_ENGINES");
    command
}

/// The live engines whose parent is `host`.
fn engines_of(host: u32) -> Vec<i32> {
    let children = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
        let stat = fs::read_to_string(process.path().join("stat")).ok()?;
        let fields: Vec<_> = stat.split(' ').collect();
        (fields[1].starts_with("(hermes-engine") && fields[2] != "Z" && fields[3] == host.to_string())
            .then(|| fields[0].parse().unwrap())
    });
    children.collect()
}

#[tokio::test]
async fn a_local_model_calls_a_python_tool_and_answers() {
    let project = project().await;
    let output =
        hermes(project.path(), &["run", "--json", "What is the weather in Paris?"]).output().unwrap();
    let task: Value = serde_json::from_slice(&output.stdout).unwrap();
    let result = task["steps"].as_array().unwrap().iter().find(|step| step["type"] == "tool_result");
    assert!(task["status"] == "done" && result.is_some_and(|step| step["content"] == "sunny"), "{task:#}");
    assert!(hermes(project.path(), &["doctor"]).output().unwrap().status.success());
}

#[tokio::test]
async fn a_dead_engine_is_replaced_and_none_outlives_a_killed_host() {
    let project = project().await;
    let mut chat = hermes(project.path(), &["chat", "--env", "plain"]);
    let mut host = chat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (host.stdin.take().unwrap(), BufReader::new(host.stdout.take().unwrap()));
    let mut ask = || {
        input.write_all(b"What is the capital of France?\n").unwrap();
        let mut reply = String::new();
        output.read_line(&mut reply).unwrap();
        assert!(reply.contains("Paris"), "{reply}");
        engines_of(host.id())[0]
    };
    let first = ask();
    kill_process(Pid::from_raw(first).unwrap(), Signal::KILL).unwrap();
    let second = ask();
    assert_ne!(first, second);
    host.kill().unwrap();
    host.wait().unwrap();
    let stat = format!("/proc/{second}/stat");
    hermes_testkit::wait_until("the engine to end", || {
        !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "))
    });
}
