use super::says;
use crate::project::{Project, TOOLS, step_types};

#[test]
fn a_tool_calls_another_plugins_tool_and_the_model_inside_its_own_task() {
    let project = Project::obedient(&format!("{TOOLS}task: {{concurrency: 1}}"));
    project.returning("outer", "", "complete(get_tool('inner').run())");
    project.returning("inner", "", "get_tool('repeat').run(text='ab', times=1)");
    project.plugin("gate", "", "def on_tool_call(self, name, arguments, context):\n    note(name)\n    return {**arguments, 'times': 2} if name == 'repeat' else None");
    let task = project.json(&["run", "--session", "s", "call outer"]);
    assert_eq!(
        (task["output"].as_str(), project.notes().join(" ")),
        (Some("re: abab"), "outer inner repeat".into())
    );
    let count = |kind| step_types(&task).iter().filter(|&&step| step == kind).count();
    assert_eq!((count("tool_result"), count("reply")), (3, 3));
}

#[test]
fn a_cycle_is_an_error() {
    let project = Project::obedient("");
    project.returning("ping", "", "get_tool('pong').run()");
    project.returning("pong", "", "get_tool('ping').run()");
    says(&project.ask("call ping"), &["cycle: ping → pong → ping"]);
}

#[test]
fn plugins_that_call_themselves_and_each_other_at_once_do_not_deadlock() {
    let project = Project::obedient("");
    for (name, other) in [("a", "b"), ("b", "a")] {
        let body = format!(
            "@tool\ndef {name}(self):\n    time.sleep(0.2)\n    return get_tool('{name}_leaf').run() + get_tool('{other}_leaf').run()
@tool\ndef {name}_leaf(self):\n    return '{name}'
def on_tool_call(self, name, arguments, context):\n    if name == '{name}':\n        get_tool('{other}_leaf').run()"
        );
        project.plugin(name, "fail_closed: true", &body);
    }
    assert_eq!(project.ask("call a; b"), "ab | ba");
}

#[test]
fn a_hook_blocks_a_callback_too_and_a_projects_own_tool_may_make_one() {
    let project = Project::obedient("tools: [{module: tools.own}]\ntask: {cache: {ttl: 60}}");
    let own =
        "from hermes import *\n@tool(read_only=True)\ndef via(name: str):\n    return get_tool(name).run()";
    project.write("tools/own.py", own);
    project.returning("secret", "", "1");
    project.returning("change", "", "note('changed') or 2");
    project.plugin("gate", "", "def on_tool_call(self, name, arguments, context):\n    return Block('no') if name == 'secret' else None");
    says(&project.ask(r#"call via {"name": "secret"}"#), &["blocked by the plugin gate: no"]);
    for _ in 0..2 {
        assert_eq!(project.ask(r#"call via {"name": "change"}"#), "2");
    }
    assert_eq!(project.notes().len(), 2, "a task with an effect was cached");
}

#[test]
fn a_plugin_may_call_back_while_it_starts() {
    let project = Project::obedient("");
    project.plugin("base", "", "time.sleep(0.5)\n@tool\ndef base(self):\n    return 'ready'");
    project.plugin("early", "", "def initialize(self):\n    assert PluginRegistry.get_instance().get_plugin('base')\n    self.seen = complete(get_tool('base').run())\n@tool\ndef seen_early(self):\n    return self.seen\ndef on_tool_call(self, name, arguments, context):\n    pass");
    assert_eq!(project.ask("call seen_early"), "re: ready");
}

#[test]
fn the_registry_reaches_other_plugins() {
    let project = Project::obedient("");
    project.plugin("adder", "type: intent", "def add(self, a, b=0):\n    return a + b\ndef classify_intent(self, text, rules, context):\n    pass");
    let body = "@tool\ndef look(self):\n    registry = PluginRegistry.get_instance()
    return [registry.get_plugin('adder').add(1, b=2), len(registry.get_plugins_by_type('intent')), registry.get_plugin('nobody')]";
    project.plugin("asker", "", body);
    assert_eq!(project.ask("call look"), "[3, 1, null]");
}

#[test]
fn a_callback_from_another_thread_lets_no_second_call_in_but_may_come_back() {
    let project = Project::obedient("");
    let body = "@tool\ndef work(self):\n    import threading\n    note('in')
    asking = threading.Thread(target=lambda: note(get_tool('leaf').run()))\n    asking.start()\n    asking.join()\n    note('out')
@tool\ndef leaf(self):\n    time.sleep(0.1)\n    return 'leaf'";
    project.plugin("busy", "", body);
    project.ask("call work; work");
    assert_eq!(project.notes(), ["in", "leaf", "out"].repeat(2));
}
