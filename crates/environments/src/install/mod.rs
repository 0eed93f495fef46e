//! Gives a plugin an environment of its own.
//!
//! Everything is built under a hidden name and put in place by one rename, so a failure at any point
//! leaves what was there before.

mod copy;
mod git;
mod installer;
mod plan;
mod receipt;
mod source;
mod staging;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result, text::excerpt};

pub(crate) use self::receipt::has_built_environment;
pub use self::receipt::was_installed;
use self::{
    git::Repository,
    plan::Plan,
    receipt::Receipt,
    source::{Package, Source},
    staging::Staging,
};
use crate::{
    Python,
    choice::base_for,
    packages::{GROUPS, Packages},
    programs::shell,
    python::OWN_ENVIRONMENT,
    run::hide_credentials,
};

const LONGEST_NAME: usize = 100;

/// A plugin's name and its `requires`.
pub type Manifest = (String, Vec<String>);

pub struct Install<'a> {
    /// A path, a git URL or a package, as typed.
    pub source: &'a str,
    pub current_folder: &'a Path,
    /// The project's `plugins` folder.
    pub plugins: &'a Path,
    pub project: &'a Path,
    /// `agent.python`.
    pub configured: Option<&'a Path>,
    /// Reads a folder's manifest, if it has one.
    pub manifest: &'a (dyn Fn(&Path) -> Result<Option<Manifest>> + Sync),
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// Installs or updates a plugin, and returns its folder.
pub async fn install(install: &Install<'_>) -> Result<PathBuf> {
    let source = Source::parse(install.source, install.current_folder)?;
    let plugins = &std::path::absolute(install.plugins).map_err(failed_at(install.plugins))?;
    let install = Install { plugins, ..*install };
    let _turn = staging::take_turn(plugins, install.progress).await?;
    match source {
        Source::Folder(folder) => match install.entry_for(&folder) {
            Some(entry) => install.in_place(&folder).await.map(|()| entry),
            None => install.folder(&folder).await,
        },
        Source::Git(repository) => install.repository(&repository).await,
        Source::Package(package) => install.package(&package).await,
    }
}

impl Install<'_> {
    /// The entry in `plugins` that is this folder, or links to it.
    fn entry_for(&self, folder: &Path) -> Option<PathBuf> {
        let entries = self.plugins.read_dir().ok()?.flatten();
        let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        visible.map(|entry| entry.path()).find(|entry| entry.canonicalize().is_ok_and(|real| real == folder))
    }

    async fn in_place(&self, folder: &Path) -> Result<()> {
        let plan = self.plan(folder)?;
        let staging = Staging::inside(folder)?;
        self.build(&plan, folder, staging.path()).await?;
        Receipt::of(folder).unwrap_or_default().write(staging.path())?;
        staging.relocate(staging.path(), OWN_ENVIRONMENT)?;
        let environment = folder.join(OWN_ENVIRONMENT);
        if environment.symlink_metadata().is_ok() && !has_built_environment(folder) {
            let aside = staging::unused_name(folder, ".venv-before");
            fs::rename(&environment, folder.join(&aside)).map_err(failed_at(&environment))?;
            (self.progress)(&format!("kept the environment that was there as {aside}"));
        }
        staging.replace(&environment)
    }

    async fn folder(&self, folder: &Path) -> Result<PathBuf> {
        let plan = self.plan(folder)?;
        let name = plan.name.clone().or_else(|| Some(folder.file_name()?.to_string_lossy().into_owned()));
        let name = self.claim(&name.unwrap_or_default())?;
        let staging = Staging::inside(self.plugins)?;
        (self.progress)(&format!("copying {}", folder.display()));
        copy::code(folder, staging.path(), self.plugins, plan.needs_history)?;
        self.build_and_publish(&plan, staging, &name).await
    }

    async fn repository(&self, repository: &Repository) -> Result<PathBuf> {
        let staging = Staging::inside(self.plugins)?;
        (self.progress)(&format!("cloning {}", self.shown()));
        repository.clone_into(staging.path()).await?;
        let plan = self.plan(staging.path())?;
        let name = self.claim(plan.name.as_deref().unwrap_or(repository.name()))?;
        self.build_and_publish(&plan, staging, &name).await
    }

    async fn package(&self, package: &Package) -> Result<PathBuf> {
        if let Package::Named(requirement) = package {
            self.claim(requirement.name())?;
        }
        let staging = Staging::inside(self.plugins)?;
        let plan = Plan::for_package(package);
        let python = self.build(&plan, self.current_folder, &staging.path().join(OWN_ENVIRONMENT)).await?;
        let packages = Packages::inside(&python);
        let found = packages.iter().find(|one| package.is(one) && !packages.entry_points(one).is_empty());
        let found = found.ok_or_else(|| self.is_no_plugin("it declares no plugin entry point"))?;
        self.publish(staging, &self.claim(found.name.as_ref())?)
    }

    fn plan(&self, folder: &Path) -> Result<Plan> {
        let plan = Plan::for_folder(folder, (self.manifest)(folder)?)?;
        plan.ok_or_else(|| self.is_no_plugin("it has no manifest, `__init__.py` or plugin entry point"))
    }

    /// Makes `environment` and fills it. Relative paths among the requirements start from `folder`.
    async fn build(&self, plan: &Plan, folder: &Path, environment: &Path) -> Result<Python> {
        let base = base_for(&plan.requirements, self.configured, self.project).await?;
        let python = installer::build(&base, plan, folder, environment, self.progress).await?;
        if plan.needs_entry_point {
            let packages = Packages::inside(&python);
            if packages.iter().all(|one| packages.entry_points(one).is_empty()) {
                return Err(self.is_no_plugin("once built, it declares no plugin entry point"));
            }
        }
        Ok(python)
    }

    async fn build_and_publish(&self, plan: &Plan, staging: Staging, name: &str) -> Result<PathBuf> {
        self.build(plan, staging.path(), &staging.path().join(OWN_ENVIRONMENT)).await?;
        // A build may read its version from the history. After that it is only a copy of the URL's password.
        remove(&staging.path().join(".git"))?;
        self.publish(staging, name)
    }

    fn publish(&self, staging: Staging, name: &str) -> Result<PathBuf> {
        // Building takes long enough for someone to have made the folder meanwhile.
        let folder = self.plugins.join(self.claim(name)?);
        let environment = staging.path().join(OWN_ENVIRONMENT);
        staging.relocate(&environment, name)?;
        let receipt = Receipt::listing(staging.path())?;
        receipt.write(&environment)?;
        if let Some(old) = Receipt::of(&folder) {
            old.carry_over(&folder, &receipt, staging.path(), self.progress)?;
        }
        staging.replace(&folder).map(|()| folder)
    }

    /// The folder's name for a plugin, if that is a plain name and no hand-written folder has it.
    fn claim(&self, name: &str) -> Result<String> {
        let name = name.split_whitespace().collect::<Vec<_>>().join("-");
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.len() > LONGEST_NAME {
            let remedy = format!(
                "give the plugin a name of at most {LONGEST_NAME} letters, digits, `-`, `_` and `.` \
                 that starts with a letter or digit"
            );
            let message = format!("`{}` can't name a plugin's folder", excerpt(&name, LONGEST_NAME));
            return Err(Error::new(ErrorKind::Input, message).remedy(remedy));
        }
        let folder = self.plugins.join(&name);
        if folder.symlink_metadata().is_ok() && !was_installed(&folder) {
            let message = format!("{} is there already, and wasn't installed by Hermes", folder.display());
            let own = format!("hermes plugins install {}", shell([&folder]));
            let remedy = format!("move it away first, or give that folder an environment with `{own}`");
            return Err(Error::new(ErrorKind::Conflict, message).remedy(remedy));
        }
        Ok(name)
    }

    fn is_no_plugin(&self, reason: &str) -> Error {
        Error::new(ErrorKind::Input, format!("{} is no plugin: {reason}", self.shown())).remedy(format!(
            "check the source; a plugin's folder has a plugin.yaml, and its package an entry point in `{}`",
            GROUPS[0]
        ))
    }

    fn shown(&self) -> String {
        hide_credentials(self.source.trim())
    }
}

fn failed_at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |error| {
        Error::new(ErrorKind::Storage, format!("{}: {}", path.display(), error.into()))
            .remedy("check its permissions and the free disk space, and install again")
    }
}

/// Removes whatever is at `path`, and follows no link.
fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.map_err(failed_at(path))
}
