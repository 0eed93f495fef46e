//! Finds out whether an agent could run, without giving it a task.

use std::time::Duration;

use futures_util::future::join_all;
use hermes_api::{CallContext, Error, ErrorKind, Model, Result};
use hermes_config::{Connection, Definition, Project};
use hermes_plugins::{LocalModel, Plugins, State};

use crate::{Own, assembly::Assembly, commons::Commons, find_python, providers, reach};

const CHECK_LIMIT: Duration = Duration::from_secs(30);

pub struct Finding {
    pub label: &'static str,
    pub outcome: Result<String>,
    /// Whether the agent can't run with this fault.
    pub is_vital: bool,
}

impl Finding {
    pub fn vital(label: &'static str, outcome: Result<String>) -> Self {
        Self { label, outcome, is_vital: true }
    }

    fn minor(label: &'static str, outcome: Result<String>) -> Self {
        Self { label, outcome, is_vital: false }
    }
}

pub async fn examine(project: &Project, agent: &Definition) -> Vec<Finding> {
    let commons = Commons::open(project, None).await;
    commons.plugins.start_bundled(None).await;
    let mut assembly = Assembly::new(project, Own::default(), &commons);
    let (built, mut others) = (assembly.agent(agent).await, Vec::new());
    for other in project.agents[1..].iter().filter(|other| other.name != agent.name) {
        others.push((other, assembly.agent(other).await));
    }
    let crew = assembly.finish(built.as_ref().ok());
    commons.plugins.settled(None).await;
    let chain = agent.config.model.chain();
    let mut findings = vec![
        dependencies(project, agent, &chain).await,
        Finding::vital("Config path", Ok(files(agent))),
        Finding::vital(
            "Model endpoint",
            Ok(chain.iter().map(Connection::describe).collect::<Vec<_>>().join(", then ")),
        ),
    ];
    match commons.models.chain(project, agent, &commons.plugins).await {
        Ok(models) => findings.extend(connections(&models).await),
        Err(error) => findings.push(Finding::vital("Connection", Err(error))),
    }
    let memory = async { commons.storage.memory(project, agent, &commons.plugins).await?.check().await };
    findings.push(Finding::vital("Memory", memory.await));
    let database = &commons.storage.database;
    findings.push(match database.cluster {
        Some(_) => Finding::vital("Cluster", database.check().await),
        None => Finding::minor("Traces and cache", database.check().await),
    });

    let tools = built.as_ref().map_err(Error::clone).map(|built| {
        let names: Vec<_> = built.tools.specs().iter().map(|spec| spec.name.clone()).collect();
        if names.is_empty() { "none".into() } else { names.join(", ") }
    });
    findings.push(Finding::vital("Tools", tools));
    if let Some(summariser) = built.as_ref().ok().and_then(|built| built.history.summariser.as_ref()) {
        findings.push(Finding::minor("Summary model", check(&*summariser.model).await));
    }
    for (other, built) in others {
        let outcome = async {
            let built = built?;
            built.history.memory.check().await?;
            match other.config.model == agent.config.model {
                true => Ok("it loads".into()),
                false => check(&*built.model).await,
            }
        };
        findings.push(Finding::vital("Agent", outcome.await.map(|found| format!("{}: {found}", other.name))));
    }
    findings.extend(plugins(&commons.plugins, project).await);
    findings.extend(reach::hub(project, &commons).await.map(|outcome| Finding::minor("Device hub", outcome)));
    crew.close().await;

    for finding in &mut findings {
        finding.outcome = project.secrets.redact_all(finding.outcome.clone());
    }
    findings
}

async fn dependencies(project: &Project, agent: &Definition, chain: &[Connection]) -> Finding {
    let python = async {
        let python = find_python(project, agent)?;
        Ok(format!("{} at {}", python.version().await?, python.path.display()))
    };
    let python = match python.await {
        Err(_)
            if agent.config.tools.iter().all(|entry| entry.module.is_empty())
                && agent.config.handlers.is_empty() =>
        {
            Ok("no Python, which this agent doesn't need".to_owned())
        }
        python => python,
    };
    let engine = chain
        .iter()
        .any(|model| !model.is_remote())
        .then(|| LocalModel::engine(&project.lookup.engines))
        .transpose();
    let is_vital = python.is_err() || !chain.iter().any(Connection::is_remote);
    let outcome = python.and_then(|python| {
        let engine = engine?.map(|path| format!("; the engine at {}", path.display()));
        Ok(format!("OK, {python}{}", engine.unwrap_or_default()))
    });
    Finding { label: "Dependencies", outcome, is_vital }
}

/// The agent runs without a plugin, unless that is its memory or model, which have lines of their own, or a guard.
async fn plugins(plugins: &Plugins, project: &Project) -> Vec<Finding> {
    let doubt = |message: String| Finding::minor("Plugins", Err(Error::new(ErrorKind::Config, message)));
    let mut findings = Vec::new();
    for plugin in plugins.statuses() {
        let title = format!("{} {}", plugin.name, plugin.version).trim_end().to_owned();
        let outcome = match (plugin.status, plugin.error) {
            (State::Active, None) => Ok(format!("{title} is ACTIVE")),
            (_, error) if !plugin.enabled => Ok(format!("{title} is off: {}", error.unwrap_or_default())),
            (status, error) => Err(Error::new(
                ErrorKind::Failed,
                format!("{title} is {}: {}", status.as_str(), error.unwrap_or_default()),
            )),
        };
        findings.push(Finding { label: "Plugin", outcome, is_vital: plugin.fail_closed });
    }
    if findings.is_empty() {
        findings.push(Finding::minor("Plugins", Ok("none".into())));
    }
    findings.extend(providers::unused(plugins, project).await.into_iter().map(doubt));
    if let Ok(python) = find_python(project, project.main())
        && let Some(version) = python.clashing_package(&project.folder).await
    {
        findings.push(doubt(format!(
            "the package hermes-agent {version} is installed for {}. It is Nous Research's program of the same name, \
             and plugins here don't need it: in their processes `hermes_agent` is this program's SDK\n  \
             help: its `hermes` command may hide this one; if you don't use it, run `pip uninstall hermes-agent`",
            python.path.display()
        )));
    }
    findings
}

fn files(agent: &Definition) -> String {
    let files: Vec<_> = agent.files.iter().map(|file| file.to_string_lossy()).collect();
    if files.is_empty() { "none found, so every setting has its default".into() } else { files.join(" + ") }
}

/// One model that answers is enough to run.
async fn connections(models: &[std::sync::Arc<dyn Model>]) -> impl Iterator<Item = Finding> {
    let outcomes = join_all(models.iter().map(|model| check(&**model))).await;
    let is_vital = outcomes.iter().all(Result::is_err);
    let labels = std::iter::once("Connection").chain(std::iter::repeat("Fallback"));
    let outcomes = outcomes.into_iter().map(|outcome| outcome.map(|found| format!("OK, {found}")));
    labels.zip(outcomes).map(move |(label, outcome)| Finding { label, outcome, is_vital })
}

async fn check(model: &dyn Model) -> Result<String> {
    tokio::time::timeout(CHECK_LIMIT, model.check(&CallContext::new("doctor", CHECK_LIMIT)))
        .await
        .unwrap_or_else(|_| {
            let message = format!("{} did not answer within {} s", model.name(), CHECK_LIMIT.as_secs());
            Err(Error::new(ErrorKind::Timeout, message)
                .remedy("check that the server is up and has loaded its model"))
        })
}
