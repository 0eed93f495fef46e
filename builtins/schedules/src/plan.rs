//! What makes a schedule valid, and when it is due.

use std::{ops::RangeInclusive, time::Duration};

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use hermes_config::{Project, ScheduleConfig, is_device_name, suggest};
use jiff::Timestamp;

use crate::when;

const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_SESSION_BYTES: usize = 256;
const GRACES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(315_360_000);

pub struct Mistake {
    pub key: &'static str,
    pub error: Error,
}

impl From<Mistake> for Error {
    fn from(Mistake { error, .. }: Mistake) -> Self {
        error
    }
}

/// Gives the plan with its agent and time zone filled in.
pub fn check(plan: &ScheduleConfig, project: &Project) -> Result<ScheduleConfig, Mistake> {
    let at = |key| move |error| Mistake { key, error };
    let refuse = |key, message: &str, remedy: &str| {
        Err(Mistake { key, error: Error::new(ErrorKind::Input, message).remedy(remedy) })
    };
    let agent = project.agent(plan.agent.as_deref()).map_err(at("agent"))?;
    let timezone = plan.timezone.clone().or(agent.config.agent.timezone.clone());
    let zone = when::zone(timezone.as_deref()).map_err(at("timezone"))?;
    match (&plan.cron, &plan.at) {
        (Some(cron), None) => {
            let cron = when::cron(cron).map_err(at("cron"))?;
            if when::next(&cron, &Timestamp::now().to_zoned_datetime(zone)).is_none() {
                return refuse("cron", "this day never comes", "check the day and the month");
            }
        }
        (None, Some(time)) => _ = when::absolute(time, &zone).map_err(at("at"))?,
        _ => return refuse("at", "a schedule has either `cron` or `at`", "give exactly one of them"),
    }
    match (&plan.task, &plan.message) {
        (Some(text), None) | (None, Some(text)) if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES => {
            return refuse("task", "the text is empty, or over 16 KiB", "say it in a few sentences");
        }
        (Some(_), None) | (None, Some(_)) => {}
        _ => return refuse("task", "a schedule has either `task` or `message`", "give exactly one of them"),
    }
    let webhooks = &project.main().config.webhooks;
    if let Some(name) = plan.webhook.as_ref().filter(|name| !webhooks.contains_key(*name)) {
        return match name.contains("://") || webhooks.is_empty() {
            true => refuse(
                "webhook",
                "`webhook` takes the name of an entry of `webhooks`",
                "add `webhooks: {NAME: URL}` to the main config, and give that name",
            ),
            false => refuse(
                "webhook",
                &format!("no webhook is named `{}`", excerpt(name, 60)),
                &suggest(name, webhooks.keys().map(String::as_str)),
            ),
        };
    }
    if plan.device.as_ref().is_some_and(|id| !is_device_name(id)) {
        return refuse("device", "this can't be a device's id", "see `hermes device list`");
    }
    let is_name =
        |name: &str| (1..=MAX_SESSION_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    if plan.session.as_ref().is_some_and(|name| !is_name(name)) {
        return refuse(
            "session",
            "a session's name must be one line of 1 to 256 bytes",
            "choose another name",
        );
    }
    if plan.grace.is_some_and(|grace| !GRACES.contains(&grace.into())) {
        return refuse("grace", "`grace` is out of range", "give from a second to ten years");
    }
    let goes_nowhere = plan.webhook.is_none() && plan.device.is_none();
    let session = plan.session.clone().or(goes_nowhere.then(|| "schedules".into()));
    // The main agent goes by no name, which may be changed while the schedule waits.
    let agent = Some(agent.name.clone()).filter(|name| *name != project.main().name);
    Ok(ScheduleConfig { agent, timezone, session, ..plan.clone() })
}

/// None if it is not due again.
pub fn next(plan: &ScheduleConfig, after: Timestamp) -> Result<Option<Timestamp>> {
    let zone = when::zone(plan.timezone.as_deref())?;
    Ok(match (&plan.cron, &plan.at) {
        (Some(cron), _) => when::next(&when::cron(cron)?, &after.to_zoned_datetime(zone)),
        (_, Some(time)) => Some(when::absolute(time, &zone)?).filter(|&time| time > after),
        _ => None,
    })
}
