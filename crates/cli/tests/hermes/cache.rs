use hermes_testkit::{Server, wait_until, wire};

use crate::project::{Project, TOOLS};

/// Whether the task was answered without the model.
fn is_hit(project: &Project, arguments: &[&str]) -> bool {
    let before = project.model.received().len();
    project.hermes(&[&["run"], arguments].concat()).ok();
    project.model.received().len() == before
}

#[test]
fn there_is_no_cache_unless_it_is_set() {
    let project = Project::obedient("");
    assert_eq!([is_hit(&project, &["a"]), is_hit(&project, &["a"])], [false, false]);
}

#[test]
fn the_key_is_the_text_within_the_agent_and_the_named_session() {
    let project = Project::obedient("task: {cache: {ttl: 300}}");
    project.write("agents/other.yaml", "");
    for arguments in
        [&["a"][..], &["b"], &["a", "--session", "s"], &["a", "--session", "t"], &["a", "--agent", "other"]]
    {
        assert_eq!(
            [is_hit(&project, arguments), is_hit(&project, arguments)],
            [false, true],
            "{arguments:?}"
        );
    }
    assert_eq!(project.ask("a"), "re: a");
    assert_eq!(project.json(&["sessions", "show", "s"]).as_array().unwrap().len(), 4);
    project.hermes(&["sessions", "delete", "s"]).ok();
    assert!(!is_hit(&project, &["a", "--session", "s"]));
}

#[test]
fn the_context_key_adds_the_history() {
    let project = Project::obedient("task: {cache: {ttl: 300, key: context}}");
    let hits =
        [&["a"][..], &["a"], &["a", "--session", "s"], &["a", "--session", "s"]].map(|a| is_hit(&project, a));
    assert_eq!(hits, [false, true, false, false]);
}

#[test]
fn only_a_task_whose_tools_just_read_is_cached() {
    let project = Project::obedient(&format!("{TOOLS}task: {{cache: {{ttl: 300}}}}"));
    for (text, is_cached) in
        [(r#"call weather {"city": "a"}"#, true), ("call tally", false), ("call weather", false)]
    {
        project.ask(text);
        assert_eq!(is_hit(&project, &[text]), is_cached, "{text}");
    }
}

#[test]
fn a_failure_is_not_cached_and_an_entry_expires() {
    let script = [wire::fails(400, "no"), wire::says("first"), wire::says("second")];
    let project = Project::new("task: {cache: {ttl: 0.2}}", Server::replying(script));
    project.hermes(&["run", "a"]).fails(1, &[]);
    assert_eq!(project.ask("a"), "first");
    wait_until("the entry to expire", || project.ask("a") == "second");
}

#[test]
fn a_further_agent_decides_about_its_own_replies() {
    let project = Project::obedient("task: {cache: {ttl: 300}}\nrouter: {default: other}");
    for (own, is_cached) in [("task: {cache: null}", false), ("", true)] {
        project.write("agents/other.yaml", own);
        assert_eq!([is_hit(&project, &["a"]), is_hit(&project, &["a"])], [false, is_cached]);
    }
}
