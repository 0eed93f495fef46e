use std::collections::BTreeMap;

use hermes_api::Object;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Seconds;

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelConfig {
    #[serde(flatten)]
    pub connection: Connection,
    /// Further models, tried in order. One that names no place of its own takes the rest from this block.
    #[schemars(length(max = 16))]
    pub fallback: Vec<Fallback>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("x-short" = "model_name"))]
pub struct Fallback {
    #[serde(flatten)]
    pub connection: Connection,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    #[serde(untagged)]
    Plugin(String),
}

impl Provider {
    pub const BUILT_IN: &[&str] = &["openai", "anthropic"];
}

// It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Connection {
    /// The server's full URL, or its base.
    #[schemars(extend("format" = "uri", "examples" = ["http://127.0.0.1:8080/v1"]))]
    pub endpoint: Option<String>,
    /// Which API the server speaks. With no `endpoint`, that company's own service is used.
    /// Any other word is the name of a model-provider plugin.
    #[schemars(with = "Option<String>", extend("enum" = Provider::BUILT_IN, "x-open" = true))]
    pub provider: Option<Provider>,
    #[schemars(extend("writeOnly" = true))]
    pub api_key: Option<String>,
    pub model_name: Option<String>,
    /// A model to run on this machine: a GGUF file, a hub repository as owner/name, or `default`.
    pub local: Option<String>,
    #[schemars(range(max = 2))]
    pub temperature: Option<f64>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub max_tokens: Option<u32>,
    /// Further HTTP headers.
    pub headers: BTreeMap<String, String>,
    /// Laid over each request's body.
    pub extra_body: Object,
    /// Seconds that the server may stay silent.
    pub first_token_timeout: Option<Seconds>,
    /// The model's replies start inside their reasoning, with no opening tag.
    pub starts_in_reasoning: Option<bool>,
    /// Whether the model gets its earlier reasoning back.
    pub replay_reasoning: Option<bool>,
    /// A local model's window, in tokens.
    #[schemars(range(min = 256, max = 10_000_000))]
    pub context_size: Option<u32>,
    /// How many threads a local model uses.
    #[schemars(range(min = 1, max = 1024))]
    pub threads: Option<u32>,
}

impl ModelConfig {
    /// Where the model at this index of the chain is written, as a JSON pointer.
    pub fn pointer(index: usize) -> String {
        index.checked_sub(1).map_or("/model".into(), |index| format!("/model/fallback/{index}"))
    }

    /// The models to try, in order. A key is never passed on to a server that it wasn't written for.
    pub fn chain(&self) -> Vec<Connection> {
        let fallbacks = self.fallback.iter().map(|Fallback { connection }| {
            match connection.is_remote() || connection.local.is_some() {
                true => connection.clone(),
                false => connection.clone().or(&self.connection),
            }
        });
        std::iter::once(self.connection.clone()).chain(fallbacks).collect()
    }
}

impl Connection {
    pub fn is_remote(&self) -> bool {
        self.local.is_none() && (self.endpoint.is_some() || self.provider.is_some())
    }

    /// Where the model is, without the parts of a URL that may be secret.
    pub fn describe(&self) -> String {
        let url = self.endpoint.as_ref().and_then(|endpoint| url::Url::parse(endpoint).ok());
        let place = match (url, &self.provider) {
            _ if !self.is_remote() => {
                return format!("local ({})", self.local.as_deref().unwrap_or("default"));
            }
            (_, Some(Provider::Plugin(name))) => format!("the plugin {name}"),
            (Some(url), _) => url.origin().ascii_serialization() + url.path(),
            (None, Some(Provider::Anthropic)) => "Anthropic's service".into(),
            (None, _) => "OpenAI's service".into(),
        };
        self.model_name.iter().fold(place, |place, name| format!("{place} ({name})"))
    }

    /// Takes what is unset from `base`.
    pub(crate) fn or(self, base: &Self) -> Self {
        let base = base.clone();
        Self {
            local: if self.is_remote() { None } else { self.local.or(base.local) },
            endpoint: self.endpoint.or(base.endpoint),
            provider: self.provider.or(base.provider),
            api_key: self.api_key.or(base.api_key),
            model_name: self.model_name.or(base.model_name),
            temperature: self.temperature.or(base.temperature),
            max_tokens: self.max_tokens.or(base.max_tokens),
            headers: base.headers.into_iter().chain(self.headers).collect(),
            extra_body: base.extra_body.into_iter().chain(self.extra_body).collect(),
            first_token_timeout: self.first_token_timeout.or(base.first_token_timeout),
            starts_in_reasoning: self.starts_in_reasoning.or(base.starts_in_reasoning),
            replay_reasoning: self.replay_reasoning.or(base.replay_reasoning),
            context_size: self.context_size.or(base.context_size),
            threads: self.threads.or(base.threads),
        }
    }
}
