//! Keeps a label whose values come from outside from making series without end.

use std::collections::HashSet;

use parking_lot::Mutex;

pub const UNKNOWN: &str = "(unknown)";
pub const OTHER: &str = "(other)";

const MOST_NAMES: usize = 256;
const LONGEST_NAME: usize = 200;

#[derive(Default)]
pub struct Names(Mutex<HashSet<String>>);

impl Names {
    /// The first names to come keep a series of their own, and the rest share one.
    pub fn label<'a>(&self, name: &'a str) -> &'a str {
        let mut known = self.0.lock();
        let admitted = known.contains(name)
            || (known.len() < MOST_NAMES && name.len() <= LONGEST_NAME && known.insert(name.to_owned()));
        if admitted { name } else { OTHER }
    }
}
