//! After each fault, what was reported done is stored, the next request is valid, and no process is left.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
};

use hermes_testkit::{Response, Server, wait_until, wire};
use rustix::process::Signal;
use serde_json::json;

use crate::project::{Project, TOOLS, finish, is_alive, obey, signal, step_types};

fn remembering(config: &str, model: Server) -> Project {
    let project = Project::new(&format!("memory: sqlite\n{config}"), model);
    assert_eq!(project.ask("before"), "re: before");
    project
}

#[track_caller]
fn assert_recovers(project: &Project) {
    project.ask("after");
    assert_eq!(project.last_prompt(), ["user: before", "assistant: re: before", "user: after"]);
}

fn cut_stream() -> Response {
    Response::events().data(wire::chunk(json!({"content": "half"}))).cut()
}

#[test]
fn a_dead_endpoint_is_named() {
    let project = remembering("", Server::start(obey));
    let closed = Server::replying([wire::says("")]).url();
    project.configure(&format!(
        "memory: sqlite\nmodel: {{endpoint: '{closed}'}}\ntask: {{retry: {{delay: 0.05}}}}"
    ));
    project.hermes(&["run", "lost"]).fails(1, &[&closed, "tried 3 times", "help:"]);
    project.configure("memory: sqlite");
    assert_recovers(&project);
}

#[test]
fn a_stream_cut_after_text_was_shown_fails_and_is_not_stored() {
    let project =
        remembering("", Server::replying([wire::says("re: before"), cut_stream(), wire::says("ok")]));
    let ran = project.hermes(&["run", "lost"]);
    ran.fails(1, &["error: "]);
    assert_eq!((&*ran.out, project.model.received().len()), ("half\n", 2));
    assert_recovers(&project);
}

#[test]
fn a_stream_cut_before_anyone_saw_it_is_asked_for_again() {
    let project =
        Project::new("task: {retry: {delay: 0}}", Server::replying([cut_stream(), wire::says("whole")]));
    let task = project.json(&["run", "hi"]);
    assert_eq!(
        (step_types(&task), &task["output"]),
        (vec!["route", "prompt", "setback", "reply", "done"], &json!("whole"))
    );
}

#[test]
fn a_silent_model_ends_at_the_time_limit() {
    let project =
        remembering("router: {rules: {pattern: stall, handler: chat, timeout: 0.3}}", Server::start(obey));
    project.hermes(&["run", "stall"]).fails(1, &["timed out after 0.3 s", "task.timeout"]);
    assert_recovers(&project);
}

#[test]
fn a_normal_end_runs_exit_handlers_and_leaves_no_process() {
    let project = Project::obedient(TOOLS);
    assert_eq!((&*project.ask("call spawn"), &*project.read("tally")), ("spawned", "|"));
    wait_until("the family to end", || !project.family().into_iter().any(is_alive));
}

#[test]
fn a_signal_in_a_frozen_tool_leaves_a_trace_a_valid_session_and_no_process() {
    for (sent, status, task_status) in [
        (Signal::INT, Some(1), "failed"),
        (Signal::TERM, Some(1), "failed"),
        (Signal::KILL, None, "unfinished"),
    ] {
        let project = remembering(TOOLS, Server::start(obey));
        let child = project.spawn(&["run", "--session", "default", "call spawn_and_hang"]);
        let family = project.family();
        assert!(family.len() == 4 && family.iter().copied().all(is_alive));
        signal(&child, sent);
        assert_eq!(finish(child).status, status);
        wait_until("the family to end", || !family.iter().copied().any(is_alive));
        let task = project.json(&["trace"]);
        assert!(task["status"] == task_status && step_types(&task).contains(&"tool_call"), "{task}");
        project.hermes(&["run", "--session", "default", "after"]).ok();
        assert_eq!(project.last_prompt(), ["user: before", "assistant: re: before", "user: after"]);
    }
}

#[test]
fn ctrl_c_in_chat_cancels_only_the_turn() {
    let project = Project::obedient("");
    let mut child = project.spawn(&["chat"]);
    child.stdin.as_mut().unwrap().write_all(b"before\nstall\nafter\n").unwrap();
    project.model.wait_for_requests(2);
    signal(&child, Signal::INT);
    let ran = finish(child);
    assert!(ran.out == "re: before\nre: after\n" && ran.err.contains("cancelled"), "{ran:#?}");
    assert_eq!(project.last_prompt(), ["user: before", "assistant: re: before", "user: after"]);
}

#[test]
fn kill_9_at_any_moment_loses_no_turn_that_was_done() {
    let project = Project::obedient("memory: {type: sqlite, max_messages: 2}");
    for round in 1..12 {
        let session = format!("s{round}");
        let mut child = project.spawn(&["chat", "--session", &session]);
        child.stdin.as_mut().unwrap().write_all("again\n".repeat(500).as_bytes()).unwrap();
        // A reply is seen only after the turn before it was done.
        let seen = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(round + 1).count();
        child.kill().unwrap();
        finish(child);
        let stored = project.json(&["sessions", "show", &session]).as_array().unwrap().len();
        assert!(stored.is_multiple_of(2) && stored / 2 >= seen - 1, "{stored} messages after {seen} replies");
    }
}

#[test]
fn a_reply_that_finds_no_room_is_not_reported_done() {
    let project = remembering("", Server::start(obey));
    let mut cramped = project.program("sh");
    cramped.args([
        "-c",
        "ulimit -f 100; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_hermes"),
        "run",
        "--json",
        &"x".repeat(100_000),
    ]);
    let ran = finish(cramped.spawn().unwrap());
    ran.fails(1, &["hermes.db", "help:"]);
    assert!(ran.out.contains(r#""status": "failed""#));
    assert_recovers(&project);
}

#[test]
fn output_that_finds_no_room_is_an_error() {
    let project = Project::obedient("");
    let child = project.command(&["run", "hi"]).stdout(File::create("/dev/full").unwrap()).spawn();
    finish(child.unwrap()).fails(1, &["output can't be written"]);
}

#[test]
fn an_agent_with_a_buffer_runs_where_nothing_can_be_stored() {
    let project = Project::obedient("memory: buffer");
    project.write("data", "a file is in the way");
    let ran = project.hermes(&["run", "hi"]);
    ran.fails(0, &["the trace is not stored"]);
    assert_eq!(ran.out, "re: hi\n");
}

#[test]
fn a_reader_that_never_reads_does_not_make_the_command_deaf() {
    let project = Project::new("", Server::replying([wire::says(&"x".repeat(1 << 20))]));
    let mut child = project.spawn(&["run", "hi"]);
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(&child, Signal::TERM);
    wait_until("hermes to end", || !is_alive(child.id()));
    finish(child).fails(1, &["cancelled"]);
}
