use std::time::Duration;

use hermes_api::{ErrorKind, Task};
use hermes_testkit::{Received, Response, Server};
use tokio::time::{sleep, timeout};

use crate::support::*;

const TRACE: &str = "0123456789abcdef0123456789abcdef";
const CALLER: &str = "00000000000000a1";

fn collector(status: u16) -> Server {
    Server::replying([Response::json(status, json!({}))])
}

fn exporting_to(collector: &Server, variables: &[(&str, &str)]) -> Telemetry {
    let url = collector.url();
    let usual = [("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")];
    start(&[variables, &usual].concat()).unwrap()
}

async fn exported(task: &Task, span: &Span, variables: &[(&str, &str)]) -> Vec<Received> {
    let collector = collector(200);
    let telemetry = exporting_to(&collector, variables);
    telemetry.task(task, span);
    telemetry.close().await;
    collector.received()
}

fn spans(request: &Received) -> &[Value] {
    request.body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap()
}

fn attributes(owner: &Value) -> Value {
    let pair = |pair: &Value| {
        let value = pair["value"].as_object().unwrap().values().next().unwrap();
        (pair["key"].as_str().unwrap().to_owned(), value.clone())
    };
    owner["attributes"].as_array().unwrap().iter().map(pair).collect()
}

#[tokio::test]
async fn a_task_is_a_child_of_its_caller_and_the_parent_of_its_calls() {
    let span = Span::join(Some(&format!("00-{TRACE}-{CALLER}-01")));
    let sent = exported(&task_with_fallback(), &span, &[]).await;
    assert_eq!(sent[0].path, "/v1/traces");
    assert!(!sent[0].body.to_string().contains(SAID));

    let (root, calls) = spans(&sent[0]).split_first().unwrap();
    assert_eq!((&root["name"], &root["parentSpanId"]), (&json!("invoke_agent demo"), &json!(CALLER)));
    assert_eq!(span.traceparent(), format!("00-{TRACE}-{}-01", root["spanId"].as_str().unwrap()));
    let expected = json!({
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "demo",
        "hermes.task.id": "t1",
        "gen_ai.conversation.id": "s1",
        "gen_ai.usage.input_tokens": "20",
        "gen_ai.usage.output_tokens": "6",
        "gen_ai.usage.cache_read.input_tokens": "8",
    });
    assert_eq!(attributes(root), expected);

    let nanos = |time: &Value| time.as_str().unwrap().parse::<u64>().unwrap();
    let at_ms = |time: &Value| 1000 - (nanos(&root["endTimeUnixNano"]) - nanos(time)) / 1_000_000;
    let outline = |call: &Value| {
        assert_eq!((&call["traceId"], &call["parentSpanId"]), (&json!(TRACE), &root["spanId"]));
        json!([
            call["name"],
            at_ms(&call["startTimeUnixNano"]),
            at_ms(&call["endTimeUnixNano"]),
            call["status"]
        ])
    };
    let expected = json!([
        ["chat first", 0, 100, {"message": "unavailable", "code": 2}],
        ["chat second", 100, 350, null],
        ["chat second", 400, 900, null],
        ["execute_tool add", 350, 400, null],
    ]);
    assert_eq!(calls.iter().map(outline).collect::<Value>(), expected);
}

#[tokio::test]
async fn the_variables_name_the_service_and_add_headers() {
    let variables = [
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20a2V5=, x-team = a%2Cb,"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=overruled,service.version=7,region=north"),
        ("OTEL_SERVICE_NAME", "desk"),
    ];
    let sent = &exported(&task([(0, done())]), &Span::join(None), &variables).await[0];
    assert_eq!([&sent.headers["authorization"], &sent.headers["x-team"]], ["Basic a2V5=", "a,b"]);
    assert_eq!(
        attributes(&sent.body["resourceSpans"][0]["resource"]),
        json!({"region": "north", "service.name": "desk", "service.version": "7"})
    );
    assert_eq!(spans(sent)[0].get("parentSpanId"), None);
}

#[tokio::test]
async fn the_endpoint_for_traces_wins_and_is_used_as_it_is() {
    let own = collector(200);
    let variables = [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*format!("{}/in", own.url()))];
    assert!(exported(&task([(0, done())]), &Span::join(None), &variables).await.is_empty());
    assert_eq!(own.received()[0].path, "/in");
}

#[tokio::test]
async fn nothing_is_sent_if_the_caller_or_a_variable_says_so() {
    let (task, unsampled) = (task([(0, done())]), Span::join(Some(&format!("00-{TRACE}-{CALLER}-00"))));
    assert!(exported(&task, &unsampled, &[]).await.is_empty());
    for variable in [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", " "),
    ] {
        assert!(exported(&task, &Span::join(None), &[variable]).await.is_empty(), "{variable:?}");
    }
}

#[tokio::test]
async fn a_wrong_variable_is_named_and_not_quoted() {
    let collector = collector(200);
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4317/hunter2"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "key=hunter2%0A"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"),
        ("OTEL_RESOURCE_ATTRIBUTES", "=hunter2"),
    ] {
        let error = start(&[(name, value), ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url())]).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Config);
        assert!(error.message.starts_with(name) && error.remedy.is_some(), "{error}");
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn spans_go_out_in_batches_and_those_past_the_queue_are_counted() {
    let (collector, task) = (collector(200), task_with_fallback());
    let telemetry = exporting_to(&collector, &[]);
    // The exporter shares this thread, so it takes nothing from the queue until the loop is over.
    (0..1000).for_each(|_| telemetry.task(&task, &Span::join(None)));
    assert_has(&telemetry.render(&[], &[]), &[r#"hermes_otlp_spans_total{outcome="dropped"} 905"#]);
    let all_sent = async {
        while !telemetry.render(&[], &[]).contains(r#"hermes_otlp_spans_total{outcome="sent"} 4095"#) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(60), all_sent).await.unwrap();
    let sizes: Vec<_> = collector.received().iter().map(|request| spans(request).len()).collect();
    assert_eq!(sizes, [512, 512, 512, 512, 512, 512, 512, 511]);
    assert_eq!(collector.connections(), 1);
}

#[tokio::test]
async fn spans_that_the_collector_refuses_are_counted() {
    let collector = collector(503);
    let telemetry = exporting_to(&collector, &[]);
    telemetry.task(&task_with_fallback(), &Span::join(None));
    telemetry.close().await;
    assert_has(&telemetry.render(&[], &[]), &[r#"hermes_otlp_spans_total{outcome="dropped"} 5"#]);
}

#[tokio::test]
async fn a_collector_that_hangs_does_not_hold_up_the_end() {
    let collector = Server::replying([Response::new(200, "application/json").hang()]);
    let telemetry = exporting_to(&collector, &[("OTEL_EXPORTER_OTLP_TIMEOUT", "0")]);
    telemetry.task(&task_with_fallback(), &Span::join(None));
    telemetry.close().await;
    assert_has(&telemetry.render(&[], &[]), &[r#"hermes_otlp_spans_total{outcome="sent"} 0"#]);
}
