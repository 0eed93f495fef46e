//! Runs whatever can crash, hang or leak in processes of its own, and offers it through the traits of
//! `hermes_api`. Nothing that is started here outlives the host.

mod engine;
mod family;
mod output;
mod process;
mod python;
mod sdk;
mod supervisor;
mod worker;

pub use engine::LocalModel;
pub use process::Surroundings;
pub use python::Python;
pub use worker::{PythonHandler, PythonTool, Wanted, Worker};
