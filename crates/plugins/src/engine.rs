//! A model on this machine, served by an engine process that starts when it is first asked.

use std::{
    env,
    path::PathBuf,
    sync::{Arc, OnceLock, Weak},
};

use async_trait::async_trait;
use hermes_api::{CallContext, Error, ErrorKind, Model, ModelReply, ModelRequest, ReplySink, Result};
use hermes_protocol::{
    Chunk,
    methods::{ChatEngineConfig, CheckModel, LoadModel},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    Surroundings,
    process::Launch,
    python::is_program,
    supervisor::{ChunkSink, Serving, Supervisor},
};

const ENGINE: &str = "hermes-engine-llama";
const REMEDY: &str = "in Hermes's source folder run `scripts/setup && cargo build --release --workspace`, which \
    leaves the engine beside `hermes`; or name its folder in HERMES_ENGINES; or set `model.endpoint` to use a server";

pub struct LocalModel {
    config: ChatEngineConfig,
    surroundings: Surroundings,
    supervisor: OnceLock<Arc<Supervisor>>,
    /// The process that has the model in memory.
    loaded: Mutex<Weak<Serving>>,
}

impl LocalModel {
    pub fn new(config: ChatEngineConfig, surroundings: Surroundings) -> Self {
        Self { config, surroundings, supervisor: OnceLock::new(), loaded: Mutex::default() }
    }

    pub fn config(&self) -> &ChatEngineConfig {
        &self.config
    }

    /// The engine's executable: in `HERMES_ENGINES`, else beside this one.
    pub fn engine() -> Result<PathBuf> {
        let named: Vec<_> = env::var_os("HERMES_ENGINES").iter().flat_map(env::split_paths).collect();
        let beside =
            env::current_exe().ok().and_then(|exe| Some(exe.canonicalize().ok()?.parent()?.to_owned()));
        let folders: Vec<_> =
            named.into_iter().filter_map(|folder| std::path::absolute(folder).ok()).chain(beside).collect();
        folders.iter().map(|folder| folder.join(ENGINE)).find(|path| is_program(path)).ok_or_else(|| {
            let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
            let message =
                format!("a local model needs the engine {ENGINE}, which is not in {}", folders.join(" or "));
            Error::new(ErrorKind::NotFound, message).remedy(REMEDY)
        })
    }

    pub async fn stop(&self) {
        if let Some(supervisor) = self.supervisor.get() {
            supervisor.stop().await;
        }
    }

    async fn serving(&self) -> Result<Arc<Serving>> {
        if let Some(supervisor) = self.supervisor.get() {
            return supervisor.start().await;
        }
        let launch = Launch {
            label: "model engine",
            program: Self::engine()?,
            arguments: Vec::new(),
            config: json!(self.config),
            surroundings: self.surroundings.clone(),
            remedy: REMEDY,
        };
        self.supervisor.get_or_init(|| Supervisor::new(launch)).start().await
    }

    async fn ready(&self, sink: &dyn ReplySink, cx: &CallContext) -> Result<Arc<Serving>> {
        let mut loaded = self.loaded.lock().await;
        let serving = self.serving().await?;
        if loaded.as_ptr() != Arc::as_ptr(&serving) {
            serving.call(&LoadModel {}, &Relay(sink), cx).await?;
            *loaded = Arc::downgrade(&serving);
        }
        Ok(serving)
    }
}

#[async_trait]
impl Model for LocalModel {
    fn name(&self) -> &str {
        self.config.model.as_deref().unwrap_or("the default local model")
    }

    async fn complete(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        cx.clock.stopped(self.ready(sink, cx)).await?.call(request, &Relay(sink), cx).await
    }

    async fn check(&self, cx: &CallContext) -> Result<String> {
        Ok(self.serving().await?.call(&CheckModel {}, &(), cx).await?.content)
    }
}

struct Relay<'a>(&'a dyn ReplySink);

#[async_trait]
impl ChunkSink for Relay<'_> {
    async fn take(&self, chunk: Chunk) {
        match chunk {
            Chunk::Value(Value::String(text)) => self.0.text(&text).await,
            Chunk::Value(news) => {
                if let Ok(progress) = serde_json::from_value(news) {
                    self.0.progress(progress).await;
                }
            }
            Chunk::Bytes(_) => {}
        }
    }
}
