//! The engine's methods.

use std::sync::{OnceLock, mpsc::Sender};

use async_trait::async_trait;
use hermes_api::{CancellationToken, Error, ErrorKind, ModelRequest, Object, Result};
use hermes_protocol::{
    Request, Service, VERSION,
    methods::{ChatEngineConfig, CheckModel, Content, Initialize, Initialized, LoadModel, Method},
};
use serde_json::{Value, json};
use tokio::{runtime::Handle, sync::oneshot};

use crate::{
    caller::Caller,
    native,
    settings::Settings,
    store,
    worker::{self, Job},
};

#[derive(Default)]
pub struct Engine(OnceLock<Running>);

struct Running {
    model: Option<String>,
    queue: Sender<Job>,
}

#[async_trait]
impl Service for Engine {
    async fn call(&self, request: Request) -> Result<Value> {
        let cancel = CancellationToken::new();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let caller = Caller { runtime: Handle::current(), chunks: request.chunks.clone(), cancel };
        match request.method.as_str() {
            Initialize::NAME => self.initialize(request.parse()?),
            CheckModel::NAME => self.check(caller).await,
            LoadModel::NAME => self.queue(None, caller).await,
            ModelRequest::NAME => self.queue(Some(request.parse()?), caller).await,
            _ => Err(request.unknown()),
        }
    }
}

impl Engine {
    fn initialize(&self, Initialize { protocol, config }: Initialize) -> Result<Value> {
        if protocol != VERSION {
            let message = format!("the host speaks protocol {protocol}, and this engine {VERSION}");
            return Err(Error::new(ErrorKind::Protocol, message).remedy("install both from the same release"));
        }
        native::require_cpu()?;
        let config: Option<ChatEngineConfig> = serde_json::from_value(config).map_err(|error| {
            Error::new(ErrorKind::Config, format!("the engine's config is wrong: {error}"))
        })?;
        let settings = Settings::try_from(config.unwrap_or_default())?;
        let running = Running { model: settings.model.clone(), queue: worker::start(settings) };
        self.0.set(running).map_err(|_| Error::new(ErrorKind::Protocol, "`initialize` was called twice"))?;
        Ok(json!(Initialized {
            protocol: VERSION,
            name: env!("CARGO_PKG_NAME").into(),
            version: env!("CARGO_PKG_VERSION").into(),
            info: Object::from_iter([("cpu".into(), native::cpu_features().into())]),
            ..Initialized::default()
        }))
    }

    /// Not queued, so that it is answered while the model is busy.
    async fn check(&self, caller: Caller) -> Result<Value> {
        let model = self.running()?.model.clone();
        let content = tokio::task::spawn_blocking(move || store::check(model.as_deref(), &caller));
        Ok(json!(Content { content: content.await.map_err(crashed)?? }))
    }

    async fn queue(&self, request: Option<ModelRequest>, caller: Caller) -> Result<Value> {
        let (outcome, awaited) = oneshot::channel();
        self.running()?.queue.send(Job { request, caller, outcome }).map_err(crashed)?;
        awaited.await.map_err(crashed)?
    }

    fn running(&self) -> Result<&Running> {
        self.0.get().ok_or_else(|| Error::new(ErrorKind::Protocol, "`initialize` must be the first call"))
    }
}

fn crashed(_: impl std::error::Error) -> Error {
    Error::new(ErrorKind::Crashed, "the engine's worker thread died")
}
