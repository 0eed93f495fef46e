use std::fs;

use hermes_testkit::{Server, wire};
use serde_json::{Value, json};

use crate::project::{Project, TOOLS, finish};

#[test]
fn init_writes_a_project_whose_tools_work_and_never_overwrites() {
    let project = Project::obedient("");
    project.hermes(&["init", "new"]).ok();
    project.write("new/config.test.yaml", &format!("model: {{endpoint: '{}'}}", project.model.url()));
    let ask = |text| project.hermes(&["--config", "new/config.yaml", "run", text, "--env", "test"]).ok();
    assert_eq!(
        ask(r#"call calculate {"expression": "1234 * 5678"}; calculate {"expression": "0.1+0.2"}"#),
        "7006652 | 0.3\n"
    );
    assert!(ask(r#"call calculate {"expression": "9**9**9"}"#).contains("too large"));
    assert!(ask(r#"call calculate {"expression": "open('x')"}"#).contains("use only numbers"));
    assert!(ask("call current_time").contains("day 2"));
    assert!(project.path("new/data/hermes.db").exists());
    project.hermes(&["init", "new"]).fails(2, &["exists already"]);
}

#[test]
fn inspect_explains_and_neither_runs_nor_stores() {
    let project = Project::obedient(&format!(
        "{TOOLS}memory: sqlite\nrouter: {{rules: [{{name: count, pattern: tal+y, handler: tally}}]}}"
    ));
    let shown = project.hermes(&["inspect", "call tally"]).ok();
    for part in ["Rule: count", "`tal+y`", "Handler: tally", "weather(city, days)", "user: call tally"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert!(
        project.model.received().is_empty()
            && !project.path("data").exists()
            && !project.path("tally").exists()
    );
}

#[test]
fn doctor_has_its_lines_in_order_and_fails_if_the_agent_could_not_run() {
    let project = Project::obedient(TOOLS);
    let shown = project.hermes(&["doctor"]).ok();
    let labels: Vec<_> = shown.lines().filter_map(|line| line.split(':').next()).take(5).collect();
    assert_eq!(labels, ["Dependencies", "Config path", "Model endpoint", "Connection", "Memory"]);

    let refusing = Server::replying([wire::fails(401, "bad key")]);
    for (config, status, line) in [
        (format!("model: {{endpoint: '{}'}}", refusing.url()), 1, "Connection: FAILED"),
        (
            format!("model: {{endpoint: URL, fallback: {{endpoint: '{}'}}}}", refusing.url()),
            0,
            "Fallback: WARNING",
        ),
        ("tools: [{module: nowhere}]".into(), 2, "Tools: FAILED"),
        ("tool: []".into(), 2, "Config path: FAILED"),
    ] {
        project.configure(&config);
        let ran = project.hermes(&["doctor"]);
        assert!(
            ran.status == Some(status) && ran.out.contains(line) && ran.out.contains("help:"),
            "{ran:#?}"
        );
    }
}

#[test]
fn sessions_can_be_listed_shown_searched_exported_and_deleted() {
    let project = Project::obedient("");
    assert_eq!(project.json(&["sessions", "list"]), json!([]));
    project.hermes(&["run", "--session", "a", "我想用Python写爬虫"]).ok();
    project.hermes(&["run", "--session", "b", "unrelated"]).ok();
    assert!(project.hermes(&["sessions", "list"]).ok().contains("2 messages  a"));
    assert_eq!(
        project.hermes(&["sessions", "show", "b"]).ok(),
        "user: unrelated\nassistant: re: unrelated\n"
    );
    for query in ["虫", "python", "之前说要写什么爬虫来着？", "\"爬虫 AND (*"] {
        assert_eq!(project.json(&["sessions", "search", query])[0]["session"], "a", "{query}");
    }
    let exported: Value = serde_json::from_str(&project.hermes(&["sessions", "export", "a"]).ok()).unwrap();
    assert_eq!(exported[0], json!({"role": "user", "content": "我想用Python写爬虫"}));
    assert_eq!(project.hermes(&["sessions", "export", "a", "--format", "jsonl"]).ok().lines().count(), 2);

    project.hermes(&["sessions", "delete", "a"]).ok();
    assert_eq!(project.json(&["sessions", "search", "虫"]), json!([]));
    assert_eq!(project.json(&["trace", "--list"]).as_array().unwrap().len(), 1);
    for command in ["show", "export", "delete"] {
        project.hermes(&["sessions", command, "a"]).fails(2, &["no session is named `a`"]);
    }
}

#[test]
fn version_completions_and_schema_work_with_a_broken_config() {
    let project = Project::obedient("tool: []");
    let version = project.hermes(&["--version"]).ok();
    assert!(
        version.starts_with(concat!("Hermes Agent v", env!("CARGO_PKG_VERSION"), "\nPython 3.")),
        "{version}"
    );
    assert!(project.hermes(&["completions", "zsh"]).ok().contains("sessions"));
    let schema: Value = serde_json::from_str(&project.hermes(&["config", "schema"]).ok()).unwrap();
    assert!(schema["properties"]["router"].is_object());
    project.hermes(&["run", "hi"]).fails(2, &["config.yaml:1: ", "did you mean `tools`?"]);
}

#[test]
fn a_missing_engine_or_model_file_says_how_to_get_one() {
    let project = Project::obedient("model: {}");
    let alone = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let hermes = alone.path().join("hermes");
    fs::hard_link(env!("CARGO_BIN_EXE_hermes"), &hermes).unwrap();
    let child = project.program(hermes.to_str().unwrap()).args(["run", "hi"]).spawn();
    finish(child.unwrap())
        .fails(1, &["hermes-engine-llama", "cargo build --release --workspace", "HERMES_ENGINES"]);
    project.configure("model: {local: models/none.gguf}");
    project.hermes(&["run", "hi"]).fails(2, &["config.yaml:1: ", "models/none.gguf"]);
}

#[test]
fn chat_at_a_terminal_edits_lines_and_keeps_escape_codes_off_the_screen() {
    let project = Project::new("", Server::replying([wire::says("a\x1b]0;title\x07b")]));
    let mut driver = project.program("python3");
    driver.args(["-c", include_str!("terminal.py"), env!("CARGO_BIN_EXE_hermes")]).env("TERM", "xterm");
    let screen = finish(driver.spawn().unwrap()).ok();
    assert!(screen.contains("a\u{fffd}]0;title\u{fffd}b"), "{screen}");
    let prompt = project.last_prompt();
    assert_eq!((prompt.len(), &*prompt[0], &*prompt[2]), (3, "user: 你好", "user: 你好!"));
}
