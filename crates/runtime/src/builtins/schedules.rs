//! A project's schedules. Any command may store one, and a server fires them.

use hermes_api::Result;
pub use hermes_builtin_schedules::{Courier, Outcome, Schedule, Source, Timetable, Watch};
use hermes_builtin_schedules::{Desk, Mistake, check, tools, zone};
use hermes_config::{BuiltIn, Project};

use super::Fitting;
use crate::{Database, Team, devices::Address};

pub(super) async fn fit(fitting: &mut Fitting<'_>) -> Result<()> {
    let (project, agent) = (fitting.project, fitting.agent);
    if let Some(Err(error)) = agent.config.agent.timezone.as_deref().map(|name| zone(Some(name))) {
        fitting.problems.push(agent.blame("/agent/timezone", error));
        return Ok(());
    }
    for (name, plan) in &agent.config.schedules {
        let pointer = format!("/schedules/{name}");
        if agent.name == project.main().name {
            if let Err(Mistake { key, error }) = check(plan, project) {
                fitting.problems.push(agent.blame(&format!("{pointer}/{key}"), error));
            }
        } else if !agent.inherits(&pointer) {
            let remedy = format!("move it there, with `agent: {}`", agent.name);
            fitting.problems.push(agent.problem(&pointer, "schedules belong in the main config", remedy));
        }
    }
    if agent.config.lists(BuiltIn::Schedules) {
        let timetable = Timetable::new(fitting.commons.storage.database.keys.clone());
        let desk = Desk { timetable, project: project.clone(), agent: agent.name.clone(), is_served };
        fitting.add_tools("schedules", tools(desk));
    }
    Ok(())
}

/// Nothing fires unless this holds. A cluster is taken to have a node running.
pub fn is_served(project: &Project) -> bool {
    project.main().config.cluster.is_some() || Address::of_running_hub(project).is_some()
}

impl Team {
    pub fn timetable(&self) -> Timetable {
        self.commons.storage.database.timetable()
    }
}

impl Database {
    pub fn timetable(&self) -> Timetable {
        Timetable::new(self.keys.clone())
    }
}
