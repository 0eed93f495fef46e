//! From a plugin's source, manifest and settings to a process that could be started.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Object, Result};
use hermes_config::{Capability, Definition, Manifest, PluginConfig, Project};
use hermes_environments::{Needs, Python, check_programs, python_for};
use serde_json::json;

use super::Source;
use crate::{
    Sdk, Surroundings,
    process::{Launch, Program, find_engine},
};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
const REMEDY: &str = "`hermes plugins check NAME` tries it again";

/// A plugin whose needs are met.
pub(crate) struct Recipe<'a> {
    project: &'a Project,
    source: &'a Source,
    manifest: Option<Arc<Manifest>>,
    pub settings: PluginConfig,
    /// The manifest's, with the whole path of a bundled plugin's engine.
    command: Vec<String>,
    /// None for a plugin that is a program of its own.
    pub python: Option<Python>,
}

/// `agent.python`, as a path or a program's name.
pub fn configured_python(project: &Project, agent: &Definition) -> Option<PathBuf> {
    agent.config.agent.python.as_deref().map(|typed| python_path(project, typed))
}

fn python_path(project: &Project, typed: &str) -> PathBuf {
    if typed.starts_with('~') { project.path(typed) } else { typed.into() }
}

impl<'a> Recipe<'a> {
    pub async fn new(
        project: &'a Project,
        source: &'a Source,
        manifest: Option<Arc<Manifest>>,
        settings: PluginConfig,
    ) -> Result<Self> {
        // Their program loads a plugin whatever its `requires_env`, which may list variables that have defaults.
        if let Some(manifest) = manifest.as_ref().filter(|manifest| !manifest.is_nous) {
            check_programs(&manifest.system_dependencies).await?;
            let unset: Vec<_> =
                manifest.requires_env.iter().filter(|name| !project.lends(name)).cloned().collect();
            if !unset.is_empty() {
                let message = format!("it needs the variable {}, which is not set", unset.join(" and "));
                return Err(Error::new(ErrorKind::Config, message)
                    .remedy("export it, or put it in .env beside the config"));
            }
        }
        let chosen = settings.policy.python.as_deref().map(|typed| python_path(project, typed));
        let installed_in =
            if let Source::Package { python, .. } = source.original() { Some(&*python.path) } else { None };
        let configured = configured_python(project, project.main());
        let needs = Needs {
            project: &project.folder,
            folder: source.original().folder(),
            chosen: chosen.as_deref().or(installed_in),
            configured: configured.as_deref(),
            fallback: project.lookup.python.as_deref(),
            requires: manifest.as_ref().map_or(&[], |manifest| &manifest.requires),
        };
        let mut command = manifest.as_ref().map(|manifest| manifest.command.clone()).unwrap_or_default();
        if let Some(engine) = command.first_mut().filter(|_| source.bundled().is_some()) {
            *engine = find_engine(engine, "it", &project.lookup.engines)?.to_string_lossy().into_owned();
        }
        if let (Some(bridge), Source::Mcp(_)) = (command.first_mut(), source) {
            *bridge = crate::process::find_hermes(&project.lookup.engines)?.to_string_lossy().into_owned();
        }
        let python = if command.is_empty() { Some(python_for(&needs).await?) } else { None };
        Ok(Self { project, source, manifest, settings, command, python })
    }

    /// What the plugin's constructor gets.
    pub fn config(&self, port: Option<u16>) -> Object {
        let mut config = self.settings.config.clone();
        config.extend(port.map(|port| ("service_port".to_owned(), port.into())));
        config
    }

    /// Changes with anything but its files that could change what it offers.
    pub fn fingerprint(&self) -> String {
        format!(
            "{:?} {:?} {:?} {}",
            self.source,
            self.python,
            self.project.dotenv,
            json!(self.settings.config)
        )
    }

    pub fn launch(&self, name: &str, port: Option<u16>, sdk: &Sdk) -> Launch {
        let (manifest, policy) = (self.manifest.as_deref(), &self.settings.policy);
        let required = manifest.map_or(&[][..], |manifest| &manifest.requires_env);
        let mut surroundings = Surroundings::new(self.project, self.project.main(), required);
        surroundings.added_variables.extend(port.map(|port| ("SERVICE_PORT".to_owned(), port.to_string())));
        let (program, config) = match &self.python {
            Some(python) => (sdk.worker(python.clone()), self.worker_config(name, port)),
            None => (self.program(&self.command, port), self.config(port).into()),
        };
        Launch {
            startup: policy.startup_timeout(),
            grace: GRACE,
            limits: policy.resource_limits,
            port,
            service: Some(policy.service())
                .filter(|words| !words.is_empty())
                .map(|words| self.program(&words, port)),
            keeps_running: true,
            ..Launch::new(&format!("plugin {name}"), program, config, surroundings, REMEDY)
        }
    }

    fn worker_config(&self, name: &str, port: Option<u16>) -> serde_json::Value {
        let manifest = self.manifest.as_deref();
        let declared = manifest.and_then(|manifest| manifest.entry.as_ref());
        let (folder, entry) = match self.source.original() {
            Source::Folder(folder) => (Some(folder.to_string_lossy()), declared),
            Source::Package { point, .. } => (None, Some(&point.entry)),
            _ => (None, declared),
        };
        let types: Vec<_> =
            Capability::ALL.into_iter().filter(|&kind| manifest.is_some_and(|m| m.declares(kind))).collect();
        let config = manifest.map(|_| self.config(port));
        json!({
            "root": self.project.folder.to_string_lossy(),
            "plugin": {
                "name": name, "folder": folder, "entry": entry, "types": types, "config": config,
                "nous": self.source.is_nous(),
            },
        })
    }

    /// It runs in the config's folder, so a word that names a file of the plugin's becomes that file's whole
    /// path. `python` means the Python that runs the plugin.
    fn program(&self, words: &[String], port: Option<u16>) -> Program {
        let (home, port) = (
            self.source.manifest_folder().or(self.source.original().folder()),
            port.unwrap_or_default().to_string(),
        );
        let mut words = words.iter().map(|word| {
            let word = word.replace("{port}", &port).replace("{service_port}", &port);
            home.map(|home| home.join(&word)).filter(|file| file.is_file()).unwrap_or_else(|| word.into())
        });
        let path = match (words.next().unwrap_or_default(), &self.python) {
            (path, Some(python)) if ["python", "python3"].map(Path::new).contains(&&*path) => {
                python.path.clone()
            }
            (path, _) => path,
        };
        Program { path, arguments: words.map(PathBuf::into_os_string).collect() }
    }
}
