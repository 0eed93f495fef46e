//! One installed package, as its `.dist-info` or `.egg-info` describes it.

use std::path::{Path, PathBuf};

use pep508_rs::PackageName;
use serde_json::Value;
use url::Url;

use super::read;

pub(crate) struct Distribution {
    pub name: PackageName,
    /// The `.dist-info` or `.egg-info`.
    pub info: PathBuf,
    /// The project, where an `.egg-link` led here.
    developed_in: Option<PathBuf>,
}

/// Where a package was installed from, unless that was an index.
pub(crate) struct Origin {
    pub url: Url,
    pub editable: bool,
}

pub(crate) struct Metadata(String);

impl Distribution {
    pub fn at(folder: &Path, entry: &str, developed_in: Option<&Path>) -> Option<Self> {
        let stem = match entry {
            "EGG-INFO" => folder.file_name()?.to_str()?.strip_suffix(".egg")?,
            _ => entry.strip_suffix(".dist-info").or_else(|| entry.strip_suffix(".egg-info"))?,
        };
        // What pip sets aside while it upgrades starts with a tilde, and so has no valid name.
        let name = stem.split('-').next()?.parse().ok()?;
        Some(Self { name, info: folder.join(entry), developed_in: developed_in.map(Path::to_owned) })
    }

    pub fn metadata(&self) -> Metadata {
        // The oldest kind of `.egg-info` is itself the file.
        let files = [self.info.join("METADATA"), self.info.join("PKG-INFO"), self.info.clone()];
        Metadata(files.iter().map(|file| read(file)).find(|text| !text.is_empty()).unwrap_or_default())
    }

    pub fn origin(&self) -> Option<Origin> {
        if let Some(project) = &self.developed_in {
            return Some(Origin { url: Url::from_file_path(project).ok()?, editable: true });
        }
        let direct: Value = serde_json::from_str(&read(&self.info.join("direct_url.json"))).ok()?;
        let url = direct["url"].as_str()?.parse().ok()?;
        Some(Origin { url, editable: direct["dir_info"]["editable"] == true })
    }
}

impl Metadata {
    pub fn get(&self, field: &'static str) -> &str {
        self.all(field).next().unwrap_or_default()
    }

    pub fn all(&self, field: &'static str) -> impl Iterator<Item = &str> {
        let headers =
            self.0.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
        headers.filter(move |(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, value)| value.trim())
    }
}
