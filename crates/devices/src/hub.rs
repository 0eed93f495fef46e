//! All the devices, and what they share.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use hermes_api::{
    CancellationToken, Error, ErrorKind, KeyValue, Listener, Object, Result, Step, Task, Transcriber,
    text::excerpt,
};
use hermes_config::{DeviceConfig, HubConfig, Project, suggest};
use hermes_speech::{Ears, Voice};
use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use tokio_util::task::TaskTracker;

use crate::{
    News, Peers,
    commands::Pursuit,
    declaration::Skills,
    device::Device,
    pairing::Waiting,
    records::{self, Record, Stored},
    rules::Quotas,
    tools::Offered,
};

/// Clones are the same hub.
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Arc<dyn KeyValue>,
    settings: watch::Sender<Arc<Settings>>,
    brain: OnceLock<Arc<dyn Brain>>,
    /// Only in a cluster.
    pub peers: OnceLock<Arc<dyn Peers>>,
    pub devices: Mutex<BTreeMap<Arc<str>, Arc<Device>>>,
    pub commands: Mutex<HashMap<String, Arc<Pursuit>>>,
    pub applicants: Mutex<Vec<Waiting>>,
    /// By the device's id.
    pub recognisers: Mutex<BTreeMap<Arc<str>, Arc<dyn Transcriber>>>,
    pub skills: Skills,
    pub offered: Offered,
    pub quotas: Quotas,
    /// Made for the first subscriber, since it takes its room at once.
    pub news: OnceLock<broadcast::Sender<Arc<News>>>,
    pub closing: CancellationToken,
    pub chores: TaskTracker,
}

/// The config's `hub` and `devices`.
#[derive(Default, Clone, PartialEq)]
pub struct Settings {
    pub hub: HubConfig,
    pub devices: BTreeMap<String, DeviceConfig>,
    /// Where relative paths start, and what `~` stands for.
    pub folder: PathBuf,
    pub home: Option<PathBuf>,
}

/// The other end of a request's connection. The server puts it in the request's extensions.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    pub is_tls: bool,
}

/// The agents, as the hub reaches them. With no name, the main one.
#[async_trait]
pub trait Brain: Send + Sync {
    fn ears(&self, agent: Option<&str>) -> Result<Ears>;

    fn voice(&self, agent: Option<&str>) -> Result<Voice>;

    /// An error means that the task never began. To stop it, cancel it and go on waiting: its trace is closed then.
    async fn think(&self, thought: Thought<'_>) -> Result<Task>;

    /// Adds a step to the trace of a task that has ended.
    async fn annotate(&self, task: &Task, at_ms: u64, step: Step);
}

#[derive(Default)]
pub struct Thought<'a> {
    /// With none, the task gets a new one.
    pub id: Option<String>,
    pub agent: Option<String>,
    /// With none, it has no history.
    pub session: Option<String>,
    pub input: String,
    pub metadata: Object,
    pub listener: Option<&'a dyn Listener>,
    pub cancel: CancellationToken,
}

impl Settings {
    pub fn of(project: &Project) -> Self {
        let config = &project.main().config;
        let (folder, home) = (project.folder.clone(), project.lookup.home.clone());
        Self { hub: config.hub.clone(), devices: config.devices.clone(), folder, home }
    }

    pub fn device(&self, id: &str) -> Cow<'_, DeviceConfig> {
        self.devices.get(id).map(Cow::Borrowed).unwrap_or_default()
    }

    pub fn path(&self, typed: &str) -> PathBuf {
        match typed.strip_prefix("~/").zip(self.home.as_ref()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(typed),
        }
    }

    /// A task that comes from this device. Its tools take that device where no other is named.
    pub fn thought<'a>(&self, id: &str, input: String) -> Thought<'a> {
        let device = self.device(id);
        Thought {
            agent: device.agent.clone(),
            session: Some(device.session.clone().unwrap_or_else(|| self.hub.session.clone())),
            input,
            metadata: Object::from_iter([("device".into(), id.into())]),
            ..Thought::default()
        }
    }
}

impl Hub {
    /// Reads what is stored. The commands that were open stay as they are until [`Hub::resume`].
    pub async fn open(store: Arc<dyn KeyValue>, settings: Settings) -> Result<Self> {
        let (skills, mut devices) = (Skills::default(), BTreeMap::new());
        for Stored { id, record, capabilities } in records::list(&*store, records::DEVICES).await? {
            // It declares them again when it connects.
            let device = Device::new(&id, record, skills.learn(capabilities).unwrap_or_default());
            devices.insert(device.id.clone(), device);
        }
        let hub = Self(Arc::new(Shared {
            store,
            settings: watch::Sender::default(),
            brain: OnceLock::new(),
            peers: OnceLock::new(),
            devices: Mutex::new(devices),
            commands: Mutex::default(),
            applicants: Mutex::default(),
            recognisers: Mutex::default(),
            skills,
            offered: Offered::default(),
            quotas: Quotas::default(),
            news: OnceLock::new(),
            closing: CancellationToken::new(),
            chores: TaskTracker::new(),
        }));
        hub.configure(settings);
        Ok(hub)
    }

    /// Only the first counts.
    pub fn attach(&self, brain: Arc<dyn Brain>) {
        let _ = self.0.brain.set(brain);
    }

    pub fn brain(&self) -> Result<&Arc<dyn Brain>> {
        self.0.brain.get().ok_or_else(|| Error::new(ErrorKind::Unavailable, "no agent is running"))
    }

    /// A device that the new settings no longer let in is cut off.
    pub fn configure(&self, settings: Settings) {
        for id in settings.devices.keys() {
            self.enrol(id);
        }
        if self.0.settings.send_if_modified(|now| std::mem::replace(now, Arc::new(settings)) != *now) {
            self.all().iter().for_each(|device| self.review(device));
            self.0.offered.outdate();
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.borrow().clone()
    }

    pub fn follow_settings(&self) -> watch::Receiver<Arc<Settings>> {
        self.0.settings.subscribe()
    }

    /// The devices that recognise speech for others.
    pub fn recognisers(&self) -> Vec<Arc<dyn Transcriber>> {
        self.0.recognisers.lock().values().cloned().collect()
    }

    /// Comes when the hub closes. A wire then says goodbye, and ends.
    pub fn closing(&self) -> &CancellationToken {
        &self.0.closing
    }

    /// Open commands stay stored, for the next start.
    pub async fn close(&self) {
        self.0.closing.cancel();
        for device in self.all() {
            self.cut_off(&device, Error::new(ErrorKind::Unavailable, "the hub is shutting down"));
        }
        self.0.chores.close();
        self.0.chores.wait().await;
        // These hold the hub, and would keep it for ever.
        self.0.recognisers.lock().clear();
        self.0.offered.outdate();
    }

    pub(crate) fn all(&self) -> Vec<Arc<Device>> {
        self.0.devices.lock().values().cloned().collect()
    }

    pub(crate) fn enrol(&self, id: &str) -> Arc<Device> {
        let mut devices = self.0.devices.lock();
        devices.entry(id.into()).or_insert_with(|| Device::new(id, Record::default(), Vec::new())).clone()
    }

    /// Those that are paired or in the config. The record of one that has left the config is kept, unused.
    pub(crate) fn known(&self) -> Vec<Arc<Device>> {
        let (settings, mut all) = (self.settings(), self.all());
        all.retain(|device| settings.devices.contains_key(&*device.id) || device.facts().record.is_paired);
        all
    }

    pub(crate) fn lookup(&self, id: &str) -> Option<Arc<Device>> {
        let device = self.0.devices.lock().get(id).cloned();
        device.filter(|device| self.settings().devices.contains_key(id) || device.facts().record.is_paired)
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Device>> {
        self.lookup(id).ok_or_else(|| {
            let remedy = match &self.known()[..] {
                [] => "there are none; add one with `hermes device add ID`".into(),
                few if few.len() <= 20 => suggest(id, few.iter().map(|device| &*device.id)),
                _ => "`hermes device list` shows them".into(),
            };
            Error::new(ErrorKind::NotFound, format!("no device has the id `{}`", excerpt(id, 64)))
                .remedy(remedy)
        })
    }
}
