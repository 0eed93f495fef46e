//! One child process that speaks the protocol, from its handshake to its end.

mod engines;
mod launch;
mod life;
mod logbook;
mod output;
mod seat;
mod serving;
mod supervisor;
mod wire;

use std::{net::Ipv4Addr, process::Stdio, sync::Arc, time::Duration};

pub use engines::this_program_is_hermes;
pub(crate) use engines::{find_engine, find_hermes};
use hermes_api::{CallContext, Error, ErrorKind, Result};
use hermes_platform::{Family, process::on_cores};
use hermes_protocol::{
    Chunk, Peer, Reply, VERSION,
    methods::{Initialize, Initialized},
};
pub use launch::Surroundings;
pub(crate) use launch::{Launch, Program};
pub use logbook::LogLine;
pub(crate) use logbook::Logbook;
pub(crate) use seat::Seat;
pub(crate) use serving::{ChunkSink, Serving, Terms};
pub(crate) use supervisor::Supervisor;
use tokio::{
    net::TcpStream,
    sync::Notify,
    time::{sleep, timeout},
};
pub(crate) use wire::Desk;

use self::{
    life::{Fate, Life},
    output::Output,
    wire::Wire,
};

/// Dropping it stops the process.
struct Process {
    peer: Peer,
    wire: Arc<Wire>,
    fate: Fate,
    pid: Option<u32>,
    label: String,
}

impl Process {
    fn spawn(launch: &Launch) -> Result<Self> {
        let Launch { label, .. } = launch;
        let cannot_start = |program: &Program, cause: std::io::Error| {
            let is_missing = launch.keeps_running && cause.kind() == std::io::ErrorKind::NotFound;
            Error::new(ErrorKind::NotFound, format!("{} can't be started: {cause}", program.path.display()))
                .remedy(if is_missing { "install it, or give its whole path" } else { launch.remedy })
        };
        let family = Family::found().map_err(|cause| cannot_start(&launch.program, cause))?;
        let spawn = |program, input| {
            family.spawn(&mut launch.command(program, input)).map_err(|cause| cannot_start(program, cause))
        };
        let (mut service, mut child) = on_cores(launch.limits.cpu_cores.ceil() as usize, || {
            let service = launch.service.as_ref().map(|service| spawn(service, Stdio::null())).transpose()?;
            Ok::<_, Error>((service, spawn(&launch.program, Stdio::piped())?))
        })?;
        let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(cannot_start(&launch.program, std::io::ErrorKind::BrokenPipe.into()));
        };
        let output = Arc::new(Output::new(launch));
        let mut printing = vec![output.follow(child.stderr.take())];
        if let Some(service) = &mut service {
            printing.extend([output.follow(service.stdout.take()), output.follow(service.stderr.take())]);
        }
        let (wire, pid) = (Arc::new(Wire::new(output, launch.desk.clone())), child.id());
        let peer = Peer::start(stdout, stdin, wire.clone());
        let (grace, ram_mb) = (launch.grace, launch.limits.ram_mb);
        let fate = Life { child, service, family, peer: peer.clone(), printing, grace, ram_mb }.watch();
        Ok(Self { peer, wire, fate, pid, label: label.clone() })
    }

    async fn greet(&self, launch: &Launch) -> Result<Initialized> {
        let (hello, mut awaited) = (Initialize { protocol: VERSION, config: launch.config.clone() }, None);
        let news = Notify::new();
        let greeting = async {
            awaited = launch.port.filter(|_| launch.service.is_some());
            while let Some(port) = awaited.filter(|_| !self.peer.is_closed()) {
                match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
                    Ok(_) => awaited = None,
                    Err(_) => sleep(Duration::from_millis(20)).await,
                }
            }
            let mut call = self.peer.begin(&hello, &CallContext::new("", launch.startup))?;
            loop {
                match call.next().await? {
                    Reply::Done(greeting) => return Ok::<_, Error>(greeting),
                    Reply::Chunk(Chunk::Value(progress)) => {
                        serde_json::from_value(progress)
                            .into_iter()
                            .for_each(|progress| launch.report(progress));
                        news.notify_one();
                    }
                    Reply::Chunk(Chunk::Bytes(_)) => {}
                }
            }
        };
        let silence = async { while timeout(launch.startup, news.notified()).await.is_ok() {} };
        let greeting = tokio::select! {
            biased;
            greeting = greeting => Some(greeting),
            () = silence => None,
        };
        let (kind, cause, remedy) = match greeting {
            Some(Ok(greeting)) if greeting.protocol == VERSION => return Ok(greeting),
            Some(Ok(Initialized { protocol, .. })) => {
                (ErrorKind::Protocol, format!("speaks protocol {protocol}, not {VERSION}"), launch.remedy)
            }
            Some(Err(error)) if !self.peer.is_closed() => return Err(error),
            Some(Err(error)) => (error.kind, self.cause(error).await, launch.remedy),
            None => {
                let mut cause = format!("did not start within {} s", launch.startup.as_secs_f32());
                cause.extend(awaited.map(|port| format!(": its service doesn't listen on port {port}")));
                let slow = "find what its import or `initialize()` waits for, or raise `startup_timeout_ms`";
                (ErrorKind::Timeout, cause, if launch.keeps_running { slow } else { launch.remedy })
            }
        };
        let printed = Some(self.wire.output.last_lines()).filter(|lines| !lines.is_empty());
        let printed = printed.map(|lines| format!(". It printed:{lines}")).unwrap_or_default();
        let message = format!("the {} ({}) {cause}{printed}", self.label, launch.program.path.display());
        Err(Error::new(kind, message).remedy(remedy))
    }

    /// A call's error, told as this process's death if that is what it was.
    async fn explain(&self, error: Error) -> Error {
        match self.peer.is_closed() && matches!(error.kind, ErrorKind::Crashed | ErrorKind::Protocol) {
            true => Error::new(error.kind, format!("the {} {}", self.label, self.cause(error).await)),
            false => error,
        }
    }

    async fn cause(&self, error: Error) -> String {
        if error.kind == ErrorKind::Crashed { self.fate.cause().await } else { error.message }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.peer.hang_up();
    }
}
