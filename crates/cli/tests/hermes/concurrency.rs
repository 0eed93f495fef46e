//! Many tasks at once: in one process through the library, and in several processes.

use std::sync::{Arc, Barrier};

use futures_util::future::join_all;
use hermes_runtime::{
    Agent, Request, Session,
    api::{ErrorKind, Status},
};
use hermes_testkit::{Server, wait_until};

use crate::project::{Project, finish, obey, prompt};

const MODEL: &str = "model: {endpoint: URL}\n";

fn request(text: &str, session: Session) -> Request<'static> {
    let mut request = Request::new(text);
    request.session = session;
    request
}

#[tokio::test]
async fn tasks_that_name_one_session_run_in_order() {
    let project = Project::obedient(MODEL);
    let agent = Agent::load(project.path("config.yaml")).await.unwrap();
    join_all(["a", "b", "c"].map(|text| agent.run(request(text, Session::Named("s".into()))))).await;
    assert_eq!(
        project.last_prompt(),
        ["user: a", "assistant: re: a", "user: b", "assistant: re: b", "user: c"]
    );
}

#[tokio::test]
async fn other_tasks_run_side_by_side_on_the_history_as_it_stood_and_all_are_stored() {
    let meeting = Arc::new(Barrier::new(4));
    let together = Server::start(move |request| {
        meeting.wait();
        obey(request)
    });
    let project = Project::new(&format!("{MODEL}memory: sqlite\ntask: {{timeout: 30}}"), together);
    let agent = Agent::load(project.path("config.yaml")).await.unwrap();
    let tasks = join_all(["a", "b", "c", "d"].map(|text| agent.run(Request::new(text)))).await;
    assert!(tasks.into_iter().all(|task| task.unwrap().status == Status::Done));
    assert!(project.model.received().iter().all(|request| prompt(request).len() == 1));
    let stored = project.json(&["sessions", "show", "default"]);
    let texts: Vec<_> =
        stored.as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap()).collect();
    assert!(
        texts.len() == 8 && texts.chunks(2).all(|turn| turn[1] == format!("re: {}", turn[0])),
        "{texts:?}"
    );
}

#[tokio::test]
async fn past_the_concurrency_tasks_wait_and_past_the_queue_they_are_refused() {
    let project = Project::obedient(&format!("{MODEL}task: {{concurrency: 1, queue: 1}}"));
    let agent = Agent::load(project.path("config.yaml")).await.unwrap();
    let stalled = Request::new("stall");
    let cancel = stalled.cancel.clone();
    let refuse_then_release = async {
        assert_eq!(agent.run(Request::new("third")).await.unwrap_err().kind, ErrorKind::Busy);
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        assert!(project.model.received().iter().all(|request| prompt(request) == ["user: stall"]));
        cancel.cancel();
    };
    let (first, second, ()) =
        tokio::join!(biased; agent.run(stalled), agent.run(Request::new("second")), refuse_then_release);
    assert_eq!(first.unwrap().error.unwrap().kind, ErrorKind::Cancelled);
    assert_eq!(second.unwrap().output.unwrap(), "re: second");
}

#[test]
fn processes_that_name_one_session_take_turns_in_a_new_database() {
    let project = Project::obedient("");
    let children: Vec<_> =
        (0..8).map(|n| project.spawn(&["run", "--session", "s", &n.to_string()])).collect();
    children.into_iter().for_each(|child| drop(finish(child).ok()));
    let lengths: Vec<_> = project.model.received().iter().map(|request| prompt(request).len()).collect();
    assert_eq!(lengths, [1, 3, 5, 7, 9, 11, 13, 15]);
    assert_eq!(project.path("data/locks").read_dir().unwrap().count(), 0);
}

#[test]
fn processes_go_in_the_order_that_they_came_and_the_dead_are_passed_over() {
    let project = Project::obedient("");
    let mut running = project.spawn(&["run", "--session", "s", "stall"]);
    project.model.wait_for_requests(1);
    let queue = |text: &str, files| {
        let child = project.spawn(&["run", "--session", "s", text]);
        wait_until("a place in the queue", || {
            project.path("data/locks").read_dir().unwrap().count() == files
        });
        child
    };
    let mut waiting: Vec<_> =
        ["dead", "a", "b", "c", "d"].into_iter().zip(2..).map(|(text, n)| queue(text, n)).collect();
    waiting[0].kill().unwrap();
    running.kill().unwrap();
    waiting.into_iter().chain([running]).for_each(|child| drop(finish(child)));
    let asked: Vec<_> = project.last_prompt().into_iter().step_by(2).collect();
    assert_eq!(asked, ["user: a", "user: b", "user: c", "user: d"]);
}
