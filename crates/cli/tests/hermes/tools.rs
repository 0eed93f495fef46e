//! Python tools, and the worker's supervision.

use std::process::Command;

use serde_json::json;

use crate::project::{Project, TOOLS, finish};

#[test]
fn a_tool_is_offered_and_run_and_may_print() {
    let project = Project::obedient("tools: [{name: weather, module: tools.kit}]");
    let ran = project.hermes(&["run", r#"call weather {"city": "上海", "days": "3"}"#]);
    ran.fails(0, &["looking it up"]);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&ran.out).unwrap(),
        json!({"city": "上海", "days": 3})
    );
    let offered = &project.model.received()[0].body["tools"];
    assert_eq!(
        (offered.as_array().unwrap().len(), &offered[0]["function"]["parameters"]["required"]),
        (1, &json!(["city"]))
    );
}

#[test]
fn the_calls_of_one_reply_run_side_by_side() {
    assert_eq!(Project::obedient(TOOLS).ask("call meet; meet"), "met | met");
}

#[test]
fn every_failure_is_a_result_for_the_model_and_the_next_call_works() {
    let project = Project::obedient(TOOLS);
    let failures = [
        ("weather {}", "city"),
        ("nothing", "no tool is named `nothing`"),
        ("fail", "ValueError: no such luck"),
        ("segfault", "SIGSEGV"),
        ("leave", "exited with status 3"),
    ];
    let lines: String = failures.iter().map(|(call, _)| format!("call {call}\ncall tally\n")).collect();
    let ran = project.piped(&["chat"], lines);
    ran.fails(0, &["Traceback", "raise ValueError"]);
    let replies: Vec<_> = ran.out.lines().collect();
    assert_eq!(replies.len(), 2 * failures.len());
    for ((_, cause), pair) in failures.iter().zip(replies.chunks(2)) {
        assert!(
            pair[0].starts_with("Error: ") && pair[0].contains(cause) && pair[1] == "counted",
            "{pair:?}"
        );
    }
}

#[test]
fn a_stuck_worker_is_replaced_and_one_that_cancels_is_kept() {
    let hanging = ["doze", "freeze"]
        .map(|name| format!("{{name: {name}, module: tools.kit, timeout: 0.5}}"))
        .join(", ");
    let project = Project::obedient(&format!("tools: [{{name: pid, module: tools.kit}}, {hanging}]"));
    let out = project.piped(&["chat"], "call pid\ncall doze\ncall pid\ncall freeze\ncall pid\n").ok();
    let [first, dozed, second, froze, third] = out.lines().collect::<Vec<_>>()[..] else { panic!("{out}") };
    assert_eq!(
        [dozed, froze],
        ["Error: the tool timed out after 0.5 s, and may or may not have taken effect"; 2]
    );
    assert!(first == second && third != first && third.parse::<u32>().is_ok(), "{out}");
}

#[test]
fn a_hang_leaves_the_model_time_to_answer_within_the_tasks_limit() {
    let project = Project::obedient(&format!("{TOOLS}task: {{timeout: 5}}"));
    assert!(project.ask("call doze").starts_with("Error: the tool timed out"));
}

#[test]
fn a_long_result_is_cut_at_the_stated_size() {
    let project = Project::obedient(&format!("{TOOLS}task: {{max_result_bytes: 1000}}"));
    let reply = project.ask(r#"call repeat {"text": "长", "times": 1000}"#);
    assert_eq!(reply, "长".repeat(333) + "\n[cut: 999 of 3000 bytes shown]");
}

#[test]
fn a_tool_sees_dotenv_but_not_the_models_key() {
    let project = Project::obedient(TOOLS);
    project.write(".env", "CITY=Paris\n");
    assert_eq!(
        project.ask(r#"call variable {"name": "CITY"}; variable {"name": "MODEL_KEY"}"#),
        "Paris | unset"
    );
}

#[test]
fn what_cannot_be_imported_is_reported_at_load_with_its_line() {
    let project = Project::obedient(
        "tools:\n  - name: a\n    module: tools.bad\n  - name: wether\n    module: tools.kit\n",
    );
    project.write("tools/bad.py", "\nimport not_installed_anywhere\n");
    let ran = project.hermes(&["run", "hi"]);
    ran.fails(
        2,
        &["config.yaml:3: ", "tools/bad.py:2", "not_installed_anywhere", "config.yaml:4: ", "weather"],
    );
    assert!(project.model.received().is_empty());
}

#[test]
fn a_worker_that_dies_at_start_shows_what_it_printed() {
    let project = Project::obedient(TOOLS);
    project.write("tools/kit.py", "import os\nprint('last words', flush=True)\nos._exit(7)\n");
    project
        .hermes(&["run", "hi"])
        .fails(2, &["config.yaml:1: ", "exited with status 7", "It printed:\n    last words"]);
}

#[test]
fn the_projects_environment_is_used_and_needs_nothing_installed() {
    let project = Project::obedient(TOOLS);
    let made =
        Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(project.path(".venv")).status();
    assert!(made.unwrap().success());
    project.write("json.py", "raise SystemExit('not the standard one')");
    let bare = |arguments: &[&str]| {
        finish(project.command(arguments).env_remove("VIRTUAL_ENV").env("PATH", "").spawn().unwrap())
    };
    assert!(bare(&["--version"]).ok().contains(".venv/bin/python"));
    assert_eq!(bare(&["run", "call tally"]).ok(), "counted\n");
    std::fs::remove_dir_all(project.path(".venv")).unwrap();
    bare(&["run", "hi"]).fails(2, &["no Python was found", "install Python 3.9"]);
}

#[test]
fn tools_work_with_no_cache_folder_to_write_to() {
    let project = Project::obedient(TOOLS);
    let child =
        project.command(&["run", "call tally"]).env("XDG_CACHE_HOME", project.path("config.yaml")).spawn();
    assert_eq!(finish(child.unwrap()).ok(), "counted\n");
}

#[test]
fn a_new_workers_slow_import_does_not_count_against_the_tool() {
    let project = Project::obedient("tools: [{module: tools.heavy, timeout: 1}]");
    project.write("tools/heavy.py", "import time\nfrom tools.kit import leave, tally\ntime.sleep(1.5)\n");
    assert!(project.piped(&["chat"], "call leave\ncall tally\n").ok().ends_with("\ncounted\n"));
}
