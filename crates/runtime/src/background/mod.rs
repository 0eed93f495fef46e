//! Tasks that are accepted first and run later, and are seen through even if their process dies.
//!
//! An accepted task is a stored `order`. `duties` hands each to a server, which makes an `attempt` at it, and more
//! if need be. The task's journal is all that one attempt knows of those before it.

mod attempt;
mod duties;
mod order;

use std::time::Duration;

pub(crate) use duties::Accepted;
pub use duties::{Duties, Duty};
use hermes_api::{Error, ErrorKind, Result, Revision, Task, text::digest};
use jiff::Timestamp;
use order::{Order, Receipt};
use serde_json::json;

use crate::{Request, Session, Team, agent::lane};

/// As long as a cluster keeps a task waiting.
const OPEN_RECEIPT: Duration = Duration::from_secs(7 * 86_400);

impl Team {
    /// Returns once the task is stored, with the task as it stands. [`Team::duties`] must be followed for it to run.
    /// A repeat with the same `key` gives the same task.
    pub async fn accept(&self, agent: Option<&str>, request: Request<'_>, key: Option<&str>) -> Result<Task> {
        let agent = self.lineup().member(agent)?.agent.clone();
        request.check()?;
        let session = match &request.session {
            Session::None => None,
            session => Some(agent.session_name(session).await?),
        };
        let Request { id, input, metadata, params, trace, .. } = request;
        let mut asked = json!([agent.name(), session, input, metadata, params]);
        asked.sort_all_objects();
        let asked = digest(&asked.to_string());
        let mut order = Order {
            id: key.map(Order::id_for).or(id).unwrap_or_else(Request::new_id),
            agent: agent.name().into(),
            created: Timestamp::now(),
            session,
            input,
            metadata,
            params,
            trace,
        };
        // Apart from the caller, who may hang up between the storing and the queueing.
        let (commons, accepted) = (self.commons.clone(), self.accepted.clone());
        let accepting = async move {
            let database = &commons.storage.database;
            let _alone = accepted.by_receipt.turn(&Receipt::key(&order.id)).await;
            let mut receipt = Receipt::of(&order, asked);
            let is_new = match receipt.put(&*database.keys, OPEN_RECEIPT, Revision::Absent).await {
                Err(error) if error.kind == ErrorKind::Conflict => false,
                outcome => outcome.map(|()| true)?,
            };
            if !is_new {
                let earlier = Receipt::get(&*database.keys, &order.id).await?;
                receipt = earlier.filter(|earlier| earlier.asked == receipt.asked).ok_or_else(reused)?;
                (order.id, order.created) = (receipt.id.clone(), receipt.created);
                if let Some(task) = database.tasks.task(&order.id).await? {
                    return Ok(task);
                }
            }
            // The first request may have failed or died before it came this far.
            let queued = match &database.cluster {
                _ if receipt.has_ended => return Err(forgotten()),
                Some(cluster) => {
                    let lane = order
                        .session
                        .as_ref()
                        .map_or_else(|| order.id.clone(), |session| lane(&order.agent, session));
                    cluster.post(&lane, &order.id, order.encode()).await
                }
                None => accepted.add(&agent, &order, &*database.keys).await,
            };
            if is_new && queued.as_ref().is_err_and(|error| error.kind == ErrorKind::Busy) {
                receipt.put(&*database.keys, Duration::ZERO, Revision::Any).await?;
            }
            queued.map(|()| receipt.waiting())
        };
        tokio::spawn(accepting).await.unwrap_or_else(|_| Err(Error::cancelled()))
    }

    /// A background task that has not begun has no steps, and no `input`: hooks have yet to see that.
    pub async fn task(&self, id: &str) -> Result<Option<Task>> {
        let database = &self.commons.storage.database;
        if let Some(task) = database.tasks.task(id).await? {
            return Ok(Some(task));
        }
        match Receipt::get_own(&*database.keys, id).await? {
            Some(receipt) if !receipt.has_ended => Ok(Some(receipt.waiting())),
            // It may have ended since the first look.
            Some(_) => database.tasks.task(id).await,
            None => Ok(None),
        }
    }
}

fn reused() -> Error {
    Error::new(ErrorKind::Conflict, "this idempotency key was used for a different request")
        .remedy("give each task a key of its own")
}

fn forgotten() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the task with this idempotency key has run, and its trace is no longer kept",
    )
    .remedy("to run it again, use a new key")
}
