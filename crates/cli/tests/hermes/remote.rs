//! `run` and `chat` with `--server`. `tests/server` tries the server itself.

use std::{fs::File, process::Child};

use hermes_testkit::wait_until;
use rustix::process::Signal;

use crate::project::{KEY, Project, TOOLS, finish, signal};

struct Served {
    server: Child,
    url: String,
}

impl Project {
    fn serve(&self) -> Served {
        let log = File::create(self.path("serve.log")).expect("a log");
        let server = self.command(&["serve", "--port", "0"]).stderr(log).spawn().expect("hermes to start");
        let url =
            || Some(self.read("serve.log").split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
        let mut served = Served { server, url: String::new() };
        wait_until("the server to listen", || url().is_some());
        served.url = url().unwrap_or_default();
        served
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn run_and_chat_use_the_servers_agent_and_choose_sessions_as_they_do_locally() {
    let (home, away) =
        (Project::obedient(&format!("{TOOLS}memory: {{type: buffer}}")), Project::obedient("broken: ["));
    let served = home.serve();
    let run = |arguments: &[&str]| away.hermes(&[&["run", "--server", &served.url], arguments].concat());
    assert_eq!(run(&["call pid"]).ok(), run(&["call pid"]).ok());
    assert_eq!(home.last_prompt().len(), 7);
    assert_eq!(run(&["--new", "你好"]).ok(), "re: 你好\n");
    let task: serde_json::Value =
        serde_json::from_str(&run(&["--continue", "--json", "again"]).ok()).unwrap();
    assert_eq!((&task["output"], home.last_prompt().len()), (&"re: again".into(), 3));
    let chatted = away
        .piped(&["chat", "--server", served.url.trim_start_matches("http://"), "-s", "s"], "a\nb\n/new\nc\n");
    assert_eq!((&*chatted.ok(), home.last_prompt().len()), ("re: a\nre: b\nre: c\n", 1));
    run(&["--agent", "hermse", "hi"]).fails(2, &["did you mean `hermes`"]);
    run(&[" "]).fails(2, &["the request is empty"]);
    assert!(away.model.received().is_empty() && !away.path("data").exists());
}

#[test]
fn an_agent_is_asked_for_by_its_name_or_else_by_its_files() {
    let project = Project::obedient("router: {rules: [{pattern: help, handler: support}]}");
    project.write("agents/support.yaml", "agent: {name: 旧的, instructions: Old.}");
    project.write("agents/support2.yaml", "agent: {name: support, instructions: New.}");
    let served = project.serve();
    for (asked, name) in [("旧的", "旧的"), ("support", "support"), ("support2", "support")] {
        for way in [&["run"][..], &["run", "--server", &served.url]] {
            assert_eq!(project.json(&[way, &["--agent", asked, "hi"]].concat())["agent"], name);
        }
    }
    project.ask("help");
    assert_eq!(project.last_prompt()[0], "system: New.");
}

#[test]
fn a_failure_a_cancel_and_a_server_that_is_gone_are_told() {
    let project = Project::obedient(
        "router: {rules: [{pattern: broken, handler: broken}]}\nhandlers: [{module: tools.kit}]",
    );
    let served = project.serve();
    let url = served.url.clone();
    project.hermes(&["run", "--server", &url, "broken"]).fails(1, &["the handler broken failed"]);
    let stalled = project.spawn(&["run", "--server", &url, "stall"]);
    wait_until("the request", || !project.model.received().is_empty());
    signal(&stalled, Signal::INT);
    finish(stalled).fails(1, &["cancelled"]);
    wait_until("the trace", || project.json(&["trace"])["error"]["kind"] == "cancelled");
    drop(served);
    project.hermes(&["run", "--server", &url, "hi"]).fails(1, &["can't be used", "hermes serve"]);
    project.hermes(&["run", "--server", "ftp://x", "hi"]).fails(2, &["write it like"]);
}

#[test]
fn the_token_comes_from_the_environment_or_the_config() {
    let (home, away) = (Project::obedient("server: {token: '${MODEL_KEY}'}"), Project::obedient(""));
    let served = home.serve();
    let arguments = ["run", "--server", &served.url, "hi"];
    away.hermes(&arguments).fails(2, &["HERMES_TOKEN"]);
    assert_eq!(finish(away.command(&arguments).env("HERMES_TOKEN", KEY).spawn().unwrap()).ok(), "re: hi\n");
    assert_eq!(home.hermes(&arguments).ok(), "re: hi\n");
}
