//! A server that is a program. It is of the bridge's family, so the host ends it with all that it started.

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use hermes_config::McpEntry;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    process::{ChildStdin, Command},
    sync::SetOnce,
    task::JoinSet,
    time::timeout,
};

use crate::lineage;

/// Lines are read in pieces of this size, so that an endless one takes no memory.
const PIECE_BYTES: usize = 16 << 10;
/// How many of the last lines explain a start that failed.
const KEPT_LINES: usize = 12;
const KEPT_LINE_BYTES: usize = 400;
/// How long what a dead program wrote may take to arrive. Its own children may hold the pipes open for ever.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// Puts a warning in the host's log.
pub(super) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// Dropping it kills the program.
pub(super) struct Program {
    printed: Arc<Printed>,
    end: Arc<SetOnce<String>>,
    _watcher: JoinSet<()>,
}

#[derive(Default)]
struct Printed(Mutex<VecDeque<String>>);

impl Program {
    /// Also gives the messages that it writes, and its input.
    pub fn start(entry: &McpEntry, warn: &Warn) -> Result<(Self, (DuplexStream, ChildStdin))> {
        let (server, typed) = (&entry.server, entry.server.command.as_deref().unwrap_or_default());
        let mut command = Command::new(with_home(typed));
        command.args(server.args.iter().map(|word| &word.0));
        command.envs(server.env.iter().map(|(name, value)| (name, &value.0)));
        command.envs([lineage::passed_on(&entry.file)]);
        if let Some(folder) = server.cwd.as_deref().map(with_home) {
            if !folder.is_dir() {
                let message = format!("the MCP server's `cwd`, {}, is not a folder", folder.display());
                return Err(Error::new(ErrorKind::Config, message).remedy("make it, or remove `cwd`"));
            }
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|cause| cannot_start(typed, &cause))?;
        let (Some(input), Some(output), Some(log)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(typed, &io::ErrorKind::BrokenPipe.into()));
        };
        let (printed, end) = (Arc::<Printed>::default(), Arc::new(SetOnce::new()));
        let (messages, sifted) = tokio::io::duplex(4 * PIECE_BYTES);
        let mut sifting = tokio::spawn(sift(output, sifted, printed.clone(), warn.clone()));
        let (logging, ended) = (tokio::spawn(pass_on(log, printed.clone())), end.clone());
        let mut watcher = JoinSet::new();
        watcher.spawn(async move {
            let status = tokio::select! {
                status = child.wait() => {
                    let _ = timeout(LAST_WORDS, sifting).await;
                    status.ok()
                }
                _ = &mut sifting => timeout(4 * LAST_WORDS, child.wait()).await.ok().and_then(io::Result::ok),
            };
            let _ = timeout(LAST_WORDS, logging).await;
            let _ = ended.set(match status.map(|status| (status.code(), status)) {
                Some((Some(code), _)) => format!("exited with status {code}"),
                Some((None, status)) => format!("crashed with {status}"),
                None => "closed its output".into(),
            });
        });
        Ok((Self { printed, end, _watcher: watcher }, (messages, input)))
    }

    pub async fn ended(&self) -> Error {
        Error::new(ErrorKind::Crashed, format!("the MCP server {}", self.end.wait().await))
            .remedy("run its `command` in a terminal, and see what it lacks")
    }

    pub fn with_output(&self, mut error: Error) -> Error {
        let lines = self.printed.0.lock();
        if !lines.is_empty() {
            error.message += ". It printed:";
            error.message.extend(lines.iter().rev().map(|line| format!("\n    {line}")));
        }
        error
    }
}

impl Printed {
    /// The host logs the bridge's standard error, less secrets and floods.
    fn add(&self, piece: &[u8]) {
        let _ = io::stderr().write_all(piece);
        let line = String::from_utf8_lossy(piece);
        // Cut between words: the host wouldn't know half a secret.
        let fits = &line[..line.floor_char_boundary(KEPT_LINE_BYTES)];
        let kept = if fits.len() < line.len() { fits.rsplit_once(' ').unwrap_or_default().0 } else { fits };
        if !kept.trim().is_empty() {
            let mut lines = self.0.lock();
            lines.truncate(KEPT_LINES - 1);
            lines.push_front(excerpt(kept, KEPT_LINE_BYTES));
        }
    }
}

async fn next_piece(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    // A buffer holds thousands of short lines, and reading it never yields.
    tokio::task::coop::consume_budget().await;
    let mut piece = Vec::new();
    matches!(stream.take(PIECE_BYTES as u64).read_until(b'\n', &mut piece).await, Ok(1..)).then_some(piece)
}

async fn pass_on(log: impl AsyncRead + Unpin, printed: Arc<Printed>) {
    let mut log = BufReader::new(log);
    while let Some(piece) = next_piece(&mut log).await {
        printed.add(&piece);
    }
}

/// A banner or a stray `print` goes to the log, where `rmcp` would drop it unseen.
async fn sift(output: impl AsyncRead + Unpin, mut messages: DuplexStream, printed: Arc<Printed>, warn: Warn) {
    let (mut output, mut within_message, mut warn) = (BufReader::new(output), None, Some(warn));
    while let Some(piece) = next_piece(&mut output).await {
        let is_whole = piece.ends_with(b"\n");
        let is_message = within_message.unwrap_or_else(|| {
            let line = piece.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&piece).trim_ascii_start();
            line.starts_with(b"{") && (!is_whole || line.windows(9).any(|word| word == b"\"jsonrpc\""))
        });
        within_message = (!is_whole).then_some(is_message);
        if is_message {
            let _ = messages.write_all(&piece).await;
        } else if !piece.trim_ascii().is_empty() {
            warn.take().inspect(|warn| {
                warn(
                    "it prints other things than MCP on its standard output; they are logged and passed over",
                );
            });
            printed.add(&piece);
        }
    }
}

fn with_home(typed: &str) -> PathBuf {
    typed.strip_prefix("~/").zip(std::env::home_dir()).map_or(typed.into(), |(rest, home)| home.join(rest))
}

fn cannot_start(typed: &str, cause: &io::Error) -> Error {
    let remedy = match cause.kind() {
        io::ErrorKind::NotFound if typed.contains(' ') => {
            "`command` is the program alone; list the rest in `args`"
        }
        io::ErrorKind::NotFound => "install it, or give its whole path in `command`",
        _ => "check that `command` is a program that you may run",
    };
    Error::new(ErrorKind::NotFound, format!("the MCP server `{typed}` can't be started: {cause}"))
        .remedy(remedy)
}
