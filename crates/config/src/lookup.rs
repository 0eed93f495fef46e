//! Which files make up the config.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};

/// All that loading takes from outside.
#[derive(Clone, Default)]
pub struct Lookup {
    /// A file, or a folder that holds `config.yaml`.
    pub config: Option<PathBuf>,
    /// The overlay's name. With none, `HERMES_ENV` gives it.
    pub env: Option<String>,
    pub current_folder: PathBuf,
    pub home: Option<PathBuf>,
    pub variables: HashMap<String, String>,
    /// Whether `./plugins` is loaded even if the current folder has no config.
    pub trusts_current_folder: bool,
    /// The Python that embeds the agent. It runs tools and plugins where no environment is chosen.
    pub python: Option<PathBuf>,
    /// Further folders to look for engines in.
    pub engines: Vec<PathBuf>,
}

pub(crate) struct Found {
    pub folder: PathBuf,
    /// The base, then the overlay: those of them that exist.
    pub files: Vec<PathBuf>,
    pub plugin_folders: Vec<PathBuf>,
    pub notices: Vec<String>,
}

impl Lookup {
    pub fn from_process(config: Option<PathBuf>, env: Option<String>) -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self {
            config,
            env,
            current_folder: std::env::current_dir().unwrap_or_default(),
            home: std::env::home_dir(),
            variables: variables.collect(),
            ..Self::default()
        }
    }

    pub(crate) fn env(&self) -> Option<&str> {
        self.env
            .as_ref()
            .or(self.variables.get("HERMES_ENV"))
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
    }

    /// `base` and its overlay, where they exist.
    pub(crate) fn layers(&self, base: &Path) -> Vec<PathBuf> {
        [Some(base.to_owned()), self.overlay_of(base)]
            .into_iter()
            .flatten()
            .filter(|file| file.exists())
            .collect()
    }

    pub(crate) fn overlay_of(&self, base: &Path) -> Option<PathBuf> {
        let extension = base.extension().unwrap_or("yaml".as_ref()).display();
        Some(base.with_extension(format!("{}.{extension}", self.env()?)))
    }

    pub(crate) fn find(&self) -> Result<Found> {
        if let Some(name) = self.env().filter(|name| name.contains(['/', '\\'])) {
            let error =
                Error::new(ErrorKind::Config, format!("`{name}` can't be the name of an environment"));
            return Err(
                error.remedy("give a name such as `prod` to use config.prod.yaml, or a file with --config")
            );
        }
        let here = &self.current_folder;
        let fallback = self.home.as_ref().map_or(here.clone(), |home| home.join(".hermes"));
        let candidates = match self.config.as_ref().map(|given| here.join(given)) {
            Some(folder) if folder.is_dir() => vec![folder.join("config.yaml")],
            Some(file) => vec![file],
            None => {
                vec![here.join("config.yaml"), here.join("astrbot_config.yml"), fallback.join("config.yaml")]
            }
        };
        let base = candidates.iter().find(|base| !self.layers(base).is_empty());
        if base.is_none() && self.config.is_some() {
            let error = Error::new(ErrorKind::Config, format!("{} doesn't exist", candidates[0].display()));
            return Err(error.remedy("check the path, or write a project with `hermes init`"));
        }
        let folder = base
            .and_then(|base| base.parent())
            .map_or(fallback.clone(), |folder| folder.components().collect());
        let mut plugin_folders = vec![folder.join("plugins")];
        plugin_folders.extend(self.home.as_ref().map(|_| fallback.join("plugins")));
        let mut notices = Vec::new();
        if let Some(overlay) = self.overlay_of(base.unwrap_or(&candidates[0])).filter(|file| !file.exists()) {
            notices.push(format!("{} doesn't exist, so nothing is laid over the config", overlay.display()));
        }
        if self.config.is_none() && folder != *here {
            if self.trusts_current_folder {
                plugin_folders.insert(0, here.join("plugins"));
            } else if here.join("plugins").is_dir() {
                notices.push("skipped ./plugins, because this folder has no config.yaml".into());
            }
            if here.join("config.yml").exists() {
                notices
                    .push("skipped ./config.yml: rename it to config.yaml, or name it with --config".into());
            }
        }
        plugin_folders.dedup();
        Ok(Found {
            folder,
            files: base.map(|base| self.layers(base)).unwrap_or_default(),
            plugin_folders,
            notices,
        })
    }
}
