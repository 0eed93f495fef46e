//! Serves what tools and plugins ask of the agent, inside the task that called them. So it is in that
//! task's trace and time limit, and waits in no queue behind it.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream::FuturesUnordered};
use hermes_api::{CallContext, Error, ErrorKind, Host, Message, ModelRequest, Object, Result};
use tokio::sync::{mpsc, oneshot};

use crate::{Agent, journal::Asking, prompt::well_formed, run::Run};

enum Wish {
    Tool(String, Object),
    Model(Vec<Message>),
}

struct Callback {
    wish: Wish,
    cx: CallContext,
    answer: oneshot::Sender<Result<Message>>,
}

/// Unbounded, but each entry is a call that somebody waits for, and those are bounded.
#[derive(Debug)]
struct Line(mpsc::UnboundedSender<Callback>);

pub(crate) struct Callbacks(mpsc::UnboundedReceiver<Callback>);

impl Callbacks {
    pub fn open(cx: &mut CallContext) -> Self {
        let (line, callbacks) = mpsc::unbounded_channel();
        cx.host = Some(Arc::new(Line(line)));
        Self(callbacks)
    }

    pub async fn during<T>(&mut self, agent: &Agent, run: Run<'_>, work: impl Future<Output = T>) -> T {
        let keep_serving = async {
            let mut serving = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Some(callback) = self.0.recv() => serving.push(serve(agent, callback, run)),
                    Some(()) = serving.next() => {}
                    else => std::future::pending().await,
                }
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = keep_serving => never,
        }
    }
}

async fn serve(first: &Agent, Callback { wish, cx, mut answer }: Callback, run: Run<'_>) {
    let deputy = run.deputy.get();
    let (agent, run) = (deputy.as_deref().unwrap_or(first), Run { cx: &cx, ..run });
    let granting = async {
        match wish {
            Wish::Tool(name, arguments) => {
                agent.tools.run_for_code(name, arguments, run).await.map(Message::assistant)
            }
            Wish::Model(messages) => {
                let request = ModelRequest { messages: well_formed(messages)?, ..Default::default() };
                Ok(run.journal.ask(&*agent.model, &request, Asking::aside("plugin"), &cx).await?.message)
            }
        }
    };
    let outcome = tokio::select! {
        outcome = granting => outcome,
        () = answer.closed() => return,
    };
    let _ = answer.send(outcome.map_err(|error| run.journal.secrets().redact_error(error)));
}

impl Line {
    async fn ask(&self, wish: Wish, cx: CallContext) -> Result<Message> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Callback { wish, cx, answer });
        answered.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Cancelled, "the task is over, or is only being inspected"))
        })
    }
}

#[async_trait]
impl Host for Line {
    async fn call_tool(&self, name: String, arguments: Object, cx: CallContext) -> Result<String> {
        Ok(self.ask(Wish::Tool(name, arguments), cx).await?.content)
    }

    async fn complete(&self, messages: Vec<Message>, cx: CallContext) -> Result<Message> {
        self.ask(Wish::Model(messages), cx).await
    }
}
