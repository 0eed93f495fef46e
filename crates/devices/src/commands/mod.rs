//! A command runs at most once, and always comes to one end: done, failed, expired or unknown.

mod pursuit;
mod report;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use hermes_api::{Error, ErrorKind, Object, Result, text::excerpt};
use hermes_config::suggest;
use jiff::Timestamp;
pub(crate) use pursuit::Pursuit;
pub use report::{Outcome, Progress, Report, Status};
use tokio::sync::{oneshot, watch};

use crate::{
    Hub, MAX_JSON_BYTES, check_size,
    device::Device,
    peers::{Open, Word},
    random_hex, records,
    trust::revoked,
};

const MAX_OPEN: usize = 100;
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86_400);

#[derive(Debug, Clone, Default)]
pub struct Command {
    pub device: String,
    pub capability: String,
    pub arguments: Object,
    /// How long it may wait for a device that is offline, in place of the config's `wait`.
    pub wait: Option<Duration>,
    pub request_id: Option<String>,
    pub traceparent: Option<String>,
}

/// Dropping it changes nothing for the command.
#[derive(Clone)]
pub struct Handle {
    report: watch::Receiver<Report>,
    pub is_long: bool,
    /// Whether its device was out of reach when it was sent.
    pub has_to_wait: bool,
}

impl Handle {
    pub fn report(&self) -> Report {
        self.report.borrow().clone()
    }

    /// It gives up only if the hub closes, with the report as it stands.
    pub async fn until(&mut self, is_enough: impl Fn(Status) -> bool) -> Report {
        let _ = self.report.wait_for(|report| report.status.has_ended() || is_enough(report.status)).await;
        self.report()
    }

    pub async fn ended(&mut self) -> Report {
        self.until(|_| false).await
    }
}

impl Hub {
    /// Returns once the command is stored. An error means that nothing was sent, or will be.
    pub async fn send(&self, command: Command) -> Result<Handle> {
        let (handle, stored) = self.begin(command)?;
        stored.await.unwrap_or_else(|_| Err(Error::cancelled())).map(|()| handle)
    }

    /// The first half of [`Hub::send`], for a caller that must know the command's id before it can be dropped.
    pub(crate) fn begin(&self, command: Command) -> Result<(Handle, oneshot::Receiver<Result<()>>)> {
        let Command { device: id, capability, arguments, wait, request_id, traceparent } = command;
        check_size("`arguments`", &arguments, MAX_JSON_BYTES / 2)?;
        let settings = self.settings();
        let wait = wait.or(settings.device(&id).wait.map(Into::into)).unwrap_or_default().min(LONGEST_WAIT);
        let device = self.recipient(&id, &capability, !wait.is_zero())?;
        let skill = device.facts().skill(&capability).cloned();
        let skill = skill.ok_or_else(|| lacks(&device, &capability))?;
        skill.check(&arguments)?;
        if *device.id != *id {
            tracing::warn!("device {} stands in for {id}", device.id);
        }
        let report = Report {
            id: random_hex::<12>()?,
            in_place_of: (*device.id != *id).then_some(id),
            device: device.id.to_string(),
            capability,
            arguments,
            status: Status::Waiting,
            progress: None,
            result: Default::default(),
            error: None,
            attempts: 0,
            request_id,
            traceparent,
            created: Timestamp::now(),
            wait_ms: wait.as_millis() as u64,
            duration_ms: None,
        };
        let ((stored, awaited), has_to_wait) = (oneshot::channel(), !device.facts().can(&report.capability));
        let report = self.pursue(device, report, 0, Some(stored))?;
        Ok((Handle { report, is_long: skill.declared.long, has_to_wait }, awaited))
    }

    /// Runs `send` for the devices side by side. Those that lead to one device, as through a stand-in, share one call.
    pub async fn for_each<'a, T: Clone, F: Future<Output = T>>(
        &self,
        devices: &'a [String],
        capability: &str,
        send: impl Fn(&'a str) -> F,
    ) -> Vec<T> {
        let (mut places, mut calls, mut shares) = (HashMap::new(), Vec::new(), Vec::new());
        for id in devices {
            let recipient = self
                .recipient(id, capability, true)
                .map_or_else(|_| id.as_str().into(), |device| device.id.clone());
            shares.push(*places.entry(recipient).or_insert_with(|| {
                calls.push(send(id));
                calls.len() - 1
            }));
        }
        let outcomes = join_all(calls).await;
        shares.into_iter().map(|place| outcomes[place].clone()).collect()
    }

    /// Takes up the commands that were open when the hub last stopped. One that may have been sent is never
    /// sent again: its device tells the result, or it ends as unknown. In a cluster, it takes up those of
    /// hubs that are gone, and may be called at any time.
    pub async fn resume(&self) -> Result<()> {
        let mut open: Vec<Open> = records::list(&*self.0.store, records::OPEN_COMMANDS).await?;
        open.sort_by_key(|open| open.report.status == Status::Waiting);
        for open in open {
            let Some((report, revision)) = self.adopt(open).await? else { continue };
            match self.stored(&report.id).await? {
                Some(_) => pursuit::strike_off(self, &report.id).await?,
                None => _ = self.pursue(self.enrol(&report.device), report, revision, None)?,
            }
        }
        Ok(())
    }

    /// One that has ended is kept for a day.
    pub async fn command(&self, id: &str) -> Result<Handle> {
        let open = self.0.commands.lock().get(id).map(|pursuit| pursuit.report.subscribe());
        let open = if open.is_some() { open } else { self.follow_elsewhere(id).await? };
        let report = match open {
            Some(report) => Some(report),
            None => self.stored(id).await?.map(|report| watch::channel(report).1),
        };
        report.map(|report| Handle { report, is_long: false, has_to_wait: false }).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "no command has this id, or it ended over a day ago")
        })
    }

    /// One that has not been sent ends at once. Otherwise its device is told, ahead of all else, and has the last word.
    pub fn interrupt(&self, id: &str) {
        if !self.interrupt_own(id) {
            self.tell(|| Word::Interrupt(excerpt(id, 64)));
        }
    }

    pub(crate) fn interrupt_own(&self, id: &str) -> bool {
        self.0.commands.lock().get(id).inspect(|pursuit| pursuit.interrupted.cancel()).is_some()
    }

    /// The device itself, its stand-in, or if the command may wait, the device after all.
    fn recipient(&self, id: &str, capability: &str, may_wait: bool) -> Result<Arc<Device>> {
        let (device, settings) = (self.find(id)?, self.settings());
        let config = settings.device(id);
        if device.facts().record.is_revoked(&config) {
            return Err(Error { kind: ErrorKind::Conflict, ..revoked(id) });
        }
        if device.facts().can(capability) {
            return Ok(device);
        }
        let stand_in = config.stand_in.as_ref().and_then(|other| self.lookup(other));
        if let Some(stand_in) = stand_in.filter(|other| other.facts().can(capability)) {
            return Ok(stand_in);
        }
        let (has_it, has_connected) = {
            let facts = device.facts();
            (facts.skill(capability).is_some(), facts.record.last_seen.is_some() || !facts.skills.is_empty())
        };
        match (has_it, has_connected) {
            (true, _) if may_wait => Ok(device),
            (false, true) => Err(lacks(&device, capability)),
            (false, false) => {
                Err(Error::new(ErrorKind::Unavailable, format!("the device {id} has never connected"))
                    .remedy("switch it on, and check its address and key"))
            }
            (true, _) => Err(out_of_reach(&device, capability)),
        }
    }

    fn pursue(
        &self,
        device: Arc<Device>,
        report: Report,
        revision: u64,
        stored: Option<oneshot::Sender<Result<()>>>,
    ) -> Result<watch::Receiver<Report>> {
        let has_waited = !device.facts().can(&report.capability);
        let pursuit = Pursuit::new(report, has_waited, revision);
        {
            let mut facts = device.facts();
            if stored.is_some() && (facts.open.len() >= MAX_OPEN || self.0.closing.is_cancelled()) {
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("the device {} can take no more commands now", device.id),
                )
                .remedy("wait until some of its 100 open ones have ended"));
            }
            facts.open.push(pursuit.clone());
        }
        self.0.commands.lock().insert(pursuit.dispatch.id.clone(), pursuit.clone());
        let report = pursuit.report.subscribe();
        self.0.chores.spawn(pursuit.see_through(self.clone(), device, stored));
        Ok(report)
    }

    pub(crate) async fn stored(&self, id: &str) -> Result<Option<Report>> {
        records::get(&*self.0.store, format!("{}{}", records::ENDED_COMMANDS, excerpt(id, 64))).await
    }
}

fn lacks(device: &Device, capability: &str) -> Error {
    let message = format!("the device {} has no capability `{}`", device.id, excerpt(capability, 64));
    let remedy = suggest(capability, device.facts().skills.iter().map(|skill| &*skill.declared.name));
    Error::new(ErrorKind::Input, message).remedy(remedy)
}

fn out_of_reach(device: &Device, capability: &str) -> Error {
    let message = match device.facts().connection.is_some() {
        true => format!("the device {} can't {capability} now", device.id),
        false => format!("the device {} is offline", device.id),
    };
    Error::new(ErrorKind::Unavailable, message).remedy("try again later, or give it a `stand_in` or a `wait`")
}
