//! What `hermes plugins enable`, `disable` and `reload` have ordered. It is stored, which is both how it
//! lasts and how it reaches agents that are running.

use std::collections::BTreeMap;

use hermes_api::{KeyValue, Result};
use hermes_config::{Project, same_name};
use serde::{Deserialize, Serialize};

use crate::records;

/// The 1 is the version of the stored value.
const KEY: &str = "plugins/1/controls";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Enable,
    Disable,
    Reload,
    /// The plugin has been removed.
    Forget,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Controls(BTreeMap<String, Control>);

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Control {
    enabled: Option<bool>,
    /// What the config said when `enabled` was ordered. Once it says something else, that is the later word.
    configured: Option<bool>,
    /// Counts up over all plugins, so that the latest order can be told when one plugin goes by two names.
    number: u64,
    reloads: u64,
}

impl Order {
    pub async fn give(self, plugin: &str, project: &Project, store: &dyn KeyValue) -> Result<()> {
        let configured = project.agents[0].enables(plugin);
        let apply = |controls: &mut Controls| {
            let control = controls.of(&[plugin.to_owned()]);
            let number = controls.0.values().map(|control| control.number + 1).max().unwrap_or_default();
            controls.0.retain(|name, _| !same_name(name, plugin));
            let control = match self {
                Self::Enable | Self::Disable => {
                    Control { enabled: Some(self == Self::Enable), configured, number, ..control }
                }
                Self::Reload => Control { reloads: control.reloads + 1, ..control },
                Self::Forget => return,
            };
            controls.0.insert(plugin.to_owned(), control);
        };
        records::change(store, KEY, apply).await
    }
}

impl Controls {
    pub async fn read(store: &dyn KeyValue) -> Result<Self> {
        records::read(store, KEY).await
    }

    pub fn of(&self, names: &[String]) -> Control {
        let is_ours = |known: &&String| names.iter().any(|name| same_name(known, name));
        let all = || self.0.keys().filter(is_ours).map(|known| self.0[known]);
        let latest = all().filter(|control| control.enabled.is_some()).max_by_key(|control| control.number);
        Control { reloads: all().map(|control| control.reloads).sum(), ..latest.unwrap_or_default() }
    }
}

impl Control {
    /// The order that stands, given what the config says now.
    pub fn standing(self, configured: Option<bool>) -> Option<bool> {
        self.enabled.filter(|_| configured.is_none() || configured == self.configured)
    }
}
