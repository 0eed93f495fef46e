use super::{active, is_inactive, says};
use crate::project::{KEY, Project};

const FICKLE: &str = "@tool
def act(self, how: str):
    note(how)
    if how == 'refuse':
        raise PluginExecutionError('out of stock')
    return 1 // (how == 'work')";

fn act(how: &str) -> String {
    format!(r#"call act {{"how": "{how}"}}"#)
}

#[test]
fn expected_failures_only_warn_and_others_open_the_breaker() {
    let project = Project::obedient("");
    project.plugin("fickle", "circuit_breaker: {failures: 2, rest_ms: 600000}", FICKLE);
    let mut chat = project.chat();
    for _ in 0..3 {
        assert_eq!(chat.ask(&act("refuse")), "Error: out of stock");
    }
    assert!(!chat.log().contains("Traceback"));
    for _ in 0..2 {
        says(&chat.ask(&act("fail")), &["ZeroDivisionError"]);
    }
    says(&chat.ask(&act("work")), &["circuit breaker is open", "ZeroDivisionError"]);
    assert_eq!(project.notes().len(), 5);
    let log = chat.end();
    assert!(log.lines().any(|line| line.contains("WARN") && line.contains("out of stock")), "{log}");
    says(&log, &["Traceback"]);
}

#[test]
fn the_breaker_probes_and_closes() {
    let project = Project::obedient("");
    project.plugin("fickle", "circuit_breaker: {failures: 1, rest_ms: 200}", FICKLE);
    let mut chat = project.chat();
    chat.ask(&act("fail"));
    hermes_testkit::wait_until("a probe", || chat.ask(&act("work")) == "1");
    says(&chat.end(), &["breaker is open", "breaker is closed"]);
}

#[test]
fn the_rate_limit_holds_across_a_reload() {
    let project = Project::obedient("");
    project.returning("scarce", "rate_limit_per_minute: 2", "1");
    let mut chat = project.chat();
    assert_eq!(chat.ask("call scarce; scarce"), "1 | 1");
    project.returning("scarce", "rate_limit_per_minute: 2", "2");
    chat.await_log("reloaded");
    says(&chat.ask("call scarce"), &["rate limit of 2 calls a minute"]);
}

#[test]
fn calls_run_one_at_a_time_unless_concurrency_is_set() {
    let project = Project::obedient("");
    project.plugin(
        "solo",
        "",
        "@tool\ndef solo(self):\n    note('in')\n    time.sleep(0.05)\n    note('out')",
    );
    let meeting = "import threading\nboth = threading.Barrier(2)\n@tool\ndef duet(self):\n    self.both.wait(20)\n    return 'met'";
    project.plugin("duet", "concurrency: 2", meeting);
    project.ask("call solo; solo; solo");
    assert_eq!(project.notes(), ["in", "out"].repeat(3));
    assert_eq!(project.ask("call duet; duet"), "met | met");
}

#[test]
fn a_plugin_is_held_to_its_cores() {
    let project = Project::obedient("");
    project.returning(
        "narrow",
        "resource_limits: {cpu_cores: 1}",
        "subprocess.check_output('nproc', text=True).strip()",
    );
    project.returning("wide", "", "len(os.sched_getaffinity(0))");
    let cores = rustix::thread::sched_getaffinity(None).unwrap().count();
    assert_eq!(project.ask("call narrow; wide"), format!("1 | {cores}"));
}

#[test]
fn unmet_needs_are_named_with_what_mends_them() {
    let project = Project::obedient("");
    for (name, keys) in [
        ("package", "requires: ['no-such-package>=2']"),
        ("python", "requires: ['python<3']"),
        ("program", "system_dependencies: [no-such-program]"),
        ("variable", "requires_env: [NO_SUCH_VARIABLE]"),
        ("memory", "resource_requirements: {ram_mb: 900000000}"),
        ("cores", "resource_requirements: {cpu_cores: 9000}"),
        (
            "met",
            "requires: ['python>=3.9']\nsystem_dependencies: [sh]\nresource_requirements: {ram_mb: 1, cpu_cores: 1}",
        ),
    ] {
        project.plugin(name, keys, &format!("note('{name}')"));
    }
    let plugins = project.listed();
    is_inactive(&plugins, "package", &["no-such-package>=2", "install"]);
    is_inactive(&plugins, "python", &["python<3"]);
    is_inactive(&plugins, "program", &["no-such-program", "install"]);
    is_inactive(&plugins, "variable", &["NO_SUCH_VARIABLE", ".env"]);
    is_inactive(&plugins, "memory", &["ram_mb: 900000000", "hermes plugins disable"]);
    is_inactive(&plugins, "cores", &["cpu_cores: 9000"]);
    assert_eq!((active(&plugins), project.notes()), (vec!["met"], vec!["met".to_owned()]));
}

#[test]
fn gpu_memory_is_counted_where_there_is_a_gpu_and_only_warned_of_elsewhere() {
    let project = Project::obedient("");
    for name in ["a", "b"] {
        project.returning(name, "resource_requirements: {gpu_memory_mb: 600}", "1");
    }
    let list = |card: &str| {
        project.script("bin/nvidia-smi", card);
        let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
        crate::project::finish(project.command(&["plugins", "list"]).env("PATH", path).spawn().unwrap())
    };
    let without = list("exit 9");
    says(&without.err, &["there is no GPU"]);
    assert!(!without.ok().contains("INACTIVE"));
    let with = list("echo 1000, 1000").ok();
    says(&with, &[" ACTIVE", "INACTIVE", "has 400 left"]);
}

#[test]
fn the_hosts_secrets_reach_only_a_plugin_that_lists_them() {
    let project = Project::obedient("plugins: {blind: {api_token: own-secret-value}}");
    project.returning(
        "blind",
        "",
        "[os.environ.get('MODEL_KEY'), self.log.info(self.config['api_token']), os.getcwd()]",
    );
    project.returning("trusted", "requires_env: [MODEL_KEY]", "len(os.environ['MODEL_KEY'])");
    let ran = project.hermes(&["run", "--json", "call blind; trusted"]);
    let task: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    says(&ran.err, &[&format!("plugin blind: task {}: [redacted]", task["id"].as_str().unwrap())]);
    let folder = project.path("").canonicalize().unwrap();
    assert_eq!(task["output"], format!("[null, null, {folder:?}] | {}", KEY.len()));
}
