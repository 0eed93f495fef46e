//! A project folder, a model to go with it, and ways to run `hermes` there.

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

use hermes_testkit::{Received, Response, Server, wait_until, wire};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const KEY: &str = "sk-test-0123456789";
pub const TOOLS: &str = "tools: [{module: tools.kit}]\n";

pub struct Project {
    folder: TempDir,
    pub model: Server,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Project {
    /// `config` may have a `model` block of its own, in which `URL` stands for the scripted server.
    pub fn new(config: &str, model: Server) -> Self {
        let project = Self { folder: TempDir::new().expect("a scratch folder"), model };
        project.configure(config);
        project.write("tools/kit.py", include_str!("kit.py"));
        project
    }

    pub fn obedient(config: &str) -> Self {
        Self::new(config, Server::start(obey))
    }

    pub fn configure(&self, config: &str) {
        let model = "model: {endpoint: 'URL/v1', api_key: '${MODEL_KEY}', model_name: m}\n";
        let config = format!("{config}\n{}", if config.contains("model:") { "" } else { model });
        self.write("config.yaml", &config.replace("URL", &self.model.url()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent"))
            .and_then(|()| fs::write(path, text))
            .expect("a write");
    }

    pub fn script(&self, name: &str, line: &str) {
        self.write(name, &format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).expect("a mode");
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .env("HOME", self.path("home"))
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .env("MODEL_KEY", KEY);
        command.env_remove("HERMES_ENV").env_remove("HERMES_LOG_LEVEL").env_remove("HERMES_ENGINES");
        command.env_remove("HERMES_TOKEN");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_hermes"));
        command.args(arguments);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().expect("hermes to start")
    }

    pub fn hermes(&self, arguments: &[&str]) -> Ran {
        finish(self.spawn(arguments))
    }

    pub fn piped(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.spawn(arguments);
        let _ = child.stdin.take().expect("a pipe").write_all(input.as_ref());
        finish(child)
    }

    pub fn ask(&self, text: &str) -> String {
        self.hermes(&["run", text]).ok().trim_end().to_owned()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.hermes(&[arguments, &["--json"]].concat()).ok()).expect("JSON")
    }

    pub fn last_prompt(&self) -> Vec<String> {
        prompt(self.model.received().last().expect("a request"))
    }

    /// The worker, its watchdog and its children, once the tool `spawn_and_hang` has named them.
    pub fn family(&self) -> Vec<u32> {
        wait_until("the tool to start", || self.read("family").ends_with('\n'));
        self.read("family").split_whitespace().map(|pid| pid.parse().expect("a process id")).collect()
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert!(self.status == Some(status) && words.iter().all(|word| self.err.contains(word)), "{self:#?}");
    }
}

pub fn finish(child: Child) -> Ran {
    let Output { status, stdout, stderr } = child.wait_with_output().expect("hermes to end");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Ran { status: status.code(), out: text(stdout), err: text(stderr) }
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).expect("a live process");
}

pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Each message as `role: content`.
pub fn prompt(request: &Received) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let messages = request.body["messages"].as_array().expect("messages");
    messages
        .iter()
        .map(|message| format!("{}: {}", text(&message["role"]), text(&message["content"])))
        .collect()
}

/// A model that makes the calls of `call NAME ARGUMENTS; NAME ARGUMENTS` and repeats their results, stalls
/// on `stall`, and otherwise says `re: TEXT`.
pub fn obey(request: &Received) -> Response {
    let prompt = prompt(request);
    let mut results: Vec<_> = prompt.iter().rev().map_while(|line| line.strip_prefix("tool: ")).collect();
    results.reverse();
    let text = prompt[prompt.len() - 1].trim_start_matches("user: ");
    match text.strip_prefix("call ") {
        _ if !results.is_empty() => wire::says(&results.join(" | ")),
        _ if text == "stall" => Response::events().hang(),
        Some(calls) => {
            let calls = calls.split("; ").map(|call| call.split_once(' ').unwrap_or((call, "{}")));
            let calls =
                calls.map(|(name, arguments)| (name, serde_json::from_str(arguments).expect("arguments")));
            wire::calls(&calls.collect::<Vec<_>>())
        }
        None => wire::says(&format!("re: {text}")),
    }
}

pub fn step_types(task: &Value) -> Vec<&str> {
    task["steps"].as_array().expect("steps").iter().filter_map(|step| step["type"].as_str()).collect()
}
