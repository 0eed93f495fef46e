//! Programs on `PATH`, and commands for the user to run.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_platform::{machine, program_at};

use crate::system;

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

/// Every program of this name, in the order of `PATH`.
pub(crate) fn on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let paths = folders.into_iter().filter_map(move |folder| std::path::absolute(folder.join(&name)).ok());
    paths.filter_map(|path| program_at(&path))
}

/// Fails unless each of these is a program on `PATH`, an installed package or a shared library, with the command
/// that installs the rest on this system. A version after a name, as in `ffmpeg>=4.0`, is ignored.
pub async fn check_programs(names: &[String]) -> Result<()> {
    let mut missing = Vec::new();
    for name in names {
        let name = without_version(name);
        if !is_on_path(name) && !system::is_installed(name).await? {
            missing.push(name);
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(lack_of(&missing, "not on PATH or installed")) }
}

/// For a program that we are about to run ourselves.
pub(crate) fn require_program(name: &str) -> Result<()> {
    if is_on_path(name) { Ok(()) } else { Err(lack_of(&[name], "not on PATH")) }
}

fn is_on_path(name: &str) -> bool {
    on_path(name).next().is_some()
}

fn without_version(dependency: &str) -> &str {
    let is_operator = |letter| " (<>=!~^".contains(letter);
    let version = dependency.match_indices(is_operator).map(|(start, _)| start).find(|&start| {
        let rest = dependency[start..].trim_start_matches(is_operator);
        rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.contains('/')
    });
    &dependency[..version.unwrap_or(dependency.len())]
}

fn lack_of(missing: &[&str], state: &str) -> Error {
    let remedy = match MANAGERS.iter().find(|(manager, _)| is_on_path(manager)) {
        Some(&(manager, verb)) => {
            let sudo = (manager != "brew" && machine::needs_sudo()).then_some("sudo");
            let mut packages: Vec<_> = missing.iter().map(|program| package(program, manager)).collect();
            packages.sort_unstable();
            packages.dedup();
            shell(sudo.into_iter().chain([manager, verb]).chain(packages))
        }
        None => format!("install {} with this system's package manager", missing.join(", ")),
    };
    let verb = if missing.len() == 1 { "is" } else { "are" };
    Error::new(ErrorKind::Config, format!("{} {verb} {state}", missing.join(", "))).remedy(remedy)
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
