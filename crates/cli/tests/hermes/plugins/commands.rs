use super::{active, says};
use crate::project::Project;

#[test]
fn every_new_plugin_works_and_passes_its_check() {
    let project = Project::obedient("");
    let kinds =
        ["tools", "hook", "memory", "context_engine", "model-providers", "kanban", "observability", "intent"];
    for kind in kinds {
        project.hermes(&["plugins", "new", &format!("my-{kind}"), "--type", kind]).ok();
    }
    assert_eq!(active(&project.listed()).len(), kinds.len());
    let checked = project.hermes(&["plugins", "check"]).ok();
    says(
        &checked,
        &[
            "my-memory memory: OK",
            "my-kanban kanban: OK",
            "my-model-providers model_provider: OK",
            "my-hook on_message: OK",
        ],
    );
    says(&project.ask(r#"call my_tools_greet {"name": "小明"}"#), &["小明"]);
    let sdk = project.hermes(&["plugins", "sdk"]).ok();
    let mut pytest = project.program("pytest");
    let tested =
        pytest.args(["-q", "plugins"]).env("PYTHONPATH", sdk.trim()).spawn().expect("pytest on PATH");
    says(&crate::project::finish(tested).ok(), &["passed"]);
}

#[test]
fn new_refuses_a_bad_name_and_replaces_nothing() {
    let project = Project::obedient("");
    project.returning("mine", "", "1");
    project.hermes(&["plugins", "new", "mine"]).fails(2, &["exists already"]);
    project.hermes(&["plugins", "new", "../out"]).fails(2, &["can't be a plugin's name"]);
    project.hermes(&["plugins", "new", "x", "--type", "toaster"]).fails(2, &["use one of: tools"]);
    for command in ["show", "check", "remove", "enable", "disable", "reload"] {
        project.hermes(&["plugins", command, "mien"]).fails(2, &["no plugin is named `mien`", "mine"]);
    }
}

#[test]
fn check_finds_a_breach_of_the_contract_in_any_folder() {
    let project = Project::obedient("");
    let body = "held = {}\ndef store(self, session_id, messages):\n    self.held.setdefault(session_id, []).extend(messages)
def retrieve(self, session_id, limit=100):\n    return self.held.get(session_id, [])[-limit:]
def clear(self, session_id):\n    self.held.clear()\ndef on_message(self, text, context):\n    return 7";
    project.plugin("appender", "type: memory", body);
    std::fs::rename(project.path("plugins/appender"), project.path("draft")).unwrap();
    let ran = project.hermes(&["plugins", "check", "draft"]);
    assert_eq!(ran.status, Some(1));
    says(&ran.out, &["load: OK", "memory: FAILED, `retrieve` must give", "on_message: FAILED"]);
}

#[test]
fn remove_keeps_the_files_out_of_the_way() {
    let project = Project::obedient("");
    project.returning("mine", "", "1");
    let said = project.hermes(&["plugins", "remove", "mine"]).ok();
    assert!(std::path::Path::new(said.trim_end().rsplit(' ').next().unwrap()).join("plugin.py").is_file());
    assert!(project.listed().is_empty());
}
