//! Tells a path from a git URL from a package.

use std::{
    env,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use url::Url;

use super::{failed_at, git::Repository};
use crate::{packages::Distribution, requirement::Requirement, run::hide_credentials};

const LONGEST: usize = 4096;
const ARCHIVES: [&str; 4] = [".whl", ".tar.gz", ".tgz", ".zip"];

pub(super) enum Source {
    /// Canonical.
    Folder(PathBuf),
    Git(Repository),
    Package(Package),
}

pub(super) enum Package {
    Named(Box<Requirement>),
    /// A wheel or a source distribution.
    Archive(Url),
}

impl Source {
    pub fn parse(typed: &str, current_folder: &Path) -> Result<Self> {
        let typed = typed.trim();
        let refuse = |reason: &str| {
            let message = format!("`{}` {reason}", excerpt(&hide_credentials(typed), 200));
            Error::new(ErrorKind::Input, message).remedy("name a plugin's folder, git URL, package or wheel")
        };
        if typed.is_empty() || typed.len() > LONGEST || typed.contains(char::is_control) {
            return Err(refuse("is no path, git URL or package"));
        }
        let is_archive = |path: &str| ARCHIVES.iter().any(|ending| path.ends_with(ending));
        let path = match (typed.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => current_folder.join(typed),
        };
        if path.is_dir() {
            return path.canonicalize().map(Self::Folder).map_err(failed_at(&path));
        }
        if path.is_file() && is_archive(typed) {
            let path = path.canonicalize().map_err(failed_at(&path))?;
            let url = Url::from_file_path(path).map_err(|()| refuse("has no URL"))?;
            return Ok(Self::Package(Package::Archive(url)));
        }
        let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "https" | "http" | "file"));
        if let Some(url) = url.filter(|url| is_archive(url.path())) {
            return Ok(Self::Package(Package::Archive(url)));
        }
        if let Some(repository) = Repository::parse(typed) {
            return repository.map(Self::Git).map_err(refuse);
        }
        let is_path = !typed.contains(['@', ';'])
            && (typed.contains('/') || typed.starts_with(['.', '~']) || is_archive(typed));
        match Requirement::parse(typed) {
            _ if is_path && path.exists() => Err(refuse("is neither a folder nor a package's archive")),
            _ if is_path => Err(Error { kind: ErrorKind::NotFound, ..refuse("doesn't exist") }),
            Ok(named) if named.is_host() || named.is_python() => Err(refuse("runs plugins, and isn't one")),
            Ok(named) => Ok(Self::Package(Package::Named(Box::new(named)))),
            Err(_) => Err(refuse("is no path, git URL or package")),
        }
    }
}

impl Package {
    /// Whether `installed` is the one that was asked for, and not one of its dependencies.
    pub fn is(&self, installed: &Distribution) -> bool {
        // Installers differ in which characters of a URL they escape.
        let file = |url: &Url| Url::parse("file:///").ok()?.join(url.path()).ok()?.to_file_path().ok();
        match self {
            Self::Named(requirement) => installed.name.as_ref() == requirement.name(),
            Self::Archive(url) => installed.origin().is_some_and(|origin| file(&origin.url) == file(url)),
        }
    }
}
