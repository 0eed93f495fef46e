//! From `tools` and `handlers` to a running Python worker.

use std::{sync::Arc, time::Duration};

use hermes_api::{Handler, Result, Tool};
use hermes_config::{Definition, Function, Problems, Project};
use hermes_dispatch::Timed;
use hermes_plugins::{Python, Surroundings, Wanted, Worker};

const TOOL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Functions {
    pub tools: Vec<Arc<dyn Tool>>,
    pub handlers: Vec<(String, Arc<dyn Handler>)>,
}

/// The Python that would run the agent's tools.
pub fn find_python(project: &Project, agent: &Definition) -> Result<Python> {
    let chosen = agent.config.agent.python.as_deref();
    let chosen = chosen.map(|typed| if typed.starts_with('~') { project.path(typed) } else { typed.into() });
    Python::find(chosen.as_deref(), &project.folder)
}

/// Children get the environment and `.env`, less the host's secrets that they didn't ask for.
pub(crate) fn surroundings(project: &Project, agent: &Definition, required: &[String]) -> Surroundings {
    Surroundings {
        agent: agent.name.clone(),
        folder: project.folder.clone(),
        added_variables: project.dotenv.clone(),
        hidden_variables: project
            .secret_variables
            .iter()
            .filter(|name| !required.contains(name))
            .cloned()
            .collect(),
        secrets: project.secrets.clone(),
    }
}

/// Starts Python only if the agent lists something for it to run. The worker is added to `workers`.
pub(crate) async fn load(
    project: &Project,
    agent: &Definition,
    workers: &mut Vec<Worker>,
) -> Result<Functions> {
    let (tools, handlers) = (&agent.config.tools, &agent.config.handlers);
    if tools.is_empty() && handlers.is_empty() {
        return Ok(Functions::default());
    }
    let python = find_python(project, agent).map_err(|error| agent.blame("/agent/python", error))?;
    let required: Vec<_> =
        tools.iter().chain(handlers).flat_map(|entry| entry.requires_env.clone()).collect();
    let worker =
        Worker::new(python, &wanted(tools), &wanted(handlers), surroundings(project, agent, &required))?;
    workers.push(worker.clone());
    let blamed = if tools.is_empty() { "/handlers" } else { "/tools" };
    let offer = worker.start().await.map_err(|error| agent.blame(blamed, error))?;

    let mut problems = Problems::default();
    for problem in offer.problems {
        problems.push(agent.problem(&problem.path, problem.message, problem.remedy));
    }
    let timeout = |entries: &[Function], entry: usize| entries.get(entry)?.timeout.map(Duration::from);
    let tools = offer.tools.into_iter().map(|tool| {
        let limit = timeout(tools, tool.entry).unwrap_or(TOOL_TIMEOUT);
        Arc::new(Timed { inner: worker.tool(tool.spec), limit }) as Arc<dyn Tool>
    });
    let handlers = offer.handlers.into_iter().map(|spec| {
        let (name, limit) = (spec.name.clone(), timeout(handlers, spec.entry).unwrap_or(Duration::MAX));
        (name, Arc::new(Timed { inner: worker.handler(spec), limit }) as Arc<dyn Handler>)
    });
    Ok(problems.or(Functions { tools: tools.collect(), handlers: handlers.collect() })?)
}

fn wanted(entries: &[Function]) -> Vec<Wanted> {
    let wanted = |Function { module, name, function, description, read_only, .. }| Wanted {
        module,
        name,
        function,
        description,
        read_only,
    };
    entries.iter().cloned().map(wanted).collect()
}
