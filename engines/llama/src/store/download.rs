//! Brings one file from the hub, resuming where an earlier try stopped.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_http::reqwest::StatusCode;

use super::hub::{Hub, HubFile, broken};
use crate::{caller::Caller, disk};

/// How many tries in a row may add nothing before the download fails.
const MAX_FRUITLESS_TRIES: u32 = 3;

pub struct Download<'a> {
    pub hub: &'a Hub,
    pub repository: &'a str,
    pub file: &'a HubFile,
    pub caller: &'a Caller,
}

impl Download<'_> {
    /// On success `path` holds exactly the listed file, whatever it held before.
    pub fn to(&self, path: &Path) -> Result<()> {
        // Old bytes are only worth keeping if a hash will vouch for them.
        if self.file.lfs.is_none() || length(path) > self.file.size {
            File::create(path).map_err(disk::unwritable(path))?;
        }
        let resumed = length(path) > 0;
        self.fill(path)?;
        if self.is_intact(path)? {
            return Ok(());
        }
        fs::remove_file(path).map_err(disk::unwritable(path))?;
        // What was there may have been the start of an older version.
        if resumed { self.to(path) } else { Err(self.damaged()) }
    }

    fn fill(&self, path: &Path) -> Result<()> {
        let (mut furthest, mut fruitless_tries) = (length(path), 0);
        while length(path) < self.file.size {
            let Err(error) = self.append(path) else { break };
            fruitless_tries = if length(path) > furthest { 0 } else { fruitless_tries + 1 };
            furthest = furthest.max(length(path));
            if !error.kind.is_retryable() || fruitless_tries == MAX_FRUITLESS_TRIES {
                return Err(error);
            }
        }
        Ok(())
    }

    fn append(&self, path: &Path) -> Result<()> {
        let mut response = self.hub.open(self.repository, &self.file.path, length(path), self.caller)?;
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT { length(path) } else { 0 };
        let mut output =
            File::options().create(true).append(true).open(path).map_err(disk::unwritable(path))?;
        output.set_len(done).map_err(disk::unwritable(path))?;

        let mut meter = self.caller.meter(format!("Downloading {}", self.file.path), self.file.size);
        while let Some(bytes) = self.caller.wait_for(response.chunk())?.map_err(broken)? {
            done += bytes.len() as u64;
            if done > self.file.size {
                return Err(self.damaged());
            }
            output.write_all(&bytes).map_err(disk::unwritable(path))?;
            if self.file.lfs.is_some() {
                meter.reach(done)?;
            }
        }
        Ok(())
    }

    fn is_intact(&self, path: &Path) -> Result<bool> {
        let Some(lfs) = &self.file.lfs else { return Ok(length(path) == self.file.size) };
        Ok(disk::sha256(path, || self.caller.still_waiting())? == lfs.sha256)
    }

    fn damaged(&self) -> Error {
        let message = format!("{} of {} is not what the hub listed", self.file.path, self.repository);
        Error::new(ErrorKind::Protocol, message + ": its size or checksum differs")
            .remedy("run again; if it recurs, check HF_ENDPOINT and any proxy")
    }
}

pub fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
