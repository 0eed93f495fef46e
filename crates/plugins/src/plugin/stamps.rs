//! Tells when files have been saved.
//!
//! They are polled. Change events never arrive through a container's mount or a network share, and a plugin
//! has few enough files to look at.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use hermes_config::Manifest;

use super::Source;

/// Whatever else is in a plugin's folder is its data.
const CODE: [&str; 10] = ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl", "lua", "php"];
const NOT_ITS_CODE: [&str; 6] = ["__pycache__", "node_modules", "site-packages", "build", "target", "tests"];
/// How many entries of a plugin's folders are looked at, the least nested first.
const MAX_ENTRIES: usize = 5000;

#[derive(Default, PartialEq, Hash)]
pub(crate) struct Stamps(BTreeMap<PathBuf, [i64; 4]>);

impl Stamps {
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |file: PathBuf| {
            let found = fs::metadata(&file).ok().filter(|found| found.is_file())?;
            Some((file, [found.ctime(), found.ctime_nsec(), found.size() as i64, found.ino() as i64]))
        };
        Self(files.into_iter().filter_map(stamp).collect())
    }

    /// Its code, its manifest, its own environment, and the files in its folder that `command` names.
    pub fn of_plugin(source: &Source, command: &[String]) -> Self {
        let mut files = source.code().map(code_files).unwrap_or_default();
        let manifests = source.manifest_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.extend(manifests.map(|entry| entry.path()).filter(|file| Manifest::is_named(file)));
        if let Some(folder) = source.folder() {
            files.extend(command.iter().take(1).map(|program| folder.join(program)));
            files.push(folder.join(".venv/pyvenv.cfg"));
        }
        Self::of(files)
    }

    pub fn differ(&self, other: &Self, ignored: &HashSet<PathBuf>) -> bool {
        let is_ignored = |file: &Path| {
            let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
            ignored.contains(file) || real().is_some_and(|real| ignored.contains(&real))
        };
        self.0
            .keys()
            .chain(other.0.keys())
            .any(|file| self.0.get(file) != other.0.get(file) && !is_ignored(file))
    }

    /// The Python files that are new or changed since `earlier`.
    pub fn python_since(&self, earlier: &Self) -> Vec<PathBuf> {
        let changed = self.0.iter().filter(|(file, stamp)| earlier.0.get(*file) != Some(stamp));
        changed
            .map(|(file, _)| file.clone())
            .filter(|file| file.extension().is_some_and(|kind| kind == "py"))
            .collect()
    }
}

fn code_files(root: &Path) -> Vec<PathBuf> {
    let (mut folders, mut files, mut budget) =
        (std::collections::VecDeque::from([root.to_owned()]), vec![root.to_owned()], MAX_ENTRIES);
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(budget) {
            budget -= 1;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if name.starts_with(['.', '#']) || name.starts_with("test_") || NOT_ITS_CODE.contains(&&*name) {
                continue;
            }
            if path.extension().is_some_and(|kind| CODE.iter().any(|code| kind == *code)) {
                files.push(path);
            } else if entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && path.is_dir()))
            {
                folders.push_back(path);
            }
        }
    }
    files
}
