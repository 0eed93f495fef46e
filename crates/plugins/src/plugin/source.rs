//! Where plugins come from: folders, the entry points of installed packages, and the config.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Manifest, Project};
use hermes_environments::{EntryPoint, Python, own_python};

use super::{Bundled, Demand, configured::asked_for, configured_python};

const MAX_PLUGINS: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Source {
    Folder(PathBuf),
    Package {
        point: Box<EntryPoint>,
        /// The Python that has it installed.
        python: Python,
        /// The folder in `plugins/` that holds that Python, if one does.
        home: Option<PathBuf>,
    },
    Bundled(&'static Bundled),
    /// An entry of `mcp_servers`, by its name.
    Mcp(String),
    /// Another plugin's code, under a name and with settings of its own.
    Instance {
        name: String,
        of: Box<Source>,
    },
    /// What an instance is of, if no plugin has that name.
    Missing {
        name: String,
        remedy: String,
    },
}

/// What was found, and what kept more from being found.
pub(crate) async fn discover(
    project: &Project,
    also: Option<&Path>,
    demand: &Demand,
) -> (Vec<Source>, Vec<String>) {
    let (mut folders, mut notices) = (Vec::from_iter(also.map(Path::to_owned)), Vec::new());
    for parent in &project.plugin_folders {
        match fs::read_dir(parent) {
            Ok(entries) => {
                let mut found: Vec<_> =
                    entries.flatten().map(|entry| entry.path()).filter(|path| may_be_plugin(path)).collect();
                found.sort();
                folders.extend(found);
            }
            Err(_) if !parent.is_dir() => {}
            Err(error) => notices.push(format!("{} can't be read: {error}", parent.display())),
        }
    }
    // An entry point gives the same code a better way in than a bare folder does, but a manifest says most.
    let own = folders.iter().filter(|folder| !has_manifest(folder));
    let own = own.filter_map(|folder| Some((own_python(folder)?, Some(folder.clone()))));
    let configured = configured_python(project, project.main());
    let shared = Python::find(configured.as_deref(), &project.folder, project.lookup.python.as_deref());
    let mut packages = Vec::new();
    for (python, home) in own.chain(shared.ok().map(|python| (python, None))).collect::<Vec<_>>() {
        match python.entry_points(&project.folder).await {
            Ok(points) => packages.extend(points.into_iter().map(|point| Source::Package {
                point: Box::new(point),
                python: python.clone(),
                home: home.clone(),
            })),
            Err(error) => notices.push(format!("installed plugins can't be looked for: {error}")),
        }
    }
    folders.retain(|folder| has_manifest(folder) || !packages.iter().any(|package| package.lies_in(folder)));
    packages.retain(|package| !folders.iter().any(|folder| package.lies_in(folder)));

    let (mut sources, mut seen) = (Vec::new(), Vec::new());
    for source in folders.into_iter().map(Source::Folder).chain(packages) {
        if sources.len() > MAX_PLUGINS {
            break;
        }
        let identity = source.identity();
        if !seen.contains(&identity) {
            seen.push(identity);
            sources.push(source);
        }
    }
    sources.extend(asked_for(project, &sources, demand));
    if let Some(place) = sources.get(MAX_PLUGINS).map(Source::place) {
        notices.push(format!(
            "there are more than {MAX_PLUGINS} plugins; {place} and all after it are left out"
        ));
        sources.truncate(MAX_PLUGINS);
    }
    (sources, notices)
}

/// A lone Python file counts, so that its author hears why it doesn't load.
fn may_be_plugin(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(['.', '_']) && !name.ends_with(".egg-info") && (path.is_dir() || name.ends_with(".py"))
}

fn has_manifest(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| Manifest::is_named(&entry.path()))
}

impl Source {
    /// Where it is, for people to read.
    pub fn place(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            Self::Package { point, .. } => {
                format!("the entry point `{}` of the package {}", point.name, point.distribution)
            }
            Self::Bundled(Bundled { name, .. }) => format!("the bundled plugin {name}"),
            Self::Instance { name, of } => format!("`plugins.{name}`, which uses {}", of.place()),
            Self::Missing { name, .. } => format!("`{name}`"),
            Self::Mcp(name) => format!("`mcp_servers.{name}`"),
        }
    }

    pub fn provisional_name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Package { point, .. } => point.name.clone(),
            Self::Bundled(bundled) => bundled.name.into(),
            Self::Mcp(name) => name.to_owned(),
            Self::Instance { name, .. } | Self::Missing { name, .. } => name.clone(),
        }
    }

    /// Where its code comes from.
    pub fn original(&self) -> &Self {
        if let Self::Instance { of, .. } = self { of } else { self }
    }

    pub fn bundled(&self) -> Option<&'static Bundled> {
        if let Self::Bundled(bundled) = self.original() { Some(bundled) } else { None }
    }

    /// Whether it is there because the config or a request asks for it, and not because it was found.
    pub fn is_asked_for(&self) -> bool {
        !matches!(self, Self::Folder(_) | Self::Package { .. })
    }

    /// Its name, as far as that can be told without running it.
    pub fn name(&self) -> String {
        self.manifest().ok().flatten().map_or_else(|| self.provisional_name(), |manifest| manifest.name)
    }

    pub fn is_there(&self) -> bool {
        self.code().is_none_or(Path::exists)
    }

    /// Its folder in `plugins/`. An instance has none of its own.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            Self::Package { home, .. } => home.as_deref(),
            _ => None,
        }
    }

    /// The file or folder in which its code is edited.
    pub fn code(&self) -> Option<&Path> {
        match self.original() {
            Self::Folder(folder) => Some(folder),
            Self::Package { point, .. } => point.code.as_deref().filter(|_| point.editable),
            _ => None,
        }
    }

    /// The folder that holds its manifest, if one does.
    pub fn manifest_folder(&self) -> Option<&Path> {
        let candidates = match self.original() {
            Self::Folder(folder) => [Some(folder), None],
            // Their program names such a plugin by its entry point, and reads no manifest for it.
            Self::Package { point, .. } if !point.is_nous() => {
                [point.code.as_ref(), point.source.as_ref().filter(|_| point.editable)]
            }
            _ => [None, None],
        };
        candidates.into_iter().flatten().map(PathBuf::as_path).find(|folder| has_manifest(folder))
    }

    /// Fails if this is no plugin.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let refuse = |cause: &str, remedy: String| {
            Err(Error::new(ErrorKind::Config, format!("{} {cause}", self.place())).remedy(remedy))
        };
        match (self.manifest_folder(), self) {
            (_, Self::Instance { name, of }) => Ok(of.manifest()?.map(|manifest| manifest.renamed(name))),
            (_, Self::Bundled(bundled)) => Manifest::parse(bundled.manifest, &self.place()).map(Some),
            (_, Self::Mcp(_)) => super::mcp::manifest(self).map(Some),
            (_, Self::Missing { remedy, .. }) => {
                refuse("is in `use`, but no plugin has that name", remedy.clone())
            }
            (Some(folder), _) => Manifest::find(folder),
            (None, Self::Folder(file)) if file.is_file() => refuse(
                "is a file, and a plugin is a folder",
                "move it into a folder of its own, as `__init__.py`".into(),
            ),
            (None, Self::Folder(folder)) if !folder.join("__init__.py").is_file() => {
                let remedy =
                    match ["pyproject.toml", "setup.py"].iter().any(|file| folder.join(file).exists()) {
                        true => format!("it is a package: run `hermes plugins install {}`", folder.display()),
                        false => "add one, or see what `hermes plugins new NAME` writes".into(),
                    };
                refuse("has neither a manifest (plugin.yaml or plugin.json) nor an __init__.py", remedy)
            }
            (None, _) => Ok(None),
        }
    }

    /// Whether it was written for Nous Research's program, which shares our folder and entry-point group.
    pub fn is_nous(&self) -> bool {
        match self.original() {
            Self::Package { point, .. } => point.is_nous(),
            Self::Folder(folder) => Manifest::is_nous_folder(folder),
            _ => false,
        }
    }

    fn lies_in(&self, folder: &Path) -> bool {
        let (Self::Package { point, home, .. }, Ok(real)) = (self, folder.canonicalize()) else {
            return false;
        };
        home.as_deref() == Some(folder)
            || point.code.iter().chain(&point.source).any(|path| path.starts_with(&real))
    }

    /// The same for two ways to the same code.
    fn identity(&self) -> (Option<PathBuf>, String) {
        match self {
            Self::Folder(folder) => (folder.canonicalize().ok(), String::new()),
            Self::Package { point, .. } => (point.code.clone(), point.entry.clone()),
            _ => (None, self.place()),
        }
    }
}
