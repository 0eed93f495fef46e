//! `Agent::stream`, against a scripted model.

use std::{fs, sync::Mutex};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use hermes_runtime::{
    Agent, Database, Request, Session,
    api::{ErrorKind, Event, Listener, Status, Step, Task},
    config::{Lookup, Project},
};
use hermes_testkit::{Response, Server, wire};
use serde_json::json;
use tempfile::TempDir;

struct Fixture {
    agent: Agent,
    server: Server,
    project: Project,
    _folder: TempDir,
}

impl Fixture {
    async fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        let (server, folder) = (Server::replying(replies), TempDir::new().expect("a folder"));
        let config = format!("model: {{endpoint: '{}', model_name: m}}", server.url());
        fs::write(folder.path().join("config.yaml"), config).expect("a config");
        let lookup = Lookup { current_folder: folder.path().into(), ..Lookup::default() };
        let project = Project::load(&lookup).expect("a project");
        let agent = Agent::start(&project, None).await.expect("an agent");
        Self { agent, server, project, _folder: folder }
    }

    /// Closes the agent, and reads what it stored, newest first.
    async fn traces(&self) -> Vec<Task> {
        self.agent.close().await;
        Database::open(&self.project).tasks().recent(10).await.expect("traces")
    }
}

fn pieces(texts: &[&str]) -> Response {
    texts.iter().fold(Response::events(), |stream, text| stream.data(wire::chunk(json!({"content": text}))))
}

fn failure(task: &Task) -> Option<ErrorKind> {
    task.error.as_ref().map(|error| error.kind)
}

fn in_session(input: &str) -> Request<'static> {
    let mut request = Request::new(input);
    request.session = Session::Named("a".into());
    request
}

#[tokio::test]
async fn the_pieces_come_in_order_and_then_the_task() {
    let fixture = Fixture::new([wire::finish(pieces(&["one", " two"]), "stop")]).await;
    let mut reply = fixture.agent.stream("count");
    assert_eq!(reply.by_ref().try_collect::<Vec<_>>().await.unwrap(), ["one", " two"]);
    assert_eq!(reply.next().await, None);
    assert_eq!(reply.finish().await.unwrap().output.as_deref(), Some("one two"));
    assert_eq!(fixture.agent.stream("unread").finish().await.unwrap().status, Status::Done);
}

#[tokio::test]
async fn a_failure_is_the_last_item() {
    let fixture = Fixture::new([pieces(&["one"]).cut()]).await;
    let mut reply = fixture.agent.stream("count");
    assert_eq!(reply.next().await, Some(Ok("one".into())));
    let error = reply.next().await.unwrap().unwrap_err();
    assert_eq!(reply.next().await, None);
    assert_eq!(reply.finish().await.unwrap().error, Some(error));
    assert_eq!(fixture.server.received().len(), 1, "text that was shown is not asked for again");
}

#[tokio::test]
async fn a_request_that_never_begins_is_an_error_too() {
    let fixture = Fixture::new([wire::says("unused")]).await;
    let mut reply = fixture.agent.stream(" ");
    assert_eq!(reply.next().await.unwrap().unwrap_err().kind, ErrorKind::Input);
    assert_eq!(reply.finish().await.unwrap_err().kind, ErrorKind::Input);
}

#[derive(Default)]
struct Onlooker(Mutex<Vec<String>>);

#[async_trait]
impl Listener for Onlooker {
    async fn on_event(&self, event: Event<'_>) {
        let seen = match event {
            Event::Text(text) => text,
            Event::Step(entry) if matches!(entry.step, Step::Done { .. }) => "done",
            _ => return,
        };
        self.0.lock().expect("an unpoisoned record").push(seen.into());
    }
}

#[tokio::test]
async fn the_task_keeps_pace_with_the_reader_and_tells_its_own_listener() {
    let fixture = Fixture::new([wire::finish(pieces(&["one", " two"]), "stop")]).await;
    let (onlooker, mut request) = (Onlooker::default(), Request::new("count"));
    request.listener = Some(&onlooker);
    let mut reply = fixture.agent.stream(request);
    for seen in [&["one"][..], &["one", " two"], &["one", " two", "done"]] {
        reply.next().await;
        assert_eq!(*onlooker.0.lock().unwrap(), seen);
    }
}

#[tokio::test]
async fn dropping_it_cancels_the_task_and_frees_its_session() {
    let fixture = Fixture::new([pieces(&["one"]).hang(), wire::says("again")]).await;
    let request = in_session("count");
    let callers_token = request.cancel.clone();
    assert_eq!(fixture.agent.stream(request).next().await, Some(Ok("one".into())));
    assert!(!callers_token.is_cancelled());
    fixture.agent.run(in_session("retry")).await.unwrap();
    assert!(!fixture.server.received()[1].body.to_string().contains("count"));
    let failures: Vec<_> = fixture.traces().await.iter().map(failure).collect();
    assert_eq!(failures, [None, Some(ErrorKind::Cancelled)]);
}

#[tokio::test]
async fn the_requests_token_cancels_it() {
    let fixture = Fixture::new([pieces(&["one"]).hang()]).await;
    let request = Request::new("count");
    let cancel = request.cancel.clone();
    let mut reply = fixture.agent.stream(request);
    reply.next().await;
    cancel.cancel();
    assert_eq!(reply.next().await.unwrap().unwrap_err().kind, ErrorKind::Cancelled);
}

#[test]
fn it_may_be_dropped_outside_its_runtime_and_one_never_polled_leaves_no_trace() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let fixture = runtime.block_on(Fixture::new([pieces(&["one"]).hang()]));
    drop(fixture.agent.stream("never polled"));
    let mut reply = fixture.agent.stream("count");
    runtime.block_on(reply.next());
    drop(reply);
    let failures: Vec<_> = runtime.block_on(fixture.traces()).iter().map(failure).collect();
    assert_eq!(failures, [Some(ErrorKind::Cancelled)]);
}
