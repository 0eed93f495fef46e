//! Unpacks the Python SDK where Python can import it and keep its bytecode.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use hermes_api::{Error, ErrorKind, Result};
use tempfile::{NamedTempFile, TempDir};

include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

pub(crate) struct Sdk {
    pub path: PathBuf,
    _scratch: Option<TempDir>,
}

impl Sdk {
    pub fn unpack() -> Result<Self> {
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        let path = cache.map(|cache| cache.join("hermes-agent-rs").join(FOLDER));
        if let Some(path) = path.filter(|path| write_missing(path).is_ok()) {
            return Ok(Self { path, _scratch: None });
        }
        // A service account often has no home folder to write to.
        let scratch = TempDir::new().and_then(|scratch| write_missing(scratch.path()).map(|()| scratch));
        let scratch = scratch.map_err(|error| {
            Error::new(ErrorKind::Storage, format!("the Python SDK can't be unpacked: {error}"))
                .remedy("free some disk space, or point XDG_CACHE_HOME at a folder that can be written")
        })?;
        Ok(Self { path: scratch.path().to_owned(), _scratch: Some(scratch) })
    }
}

/// Each file appears whole or not at all, so several processes may do this at once.
fn write_missing(root: &Path) -> io::Result<()> {
    for (name, content) in FILES {
        let path = root.join(name);
        if !path.metadata().is_ok_and(|found| found.len() == content.len() as u64) {
            let folder = path.parent().unwrap_or(root);
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(content)?;
            file.persist(&path)?;
        }
    }
    Ok(())
}
