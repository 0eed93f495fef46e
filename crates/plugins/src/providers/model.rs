//! A chat model that a plugin provides.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use hermes_api::{
    CallContext, Error, ErrorKind, Model, ModelReply, ModelRequest, Object, ReplySink, Result, Role,
};
use hermes_protocol::{Chunk, plugin::Complete};
use serde_json::Value;

use super::Finder;
use crate::{
    plugin::Purpose,
    process::{ChunkSink, Terms},
};

pub struct PluginModel {
    pub(crate) name: String,
    pub(crate) find: Finder,
    pub(crate) options: Object,
    pub(crate) first_token_timeout: Option<Duration>,
}

#[async_trait]
impl Model for PluginModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        let (plugin, relay) = ((self.find)()?, Relay::new(sink));
        let (cx, call) = (
            cx.entering(&format!("{}.complete_chat", plugin.name()))?,
            Complete { request, options: &self.options },
        );
        let silence = async {
            let patience = self.first_token_timeout.or(cx.patience)?;
            cx.clock.spent(patience).await;
            (!relay.has_spoken()).then_some(patience)
        };
        let mut reply = tokio::select! {
            reply = plugin.call(&call, Purpose::Model(&relay), &cx) => reply?,
            Some(patience) = silence => {
                let message = format!("{} said nothing for {:.1} s", self.name, patience.as_secs_f32());
                return Err(Error::new(ErrorKind::Timeout, message));
            }
        };
        let message = &mut reply.message;
        if message.content.is_empty() && message.tool_calls.is_empty() {
            return Err(Error::new(
                ErrorKind::Protocol,
                format!("{} gave neither text nor tool calls", self.name),
            ));
        }
        let mut ids = HashSet::new();
        for call in
            message.tool_calls.iter_mut().filter(|call| call.id.is_empty() || !ids.insert(call.id.clone()))
        {
            call.id = format!("call_{:016x}", fastrand::u64(..));
        }
        if !relay.has_spoken() {
            sink.text(&message.content).await;
        }
        (message.role, reply.model) = (Role::Assistant, self.name.clone());
        Ok(reply)
    }

    async fn check(&self, cx: &CallContext) -> Result<String> {
        (self.find)()?.instance(cx).await.map(|_| "its plugin is ACTIVE".into())
    }
}

/// Passes on what a model streams.
pub(crate) struct Relay<'a> {
    sink: &'a dyn ReplySink,
    has_spoken: AtomicBool,
}

impl<'a> Relay<'a> {
    pub fn new(sink: &'a dyn ReplySink) -> Self {
        Self { sink, has_spoken: AtomicBool::new(false) }
    }

    pub fn terms(&self) -> Terms<'_> {
        Terms { chunks: Some(self), ..Terms::default() }
    }

    fn has_spoken(&self) -> bool {
        self.has_spoken.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl ChunkSink for Relay<'_> {
    async fn take(&self, chunk: Chunk) {
        match chunk {
            Chunk::Value(Value::String(text)) => {
                self.has_spoken.fetch_or(!text.is_empty(), Ordering::Relaxed);
                self.sink.text(&text).await;
            }
            Chunk::Value(news) => {
                if let Ok(progress) = serde_json::from_value(news) {
                    self.sink.progress(progress).await;
                }
            }
            Chunk::Bytes(_) => {}
        }
    }
}
