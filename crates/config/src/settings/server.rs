use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerConfig {
    /// The address to listen on. The default is 127.0.0.1, and any beyond loopback needs a `token`.
    pub host: String,
    /// The default is 8000, and 0 takes a free one.
    pub port: u16,
    /// The bearer token that callers must send.
    #[schemars(extend("writeOnly" = true))]
    pub token: Option<String>,
    /// Web pages that may call the server from a browser, such as https://chat.example.com.
    pub allowed_origins: Vec<String>,
    /// Seconds that tasks get to finish after SIGTERM. The default is 30.
    #[schemars(range(max = 86_400))]
    pub drain_timeout: f64,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 8000,
            token: None,
            allowed_origins: Vec::new(),
            drain_timeout: 30.0,
        }
    }
}
