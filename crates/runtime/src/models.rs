//! From a `model` block to something that answers.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Model, Object, Result};
use hermes_config::{Capability, Connection, Definition, ModelConfig, Project, Provider};
use hermes_dispatch::{Fallback, Retry};
use hermes_models::Settings;
use hermes_plugins::{LocalModel, Plugins, Surroundings};
use hermes_protocol::methods::ChatEngineConfig;
use parking_lot::Mutex;
use serde_json::json;

use crate::providers;

/// Agents that name the same local model share one copy of it, for as long as any of them is left.
#[derive(Default)]
pub(crate) struct Models(Mutex<Vec<Weak<LocalModel>>>);

impl Models {
    /// The agent's own model, then its fallbacks.
    pub async fn chain(
        &self,
        project: &Project,
        agent: &Definition,
        plugins: &Plugins,
    ) -> Result<Vec<Arc<dyn Model>>> {
        let mut models = Vec::new();
        for (index, connection) in agent.config.model.chain().into_iter().enumerate() {
            models
                .push(self.connect(project, agent, connection, &ModelConfig::pointer(index), plugins).await?);
        }
        Ok(models)
    }

    pub async fn connect(
        &self,
        project: &Project,
        agent: &Definition,
        connection: Connection,
        pointer: &str,
        plugins: &Plugins,
    ) -> Result<Arc<dyn Model>> {
        if let Some(Provider::Plugin(name)) = &connection.provider {
            let name = providers::named(plugins, name, Capability::ModelProvider, Provider::BUILT_IN).await;
            let name = name.map_err(|error| agent.blame(&format!("{pointer}/provider"), error))?;
            let patience = connection.first_token_timeout.map(Into::into);
            return Ok(Arc::new(plugins.model(&name, options(connection), patience)));
        }
        if connection.is_remote() {
            return hermes_models::connect(settings(connection))
                .map_err(|error| agent.blame(pointer, error).into());
        }
        let Connection { local, context_size, max_tokens, temperature, threads, .. } = connection;
        let model =
            local_name(project, local).map_err(|error| agent.blame(&format!("{pointer}/local"), error))?;
        let config =
            ChatEngineConfig { model, context_size, max_tokens, temperature, threads, embeds: false };
        Ok(self.shared(project, agent, config))
    }

    pub fn shared(&self, project: &Project, agent: &Definition, config: ChatEngineConfig) -> Arc<LocalModel> {
        if let Some(shared) = self.local().into_iter().find(|model| *model.config() == config) {
            return shared;
        }
        let surroundings = Surroundings::new(project, agent, &["HF_TOKEN".into()]);
        let model = Arc::new(LocalModel::new(config, surroundings, project.lookup.engines.clone()));
        self.0.lock().push(Arc::downgrade(&model));
        model
    }

    pub async fn stop(&self) {
        for model in self.local() {
            model.stop().await;
        }
    }

    fn local(&self) -> Vec<Arc<LocalModel>> {
        let mut models = self.0.lock();
        models.retain(|model| model.strong_count() > 0);
        models.iter().filter_map(Weak::upgrade).collect()
    }
}

pub(crate) fn with_retry(agent: &Definition, models: Vec<Arc<dyn Model>>) -> Arc<dyn Model> {
    Arc::new(Fallback { models, retry: retry(agent) })
}

pub(crate) fn retry(agent: &Definition) -> Retry {
    let retry = &agent.config.task.retry;
    let delay = Duration::from_secs_f64(retry.delay);
    Retry { max_attempts: retry.max_attempts, delay, backoff: retry.backoff }
}

fn settings(connection: Connection) -> Settings {
    Settings {
        provider: match connection.provider {
            Some(Provider::Anthropic) => hermes_models::Provider::Anthropic,
            _ => hermes_models::Provider::OpenAi,
        },
        endpoint: connection.endpoint,
        api_key: connection.api_key,
        model_name: connection.model_name,
        temperature: connection.temperature,
        max_tokens: connection.max_tokens,
        headers: connection.headers.into_iter().collect(),
        extra_body: connection.extra_body,
        first_token_timeout: connection.first_token_timeout.map(Into::into),
        starts_in_reasoning: connection.starts_in_reasoning.unwrap_or_default(),
        replay_reasoning: connection.replay_reasoning,
    }
}

/// What a model-provider plugin is told of the `model` block.
fn options(connection: Connection) -> Object {
    let Connection { endpoint, api_key, model_name, temperature, max_tokens, extra_body, .. } = connection;
    let set = [
        ("endpoint", json!(endpoint)),
        ("api_key", json!(api_key)),
        ("model_name", json!(model_name)),
        ("temperature", json!(temperature)),
        ("max_tokens", json!(max_tokens)),
    ];
    set.into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.into(), value))
        .chain(extra_body)
        .collect()
}

/// A path if there is such a file, else a hub repository; none for the default model.
pub(crate) fn local_name(project: &Project, typed: Option<String>) -> Result<Option<String>> {
    let Some(typed) = typed.filter(|name| !["default", "true"].contains(&&*name.to_lowercase())) else {
        return Ok(None);
    };
    let path = project.path(&typed);
    let is_repository = typed.matches('/').count() == 1
        && !typed.starts_with(['.', '/', '~'])
        && !typed.to_lowercase().ends_with(".gguf");
    match (path.exists(), is_repository) {
        (true, _) => Ok(Some(path.to_string_lossy().into_owned())),
        (false, true) => Ok(Some(typed)),
        (false, false) => {
            Err(Error::new(ErrorKind::Config, format!("there is no model at {}", path.display()))
                .remedy("give a GGUF file, a hub repository as owner/name, or `default`"))
        }
    }
}
