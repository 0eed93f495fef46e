//! The plugins that no folder holds: those that come with Hermes, the instances that `use:` makes, and MCP servers.

use std::collections::BTreeSet;

use hermes_config::{Capability, Project, same_name, suggest};

use super::Source;

#[derive(Debug, PartialEq)]
pub(crate) struct Bundled {
    pub name: &'static str,
    pub provides: Capability,
    pub manifest: &'static str,
}

macro_rules! bundled {
    ($($provides:ident: $($name:literal),*;)*) => {
        &[$($(Bundled {
            name: $name,
            provides: Capability::$provides,
            manifest: include_str!(concat!("../../bundled/", $name, ".yaml")),
        }),*),*]
    };
}

/// The first recogniser and voice are the defaults, and run on this machine. No other starts unless the config names it.
const BUNDLED: &[Bundled] = bundled! {
    Asr: "whisper", "asr-whisper-cpp", "asr-vosk", "asr-wyoming", "asr-openai", "asr-aliyun", "asr-tencent", "asr-iflytek";
    Tts: "piper", "tts-openai", "tts-wyoming";
    Kanban: "trello", "linear", "notion";
};

/// Which bundled plugins are needed so far. A command that handles no speech starts none.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct Demand {
    /// For those that the config names.
    pub configured: BTreeSet<Capability>,
    pub defaults: BTreeSet<Capability>,
}

impl Demand {
    pub fn all_configured() -> Self {
        Self { configured: BUNDLED.iter().map(|bundled| bundled.provides).collect(), ..Self::default() }
    }
}

impl Bundled {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUNDLED.iter().find(|bundled| same_name(bundled.name, name))
    }

    pub fn default_for(kind: Capability) -> Option<&'static Self> {
        BUNDLED.iter().find(|bundled| bundled.provides == kind && kind != Capability::Kanban)
    }
}

/// Whether `name` is that of a plugin that comes with Hermes, or of an instance of one.
pub fn is_bundled(project: &Project, name: &str) -> bool {
    let used = project.plugin_settings(&[name.to_owned()]).and_then(|(_, block)| block.uses());
    Bundled::named(used.unwrap_or(name)).is_some()
}

/// The names in every agent's `asr.fallback` and `tts.fallback`.
fn fallbacks(project: &Project) -> impl Iterator<Item = &String> {
    project.agents.iter().flat_map(|agent| agent.config.asr.fallback.iter().chain(&agent.config.tts.fallback))
}

/// What the config adds to the plugins that were `found`. One of those wins over a bundled one of its name.
pub(crate) fn asked_for(project: &Project, found: &[Source], demand: &Demand) -> Vec<Source> {
    let blocks = &project.main().config.plugins;
    let instances = blocks.iter().filter_map(|(name, block)| Some((name, block.uses()?)));
    let defaults = demand.defaults.iter().filter_map(|&kind| Bundled::default_for(kind));
    // An MCP server has a block here too, and its vendor's name is the natural one for it.
    let own_blocks = blocks.keys().filter(|name| !project.is_mcp_server(name));
    let named = own_blocks.chain(fallbacks(project)).filter_map(|name| Bundled::named(name)).chain(defaults);
    // Reading every manifest for its name is put off until one is asked for.
    let names = std::cell::LazyCell::new(|| found.iter().map(Source::name).collect::<Vec<_>>());
    let own = |name: &str| {
        let is_it = |(source, known): &(&Source, &String)| {
            same_name(known, name) || same_name(&source.provisional_name(), name)
        };
        found.iter().zip(&*names).find(is_it).map(|(source, _)| source.clone())
    };

    let mut sources = Vec::new();
    // To a plugin of the block's own name, `use` is a setting like any other.
    for (name, used) in instances.filter(|(name, _)| own(name).is_none()) {
        let of = own(used).or(Bundled::named(used).map(Source::Bundled)).unwrap_or_else(|| {
            let known = names.iter().map(String::as_str).chain(BUNDLED.iter().map(|bundled| bundled.name));
            Source::Missing { name: used.to_owned(), remedy: suggest(used, known) }
        });
        sources.push(Source::Instance { name: name.clone(), of: Box::new(of) });
    }
    for bundled in named.filter(|bundled| own(bundled.name).is_none()) {
        if sources.iter().all(|source: &Source| !same_name(&source.provisional_name(), bundled.name)) {
            sources.push(Source::Bundled(bundled));
        }
    }
    // A board's tools are in every prompt, so it waits for no demand.
    let is_needed = |kind| kind == Capability::Kanban || demand.configured.contains(&kind);
    sources.retain(|source| source.bundled().is_none_or(|bundled| is_needed(bundled.provides)));
    sources.extend(project.main().config.mcp_servers.keys().cloned().map(Source::Mcp));
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bundled_manifest_says_what_the_list_does() {
        for bundled in BUNDLED {
            let manifest = Source::Bundled(bundled).manifest().unwrap().unwrap();
            assert_eq!(manifest.name, bundled.name);
            assert!(manifest.declares(bundled.provides), "{}", bundled.name);
            let program = manifest.entry.as_ref().unwrap_or_else(|| &manifest.command[0]);
            assert!(program.starts_with("hermes-engine-") || program.starts_with("hermes._"), "{program}");
        }
    }
}
