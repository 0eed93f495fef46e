//! Whatever a plugin does, the caller hears why, others carry on, it recovers, and no process is left.

use hermes_testkit::wait_until;
use rustix::process::Signal;

use super::says;
use crate::project::{Project, is_alive, signal};

fn unruly() -> Project {
    let project = Project::obedient("");
    project.write("plugins/unruly/unruly.py", include_str!("unruly.py"));
    project.write(
        "plugins/unruly/plugin.yaml",
        "{name: unruly, version: 1.0.0, command: [python3, unruly.py], timeout_ms: 2000, resource_limits: {ram_mb: 200}}",
    );
    project.returning("calm", "", "os.getpid()");
    project
}

fn call(how: &str) -> String {
    format!(r#"call do {{"how": "{how}"}}"#)
}

fn living(project: &Project) -> Vec<u32> {
    let pids = project.read("pids");
    assert!(!pids.is_empty());
    pids.split_whitespace()
        .map(|pid| pid.parse().expect("a process id"))
        .filter(|&pid| is_alive(pid))
        .collect()
}

/// Gives the log.
#[track_caller]
fn survives(config: &str, how: &str, told: &[&str]) -> String {
    let project = unruly();
    project.configure(config);
    let mut chat = project.chat();
    let calm = chat.ask("call calm");
    assert_eq!(chat.ask(&call("fork")), "fork");
    let reply = chat.ask(&format!("{}; calm", call(how)));
    says(&reply, told);
    assert!(reply.ends_with(&format!(" | {calm}")), "{reply}");
    assert_eq!(chat.ask(&call("well")), "well");
    let log = chat.end();
    assert_eq!(living(&project), [0; 0]);
    log
}

/// For what takes real work, which a busy machine may not finish in two seconds.
const PATIENT: &str = "plugins: {unruly: {timeout_ms: 50000}}";

#[test]
fn it_exits() {
    survives("", "exit", &["Error: the plugin unruly exited with status 3"]);
}

#[test]
fn it_segfaults() {
    survives("", "segfault", &["Error: the plugin unruly crashed", "SIGSEGV"]);
}

#[test]
fn it_hangs() {
    says(&survives("", "hang", &["Error: the plugin unruly timed out after 2.0 s"]), &["stuck"]);
}

#[test]
fn it_and_its_daemon_ignore_sigterm() {
    survives("", "deaf", &["timed out"]);
}

#[test]
fn it_or_its_child_eats_memory() {
    for how in ["eat", "child-eats"] {
        survives(PATIENT, how, &["was stopped for using", "`resource_limits` of 200 MB"]);
    }
}

#[test]
fn it_floods_its_output() {
    let log = survives(PATIENT, "flood", &["flood |"]);
    says(&log, &["plugin unruly: flood", "too much output"]);
    assert!(log.lines().count() < 20_000);
}

#[test]
fn it_prints_to_standard_output() {
    survives("", "print", &["not JSON-RPC: hello, standard output"]);
}

#[test]
fn it_answers_twice_or_late() {
    survives("", "twice", &["first |"]);
    survives("", "late", &["timed out"]);
}

#[test]
fn it_sends_half_a_line() {
    survives("", "half", &["timed out"]);
}

#[test]
fn it_returns_something_huge_or_malformed() {
    survives(PATIENT, "huge", &["sent a line of more than"]);
    survives("", "nonsense", &["sent a malformed result"]);
}

#[test]
fn nothing_outlives_a_host_that_is_killed() {
    let project = unruly();
    let mut chat = project.chat();
    chat.ask(&call("fork"));
    chat.send(&call("deaf"));
    wait_until("it to go deaf", || project.read("pids").lines().count() == 3);
    assert_eq!(living(&project).len(), 4);
    signal(&chat.child, Signal::KILL);
    wait_until("every process to end", || living(&project).is_empty());
}

#[test]
fn the_sdk_makes_printing_and_a_huge_result_harmless() {
    let project = Project::obedient("task: {max_result_bytes: 300}");
    project.returning("loud", "", "os.write(1, b'half a line') and print('more') or 'x' * (64 << 20)");
    let ran = project.hermes(&["run", "call loud"]);
    says(&ran.err, &["plugin loud: half a linemore"]);
    says(&ran.ok(), &["xxxx", "[cut: 300 of"]);
}

#[test]
fn a_dead_process_restarts_by_itself_with_growing_delays() {
    let project = Project::obedient("");
    let dying = "def initialize(self):\n    note(time.monotonic())\n    if len(open('notes').readlines()) > 1:\n        os._exit(1)";
    project.plugin("frail", "", &format!("{dying}\n@tool\ndef die(self):\n    os._exit(1)"));
    let mut chat = project.chat();
    says(&chat.ask("call die"), &["exited with status 1"]);
    wait_until("six restarts", || project.notes().len() >= 7);
    let starts: Vec<f64> = project.notes().iter().map(|time| time.parse().unwrap()).collect();
    for (pair, least) in starts[1..].windows(2).zip([0.1, 0.2, 0.4, 0.8, 1.6]) {
        assert!(pair[1] - pair[0] >= least, "{starts:?}");
    }
    says(&chat.end(), &["can't be restarted"]);
}
