//! Wires an agent, and every agent that its router can reach, from their definitions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fancy_regex::Regex;
use futures_util::future::{BoxFuture, join_all};
use hermes_agent::{Agent, Cache, Destination, History, Mode, Router, Rule, Summariser, Target, Toolbox};
use hermes_api::{Extensions, Model, Result};
use hermes_config::{CacheKey, Capability, Definition, Problem, Problems, Project, suggest};
use hermes_plugins::Worker;

use crate::{
    approvals, builtins,
    cluster::Borrowed,
    commons::Commons,
    devices::Tools,
    errand::Errands,
    extensions::AllExtensions,
    functions::{self, Functions, Own},
    models::with_retry,
    providers,
};

/// What the agents of one assembly run on.
pub(crate) struct Crew {
    pub commons: Arc<Commons>,
    workers: Vec<Worker>,
}

impl Crew {
    pub async fn warn_of_unused(&self, project: &Project) {
        providers::unused(&self.commons.plugins, project)
            .await
            .iter()
            .for_each(|notice| tracing::warn!("{notice}"));
    }

    pub async fn close(&self) {
        tokio::join!(self.commons.close(), join_all(self.workers.iter().map(Worker::stop)));
    }
}

pub(crate) struct Assembly<'a> {
    crew: Crew,
    project: &'a Project,
    own: Own,
    /// None for an agent that is still being built, which is how a circle shows.
    agents: HashMap<&'a str, Option<Arc<Agent>>>,
    /// The name of each of their tools, and where it is written.
    places: Vec<(String, String)>,
}

impl<'a> Assembly<'a> {
    pub fn new(project: &'a Project, own: Own, commons: &Arc<Commons>) -> Self {
        let crew = Crew { commons: commons.clone(), workers: Vec::new() };
        Self { crew, project, own, agents: HashMap::new(), places: Vec::new() }
    }

    /// Until now, the plugins have heard nothing of what was built. `main` is the agent that they reach
    /// outside any task.
    pub fn finish(self, main: Option<&Arc<Agent>>) -> Crew {
        let errands = Errands {
            agent: main.map(Arc::downgrade).unwrap_or_default(),
            secrets: self.project.secrets.clone(),
        };
        self.crew.commons.plugins.attach(Arc::new(errands));
        self.crew.commons.plugins.reserve(self.places);
        self.crew
    }

    pub fn agent(&mut self, definition: &'a Definition) -> BoxFuture<'_, Result<Arc<Agent>>> {
        Box::pin(async move {
            if let Some(Some(built)) = self.agents.get(&*definition.name) {
                return Ok(built.clone());
            }
            self.agents.insert(&definition.name, None);
            let agent = self.build(definition).await.map(Arc::new);
            match &agent {
                Ok(agent) => self.agents.insert(&definition.name, Some(agent.clone())),
                Err(_) => self.agents.remove(&*definition.name),
            };
            agent
        })
    }

    async fn build(&mut self, definition: &'a Definition) -> Result<Agent> {
        let (config, task) = (&definition.config, &definition.config.task);
        let Commons { plugins, models, storage, .. } = &*self.crew.commons.clone();
        let mut functions =
            functions::load(self.project, definition, &self.own, plugins, &mut self.crew.workers).await?;
        let built_in = builtins::fit(self.project, definition, &self.crew.commons, &mut functions).await?;
        self.places.append(&mut functions.places);
        plugins.known().await;
        let model = with_retry(definition, models.chain(self.project, definition, plugins).await?);
        let devices = self.crew.commons.hub.get().filter(|_| config.agent.devices != Some(false));
        let devices = devices.map(|hub| Arc::new(Tools(hub.clone())) as _).or(self.own.devices.clone());
        let borrowed = Borrowed::by(definition, &self.crew.commons).map(|it| it.beside(&functions.tools));
        let extensions =
            Arc::new(AllExtensions { built_in, plugins: plugins.view(definition), borrowed, devices });
        let approver = approvals::approver(definition, &functions, &self.crew.commons)?;
        let history = self.history(definition, &model).await?;
        Ok(Agent {
            name: definition.name.clone(),
            instructions: config.agent.instructions.clone(),
            model,
            router: self.router(definition, &functions).await?,
            tools: Toolbox::new(functions.tools, extensions.clone(), approver, task.max_result_bytes),
            extensions,
            history,
            cache: (task.cache.ttl > 0.0).then(|| Cache {
                store: storage.database.keys.clone(),
                ttl: Duration::from_secs_f64(task.cache.ttl),
                by_context: task.cache.key == CacheKey::Context,
            }),
            timeout: task.timeout.into(),
            max_steps: task.max_steps,
        })
    }

    async fn history(&self, definition: &Definition, model: &Arc<dyn Model>) -> Result<History> {
        let Commons { storage, models, plugins, .. } = &*self.crew.commons;
        let config = definition.config.memory.clone().unwrap_or_default();
        let mut summariser =
            config.summary().map(|summary| Summariser { model: model.clone(), trigger: summary.trigger });
        let own = config.summary().and_then(|summary| summary.model(&definition.config.model));
        if let Some((summariser, own)) = summariser.as_mut().zip(own) {
            let own = models.connect(self.project, definition, own, "/memory/summary", plugins).await?;
            summariser.model = with_retry(definition, vec![own]);
        }
        Ok(History {
            memory: storage.memory(self.project, definition, plugins).await?,
            window: config.window(),
            summariser,
        })
    }

    /// What a broken plugin, or another node's absence, may be the cause of must not keep the agent from running.
    fn report(&self, problem: Problem, problems: &mut Problems) {
        let commons = &self.crew.commons;
        match commons.node.get().is_some() || providers::any_is_down(&commons.plugins, self.project) {
            true => tracing::warn!("{problem}"),
            false => problems.push(problem),
        }
    }

    async fn router(&mut self, definition: &'a Definition, functions: &Functions) -> Result<Router> {
        let (config, mut problems, mut rules) = (&definition.config.router, Problems::default(), Vec::new());
        for (index, rule) in config.rules.iter().enumerate() {
            if rule.pattern.is_none()
                && config.mode == hermes_config::Mode::Keyword
                && providers::providing(&self.crew.commons.plugins, Capability::Intent).is_empty()
            {
                let message = "with no intent plugin, a rule with no pattern never matches in keyword mode";
                let remedy =
                    "add a `pattern` (in quotes if it starts with #), or set `router.mode` to hybrid or llm";
                self.report(
                    definition.problem(&format!("/router/rules/{index}/pattern"), message, remedy),
                    &mut problems,
                );
            }
            let pointer = format!("/router/rules/{index}/handler");
            let found =
                self.destination(definition, functions, &rule.handler, &pointer, &mut problems).await?;
            rules.extend(found.map(|destination| Rule {
                name: rule.name.clone().unwrap_or_else(|| destination.name.clone()),
                // Loading has refused any pattern that doesn't compile.
                pattern: rule.pattern.as_ref().and_then(|pattern| Regex::new(pattern).ok()),
                description: rule.description.clone(),
                destination,
                timeout: rule.timeout.map(Into::into),
            }));
        }
        let default = config.default.as_deref().unwrap_or("chat");
        let default =
            self.destination(definition, functions, default, "/router/default", &mut problems).await?;
        let default = default.unwrap_or(Destination { name: "chat".into(), target: Target::Chat });
        let mode = match config.mode {
            hermes_config::Mode::Keyword => Mode::Keyword,
            hermes_config::Mode::Hybrid => Mode::Hybrid,
            hermes_config::Mode::Llm => Mode::Llm,
        };
        let commands = Destination::commands(Arc::new(self.crew.commons.plugins.view(definition)));
        Ok(problems.or(Router { mode, rules, default, commands })?)
    }

    /// Gives none for a mistake, and for an inherited rule that doesn't apply to this agent: one that
    /// hands on to an agent, or names a tool or handler that this agent lacks.
    async fn destination(
        &mut self,
        definition: &'a Definition,
        functions: &Functions,
        name: &str,
        pointer: &str,
        problems: &mut Problems,
    ) -> Result<Option<Destination>> {
        let mut added = self.crew.commons.plugins.view(definition).current();
        if let Some(borrowed) = Borrowed::by(definition, &self.crew.commons) {
            borrowed.add_tools(&mut added);
        }
        let tools = || {
            let added = added.iter().flat_map(|extension| &extension.tools);
            functions.tools.iter().chain(added).map(|tool| tool.spec().name.as_str())
        };
        let agents = &self.project.agents[1..];
        let target = if name.eq_ignore_ascii_case("chat") {
            Target::Chat
        } else if let Some((_, handler)) = functions.handlers.iter().find(|(known, _)| known == name) {
            Target::Handler(handler.clone())
        } else if let Some(agent) = Definition::called(name, agents).filter(|_| !definition.inherits(pointer))
        {
            if matches!(self.agents.get(&*agent.name), Some(None)) {
                let message =
                    format!("`{}` hands tasks to `{name}`, which leads back to it", definition.name);
                problems.push(definition.problem(pointer, message, "let one of them answer with `chat`"));
                return Ok(None);
            }
            Target::Agent(self.agent(agent).await?)
        } else if tools().any(|known| known == name) || name.starts_with("device_") {
            Target::Tool
        } else if definition.inherits(pointer) {
            return Ok(None);
        } else {
            let handlers = functions.handlers.iter().map(|(known, _)| known.as_str());
            let known = ["chat"].into_iter().chain(handlers).chain(agents.iter().map(|agent| &*agent.name));
            let message =
                format!("the handler `{name}` is not in `handlers`, `tools`, agents/ or an active plugin");
            self.report(definition.problem(pointer, message, suggest(name, known.chain(tools()))), problems);
            Target::Tool
        };
        Ok(Some(Destination { name: name.to_owned(), target }))
    }
}
