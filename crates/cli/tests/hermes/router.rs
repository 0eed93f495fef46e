use hermes_testkit::{Server, wire};
use serde_json::json;

use crate::project::{Project, TOOLS, prompt};

const RULES: &str = "
  rules:
    - {name: orders, pattern: '订单\\s*(?P<number>\\d+)', handler: order, description: where a parcel is}
    - {name: orders-late, pattern: 订单, handler: broken}
    - {name: hurry, pattern: hurry, handler: slow, timeout: 0.2}
    - {name: weather, pattern: rain, handler: weather}
handlers: [{module: tools.kit}]
";

fn routed(mode: &str, model: Server) -> Project {
    Project::new(&format!("{TOOLS}router:\n  mode: {mode}{RULES}"), model)
}

#[test]
fn the_first_matching_rule_wins_and_its_handler_gets_the_task_without_the_model() {
    for mode in ["keyword", "hybrid"] {
        let project = routed(mode, Server::replying([wire::says("unused")]));
        assert_eq!(
            project.piped(&["chat", "--session", "s"], "查订单 42\n订单7\n").ok(),
            "order 42 for s after 0\norder 7 for s after 2\n"
        );
        assert!(project.model.received().is_empty());
    }
}

#[test]
fn keyword_mode_takes_the_default_without_asking() {
    let project = routed("keyword", Server::replying([wire::says("orders")]));
    assert_eq!((&*project.ask("hello"), project.model.received().len()), ("orders", 1));
}

#[test]
fn the_model_picks_a_rule_by_name_and_any_other_answer_means_the_default() {
    for (mode, text, answer, rule) in [
        ("hybrid", "my parcel?", "Orders", json!("orders")),
        ("hybrid", "my parcel?", "应该是`orders-late`。", json!("orders-late")),
        ("hybrid", "hello", "reorders, maybe", json!(null)),
        ("hybrid", "hello", "default, since it is not about weather", json!(null)),
        ("llm", "订单 1", "weather", json!("weather")),
    ] {
        let project = routed(mode, Server::replying([wire::says(answer)]));
        assert_eq!(project.json(&["inspect", text])["routes"][0]["rule"], rule, "{answer}");
        assert!(prompt(&project.model.received()[0])[0].contains("orders: where a parcel is"));
    }
}

#[test]
fn the_routers_question_is_not_printed_and_its_failure_means_the_default() {
    for first in [wire::says("none of them"), wire::fails(400, "no")] {
        assert_eq!(routed("llm", Server::replying([first, wire::says("hello")])).ask("hi"), "hello");
    }
}

#[test]
fn a_tools_name_steers_the_first_step_only() {
    let project = routed(
        "keyword",
        Server::replying([wire::calls(&[("weather", json!({"city": "a"}))]), wire::says("dry")]),
    );
    assert_eq!(project.ask("will it rain"), "dry");
    let requests = project.model.received();
    let offered = |step: usize| requests[step].body["tools"].as_array().unwrap();
    assert_eq!((offered(0).len(), &offered(0)[0]["function"]["name"]), (1, &json!("weather")));
    assert_eq!(requests[0].body["tool_choice"], "required");
    assert!(offered(1).len() > 1 && requests[1].body["tool_choice"] != "required");
}

#[test]
fn a_handler_that_raises_or_outlasts_its_rules_timeout_fails_the_task() {
    let project = routed("keyword", Server::replying([wire::says("unused")]));
    project.hermes(&["run", "订单"]).fails(1, &["KeyError", "Traceback"]);
    project.hermes(&["run", "hurry"]).fails(1, &["timed out after 0.2 s"]);
}

#[test]
fn a_handler_that_does_not_exist_is_reported_at_load() {
    let project = Project::obedient(&format!(
        "{TOOLS}router:\n  rules:\n    - pattern: a\n      handler: wether\n  default: nope"
    ));
    project
        .hermes(&["run", "hi"])
        .fails(2, &["config.yaml:5: ", "did you mean `weather`?", "config.yaml:6: "]);
}

#[test]
fn a_further_agent_answers_with_its_own_instructions_and_memory() {
    let project =
        Project::obedient("memory: sqlite\nrouter: {rules: [{pattern: 翻译, handler: translator}]}");
    project.write("agents/translator.yaml", "agent: {instructions: Translate.}");
    for text in ["翻译 a", "private", "翻译 b"] {
        assert_eq!(project.ask(text), format!("re: {text}"));
    }
    assert_eq!(
        project.last_prompt(),
        ["system: Translate.", "user: 翻译 a", "assistant: re: 翻译 a", "user: 翻译 b"]
    );
    assert_eq!(project.json(&["sessions", "list"])[0]["messages"], 6);
    assert_eq!(project.json(&["sessions", "list", "--agent", "translator"])[0]["messages"], 4);
    project.hermes(&["sessions", "delete", "default"]).ok();
    project.ask("翻译 c");
    assert_eq!(project.last_prompt(), ["system: Translate.", "user: 翻译 c"]);
}

#[test]
fn agents_that_hand_tasks_round_in_a_circle_are_refused() {
    let project = Project::obedient("router: {default: a}");
    project.write("agents/a.yaml", "router: {default: b}");
    project.write("agents/b.yaml", "router: {default: a}");
    project.hermes(&["run", "hi"]).fails(2, &["agents/b.yaml:1: ", "leads back"]);
}

#[test]
fn a_rule_that_the_model_chose_still_gives_its_named_groups() {
    assert!(routed("llm", Server::replying([wire::says("orders")])).ask("订单 7").starts_with("order 7 "));
}
