//! Connections for long reads, which so hold up no write.

use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;

use super::{database::Database, fault::Outcome};

/// Keeps one connection between reads: opening one takes longer than a search for a rare word.
#[derive(Default)]
pub struct Reader(Mutex<Option<Database>>);

impl Reader {
    /// Blocks. Gives the default if nothing has been stored yet.
    pub fn read<T: Default>(&self, path: &Path, read: impl FnOnce(&Connection) -> Outcome<T>) -> Outcome<T> {
        let kept = self.idle().take();
        let database = match kept.filter(Database::is_in_place) {
            Some(database) => Some(database),
            None => Database::open(path)?,
        };
        let Some(database) = database else { return Ok(T::default()) };
        let value = database.read(read)?;
        *self.idle() = Some(database);
        Ok(value)
    }

    pub fn close(&self) {
        self.idle().take();
    }

    fn idle(&self) -> MutexGuard<'_, Option<Database>> {
        self.0.lock()
    }
}
