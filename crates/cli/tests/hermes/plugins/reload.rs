use std::{fs, thread::sleep, time::Duration};

use hermes_testkit::wait_until;

use super::says;
use crate::{
    chat::Chat,
    project::{Project, is_alive},
};

/// Calls the tool `count` until it gives `number`. No call may fail meanwhile.
fn count_up_to(chat: &mut Chat<'_>, number: u32) {
    wait_until("the new code", || {
        let reply = chat.ask("call count");
        reply.parse::<u32>().unwrap_or_else(|_| panic!("{reply}")) == number
    });
}

#[test]
fn saved_code_takes_over_and_no_call_fails() {
    for keys in ["", "reload: stop_first"] {
        let project = Project::obedient("");
        project.returning("count", keys, "0");
        let mut chat = project.chat();
        for number in 0..4 {
            project.returning("count", keys, &number.to_string());
            count_up_to(&mut chat, number);
        }
        says(&chat.end(), &["plugin count 1.0.0 loaded", "plugin count 1.0.0 reloaded"]);
    }
}

fn versioned(number: u32) -> String {
    format!(
        "def initialize(self):\n    note('start', {number})\ndef shutdown(self):\n    note('stop', {number})
@tool\ndef count(self, wait: bool = False):\n    note('call', {number})
    while wait and not os.path.exists('go'):\n        time.sleep(0.01)\n    return {number}"
    )
}

#[test]
fn the_old_version_finishes_its_call_beside_the_new_or_before_it() {
    for (keys, order) in [("", ["start 2", "stop 1"]), ("reload: stop_first", ["stop 1", "start 2"])] {
        let project = Project::obedient("");
        project.plugin("count", keys, &versioned(1));
        let mut chat = project.chat();
        std::thread::scope(|threads| {
            let asking = threads.spawn(|| chat.ask(r#"call count {"wait": true}"#));
            wait_until("the call", || project.notes().len() == 2);
            project.plugin("count", keys, &versioned(2));
            match keys {
                "" => wait_until("the new version", || project.notes().len() == 3),
                _ => sleep(Duration::from_secs(1)),
            }
            project.write("go", "");
            assert_eq!(asking.join().unwrap(), "1");
        });
        wait_until("the change", || project.notes().len() == 4);
        assert_eq!(project.notes()[2..], order);
    }
}

#[test]
fn a_broken_edit_keeps_the_old_version_and_says_why() {
    for keys in ["", "reload: stop_first"] {
        let project = Project::obedient("");
        project.returning("count", keys, "1");
        let mut chat = project.chat();
        count_up_to(&mut chat, 1);
        project.returning("count", keys, "(");
        chat.await_log("plugin.py:13");
        assert_eq!(chat.ask("call count"), "1");
        project.returning("count", &format!("{keys}\ntimeout_ms: soon"), "2");
        chat.await_log("`timeout_ms` can't be `soon`");
        assert_eq!(chat.ask("call count"), "1");
        project.returning("count", keys, "3");
        count_up_to(&mut chat, 3);
    }
}

#[test]
fn settings_and_variables_take_effect_in_that_plugin_alone() {
    let project = Project::obedient("plugins: {count: {number: 1}}");
    project.returning("count", "", "self.config['number']");
    project.returning("other", "", "os.getpid()");
    let mut chat = project.chat();
    let other = chat.ask("call other");
    project.configure("plugins: {count: {number: 2, api_key: a-later-secret}}");
    count_up_to(&mut chat, 2);
    project.configure("plugins: {count: {number: 3}}\ntool: []");
    chat.await_log("plugins keep their settings");
    assert_eq!(chat.ask("call count; other"), format!("2 | {other}"));
    project.write(".env", "NUMBER=4");
    project.configure("plugins: {count: {number: '${NUMBER}'}}");
    count_up_to(&mut chat, 4);
    project.returning("count", "", "'a-later-secret'");
    chat.ask_until("call count", "[redacted]");
}

#[test]
fn folders_come_and_go_and_a_mended_plugin_turns_active() {
    let project = Project::obedient("");
    let mut chat = project.chat();
    says(&chat.ask("call late"), &["no tool is named"]);
    project.returning("late", "", "(");
    chat.await_log("plugin late is INACTIVE");
    project.returning("late", "", "f'pid {os.getpid()}'");
    chat.ask_until("call late", "pid ");
    let pid = chat.ask("call late")[4..].parse().unwrap();
    fs::remove_dir_all(project.path("plugins/late")).unwrap();
    chat.ask_until("call late", "no tool is named");
    wait_until("its process to end", || !is_alive(pid));
}

#[test]
fn what_a_plugin_writes_for_itself_triggers_nothing() {
    let project = Project::obedient("");
    let writing = "@tool\ndef count(self):\n    for name in ('state.json', 'cache.py', 'log.txt'):
        open(os.path.join(os.path.dirname(__file__), name), 'w').write(str(time.time()))\n    return os.getpid()";
    project.plugin("count", "", writing);
    project.returning("clock", "", "0");
    let mut chat = project.chat();
    let pid = chat.ask("call count");
    // By the time that another plugin has reloaded twice, this one's files have been looked at.
    for number in ["1", "2"] {
        project.returning("clock", "", number);
        chat.ask_until("call clock", number);
        assert_eq!(chat.ask("call count"), pid);
    }
}

#[test]
fn orders_reach_a_running_agent_and_last() {
    let project = Project::obedient("");
    project.returning("pid", "", "f'pid {os.getpid()}'");
    let mut chat = project.chat();
    let first = chat.ask("call pid");
    project.hermes(&["plugins", "reload", "pid"]).ok();
    wait_until("a new process", || chat.ask("call pid") != first);
    project.hermes(&["plugins", "disable", "PID"]).ok();
    chat.ask_until("call pid", "no tool is named");
    says(&project.ask("call pid"), &["no tool is named"]);
    project.hermes(&["plugins", "enable", "pid"]).ok();
    chat.ask_until("call pid", "pid ");
}

#[test]
fn an_edit_cannot_take_another_plugins_tool() {
    let project = Project::obedient("");
    project.returning("a", "", "'a'");
    project.returning("b", "", "'b'");
    let mut chat = project.chat();
    assert_eq!(chat.ask("call a; b"), "a | b");
    project.plugin("a", "", "@tool\ndef b(self):\n    return 'stolen'");
    chat.await_log("two tools are named `b`");
    assert_eq!(chat.ask("call a; b"), "a | b");
}

#[test]
fn generated_code_and_much_data_trigger_nothing_and_hide_no_edit() {
    let project = Project::obedient("");
    (0..5100).for_each(|number| project.write(&format!("plugins/count/cache/{number}.wav"), ""));
    project.write("plugins/count/pkg/sub/core.py", "NUMBER = 1");
    let body = "def initialize(self):\n    note('start')\n    os.system('echo X = 1 > plugins/count/made.py')
    if len(open('notes').readlines()) == 1:\n        open('plugins/count/rules.py', 'w').write('MORE = 0')
@tool\ndef count(self):\n    import pkg.sub.core, rules\n    return pkg.sub.core.NUMBER + rules.MORE";
    project.write("plugins/count/made.py", "X = 1\n");
    project.plugin("count", "", body);
    let mut chat = project.chat();
    count_up_to(&mut chat, 1);
    project.write("plugins/count/pkg/sub/core.py", "NUMBER = 2");
    count_up_to(&mut chat, 2);
    sleep(Duration::from_millis(2100));
    assert_eq!(project.notes().len(), 2);
    project.write("plugins/count/rules.py", "MORE = 1");
    count_up_to(&mut chat, 3);
}
