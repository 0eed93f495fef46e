//! Looking after a project's plugins, whether or not an agent is running.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Manifest, Project, same_name};
use hermes_environments::{Install, was_installed};
pub use hermes_plugins::{
    Details, FreeResources, LIFE_CYCLE, Measured, Order, Plugins, Sdk, State, Status, Trial,
};
use hermes_plugins::{configured_python, is_bundled, locate};

use crate::{
    Database, Own,
    assembly::{Assembly, Crew},
    commons::Commons,
    speech::Examiner,
};

/// The project's plugins, started as an agent would start them, but with no task to come.
pub struct Survey {
    crew: Crew,
    _agent: Option<Arc<hermes_agent::Agent>>,
}

impl Survey {
    /// Returns once each has started or failed. `also` is a plugin's folder that may lie anywhere.
    pub async fn start(project: &Project, also: Option<&Path>) -> Self {
        let commons = Commons::open(project, also).await;
        commons.plugins.start_bundled(None).await;
        let mut assembly = Assembly::new(project, Own::default(), &commons);
        // The agent's own tools may clash with a plugin's, and a plugin may call it. Its faults are `doctor`'s.
        let agent = assembly.agent(project.main()).await.ok();
        let crew = assembly.finish(agent.as_ref());
        crew.commons.plugins.settled(None).await;
        Self { crew, _agent: agent }
    }

    /// As [`Survey::status`], for the plugins that start on first use too.
    pub async fn summon(&self, name: &str) -> Result<Status> {
        let plugins = &self.crew.commons.plugins;
        plugins.start_bundled(Some(name)).await;
        plugins.settled(None).await;
        plugins.status(name)
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.crew.commons.plugins.statuses()
    }

    pub fn status(&self, name: &str) -> Result<Status> {
        self.crew.commons.plugins.status(name)
    }

    pub async fn try_out(&self, name: &str) -> Result<Vec<Trial>> {
        self.crew.commons.plugins.try_out(name, &Examiner).await
    }

    pub async fn close(self) {
        self.crew.close().await;
    }
}

/// As far as they can be told without running any.
pub async fn names(project: &Project) -> Vec<String> {
    locate(project).await.into_iter().map(|(name, _)| name).collect()
}

/// Running agents follow within a second, and later ones from their start. Returns the plugin's own name.
pub async fn order(project: &Project, name: &str, order: Order) -> Result<String> {
    let (name, _) = find(project, name).await?;
    give(project, &name, order).await.map(|()| name)
}

/// Gives a plugin a folder and an environment of its own. Returns the folder.
pub async fn install(project: &Project, source: &str, progress: &(dyn Fn(&str) + Sync)) -> Result<PathBuf> {
    let manifest =
        |folder: &Path| Ok(Manifest::find(folder)?.map(|manifest| (manifest.name, manifest.requires)));
    let configured = configured_python(project, project.main());
    let install = Install {
        source,
        current_folder: &project.lookup.current_folder,
        plugins: &project.plugin_folders[0],
        project: &project.folder,
        configured: configured.as_deref(),
        manifest: &manifest,
        progress,
    };
    hermes_environments::install(&install).await
}

/// Moves a plugin's folder into `.removed` beside it, since it may hold the only copy of some code or data.
/// Only an environment that `install` made is deleted. Returns where the folder went, if any of it is left.
pub async fn remove(project: &Project, name: &str) -> Result<Option<PathBuf>> {
    let (name, folder) = find(project, name).await?;
    let Some(folder) = folder else {
        let block = project.plugin_settings(std::slice::from_ref(&name));
        let is_instance = block.is_some_and(|(_, block)| block.uses().is_some());
        if is_instance || is_bundled(project, &name) || project.is_mcp_server(&name) {
            return Err(Error::new(ErrorKind::Input, format!("the plugin {name} has no files of its own"))
                .remedy(format!("take it out of the config, or run `hermes plugins disable {name}`")));
        }
        return Err(Error::new(
            ErrorKind::Input,
            format!("the plugin {name} is a package in a shared environment"),
        )
        .remedy(format!("uninstall it with pip, or run `hermes plugins disable {name}`")));
    };
    let stamp = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f");
    let kept = folder
        .with_file_name(".removed")
        .join(format!("{}-{stamp}", folder.file_name().unwrap_or_default().display()));
    let is_ours = was_installed(&folder) && !folder.is_symlink();
    fs::create_dir_all(folder.with_file_name(".removed")).and_then(|()| fs::rename(&folder, &kept)).map_err(
        |error| {
            Error::new(ErrorKind::Storage, format!("{} can't be moved: {error}", folder.display()))
                .remedy("check its permissions")
        },
    )?;
    if is_ours {
        let _ = fs::remove_dir_all(kept.join(".venv"));
    }
    give(project, &name, Order::Forget).await?;
    Ok(fs::remove_dir(&kept).is_err().then_some(kept))
}

/// Only a name that a plugin's code gives takes running it.
async fn find(project: &Project, name: &str) -> Result<(String, Option<PathBuf>)> {
    let located = locate(project).await;
    let by_folder =
        || located.iter().find(|(_, folder)| folder.as_ref().is_some_and(|folder| folder.ends_with(name)));
    if let Some(found) = located.iter().find(|(known, _)| same_name(known, name)).or_else(by_folder) {
        return Ok(found.clone());
    }
    let survey = Survey::start(project, None).await;
    let found = survey.status(name);
    survey.close().await;
    found.map(|plugin| (plugin.name, plugin.folder))
}

async fn give(project: &Project, name: &str, order: Order) -> Result<()> {
    let database = Database::open(project);
    let given = order.give(name, project, &*database.keys).await;
    database.close().await;
    given
}
