use hermes_testkit::{Server, wire};
use serde_json::{Value, json};

use super::says;
use crate::project::{Project, TOOLS, finish, obey, step_types};

/// Keeps the last `keep` messages of each session in a file.
const FILES: &str = "def store(self, session_id, messages):
    json.dump(messages[-self.config.get('keep', 9999):], open(f'{session_id}.json', 'w'))
def retrieve(self, session_id, limit=100):
    return json.load(open(f'{session_id}.json'))[-limit:] if os.path.exists(f'{session_id}.json') else []
def search(self, query, session_id=None):
    return [message for message in self.retrieve('s') if query in message['content']]
def clear(self, session_id):
    os.remove(f'{session_id}.json')";

fn stored(project: &Project, session: &str) -> Vec<Value> {
    serde_json::from_str(&project.read(&format!("{session}.json"))).expect("a stored session")
}

#[test]
fn a_sole_memory_plugin_is_the_store_for_every_command_and_loses_nothing_past_a_hundred() {
    let project = Project::obedient("");
    project.plugin("files", "type: memory", FILES);
    project
        .piped(&["chat", "--session", "s"], (0..60).map(|turn| format!("turn {turn}\n")).collect::<String>())
        .ok();
    project.hermes(&["run", "--continue", "more"]).ok();
    assert_eq!((project.last_prompt().len(), stored(&project, "s").len()), (51, 122));
    assert_eq!(project.json(&["sessions", "export", "s"]), Value::from(stored(&project, "s")));
    assert_eq!(project.json(&["sessions", "list"])[0]["messages"], 122);
    assert_eq!(project.json(&["sessions", "search", "re: turn 59"])[0]["content"], "re: turn 59");
    project.hermes(&["sessions", "delete", "s"]).ok();
    assert_eq!((project.read("s.json"), project.json(&["sessions", "list"])), (String::new(), json!([])));
}

#[test]
fn an_agent_finds_only_its_own_sessions_in_a_memory_plugin() {
    let project = Project::obedient("memory: {type: files}");
    project.write("agents/other.yaml", "tools: []");
    let everywhere = "[{**said, 'session': file[:-5]} for file in sorted(os.listdir()) \
                      if file.endswith('.json') for said in self.retrieve(file[:-5]) if said['content'] == query]  # ";
    project.plugin("files", "", &FILES.replace("[message for", everywhere));
    project.hermes(&["run", "--agent", "other", "--session", "a", "hi"]).ok();
    project.hermes(&["run", "--session", "other:b", "hi"]).ok();
    project.write("older.json", r#"[{"role": "user", "content": "hi"}]"#);
    let found = |agent: &str| {
        let hits = project.json(&["sessions", "search", "--agent", agent, "hi"]);
        hits.as_array().unwrap().iter().map(|hit| hit["session"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(found("hermes"), ["older", "other:b"]);
    assert_eq!(found("other"), ["a"]);
    assert_eq!(
        project.json(&["sessions", "search", "--agent", "other", "--limit", "1", "hi"])[0]["session"],
        "a"
    );
    for taken in
        [&["run", "--session", "other:a", "hi"][..], &["sessions", "delete", "--agent", "other", "b"]]
    {
        project.hermes(taken).fails(1, &["another agent's session", "another name"]);
    }
    assert_eq!((stored(&project, "other:a").len(), stored(&project, "other:b").len()), (2, 2));
}

#[test]
fn processes_that_share_a_session_in_a_memory_plugin_lose_no_turn() {
    let project = Project::obedient("memory: {type: files}");
    let slow = "time.sleep(0.1); json.dump(messages, open('new', 'w')); os.rename('new', 'default.json')  # ";
    project.plugin("files", "", &FILES.replace("json.dump(", slow));
    let runs: Vec<_> = (0..4).map(|_| project.spawn(&["run", "hi"])).collect();
    runs.into_iter().for_each(|run| drop(finish(run).ok()));
    assert_eq!(stored(&project, "default").len(), 8);
}

#[test]
fn a_memory_plugin_that_drops_old_messages_is_summarised_as_any_store_is() {
    let prompts = ["Files", "sqlite"].map(|store| {
        let memory = format!("memory: {{type: {store}, window_size: 6, summary: true}}");
        let project = Project::obedient(&format!("{memory}\nplugins: {{files: {{keep: 8}}}}"));
        project.plugin("files", "", FILES);
        project.piped(&["chat"], (0..12).map(|turn| format!("turn {turn}\n")).collect::<String>()).ok();
        assert_eq!(project.path("default.json").exists(), store == "Files");
        project.last_prompt()
    });
    says(&prompts[0][0], &["Summary", "turn 0", "turn 8"]);
    assert_eq!(prompts[0], prompts[1]);
}

#[test]
fn a_memory_plugin_that_is_unused_or_broken_is_never_passed_over_in_silence() {
    let project = Project::obedient("memory: {type: buffer}");
    project.plugin("files", "type: memory", FILES);
    says(
        &project.hermes(&["run", "hi"]).err,
        &["the memory plugin files is not used", "memory: {type: files}"],
    );
    project.configure("memory: {type: files}");
    project.plugin("files", "type: memory", &FILES.replace("json.dump(", "json.no_such("));
    project.hermes(&["run", "hi"]).fails(1, &["the memory plugin files failed", "no_such"]);
    project.plugin("files", "type: memory", "import no_such_module");
    project.hermes(&["run", "hi"]).fails(1, &["the memory plugin files failed", "no_such_module"]);
    project.configure("");
    let chat = project.chat();
    chat.await_log("conversations go to SQLite");
    project.plugin("files", "type: memory", FILES);
    chat.await_log("the store was chosen when the agent started");
}

#[test]
fn a_name_that_is_neither_built_in_nor_a_plugins_is_a_mistake_in_the_config() {
    let project = Project::obedient("");
    project.returning("plain", "", "1");
    for (config, words) in [
        ("memory:\n  type: disk", ["config.yaml:2", "`disk`", "buffer, window"]),
        ("memory:\n  type: plain", ["config.yaml:2", "provides no memory", "sqlite"]),
        ("model:\n  provider: antropic", ["config.yaml:2", "`antropic`", "did you mean `anthropic`"]),
        ("router:\n  rules:\n    - handler: chat", ["config.yaml:3", "never matches", "add a `pattern`"]),
        ("router:\n  default: plane", ["config.yaml:2", "`plane`", "plain"]),
    ] {
        project.configure(config);
        project.hermes(&["run", "hi"]).fails(2, &words);
    }
}

#[test]
fn a_rule_may_name_a_plugins_tool_and_outlives_that_plugin() {
    let project = Project::obedient("router: {default: plain}");
    let steering = || project.model.received().last().unwrap().body["tool_choice"].to_string();
    project.returning("plain", "", "1");
    project.ask("hi");
    assert_ne!(steering(), "null");
    project.returning("plain", "", "(");
    assert_eq!((&*project.ask("hi"), &*steering()), ("re: hi", "null"));
}

#[test]
fn a_context_engine_builds_the_prompt_and_compresses_it_on_overflow() {
    let model = Server::start(|request| match request.body.to_string().contains("padding") {
        true => wire::fails(400, "This model's maximum context length is 8 tokens"),
        false => obey(request),
    });
    let project = Project::new("agent: {instructions: Be brief.}", model);
    let body = "def build_context(self, messages, context):
    return [*messages[:-1], {'role': 'system', 'content': 'Fact. ' + 'padding ' * 20}, messages[-1]]
def compress_context(self, messages, context):
    return [{**message, 'content': message['content'].replace(' padding', '').strip()} for message in messages]";
    project.plugin("engine", "", body);
    project.plugin("useless", "", "def build_context(self, messages, context):\n    return []");
    let ran = project.hermes(&["run", "hi"]);
    says(&ran.err, &["skipping the context engine useless"]);
    assert_eq!(ran.ok(), "re: hi\n");
    assert_eq!(project.last_prompt(), ["system: Be brief.\n\nFact.", "user: hi"]);
}

#[test]
fn a_model_provider_streams_calls_tools_and_falls_back() {
    let models = "model: {provider: mind, model_name: m1, fallback: [{endpoint: 'URL/v1'}]}";
    let project = Project::obedient(&format!("{TOOLS}{models}"));
    let body = "def complete_chat(self, messages, tools, options, context):
    last = messages[-1]
    if last['content'] == 'down':
        raise PluginExecutionError('no connection', kind='unavailable')
    if last['role'] == 'user':
        yield {'tool_calls': [{'name': 'repeat', 'arguments': {'text': options['model_name'], 'times': 2}}]}
    else:
        yield from [last['content'], *'.' * 100]";
    project.plugin("mind", "type: model-providers", body);
    assert_eq!(project.ask("go"), format!("m1m1{}", ".".repeat(100)));
    assert!(project.model.received().is_empty());
    assert_eq!(project.ask("down"), "re: down");
}

#[test]
fn an_intent_plugin_picks_a_rule_where_no_pattern_matches() {
    let rules =
        "[{name: first, pattern: exact, handler: chat}, {name: second, description: moods, handler: chat}]";
    let project = Project::obedient(&format!("router: {{rules: {rules}}}"));
    let body = "def classify_intent(self, text, rules, context):\n    return {'sad': rules[1]['name'], 'odd': 'no-such-rule'}.get(text)";
    project.plugin("guess", "", body);
    for (text, rule) in
        [("exact", json!("first")), ("sad", json!("second")), ("odd", json!(null)), ("hi", json!(null))]
    {
        let task = project.json(&["run", text]);
        let route = task["steps"].as_array().unwrap().iter().find(|step| step["type"] == "route").unwrap();
        assert_eq!(route["rule"], rule, "{text}");
    }
}

#[test]
fn an_observer_gets_every_event_and_a_bad_one_harms_no_task() {
    let project = Project::obedient(TOOLS);
    project.plugin("good", "", "def on_event(self, event):\n    note(event['type'])");
    project.plugin("raises", "", "def on_event(self, event):\n    raise KeyError");
    project.plugin("dies", "", "def on_event(self, event):\n    os._exit(1)");
    project.plugin(
        "hangs",
        "",
        "def on_event(self, event):\n    time.sleep(600)\n@tool\ndef alive(self):\n    return 'alive'",
    );
    let task = project.json(&["run", "call alive"]);
    assert_eq!(task["output"], "alive");
    let mut expected = [vec!["start"], step_types(&task)].concat();
    expected.insert(expected.len() - 2, "text");
    assert_eq!(project.notes(), expected);
}

#[test]
fn a_further_agent_can_do_without_a_plugin_but_not_set_it() {
    let project = Project::obedient("");
    project.returning("plain", "", "1");
    project.write("agents/bare.yaml", "plugins: {plain: false}");
    says(&project.hermes(&["run", "--agent", "bare", "call plain"]).ok(), &["no tool is named"]);
    assert_eq!(project.ask("call plain"), "1");
    project.write("agents/bare.yaml", "plugins:\n  plain:\n    size: 2");
    project.hermes(&["run", "hi"]).fails(2, &["bare.yaml:3", "main config"]);
}
