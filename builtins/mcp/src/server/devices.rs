//! The devices of a running `hermes serve`, which alone holds their connections.
//!
//! They come as the very tools that its own agent has, so the same hooks and `approvals` rules fit them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use hermes_api::{CallContext, Error, ErrorKind, Extension, Extensions, Object, Result, Tool, ToolSpec};
use hermes_http::{reqwest::Url, root_cause};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::LOOK_EVERY;

const LIST: &str = "device_list";
const PATIENCE: Duration = Duration::from_secs(3);

/// Gives the URL and the token of the hub that is running now, if one is.
pub type FindHub = Arc<dyn Fn() -> Option<(String, String)> + Send + Sync>;

pub struct Devices(Mutex<Arc<Extension>>);

#[derive(Clone)]
struct Hub(FindHub);

struct DeviceTool {
    hub: Hub,
    spec: ToolSpec,
}

impl Devices {
    /// Follows hubs and devices as they come and go, for as long as it is held.
    pub async fn follow(find: FindHub) -> Arc<Self> {
        let hub = Hub(find);
        let devices = Arc::new(Self(Mutex::new(hub.offer().await)));
        let held = Arc::downgrade(&devices);
        tokio::spawn(async move {
            while let Some(devices) = held.upgrade() {
                sleep(LOOK_EVERY).await;
                let offer = hub.offer().await;
                *devices.0.lock() = offer;
            }
        });
        devices
    }
}

impl Extensions for Devices {
    fn current(&self) -> Vec<Arc<Extension>> {
        vec![self.0.lock().clone()]
    }
}

impl Hub {
    /// With no hub or no device, one tool is left to say so.
    async fn offer(&self) -> Arc<Extension> {
        let listed = timeout(PATIENCE, self.ask::<Vec<ToolSpec>>(None)).await;
        let specs = listed.ok().and_then(Result::ok).filter(|specs| !specs.is_empty()).unwrap_or_else(|| {
            let (description, parameters) =
                ("Find devices.".into(), json!({"type": "object", "properties": {}}));
            vec![ToolSpec { name: LIST.into(), description, parameters, read_only: false, asks: false }]
        });
        let tools = specs.into_iter().map(|spec| Arc::new(DeviceTool { hub: self.clone(), spec }) as _);
        Arc::new(Extension { name: "devices".into(), tools: tools.collect(), ..Extension::default() })
    }

    /// Calls a tool, or with none, lists them.
    async fn ask<T: DeserializeOwned>(&self, call: Option<(&str, &Object)>) -> Result<T> {
        let unavailable = |message: String| Error::new(ErrorKind::Unavailable, message);
        let lost = |error| {
            let cause = root_cause(error);
            unavailable(format!("the device hub broke off, and a command may or may not have run: {cause}"))
        };
        let found = (self.0)().and_then(|(url, token)| Some((Url::parse(&url).ok()?, token)));
        let (mut url, token) = found.ok_or_else(|| {
            unavailable("no device hub is running; devices need `hermes serve` to run in this project".into())
        })?;
        let path = ["api", "v1", "hub", "tools"].into_iter().chain(call.map(|(name, _)| name));
        url.path_segments_mut().map(|mut parts| _ = parts.extend(path)).ok();
        let client = hermes_http::client(&url).no_proxy().build().map_err(lost)?;
        let request = match call {
            Some((_, arguments)) => client.post(url).json(&json!({"arguments": arguments})),
            None => client.get(url),
        };
        let response = request.bearer_auth(token).send().await.map_err(lost)?;
        if response.status().is_success() {
            return response.json().await.map_err(lost);
        }
        let refusal: Value = response.json().await.map_err(lost)?;
        let kind = ErrorKind::deserialize(&refusal["error"]).unwrap_or(ErrorKind::Failed);
        let error = Error::new(kind, refusal["message"].as_str().unwrap_or("the device hub refused"));
        Err(Error { remedy: refusal["remedy"].as_str().map(Into::into), ..error })
    }
}

#[async_trait]
impl Tool for DeviceTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: &Object, _: &CallContext) -> Result<String> {
        match self.hub.ask::<hermes_protocol::methods::Content>(Some((&self.spec.name, arguments))).await {
            Err(error) if error.kind == ErrorKind::NotFound && self.spec.name == LIST => {
                Ok(json!({"devices": []}).to_string())
            }
            outcome => Ok(outcome?.content),
        }
    }
}
