//! Which node gets a plugin's call, and which next.

use std::time::Duration;

use async_trait::async_trait;
use hermes_api::{Audio, AudioSink, CallContext, Error, ErrorKind, Export, Hints, Manner, Object, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Node,
    calls::{Miss, Request},
    roster::{EXPECTED_BACK, Peer},
};
use crate::new_id;

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Work {
    Tool { name: String, arguments: Object, read_only: bool },
    Transcribe { format: String, hints: Hints },
    Synthesize { text: String, manner: Manner },
}

/// For work that gives no audio.
pub(super) struct Silence;

/// Counts as one of this node's calls to that plugin there, until it is dropped.
struct Placed<'a> {
    node: &'a Node,
    key: (String, String),
    name: String,
}

impl Work {
    fn suits(&self, export: &Export) -> bool {
        match self {
            Self::Tool { name, .. } => export.tools.iter().any(|tool| tool.name == *name),
            Self::Transcribe { .. } => export.intake.is_some(),
            Self::Synthesize { .. } => export.speaks,
        }
    }
}

impl Node {
    /// Runs `work` where the plugin is active. While it is on no node but expected back, as in a restart, it waits.
    pub(super) async fn place(
        &self,
        plugin: &str,
        work: Work,
        audio: &[u8],
        sink: &dyn AudioSink,
        cx: &CallContext,
    ) -> Result<Value> {
        let (mut passed, mut failed, mut failure) = (Vec::new(), Vec::new(), None);
        let until = Instant::now() + EXPECTED_BACK.min(cx.clock.remaining().mul_f64(0.75));
        loop {
            let Some(placed) = self.choose(plugin, &work, &[&passed[..], &failed[..]].concat()) else {
                if failure.is_some() || Instant::now() >= until || !self.is_expected(plugin, &work) {
                    return Err(failure.unwrap_or_else(|| nowhere(plugin)));
                }
                if !self.0.link.is_connected() {
                    return Err(self.0.link.fault("it can't be reached"));
                }
                passed.clear();
                sleep(LOOK_EVERY).await;
                continue;
            };
            let (id, is_here) = (placed.key.0.clone(), placed.key.0 == self.id());
            let outcome = match is_here {
                true => self
                    .perform(plugin, &work, audio, sink, cx)
                    .await
                    .map(|it| (it, Vec::new()))
                    .map_err(Miss::Failed),
                false => {
                    let request = Request::Plugin {
                        id: new_id(),
                        plugin: plugin.into(),
                        work: work.clone(),
                        context: Box::new(cx.into()),
                    };
                    self.call(&id, &request, audio).await
                }
            };
            match (outcome, &work) {
                (Ok((value, spoken)), _) => {
                    if !spoken.is_empty() {
                        sink.audio(spoken).await;
                    }
                    return Ok(value);
                }
                (Err(Miss::Lost), Work::Tool { read_only: false, .. }) => {
                    let message = format!(
                        "the node {} was lost during the call, so it may or may not have run",
                        placed.name
                    );
                    return Err(Error::new(ErrorKind::Crashed, message));
                }
                (Err(Miss::Lost | Miss::NotTaken), _) => passed.push(id),
                (Err(Miss::Failed(error)), Work::Tool { .. }) => return Err(error),
                // A voice on this node may have begun to speak.
                (Err(Miss::Failed(error)), Work::Synthesize { .. }) if is_here => return Err(error),
                (Err(Miss::Failed(error)), _) if !error.kind.is_retryable() => return Err(error),
                (Err(Miss::Failed(error)), _) => {
                    failed.push(id);
                    failure = Some(error);
                }
            }
        }
    }

    pub(super) async fn perform(
        &self,
        plugin: &str,
        work: &Work,
        bytes: &[u8],
        sink: &dyn AudioSink,
        cx: &CallContext,
    ) -> Result<Value> {
        let exports = &self.0.exports;
        Ok(match work {
            Work::Tool { name, arguments, .. } => {
                exports.tool(plugin, name)?.call(arguments, cx).await?.into()
            }
            Work::Transcribe { format, hints } => {
                json!(exports.recogniser(plugin)?.transcribe(Audio { format, bytes }, hints, cx).await?)
            }
            Work::Synthesize { text, manner } => {
                json!(exports.voice(plugin)?.synthesize(text, manner, sink, cx).await?)
            }
        })
    }

    /// This node if it has room. Else the one with the fewest of this node's calls: what the others' beats say of
    /// their load is up to a second old, and all callers would rush to the same one, so it only breaks ties.
    fn choose(&self, plugin: &str, work: &Work, passed: &[String]) -> Option<Placed<'_>> {
        let own_calls = self.0.exports.calls(plugin);
        let (roster, mut placed) = (self.roster(), self.0.placed.lock());
        let others = roster.others.iter().filter(|(_, peer)| peer.is_present() && !peer.beat.is_draining);
        let rank = |(id, peer): (&'_ String, &'_ Peer)| {
            let export = peer.exports.iter().find(|it| it.name == plugin && it.is_ready && work.suits(it))?;
            let key = (id.clone(), plugin.to_owned());
            let (ours, is_here) = (placed.get(&key).copied().unwrap_or_default(), id == self.id());
            let all = if is_here {
                own_calls.max(ours)
            } else {
                peer.beat.calls.get(plugin).copied().unwrap_or_default()
            };
            let share = |calls: usize| calls * 1000 / export.concurrency.max(1);
            let is_handy = is_here && all < export.concurrency;
            Some(((!is_handy, share(ours), share(all), fastrand::u32(..)), key, peer.name().to_owned()))
        };
        let everyone = std::iter::once((&self.0.id, &roster.own)).chain(others);
        let (_, key, name) = everyone.filter(|(id, _)| !passed.contains(id)).filter_map(rank).min()?;
        *placed.entry(key.clone()).or_default() += 1;
        Some(Placed { node: self, key, name })
    }

    fn is_expected(&self, plugin: &str, work: &Work) -> bool {
        let roster = self.roster();
        let mut exports = roster.others.values().chain([&roster.own]).flat_map(|peer| &*peer.exports);
        exports.any(|export| export.name == plugin && work.suits(export))
    }
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        let mut placed = self.node.0.placed.lock();
        match placed.get_mut(&self.key) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = placed.remove(&self.key),
        }
    }
}

#[async_trait]
impl AudioSink for Silence {
    async fn audio(&self, _: Vec<u8>) {}
}

pub(super) fn nowhere(plugin: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the plugin {plugin} is ACTIVE on no node"))
        .remedy("GET /api/v1/nodes says how it is doing on each")
}
