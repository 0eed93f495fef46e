//! Keeps a session's tasks in order between processes.
//!
//! Whoever runs holds the lock on the session's file. Whoever waits holds one on a file named for the time
//! that it arrived, and lets earlier ones go first. The system frees a dead process's locks.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
    time::Duration,
};

use hermes_api::text::digest;
use hermes_config::Project;
use hermes_platform::files;

use crate::agent::lane;

const POLL: Duration = Duration::from_millis(10);
const POLLS_BEFORE_NOTICE: u64 = 100;

pub(crate) struct SessionLocks {
    folder: PathBuf,
    agent: String,
}

/// A locked file, which goes when this is dropped.
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl SessionLocks {
    pub fn new(project: &Project, agent: &str) -> Self {
        Self { folder: project.path("data/locks"), agent: agent.to_owned() }
    }

    /// Turns are appended whole, so where no lock can be made, only their order is at stake.
    pub async fn acquire(&self, session: &str) -> io::Result<Lock> {
        let name = digest(&lane(&self.agent, session));
        let ticket =
            format!("{name}.{:020}.{:08x}", jiff::Timestamp::now().as_microsecond(), fastrand::u32(..));
        files::create_private_folder(&self.folder)?;
        let (mut waiting, mut polls) = (None, 0);
        loop {
            if !self.is_anyone_ahead(&name, &ticket)?
                && let Some(lock) = self.try_lock(&name)?
            {
                return Ok(lock);
            }
            if waiting.is_none() {
                waiting = self.try_lock(&ticket)?;
            }
            polls += 1;
            if polls == POLLS_BEFORE_NOTICE {
                tracing::info!(agent = self.agent, "waiting for another process's task in session {session}");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn is_anyone_ahead(&self, name: &str, ticket: &str) -> io::Result<bool> {
        for file in self.folder.read_dir()? {
            let other = file?.file_name().to_string_lossy().into_owned();
            // A ticket that can be locked was left by the dead, and dropping the lock clears it away.
            if name < &*other && *other < *ticket && self.try_lock(&other)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        let path = self.folder.join(name);
        let file = File::create(&path)?;
        match file.try_lock() {
            // A file that its last holder removed in the meantime locks nobody out.
            Ok(()) => Ok((!files::is_removed(&file)?).then(|| Lock { path, _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
