//! One run of a schedule: take it, do it, deliver it, and note how it went.

use std::time::Duration;

use async_trait::async_trait;
use hermes_api::{Error, ErrorKind, Message, Object, Result, Task, text::excerpt};
use hermes_config::Project;
use jiff::Timestamp;

use crate::{Due, Outcome, Run, Schedule, Timetable, plan, webhook};

const CRON_GRACE: Duration = Duration::from_secs(3600);
const KEPT_CHARS: usize = 500;

/// The agents and devices, as a schedule reaches them.
#[async_trait]
pub trait Courier: Send + Sync {
    /// Runs the schedule's task, in its session if it has one.
    async fn ask(&self, schedule: &Schedule, metadata: Object) -> Result<Task>;

    async fn append(&self, schedule: &Schedule, session: &str, turn: &[Message]) -> Result<()>;

    async fn speak(&self, device: &str, text: &str) -> Result<()>;
}

impl Timetable {
    pub async fn fire(&self, due: Due, project: &Project, courier: &dyn Courier) {
        let firing = async {
            let Some(schedule) = self.change(&due.id, take).await? else { return Ok(()) };
            let Some(mut run) = schedule.last.clone() else { return Ok(()) };
            if run.status == Outcome::Missed {
                tracing::warn!("the schedule {} missed its run of {}", due.id, schedule.shown(run.at));
                return Ok(());
            }
            let faults = perform(&schedule, &mut run, project, courier).await;
            if run.task.is_none()
                && faults.first().is_some_and(|fault| fault.kind == ErrorKind::Cancelled)
                && schedule.plan.task.is_some()
            {
                // The server stopped while its task still waited, so the next one runs it.
                let again = |stored| Schedule { next: Some(run.at), last: None, ..stored };
                return self.change(&due.id, |stored| Ok(stored.map(again))).await.map(drop);
            }
            let faults: Vec<_> = faults.iter().map(|fault| project.secrets.redact(&fault.message)).collect();
            run.error = (!faults.is_empty()).then(|| faults.join("; "));
            run.status = if faults.is_empty() { Outcome::Done } else { Outcome::Failed };
            match &run.error {
                Some(error) => tracing::error!("the schedule {} failed: {error}", due.id),
                None => {
                    tracing::info!("the schedule {} ran: {}", due.id, run.output.as_deref().unwrap_or(""))
                }
            }
            // It may have been deleted meanwhile, or taken again by another server.
            let is_this_run = |stored: &Schedule| stored.last.as_ref().is_some_and(|last| last.at == run.at);
            let noted = |stored| Schedule { last: Some(run.clone()), ..stored };
            self.change(&due.id, |stored| Ok(stored.filter(is_this_run).map(noted))).await.map(drop)
        };
        if let Err::<(), Error>(error) = firing.await {
            tracing::error!("the schedule {} can't be kept: {error}", due.id);
        }
    }
}

/// Moves a schedule that is due on to its next time. Runs that were missed count as one.
fn take(stored: Option<Schedule>) -> Result<Option<Schedule>> {
    let now = Timestamp::now();
    let Some((schedule, first)) = stored.and_then(|it| it.next.filter(|&at| at <= now).map(|at| (it, at)))
    else {
        return Ok(None);
    };
    let plan = &schedule.plan;
    let grace = plan.grace.map(Duration::from).or(plan.cron.as_ref().map(|_| CRON_GRACE));
    let in_time = match grace.and_then(|grace| now.checked_sub(grace).ok()) {
        Some(earliest) if first < earliest => plan::next(plan, earliest)?.filter(|&at| at <= now),
        _ => Some(first),
    };
    let status = if in_time.is_some() { Outcome::Unfinished } else { Outcome::Missed };
    let run = Run { at: in_time.unwrap_or(first), status, output: None, error: None, task: None };
    Ok(Some(Schedule { next: plan::next(plan, now)?, last: Some(run), ..schedule }))
}

/// A place that can't be reached doesn't keep the text from the others.
async fn perform(schedule: &Schedule, run: &mut Run, project: &Project, courier: &dyn Courier) -> Vec<Error> {
    let plan = &schedule.plan;
    let text = match &plan.message {
        Some(message) => Ok(message.clone()),
        None => reply(schedule, run, courier).await,
    };
    if let (None, Err(error @ Error { kind: ErrorKind::Cancelled, .. })) = (&run.task, &text) {
        return vec![error.clone()];
    }
    let text = text.map(|text| project.secrets.redact(&text).into_owned());
    let text = text.map_err(|error| project.secrets.redact_error(error));
    run.output = text.as_ref().ok().map(|text| excerpt(text, KEPT_CHARS));
    let to_session = async {
        let Some((session, message)) = plan.session.as_ref().zip(plan.message.as_ref()) else {
            return Ok(());
        };
        // Models' servers want whole turns.
        let cue = Message::user(format!("(The reminder for {} is due.)", schedule.shown(run.at)));
        courier.append(schedule, session, &[cue, Message::assistant(message)]).await
    };
    let to_device = async {
        match (&plan.device, &text) {
            (Some(device), Ok(text)) => courier.speak(device, text).await,
            _ => Ok(()),
        }
    };
    let to_webhook = async {
        let Some(name) = &plan.webhook else { return Ok(()) };
        let gone =
            || Error::new(ErrorKind::NotFound, format!("the webhook {name} is no longer in the config"));
        let config = project.main().config.webhooks.get(name).ok_or_else(gone)?;
        webhook::post(name, config, schedule, run, &text).await
    };
    let (session, device, webhook) = tokio::join!(to_session, to_device, to_webhook);
    [text.map(drop), session, device, webhook].into_iter().filter_map(Result::err).collect()
}

async fn reply(schedule: &Schedule, run: &mut Run, courier: &dyn Courier) -> Result<String> {
    let known = [
        ("schedule", Some(&schedule.id)),
        ("user_id", schedule.user.as_ref()),
        ("device", schedule.plan.device.as_ref()),
    ];
    let metadata = known.into_iter().filter_map(|(key, value)| Some((key.into(), value?.clone().into())));
    let task = courier.ask(schedule, metadata.collect()).await?;
    run.task = Some(task.opening.id);
    task.error.map_or(Ok(task.output.unwrap_or_default()), Err)
}
