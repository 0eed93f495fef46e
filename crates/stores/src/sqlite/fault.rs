//! SQLite's errors, put in terms of the file and of what to do about it.

use std::{io, path::Path};

use hermes_api::{Error, ErrorKind};
use rusqlite::ErrorCode;

pub type Outcome<T> = Result<T, Fault>;

/// A failure that doesn't yet know which file it is about.
#[derive(Debug)]
pub enum Fault {
    Sqlite(rusqlite::Error),
    Io(io::Error),
    Foreign,
    Newer(i32),
    Explained(Error),
}

const FREE_SPACE: &str = "free some space on its disk, then try again";
const CHECK_DISK: &str = "check that its disk has room and is working, then try again";
const ALLOW_WRITING: &str = "make the file and its folder writable by this user, or choose another path";
const MOVE_AWAY: &str = "move the file away, with its -wal and -shm files, or choose another path";
const RESTORE: &str =
    "restore it from a backup, or move it away with its -wal and -shm files to start afresh";

impl Fault {
    pub fn explain(self, path: &Path) -> Error {
        let (cause, remedy) = match self {
            Self::Explained(error) => return error,
            Self::Foreign => ("it belongs to another program".to_owned(), MOVE_AWAY),
            Self::Newer(version) => (
                format!("a newer Hermes wrote it, in format version {version}"),
                "upgrade Hermes, or choose another path",
            ),
            Self::Io(error) => match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => (error.to_string(), FREE_SPACE),
                _ => (error.to_string(), ALLOW_WRITING),
            },
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull) => ("the disk is full".to_owned(), FREE_SPACE),
                Some(ErrorCode::SystemIoFailure) => (error.to_string(), CHECK_DISK),
                Some(ErrorCode::ReadOnly) => ("it or its folder is read-only".to_owned(), ALLOW_WRITING),
                Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                    ("it can't be opened".to_owned(), ALLOW_WRITING)
                }
                Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => (
                    "another program is keeping it locked".to_owned(),
                    "end that program's transaction, then try again",
                ),
                Some(ErrorCode::NotADatabase) => ("it is not a SQLite database".to_owned(), MOVE_AWAY),
                Some(ErrorCode::DatabaseCorrupt) => ("it is damaged".to_owned(), RESTORE),
                _ => (error.to_string(), RESTORE),
            },
        };
        Error::new(ErrorKind::Storage, format!("can't use the database {}: {cause}", path.display()))
            .remedy(remedy)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Explained(error)
    }
}
