//! Which plugin is an agent's memory or model.

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Capability, Definition, MemoryType, Project, Provider, same_name, suggest};
use hermes_plugins::{Plugins, State, Status, is_bundled};

/// The plugin that `memory.type` names or, with no `memory` block, the only one that there is.
pub(crate) async fn memory(plugins: &Plugins, agent: &Definition) -> Result<Option<String>> {
    if let Some(memory) = &agent.config.memory {
        let Some(name) = memory.plugin() else { return Ok(None) };
        let found = named(plugins, name, Capability::Memory, MemoryType::BUILT_IN).await;
        return Ok(Some(found.map_err(|error| agent.blame("/memory/type", error))?));
    }
    plugins.settled(Some(Capability::Memory)).await;
    let mut all = providing(plugins, Capability::Memory);
    all.retain(|name| !agent.switches_off(name));
    Ok(all.pop().filter(|_| all.is_empty()))
}

/// The plugin's own name, if it does provide `capability`. One that is inactive may, once it is mended.
pub(crate) async fn named(
    plugins: &Plugins,
    name: &str,
    capability: Capability,
    built_in: &[&str],
) -> Result<String> {
    plugins.known().await;
    let message = match plugins.status(name) {
        Ok(plugin) if plugin.status != State::Active || plugin.provides.contains(&capability) => {
            return Ok(plugin.name);
        }
        Ok(plugin) => format!("the plugin {} provides no {}", plugin.name, capability.as_str()),
        Err(_) => format!("`{name}` is neither built in nor the name of a plugin"),
    };
    let others = providing(plugins, capability);
    let known = built_in.iter().copied().chain(others.iter().map(String::as_str));
    Err(Error::new(ErrorKind::Config, message).remedy(suggest(name, known)))
}

/// Whether what the config names may be missing only because its plugin isn't working.
pub(crate) fn any_is_down(plugins: &Plugins, project: &Project) -> bool {
    plugins
        .statuses()
        .iter()
        .filter(|plugin| !is_bundled(project, &plugin.name))
        .any(|plugin| plugin.status != State::Active && project.main().enables(&plugin.name) != Some(false))
}

pub(crate) fn providing(plugins: &Plugins, capability: Capability) -> Vec<String> {
    let provides =
        |plugin: &Status| plugin.status != State::Inactive && plugin.provides.contains(&capability);
    plugins.statuses().into_iter().filter(provides).map(|plugin| plugin.name).collect()
}

/// Plugins and settings that do nothing, which is seldom meant.
pub(crate) async fn unused(plugins: &Plugins, project: &Project) -> Vec<String> {
    let (mut notices, mut used) = (Vec::new(), Vec::new());
    for agent in &project.agents {
        used.extend(memory(plugins, agent).await.ok().flatten());
        let summary =
            agent.config.memory.as_ref().and_then(|memory| memory.summary()?.model(&agent.config.model));
        for model in agent.config.model.chain().into_iter().chain(summary) {
            if let Some(Provider::Plugin(name)) = model.provider {
                used.extend(plugins.status(&name).map(|plugin| plugin.name));
            }
        }
    }
    for (capability, key) in
        [(Capability::Memory, "memory: {type"), (Capability::ModelProvider, "model: {provider")]
    {
        for name in providing(plugins, capability)
            .iter()
            .filter(|name| !used.iter().any(|used| same_name(used, name)))
        {
            let kind = capability.as_str();
            notices.push(format!("the {kind} plugin {name} is not used; choose it with `{key}: {name}}}`"));
        }
    }
    let is_memory = |label: &String| Capability::named(label) == Some(Capability::Memory);
    let is_missed = |plugin: &Status| {
        plugin.enabled && plugin.status == State::Inactive && plugin.capabilities.iter().any(is_memory)
    };
    if project.main().config.memory.is_none() && providing(plugins, Capability::Memory).len() != 1 {
        for Status { name, .. } in plugins.statuses().into_iter().filter(is_missed) {
            notices.push(format!(
                "conversations go to SQLite, since the memory plugin {name} is inactive; \
                 with `memory: {{type: {name}}}`, tasks would fail instead"
            ));
        }
    }
    notices.extend(unknown_names(plugins, project));
    notices
}

/// Settings for plugins that there are not.
pub(crate) fn unknown_names(plugins: &Plugins, project: &Project) -> Vec<String> {
    let (config, mut notices) = (&project.main().config, Vec::new());
    let blocks = config.plugins.iter().filter(|(_, block)| block.uses().is_none());
    let named = (blocks.map(|(name, _)| (name, format!("`plugins.{name}`"))))
        .chain(config.asr.fallback.iter().map(|name| (name, format!("`{name}` in `asr.fallback`"))))
        .chain(config.tts.fallback.iter().map(|name| (name, format!("`{name}` in `tts.fallback`"))));
    for (name, place) in
        named.filter(|(name, _)| !is_bundled(project, name) && !config.devices.contains_key(*name))
    {
        if let Err(Error { message, remedy, .. }) = plugins.status(name) {
            notices.push(format!("{place} has no effect, since {message}; {}", remedy.unwrap_or_default()));
        }
    }
    notices
}
