//! A call, and the questions that it raises on its way.
//!
//! In the older protocols a server puts its question to the client. In the newest it answers with the question, and
//! the client calls again with the reply. The call stays parked in between, so nothing of it runs twice.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{
    Approver, CallContext, CancellationToken, Error, ErrorKind, Result, ToolCall, ToolSpec, Verdict,
};
use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ClientResult, ContentBlock, ElicitRequest,
        ElicitRequestParams, ElicitationSchema, InputRequest, InputRequiredResult, ServerRequest,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::{sync::DropGuard, task::TaskTracker};

use super::Counter;

const QUESTION: &str = "approval";
const MAX_OPEN: usize = 256;
const MAX_QUESTION_BYTES: usize = 64 << 10;
/// For cancelled calls to store their traces.
const WINDING_DOWN: Duration = Duration::from_secs(2);

pub(super) struct Calls {
    counter: Arc<dyn Counter>,
    /// By the state that the client was given. They end by themselves when their question's time is up.
    parked: Mutex<HashMap<String, Parked>>,
    last_state: AtomicU64,
    running: TaskTracker,
    ending: CancellationToken,
}

/// Dropping it cancels the call.
struct Running {
    outcome: JoinHandle<Result<String>>,
    questions: mpsc::Receiver<Question>,
    _cancel: DropGuard,
}

struct Parked {
    call: Running,
    reply: oneshot::Sender<Verdict>,
}

struct Question {
    request: ElicitRequest,
    reply: oneshot::Sender<Verdict>,
}

struct Person(mpsc::Sender<Question>);

#[async_trait]
impl Approver for Person {
    async fn approve(&self, call: &ToolCall, _: &ToolSpec, _: &CallContext) -> Verdict {
        let mut message =
            format!("Let Hermes run {} with these arguments?\n{:#}", call.name, json!(call.arguments));
        hermes_api::text::cut(&mut message, MAX_QUESTION_BYTES);
        // The form has no field: to accept it is to allow the call.
        let request = ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
            meta: None,
            message,
            requested_schema: ElicitationSchema::new(Default::default()),
        });
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send(Question { request, reply }).await;
        replied.await.unwrap_or_else(|_| verdict(&Value::Null))
    }
}

impl Calls {
    pub fn new(counter: Arc<dyn Counter>) -> Self {
        let (parked, last_state, running, ending) = Default::default();
        Self { counter, parked, last_state, running, ending }
    }

    pub async fn answer(
        &self,
        asked: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> CallToolResponse {
        if asked.request_state.is_none() && self.running.len() >= MAX_OPEN {
            return finished(Err(Error::new(
                ErrorKind::Busy,
                "256 calls are open already; wait for one to end",
            )));
        }
        let Some(mut call) = self.resume_or_begin(asked, context) else {
            return finished(Err(Error::new(
                ErrorKind::Timeout,
                "that question is no longer open; call again",
            )));
        };
        let asks_by_request = context.protocol_version().is_none_or(|version| version.has_initialize());
        loop {
            let Question { request, reply } = tokio::select! {
                () = context.ct.cancelled() => return finished(Err(Error::cancelled())),
                outcome = &mut call.outcome => return finished(outcome.unwrap_or_else(|_| Err(Error::cancelled()))),
                Some(question) = call.questions.recv() => question,
            };
            if !asks_by_request {
                return self.park(Parked { call, reply }, request);
            }
            tokio::spawn(ask(context.peer.clone(), Question { request, reply }));
        }
    }

    pub async fn end(&self) {
        self.ending.cancel();
        self.running.close();
        let _ = timeout(WINDING_DOWN, self.running.wait()).await;
    }

    fn resume_or_begin(
        &self,
        asked: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Option<Running> {
        if let Some(state) = &asked.request_state {
            let Parked { call, reply } = self.parked.lock().remove(state)?;
            let _ = reply.send(verdict(&json!(asked.input_responses)[QUESTION]));
            return Some(call);
        }
        let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        let ((asker, questions), cancel) = (mpsc::channel(1), self.ending.child_token());
        let person = elicitation.filter(|it| it.supports_form()).map(|_| Arc::new(Person(asker)) as _);
        let (counter, _cancel) = (self.counter.clone(), cancel.clone().drop_guard());
        let outcome = self.running.spawn(async move {
            counter.call(asked.name.into(), asked.arguments.unwrap_or_default(), person, cancel).await
        });
        Some(Running { outcome, questions, _cancel })
    }

    fn park(&self, waiting: Parked, request: ElicitRequest) -> CallToolResponse {
        let (state, mut parked) = (self.last_state.fetch_add(1, Relaxed).to_string(), self.parked.lock());
        parked.retain(|_, earlier| !earlier.call.outcome.is_finished());
        parked.insert(state.clone(), waiting);
        let requests = [(QUESTION.to_owned(), InputRequest::Elicitation(request))].into();
        InputRequiredResult::new(Some(requests), Some(state)).into()
    }
}

/// A question that the call has stopped waiting for is taken back.
async fn ask(client: rmcp::Peer<RoleServer>, Question { request, mut reply }: Question) {
    let asking = client.send_cancellable_request(ServerRequest::ElicitRequest(request), Default::default());
    let Ok(mut asking) = asking.await else { return };
    tokio::select! {
        answer = &mut asking.rx => {
            if let Ok(Ok(ClientResult::ElicitResult(answer))) = answer {
                let _ = reply.send(verdict(&json!(answer)));
            }
        }
        () = reply.closed() => drop(asking.cancel(None).await),
    }
}

fn verdict(answer: &Value) -> Verdict {
    match answer["action"].as_str() {
        Some("accept") => Verdict::Allow,
        Some("decline") => Verdict::declined(),
        _ => Verdict::Deny("the user gave no answer".into()),
    }
}

fn finished(outcome: Result<String>) -> CallToolResponse {
    match outcome {
        Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into(),
    }
}
