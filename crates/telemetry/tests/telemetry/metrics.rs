use std::time::Duration;

use hermes_api::{ErrorKind, Task};
use hermes_telemetry::{Load, PluginState};

use crate::support::*;

fn metrics_of(tasks: impl IntoIterator<Item = Task>) -> String {
    let telemetry = start(&[]).unwrap();
    tasks.into_iter().for_each(|task| telemetry.task(&task, &Span::join(None)));
    telemetry.render(&[], &[])
}

#[test]
fn each_attempt_is_counted_for_its_own_model() {
    assert_has(
        &metrics_of([task_with_fallback()]),
        &[
            r#"hermes_tasks_total{agent="demo",outcome="ok"} 1"#,
            r#"hermes_task_duration_seconds_sum{agent="demo"} 1"#,
            r#"hermes_model_calls_total{model="first",outcome="unavailable",purpose="chat"} 1"#,
            r#"hermes_model_calls_total{model="second",outcome="ok",purpose="chat"} 2"#,
            r#"hermes_model_call_duration_seconds_sum{model="second"} 0.75"#,
            r#"hermes_tokens_total{agent="demo",model="second",type="input"} 20"#,
            r#"hermes_tokens_total{agent="demo",model="second",type="output"} 6"#,
            r#"hermes_cached_tokens_total{agent="demo",model="second"} 8"#,
            r#"hermes_tool_calls_total{outcome="ok",tool="add"} 1"#,
            r#"hermes_tool_call_duration_seconds_sum{tool="add"} 0.05"#,
        ],
    );
}

#[test]
fn a_call_that_never_ended_takes_the_failure_that_followed_it() {
    let overflowed = task([
        (0, prompt("chat")),
        (0, prompt("summary")),
        (0, reply("m", 0)),
        (0, setback("shortening the prompt", "context_overflow")),
        (0, prompt("chat")),
        (9, failed("auth")),
    ]);
    let hung =
        task([(0, prompt("chat")), (0, reply("m", 0)), (0, tool_call("c", "add")), (9, failed("timeout"))]);
    assert_has(
        &metrics_of([overflowed, hung]),
        &[
            r#"hermes_tasks_total{agent="demo",outcome="auth"} 1"#,
            r#"hermes_model_calls_total{model="m",outcome="ok",purpose="summary"} 1"#,
            r#"hermes_model_calls_total{model="(unknown)",outcome="context_overflow",purpose="chat"} 1"#,
            r#"hermes_model_calls_total{model="(unknown)",outcome="auth",purpose="chat"} 1"#,
            r#"hermes_tool_calls_total{outcome="timeout",tool="add"} 1"#,
        ],
    );
}

#[test]
fn replies_that_overlap_find_their_own_prompts() {
    let task = task([
        (0, prompt("plugin")),
        (250, prompt("plugin")),
        (500, reply("a", 500)),
        (1000, reply("b", 750)),
        (1000, done()),
    ]);
    assert_has(
        &metrics_of([task]),
        &[
            r#"hermes_model_call_duration_seconds_sum{model="a"} 0.5"#,
            r#"hermes_model_call_duration_seconds_sum{model="b"} 0.75"#,
        ],
    );
}

#[test]
fn a_cached_reply_is_a_hit() {
    let cached = task([(0, json!({"type": "cached", "task": "t0"})), (0, done())]);
    assert_has(&metrics_of([cached, task_with_fallback()]), &[r#"hermes_cache_hits_total{agent="demo"} 1"#]);
}

#[test]
fn invented_names_make_no_series_without_end() {
    let telemetry = start(&[]).unwrap();
    for name in (0..300).map(|number| format!("X{number}")) {
        let steps = [
            (0, prompt("chat")),
            (0, reply(&name, 0)),
            (0, tool_call("c", &name)),
            (0, tool_result("c", &name, 0, true)),
            (0, done()),
        ];
        telemetry.task(&task(steps), &Span::join(None));
        telemetry.request(&name, "unmatched", 404);
    }
    assert_has(
        &telemetry.render(&[], &[]),
        &[
            r#"hermes_model_calls_total{model="(other)",outcome="ok",purpose="chat"} 44"#,
            r#"hermes_tool_calls_total{outcome="failed",tool="(unknown)"} 300"#,
            r#"hermes_http_requests_total{method="(other)",route="unmatched",status="404"} 300"#,
        ],
    );
}

#[test]
fn a_plugins_state_lasts_as_long_as_the_plugin() {
    let telemetry = start(&[]).unwrap();
    telemetry.plugin_call("p", "tool", Some(ErrorKind::RateLimited), Duration::from_millis(250), true);
    telemetry.config_reload(false);
    let plugin =
        PluginState { name: "a\"b\n", is_active: true, breaker_open: false, restarts: 2, weight: 0.5 };
    assert_has(
        &telemetry.render(&[plugin], &[Load { agent: "demo", running: 3, queued: 4 }]),
        &[
            r#"hermes_plugin_calls_total{outcome="rate_limited",plugin="p",purpose="tool"} 1"#,
            r#"hermes_plugin_call_duration_seconds_sum{plugin="p"} 0.25"#,
            r#"hermes_plugin_target_misses_total{plugin="p"} 1"#,
            r#"hermes_plugin_active{plugin="a\"b\n"} 1"#,
            r#"hermes_plugin_breaker_open{plugin="a\"b\n"} 0"#,
            r#"hermes_plugin_restarts_total{plugin="a\"b\n"} 2"#,
            r#"hermes_plugin_weight{plugin="a\"b\n"} 0.5"#,
            r#"hermes_tasks_running{agent="demo"} 3"#,
            r#"hermes_tasks_queued{agent="demo"} 4"#,
            r#"hermes_config_reloads_total{outcome="ok"} 0"#,
            r#"hermes_config_reloads_total{outcome="failed"} 1"#,
        ],
    );
    assert!(!telemetry.render(&[], &[]).contains("hermes_plugin_active"));
}
