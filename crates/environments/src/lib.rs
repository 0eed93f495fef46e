//! Which Python runs a plugin, what is installed in it, and giving a plugin an environment of its own.

use std::{
    env,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};
use rustix::fs::{Access, access};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Python {
    pub path: PathBuf,
}

impl Python {
    pub const REMEDY: &str =
        "install Python 3.9 or later, activate a virtual environment, or set `agent.python`";

    pub fn find(chosen: Option<&Path>, project: &Path, fallback: Option<&Path>) -> Result<Self> {
        let on_path = |name: &Path| -> Vec<_> {
            env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .map(|folder| folder.join(name))
                .collect()
        };
        let candidates = match chosen {
            Some(name) if name.is_relative() && name.components().count() == 1 => {
                [vec![project.join(name).join("bin/python")], on_path(name)].concat()
            }
            Some(path) => vec![project.join(path), project.join(path).join("bin/python")],
            None => {
                let active = env::var_os("VIRTUAL_ENV").filter(|path| !path.is_empty()).map(PathBuf::from);
                let environments = active.into_iter().chain([project.join(".venv"), project.join("venv")]);
                let pythons = environments.map(|environment| environment.join("bin/python"));
                let pythons = pythons.chain(fallback.map(Path::to_owned));
                pythons.chain(on_path("python3".as_ref())).chain(on_path("python".as_ref())).collect()
            }
        };
        let found = candidates
            .into_iter()
            .find(|path| is_program(path))
            .and_then(|path| std::path::absolute(path).ok());
        found.map(|path| Self { path }).ok_or_else(|| {
            let message = chosen
                .map_or("no Python was found".into(), |path| format!("{} is no Python", path.display()));
            Error::new(ErrorKind::Config, message).remedy(Self::REMEDY)
        })
    }

    pub async fn version(&self) -> Result<String> {
        Ok("Python".into())
    }

    pub async fn entry_points(&self, _project: &Path) -> Result<Vec<EntryPoint>> {
        Ok(Vec::new())
    }

    pub async fn clashing_package(&self, _project: &Path) -> Option<String> {
        None
    }

    pub async fn check_syntax(&self, _files: &[PathBuf]) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct EntryPoint {
    pub group: String,
    pub name: String,
    pub entry: String,
    pub distribution: String,
    pub version: String,
    pub summary: String,
    pub code: Option<PathBuf>,
    pub source: Option<PathBuf>,
    pub editable: bool,
}

pub struct Needs<'a> {
    pub project: &'a Path,
    pub folder: Option<&'a Path>,
    pub chosen: Option<&'a Path>,
    pub configured: Option<&'a Path>,
    pub fallback: Option<&'a Path>,
    pub requires: &'a [String],
}

pub async fn python_for(needs: &Needs<'_>) -> Result<Python> {
    Python::find(needs.chosen.or(needs.configured), needs.project, needs.fallback)
}

pub fn own_python(folder: &Path) -> Option<Python> {
    Some(folder.join(".venv/bin/python")).filter(|path| is_program(path)).map(|path| Python { path })
}

pub fn check_programs(_names: &[String]) -> Result<()> {
    Ok(())
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

pub fn cache_folder() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("hermes-agent-rs"))
}

/// A plugin's name and its `requires`.
pub type Manifest = (String, Vec<String>);

pub struct Install<'a> {
    pub source: &'a str,
    pub current_folder: &'a Path,
    pub plugins: &'a Path,
    pub project: &'a Path,
    pub configured: Option<&'a Path>,
    pub manifest: &'a (dyn Fn(&Path) -> Result<Option<Manifest>> + Sync),
    pub progress: &'a (dyn Fn(&str) + Sync),
}

pub async fn install(install: &Install<'_>) -> Result<PathBuf> {
    Err(Error::new(ErrorKind::Input, format!("{} can't be installed", install.source)))
}

pub fn was_installed(_folder: &Path) -> bool {
    false
}
