//! Lays a plugin's block in the config over its manifest.

use hermes_api::{Object, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Manifest, Policy, shape::Shape};
use crate::{
    PluginSettings, Problems, Project,
    node::{Node, fold},
    problem::nearest,
    schema,
    secrets::Hidden,
    typing::Typing,
};

/// They tell the host what to load, so a setting of the same name means something else.
const IDENTITY: [&str; 7] = ["name", "version", "description", "author", "type", "entry", "entry_point"];

#[derive(Clone, PartialEq)]
pub struct PluginConfig {
    pub policy: Policy,
    /// What the plugin is given.
    pub config: Object,
    /// What the user should hear of, though it may be meant.
    pub notices: Vec<String>,
}

impl Project {
    /// The block under the first of `names` that has one, and that name as the config spells it.
    pub fn plugin_settings(&self, names: &[String]) -> Option<(&String, &PluginSettings)> {
        let blocks = &self.main().config.plugins;
        names.iter().find_map(|name| blocks.iter().find(|(key, _)| fold(key) == fold(name)))
    }

    /// A key that the plugin's `config_schema` lists is the plugin's own, even if the host has one like it.
    pub fn plugin_config(&self, name: &str, manifest: Option<&Manifest>) -> Result<PluginConfig> {
        let (no_shape, agent, pointer) = (Shape::default(), self.main(), format!("/plugins/{name}"));
        let shape = manifest.map_or(&no_shape, |manifest| &manifest.shape);
        let declared = |key: &str| shape.keys().any(|own| fold(own) == fold(key));
        let mut host_types = schema::of::<Policy>()["properties"].as_object().cloned().unwrap_or_default();
        host_types.retain(|key, _| !declared(key));
        let is_hosts = |key: &str| host_types.contains_key(key) || (key == "enabled" && !declared(key));
        let typed = agent.source.field("plugins").and_then(|plugins| Some(&plugins.value.field(name)?.value));
        let mut types = shape.types(typed);
        merge(&mut types, json!({"properties": {"enabled": {"type": "boolean"}}, "x-short": "enabled"}));
        merge(&mut types, json!({"properties": host_types}));
        let mut settings = self.typed_settings(name, typed, &types)?;
        // Another plugin of a server's name is a clash, and must not be handed the server's keys meanwhile.
        let is_bridge = manifest.is_some_and(|manifest| manifest.command == ["hermes", "mcp", "bridge"]);
        let block = self.plugin_settings(&[name.to_owned()]).filter(|_| is_bridge);
        let implied = block.and_then(|(_, block)| block.of_mcp_server());
        for (key, value) in implied.iter().filter_map(Value::as_object).flatten() {
            settings.entry(key).or_insert_with(|| value.clone());
        }
        let written = manifest.map(|manifest| manifest.keys.clone()).unwrap_or_default();

        let mut own = only(&written, |key| declared(key) && !IDENTITY.contains(&key));
        merge(&mut own, only(&settings, |key| !is_hosts(key)));
        let (mut problems, given) = (Problems::default(), Value::from(settings.clone()));
        for breach in shape.complete(&mut own) {
            let path = format!("{pointer}{}", breach.pointer)[1..].replace('/', ".");
            let (message, remedy) = match breach.missing {
                Some(key) => (
                    format!("the setting `{path}.{key}` is required"),
                    format!("add `{key}:` under `{path}`"),
                ),
                None if given.pointer(&breach.pointer).is_none() => (
                    format!("the manifest's default for `{path}` is wrong: {}", breach.message),
                    "mend it there, or set it here".into(),
                ),
                None => (
                    format!("`{path}` is wrong: {}", breach.message),
                    "see `config_schema` in the manifest".into(),
                ),
            };
            problems.push(agent.problem(&format!("{pointer}{}", breach.pointer), message, remedy));
        }

        let mut policy = Value::from(written.clone());
        merge(&mut policy, only(&settings, is_hosts));
        let policy = Policy::deserialize(policy)
            .map_err(|error| agent.problem(&pointer, error.to_string(), "mend this setting"))?;
        policy.check(&mut |key, message, remedy| {
            problems.push(agent.problem(&format!("{pointer}{key}"), message, remedy));
        });

        let strays =
            settings.keys().filter(|key| !declared(key) && !is_hosts(key) && !written.contains_key(*key));
        let notices = strays.filter_map(|key| {
            let meant = nearest(key, shape.keys().filter(|own| !settings.contains_key(*own)))?;
            Some(format!("`plugins.{name}.{key}` is not in its `config_schema`; did you mean `{meant}`?"))
        });
        let notices = notices.collect();
        let mut config = Value::from(written);
        merge(&mut config, settings.into());
        merge(&mut config, own);
        let config = config.as_object().cloned().unwrap_or_default();
        Ok(problems.or(PluginConfig { policy, config, notices })?)
    }

    fn typed_settings(&self, name: &str, block: Option<&Node>, types: &Value) -> Result<Object> {
        let mut hidden = Hidden::default();
        let mut typing = Typing::new(Some(&self.variables), &mut hidden);
        let typed = block.and_then(|block| typing.value(block, types, &format!("plugins.{name}")));
        let typed = typing.problems.or(typed)?;
        self.secrets.absorb(&hidden.with(std::iter::empty()));
        Ok(typed.and_then(|typed| typed.as_object().cloned()).unwrap_or_default())
    }
}

fn only(all: &Object, keep: impl Fn(&str) -> bool) -> Value {
    all.iter().filter(|(key, _)| keep(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Blocks merge key by key. Anything else replaces what was there.
fn merge(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => *base = top,
    }
}
