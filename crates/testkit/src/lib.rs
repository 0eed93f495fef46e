//! Servers for tests to talk to. Every one listens on loopback and stops when it is dropped.

mod http;
mod redis;
pub mod wire;

pub use http::{Received, Response, Server, wait_until};
pub use redis::Redis;
