//! The database as the file system sees it.
//!
//! Closing any descriptor of a file drops every lock that this process holds on it, SQLite's included.
//! So nothing here opens a file that SQLite may have open.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use hermes_platform::files;
use parking_lot::Mutex;

/// Held while a new file's descriptor is open, so that no other thread finds the file and locks it.
static CREATING: Mutex<()> = Mutex::new(());

/// Tells a file from another that has taken its name.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity((u64, u64));

pub fn identify(path: &Path) -> io::Result<Option<Identity>> {
    let _creating = CREATING.lock();
    match fs::metadata(path) {
        Ok(file) if file.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(file) => Ok(Some(Identity(files::identity(&file)))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Makes an empty file that only this user can read, unless there is one. SQLite gives its other files
/// the same mode.
pub fn create(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        files::create_private_folder(folder)?;
    }
    let _creating = CREATING.lock();
    if !path.try_exists()? {
        files::private_options().append(true).create(true).open(path)?;
    }
    Ok(())
}

pub fn log_of(path: &Path) -> PathBuf {
    let mut log = fs::canonicalize(path).unwrap_or_else(|_| PathBuf::from(path)).into_os_string();
    log.push("-wal");
    log.into()
}

pub fn log_bytes(path: &Path) -> u64 {
    fs::metadata(log_of(path)).map_or(0, |log| log.len())
}

/// Whether the file could be created or written, as far as can be told without trying.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    if path.try_exists()? {
        files::check_writable(&path)?;
    }
    let Some(folder) = path.ancestors().skip(1).find(|folder| folder.exists()) else { return Ok(()) };
    files::check_writable(folder)?;
    if files::free_bytes(folder) == Some(0) {
        return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is full"));
    }
    Ok(())
}
