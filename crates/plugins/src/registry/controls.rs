//! What `hermes plugins` and the server's callers have ordered. It is stored, which is both how it
//! lasts and how it reaches agents that are running.

use std::collections::BTreeMap;

use hermes_api::{KeyValue, Result};
use hermes_config::{Project, same_name};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::records;

/// The 1 is the version of the stored value.
const KEY: &str = "plugins/1/controls";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Enable,
    Disable,
    Reload,
    Weigh(f64),
    /// The plugin has been removed.
    Forget,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Controls(BTreeMap<String, Control>);

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Control {
    enabled: Option<Ordered<bool>>,
    weight: Option<Ordered<f64>>,
    /// The number of the latest order that calls for a load.
    load: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Ordered<T> {
    value: T,
    /// What the config said at the time. Once it says something else, that is the later word.
    configured: Value,
    /// Counts up over all plugins, so that the latest order can be told when one plugin goes by two names.
    number: u64,
}

impl<T> Ordered<T> {
    fn stands(&self, configured: &Value) -> bool {
        configured.is_null() || *configured == self.configured
    }

    /// One that didn't stand `before` either was given under a config that this process doesn't have.
    fn is_overruled(&self, before: Option<&Value>, now: &Value) -> bool {
        before.is_none_or(|before| self.stands(before)) && !self.stands(now)
    }
}

/// The orders that stand for one plugin.
#[derive(Default)]
pub(super) struct Standing {
    pub enabled: Option<bool>,
    pub weight: Option<f64>,
    /// It changes with each order that calls for a load.
    pub load: u64,
}

/// What the config says for `enabled` and `weight`.
fn configured(project: &Project, names: &[String]) -> [Value; 2] {
    let Some((_, settings)) = project.plugin_settings(names) else { return Default::default() };
    [settings.enabled.into(), settings.own.get("weight").cloned().unwrap_or_default()]
}

impl Order {
    pub async fn give(self, plugin: &str, project: &Project, store: &dyn KeyValue) -> Result<()> {
        let apply = |Controls(controls): &mut Controls| {
            let latest = |control: &Control| {
                control.load.max(control.weight.as_ref().map_or(0, |weight| weight.number))
            };
            let number = controls.values().map(latest).max().unwrap_or_default() + 1;
            let [enabled, weight] = configured(project, &[plugin.to_owned()]);
            let control = controls.entry(plugin.to_owned()).or_default();
            match self {
                Self::Enable | Self::Disable => {
                    control.enabled =
                        Some(Ordered { value: self == Self::Enable, configured: enabled, number });
                    control.load = number;
                }
                Self::Reload => control.load = number,
                Self::Weigh(value) => control.weight = Some(Ordered { value, configured: weight, number }),
                Self::Forget => controls.retain(|name, _| !same_name(name, plugin)),
            }
        };
        records::change(store, KEY, apply).await
    }
}

impl Controls {
    pub async fn read(store: &dyn KeyValue) -> Result<Self> {
        records::read(store, KEY).await
    }

    /// Forgets the orders that the config has overruled, or they would stand again when an edit is undone.
    pub async fn forget_overruled(
        &self,
        before: Option<&Project>,
        now: &Project,
        store: &dyn KeyValue,
    ) -> Result<()> {
        let forget = |Self(controls): &mut Self| {
            for (name, control) in controls {
                let said = |project| configured(project, std::slice::from_ref(name));
                let (before, [enabled, weight]) = (before.map(said), said(now));
                control
                    .enabled
                    .take_if(|order| order.is_overruled(before.as_ref().map(|[it, _]| it), &enabled));
                control
                    .weight
                    .take_if(|order| order.is_overruled(before.as_ref().map(|[_, it]| it), &weight));
            }
        };
        let mut left = self.clone();
        forget(&mut left);
        if left == *self { Ok(()) } else { records::change(store, KEY, forget).await }
    }

    pub fn standing(&self, project: &Project, names: &[String]) -> Standing {
        fn latest<'a, T: Copy + 'a>(
            orders: impl Iterator<Item = &'a Ordered<T>>,
            configured: &Value,
        ) -> Option<T> {
            let order = orders.max_by_key(|order| order.number)?;
            order.stands(configured).then_some(order.value)
        }
        let is_ours = |known: &&String| names.iter().any(|name| same_name(known, name));
        let (all, [enabled, weight]) =
            (|| self.0.keys().filter(is_ours).map(|known| &self.0[known]), configured(project, names));
        Standing {
            enabled: latest(all().flat_map(|control| &control.enabled), &enabled),
            weight: latest(all().flat_map(|control| &control.weight), &weight),
            load: all().map(|control| control.load).max().unwrap_or_default(),
        }
    }
}
