//! The stored schedules. Every change is a compare-and-set, so any number of processes may share them.

use std::{sync::Arc, time::Duration};

use hermes_api::{Error, ErrorKind, KeyValue, Result, Revision, text::excerpt};
use hermes_config::{Project, ScheduleConfig};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{plan, when};

const ENTRIES: &str = "schedules/1/entries/";
/// Written after each change, so that a watch need only look at this one key.
const BELL: &str = "schedules/1/bell";
const MAX_SCHEDULES: usize = 1000;
const FINISHED_STAY: Duration = Duration::from_secs(7 * 86_400);

/// Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    /// For one in the config, its name there.
    pub id: String,
    pub source: Source,
    #[serde(flatten)]
    pub plan: ScheduleConfig,
    /// The `user_id` of the task that made it.
    pub user: Option<String>,
    /// None if it is not due again.
    #[schemars(with = "Option<String>")]
    pub next: Option<Timestamp>,
    pub last: Option<Run>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ScheduleSource")]
pub enum Source {
    Config,
    Agent,
    User,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ScheduleRun")]
pub struct Run {
    /// When it was due.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    pub status: Outcome,
    /// The start of what was delivered.
    pub output: Option<String>,
    pub error: Option<String>,
    /// The id of its trace.
    pub task: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ScheduleOutcome")]
pub enum Outcome {
    /// Still running, or its process died.
    Unfinished,
    Done,
    Failed,
    /// No server ran within its `grace`.
    Missed,
}

#[derive(Clone)]
pub struct Timetable(Arc<dyn KeyValue>);

impl Schedule {
    pub fn text(&self) -> &str {
        self.plan.task.as_deref().or(self.plan.message.as_deref()).unwrap_or_default()
    }

    /// In its own time zone.
    pub fn shown(&self, time: Timestamp) -> String {
        when::zone(self.plan.timezone.as_deref())
            .map_or_else(|_| time.to_string(), |zone| when::shown(time, &zone))
    }

    /// An entry of the config. Unless its time was edited it goes on where it was, so nothing runs again.
    fn configured(id: &str, plan: ScheduleConfig, stored: Option<Self>) -> Result<Self> {
        let timing = |plan: &ScheduleConfig| (plan.cron.clone(), plan.at.clone(), plan.timezone.clone());
        let (now, last) = (Timestamp::now(), stored.as_ref().and_then(|stored| stored.last.clone()));
        let next = match stored {
            Some(stored) if timing(&stored.plan) == timing(&plan) => stored.next,
            _ => plan::next(&plan, last.as_ref().map_or(now, |last| last.at.max(now)))?,
        };
        Ok(Self { id: id.into(), source: Source::Config, plan, user: None, next, last })
    }
}

impl Timetable {
    pub fn new(store: Arc<dyn KeyValue>) -> Self {
        Self(store)
    }

    /// The soonest first. The config's are there even if no server has read it yet.
    pub async fn list(&self, project: &Project) -> Result<Vec<Schedule>> {
        let (mut stored, mut all): (Vec<_>, Vec<_>) =
            self.stored().await?.into_iter().partition(|schedule| schedule.source == Source::Config);
        for (id, plan) in &project.main().config.schedules {
            let stored = stored.iter().position(|it| it.id == *id).map(|place| stored.swap_remove(place));
            all.push(Schedule::configured(id, plan::check(plan, project)?, stored)?);
        }
        all.sort_by_key(|schedule| schedule.next.unwrap_or(Timestamp::MAX));
        Ok(all)
    }

    /// Its `at` may be relative, such as `in 10 minutes`.
    pub async fn add(
        &self,
        mut plan: ScheduleConfig,
        source: Source,
        user: Option<String>,
        project: &Project,
    ) -> Result<Schedule> {
        let agent = &project.agent(plan.agent.as_deref())?.config.agent;
        let zone = when::zone(plan.timezone.as_ref().or(agent.timezone.as_ref()).map(String::as_str))?;
        let now = Timestamp::now();
        if let Some(at) = &mut plan.at {
            *at = when::moment(at, &now.to_zoned_datetime(zone.clone()))?.to_string();
        }
        if plan.session.is_none() && plan.device.is_none() && plan.webhook.is_none() {
            // Later tasks of the session see its history.
            plan.session = user.as_ref().map(|user| format!("schedules-{user}"));
        }
        let plan = plan::check(&plan, project)?;
        let next = plan::next(&plan, now)?.ok_or_else(|| {
            let message = format!("that time has passed: it is {} now", when::shown(now, &zone));
            Error::new(ErrorKind::Input, message).remedy("give a later one")
        })?;
        self.make_room().await?;
        // No name in the config has a dot.
        let id = format!("s.{:08x}", fastrand::u32(..));
        let schedule = Schedule { id, source, plan, user, next: Some(next), last: None };
        self.put(&schedule, Revision::Absent).await.map(|()| schedule)
    }

    /// One that `may_see` refuses is as good as absent.
    pub async fn delete(
        &self,
        id: &str,
        project: &Project,
        may_see: impl Fn(&Schedule) -> bool,
    ) -> Result<()> {
        let all = self.list(project).await?;
        match all.iter().find(|schedule| schedule.id == id && may_see(schedule)).map(|found| found.source) {
            Some(Source::Config) => Err(Error::new(ErrorKind::Conflict, format!("`{id}` is in the config"))
                .remedy("remove it from `schedules` there")),
            Some(_) => self.0.delete_prefix(&key(id)).await,
            None => {
                Err(Error::new(ErrorKind::NotFound, format!("no schedule has the id `{}`", excerpt(id, 60)))
                    .remedy("list the schedules to see their ids"))
            }
        }
    }

    /// Makes the store agree with the config's `schedules`.
    pub async fn adopt(&self, project: &Project) -> Result<()> {
        let wanted = &project.main().config.schedules;
        for stored in self.stored().await? {
            if stored.source == Source::Config && !wanted.contains_key(&stored.id) {
                self.0.delete_prefix(&key(&stored.id)).await?;
            }
        }
        for (id, plan) in wanted {
            let plan = plan::check(plan, project)?;
            let adopted = self.change(id, |stored| Schedule::configured(id, plan.clone(), stored).map(Some));
            if adopted.await?.is_some_and(|schedule| schedule.next.is_none() && schedule.last.is_none()) {
                tracing::warn!("the schedule {id} will not run, since its time has passed");
            }
        }
        Ok(())
    }

    /// Stores what `change` makes of the schedule as it is now, if anything, and gives that.
    pub(crate) async fn change(
        &self,
        id: &str,
        change: impl Fn(Option<Schedule>) -> Result<Option<Schedule>>,
    ) -> Result<Option<Schedule>> {
        loop {
            let found = self.0.get(&key(id)).await?;
            let revision = found.as_ref().map_or(Revision::Absent, |found| Revision::Exactly(found.revision));
            let stored = found.map(|found| decode(&found.value)).transpose()?;
            let Some(changed) = change(stored)? else { return Ok(None) };
            match self.put(&changed, revision).await {
                Err(error) if error.kind == ErrorKind::Conflict => {}
                outcome => return outcome.map(|()| Some(changed)),
            }
        }
    }

    pub(crate) async fn stored(&self) -> Result<Vec<Schedule>> {
        self.0.list(ENTRIES).await?.iter().map(|value| decode(value)).collect()
    }

    /// It differs after each change.
    pub(crate) async fn bell(&self) -> Result<u64> {
        Ok(self.0.get(BELL).await?.map_or(0, |bell| bell.revision))
    }

    async fn put(&self, schedule: &Schedule, expected: Revision) -> Result<()> {
        let ttl = (schedule.next.is_none() && schedule.source != Source::Config).then_some(FINISHED_STAY);
        self.0.put(&key(&schedule.id), json!(schedule).to_string().as_bytes(), ttl, expected).await?;
        // The change stands either way, and a watch also reads everything once a minute.
        let _ = self.0.put(BELL, &[], None, Revision::Any).await;
        Ok(())
    }

    async fn make_room(&self) -> Result<()> {
        let mut added = self.stored().await?;
        added.retain(|schedule| schedule.source != Source::Config);
        match added.iter().find(|schedule| schedule.next.is_none()) {
            _ if added.len() < MAX_SCHEDULES => Ok(()),
            Some(finished) => self.0.delete_prefix(&key(&finished.id)).await,
            None => Err(Error::new(ErrorKind::Input, "1,000 schedules are waiting, which is the limit")
                .remedy("delete some")),
        }
    }
}

/// With an end mark, since the store deletes by prefix.
fn key(id: &str) -> String {
    format!("{ENTRIES}{id}/")
}

fn decode(value: &[u8]) -> Result<Schedule> {
    serde_json::from_slice(value).map_err(|error| {
        Error::new(ErrorKind::Storage, format!("a stored schedule can't be read: {error}"))
            .remedy("restore data/hermes.db from a backup")
    })
}
