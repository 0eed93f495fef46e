//! The `Model` that ties the parts together: send a request, and read its answer into a reply.

use std::{marker::PhantomData, time::Duration};

use async_trait::async_trait;
use hermes_api::{
    CallContext, Error, ErrorKind, Message, Model, ModelReply, ModelRequest, ProviderState, ReplySink,
    Result, Unwatched, text::excerpt,
};
use hermes_http::reqwest::Response;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Settings,
    draft::Draft,
    endpoint::Endpoint,
    failure::classify,
    framing::{Framing, Kind, Payload},
    limits::{ERROR_BYTES, MODEL_LIST_BYTES},
    protocol::{Outgoing, Protocol, Setback},
    quirks::{Quirks, Vendor},
    tools::Toolset,
    transport::{Patience, Transport, drain, read_some},
};

pub const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
/// How often one request is reworded for a server that refuses its form.
const MOST_REWORDINGS: usize = 4;
pub const LONGEST_CAUSE: usize = 600;

pub struct Client<P> {
    name: String,
    /// Marks the reasoning that this model made. Signatures hold for one model at one provider.
    origin: String,
    settings: Settings,
    vendor: Vendor,
    quirks: Mutex<Quirks>,
    transport: Transport,
    protocol: PhantomData<fn() -> P>,
}

#[async_trait]
impl<P: Protocol> Model for Client<P> {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        self.ask(request, sink, cx).await.map_err(|error| self.explain(error))
    }

    async fn check(&self, _cx: &CallContext) -> Result<String> {
        let Err(mut error) = self.probe().await else { return Ok(format!("{} answers", self.name)) };
        if error.kind == ErrorKind::NotFound
            && let Some(models) = self.listed_models().await
        {
            error.remedy = error.remedy.map(|remedy| format!("{remedy}; it lists {models}"));
        }
        Err(self.explain(error))
    }
}

impl<P: Protocol> Client<P> {
    pub fn new(mut settings: Settings) -> Result<Self> {
        settings.model_name.take_if(|name| name.is_empty());
        let endpoint = Endpoint::resolve(&settings)?;
        let vendor = Vendor::at(endpoint.host());
        let name = settings.model_name.clone().unwrap_or_else(|| endpoint.url.authority().to_owned());
        Ok(Self {
            origin: format!("{name} at {}", endpoint.shown()),
            name,
            quirks: Mutex::new(Quirks::expected(vendor, &settings)),
            settings,
            vendor,
            transport: Transport::new(endpoint),
            protocol: PhantomData,
        })
    }

    async fn ask(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        let tools = Toolset::new(request, self.settings.provider)?;
        let (response, patience) = self.send(request, &tools, Some(cx)).await?;
        self.receive(response, patience, &tools, sink).await
    }

    pub async fn replay(
        &self,
        request: &ModelRequest,
        response: Response,
        sink: &dyn ReplySink,
    ) -> Result<(Vec<u8>, ModelReply)> {
        let (settings, tools) = (&self.settings, &Toolset::new(request, self.settings.provider)?);
        let quirks = Quirks::expected(self.vendor, settings);
        let body = Self::write(&Outgoing { request, tools, settings, quirks, origin: &self.origin })?;
        let reply = self.receive(response, self.patience(None), tools, sink).await;
        Ok((body, reply.map_err(|error| self.explain(error))?))
    }

    fn write(outgoing: &Outgoing) -> Result<Vec<u8>> {
        P::request(outgoing)
            .map_err(|error| Error::new(ErrorKind::Input, format!("can't be sent this: {error}")))
    }

    async fn receive(
        &self,
        mut response: Response,
        patience: Patience,
        tools: &Toolset<'_>,
        sink: &dyn ReplySink,
    ) -> Result<ModelReply> {
        let mut draft = Draft::new(tools, self.settings.starts_in_reasoning);
        let protocol = self.read(&mut response, patience, &mut draft, sink, |draft| draft.closed).await?;
        drain(response).await;
        let (usage, truncated) = (draft.usage, draft.truncated);
        let mut message = draft.finish(sink).await?;
        let state = protocol.into_state(&message.tool_calls);
        message.provider_state = state.map(|data| ProviderState { origin: self.origin.clone(), data });
        Ok(ModelReply { model: self.name.clone(), message, usage, truncated })
    }

    /// Asks for one word and hangs up on its first token. A list of models would be cheaper still, but many
    /// servers have none, and some show theirs to any key.
    async fn probe(&self) -> Result<()> {
        let request = ModelRequest { messages: vec![Message::user("Say OK.")], ..ModelRequest::default() };
        let tools = Toolset::new(&request, self.settings.provider)?;
        let mut draft = Draft::new(&tools, false);
        let (mut response, patience) = self.send(&request, &tools, None).await?;
        self.read(&mut response, patience, &mut draft, &Unwatched, |draft| draft.closed || draft.has_begun())
            .await?;
        if draft.has_begun() { Ok(()) } else { draft.finish(&Unwatched).await.map(drop) }
    }

    async fn listed_models(&self) -> Option<String> {
        let patience = self.patience(None);
        let mut response = self.transport.get_models(&patience).await.ok()?;
        let list: Value =
            serde_json::from_str(&read_some(&mut response, MODEL_LIST_BYTES, &patience).await).ok()?;
        let names: Vec<_> =
            list["data"].as_array()?.iter().filter_map(|model| model["id"].as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// Sends `request` in a form that the server accepts, and remembers that form.
    async fn send(
        &self,
        request: &ModelRequest,
        tools: &Toolset<'_>,
        cx: Option<&CallContext>,
    ) -> Result<(Response, Patience)> {
        let (share, trace) = cx.map_or((None, None), |cx| (cx.patience, cx.trace.as_deref()));
        let known = || self.quirks.lock();
        let (settings, quirks) = (&self.settings, *known());
        let mut outgoing = Outgoing { request, tools, settings, quirks, origin: &self.origin };
        let mut rewordings = 0;
        loop {
            let patience = self.patience(share);
            let mut response = self.transport.post(Self::write(&outgoing)?, trace, &patience).await?;
            if response.status().is_success() {
                if rewordings > 0 {
                    *known() = outgoing.quirks;
                }
                return Ok((response, patience));
            }
            let body = read_some(&mut response, ERROR_BYTES, &patience).await;
            let refusal = classify(&response, &body, self.vendor);
            let Some(quirks) = outgoing.quirks.taught_by(&refusal, request, settings) else {
                return Err(refusal);
            };
            let refused = Self::write(&outgoing)?;
            outgoing.quirks = quirks;
            rewordings += 1;
            if rewordings > MOST_REWORDINGS || Self::write(&outgoing)? == refused {
                return Err(refusal);
            }
        }
    }

    /// Reads into `draft` until it is `enough` or the body ends.
    async fn read(
        &self,
        response: &mut Response,
        mut patience: Patience,
        draft: &mut Draft<'_>,
        sink: &dyn ReplySink,
        enough: fn(&Draft) -> bool,
    ) -> Result<P> {
        let (mut framing, mut protocol) = (Framing::default(), P::default());
        while let Some(bytes) = patience.wait(response.chunk()).await? {
            let mut alive = false;
            for payload in framing.push(&bytes)? {
                alive |= payload.kind != Kind::Ping;
                self.decode(&payload, response, &mut protocol, draft)?;
                draft.show(sink).await;
                if enough(draft) {
                    return Ok(protocol);
                }
            }
            if alive || framing.is_document() {
                patience.renew();
            }
        }
        if let Some(payload) = framing.finish()? {
            self.decode(&payload, response, &mut protocol, draft)?;
        }
        Ok(protocol)
    }

    fn decode(
        &self,
        payload: &Payload,
        response: &Response,
        protocol: &mut P,
        draft: &mut Draft,
    ) -> Result<()> {
        let json = payload.text();
        let outcome = match payload.kind {
            Kind::Event => protocol.event(&json, draft),
            Kind::Document => protocol.document(&json, draft),
            Kind::Error => Err(Setback::Reported),
            Kind::Ping => Ok(()),
        };
        outcome.map_err(|setback| match setback {
            Setback::Reported => classify(response, &json, self.vendor),
            Setback::Failed(error) => error,
        })
    }

    fn patience(&self, share: Option<Duration>) -> Patience {
        Patience::new(
            self.settings.first_token_timeout.unwrap_or(share.unwrap_or(Duration::MAX).min(DEFAULT_PATIENCE)),
        )
    }

    /// Completes a message such as "broke off". Secrets go before it is shortened, or half of one could stay.
    fn explain(&self, error: Error) -> Error {
        let endpoint = &self.transport.endpoint;
        let error = endpoint.secrets.redact_error(error);
        Error {
            message: format!("the model at {} {}", endpoint.shown(), excerpt(&error.message, LONGEST_CAUSE)),
            remedy: error.remedy.as_deref().map(|remedy| excerpt(remedy, LONGEST_CAUSE)),
            ..error
        }
    }
}
