//! Builds a running agent from a config. This is the library that every way in uses.
//!
//! ```no_run
//! use hermes_runtime::{Agent, Request};
//!
//! # async fn example() -> hermes_runtime::api::Result<()> {
//! let agent = Agent::load("config.yaml").await?;
//! let task = agent.run(Request::new("Plan my week")).await?;
//! println!("{:?}", task.output);
//! agent.close().await;
//! # Ok(()) }
//! ```

mod agent;
mod approvals;
mod assembly;
mod background;
pub mod builtins;
pub mod cluster;
mod commons;
pub mod devices;
mod doctor;
mod embeddings;
mod errand;
mod extensions;
mod functions;
pub mod log;
pub mod mcp;
mod models;
pub mod plugins;
mod providers;
mod reach;
mod records;
mod request;
mod session_lock;
mod sessions;
pub mod speech;
mod storage;
mod stream;
mod team;

pub use agent::{Admitted, Agent};
pub use approvals::{Question, WaitingRoom};
pub use background::{Duties, Duty};
pub use doctor::{Finding, examine};
pub use functions::{Own, find_python};
pub use hermes_agent::Inspection;
pub use hermes_api as api;
pub use hermes_config as config;
pub use hermes_environments::Python;
pub use hermes_plugins::Edits;
pub use records::Records;
pub use request::{MAX_INPUT_BYTES, Request, Session};
pub use storage::Database;
pub use stream::Reply;
pub use team::{Lineup, Member, Team};
