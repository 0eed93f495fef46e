//! MCP servers. Each runs as a plugin of its name, whose block is made from the server's entry.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Definition, PluginSettings, Problems, Project, node::fold, same_name};

const MAX_SERVERS: usize = 64;
const MAX_NAME_BYTES: usize = 32;
/// The key in the plugin's block that holds the entry.
const ENTRY: &str = "mcp_server";
/// The bridge gives up this long before the host would, since it can say more about why.
const HEAD_START: Duration = Duration::from_secs(5);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpServerConfig {
    /// A program that speaks MCP on its standard input and output.
    pub command: Option<String>,
    #[schemars(length(max = 1000))]
    pub args: Vec<Verbatim>,
    /// Added to the program's environment.
    pub env: BTreeMap<String, Verbatim>,
    /// Where the program runs. The default is the config's folder.
    pub cwd: Option<String>,
    /// A server that speaks streamable HTTP, in place of `command`.
    #[schemars(extend("format" = "uri", "examples" = ["http://127.0.0.1:3000/mcp"]))]
    pub url: Option<String>,
    /// Sent with every request to `url`.
    pub headers: BTreeMap<String, String>,
    /// Seconds for one call. The default is 60.
    #[schemars(range(min = 0.001, max = 315_360_000))]
    timeout: Option<f64>,
    /// Seconds to start, and to list its tools. The default is 30.
    #[schemars(range(min = 0.001, max = 86_400))]
    connect_timeout: Option<f64>,
    /// Which of its tools the model gets. The default is all.
    pub tools: McpToolFilter,
    /// If false, it is not started.
    enabled: Option<bool>,
    /// As other clients write `enabled: false`.
    disabled: bool,
    /// As other clients name the transport. `command` or `url` says it already.
    r#type: Option<Transport>,
    /// The same as `type`.
    transport: Option<Transport>,
    /// Other clients have it. It has no effect.
    description: Option<String>,
    /// Other clients have it. It has no effect: see `approvals`.
    auto_approve: Vec<String>,
    /// Other clients have it. It has no effect: see `approvals`.
    always_allow: Vec<String>,
}

// Text that is passed on as it is, even if it is empty or has spaces around it.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("format" = "verbatim"))]
pub struct Verbatim(pub String);

/// Names are the server's own, and may end in `*`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpToolFilter {
    /// Only these.
    #[schemars(length(max = 1000))]
    pub include: Option<Vec<String>>,
    /// Never these.
    #[schemars(length(max = 1000))]
    pub exclude: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Transport {
    Stdio,
    Http,
    StreamableHttp,
    Sse,
}

/// All that the bridge to one server is told.
#[derive(Serialize, Deserialize)]
pub struct McpEntry {
    pub name: String,
    /// The config that names it.
    pub file: String,
    pub server: McpServerConfig,
}

impl McpServerConfig {
    pub fn connect_timeout(&self) -> Duration {
        Duration::from_secs_f64(self.connect_timeout.unwrap_or(30.0))
    }

    fn is_off(&self) -> bool {
        self.disabled || self.enabled == Some(false)
    }

    /// The key that is wrong, how, and the remedy.
    fn fault(&self) -> Option<(&'static str, &'static str, &'static str)> {
        let (key, transport) = self.r#type.map_or(("transport", self.transport), |it| ("type", Some(it)));
        let is_local = !self.args.is_empty() || !self.env.is_empty() || self.cwd.is_some();
        Some(match (self.command.is_some(), self.url.is_some(), transport) {
            (.., Some(Transport::Sse)) => (
                key,
                "MCP's old SSE transport is not spoken, only stdio and streamable HTTP",
                "give the server's streamable HTTP address, which often ends in /mcp, and remove this line",
            ),
            (false, false, _) => {
                ("", "this MCP server has neither `command` nor `url`", "add the one that its guide gives")
            }
            (true, true, _) => ("url", "an MCP server has either a `command` or a `url`", "keep one"),
            (true, _, Some(Transport::Http | Transport::StreamableHttp))
            | (_, true, Some(Transport::Stdio)) => {
                (key, "stdio goes with `command`, and HTTP with `url`", "remove this line")
            }
            (true, ..) if !self.headers.is_empty() => {
                ("headers", "only a server with a `url` is sent headers", "give a program its keys in `env`")
            }
            (_, true, _) if is_local => (
                "url",
                "`args`, `env` and `cwd` are for a server with a `command`",
                "remove them, and give this one its keys in `headers`",
            ),
            _ => return None,
        })
    }
}

impl McpEntry {
    /// From what its plugin is given.
    pub fn of(config: &Value) -> Option<Self> {
        Self::deserialize(&config[ENTRY]).ok()
    }
}

impl PluginSettings {
    /// The settings that an entry of `mcp_servers` stands for, if this block is a server's.
    pub(crate) fn of_mcp_server(&self) -> Option<Value> {
        let entry = self.own.get(ENTRY)?;
        let server = McpEntry::deserialize(entry).ok()?.server;
        let startup = (server.connect_timeout() + HEAD_START).as_millis() as u64;
        let timeout = server.timeout.map(|seconds| (seconds * 1000.0) as u64);
        Some(json!({ENTRY: entry, "startup_timeout_ms": startup, "timeout_ms": timeout}))
    }
}

impl Project {
    pub fn is_mcp_server(&self, plugin: &str) -> bool {
        self.main().config.mcp_servers.keys().any(|name| same_name(name, plugin))
    }
}

impl Definition {
    /// The same however its file was named. Empty if it has none.
    pub fn real_file(&self) -> String {
        let real = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
        self.files.first().map(real).unwrap_or_default().to_string_lossy().into_owned()
    }

    fn plugin_block(&mut self, name: &str) -> &mut PluginSettings {
        let written = self.config.plugins.keys().find(|key| same_name(key, name)).cloned();
        self.config.plugins.entry(written.unwrap_or(name.into())).or_default()
    }
}

/// Gives each server a block in `plugins`, so that all that holds for a plugin's settings holds for its entry.
pub(crate) fn as_plugins(agents: &mut [Definition], notices: &mut Vec<String>) -> Result<(), Problems> {
    let ([main, others @ ..], mut problems) = (agents, Problems::default()) else { return Ok(()) };
    let servers = main.config.mcp_servers.clone();
    for agent in others {
        for (name, own) in agent.config.mcp_servers.clone() {
            let switchless = |server: &McpServerConfig| McpServerConfig {
                enabled: None,
                disabled: false,
                ..server.clone()
            };
            match servers.get(&name).filter(|shared| switchless(shared) == switchless(&own)) {
                Some(shared) if *shared == own => {}
                Some(_) if own.is_off() => agent.plugin_block(&name).enabled = Some(false),
                _ => problems.push(agent.problem(
                    &format!("/mcp_servers/{name}"),
                    "a file in agents/ can only switch an MCP server off, with `enabled: false`",
                    "move this setting to the main config",
                )),
            }
        }
    }
    for (name, server) in servers {
        if !server.auto_approve.is_empty() || !server.always_allow.is_empty() {
            notices.push(format!(
                "`autoApprove` and `alwaysAllow` in `mcp_servers.{name}` have no effect; \
                 write `approvals: {{{name}_TOOL: allow}}`"
            ));
        }
        let file = main.real_file();
        let block = main.plugin_block(&name);
        block.enabled = server.is_off().then_some(false).or(block.enabled);
        block.own.insert(ENTRY.into(), json!(McpEntry { name, file, server }));
    }
    problems.or(())
}

/// The mistakes that involve more than one key.
pub(crate) fn check(config: &super::Config, report: &mut super::Report<'_>) {
    if config.mcp_servers.len() > MAX_SERVERS {
        return report("/mcp_servers", "there are more than 64 MCP servers", "remove some");
    }
    let mut names = std::collections::HashSet::new();
    for (name, server) in &config.mcp_servers {
        let pointer = format!("/mcp_servers/{name}");
        if fold(name).is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.contains(|c: char| c.is_control() || c == '/')
        {
            let message =
                "a server's name has from 1 to 32 bytes and no slash, since it begins each tool's name";
            report(&pointer, message, "rename it, with a short word such as `github`");
        } else if !names.insert(fold(name)) {
            report(&pointer, "another server's name differs only in case, `-` or `_`", "rename one");
        }
        if let Some((key, message, remedy)) = server.fault().filter(|_| !server.is_off()) {
            report(&format!("{pointer}/{key}"), message, remedy);
        }
    }
}
