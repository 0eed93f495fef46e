//! Programs on `PATH`, and commands for the user to run.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};
use rustix::fs::{Access, access};

/// Each package manager, and how it is told to install.
const MANAGERS: [(&str, &str); 7] = [
    ("apt-get", "install"),
    ("dnf", "install"),
    ("yum", "install"),
    ("pacman", "-S"),
    ("zypper", "install"),
    ("apk", "add"),
    ("brew", "install"),
];

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// Every program of this name, in the order of `PATH`.
pub(crate) fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let paths = folders.into_iter().filter_map(move |folder| std::path::absolute(folder.join(&name)).ok());
    paths.filter(|path| is_program(path))
}

/// Fails if any of these programs is missing from `PATH`, with the command that installs them on this system.
pub fn check_programs(names: &[String]) -> Result<()> {
    let is_missing = |name: &&str| on_path(name).next().is_none();
    let missing: Vec<_> = names.iter().map(String::as_str).filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let remedy = match MANAGERS.iter().find(|(manager, _)| !is_missing(manager)) {
        Some(&(manager, verb)) => {
            let sudo = (manager != "brew" && !rustix::process::geteuid().is_root()).then_some("sudo");
            let mut packages: Vec<_> = missing.iter().map(|program| package(program, manager)).collect();
            packages.sort_unstable();
            packages.dedup();
            shell(sudo.into_iter().chain([manager, verb]).chain(packages))
        }
        None => format!("install {} with this system's package manager", missing.join(", ")),
    };
    let verb = if missing.len() == 1 { "is" } else { "are" };
    Err(Error::new(ErrorKind::Config, format!("{} {verb} not on PATH", missing.join(", "))).remedy(remedy))
}

/// Most programs come in a package of their own name.
fn package<'a>(program: &'a str, manager: &str) -> &'a str {
    match (program.rsplit('/').next().unwrap_or(program), manager) {
        ("ffprobe" | "ffplay", _) => "ffmpeg",
        ("aplay" | "arecord", _) => "alsa-utils",
        ("node", "brew") => "node",
        ("node", _) => "nodejs",
        ("rg", _) => "ripgrep",
        ("tesseract", "apt-get") => "tesseract-ocr",
        ("redis-server", "apt-get") => "redis-server",
        ("redis-server", _) => "redis",
        (name, _) => name,
    }
}

/// A command as the user would type it.
pub(crate) fn shell(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
}
