//! What only a running Python can tell, asked once.

use std::{
    env,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use hermes_api::Result;
use pep508_rs::{MarkerEnvironment, pep440_rs::Version};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::{
    Python,
    cache::{Answer, Cache, Watched},
    run,
};

/// A failure is remembered too, or a hang would hold up every poll. Its cause may be one that no file shows.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const VARIABLES: [&str; 5] = ["HOME", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONPLATLIBDIR", "PYTHONUSERBASE"];
/// What pyenv, asdf and mise choose a version by.
const SHIM_VARIABLES: [&str; 5] =
    ["PYENV_VERSION", "PYENV_DIR", "ASDF_PYTHON_VERSION", "MISE_PYTHON_VERSION", "PATH"];
const SHIM_FILES: [&str; 4] = [".python-version", ".tool-versions", "mise.toml", ".mise.toml"];

static INTERPRETERS: Cache<Result<Interpreter>> = Cache::new("interpreter-1");

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Interpreter {
    /// The real one, where a shim was started.
    pub executable: PathBuf,
    pub markers: MarkerEnvironment,
    /// Its site folders in order, whether they exist yet or not.
    pub sites: Vec<PathBuf>,
    /// Whether the system's package manager has told pip to keep out.
    pub externally_managed: bool,
}

impl Interpreter {
    pub async fn of(python: &Python, project: &Path) -> Result<Self> {
        let manager = python.path.parent().filter(|folder| folder.ends_with("shims")).and_then(Path::parent);
        let shim = manager.map(|_| (project, SHIM_VARIABLES.map(env::var_os)));
        let question = format!("{:?}", (&python.path, VARIABLES.map(env::var_os), shim));
        let find = async {
            let mut watched = Watched::default();
            watched.add(&python.path);
            watched.add_all(python.path.ancestors().skip(1).take(2).map(|folder| folder.join("pyvenv.cfg")));
            watched.add_all(manager.iter().flat_map(|manager| version_files(manager, project)));
            let value = Self::probe(python, project).await;
            watched.add_all(value.iter().map(|interpreter| &interpreter.executable));
            let expires = value.is_err().then(|| SystemTime::now() + RETRY_AFTER);
            Answer { value, watched, expires }
        };
        INTERPRETERS.get(question, find).await
    }

    async fn probe(python: &Python, project: &Path) -> Result<Self> {
        let mut command = Command::new(&python.path);
        command.args(["-B", "-c", include_str!("probe.py")]);
        command.env_remove("PYTHONPATH").env("PYTHONSAFEPATH", "1");
        // Plugins run there, and a shim picks its version by the folder.
        if project.is_dir() {
            command.current_dir(project);
        }
        let output = run::ask(&mut command).await.map_err(|cause| python.does_not_run(&cause))?;
        let answer = output.stdout.lines().find_map(|line| serde_json::from_str(line).ok());
        answer.ok_or_else(|| python.does_not_run("it doesn't answer as Python would"))
    }

    pub fn version(&self) -> &Version {
        &self.markers.python_full_version().version
    }
}

fn version_files(manager: &Path, project: &Path) -> Vec<PathBuf> {
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let home = env::home_dir();
    let local = project.ancestors().chain(home.as_deref());
    let local = local.flat_map(|folder| SHIM_FILES.map(|name| folder.join(name)));
    let global = ["version", "versions", "installs/python"].map(|name| manager.join(name));
    local.chain(global).chain(home.iter().map(|home| home.join(".config/mise/config.toml"))).collect()
}
