use std::sync::Arc;

use hermes_agent::{Agent, Assignment};
use hermes_api::{
    CallContext, CancellationToken, Error, ErrorKind, Listener, Object, Opening, Result, Secrets,
};
use jiff::Timestamp;

pub const MAX_INPUT_BYTES: usize = 4 << 20;
const MAX_SESSION_BYTES: usize = 256;

/// Which conversation a task belongs to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Session {
    /// `default` if the config has a `memory` block, else a new one.
    #[default]
    Configured,
    /// Tasks that name one session run in order, across processes too.
    Named(String),
    New,
    /// The one that was last written to, else a new one.
    Latest,
}

/// A task to run. Start from [`Request::new`] and set the fields that matter.
#[non_exhaustive]
pub struct Request<'a> {
    pub input: String,
    pub session: Session,
    /// Context for handlers and plugins, such as who is asking. The model does not see it.
    pub metadata: Object,
    pub params: Object,
    pub listener: Option<&'a dyn Listener>,
    pub cancel: CancellationToken,
}

impl Request<'_> {
    pub fn new(input: impl Into<String>) -> Self {
        Self {
            input: input.into(),
            session: Session::default(),
            metadata: Object::new(),
            params: Object::new(),
            listener: None,
            cancel: CancellationToken::new(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |message: &str, remedy: &str| Err(Error::new(ErrorKind::Input, message).remedy(remedy));
        let is_name =
            |name: &str| (1..=MAX_SESSION_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        match &self.session {
            _ if self.input.len() > MAX_INPUT_BYTES => {
                refuse("the request is over the limit of 4 MiB", "send it in parts")
            }
            _ if self.input.trim().is_empty() => {
                refuse("the request is empty", "say what the agent should do")
            }
            Session::Named(name) if !is_name(name) => {
                refuse("a session's name must be one line of 1 to 256 bytes", "choose another name")
            }
            _ => Ok(()),
        }
    }
}

impl<Text: AsRef<str>> From<Text> for Request<'_> {
    fn from(input: Text) -> Self {
        Self::new(input.as_ref())
    }
}

/// Gives a task its id, and starts its clock. As it stands, it would be stored nowhere.
pub(crate) fn assignment<'a>(
    agent: &Agent,
    request: Request<'a>,
    session: Option<String>,
    secrets: &'a Secrets,
) -> Assignment<'a> {
    let Request { input, metadata, params, listener, cancel, .. } = request;
    let id = format!("{:016x}", fastrand::u64(..));
    let mut context = metadata.clone();
    context
        .extend([("session_id".into(), session.clone().into()), ("agent".into(), agent.name.clone().into())]);
    Assignment {
        cx: CallContext { cancel, metadata: Arc::new(context), ..CallContext::new(&*id, agent.timeout) },
        opening: Opening {
            id,
            agent: agent.name.clone(),
            session,
            input,
            metadata,
            params,
            created: Timestamp::now(),
        },
        named_session: false,
        starts_session: false,
        store: None,
        listener,
        secrets,
    }
}
