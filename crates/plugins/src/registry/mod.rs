//! All of a project's plugins: which there are, and what they offer together.

mod brief;
mod clashes;
mod controls;
mod desk;
mod exports;
mod handle;
mod keeper;
mod retooling;
mod scout;
mod shares;
mod speech;
mod trial;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock, Weak},
};

use controls::Controls;
pub use controls::Order;
pub use handle::{Plugins, View, locate};
use hermes_api::{
    CancellationToken, Error, ErrorKind, Extension, Host, KeyValue, Progress, Quotas, Result, text::excerpt,
};
use hermes_config::{Project, suggest};
use hermes_dispatch::RateLimit;
use parking_lot::{Mutex, MutexGuard};
pub use speech::Speakers;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
pub use trial::{SpeechExaminer, Trial};

use crate::{
    plugin::{Condition, Ledger, Meter, Plugin},
    providers::{self, EventQueue},
};

struct Registry {
    store: Arc<dyn KeyValue>,
    /// The latest config that loads, and the latest orders.
    inputs: Mutex<(Arc<Project>, Arc<Controls>)>,
    roster: Mutex<Roster>,
    scout: tokio::sync::Mutex<scout::Scout>,
    /// The latest news from a plugin that is starting.
    progress: watch::Sender<Option<Progress>>,
    /// The calls to each `cloud_provider`.
    cloud_calls: Mutex<HashMap<String, Arc<RateLimit>>>,
    /// Where other machines' calls to them count too.
    quotas: OnceLock<Arc<dyn Quotas>>,
    /// Changes whenever any plugin's condition does.
    published: watch::Sender<Vec<Arc<Extension>>>,
    /// Serves the calls that plugins make outside any task.
    host: watch::Sender<Option<Arc<dyn Host>>>,
    /// Held while the orders are read, so that an earlier reading can't replace a later one. It has the config
    /// that they were last held against.
    reading_orders: tokio::sync::Mutex<Option<Arc<Project>>>,
    meter: Meter,
    ledger: Ledger,
    closing: CancellationToken,
    tasks: TaskTracker,
}

#[derive(Default)]
struct Roster {
    /// By rank.
    members: Vec<Member>,
    /// The agents' own tools, each with where it is written.
    reserved: Vec<(String, String)>,
    /// The plugins that some agent has taken for its memory.
    stores: HashSet<String>,
}

#[derive(Clone)]
struct Member {
    plugin: Arc<Plugin>,
    events: Arc<EventQueue>,
    removed: CancellationToken,
}

fn alive(registry: &Weak<Registry>) -> Result<Arc<Registry>> {
    registry.upgrade().ok_or_else(|| Error::new(ErrorKind::Unavailable, "the agent is closed"))
}

impl Registry {
    fn inputs(&self) -> MutexGuard<'_, (Arc<Project>, Arc<Controls>)> {
        self.inputs.lock()
    }

    fn project(&self) -> Arc<Project> {
        self.inputs().0.clone()
    }

    async fn read_orders(&self) -> Result<()> {
        let mut before = self.reading_orders.lock().await;
        let (now, controls) = (self.project(), Arc::new(Controls::read(&*self.store).await?));
        if self.inputs().1 != controls {
            self.inputs().1 = controls.clone();
            self.publish();
        }
        // A cluster's nodes may differ in their configs, so there only an edit overrules an order.
        let is_news =
            before.as_ref().map_or(now.main().config.cluster.is_none(), |it| !Arc::ptr_eq(it, &now));
        if is_news {
            controls.forget_overruled(before.as_deref(), &now, &*self.store).await?;
        }
        *before = Some(now);
        Ok(())
    }

    /// Whether the agents have been built, and none keeps its memory in this plugin.
    fn has_passed_over(&self, plugin: &Plugin) -> bool {
        let has_started = self.host.borrow().is_some();
        has_started && !self.roster().stores.iter().any(|name| plugin.is_called(name))
    }

    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock()
    }

    fn plugins(&self) -> Vec<Arc<Plugin>> {
        self.roster().members.iter().map(|member| member.plugin.clone()).collect()
    }

    fn find(&self, name: &str) -> Result<Arc<Plugin>> {
        let plugins = self.plugins();
        plugins.iter().find(|plugin| plugin.is_called(name)).cloned().ok_or_else(|| {
            let names: Vec<_> = plugins.iter().map(|plugin| plugin.name()).collect();
            let remedy = match names.is_empty() {
                true => "there are none; write one with `hermes plugins new NAME`".into(),
                false => suggest(name, names.iter().map(String::as_str)),
            };
            Error::new(ErrorKind::Input, format!("no plugin is named `{}`", excerpt(name, 100)))
                .remedy(remedy)
        })
    }

    fn loading(&self, is_excused: impl Fn(&Condition) -> bool) -> Vec<String> {
        let name = |plugin: &Arc<Plugin>| {
            let condition = plugin.condition.borrow();
            (condition.is_loading() && !is_excused(&condition)).then(|| condition.name.clone())
        };
        self.plugins().iter().filter_map(name).collect()
    }

    /// Waits until no plugin is loading, other than those that are excused.
    async fn loaded(&self, is_excused: impl Fn(&Condition) -> bool) {
        let mut changes = self.published.subscribe();
        while !self.loading(&is_excused).is_empty() && changes.changed().await.is_ok() {}
    }

    /// Changes a plugin's condition, and with it what tasks are offered.
    fn update(&self, plugin: &Plugin, change: impl FnOnce(&mut Condition)) {
        let roster = self.roster();
        plugin.condition.send_modify(change);
        self.publish_from(&roster);
    }

    fn publish(&self) {
        self.publish_from(&self.roster());
    }

    fn publish_from(&self, roster: &Roster) {
        self.apply_weights(roster);
        self.mark_standbys(roster);
        self.share_quotas(roster);
        roster.mark_clashes();
        let mut members: Vec<_> = roster.members.iter().collect();
        members.sort_by_cached_key(|member| {
            let condition = member.plugin.condition.borrow();
            (condition.policy.priority, condition.name.clone())
        });
        let extensions =
            members.iter().filter_map(|member| providers::extension(&member.plugin, &member.events));
        self.published.send_replace(extensions.map(Arc::new).collect());
    }
}
