//! Which Python runs the user's code.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Result};
use rustix::fs::{Access, access};

pub(crate) const REMEDY: &str =
    "install Python 3.9 or later, activate a virtual environment, or set `agent.python`";

#[derive(Debug, Clone)]
pub struct Python {
    pub path: PathBuf,
}

impl Python {
    /// `chosen` if there is one, else the active virtual environment's, the project's, or the one on `PATH`.
    pub fn find(chosen: Option<&Path>, project: &Path) -> Result<Self> {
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
            Error::new(ErrorKind::Config, message).remedy(REMEDY)
        })
    }

    /// Such as `Python 3.12.4`.
    pub async fn version(&self) -> Result<String> {
        let mut command = tokio::process::Command::new(&self.path);
        let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        match tokio::time::timeout(Duration::from_secs(10), output).await {
            Ok(Ok(output)) if output.status.success() => {
                Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned())
            }
            _ => {
                Err(Error::new(ErrorKind::Config, format!("{} doesn't run", self.path.display()))
                    .remedy(REMEDY))
            }
        }
    }
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
