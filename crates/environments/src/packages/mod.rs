//! What is installed in an environment, read from its files.

mod distribution;
mod entry_points;
mod redirects;
mod search_path;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use hermes_api::Result;

pub(crate) use self::distribution::Distribution;
pub use self::entry_points::EntryPoint;
pub(crate) use self::entry_points::{GROUPS, entry_points};
use self::search_path::SearchPath;
use crate::{Python, cache::Watched};

/// Only a package's description makes its metadata longer, and that comes last.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Packages {
    /// `sys.path`, less the standard library.
    folders: Vec<PathBuf>,
    /// The modules that editable installs' import hooks find elsewhere, and where.
    redirects: Vec<(String, PathBuf)>,
    /// For each name, the one that Python finds first.
    distributions: Vec<Distribution>,
    watched: Watched,
}

impl Packages {
    pub async fn of(python: &Python, project: &Path) -> Result<Self> {
        Ok(Self::scan(&SearchPath::of(python, project).await?))
    }

    /// Those of this virtual environment alone, whatever `PYTHONPATH` says.
    pub fn inside(python: &Python) -> Self {
        let sites = search_path::virtual_sites(python).unwrap_or_default();
        Self::scan(&SearchPath { first: Vec::new(), sites })
    }

    /// `name` is in lower case, with hyphens.
    pub fn get(&self, name: &str) -> Option<&Distribution> {
        self.distributions.iter().find(|distribution| distribution.name.as_ref() == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Distribution> {
        self.distributions.iter()
    }

    fn scan(path: &SearchPath) -> Self {
        let mut packages = Self::default();
        path.first.iter().for_each(|folder| packages.add_folder(folder, None));
        path.sites.iter().for_each(|site| packages.add_site(site));
        packages
    }

    /// Does as Python's `site` module does, but runs nothing.
    fn add_site(&mut self, site: &Path) {
        self.watched.add(site);
        let names = list(site);
        self.add_distributions(site, &names, None);
        // `setup.py develop` leaves a link: the folder with the code, then the way from there to the project.
        for name in names.iter().filter(|name| name.ends_with(".egg-link")) {
            let link = read(&site.join(name));
            let mut lines = link.lines().map(str::trim);
            let Some(folder) = lines.next().map(|line| site.join(line)) else { continue };
            self.add_folder(&folder, Some(&folder.join(lines.next().unwrap_or_default())));
        }
        for name in names.iter().filter(|name| name.ends_with(".pth")) {
            self.watched.add(&site.join(name));
            for line in read(&site.join(name)).lines().map(str::trim_end) {
                match line.strip_prefix("import ").or_else(|| line.strip_prefix("import\t")) {
                    Some(code) => self.redirects.extend(redirects::of_import(site, code)),
                    None if line.is_empty() || line.starts_with('#') => {}
                    None => self.add_folder(&site.join(line), None),
                }
            }
        }
    }

    /// A folder of source, where a build rewrites `.egg-info` in place, unseen by the folder's stamp.
    fn add_folder(&mut self, folder: &Path, developed_in: Option<&Path>) {
        self.watched.add(folder);
        let names = list(folder);
        let eggs = names.iter().filter(|name| name.ends_with(".egg-info"));
        self.watched.add_all(eggs.map(|name| folder.join(name).join("entry_points.txt")));
        self.add_distributions(folder, &names, developed_in);
    }

    fn add_distributions(&mut self, folder: &Path, names: &[String], developed_in: Option<&Path>) {
        self.folders.push(folder.to_owned());
        for distribution in names.iter().filter_map(|name| Distribution::at(folder, name, developed_in)) {
            if self.get(distribution.name.as_ref()).is_none() {
                self.distributions.push(distribution);
            }
        }
    }
}

/// The names in a folder, in order, less hidden ones. Python too passes over a folder that it can't read.
fn list(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort_unstable();
    names
}

/// A file's text, or none: one package's damage must not hide the others.
fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)).ok();
    }
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}
