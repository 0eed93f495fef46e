//! The router and the loop. This crate sees only the traits of `hermes_api`: it opens no socket,
//! file or process, and doesn't know who listens to its events.
//!
//! Start at [`Agent::run`], which routes a task; `chat` is the loop.

mod agent;
mod cache;
mod chat;
mod history;
mod journal;
mod prompt;
mod router;
mod summary;
mod toolbox;

pub use agent::{Agent, Inspection, Run};
pub use cache::Cache;
pub use history::History;
pub use journal::Journal;
pub use router::{Destination, Mode, Router, Rule, Target};
pub use summary::Summariser;
pub use toolbox::Toolbox;
