//! `examples/plugins`, each in a real agent. Installing them needs the package index.

use std::path::Path;

use hermes_testkit::Redis;
use serde_json::Value;

use super::{active, copy, is_inactive, says};
use crate::project::{Project, TOOLS, finish};

#[test]
fn todo_is_found_by_its_entry_point_once_and_reloads_and_briefing_calls_it() {
    let project = Project::obedient("agent: {python: .venv}");
    project.example("todo");
    project.example("briefing");
    let run = |program: &str, arguments: &[&str]| {
        finish(project.program(program).args(arguments).spawn().unwrap()).ok()
    };
    run("python3", &["-m", "venv", ".venv"]);
    is_inactive(&project.listed(), "todo", &["hermes plugins install"]);
    run(
        project.path(".venv/bin/pip").to_str().unwrap(),
        &["install", "--quiet", "--editable", "plugins/todo"],
    );
    assert_eq!(project.listed().len(), 2);

    let mut chat = project.chat();
    says(
        &chat.ask(r#"call add_todo {"title": "买菜", "priority": "high", "due": "2030-01-02"}"#),
        &["买菜", "2030-01-02"],
    );
    says(&chat.ask(r#"call add_todo {"title": "x", "priority": "urgent"}"#), &["Error", "priority", "high"]);
    let file = "plugins/todo/src/hermes_todo/__init__.py";
    project.write(file, &project.read(file).replace("there is no item", "nothing has the number"));
    chat.ask_until(r#"call complete_todo {"id": 9}"#, "nothing has the number 9");
    drop(chat);
    says(&project.ask("call daily_briefing"), &["re: Sum up", "买菜 (high, due 2030-01-02)"]);
}

#[test]
fn redis_memory_is_installed_into_its_own_environment_and_keeps_a_session() {
    let (project, mut redis) = (Project::obedient(""), Redis::start(&[]));
    copy(Path::new("../../examples/plugins/redis-memory"), &project.path("download"));
    says(
        &project.hermes(&["plugins", "install", "download"]).ok(),
        &["Installed", "`plugins.redis-memory.url` is required"],
    );
    project.configure(&format!("plugins: {{redis-memory: {{url: 'redis://127.0.0.1:{}/0'}}}}", redis.port));
    says(
        &project.hermes(&["plugins", "check", "redis-memory"]).ok(),
        &["redis-memory/.venv/bin/python", "memory: OK"],
    );
    project.hermes(&["run", "--session", "s", "我叫小明"]).ok();
    redis.restart();
    project.hermes(&["run", "--session", "s", "我是谁"]).ok();
    assert_eq!(project.last_prompt(), ["user: 我叫小明", "assistant: re: 我叫小明", "user: 我是谁"]);
    assert_eq!(project.json(&["sessions", "search", "小明"])[0]["session"], "s");
    let said = project.hermes(&["plugins", "remove", "redis-memory"]).ok();
    assert!(!Path::new(said.trim_end().rsplit(' ').next().unwrap()).join(".venv").exists());
    assert!(project.json(&["sessions", "list"]).as_array().unwrap().is_empty());
}

#[test]
fn the_examples_with_no_dependencies_work_together() {
    let project = Project::obedient(&format!(
        "{TOOLS}model: {{provider: rule-model}}\nmemory: {{type: sqlite}}
router: {{rules: [{{name: games, handler: chat}}]}}
plugins: {{guard: {{blocked_tools: [tal*]}}, brief-context: {{turns: 1}}, keyword-intent: {{keywords: {{games: [dice]}}}}}}"
    ));
    let names = ["board", "brief-context", "dice", "event-log", "guard", "keyword-intent", "rule-model"];
    names.iter().for_each(|name| project.example(name));
    assert_eq!(active(&project.listed()), names);
    project.hermes(&["plugins", "check"]).ok();

    assert_eq!(project.ask("my key is sk-0123456789abcdefgh"), "You said: my key is [redacted]");
    says(&project.ask("call tally"), &["the tool `tally` is not allowed here"]);
    project.ask(r#"call board_create_card {"title": "Ship it"}"#);
    says(&project.ask("call board_list_cards"), &["Ship it"]);
    says(&project.ask(r#"call roll_dice {"count": 3, "sides": 1}"#), &[r#""total":3"#]);

    let events: Vec<Value> =
        project.read("data/events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of_last_task = || events.iter().filter(|event| event["task"] == events[events.len() - 1]["task"]);
    assert_eq!(of_last_task().find(|event| event["type"] == "route").unwrap()["rule"], "games");
    let prompt = of_last_task().find(|event| event["type"] == "prompt").unwrap();
    assert_eq!(prompt["messages"].as_array().unwrap().len(), 1);
}
