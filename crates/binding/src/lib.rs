//! The native half of `hermes.Agent`: an agent on a thread of its own, which takes orders and gives news.
//!
//! No thread of ours ever touches the interpreter. Python fetches the news and runs its own functions, so
//! nothing here can wait for the GIL, or call into an interpreter that is shutting down.

mod functions;
mod jobs;
mod log;
mod messages;
mod service;

use std::{path::PathBuf, sync::mpsc, thread};

use hermes_runtime::config::Lookup;
use parking_lot::Mutex;
use pyo3::{exceptions::PyValueError, prelude::*};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::messages::{News, Order, Outbox};

/// Dropping it closes the agent.
#[pyclass(frozen, module = "hermes._native")]
struct Host {
    orders: UnboundedSender<Order>,
    news: Mutex<mpsc::Receiver<News>>,
}

#[pymethods]
impl Host {
    #[new]
    fn new(
        config: Option<PathBuf>,
        env: Option<String>,
        python: Option<PathBuf>,
        engines: Vec<PathBuf>,
    ) -> PyResult<Self> {
        // Read with the GIL held, so that no Python thread changes the environment meanwhile.
        let lookup = Lookup { python, engines, ..Lookup::from_process(config, env) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((orders, inbox), (outbox, news)) = (unbounded_channel(), mpsc::channel());
        thread::Builder::new()
            .name("hermes".into())
            .spawn(move || service::serve(runtime, lookup, inbox, Outbox(outbox)))?;
        Ok(Self { orders, news: Mutex::new(news) })
    }

    /// Never waits. Once the agent is closed, orders are ignored.
    fn send(&self, order: &[u8]) -> PyResult<()> {
        let _ = self.orders.send(serde_json::from_slice(order).map_err(malformed)?);
        Ok(())
    }

    /// Waits for the next news. Gives none once the agent is closed.
    fn receive(&self, py: Python<'_>) -> PyResult<Option<String>> {
        py.detach(|| {
            let news = self.news.lock().recv();
            let news = news.ok().filter(|news| !matches!(news, News::Closed));
            news.as_ref().map(serde_json::to_string).transpose().map_err(malformed)
        })
    }
}

fn malformed(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::Host;
}
