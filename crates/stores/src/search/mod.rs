//! The search that every store shares: text becomes tokens, and a query becomes phrases of them.

mod query;
mod scan;
mod tokens;

pub use query::{Phrase, Query};
pub use scan::Scan;
pub use tokens::tokenise;
