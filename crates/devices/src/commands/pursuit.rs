//! One command, from its place in the queue to its stored end.

use std::{
    sync::{Arc, OnceLock, atomic::AtomicU64},
    time::Duration,
};

use hermes_api::{CancellationToken, Error, ErrorKind, Result, text::excerpt};
use jiff::Timestamp;
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{Outcome, Progress, Report, Status, out_of_reach};
use crate::{
    Dispatch, Happening, Hub, MAX_JSON_BYTES, Order, check_size,
    device::Device,
    link::Connection,
    records::{self, ENDED_COMMANDS, OPEN_COMMANDS},
};

/// The wait for an acknowledgement, after the first attempt and after each of three retries.
const ACK_WAITS: [Duration; 4] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];
const RESULT_WAIT: Duration = Duration::from_secs(30);
const LONG_RESULT_WAIT: Duration = Duration::from_secs(3600);
/// After a restart of the hub, its devices need time to find it again.
const RECONNECTION: Duration = Duration::from_secs(60);
const STORE_AGAIN_AFTER: Duration = Duration::from_millis(250);
const KEPT: Duration = Duration::from_secs(86_400);

pub(crate) struct Pursuit {
    pub dispatch: Arc<Dispatch>,
    pub report: watch::Sender<Report>,
    pub interrupted: CancellationToken,
    began: Instant,
    /// Of the device, when the command was first sent. It is not known after a restart.
    memory: OnceLock<String>,
    /// Of its record, as this hub last wrote it.
    revision: AtomicU64,
}

/// How it ends if its device doesn't say.
type End = (Status, Error);

struct Way<'a> {
    hub: &'a Hub,
    device: &'a Arc<Device>,
    pursuit: &'a Arc<Pursuit>,
}

impl Pursuit {
    pub fn new(report: Report, has_waited: bool, revision: u64) -> Arc<Self> {
        let Report { id, capability, arguments, request_id, traceparent, .. } = report.clone();
        let dispatch = Arc::new(Dispatch { id, capability, arguments, request_id, traceparent, has_waited });
        let (report, interrupted) = (watch::Sender::new(report), CancellationToken::new());
        Arc::new(Self {
            dispatch,
            report,
            interrupted,
            began: Instant::now(),
            memory: OnceLock::new(),
            revision: revision.into(),
        })
    }

    /// `stored` hears when it first is. With none, it was stored by an earlier run.
    pub async fn see_through(
        self: Arc<Self>,
        hub: Hub,
        device: Arc<Device>,
        mut stored: Option<oneshot::Sender<Result<()>>>,
    ) {
        let (way, id, mut report) =
            (Way { hub: &hub, device: &device, pursuit: &self }, &self.dispatch.id, self.report.subscribe());
        let end = tokio::select! {
            biased;
            _ = report.wait_for(|report| report.status.has_ended()) => None,
            () = hub.0.closing.cancelled() => None,
            end = way.follow(&mut stored) => Some(end),
        };
        // The hub is closing, and its sender has not heard that it is stored, though it may be.
        let end = end.or_else(|| stored.is_some().then(|| (Status::Failed, cut_short())));
        if let Some((status, error)) = end
            && way.may_end(status, &error, stored.is_none()).await
        {
            self.change(&hub, |report| (report.status, report.error) = (status, Some(error)));
        }
        // Apart, since others lock the device first and the report second.
        let report = self.report.borrow().clone();
        let connection = device.facts().connection.clone();
        connection.inspect(|connection| _ = connection.withdraw(id));
        let has_ended = report.status.has_ended();
        let kept = match has_ended {
            true => records::put(&*hub.0.store, format!("{ENDED_COMMANDS}{id}"), &report, Some(KEPT)).await,
            false => Err(Error::cancelled()),
        };
        hub.0.commands.lock().remove(id);
        device.facts().open.retain(|open| !Arc::ptr_eq(open, &self));
        device.changed.send_replace(());
        match kept {
            Ok(()) => {
                stored.map(|stored| stored.send(Ok(())));
                let connection = device.facts().connection.clone().filter(|_| report.attempts > 0);
                connection.inspect(|connection| hub.order(&device, connection, Order::Confirm(id.clone())));
                // If this fails, the next start finds that it has ended.
                let _ = strike_off(&hub, id).await;
            }
            Err(error) if has_ended => {
                tracing::error!("device {}: the end of command {id} is not stored: {error}", device.id)
            }
            Err(_) => {}
        }
    }

    /// An end is final.
    fn change(&self, hub: &Hub, change: impl FnOnce(&mut Report)) {
        self.report.send_if_modified(|report| {
            if report.status.has_ended() {
                return false;
            }
            change(report);
            if report.status.has_ended() {
                report.duration_ms = Some(self.began.elapsed().as_millis() as u64);
                log_end(report);
            }
            if hub.peers().is_some() || hub.0.news.get().is_some_and(|news| news.receiver_count() > 0) {
                hub.announce(&report.device, Happening::Command { command: Box::new(report.clone()) });
            }
            true
        });
    }

    fn status(&self) -> Status {
        self.report.borrow().status
    }
}

impl Way<'_> {
    async fn follow(&self, stored: &mut Option<oneshot::Sender<Result<()>>>) -> End {
        if self.pursuit.status() != Status::Waiting {
            return self.await_result(None, RECONNECTION).await;
        }
        let first = match self.take_turn(stored).await {
            Ok(connection) => connection,
            Err(end) => return end,
        };
        let Some(memory) = &first.memory else {
            return self.await_result(Some(&first), Duration::ZERO).await;
        };
        let (id, mut report) = (&self.pursuit.dispatch.id, self.pursuit.report.subscribe());
        for (attempt, wait) in ACK_WAITS.into_iter().enumerate() {
            let connection = self.device.facts().connection.clone();
            if let Some(connection) =
                connection.filter(|it| attempt > 0 && it.memory.as_ref() == Some(memory))
            {
                tracing::warn!(
                    "device {}: command {id} is not acknowledged, and is sent again",
                    self.device.id
                );
                self.hand_over(&connection);
            }
            let answered =
                async { report.wait_for(|report| report.status >= Status::Accepted).await.is_ok() };
            if !matches!(
                self.pursuit.interrupted.run_until_cancelled(timeout(wait, answered)).await,
                Some(Err(_))
            ) {
                return self.await_result(Some(&first), Duration::ZERO).await;
            }
        }
        unknown("the device did not acknowledge it")
    }

    /// Whoever finds a command stored as waiting would send it, so such a one's end is stored before it is told.
    /// In a cluster that may be at any moment, so the store is waited for.
    async fn may_end(&self, status: Status, error: &Error, is_stored: bool) -> bool {
        let ended = Report { status, error: Some(error.clone()), ..self.pursuit.report.borrow().clone() };
        let key = format!("{ENDED_COMMANDS}{}", ended.id);
        while !(is_stored && self.is_adopted().await) {
            if self.pursuit.status() != Status::Waiting
                || records::put(&*self.hub.0.store, key.clone(), &ended, Some(KEPT)).await.is_ok()
                || self.hub.peers().is_none()
            {
                return true;
            }
            if self.hub.0.closing.run_until_cancelled(sleep(STORE_AGAIN_AFTER)).await.is_none() {
                break;
            }
        }
        false
    }

    /// Whether another hub took this one for dead, and now has the last word on the command.
    async fn is_adopted(&self) -> bool {
        let report = self.pursuit.report.borrow().clone();
        let is_conflict = |error: Error| error.kind == ErrorKind::Conflict;
        self.hub.peers().is_some()
            && self.hub.store_open(&report, &self.pursuit.revision).await.is_err_and(is_conflict)
    }

    /// Waits for the device and for the commands before this one, and sends it for the first time.
    async fn take_turn(
        &self,
        stored: &mut Option<oneshot::Sender<Result<()>>>,
    ) -> Result<Arc<Connection>, End> {
        let Self { device, pursuit, .. } = self;
        let (mut changes, mut report) = (device.changed.subscribe(), pursuit.report.borrow().clone());
        let waited = Timestamp::now().duration_since(report.created).try_into().unwrap_or_default();
        let expiry = Instant::now() + Duration::from_millis(report.wait_ms).saturating_sub(waited);
        let (capability, mut is_stored_as) =
            (&pursuit.dispatch.capability, stored.is_none().then_some(Status::Waiting));
        // One that is taken up after a restart may be long overdue.
        let mut is_late = stored.is_none() && expiry <= Instant::now();
        loop {
            changes.mark_unchanged();
            let (can, ready) = self.readiness();
            if pursuit.interrupted.is_cancelled() {
                return Err(interrupted());
            }
            if is_late || (!can && expiry <= Instant::now()) {
                return Err((Status::Expired, out_of_reach(device, capability)));
            }
            // Stored as sent before it is, so that no restart can send it a second time.
            (report.status, report.attempts) =
                if ready.is_some() { (Status::Sent, 1) } else { (Status::Waiting, 0) };
            if is_stored_as.replace(report.status) != Some(report.status) {
                let written = self.hub.store_open(&report, &pursuit.revision).await;
                stored.take().map(|stored| stored.send(written.clone()));
                written.map_err(|error| (Status::Failed, error))?;
                continue;
            }
            if let Some(connection) = ready {
                // Its capabilities may have changed while the command waited.
                let skill = device.facts().skill(capability).cloned();
                skill
                    .map_or(Ok(()), |skill| skill.check(&report.arguments))
                    .map_err(|error| (Status::Failed, error))?;
                tracing::info!("device {}: command {} is sent: {capability}", device.id, report.id);
                self.hand_over(&connection);
                device.changed.send_replace(());
                return Ok(connection);
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = pursuit.interrupted.cancelled() => {}
                () = sleep_until(expiry), if !can => is_late = true,
            }
        }
    }

    /// Whether the device could take it, and if no earlier command that it could take is waiting, the connection.
    fn readiness(&self) -> (bool, Option<Arc<Connection>>) {
        let facts = self.device.facts();
        let mut waiting = facts.open.iter().filter(|open| open.status() == Status::Waiting);
        let first = waiting.find(|open| facts.can(&open.dispatch.capability));
        let is_first = first.is_some_and(|first| Arc::ptr_eq(first, self.pursuit));
        (facts.can(&self.pursuit.dispatch.capability), facts.connection.clone().filter(|_| is_first))
    }

    fn hand_over(&self, connection: &Arc<Connection>) {
        connection.memory.as_ref().inspect(|&memory| _ = self.pursuit.memory.get_or_init(|| memory.clone()));
        self.pursuit.change(self.hub, |report| {
            (report.status, report.attempts) = (report.status.max(Status::Sent), report.attempts + 1);
        });
        self.hub.order(self.device, connection, Order::Command(self.pursuit.dispatch.clone()));
    }

    /// Each report of progress renews the wait. `first` is the connection that it was first sent on.
    async fn await_result(&self, first: Option<&Arc<Connection>>, at_least: Duration) -> End {
        let Self { hub, device, pursuit } = self;
        let (id, mut report) = (&pursuit.dispatch.id, pursuit.report.subscribe());
        let skill = device.facts().skill(&pursuit.dispatch.capability).cloned();
        let (is_long, declared) =
            skill.map(|skill| (skill.declared.long, skill.declared.timeout_ms)).unwrap_or_default();
        let usual = if is_long { LONG_RESULT_WAIT } else { RESULT_WAIT };
        let patience = declared.map_or(usual, Duration::from_millis).max(at_least);
        let silence = async { while timeout(patience, report.changed()).await.is_ok() {} };
        // One that comes back with another memory says soon if it is still at work, or never.
        let amnesia = async {
            let (memory, mut changes) = (&first?.memory, device.changed.subscribe());
            let has_forgotten =
                || device.facts().connection.as_ref().is_some_and(|now| now.memory != *memory);
            changes.wait_for(|()| has_forgotten()).await.ok().map(drop)?;
            let mut report = pursuit.report.subscribe();
            while timeout(RESULT_WAIT, report.changed()).await.is_ok() {}
            Some(())
        };
        let interrupting = async {
            pursuit.interrupted.cancelled().await;
            let was_unsent =
                device.facts().connection.as_ref().is_some_and(|connection| connection.withdraw(id));
            if was_unsent && pursuit.report.borrow().attempts == 1 && first.is_some() {
                return interrupted();
            }
            for wait in ACK_WAITS {
                let connection = device.facts().connection.clone();
                connection.inspect(|connection| hub.order(device, connection, Order::Interrupt(id.clone())));
                sleep(wait).await;
            }
            unknown("it was interrupted, and the device did not say how it ended")
        };
        // A device with no memory has lost the result with its connection.
        let loss = async {
            let (forgetful, mut changes) =
                (first.filter(|first| first.memory.is_none())?, device.changed.subscribe());
            let is_gone =
                || !device.facts().connection.as_ref().is_some_and(|now| Arc::ptr_eq(now, forgetful));
            changes.wait_for(|()| is_gone()).await.ok().map(drop)
        };
        tokio::select! {
            () = silence => unknown(&format!("the device gave no result within {} s", patience.as_secs_f32())),
            end = interrupting => end,
            Some(()) = amnesia => unknown("the device has restarted, and forgotten it"),
            Some(()) = loss => unknown("the device went offline before it gave a result"),
        }
    }
}

impl Hub {
    /// Whichever board has this id next must not inherit them.
    pub(crate) fn abandon_commands(&self, device: &Device, cause: &Error) {
        let open = device.facts().open.clone();
        for pursuit in open {
            pursuit.change(self, |report| {
                let (status, error) = match report.status {
                    Status::Waiting => (Status::Expired, cause.clone()),
                    _ => unknown(&cause.message),
                };
                (report.status, report.error) = (status, Some(error));
            });
        }
    }

    /// Gives whether the command is open.
    pub(crate) fn advance(&self, device: &Device, id: &str, progress: Option<Progress>) -> bool {
        let tidy = |Progress { fraction, message }| Progress {
            fraction: fraction.map(|fraction: f64| fraction.clamp(0.0, 1.0)),
            message: message.map(|message: String| excerpt(&message, 200)),
        };
        let Some(pursuit) = sent_to(device, id) else { return false };
        pursuit.change(self, |report| {
            (report.status, report.progress) =
                (Status::Accepted, progress.map(tidy).or(report.progress.take()));
        });
        true
    }

    /// How a command ends that a device with this memory was told to interrupt, and doesn't know.
    pub(crate) fn outcome_if_unseen(device: &Device, id: &str, memory: Option<&String>) -> Outcome {
        match memory.is_some() && sent_to(device, id).is_some_and(|pursuit| pursuit.memory.get() == memory) {
            true => Outcome::Failed(Error::new(ErrorKind::Cancelled, "it was interrupted before it arrived")),
            false => Outcome::Unknown("it was interrupted, and the device may have forgotten it".into()),
        }
    }

    /// Gives whether the command is open, and so will be confirmed once it is stored.
    pub(crate) fn conclude(&self, device: &Device, id: &str, outcome: Outcome) -> bool {
        let Some(pursuit) = sent_to(device, id) else { return false };
        let (status, result, error) = match outcome {
            Outcome::Done(result) => match check_size("its result", &result, MAX_JSON_BYTES) {
                Ok(()) => (Status::Done, result, None),
                Err(error) => (Status::Done, Default::default(), Some(error)),
            },
            Outcome::Failed(error) => (
                Status::Failed,
                Default::default(),
                Some(Error { message: excerpt(&error.message, 1000), ..error }),
            ),
            Outcome::Unknown(cause) => {
                (Status::Unknown, Default::default(), Some(unknown(&excerpt(&cause, 1000)).1))
            }
        };
        pursuit.change(self, |report| (report.status, report.result, report.error) = (status, result, error));
        true
    }
}

/// A device can speak only for its own commands.
fn sent_to(device: &Device, id: &str) -> Option<Arc<Pursuit>> {
    device
        .facts()
        .open
        .iter()
        .find(|open| open.dispatch.id == id && open.status() != Status::Waiting)
        .cloned()
}

pub(super) async fn strike_off(hub: &Hub, id: &str) -> Result<()> {
    records::put(&*hub.0.store, format!("{OPEN_COMMANDS}{id}"), (), Some(Duration::ZERO)).await
}

fn log_end(Report { id, device, status, error, .. }: &Report) {
    match error {
        None => tracing::info!("device {device}: command {id} is done"),
        Some(error) if *status == Status::Failed && error.kind != ErrorKind::Cancelled => {
            tracing::error!("device {device}: command {id} failed: {}", error.message);
        }
        Some(error) => tracing::warn!("device {device}: command {id}: {}", error.message),
    }
}

fn unknown(cause: &str) -> End {
    let error = Error::new(ErrorKind::Timeout, format!("it may or may not have run: {cause}"));
    (Status::Unknown, error.remedy("look at the device's state before sending it again"))
}

fn interrupted() -> End {
    (Status::Failed, Error::new(ErrorKind::Cancelled, "it was interrupted before it was sent"))
}

fn cut_short() -> Error {
    Error::new(ErrorKind::Cancelled, "the hub shut down before it was sent")
}
