//! One node asks another. A message is a line of JSON, and then any audio.

use std::time::Duration;

use async_nats::{HeaderMap, Message, RequestErrorKind, Subscriber};
use async_trait::async_trait;
use futures_util::{StreamExt, future::join_all};
use hermes_api::{AudioSink, CallContext, Error, ErrorKind, Object, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Node, placing::Work};

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Exports,
    Plugin { id: String, plugin: String, work: Work, context: Box<Context> },
    Cancel { id: String },
    Service(Value),
}

/// What travels of a [`CallContext`].
#[derive(Serialize, Deserialize)]
pub(super) struct Context {
    request_id: String,
    remaining: Duration,
    trace: Option<String>,
    chain: Vec<String>,
    metadata: Object,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Done(Value),
    /// With how long it asks the caller to wait.
    Failed(Error, Option<Duration>),
    NotTaken,
}

pub(super) enum Miss {
    /// The node never began it.
    NotTaken,
    /// The node or the way to it was lost, so it may or may not have been done.
    Lost,
    Failed(Error),
}

#[derive(Default)]
struct Recording(Mutex<Vec<u8>>);

/// Cancels its call unless that has been answered.
struct Leash<'a> {
    node: &'a Node,
    callee: &'a str,
    id: Option<&'a String>,
}

impl From<&CallContext> for Context {
    fn from(cx: &CallContext) -> Self {
        Self {
            request_id: cx.request_id.to_string(),
            remaining: cx.clock.remaining(),
            trace: cx.trace.as_deref().map(str::to_owned),
            chain: cx.chain.clone(),
            metadata: (*cx.metadata).clone(),
        }
    }
}

impl Node {
    /// Asks another node's [`Service`](super::Service). None if no answer came in time.
    pub async fn ask(&self, id: &str, request: Value, patience: Duration) -> Option<Result<Value>> {
        match timeout(patience, self.call(id, &Request::Service(request), &[])).await.ok()? {
            Ok((answer, _)) => Some(Ok(answer)),
            Err(Miss::Failed(error)) => Some(Err(error)),
            Err(Miss::NotTaken | Miss::Lost) => None,
        }
    }

    pub async fn ask_all(&self, request: Value, patience: Duration) -> Vec<Result<Value>> {
        let others = self.members().split_off(1);
        let answers =
            join_all(others.iter().map(|other| self.ask(&other.id, request.clone(), patience))).await;
        answers.into_iter().flatten().collect()
    }

    pub(super) async fn call(
        &self,
        callee: &str,
        request: &Request,
        audio: &[u8],
    ) -> Result<(Value, Vec<u8>), Miss> {
        let link = &self.0.link;
        let peer =
            self.roster().others.get(callee).filter(|peer| peer.is_present()).map(|peer| peer.lost.clone());
        let lost = peer.filter(|_| link.is_connected()).ok_or(Miss::NotTaken)?;
        let (headers, payload) = link.wrap(pack(request, audio)).await.map_err(Miss::Failed)?;
        let id = if let Request::Plugin { id, .. } = request { Some(id) } else { None };
        let mut leash = Leash { node: self, callee, id };
        let asking =
            link.client.request_with_headers(self.subject_of(callee), headers.clone(), payload.into());
        let reply = lost.run_until_cancelled(link.while_connected(asking)).await;
        link.discard(&headers);
        let reply = match reply {
            Some(Ok(Ok(reply))) => reply,
            Some(Ok(Err(error))) if error.kind() == RequestErrorKind::NoResponders => {
                return Err(Miss::NotTaken);
            }
            _ => return Err(Miss::Lost),
        };
        leash.id = None;
        let headers = reply.headers.clone().unwrap_or_default();
        let opened = self.open(reply).await;
        link.discard(&headers);
        match opened.map_err(|_| Miss::Lost)? {
            (Answer::Done(value), audio) => Ok((value, audio)),
            (Answer::Failed(error, retry_after), _) => Err(Miss::Failed(Error { retry_after, ..error })),
            (Answer::NotTaken, _) => Err(Miss::NotTaken),
        }
    }

    pub(super) async fn answer(self, mut calls: Subscriber) {
        while let Some(call) = calls.next().await {
            let (node, is_taking, counted) =
                (self.clone(), !self.0.serving.is_closed(), self.0.serving.token());
            self.spawn(async move {
                let (link, asker, audio) = (&node.0.link, call.reply.clone(), Recording::default());
                let answer = match node.open(call).await {
                    Ok((Request::Plugin { .. }, _)) if !is_taking => Answer::NotTaken,
                    Ok((request, heard)) => match node.serve(request, &heard, &audio).await {
                        Ok(value) => Answer::Done(value),
                        Err(error) => Answer::Failed(error.clone(), error.retry_after),
                    },
                    Err(error) => Answer::Failed(error, None),
                };
                let Some(asker) = asker else { return };
                let packed = pack(&answer, &audio.0.lock());
                let unsendable = |error| (HeaderMap::new(), pack(&Answer::Failed(error, None), &[]));
                let (headers, payload) = link.wrap(packed).await.unwrap_or_else(unsendable);
                let _ = link.bounded(link.client.publish_with_headers(asker, headers, payload.into())).await;
                drop(counted);
            });
        }
    }

    async fn serve(&self, request: Request, audio: &[u8], sink: &dyn AudioSink) -> Result<Value> {
        match request {
            Request::Exports => Ok(self.catalogue()),
            Request::Service(request) => self.0.service.serve(request).await,
            Request::Cancel { id } => Ok(json!(self.0.cancels.lock().get(&id).map(|call| call.cancel()))),
            Request::Plugin { id, plugin, work, context } => {
                let Context { request_id, remaining, trace, chain, metadata } = *context;
                let (trace, metadata) = (trace.map(Into::into), metadata.into());
                let cx = CallContext { trace, chain, metadata, ..CallContext::new(request_id, remaining) };
                self.0.cancels.lock().insert(id.clone(), cx.cancel.clone());
                let outcome = cx.bound(self.perform(&plugin, &work, audio, sink, &cx)).await;
                self.0.cancels.lock().remove(&id);
                outcome
            }
        }
    }

    async fn open<T: DeserializeOwned>(&self, message: Message) -> Result<(T, Vec<u8>)> {
        let mut json =
            self.0.link.unwrap(&message.headers.unwrap_or_default(), message.payload.into()).await?;
        let audio =
            json.split_off(json.iter().position(|&byte| byte == b'\n').map_or(json.len(), |end| end + 1));
        Ok((serde_json::from_slice(&json).map_err(garbled)?, audio))
    }
}

pub fn garbled(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::Protocol, format!("one node can't understand another: {error}"))
        .remedy("run the same version of Hermes on all")
}

fn pack(head: &impl Serialize, audio: &[u8]) -> Vec<u8> {
    [json!(head).to_string().as_bytes(), b"\n", audio].concat()
}

#[async_trait]
impl AudioSink for Recording {
    async fn audio(&self, bytes: Vec<u8>) {
        self.0.lock().extend(bytes);
    }
}

impl Drop for Leash<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.cloned() else { return };
        let (link, subject) = (self.node.0.link.clone(), self.node.subject_of(self.callee));
        let cancel = pack(&Request::Cancel { id }, &[]);
        tokio::spawn(async move { link.bounded(link.client.publish(subject, cancel.into())).await });
    }
}
