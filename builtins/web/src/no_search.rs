//! Stands in for `web_search` when no provider is set, so that no reply passes for the result of a search.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use hermes_api::{
    CallContext, ContextEngine, Error, ErrorKind, Handler, Message, Object, Opening, Result, Tool, ToolSpec,
};
use parking_lot::Mutex;

use crate::search::search_spec;

const APOLOGY: &str = "I couldn't search the web, because `web_search.provider` is not set in my config.";
/// A task that fails never collects its footnote.
const MOST_OWED: usize = 1024;

/// As a handler it answers in place of the model. As a tool it fails, and as a context engine it then says
/// so under whatever the model made of that.
pub struct NoSearch {
    spec: ToolSpec,
    /// The tasks that tried to search.
    owed: Mutex<VecDeque<Arc<str>>>,
}

impl Default for NoSearch {
    fn default() -> Self {
        Self { spec: search_spec(), owed: Mutex::default() }
    }
}

impl NoSearch {}

#[async_trait]
impl Handler for NoSearch {
    async fn handle(&self, _: &Opening, _: &[Message], _: &CallContext) -> Result<String> {
        Ok(APOLOGY.into())
    }

    fn cacheable(&self) -> bool {
        false
    }
}

#[async_trait]
impl Tool for NoSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, _: &Object, cx: &CallContext) -> Result<String> {
        let mut owed = self.owed.lock();
        owed.truncate(MOST_OWED - 1);
        owed.push_front(cx.request_id.clone());
        let message =
            "couldn't search: `web_search.provider` is not set. Don't try again, and invent no results";
        Err(Error::new(ErrorKind::Config, message))
    }
}

#[async_trait]
impl ContextEngine for NoSearch {
    async fn build(&self, _: &[Message], _: &CallContext) -> Result<Option<Vec<Message>>> {
        Ok(None)
    }

    fn footnote(&self, cx: &CallContext) -> Option<String> {
        let mut owed = self.owed.lock();
        let before = owed.len();
        owed.retain(|task| *task != cx.request_id);
        (owed.len() < before).then(|| APOLOGY.into())
    }
}
