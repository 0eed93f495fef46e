//! All that the config and the orders say of one plugin. When it changes, the plugin is loaded again.

use std::sync::Arc;

use hermes_api::{Error, ErrorKind};
use hermes_config::{PluginSettings, Project};

use super::Controls;
use crate::plugin::Plugin;

#[derive(Clone, PartialEq)]
pub(super) struct Brief {
    /// The name that its settings are under, and the settings.
    pub settings: Option<(String, PluginSettings)>,
    ordered: Option<bool>,
    /// The number of the latest order that calls for a load.
    pub order: u64,
    python: Option<String>,
    dotenv: Vec<(String, String)>,
}

impl Brief {
    pub fn of(plugin: &Plugin, (project, controls): &(Arc<Project>, Arc<Controls>)) -> Self {
        let names = plugin.names();
        let (settings, standing) = (project.plugin_settings(&names), controls.standing(project, &names));
        Self {
            settings: settings.map(|(name, settings)| (name.clone(), settings.clone())),
            ordered: standing.enabled,
            order: standing.load,
            python: project.main().config.agent.python.clone(),
            dotenv: project.dotenv.clone(),
        }
    }

    /// Why the plugin is not to run, if it isn't.
    pub fn veto(&self, plugin: &Plugin) -> Option<Error> {
        let configured = self.settings.as_ref().and_then(|(_, settings)| settings.enabled);
        let off = |cause: &str| {
            Some(
                Error::new(ErrorKind::Config, cause)
                    .remedy(format!("run `hermes plugins enable {}`", plugin.name())),
            )
        };
        match (self.ordered, configured) {
            (Some(false), _) => off("it has been disabled"),
            (None, Some(false)) => off("it is disabled in the config"),
            (None, None) if plugin.source.is_nous() => off(
                "it is written for Nous Research's Hermes Agent, whose plugins run only once they are enabled",
            ),
            _ => None,
        }
    }
}
