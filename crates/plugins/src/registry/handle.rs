//! The registry as the runtime sees it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use hermes_api::{CancellationToken, Extension, Extensions, Host, KeyValue, Object, Result};
use hermes_config::{Capability, Definition, Project, same_name};
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::DropGuard, task::TaskTracker};

use super::{Order, Registry, alive, desk, scout};
use crate::{
    Details, Edits, Measured, PluginMemory, PluginModel, Status,
    plugin::{Condition, Demand, Ledger, Meter, discover},
    process::Desk,
    providers::Finder,
};

/// How long observers get at the end to take the events that are left.
const LAST_EVENTS: Duration = Duration::from_secs(2);
/// A wait that is longer than this is explained.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// Dropping it stops them all, without waiting.
pub struct Plugins {
    pub(super) registry: Arc<Registry>,
    _closer: DropGuard,
}

/// The plugins that one agent uses.
pub struct View {
    published: watch::Receiver<Vec<Arc<Extension>>>,
    switched_off: Vec<String>,
}

impl Extensions for View {
    fn current(&self) -> Vec<Arc<Extension>> {
        let is_on = |extension: &&Arc<Extension>| {
            !self.switched_off.iter().any(|off| same_name(off, &extension.name))
        };
        self.published.borrow().iter().filter(is_on).cloned().collect()
    }
}

/// Each plugin's name and folder, as far as they can be told without running any.
pub async fn locate(project: &Project) -> Vec<(String, Option<PathBuf>)> {
    let (sources, _) = discover(project, None, &Demand::all_configured()).await;
    sources.iter().map(|source| (source.name(), source.folder().map(Into::into))).collect()
}

impl Plugins {
    /// Finds the plugins, and the one in the folder `also`, and starts them side by side. From now on it
    /// follows their files, and the orders in `store`.
    pub async fn start(project: &Project, store: Arc<dyn KeyValue>, also: Option<&Path>) -> Self {
        let registry = Arc::new(Registry {
            store,
            inputs: Mutex::new((Arc::new(project.clone()), Arc::default())),
            roster: Mutex::default(),
            scout: Default::default(),
            progress: watch::Sender::default(),
            cloud_calls: Mutex::default(),
            quotas: Default::default(),
            published: watch::Sender::default(),
            host: watch::Sender::default(),
            reading_orders: Default::default(),
            meter: Meter::default(),
            ledger: Ledger::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let closer = registry.closing.clone().drop_guard();
        scout::begin(&registry, also).await;
        Self { registry, _closer: closer }
    }

    /// Waits until it is known what each plugin offers. A slow one may still be starting then.
    pub async fn known(&self) {
        self.wait_for(|plugin| plugin.offer.is_some()).await;
    }

    /// Waits until each plugin that provides `capability`, or with none each plugin, has started or failed.
    pub async fn settled(&self, capability: Option<Capability>) {
        let is_beside = |plugin: &Condition| {
            plugin
                .offer
                .as_ref()
                .zip(capability)
                .is_some_and(|(offer, wanted)| !offer.provides.contains(&wanted))
        };
        self.wait_for(is_beside).await;
    }

    pub fn statuses(&self) -> Vec<Status> {
        let project = self.registry.project();
        self.registry.plugins().iter().map(|plugin| plugin.status(&project.secrets)).collect()
    }

    pub fn status(&self, name: &str) -> Result<Status> {
        Ok(self.registry.find(name)?.status(&self.registry.project().secrets))
    }

    pub fn details(&self, name: &str) -> Result<Details> {
        Ok(self.registry.find(name)?.details(&self.registry.project().secrets))
    }

    /// Stores an order, and returns once the plugin has followed it, for better or worse.
    pub async fn order(&self, name: &str, order: Order) -> Result<Status> {
        let (plugin, project) = (self.registry.find(name)?, self.registry.project());
        order.give(&plugin.name(), &project, &*self.registry.store).await?;
        self.registry.read_orders().await?;
        let (mut changes, load) = (
            plugin.condition.subscribe(),
            self.registry.inputs().1.clone().standing(&project, &plugin.names()).load,
        );
        if !matches!(order, Order::Weigh(_)) {
            let _ = changes.wait_for(|condition| condition.obeyed >= load).await;
        }
        Ok(plugin.status(&project.secrets))
    }

    /// Plugins whose settings differ in `project` reload.
    pub fn configure(&self, project: &Project) {
        self.registry.inputs().0 = Arc::new(project.clone());
        self.registry.publish();
    }

    /// From now on, configures itself whenever the config is saved.
    pub fn follow_config(&self) {
        let (registry, mut edits) = (self.registry.clone(), Edits::of_settings(&self.registry.project()));
        self.registry.tasks.spawn(self.registry.closing.clone().run_until_cancelled_owned(async move {
            loop {
                match edits.next().await {
                    Ok(project) => registry.inputs().0 = Arc::new(project),
                    Err(error) => {
                        tracing::warn!("plugins keep their settings, since the config doesn't load: {error}")
                    }
                }
            }
        }));
    }

    /// Has `meter` told of each call. Only the first meter counts.
    pub fn measure(&self, meter: impl Fn(Measured<'_>) + Send + Sync + 'static) {
        let _ = self.registry.meter.set(Box::new(meter));
    }

    /// Keeps these tools' names, each with where it is written, for the agents' own.
    pub fn reserve(&self, tools: Vec<(String, String)>) {
        self.registry.roster().reserved = tools;
        self.registry.publish();
    }

    pub fn attach(&self, host: Arc<dyn Host>) {
        self.registry.host.send_replace(Some(host));
    }

    pub fn view(&self, agent: &Definition) -> View {
        let switched_off = agent.config.plugins.keys().filter(|name| agent.switches_off(name));
        View { published: self.registry.published.subscribe(), switched_off: switched_off.cloned().collect() }
    }

    /// It fails for as long as the plugin is inactive.
    pub fn memory(&self, name: &str) -> PluginMemory {
        self.registry.roster().stores.insert(name.to_owned());
        let (project, store) = (self.registry.project(), self.registry.store.clone());
        let (main_agent, locks) = (project.main().name.clone(), project.path("data/locks"));
        PluginMemory::new(name.to_owned(), self.finder(name), main_agent, store, locks)
    }

    /// It fails for as long as the plugin is inactive.
    pub fn model(&self, name: &str, options: Object, first_token_timeout: Option<Duration>) -> PluginModel {
        let model = options.get("model_name").and_then(|model| model.as_str());
        let label = model.map_or(name.to_owned(), |model| format!("{name}/{model}"));
        PluginModel { name: label, find: self.finder(name), options, first_token_timeout }
    }

    /// Returns once no process of any plugin is left.
    pub async fn stop(&self) {
        let members = self.registry.roster().members.clone();
        if timeout(LAST_EVENTS, join_all(members.iter().map(|member| member.events.delivered())))
            .await
            .is_err()
        {
            tracing::warn!("an observer is too slow, and misses the last events");
        }
        for name in self.registry.loading(|_| false) {
            tracing::info!("plugin {name} was still starting");
        }
        self.registry.closing.cancel();
        self.registry.tasks.close();
        self.registry.tasks.wait().await;
        self.registry.host.send_replace(None);
    }

    pub(crate) fn desk(&self) -> Arc<dyn Desk> {
        Arc::new(desk::Reception { registry: Arc::downgrade(&self.registry), caller: None })
    }

    fn finder(&self, name: &str) -> Finder {
        let (registry, name) = (Arc::downgrade(&self.registry), name.to_owned());
        Box::new(move || alive(&registry)?.find(&name))
    }

    async fn wait_for(&self, is_enough: impl Fn(&Condition) -> bool) {
        let done = || self.registry.loaded(&is_enough);
        if timeout(QUIET_WAIT, done()).await.is_err() {
            tracing::info!(
                "waiting for the plugin {} to start",
                self.registry.loading(&is_enough).join(" and ")
            );
            done().await;
        }
    }
}
