//! How an accepted task comes to the server that runs it, and waits there for its turn.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use hermes_api::{CancellationToken, Error, KeyValue, Result, Revision, Status, Task};
use hermes_cluster::{Backlog, Job};
use hermes_dispatch::{Gate, Lanes, Ticket, Turn};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::sleep,
};

use super::{
    attempt::Pursuit,
    order::{ORDERS, Order, Receipt, decode},
};
use crate::{Agent, Team, session_lock::SessionLocks};

/// How many of a cluster's tasks may wait on one node for an earlier one of their session.
const MAX_WAITING: usize = 1024;
const PAUSE: Duration = Duration::from_millis(250);
const STORE_PAUSE: Duration = Duration::from_secs(2);

/// The tasks that this process has accepted or found stored. Outside a cluster, they wait in their agent's queue.
pub(crate) struct Accepted {
    pub(super) by_receipt: Lanes,
    open: Mutex<HashSet<String>>,
    arrivals: mpsc::UnboundedSender<Duty>,
    unclaimed: tokio::sync::Mutex<mpsc::UnboundedReceiver<Duty>>,
}

/// The tasks that fall to one server.
pub struct Duties<'a> {
    team: &'a Team,
    backlog: Option<Backlog>,
    /// A node takes a cluster's task only when it could run it, so that an idle node gets it first.
    room: Gate,
    waiting: Arc<Semaphore>,
}

/// Dropped, it stays stored, for another node or the next start.
pub struct Duty(Source);

enum Source {
    Own { id: String, ticket: Option<Ticket>, turn: Option<BoxFuture<'static, Turn>> },
    Cluster { job: Job, _room: Option<Ticket>, waiting: Option<OwnedSemaphorePermit> },
}

impl Default for Accepted {
    fn default() -> Self {
        let (arrivals, unclaimed) = mpsc::unbounded_channel();
        Self { by_receipt: Lanes::default(), open: Mutex::default(), arrivals, unclaimed: unclaimed.into() }
    }
}

impl Accepted {
    pub(super) async fn add(&self, agent: &Agent, order: &Order, keys: &dyn KeyValue) -> Result<()> {
        if !self.open.lock().contains(&order.id) {
            let ticket = agent.gate.admit()?;
            keys.put(&Order::key(&order.id), &order.encode(), None, Revision::Any).await?;
            self.queue(Some((agent, ticket)), order);
        }
        Ok(())
    }

    fn queue(&self, place: Option<(&Agent, Ticket)>, order: &Order) {
        let (agent, ticket) = place.unzip();
        let turn =
            agent.zip(order.session.as_ref()).map(|(agent, session)| agent.lanes.join(session).boxed());
        self.open.lock().insert(order.id.clone());
        let _ = self.arrivals.send(Duty(Source::Own { id: order.id.clone(), ticket, turn }));
    }
}

impl Team {
    pub fn duties(&self) -> Duties<'_> {
        Duties {
            team: self,
            backlog: None,
            room: Gate::new(0, 0),
            waiting: Arc::new(Semaphore::new(MAX_WAITING)),
        }
    }

    /// Puts the tasks that an earlier run left back in their places, ahead of any new one.
    pub async fn recover(&self) -> Result<()> {
        let (lineup, database) = (self.lineup(), &self.commons.storage.database);
        if database.cluster.is_none() {
            for stored in database.keys.list(ORDERS).await? {
                let left = |error: &Error| tracing::error!("{error}");
                let Ok(order) = decode::<Order>(&stored).inspect_err(left) else { continue };
                let agent = lineup.member(Some(&order.agent)).ok().map(|member| &*member.agent);
                self.accepted.queue(agent.map(|agent| (agent, agent.gate.enter())), &order);
            }
        }
        Ok(())
    }
}

impl Duties<'_> {
    pub async fn next(&mut self) -> Duty {
        loop {
            let next = match self.team.commons.storage.database.cluster {
                Some(_) if self.team.outage().is_some() => Err(()),
                Some(_) => {
                    self.pull().await.map_err(|error| tracing::debug!("no task can be taken: {error}"))
                }
                None => Ok(self.team.accepted.unclaimed.lock().await.recv().await),
            };
            match next {
                Ok(Some(duty)) => return duty,
                Ok(None) => {}
                Err(()) => {
                    self.backlog = None;
                    sleep(PAUSE).await;
                }
            }
        }
    }

    async fn pull(&mut self) -> Result<Option<Duty>> {
        self.room.resize(self.team.lineup().project.main().config.task.concurrency, 0);
        let room = self.room.enter().start().await?;
        let backlog = match (&self.backlog, &self.team.commons.storage.database.cluster) {
            (Some(backlog), _) => backlog,
            (None, Some(cluster)) => {
                let (backlog, team) = (cluster.backlog().await?, self.team);
                backlog.clear_ended(|id| has_ended(team, id)).await?;
                self.backlog.insert(backlog)
            }
            (None, None) => return Ok(None),
        };
        let Some(job) = backlog.next().await? else { return Ok(None) };
        if job.has_the_turn().await? {
            return Ok(Some(Duty(Source::Cluster { job, _room: Some(room), waiting: None })));
        }
        // It holds no room, since the task that it waits for may need it.
        let waiting = self.waiting.clone().try_acquire_owned().ok();
        Ok(waiting.map(|waiting| Duty(Source::Cluster { job, _room: None, waiting: Some(waiting) })))
    }
}

impl Duty {
    /// Gives the task, with the `traceparent` of its request, if it ended here. Once `draining` has come, one that
    /// another node could take doesn't begin. To stop any other, drop the future.
    pub async fn perform(self, team: &Team, draining: &CancellationToken) -> Option<(Task, Option<String>)> {
        let outcome = match self.0 {
            Source::Own { id, ticket, turn } => {
                let outcome = perform_own(team, &id, ticket, turn).await;
                team.accepted.open.lock().remove(&id);
                outcome
            }
            Source::Cluster { job, waiting, _room } => perform_job(team, job, waiting, draining).await,
        };
        outcome.inspect_err(|error| tracing::warn!("a background task is left for later: {error}")).ok()?
    }
}

async fn has_ended(team: &Team, id: String) -> Result<bool> {
    let database = &team.commons.storage.database;
    Ok(match Receipt::get_own(&*database.keys, &id).await? {
        Some(receipt) => receipt.has_ended,
        None => database.tasks.task(&id).await?.is_some_and(|task| task.status != Status::Unfinished),
    })
}

type Ended = Result<Option<(Task, Option<String>)>>;

async fn perform_own(
    team: &Team,
    id: &str,
    ticket: Option<Ticket>,
    turn: Option<BoxFuture<'static, Turn>>,
) -> Ended {
    let keys = &team.commons.storage.database.keys;
    let waiting = async {
        let turn = if let Some(turn) = turn { Some(turn.await) } else { None };
        // A second server of the project finds the same orders when it starts.
        let locks = SessionLocks::new(&team.lineup().project, "\n");
        let running = if let Some(ticket) = ticket { Some(ticket.start().await?) } else { None };
        let alone = locks.acquire(id).await.ok();
        // It keeps its place while the store is away, or a later task of its session would overtake it.
        let found = loop {
            match keys.get(&Order::key(id)).await {
                Ok(found) => break found,
                Err(error) => tracing::warn!("task {id} waits: {}", error.message),
            }
            sleep(STORE_PAUSE).await;
        };
        let Some(found) = found else { return Ok(None) };
        let order: Order = decode(&found.value)?;
        let agent = team.lineup().member(Some(&order.agent)).ok().map(|member| member.agent.clone());
        let seat = match (agent, turn, &order.session) {
            (Some(agent), Some(turn), Some(session)) => Some(agent.seat_after(turn, session).await),
            _ => None,
        };
        Ok::<_, Error>(Some((order, (running, alone, seat))))
    };
    let Some((order, _place)) = waiting.await? else { return Ok(None) };
    // If it gave way to a drain, a later task of its session would overtake it.
    let Some(task) = (Pursuit { team, order: &order, turn: None, draining: &CancellationToken::new() })
        .see_through()
        .await
    else {
        return Ok(None);
    };
    keys.delete_prefix(&Order::key(id)).await?;
    Ok(task.map(|task| (task, order.trace)))
}

async fn perform_job(
    team: &Team,
    job: Job,
    waiting: Option<OwnedSemaphorePermit>,
    draining: &CancellationToken,
) -> Ended {
    let waiting = async {
        if let Some(_waiting) = waiting {
            job.wait().await?;
        }
        let order: Order = decode(&job.order().await?)?;
        let ticket = team.lineup().member(Some(&order.agent)).ok().map(|member| member.agent.gate.enter());
        Ok::<_, Error>((order, if let Some(ticket) = ticket { Some(ticket.start().await?) } else { None }))
    };
    let Some((order, _running)) = draining.run_until_cancelled(waiting).await.transpose()? else {
        return Ok(None);
    };
    let pursuit = Pursuit { team, order: &order, turn: Some(job.turn()), draining };
    let Some(task) = pursuit.see_through().await else { return Ok(None) };
    // If this fails, whoever gets the job next finds that it has ended.
    let _ = job.finish().await;
    Ok(task.map(|task| (task, order.trace)))
}
