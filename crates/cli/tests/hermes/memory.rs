use std::sync::atomic::{AtomicUsize, Ordering};

use hermes_testkit::{Received, Redis, Response, Server, wire};
use serde_json::json;

use crate::project::{KEY, Project, TOOLS, obey, prompt};

fn users(project: &Project) -> Vec<String> {
    project.last_prompt().iter().filter_map(|line| line.strip_prefix("user: ")).map(str::to_owned).collect()
}

fn too_long() -> Response {
    wire::fails(400, "This model's maximum context length is 100 tokens")
}

#[test]
fn with_no_memory_block_each_run_is_a_new_session_unless_told_otherwise() {
    let project = Project::obedient("");
    for (arguments, expected) in [
        (&["a"][..], &["a"][..]),
        (&["b"], &["b"]),
        (&["c", "--continue"], &["b", "c"]),
        (&["d", "--session", "我的"], &["d"]),
        (&["e", "--session", "我的"], &["d", "e"]),
    ] {
        project.hermes(&[&["run"], arguments].concat()).ok();
        assert_eq!(users(&project), expected);
    }
    assert_eq!(project.json(&["sessions", "list"]).as_array().unwrap().len(), 3);
    assert_eq!(project.hermes(&["run", "a", "--new", "--continue"]).status, Some(2));
}

#[test]
fn with_a_memory_block_runs_continue_the_session_default() {
    let project = Project::obedient("memory: {type: sqlite}");
    project.ask("a");
    project.hermes(&["run", "--new", "b"]).ok();
    assert_eq!(project.json(&["run", "c"])["session"], "default");
    assert_eq!(users(&project), ["a", "c"]);
}

#[test]
fn only_an_export_shows_a_secret_that_was_typed() {
    let project = Project::obedient("");
    project.ask(&format!("mine is {KEY}"));
    for (command, shown) in
        [(&["show"][..], "[redacted]"), (&["search", "mine"], "[redacted]"), (&["export"], KEY)]
    {
        for json in [&[][..], &["--json"]] {
            let printed = project.hermes(&[&["sessions"], command, json].concat()).ok();
            assert!(printed.contains(&format!("mine is {shown}")), "{printed}");
            assert_eq!(printed.contains(KEY), shown == KEY, "{printed}");
        }
    }
}

#[test]
fn a_buffer_drops_the_oldest_but_never_parts_a_call_from_its_result() {
    let project = Project::obedient(&format!("{TOOLS}memory: {{type: buffer, max_messages: 4}}"));
    project.piped(&["chat"], "a\ncall tally\nb\nc\n").ok();
    let requests = project.model.received();
    assert_eq!(
        prompt(&requests[3]),
        ["user: call tally", "assistant: ", "tool: counted", "assistant: counted", "user: b"]
    );
    assert_eq!(prompt(&requests[4]), ["user: b", "assistant: re: b", "user: c"]);
}

#[test]
fn redis_keeps_a_session_across_runs_and_its_own_restart() {
    let mut redis = Redis::start(&["--requirepass", "open-sesame"]);
    let storage = format!("{{backend: redis, host: 127.0.0.1, port: {}, password: open-sesame}}", redis.port);
    let project = Project::obedient(&format!("memory: {{type: external, ttl: 600, storage: {storage}}}"));
    project.ask("我住在杭州");
    redis.kill();
    project.hermes(&["run", "lost"]).fails(1, &["Redis", "help:"]);
    assert_eq!(project.hermes(&["doctor"]).status, Some(1));
    redis.restart();
    project.ask("b");
    assert_eq!(users(&project), ["我住在杭州", "b"]);
    assert_eq!(project.json(&["sessions", "search", "杭州"])[0]["session"], "default");
}

fn summarised(writer: &Server) -> Project {
    let summary =
        format!("{{enabled: true, trigger: 0.8, llm_endpoint: '{}/v1/chat/completions'}}", writer.url());
    Project::obedient(&format!(
        "agent: {{instructions: Hi.}}\ntask: {{retry: {{max_attempts: 1}}}}\n\
         memory: {{type: window, window_size: 10, summary: {summary}}}"
    ))
}

#[test]
fn at_the_trigger_older_messages_become_a_summary_in_the_one_system_message() {
    let writer = Server::replying([wire::says("FIRST"), wire::says("SECOND")]);
    let project = summarised(&writer);
    project.piped(&["chat"], "m1\nm2\nm3\nm4\n").ok();
    assert!(writer.received().is_empty());
    assert_eq!(project.ask("m5"), "re: m5");
    assert_eq!(project.last_prompt()[0], "system: Hi.\n\nSummary of the earlier conversation:\nFIRST");
    assert_eq!(users(&project), ["m3", "m4", "m5"]);
    project.piped(&["chat"], "m6\nm7\n").ok();
    let asked = writer.received();
    assert_eq!(prompt(&asked[0])[1], "user: user: m1\nassistant: re: m1\nuser: m2\nassistant: re: m2");
    assert!(prompt(&asked[1])[1].starts_with("user: Summary so far: FIRST\nuser: m3"));
    assert_eq!((asked.len(), &asked[0].body["model"]), (2, &json!("m")));
    assert_eq!(project.json(&["sessions", "show", "default"]).as_array().unwrap().len(), 14);
}

#[test]
fn a_failed_summary_loses_no_message() {
    let attempts = AtomicUsize::new(0);
    let recovering = move |_: &Received| match attempts.fetch_add(1, Ordering::SeqCst) {
        0..4 => wire::fails(500, "down"),
        _ => wire::says("SUMMARY"),
    };
    let writer = Server::start(recovering);
    let project = summarised(&writer);
    project.piped(&["chat"], "m1\nm2\nm3\nm4\nm5\nm6\nm7\nm8\n").fails(0, &["summarising"]);
    assert_eq!(users(&project).len(), 8);
    project.ask("m9");
    assert_eq!(prompt(writer.received().last().unwrap())[1].matches("user: m").count(), 6);
    assert_eq!(users(&project), ["m7", "m8", "m9"]);
}

#[test]
fn an_overflow_drops_the_oldest_turns_and_asks_again() {
    let small = |request: &Received| if prompt(request).len() > 5 { too_long() } else { obey(request) };
    let project = Project::new("memory: sqlite", Server::start(small));
    assert!(project.piped(&["chat"], "a\nb\nc\nd\ne\n").ok().ends_with("re: e\n"));
    assert_eq!(users(&project), ["c", "d", "e"]);
}

#[test]
fn an_overflow_shortens_a_large_result_and_gives_up_when_nothing_is_left_to_cut() {
    let small =
        |request: &Received| if prompt(request).concat().len() > 2000 { too_long() } else { obey(request) };
    let project = Project::new(TOOLS, Server::start(small));
    assert!(project.ask(r#"call repeat {"text": "x", "times": 9000}"#).contains("[cut: "));
    project.hermes(&["run", &"y".repeat(3000)]).fails(1, &["maximum context length", "shorten the request"]);
}

#[test]
fn an_overflow_shortens_an_old_result_before_it_drops_what_was_said() {
    let script = [wire::says("hi"), wire::calls(&[("repeat", json!({"text": "x", "times": 9000}))])];
    let project = Project::new(
        TOOLS,
        Server::replying(script.into_iter().chain([wire::says("ok"), too_long(), wire::says("Bob")])),
    );
    project.piped(&["chat"], "I am Bob\nfetch\nwho am I\n").ok();
    assert_eq!(users(&project), ["I am Bob", "fetch", "who am I"]);
    assert!(project.last_prompt().concat().contains("[cut: 4500 of 9000"));
}

#[test]
fn a_summary_too_long_for_the_model_is_shortened() {
    let writer = Server::replying([wire::says(&"长".repeat(3000))]);
    let small =
        |request: &Received| if prompt(request).concat().len() > 1500 { too_long() } else { obey(request) };
    let config = format!("memory: {{window_size: 4, summary: {{llm_endpoint: '{}'}}}}", writer.url());
    let project = Project::new(&config, Server::start(small));
    assert_eq!(project.piped(&["chat"], "a\nb\nc\n").ok(), "re: a\nre: b\nre: c\n");
    assert!(project.last_prompt()[0].contains("长长"));
}

#[test]
fn a_turn_larger_than_the_window_keeps_its_question_and_reply() {
    for kind in ["buffer", "sqlite"] {
        let project = Project::obedient(&format!("{TOOLS}memory: {{type: {kind}, max_messages: 3}}"));
        project.piped(&["chat"], "call tally; tally\nnext\n").ok();
        assert_eq!(
            project.last_prompt(),
            ["user: call tally; tally", "assistant: counted | counted", "user: next"]
        );
    }
}
