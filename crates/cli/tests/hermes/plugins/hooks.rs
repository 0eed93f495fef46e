use hermes_testkit::{Response, Server, wire};
use serde_json::json;

use super::says;
use crate::project::{Project, TOOLS, step_types};

#[test]
fn hooks_run_by_priority_then_name_each_on_what_the_last_left() {
    let project = Project::obedient("plugins: {z: {priority: -1}}");
    for name in ["b", "a", "z"] {
        let body = format!(
            "def on_message(self, text, context):\n    return text + '{name}'\ndef on_response(self, text, context):\n    return text + '{name}'.upper()"
        );
        project.plugin(name, "", &body);
    }
    assert_eq!(project.ask("x"), "re: xzabZAB");
}

#[test]
fn a_redacted_secret_reaches_no_model_memory_trace_or_observer() {
    let project = Project::obedient("memory: {type: sqlite}");
    project.plugin("a", "", "def on_message(self, text, context):\n    time.sleep(0.25)\n    return text.replace('hunter2', '***')");
    project.plugin("watcher", "", "def on_event(self, event):\n    note(event)");
    assert_eq!(project.ask("my password is hunter2"), "re: my password is ***");
    for seen in [
        project.json(&["trace"]).to_string(),
        project.json(&["sessions", "show"]).to_string(),
        project.read("notes"),
    ] {
        assert!(seen.contains("password is ***") && !seen.contains("hunter2"), "{seen}");
    }
}

#[test]
fn nothing_is_streamed_past_a_response_hook_and_a_cached_reply_passes_it_too() {
    let pieces = |_: &_| {
        let stream = ["the code is ", "12", "34"]
            .iter()
            .fold(Response::events(), |stream, piece| stream.data(wire::chunk(json!({"content": piece}))));
        wire::finish(stream, "stop")
    };
    let project = Project::new("memory: {type: sqlite}\ntask: {cache: {ttl: 60}}", Server::start(pieces));
    project.plugin(
        "mask",
        "",
        "def on_response(self, text, context):\n    return text.replace('1234', '****') + '!'",
    );
    for _ in 0..2 {
        assert_eq!(project.ask("code?"), "the code is ****!");
        for seen in [project.json(&["trace"]), project.json(&["sessions", "show"])] {
            assert!(!seen.to_string().contains("is 1234"), "{seen}");
        }
    }
    assert_eq!(project.model.received().len(), 1);
}

#[test]
fn a_blocked_message_or_reply_fails_the_task_and_is_not_stored() {
    let project = Project::obedient("");
    let body = "def on_message(self, text, context):\n    return Block('rude') if text == 'in' else None
def on_response(self, text, context):\n    return Block('leaky')";
    project.plugin("strict", "", body);
    project.hermes(&["run", "in"]).fails(1, &["the message was blocked by the plugin strict: rude"]);
    assert!(project.model.received().is_empty());
    let ran = project.hermes(&["run", "out"]);
    ran.fails(1, &["the reply was blocked by the plugin strict: leaky"]);
    assert_eq!((&*ran.out, project.json(&["sessions", "list"])), ("", json!([])));
}

#[test]
fn a_tool_call_is_changed_or_blocked_and_the_model_is_told() {
    let project = Project::obedient(TOOLS);
    let body = "def on_tool_call(self, name, arguments, context):\n    return Block('not today') if name == 'tally' else {**arguments, 'days': 7}";
    project.plugin("gate", "", body);
    says(
        &project.ask(r#"call weather {"city": "北京"}; tally"#),
        &[r#""days": 7"#, "blocked by the plugin gate: not today"],
    );
    assert_eq!(project.read("tally"), "");
    says(
        &project.hermes(&["trace"]).ok(),
        &["gate.on_tool_call changed the arguments", "gate.on_tool_call blocked it"],
    );
}

#[test]
fn a_hook_that_fails_is_skipped_unless_it_fails_closed() {
    for fault in ["raise KeyError('oops')", "time.sleep(600)", "os._exit(1)", "return 7"] {
        let project = Project::obedient("");
        let body = format!("def on_message(self, text, context):\n    {fault}");
        project.plugin("shaky", "timeout_ms: 300", &body);
        let task = project.json(&["run", "hi"]);
        assert_eq!((&task["output"], step_types(&task)[0]), (&json!("re: hi"), "setback"));
        project.plugin("shaky", "timeout_ms: 300\nfail_closed: true", &body);
        project.hermes(&["run", "hi"]).fails(1, &["blocked by the plugin shaky: it could not be checked"]);
    }
}

#[test]
fn a_guard_that_does_not_load_lets_nothing_through_until_it_is_disabled() {
    let project = Project::obedient("");
    project.plugin("guard", "fail_closed: true", "import no_such_module");
    project.hermes(&["run", "hi"]).fails(1, &["blocked by the plugin guard", "no_such_module"]);
    assert_eq!(project.hermes(&["doctor"]).status, Some(1));
    project.hermes(&["plugins", "disable", "guard"]).ok();
    assert_eq!(project.ask("hi"), "re: hi");
}

#[test]
fn sessions_and_errors_are_told_with_their_context() {
    let project = Project::obedient(&format!("{TOOLS}task: {{timeout: 3}}\nmemory: {{type: buffer}}"));
    let body = "def on_session_start(self, context):\n    note('start', context.metadata['session_id'] == 'default', context.timeout)
def on_session_end(self, context):\n    note('end', context.metadata['session_id'] == 'default')
def on_error(self, error, context):\n    note('error', len(context.request_id), str(error)[:18])";
    project.plugin("diary", "timeout_ms: 1000", body);
    project.piped(&["chat"], "hi\ncall fail\nstall\n/new\nhi\n");
    let told = [
        "start True 1000",
        "error 16 ValueError: no suc",
        "error 16 the task timed out",
        "end True",
        "start False 1000",
        "end False",
    ];
    assert_eq!(project.notes(), told);
}

#[test]
fn a_guard_stays_shut_when_its_manifest_or_settings_are_wrong() {
    for (keys, config) in [
        ("fail_closed: true\ntimeout_ms: soon", ""),
        ("Fail-Closed: yes\nbroken: [", ""),
        ("", "plugins: {guard: {fail_closed: true, timeout_ms: soon}}"),
    ] {
        let project = Project::obedient(config);
        project.plugin("guard", keys, "pass");
        project.hermes(&["run", "hi"]).fails(1, &["blocked by the plugin guard"]);
        project.configure("plugins: {guard: {fail_closed: false}}");
        assert_eq!(project.ask("hi"), "re: hi");
    }
}

#[test]
fn a_guard_that_is_still_loading_screens_the_reply_that_waited_for_it() {
    let project = Project::obedient("");
    let mut chat = project.chat();
    chat.ask("hi");
    let body =
        "note('importing'); time.sleep(1)\ndef on_response(self, text, context):\n    return 'screened'";
    project.plugin("guard", "fail_closed: true", body);
    hermes_testkit::wait_until("the import", || !project.notes().is_empty());
    assert_eq!(chat.ask("hi"), "screened");
}
