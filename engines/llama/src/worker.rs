//! The thread that owns the model, and takes its jobs one at a time.

use std::sync::mpsc::{Receiver, Sender, channel};

use hermes_api::{Error, ErrorKind, ModelRequest, Result};
use hermes_protocol::methods::Content;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{caller::Caller, chat::Chat, runtime::Loaded, settings::Settings, store};

pub struct Job {
    /// With none, the job is only to have the model loaded.
    pub request: Option<ModelRequest>,
    pub caller: Caller,
    pub outcome: oneshot::Sender<Result<Value>>,
}

/// The queue is bounded by how many calls the protocol serves at once.
pub fn start(settings: Settings) -> Sender<Job> {
    let (queue, jobs) = channel::<Job>();
    std::thread::spawn(move || {
        // A load that fails is tried again for the next job.
        while let Ok(job) = jobs.recv() {
            load_and_serve(job, &jobs, &settings);
        }
    });
    queue
}

fn load_and_serve(first: Job, rest: &Receiver<Job>, settings: &Settings) {
    // A completion streams only text, so it has no way to announce a download.
    let file = match first.request {
        None => store::obtain(settings.model.as_deref(), &first.caller),
        Some(_) => Err(not_loaded()),
    };
    let loaded = match file.and_then(Loaded::new) {
        Ok(loaded) => loaded,
        Err(error) => return drop(first.outcome.send(Err(error))),
    };
    let mut chat = match Chat::new(&loaded, settings) {
        Ok(chat) => chat,
        Err(error) => return drop(first.outcome.send(Err(error))),
    };
    for Job { request, caller, outcome } in std::iter::once(first).chain(rest) {
        let _ = outcome.send(caller.still_waiting().and_then(|()| match request {
            Some(request) => chat.complete(&request, &caller).map(|reply| json!(reply)),
            None => Ok(json!(Content { content: chat.name.into() })),
        }));
    }
}

fn not_loaded() -> Error {
    Error::new(ErrorKind::Protocol, "no model is loaded").remedy("call `model.load` first")
}
