//! Wires an agent, and every agent that its router can reach, from their definitions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fancy_regex::Regex;
use futures_util::future::{BoxFuture, join_all};
use hermes_agent::{Agent, Cache, Destination, History, Mode, Router, Rule, Summariser, Target, Toolbox};
use hermes_api::{ApproveAll, Model, Result};
use hermes_config::{CacheKey, Definition, Problems, Project, suggest};
use hermes_plugins::Worker;

use crate::{
    functions::{self, Functions},
    models::{Models, with_retry},
    storage::Storage,
};

/// What has to be closed when the agent ends.
pub(crate) struct Parts {
    pub storage: Storage,
    pub models: Models,
    workers: Vec<Worker>,
}

impl Parts {
    pub async fn close(&self) {
        tokio::join!(
            self.storage.close(),
            self.models.stop(),
            join_all(self.workers.iter().map(Worker::stop))
        );
    }
}

pub(crate) struct Assembly<'a> {
    pub parts: Parts,
    project: &'a Project,
    /// None for an agent that is still being built, which is how a circle shows.
    agents: HashMap<&'a str, Option<Arc<Agent>>>,
}

impl<'a> Assembly<'a> {
    pub fn new(project: &'a Project) -> Self {
        let parts = Parts { storage: Storage::new(project), models: Models::default(), workers: Vec::new() };
        Self { parts, project, agents: HashMap::new() }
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
        let model = with_retry(definition, self.parts.models.chain(self.project, definition)?);
        let history = self.history(definition, &model)?;
        let functions = functions::load(self.project, definition, &mut self.parts.workers).await?;
        Ok(Agent {
            name: definition.name.clone(),
            instructions: config.agent.instructions.clone(),
            model,
            router: self.router(definition, &functions).await?,
            tools: Toolbox::new(functions.tools, Arc::new(ApproveAll), task.max_result_bytes),
            history,
            cache: (task.cache.ttl > 0.0).then(|| Cache {
                store: Arc::new(self.parts.storage.database.clone()),
                ttl: Duration::from_secs_f64(task.cache.ttl),
                by_context: task.cache.key == CacheKey::Context,
            }),
            timeout: task.timeout.into(),
            max_steps: task.max_steps,
        })
    }

    fn history(&mut self, definition: &Definition, model: &Arc<dyn Model>) -> Result<History> {
        let config = definition.config.memory.clone().unwrap_or_default();
        let summariser = config.summary().map(|summary| -> Result<_> {
            let model = match summary.model(&definition.config.model) {
                Some(own) => {
                    let own = self.parts.models.connect(self.project, definition, own, "/memory/summary")?;
                    with_retry(definition, vec![own])
                }
                None => model.clone(),
            };
            Ok(Summariser { model, trigger: summary.trigger })
        });
        let summariser = summariser.transpose()?;
        Ok(History {
            memory: self.parts.storage.memory(self.project, definition)?,
            window: config.window(),
            summariser,
        })
    }

    async fn router(&mut self, definition: &'a Definition, functions: &Functions) -> Result<Router> {
        let (config, mut problems, mut rules) = (&definition.config.router, Problems::default(), Vec::new());
        for (index, rule) in config.rules.iter().enumerate() {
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
        Ok(problems.or(Router { mode, rules, default })?)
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
        let tools = || functions.tools.iter().map(|tool| tool.spec().name.as_str());
        let agents = &self.project.agents[1..];
        let target = if name.eq_ignore_ascii_case("chat") {
            Target::Chat
        } else if let Some((_, handler)) = functions.handlers.iter().find(|(known, _)| known == name) {
            Target::Handler(handler.clone())
        } else if let Some(agent) =
            agents.iter().find(|agent| agent.is_called(name) && !definition.inherits(pointer))
        {
            if matches!(self.agents.get(&*agent.name), Some(None)) {
                let message =
                    format!("`{}` hands tasks to `{name}`, which leads back to it", definition.name);
                problems.push(definition.problem(pointer, message, "let one of them answer with `chat`"));
                return Ok(None);
            }
            Target::Agent(self.agent(agent).await?)
        } else if tools().any(|known| known == name) {
            Target::Tool
        } else {
            if !definition.inherits(pointer) {
                let handlers = functions.handlers.iter().map(|(known, _)| known.as_str());
                let known =
                    ["chat"].into_iter().chain(handlers).chain(agents.iter().map(|agent| &*agent.name));
                let message = format!("the handler `{name}` is not in `handlers`, `tools` or agents/");
                problems.push(definition.problem(pointer, message, suggest(name, known.chain(tools()))));
            }
            return Ok(None);
        };
        Ok(Some(Destination { name: name.to_owned(), target }))
    }
}
