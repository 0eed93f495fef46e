//! Fetching a plugin from a git repository.

use std::{fs, path::Path};

use hermes_api::{Error, ErrorKind, Result};
use tokio::process::Command;

use super::{failed_at, remove, staging::Staging};
use crate::{programs::require_program, python::OWN_ENVIRONMENT, run};

/// Git's other transports run a program that the URL names.
const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Debug, PartialEq)]
pub(super) struct Repository {
    url: String,
    /// A branch, tag or commit.
    reference: Option<String>,
    subdirectory: Option<String>,
}

impl Repository {
    /// `None` if this is no git URL; an error, as the end of a sentence, if it is one that can't be used.
    pub fn parse(typed: &str) -> Option<Result<Self, &'static str>> {
        let typed = typed.strip_prefix("git+").unwrap_or(typed);
        let (url, fragment) = typed.split_once('#').unwrap_or((typed, ""));
        let (head, tail) = url.split_once(':').filter(|(head, _)| !head.contains([' ', '/', ';']))?;
        let path_at = match tail.strip_prefix("//") {
            Some(rest) if SCHEMES.contains(&head) => {
                url.len() - rest.len() + rest.find('/').unwrap_or(rest.len())
            }
            // `name@https://…` is a package.
            Some(_) if head.contains('@') => return None,
            Some(_) => return Some(Err("is not an https, ssh, git or file URL")),
            // `user@host:path`, as scp has it.
            None if head.contains('@') && !head.starts_with('-') => head.len(),
            None => return None,
        };
        let (url, mut reference) = match url[path_at..].rfind('@') {
            Some(at) => (&url[..path_at + at], Some(&url[path_at + at + 1..])),
            None => (url, None),
        };
        let mut subdirectory = None;
        for part in fragment.split('&').filter(|part| !part.is_empty()) {
            match part.split_once('=') {
                Some(("subdirectory", folder)) => subdirectory = Some(folder.to_owned()),
                Some(("egg", _)) => {}
                _ => reference = Some(part),
            }
        }
        if reference.is_some_and(|reference| reference.is_empty() || reference.starts_with('-')) {
            return Some(Err("has no branch, tag or commit after its `@` or `#`"));
        }
        Some(Ok(Self { url: url.to_owned(), reference: reference.map(String::from), subdirectory }))
    }

    pub fn name(&self) -> &str {
        let path = self.subdirectory.as_ref().unwrap_or(&self.url).trim_end_matches('/');
        path.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default()
    }

    /// `folder` exists and is empty.
    pub async fn clone_into(&self, folder: &Path) -> Result<()> {
        require_program("git")?;
        // With the whole history, since any commit may be asked for and a build may look for tags.
        git(folder, &["clone", "--quiet", "--", &self.url, "."]).await?;
        if let Some(reference) = &self.reference {
            git(folder, &["checkout", "--quiet", reference, "--"]).await?;
        }
        if folder.join(".gitmodules").exists() {
            git(folder, &["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
        }
        if let Some(subdirectory) = &self.subdirectory {
            narrow(folder, subdirectory)?;
        }
        remove(&folder.join(OWN_ENVIRONMENT))
    }
}

/// Makes `subdirectory` all that `folder` holds.
fn narrow(folder: &Path, subdirectory: &str) -> Result<()> {
    let whole = folder.canonicalize().map_err(failed_at(folder))?;
    let part = whole.join(subdirectory).canonicalize().ok();
    let part = part.filter(|part| part.is_dir() && part.starts_with(&whole)).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("the repository has no folder `{subdirectory}`"))
            .remedy("correct what follows `subdirectory=`")
    })?;
    let aside = Staging::beside(folder)?;
    fs::rename(&part, aside.path()).map_err(failed_at(&part))?;
    aside.replace(folder)
}

async fn git(folder: &Path, arguments: &[&str]) -> Result<()> {
    run::work(Command::new("git").current_dir(folder).args(arguments)).await.map(drop).map_err(|cause| {
        let verb = arguments.first().unwrap_or(&"");
        Error::new(ErrorKind::Failed, format!("`git {verb}` failed: {cause}"))
            .remedy("check the URL, the branch, tag or commit, and that you may read the repository")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_reference_from_a_user() {
        for (typed, url, reference) in [
            ("https://host/ada/todo", "https://host/ada/todo", None),
            ("git+https://ada:p@host/todo.git@fix/it#egg=x", "https://ada:p@host/todo.git", Some("fix/it")),
            ("ssh://git@host:22/todo.git#v1", "ssh://git@host:22/todo.git", Some("v1")),
            ("git@host:todo.git", "git@host:todo.git", None),
            ("git@host:ada/todo.git@v1", "git@host:ada/todo.git", Some("v1")),
            ("file:///code/todo/", "file:///code/todo/", None),
        ] {
            let repository = Repository::parse(typed).unwrap().unwrap();
            assert_eq!((&*repository.url, repository.reference.as_deref()), (url, reference));
            assert_eq!(repository.name(), "todo");
        }
    }

    #[test]
    fn leaves_packages_alone() {
        for typed in ["todo>=1", "todo @ git+https://host/todo", "todo@https://host/todo.whl"] {
            assert_eq!(Repository::parse(typed), None);
        }
    }
}
