//! One child process that speaks the protocol, from its handshake to its end.

use std::{
    ffi::OsString,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use hermes_api::{CallContext, Error, ErrorKind, Result, Secrets};
use hermes_protocol::{
    Peer, VERSION,
    methods::{Initialize, Initialized},
};
use serde_json::Value;
use tokio::{
    process::{Child, Command},
    sync::watch,
    task::JoinHandle,
    time::timeout,
};

use crate::{family::Family, output::Output};

/// Long enough to import a large numeric library from a cold disk.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);
/// How long a child may take to exit once its input is closed.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// How long what a dead child wrote may take to arrive. Its own children may hold the pipes open for ever.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// Where an agent's children run, and what they may know.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub agent: String,
    pub folder: PathBuf,
    pub added_variables: Vec<(String, String)>,
    /// Taken out of the environment, the added ones too.
    pub hidden_variables: Vec<String>,
    pub secrets: Secrets,
}

pub(crate) struct Launch {
    /// What logs and errors call it.
    pub label: &'static str,
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub config: Value,
    pub surroundings: Surroundings,
    /// What to try if it doesn't start.
    pub remedy: &'static str,
}

/// Resolves to how a process ended, once all its family is gone.
pub(crate) type Ending = watch::Receiver<Option<String>>;

/// Dropping it stops the process.
pub(crate) struct Process {
    pub peer: Peer,
    pub ending: Ending,
    label: &'static str,
    output: Arc<Output>,
}

impl Process {
    pub fn spawn(launch: &Launch) -> Result<Self> {
        let Launch { label, program, surroundings, .. } = launch;
        let mut command = Command::new(program);
        command.args(&launch.arguments).envs(surroundings.added_variables.iter().cloned());
        for name in &surroundings.hidden_variables {
            command.env_remove(name);
        }
        if surroundings.folder.is_dir() {
            command.current_dir(&surroundings.folder);
        }
        let cannot_start = |cause: String| {
            Error::new(ErrorKind::NotFound, format!("{} can't be started: {cause}", program.display()))
                .remedy(launch.remedy)
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (family, mut child) =
            Family::found(&mut command).map_err(|error| cannot_start(error.to_string()))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start("it has no pipes".into()));
        };
        let output = Arc::new(Output::new(&surroundings.agent, label, &surroundings.secrets));
        let peer = Peer::start(stdout, stdin, output.clone());
        let printing = output.clone();
        let printing = tokio::spawn(async move { printing.follow(stderr).await });
        let (ended, ending) = watch::channel(None);
        let watched = peer.clone();
        tokio::spawn(async move { ended.send(Some(see_out(child, family, watched, printing).await)) });
        Ok(Self { peer, ending, label, output })
    }

    pub async fn greet(&self, launch: &Launch) -> Result<Initialized> {
        let hello = Initialize { protocol: VERSION, config: launch.config.clone() };
        let answer =
            timeout(HANDSHAKE_LIMIT, self.peer.call(&hello, &CallContext::new("", HANDSHAKE_LIMIT))).await;
        let (kind, cause) = match answer {
            Ok(Ok(greeting)) if greeting.protocol == VERSION => return Ok(greeting),
            Ok(Ok(greeting)) => {
                (ErrorKind::Protocol, format!("speaks protocol {}, not {VERSION}", greeting.protocol))
            }
            Ok(Err(error)) if !self.peer.is_closed() => return Err(error),
            Ok(Err(error)) => (error.kind, self.cause(error).await),
            Err(_) => (ErrorKind::Timeout, format!("did not start within {} s", HANDSHAKE_LIMIT.as_secs())),
        };
        let printed = Some(self.output.last_lines()).filter(|lines| !lines.is_empty());
        let printed = printed.map(|lines| format!(". It printed:{lines}")).unwrap_or_default();
        let message = format!("the {} ({}) {cause}{printed}", self.label, launch.program.display());
        Err(Error::new(kind, message).remedy(launch.remedy))
    }

    /// A call's error, told as this process's death if that is what it was.
    pub async fn explain(&self, error: Error) -> Error {
        match self.peer.is_closed() && matches!(error.kind, ErrorKind::Crashed | ErrorKind::Protocol) {
            true => Error::new(error.kind, format!("the {} {}", self.label, self.cause(error).await)),
            false => error,
        }
    }

    async fn cause(&self, error: Error) -> String {
        let ended = self.ending.clone().wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone());
        ended.filter(|_| error.kind == ErrorKind::Crashed).unwrap_or(error.message)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.peer.close(Error::cancelled());
    }
}

async fn see_out(mut child: Child, family: Family, peer: Peer, printing: JoinHandle<()>) -> String {
    let status = tokio::select! {
        status = child.wait() => status.ok(),
        _ = peer.closed() => timeout(EXIT_GRACE, child.wait()).await.ok().and_then(Result::ok),
    };
    family.end().await;
    let _ = child.kill().await;
    let _ = timeout(LAST_WORDS, async { tokio::join!(peer.closed(), printing) }).await;
    peer.close(Error::new(ErrorKind::Crashed, "ended"));
    status.map_or("stopped answering".into(), describe)
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("crashed with {}", status.to_string().replace("signal: ", "signal ")),
    }
}
