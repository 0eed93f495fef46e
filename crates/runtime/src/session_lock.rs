//! Keeps a session's tasks in order between processes. The system frees a dead process's lock.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::Duration,
};

use hermes_config::Project;
use sha2::{Digest, Sha256};

const POLL: Duration = Duration::from_millis(10);
const POLLS_BEFORE_NOTICE: u32 = 100;

pub(crate) struct SessionLocks {
    folder: PathBuf,
    agent: String,
}

pub(crate) struct SessionLock {
    path: PathBuf,
    _file: File,
}

impl SessionLocks {
    pub fn new(project: &Project, agent: &str) -> Self {
        Self { folder: project.path("data/locks"), agent: agent.to_owned() }
    }

    /// Gives none where no lock can be made. Turns are appended whole, so only their order is then at stake.
    pub async fn acquire(&self, session: &str) -> Option<SessionLock> {
        let digest = Sha256::digest(format!("{}\n{session}", self.agent));
        let path =
            self.folder.join(digest[..16].iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        let mut polls = 0u32;
        loop {
            if let Some(file) = self.try_lock(&path).ok()? {
                return Some(SessionLock { path, _file: file });
            }
            polls = polls.saturating_add(1);
            if polls == POLLS_BEFORE_NOTICE {
                tracing::info!(agent = self.agent, "waiting for another process's task in session {session}");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn try_lock(&self, path: &PathBuf) -> io::Result<Option<File>> {
        fs::create_dir_all(&self.folder)?;
        let file = File::create(path)?;
        match file.try_lock() {
            // A file that its last holder removed in the meantime locks nobody out.
            Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
