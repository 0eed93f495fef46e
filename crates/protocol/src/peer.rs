//! One end of a connection: it makes calls, and serves the other end's.

use std::{
    collections::HashMap,
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use hermes_api::{CallContext, CancellationToken, Error, ErrorKind, Result, text::excerpt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{Semaphore, mpsc},
};

use crate::{
    Chunk, ChunkSender, MAX_LINE, WINDOW,
    frame::{self, Frame},
    methods::{Context, Method},
};

/// How many of the other side's calls are served at once. Further ones are refused.
const MAX_SERVED: usize = 1024;
/// How many bytes the other side may leave unread and still make calls.
const MAX_UNREAD: usize = 4 * MAX_LINE;
/// Lines that wait are joined until they reach this size, which is that of a pipe.
const BATCH_BYTES: usize = 64 << 10;

/// What one end offers to the other.
#[async_trait]
pub trait Service: Send + Sync + 'static {
    /// Calls run side by side. A cancel drops this future.
    async fn call(&self, request: Request) -> Result<Value> {
        Err(request.unknown())
    }

    fn notice(&self, _method: &str, _params: Value) {}
}

pub struct Request {
    pub method: String,
    pub params: Value,
    pub context: Context,
    pub chunks: ChunkSender,
}

impl Request {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.params).map_err(|error| {
            Error::new(ErrorKind::Input, format!("bad parameters for {}: {error}", self.method))
        })
    }

    pub fn unknown(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("no method is named {}", self.method))
    }
}

#[derive(Clone)]
pub struct Peer(Arc<Shared>);

struct Shared {
    /// Unbounded, but each line is owed to a call in flight or to credit, and those are bounded.
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    unread: AtomicUsize,
    /// Nothing more is written. Closing brings this about too.
    hanging_up: CancellationToken,
    closing: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// Our calls that have had no answer, the cancelled ones too.
    waiting: HashMap<u64, mpsc::Sender<Reply<Result<Value>>>>,
    /// The other side's calls.
    serving: HashMap<u64, (CancellationToken, Arc<Semaphore>)>,
    closed: Option<Error>,
}

pub enum Reply<T> {
    Chunk(Chunk),
    Done(T),
}

impl Peer {
    /// Reads and writes on the current runtime until the connection closes.
    pub fn start(
        input: impl AsyncRead + Unpin + Send + 'static,
        output: impl AsyncWrite + Unpin + Send + 'static,
        service: Arc<dyn Service>,
    ) -> Self {
        let (outbox, lines) = mpsc::unbounded_channel();
        let closing = CancellationToken::new();
        let (hanging_up, unread) = (closing.child_token(), AtomicUsize::default());
        let peer = Self(Arc::new(Shared { outbox, unread, hanging_up, closing, state: Mutex::default() }));
        let (reader, writing) = (peer.clone(), peer.clone().write(output, lines));
        // A failed write closes nothing: the reader finds the same end, after the other side's last words.
        tokio::spawn(peer.0.hanging_up.clone().run_until_cancelled_owned(writing));
        tokio::spawn(async move {
            if let Some(reason) = reader.0.closing.run_until_cancelled(reader.read(input, service)).await {
                reader.close(reason);
            }
        });
        peer
    }

    /// Sends a call. Dropping what it returns cancels the call.
    pub fn begin<M: Method>(&self, method: &M, cx: impl Into<Context>) -> Result<Call<M::Output>> {
        let mut state = self.0.state.lock();
        if let Some(reason) = &state.closed {
            return Err(reason.clone());
        }
        state.last_id += 1;
        let id = state.last_id;
        self.send(frame::request(id, M::NAME, method, cx.into())?);
        let (sender, replies) = mpsc::channel(WINDOW + 1);
        state.waiting.insert(id, sender);
        Ok(Call { peer: self.clone(), id, replies, owed_credit: 0, output: PhantomData })
    }

    pub async fn call<M: Method>(&self, method: &M, cx: &CallContext) -> Result<M::Output> {
        self.begin(method, cx)?.result().await
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<()> {
        frame::notification(method, params).map(|line| self.send(line))
    }

    /// Whether the other side has yet to answer this call. A cancelled call must be answered too,
    /// which is how a caller learns that the work has really stopped.
    pub fn is_unanswered(&self, id: u64) -> bool {
        self.0.state.lock().waiting.contains_key(&id)
    }

    /// Ends the connection, and fails every open call with `reason`.
    pub fn close(&self, reason: Error) {
        let mut state = self.0.state.lock();
        state.closed.get_or_insert(reason);
        state.waiting.clear();
        state.serving.drain().for_each(|(_, (_, credit))| credit.close());
        self.0.closing.cancel();
    }

    /// Closes the other side's input, and goes on hearing what it has to say.
    pub fn hang_up(&self) {
        self.0.hanging_up.cancel();
    }

    /// Waits until nothing more can be sent.
    pub async fn hung_up(&self) {
        self.0.hanging_up.cancelled().await;
    }

    pub fn is_closed(&self) -> bool {
        self.0.closing.is_cancelled()
    }

    /// Waits for the connection to end, and says why it did.
    pub async fn closed(&self) -> Error {
        self.0.closing.cancelled().await;
        self.0.state.lock().closed.clone().unwrap_or_else(Error::cancelled)
    }

    fn send(&self, line: Vec<u8>) {
        self.0.unread.fetch_add(line.len(), Ordering::Relaxed);
        let _ = self.0.outbox.send(line);
    }

    async fn write(
        self,
        mut output: impl AsyncWrite + Unpin,
        mut lines: mpsc::UnboundedReceiver<Vec<u8>>,
    ) -> std::io::Result<()> {
        while let Some(mut batch) = lines.recv().await {
            // With several calls open, more may be about to begin, and each write wakes the other process.
            if self.0.state.lock().waiting.len() > 1 {
                tokio::task::yield_now().await;
            }
            while batch.len() < BATCH_BYTES
                && let Ok(mut line) = lines.try_recv()
            {
                batch.append(&mut line);
            }
            output.write_all(&batch).await?;
            output.flush().await?;
            self.0.unread.fetch_sub(batch.len(), Ordering::Relaxed);
        }
        Ok(())
    }

    async fn read(&self, input: impl AsyncRead + Unpin, service: Arc<dyn Service>) -> Error {
        let mut input = BufReader::new(input);
        loop {
            let mut line = Vec::new();
            let read = (&mut input).take(MAX_LINE as u64 + 1).read_until(b'\n', &mut line).await;
            if read.is_err() || line.last() != Some(&b'\n') {
                return match line.len() > MAX_LINE {
                    true => violation(format!("sent a line of more than {MAX_LINE} bytes")),
                    false => Error::new(ErrorKind::Crashed, "closed the connection"),
                };
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            let handled = Frame::parse(&line)
                .ok_or_else(|| {
                    let start = excerpt(&String::from_utf8_lossy(&line), 200);
                    violation(format!("sent a line that is not JSON-RPC: {start}"))
                })
                .and_then(|frame| self.receive(frame, &service));
            if let Err(error) = handled {
                return error;
            }
        }
    }

    fn receive(&self, frame: Frame, service: &Arc<dyn Service>) -> Result<()> {
        match (frame.id, frame.method) {
            (Some(_), Some(_)) if self.0.unread.load(Ordering::Relaxed) > MAX_UNREAD => {
                return Err(violation("keeps making calls, and doesn't read their answers"));
            }
            // The first call could no longer be cancelled, and neither would count towards `MAX_SERVED`.
            (Some(id), Some(_)) if self.0.state.lock().serving.contains_key(&id) => {
                return Err(violation(format!("made a call with the id {id}, which an open call has")));
            }
            (Some(id), Some(method)) => self.serve(id, method, frame.params, service.clone()),
            (Some(id), None) => {
                // A second answer, or one that nobody asked for, finds no entry and is dropped.
                if let Some(caller) = self.0.state.lock().waiting.remove(&id) {
                    let _ =
                        caller.try_send(Reply::Done(frame.error.map_or(Ok(frame.result), |e| Err(e.into()))));
                }
            }
            (None, Some(method)) if method.starts_with("$/") => return self.control(&method, frame.params),
            (None, Some(method)) => service.notice(&method, frame.params),
            (None, None) => return Err(violation("sent a message with neither id nor method")),
        }
        Ok(())
    }

    fn control(&self, method: &str, params: Value) -> Result<()> {
        let id = params["id"].as_u64().unwrap_or_default();
        let state = self.0.state.lock();
        match (method, state.serving.get(&id), state.waiting.get(&id)) {
            (frame::CANCEL, Some((cancel, _)), _) => cancel.cancel(),
            (frame::CREDIT, Some((_, credit)), _) => {
                let room = WINDOW.saturating_sub(credit.available_permits()) as u64;
                credit.add_permits(params["chunks"].as_u64().unwrap_or_default().min(room) as usize);
            }
            (frame::CHUNK, _, Some(caller)) if !caller.is_closed() => {
                let chunk = Chunk::from_params(params).ok_or_else(|| violation("sent a malformed chunk"))?;
                // The last place in the queue is kept for the result.
                if caller.capacity() <= 1 {
                    return Err(violation("sent more chunks than it had credit for"));
                }
                let _ = caller.try_send(Reply::Chunk(chunk));
            }
            _ => {}
        }
        Ok(())
    }

    fn serve(&self, id: u64, method: String, mut params: Value, service: Arc<dyn Service>) {
        let mut state = self.0.state.lock();
        if state.serving.len() >= MAX_SERVED {
            return self.respond(
                id,
                Err(Error::new(ErrorKind::Busy, format!("{MAX_SERVED} calls are open already"))),
            );
        }
        let (cancel, credit) = (self.0.closing.child_token(), Arc::new(Semaphore::new(WINDOW)));
        state.serving.insert(id, (cancel.clone(), credit.clone()));
        let context =
            params.get_mut("context").and_then(|context| serde_json::from_value(context.take()).ok());
        let chunks = ChunkSender { peer: self.clone(), id, credit: credit.clone() };
        let request = Request { method, params, context: context.unwrap_or_default(), chunks };
        let peer = self.clone();
        tokio::spawn(async move {
            let outcome = cancel.run_until_cancelled(service.call(request)).await;
            credit.close();
            peer.0.state.lock().serving.remove(&id);
            peer.respond(id, outcome.unwrap_or_else(|| Err(Error::cancelled())));
        });
    }

    fn respond(&self, id: u64, outcome: Result<Value>) {
        if let Ok(line) = frame::response(id, outcome) {
            self.send(line);
        }
    }
}

fn violation(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Protocol, message)
}

/// A call in flight.
pub struct Call<T> {
    peer: Peer,
    id: u64,
    replies: mpsc::Receiver<Reply<Result<Value>>>,
    owed_credit: usize,
    output: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Call<T> {
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The next chunk, and after the last, the result.
    pub async fn next(&mut self) -> Result<Reply<T>> {
        match self.replies.recv().await {
            Some(Reply::Chunk(chunk)) => {
                self.owed_credit += 1;
                if self.owed_credit == WINDOW / 2 {
                    let chunks = std::mem::take(&mut self.owed_credit);
                    self.peer.notify(frame::CREDIT, json!({"id": self.id, "chunks": chunks}))?;
                }
                Ok(Reply::Chunk(chunk))
            }
            Some(Reply::Done(outcome)) => serde_json::from_value(outcome?)
                .map(Reply::Done)
                .map_err(|error| violation(format!("sent a malformed result: {error}"))),
            None => Err(self.peer.closed().await),
        }
    }

    /// The result, passing over any chunks.
    pub async fn result(&mut self) -> Result<T> {
        loop {
            if let Reply::Done(output) = self.next().await? {
                return Ok(output);
            }
        }
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        if self.peer.is_unanswered(self.id) {
            let _ = self.peer.notify(frame::CANCEL, json!({"id": self.id}));
        }
    }
}
