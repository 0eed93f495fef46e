//! A task's reply as a stream of text.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use async_trait::async_trait;
use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture};
use hermes_api::{CancellationToken, Error, Event, Listener, Result, Task};
use tokio::{runtime::Handle, sync::mpsc, task::coop::unconstrained};

use crate::{Agent, Request};

impl Agent {
    /// Runs one task, and gives the reply's text as it comes. If the task fails, its error is the last item.
    ///
    /// The task goes on only while the stream is polled, and dropping the stream cancels it.
    ///
    /// ```
    /// use futures_util::TryStreamExt;
    /// use hermes_runtime::{Agent, api::Status};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let server = hermes_testkit::Server::replying([hermes_testkit::wire::says("Rest on Monday.")]);
    /// # let folder = tempfile::tempdir()?;
    /// # let config = folder.path().join("config.yaml");
    /// # std::fs::write(&config, format!("model: {{endpoint: '{}', model_name: m}}", server.url()))?;
    /// let agent = Agent::load(config).await?;
    /// let mut reply = agent.stream("Plan my week");
    /// while let Some(text) = reply.try_next().await? {
    ///     print!("{text}");
    /// }
    /// assert_eq!(reply.finish().await?.status, Status::Done);
    /// agent.close().await;
    /// # Ok(()) }
    /// ```
    pub fn stream<'a>(&'a self, request: impl Into<Request<'a>>) -> Reply<'a> {
        let request = request.into();
        // The caller's token may stand for other tasks too.
        let cancel = request.cancel.child_token();
        let (sender, pieces) = mpsc::channel(1);
        let relay = Relay { pieces: sender, onlooker: request.listener, cancel: cancel.clone() };
        let running = async move {
            self.run(Request { listener: Some(&relay), cancel: relay.cancel.clone(), ..request }).await
        };
        Reply { state: State::Running(running.boxed()), pieces, cancel, runtime: None }
    }
}

/// The pieces of a reply, from [`Agent::stream`].
#[must_use = "the task runs only while its reply is polled"]
pub struct Reply<'a> {
    state: State<'a>,
    pieces: mpsc::Receiver<String>,
    cancel: CancellationToken,
    /// Where the task runs, once it has begun.
    runtime: Option<Handle>,
}

enum State<'a> {
    Running(BoxFuture<'a, Result<Task>>),
    Over(Box<Result<Task>>),
}

impl Reply<'_> {
    /// Lets the task run to its end, passing over any unread text, and gives what [`Agent::run`] would.
    pub async fn finish(mut self) -> Result<Task> {
        loop {
            match &self.state {
                State::Over(outcome) => return (**outcome).clone(),
                State::Running(_) => self.next().await,
            };
        }
    }
}

impl Stream for Reply<'_> {
    type Item = Result<String>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { state, pieces, runtime, .. } = self.get_mut();
        let State::Running(running) = state else { return Poll::Ready(None) };
        runtime.get_or_insert_with(Handle::current);
        // Only the task sends pieces, so its waker covers the channel too.
        let Poll::Ready(outcome) = running.poll_unpin(context) else {
            return pieces.try_recv().map_or(Poll::Pending, |text| Poll::Ready(Some(Ok(text))));
        };
        let failure: Option<Error> = match &outcome {
            Ok(task) => task.error.clone(),
            Err(error) => Some(error.clone()),
        };
        *state = State::Over(Box::new(outcome));
        Poll::Ready(failure.map(Err))
    }
}

impl Drop for Reply<'_> {
    fn drop(&mut self) {
        self.cancel.cancel();
        if let (State::Running(running), Some(runtime)) = (&mut self.state, &self.runtime)
            && !std::thread::panicking()
        {
            // One poll takes a cancelled task as far as handing its last step to the store, which writes
            // it whether or not anyone waits.
            let _inside = runtime.enter();
            unconstrained(running).now_or_never();
        }
    }
}

/// Hands text to the stream, and every event to the request's own listener.
struct Relay<'a> {
    pieces: mpsc::Sender<String>,
    onlooker: Option<&'a dyn Listener>,
    cancel: CancellationToken,
}

#[async_trait]
impl Listener for Relay<'_> {
    async fn on_event(&self, event: Event<'_>) {
        if let Some(onlooker) = self.onlooker {
            onlooker.on_event(event).await;
        }
        if let Event::Text(text) = event {
            // Waiting until the piece is taken keeps the task from starting a tool behind the reader's back.
            let taken = async {
                let _ = self.pieces.send(text.to_owned()).await;
                let _ = self.pieces.reserve().await;
            };
            self.cancel.run_until_cancelled(taken).await;
        }
    }
}
