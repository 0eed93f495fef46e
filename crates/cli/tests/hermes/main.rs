//! The real executable and real Python, against a scripted model.

mod architecture;
mod cache;
mod chat;
mod commands;
mod concurrency;
mod faults;
mod memory;
mod plugins;
mod project;
mod remote;
mod router;
mod tasks;
mod tools;
