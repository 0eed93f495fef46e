//! What goes into a plugin's environment.

use std::{fs, path::Path};

use hermes_api::{Error, ErrorKind, Result};
use serde::{Deserialize, de::IgnoredAny};

use super::{Manifest, failed_at, source::Package};
use crate::{packages::GROUPS, requirement::Requirement};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Plan {
    pub name: Option<String>,
    /// Those about the interpreter too.
    pub requirements: Vec<Requirement>,
    pub archive: Option<url::Url>,
    /// The installers read it themselves, with its options, encodings and includes.
    pub has_requirements_file: bool,
    /// Whether the folder itself is installed.
    pub is_editable: bool,
    /// Whether the build may take its version from git.
    pub needs_history: bool,
    /// Whether only an entry point can make this a plugin.
    pub needs_entry_point: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PyProject {
    project: Project,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Project {
    name: Option<String>,
    requires_python: Option<String>,
    dependencies: Vec<String>,
    dynamic: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    poetry: Poetry,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Poetry {
    name: Option<String>,
    dependencies: Option<IgnoredAny>,
}

impl Plan {
    pub fn for_package(package: &Package) -> Self {
        match package {
            Package::Named(named) => {
                Self { requirements: vec![Requirement::clone(named)], ..Self::default() }
            }
            Package::Archive(url) => Self { archive: Some(url.clone()), ..Self::default() },
        }
    }

    /// `None` if the folder is no plugin.
    pub fn for_folder(folder: &Path, manifest: Option<Manifest>) -> Result<Option<Self>> {
        let toml = read(folder, "pyproject.toml")?;
        let PyProject { project, tool: Tools { poetry } } = toml::from_str(&toml).map_err(|error| {
            let before = error.span().and_then(|span| toml.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            Error::new(ErrorKind::Config, format!("pyproject.toml:{line}: {}", error.message()))
                .remedy("correct the plugin's pyproject.toml")
        })?;
        let (script, settings) = (read(folder, "setup.py")?, read(folder, "setup.cfg")?);
        // A plugin may have a `setup.py` that is about setting up something else.
        let has_script = script.contains("setuptools") || script.contains("distutils");
        // Each build tool has its own way to declare an entry point, but all of them spell out the group.
        let declares =
            names_a_group(&toml) || names_a_group(&settings) || (has_script && names_a_group(&script));
        let is_folder_plugin = manifest.is_some() || folder.join("__init__.py").is_file();
        if !is_folder_plugin && !declares && !has_script {
            return Ok(None);
        }
        let is_dynamic = |field: &str| project.dynamic.iter().any(|dynamic| dynamic == field);
        let has_requirements_file = folder.join("requirements.txt").is_file();
        let only_a_build_knows = has_script
            || is_dynamic("dependencies")
            || poetry.dependencies.is_some()
            || settings.contains("install_requires");
        let is_editable = declares || !is_folder_plugin || (only_a_build_knows && !has_requirements_file);
        let needs_history = is_editable && (is_dynamic("version") || script.contains("scm_version"));

        let (name, mut requires) =
            manifest.map_or((None, Vec::new()), |(name, requires)| (Some(name), requires));
        requires.extend(project.requires_python.map(|versions| format!("python {versions}")));
        if !is_editable {
            requires.extend(project.dependencies);
        }
        // Spelt as for a package, so that one updates the other.
        let package = project.name.or(poetry.name).filter(|_| !is_folder_plugin);
        let package =
            package.map(|name| name.parse::<pep508_rs::PackageName>().map_or(name, |name| name.to_string()));
        Ok(Some(Self {
            name: name.or(package),
            requirements: Requirement::parse_all(&requires)?,
            archive: None,
            has_requirements_file,
            is_editable,
            needs_history,
            needs_entry_point: !is_folder_plugin,
        }))
    }
}

fn names_a_group(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        words.any(|word| GROUPS.contains(&word))
    })
}

/// Empty if there is no such file.
fn read(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    match path.metadata().ok().filter(fs::Metadata::is_file) {
        None => Ok(String::new()),
        Some(found) if found.len() > MOST_BYTES => {
            Err(Error::new(ErrorKind::Input, format!("{name} is larger than 1 MiB"))
                .remedy("move what isn't about packaging to another file"))
        }
        Some(_) => Ok(String::from_utf8_lossy(&fs::read(&path).map_err(failed_at(&path))?).into_owned()),
    }
}
