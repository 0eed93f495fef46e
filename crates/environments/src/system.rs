//! What the system has installed besides programs: packages and shared libraries.

use std::path::{Path, PathBuf};

use hermes_api::{Error, ErrorKind, Result};
use hermes_platform::{Family, files::is_program};
use tokio::{process::Command, time::timeout};

use crate::{
    programs::on_path,
    run::{ANSWER_WITHIN, captured},
};

/// Each package manager's question about one package, and how the answer starts if that is installed.
const QUERIES: [(&str, &[&str], &str); 5] = [
    // It also succeeds for a package that was removed.
    ("dpkg-query", &["--show", "--showformat=${db:Status-Status}\\n"], "installed"),
    ("rpm", &["--query", "--whatprovides"], ""),
    ("pacman", &["-Q"], ""),
    ("apk", &["info", "-e"], ""),
    ("brew", &["list", "--versions"], ""),
];

pub(crate) async fn is_installed(name: &str) -> Result<bool> {
    // Anything else could be read as an option or a pattern.
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-._:@".contains(letter));
    Ok(is_name && (is_library(name).await? || is_package(name).await?))
}

async fn is_package(name: &str) -> Result<bool> {
    for (manager, options, sign) in QUERIES {
        let Some(manager) = on_path(manager).next() else { continue };
        if answer(&manager, &[options, &[name]].concat()).await?.lines().any(|line| line.starts_with(sign)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Only a name that says so: `libsox` is no sign of the program `sox`.
async fn is_library(name: &str) -> Result<bool> {
    if !name.starts_with("lib") {
        return Ok(false);
    }
    // Debian leaves `/sbin` off an ordinary user's `PATH`.
    let ldconfig = on_path("ldconfig").chain([PathBuf::from("/sbin/ldconfig")]).find(|path| is_program(path));
    let Some(ldconfig) = ldconfig else { return Ok(false) };
    let list = answer(&ldconfig, &["-p"]).await?;
    Ok(list.lines().filter_map(|line| line.split_whitespace().next()).any(|file| names_library(name, file)))
}

/// `libsndfile.so.1` goes by that name, by `libsndfile.so`, by `libsndfile`, and by Debian's `libsndfile1`.
fn names_library(name: &str, file: &str) -> bool {
    let Some((stem, _)) = file.split_once(".so") else { return false };
    let bare = |text: &str| text.replace(".so", "").replace(['-', '_', '.'], "").to_ascii_lowercase();
    [stem, file].map(bare).contains(&bare(name))
}

/// Empty if the program fails, which is how it says no.
async fn answer(program: &Path, arguments: &[&str]) -> Result<String> {
    let asking = async {
        // Dropping it ends what a wrapper has started, too.
        let family = Family::found()?;
        family.spawn(captured(Command::new(program).args(arguments)))?.wait_with_output().await
    };
    let output = timeout(ANSWER_WITHIN, asking).await.map_err(|_| {
        let (program, seconds) = (program.display(), ANSWER_WITHIN.as_secs());
        Error::new(ErrorKind::Timeout, format!("{program} didn't say within {seconds} s what is installed"))
            .remedy("wait for any installation to end, then reload the plugin")
    })?;
    let output = output.ok().filter(|output| output.status.success());
    Ok(output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default())
}
