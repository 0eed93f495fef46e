//! What lets the agent keep schedules of its own. It sees only those that it made for the same user.

use std::sync::Arc;

use hermes_api::{CallContext, Error, Result, Tool, text::excerpt};
use hermes_builtin_kit::{Effect, refusal, spec, tool};
use hermes_config::{Project, ScheduleConfig};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::{Schedule, Source, Timetable, when};

const MOST_LISTED: usize = 50;

pub struct Desk {
    pub timetable: Timetable,
    pub project: Project,
    pub agent: String,
    /// Whether a server is running, without which nothing fires.
    pub is_served: fn(&Project) -> bool,
}

#[derive(Deserialize)]
struct Wish {
    when: String,
    text: String,
    #[serde(default)]
    is_task: bool,
    device: Option<String>,
    webhook: Option<String>,
}

#[derive(Deserialize)]
struct Which {
    id: String,
}

#[derive(Deserialize)]
struct Nothing {}

pub fn tools(desk: Desk) -> [Arc<dyn Tool>; 3] {
    let mut wish = json!({
        "when": {"type": "string", "description": "09:00, tomorrow 9am, 2027-01-31 09:00, in 10 minutes, or cron to repeat"},
        "text": {"type": "string"},
        "is_task": {"type": "boolean", "description": "text is for you to do then"},
        "device": {"type": "string"},
    });
    let webhooks: Vec<_> = desk.project.main().config.webhooks.keys().collect();
    if !webhooks.is_empty() {
        wish["webhook"] = json!({"type": "string", "enum": webhooks});
    }
    let (desk, id) = (Arc::new(desk), json!({"id": {"type": "string"}}));
    [
        tool(
            spec("schedule", "Set a reminder or a later task.", Effect::Notes, wish, &["when", "text"]),
            &desk,
            add,
        ),
        // Not `Reads`: what it says changes by the second, so no reply that rests on it may be cached.
        tool(
            spec("list_schedules", "The time now, and the reminders.", Effect::Notes, json!({}), &[]),
            &desk,
            list,
        ),
        tool(spec("cancel_schedule", "Cancel a reminder.", Effect::Notes, id, &["id"]), &desk, cancel),
    ]
}

async fn add(desk: Arc<Desk>, wish: Wish, cx: CallContext) -> Result<String> {
    if cx.metadata.contains_key("schedule") {
        return Err(refusal("this task is a scheduled one, and can't schedule more; do what it asks now"));
    }
    let Wish { when, text, is_task, device, webhook } = wish;
    let fields = when.split_whitespace().count();
    let is_cron = when.contains('*') || when.starts_with('@') || (fields >= 5 && when::cron(&when).is_ok());
    if is_cron && fields > 5 {
        return Err(refusal("cron has five fields here: minute, hour, day, month and weekday"));
    }
    let given = |value: Option<String>| value.filter(|value| !value.trim().is_empty());
    let plan = ScheduleConfig {
        cron: is_cron.then(|| when.clone()),
        at: (!is_cron).then_some(when),
        task: is_task.then(|| text.clone()),
        message: (!is_task).then_some(text),
        agent: Some(desk.agent.clone()),
        session: cx.about("session_id"),
        device: given(device).or(cx.about("device")),
        webhook: given(webhook),
        ..ScheduleConfig::default()
    };
    let adding = desk.timetable.add(plan, Source::Agent, cx.about("user_id"), &desk.project);
    let schedule = adding.await.map_err(with_remedy)?;
    let caveat = match (desk.is_served)(&desk.project) {
        true => "",
        false => "\nTell the user that it fires only while `hermes serve` runs, which it doesn't now.",
    };
    Ok(format!("Scheduled {}{caveat}", line(&schedule)))
}

async fn list(desk: Arc<Desk>, Nothing {}: Nothing, cx: CallContext) -> Result<String> {
    let zone = when::zone(desk.project.agent(Some(&desk.agent))?.config.agent.timezone.as_deref())?;
    let mut own = desk.timetable.list(&desk.project).await?;
    own.retain(|schedule| schedule.next.is_some() && desk.may_see(schedule, &cx));
    let now = format!("It is {}. Schedules: {}", when::shown(Timestamp::now(), &zone), own.len());
    Ok(own.iter().take(MOST_LISTED).fold(now, |lines, schedule| lines + "\n" + &line(schedule)))
}

async fn cancel(desk: Arc<Desk>, Which { id }: Which, cx: CallContext) -> Result<String> {
    let deleting = desk.timetable.delete(id.trim(), &desk.project, |schedule| desk.may_see(schedule, &cx));
    deleting.await.map(|()| "Cancelled.".into()).map_err(with_remedy)
}

impl Desk {
    fn may_see(&self, schedule: &Schedule, cx: &CallContext) -> bool {
        schedule.source != Source::Config
            && *schedule.plan.agent.as_ref().unwrap_or(&self.project.main().name) == self.agent
            && schedule.user == cx.about("user_id")
    }
}

fn line(schedule: &Schedule) -> String {
    let next = schedule.next.map(|next| schedule.shown(next)).unwrap_or_default();
    let cron = schedule.plan.cron.as_ref().map(|cron| format!(", repeating ({cron})")).unwrap_or_default();
    format!("{} for {next}{cron}: {}", schedule.id, excerpt(schedule.text(), 200))
}

fn with_remedy(error: Error) -> Error {
    Error::new(error.kind, [error.message].into_iter().chain(error.remedy).collect::<Vec<_>>().join("; "))
}
