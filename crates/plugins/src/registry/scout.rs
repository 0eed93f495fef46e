//! Notices plugins that come and go, and orders.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::time::sleep;

use super::{Member, Registry, keeper};
use crate::plugin::{Plugin, Source, discover};

const LOOK_EVERY: Duration = Duration::from_millis(500);

struct Scout {
    registry: Arc<Registry>,
    also: Option<PathBuf>,
    /// What the last look found.
    found: Vec<Source>,
    next_rank: u64,
    /// What was said after the last look, and need not be said again.
    said: HashSet<String>,
}

/// Looks once before it returns, and from then on in the background.
pub(super) async fn begin(registry: &Arc<Registry>, also: Option<&Path>) {
    let (registry, also) = (registry.clone(), also.map(Path::to_owned));
    let mut scout =
        Scout { registry: registry.clone(), also, found: Vec::new(), next_rank: 0, said: HashSet::new() };
    scout.look(true).await;
    registry.tasks.spawn(registry.closing.clone().run_until_cancelled_owned(async move {
        loop {
            sleep(LOOK_EVERY).await;
            scout.look(false).await;
        }
    }));
}

impl Scout {
    async fn look(&mut self, is_first: bool) {
        let registry = self.registry.clone();
        let (found, mut notices) = discover(&registry.project(), self.also.as_deref()).await;
        if !found.is_empty()
            && let Err(error) = registry.read_orders().await
        {
            notices.push(format!("what `hermes plugins` ordered can't be read: {error}"));
        }
        notices
            .iter()
            .filter(|notice| !self.said.contains(*notice))
            .for_each(|notice| tracing::warn!("{notice}"));
        self.said = notices.into_iter().collect();

        // A change counts once two looks agree: a folder may be half copied, or be about to come back.
        let before = std::mem::replace(&mut self.found, found);
        let mut roster = registry.roster();
        let is_gone = |member: &mut Member| {
            ![&before, &self.found].iter().any(|look| look.contains(&member.plugin.source))
        };
        let gone: Vec<_> = roster.members.extract_if(.., is_gone).collect();
        for member in &gone {
            tracing::info!("plugin {} is removed", member.plugin.name());
            member.removed.cancel();
        }
        let known = roster.members.len();
        for source in self.found.iter().filter(|source| is_first || before.contains(source)) {
            if roster.members.iter().all(|member| member.plugin.source != *source) {
                self.next_rank += 1;
                roster.members.push(Member {
                    plugin: Arc::new(Plugin::new(
                        self.next_rank,
                        source.clone(),
                        &registry.project().secrets,
                        registry.meter.clone(),
                    )),
                    events: Arc::default(),
                    removed: registry.closing.child_token(),
                });
            }
        }
        for member in &roster.members[known..] {
            registry.tasks.spawn(keeper::keep(registry.clone(), member.clone()));
        }
        if !gone.is_empty() {
            registry.publish_from(&roster);
        }
    }
}
