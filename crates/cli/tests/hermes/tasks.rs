//! One task, from the command line to the model and back.

use std::io::Read;

use hermes_testkit::{Response, Server, wire};
use serde_json::json;

use crate::project::{KEY, Project, TOOLS, finish, step_types};

#[test]
fn only_the_reply_is_printed_and_nothing_is_added_to_the_prompt() {
    let project = Project::obedient("tools: []");
    let ran = project.hermes(&["run", "你好"]);
    assert_eq!((&*ran.out, &*ran.err, ran.status), ("re: 你好\n", "", Some(0)));
    let request = &project.model.received()[0];
    assert_eq!(request.body["messages"], json!([{"role": "user", "content": "你好"}]));
    assert_eq!((request.body.get("tools"), &*request.path), (None, "/v1/chat/completions"));
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn the_reply_is_streamed() {
    let start = Response::events().data(wire::chunk(json!({"content": "first"}))).hang();
    let project = Project::new("", Server::replying([start]));
    let (mut child, mut seen) = (project.spawn(&["run", "hi"]), [0; 5]);
    child.stdout.as_mut().unwrap().read_exact(&mut seen).unwrap();
    child.kill().unwrap();
    finish(child);
    assert_eq!(&seen, b"first");
}

#[test]
fn standard_input_is_read_for_a_dash_within_a_limit() {
    let project = Project::obedient("agent: {instructions: Be brief.}");
    project.piped(&["run", "-"], "\u{feff}one\r\ntwo\r\n").ok();
    assert_eq!(project.last_prompt(), ["system: Be brief.", "user: one\ntwo"]);
    project.piped(&["run", "-"], " \n").fails(2, &["empty"]);
    project.piped(&["run", "-"], b"\xc4\xe3").fails(2, &["not UTF-8"]);
    project.piped(&["run", "-"], vec![b'a'; 5 << 20]).fails(2, &["4 MiB"]);
}

#[test]
fn json_is_the_whole_task_and_the_trace_is_the_same_task() {
    let project = Project::obedient(TOOLS);
    let task = project.json(&["run", r#"call weather {"city": "北京"}"#]);
    assert_eq!(
        step_types(&task),
        ["route", "prompt", "reply", "tool_call", "tool_result", "prompt", "reply", "done"]
    );
    assert_eq!((&task["status"], &task["usage"]["input_tokens"]), (&json!("done"), &json!(20)));
    assert_eq!(project.json(&["trace", &task["id"].as_str().unwrap()[..6]]), task);
    let trace = project.hermes(&["trace"]).ok();
    for part in ["route", "user: call weather", "weather {\"city\":\"北京\"}", " ms", "20 tokens in"] {
        assert!(trace.contains(part), "{part} is not in {trace}");
    }
}

#[test]
fn max_steps_ends_a_model_that_never_answers() {
    let project = Project::new(
        &format!("{TOOLS}task: {{max_steps: 3}}"),
        Server::replying([wire::calls(&[("tally", json!({}))])]),
    );
    project.hermes(&["run", "hi"]).fails(1, &["task.max_steps"]);
    assert_eq!((project.model.received().len(), &*project.read("tally")), (3, "||"));
}

#[test]
fn a_retry_never_runs_a_tool_again() {
    let script = [
        wire::calls(&[("tally", json!({}))]),
        wire::fails(503, "busy"),
        wire::fails(429, "slow"),
        wire::says("done"),
    ];
    let project = Project::new(&format!("{TOOLS}task: {{retry: {{delay: 0}}}}"), Server::replying(script));
    assert_eq!((&*project.ask("hi"), &*project.read("tally")), ("done", "|"));
}

#[test]
fn a_lasting_fault_is_not_retried() {
    let project = Project::new("", Server::replying([wire::fails(401, "bad key")]));
    project.hermes(&["run", "hi"]).fails(1, &["bad key", "help:"]);
    assert_eq!(project.model.received().len(), 1);
}

#[test]
fn a_fallback_answers_for_a_model_that_hangs_and_may_speak_another_api() {
    let events = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "from b"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ];
    let second = Server::replying([events.into_iter().fold(Response::events(), Response::data)]);
    let fallback = format!("{{provider: anthropic, endpoint: '{}', model_name: b}}", second.url());
    let project = Project::obedient(&format!(
        "model: {{endpoint: URL, api_key: '${{MODEL_KEY}}', fallback: [{fallback}]}}\nrouter: {{rules: {{pattern: stall, handler: chat, timeout: 6}}}}"
    ));
    assert_eq!(project.ask("stall"), "from b");
    assert!(!format!("{:?}", second.received()).contains(KEY));
}

#[test]
fn a_secret_is_in_no_log_trace_or_error() {
    let script = [
        wire::calls(&[("variable", json!({"name": "MODEL_KEY"}))]),
        wire::fails(401, &format!("bad key {KEY}")),
    ];
    let config = "tools: [{module: tools.kit, requires_env: MODEL_KEY}]";
    let project = Project::new(config, Server::replying(script));
    let ran = project.hermes(&["run", "--verbose", "--json", &format!("my key is {KEY}")]);
    ran.fails(1, &["bad key [redacted]", "tool result: variable"]);
    assert_eq!(project.last_prompt().last().unwrap(), "tool: [redacted]");
    let all = format!("{ran:?}{:?}{:?}", project.hermes(&["trace"]), project.hermes(&["doctor"]));
    assert!(!all.contains(KEY), "{all}");
}

#[test]
fn verbose_logs_the_config_route_prompt_and_calls_each_with_the_agents_name() {
    let project = Project::obedient(&format!("agent: {{name: demo}}\n{TOOLS}"));
    let by_variable =
        finish(project.command(&["run", "call tally"]).env("HERMES_LOG_LEVEL", "DEBUG").spawn().unwrap());
    for ran in [project.hermes(&["--verbose", "run", "call tally"]), by_variable] {
        ran.fails(0, &["config.yaml", "route: handler chat", "prompt (chat)", "tool call: tally"]);
        assert!(ran.out == "counted\n" && ran.err.lines().all(|line| line.contains("[demo]")), "{ran:#?}");
    }
}
