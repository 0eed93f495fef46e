//! An agent in a running server.

use std::{convert::Infallible, io::Read};

use hermes_http::root_cause;
use hermes_runtime::{
    Question, Request, Session,
    api::{Entry, Error, ErrorKind, Event, Progress, Result, Step, Task, Verdict},
    config::suggest,
    speech::{Recording, Transcription},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::sync::watch;

use crate::{
    link::{Link, MAX_MESSAGE_BYTES, Refusal},
    output::note,
    questions::Questions,
};

pub struct Remote {
    link: Link,
    agent: AgentInfo,
}

#[derive(Deserialize)]
struct Overview {
    agents: Vec<AgentInfo>,
}

#[derive(Clone, Deserialize)]
struct AgentInfo {
    name: String,
    alias: Option<String>,
    default_session: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Heard {
    Text {
        text: String,
    },
    Progress(Progress),
    Step(Entry),
    Approval(Question),
    Done(Task),
    Error(Refusal),
    #[serde(other)]
    Other,
}

impl Remote {
    pub async fn connect(link: Link, agent: Option<&str>) -> Result<Self> {
        let Overview { agents } = link.get("api/v1/status", &[]).await?;
        let named = agents.iter().find(|known| agent.is_none_or(|name| known.name == name));
        let found = named.or_else(|| agents.iter().find(|known| known.alias.as_deref() == agent)).cloned();
        let agent = found.ok_or_else(|| {
            let name = agent.unwrap_or_default();
            Error::new(ErrorKind::Input, format!("the server has no agent named `{name}`"))
                .remedy(suggest(name, agents.iter().map(|known| &*known.name)))
        })?;
        Ok(Self { link, agent })
    }

    pub fn name(&self) -> &str {
        &self.agent.name
    }

    pub async fn session_name(&self, session: &Session) -> Result<String> {
        #[derive(Deserialize)]
        struct Listed {
            id: String,
        }
        let existing = match session {
            Session::Named(name) => Some(name.clone()),
            Session::Configured => self.agent.default_session.clone(),
            Session::Latest => {
                let mut latest: Vec<Listed> =
                    self.link.get("api/v1/sessions", &[("agent", self.name()), ("limit", "1")]).await?;
                latest.pop().map(|latest| latest.id)
            }
            Session::New | Session::None => None,
        };
        Ok(existing.unwrap_or_else(Session::new_name))
    }

    pub async fn hear(&self, recording: Recording) -> Result<Transcription> {
        let (link, mut audio) = (&self.link, Vec::new());
        let media = if recording.raw.is_some() { "audio/pcm" } else { "application/octet-stream" };
        let read = recording.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut audio);
        if !matches!(read, Ok(..=MAX_MESSAGE_BYTES)) {
            return Err(Error::new(ErrorKind::Input, "the recording can't be read, or is over 256 MiB")
                .remedy("use `hermes transcribe` for it"));
        }
        let mut url = link.url("api/v1/asr");
        url.query_pairs_mut().append_pair("agent", self.name());
        // The server is silent until it has heard it all.
        let patient = link.patient_client()?;
        link.read(link.send(patient.post(url).header("content-type", media).body(audio)).await?).await
    }

    /// A cancel hangs up, which cancels the task there.
    pub async fn run(&self, request: Request<'_>, questions: &Questions) -> Result<Task> {
        let (open, asked) = watch::channel(None);
        tokio::select! {
            biased;
            () = request.cancel.cancelled() => Err(Error::cancelled()),
            task = self.follow(&request, &open) => task,
            never = self.keep_answering(asked, questions) => match never {},
        }
    }

    /// Beside the stream, which tells when a question has expired or was answered elsewhere.
    async fn keep_answering(
        &self,
        mut asked: watch::Receiver<Option<Question>>,
        questions: &Questions,
    ) -> Infallible {
        loop {
            let open = asked.borrow_and_update().clone();
            let answering = async {
                if let Some(Question { id, tool, arguments, .. }) = open {
                    let body = match questions.ask(&tool, &arguments).await {
                        Verdict::Allow => json!({"allow": true}),
                        Verdict::Deny(reason) => json!({"allow": false, "reason": reason}),
                    };
                    if let Err(error) = self.link.post::<IgnoredAny>(&["approvals", &id], body).await {
                        note!("warning: the answer was not taken: {}", error.message);
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                Ok(()) = asked.changed() => {}
                never = answering => return never,
            }
        }
    }

    async fn follow(&self, request: &Request<'_>, open: &watch::Sender<Option<Question>>) -> Result<Task> {
        let Self { link, agent } = self;
        let session = self.session_name(&request.session).await?;
        let body = json!({"input": request.input, "session": session, "agent": agent.name, "stream": true});
        let post = link.client.post(link.url("api/v1/tasks")).header("content-type", "application/json");
        let (mut response, mut line) = (link.send(post.body(body.to_string())).await?, Vec::new());
        while let Some(piece) = response.chunk().await.map_err(|error| link.lost(root_cause(error)))? {
            for part in piece.split_inclusive(|&byte| byte == b'\n') {
                link.gather(&mut line, part)?;
                let whole = if line.ends_with(b"\n") { std::mem::take(&mut line) } else { continue };
                let Some(data) = whole.strip_prefix(b"data:") else { continue };
                let heard = link.parse(data)?;
                let event = match heard {
                    Heard::Text { ref text } => Event::Text(text),
                    Heard::Progress(ref progress) => Event::Progress(progress),
                    Heard::Step(ref entry) => {
                        // The step of another call that was refused unasked leaves the question open.
                        open.send_if_modified(|open| match &entry.step {
                            Step::Approval { name, .. } => open.take_if(|open| open.tool == *name).is_some(),
                            _ => false,
                        });
                        Event::Step(entry)
                    }
                    Heard::Approval(question) => {
                        open.send_replace(Some(question));
                        continue;
                    }
                    Heard::Done(task) | Heard::Error(Refusal { task: Some(task), .. }) => return Ok(task),
                    Heard::Error(refusal) => return Err(refusal.into()),
                    Heard::Other => continue,
                };
                if let Some(listener) = request.listener {
                    listener.on_event(event).await;
                }
            }
        }
        Err(link.lost("it ended the stream before the task was done".into()))
    }
}
