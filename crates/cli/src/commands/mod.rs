//! One file for each command.

pub mod board;
mod chat;
mod compare;
mod device;
mod doctor;
pub mod documents;
pub mod facts;
mod init;
mod inspect;
pub mod mcp;
mod plugins;
mod run;
pub mod schedules;
mod serve;
mod sessions;
mod speak;
mod trace;
mod transcribe;

use std::io::Read;

use clap::CommandFactory;
use hermes_http::reqwest::Url;
use hermes_runtime::{
    Agent, Database, MAX_INPUT_BYTES, Records,
    api::{Error, ErrorKind, Result},
    config::{Lookup, Project, schema},
    find_python,
    speech::Speech,
};

use crate::{
    Exit,
    arguments::{Arguments, Command, Common, Config, Place},
    link::Link,
    log,
    output::{self, say},
    partner::Partner,
    remote::Remote,
};

pub async fn run(Arguments { command, common, version }: Arguments) -> Result<Exit> {
    log::start(common.verbose)?;
    hermes_platform::process::survive_file_size_limit();
    hermes_runtime::mcp::this_program_is_hermes();
    let command = match command {
        _ if version => return print_version(&common).await.map(|()| Exit::Done),
        Some(command) => command,
        None => {
            return Err(Error::new(ErrorKind::Input, "no command was given").remedy("see `hermes --help`"));
        }
    };
    match command {
        Command::Run { ask, audio, place } => return run::run(&common, ask, audio, place).await,
        Command::Chat { session, place } => return chat::run(&common, session.into(), place).await,
        Command::Doctor(json) => return doctor::run(&common, json).await,
        Command::Plugins(command) => return plugins::run(&common, command).await,
        Command::Transcribe(asked) => return transcribe::run(&common, asked).await,
        Command::Asr(command) => return compare::run(&common, command).await,
        Command::Device(command) => return device::run(&common, command).await,
        Command::Facts(command) => return facts::run(&common, command).await,
        Command::Documents(command) => return documents::run(&common, command).await,
        Command::Board(command) => return board::run(&common, command).await,
        Command::Schedules(command) => return schedules::run(&common, command).await,
        Command::Mcp(command) => return mcp::run(&common, command).await,
        Command::Speak(asked) => speak::run(&common, asked).await?,
        Command::Inspect(ask) => inspect::run(&common, ask).await?,
        Command::Serve { host, port } => serve::run(&common, host, port).await?,
        Command::Init { folder } => init::run(&folder)?,
        Command::Sessions(command) => {
            let project = load_project(&common)?;
            let records = Records::open(&project, common.agent.as_deref()).await?;
            let outcome = sessions::run(&records, &project.secrets, command).await;
            records.close().await;
            outcome?;
        }
        Command::Trace { id, list, json } => {
            let project = load_project(&common)?;
            with_database(&project, async |database| trace::run(database, id, list, json).await).await?;
        }
        Command::Config(Config::Schema) => output::json(&schema())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "hermes", &mut script);
            output::write(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(Exit::Done)
}

fn lookup(common: &Common) -> Lookup {
    Lookup::from_process(common.config.clone(), common.env.clone())
}

fn load_project(common: &Common) -> Result<Project> {
    load_from(&lookup(common), common)
}

/// For the commands that take `./plugins` even from a folder with no config.
fn load_trusting(common: &Common) -> Result<Project> {
    load_from(&Lookup { trusts_current_folder: true, ..lookup(common) }, common)
}

fn load_from(lookup: &Lookup, common: &Common) -> Result<Project> {
    let project = Project::load(lookup)?;
    let agent = project.agent(common.agent.as_deref())?;
    log::set_project(&agent.name, &project.secrets);
    agent.files.iter().for_each(|file| tracing::debug!("config: {}", file.display()));
    if agent.files.is_empty() {
        tracing::debug!("config: none found; data is kept in {}", project.folder.display());
    }
    project.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
    Ok(project)
}

async fn with_agent<T>(common: &Common, work: impl AsyncFnOnce(&Agent) -> Result<T>) -> Result<T> {
    let agent = Agent::start(&load_project(common)?, common.agent.as_deref()).await?;
    let outcome = work(&agent).await;
    // A plugin may take ten seconds to stop. Whoever won't wait leaves that to its watchdog.
    tokio::select! {
        biased;
        () = agent.close() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    outcome
}

async fn with_database<T>(project: &Project, work: impl AsyncFnOnce(&Database) -> Result<T>) -> Result<T> {
    let database = Database::open(project);
    let outcome = work(&database).await;
    database.close().await;
    outcome
}

async fn with_speech<T>(common: &Common, work: impl AsyncFnOnce(&Speech) -> Result<T>) -> Result<T> {
    // A failure has the reasons in it, and they needn't be said twice.
    log::leave_out_life_cycle();
    let project = load_project(common)?;
    let speech = Speech::open(&project, common.agent.as_deref()).await?;
    let outcome = work(&speech).await;
    if outcome.is_ok() {
        speech.notices(&project).iter().for_each(|notice| tracing::warn!("{notice}"));
    }
    speech.close().await;
    outcome
}

async fn with_partner<T>(
    common: &Common,
    place: Place,
    work: impl AsyncFnOnce(&Partner<'_>) -> Result<T>,
) -> Result<T> {
    let Some(url) = place.server else {
        return with_agent(common, async |agent| work(&Partner::Local(agent)).await).await;
    };
    work(&Partner::Remote(Remote::connect(link(common, url)?, common.agent.as_deref()).await?)).await
}

fn link(common: &Common, url: Url) -> Result<Link> {
    // The config's token is for this machine's server, and is sent to no other.
    let configured = || Project::load(&lookup(common)).ok()?.main().config.server.token.clone();
    let token = std::env::var("HERMES_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = token.or_else(|| hermes_http::is_loopback(&url).then(configured).flatten());
    Link::new(url, token)
}

/// The words of the command line, or standard input for `-`.
fn input(words: Vec<String>) -> Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    let refuse =
        |message: String| Error::new(ErrorKind::Input, message).remedy("send at most 4 MiB of UTF-8 text");
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes);
    match (read, encoding_rs::UTF_8.decode(&bytes)) {
        (Err(error), _) => Err(refuse(format!("standard input can't be read: {error}"))),
        (Ok(length), _) if length > MAX_INPUT_BYTES => Err(refuse("standard input is too long".into())),
        (_, (_, _, true)) => Err(refuse("standard input is not UTF-8".into())),
        (_, (text, ..)) => Ok(text.replace("\r\n", "\n").trim_end_matches('\n').to_owned()),
    }
}

/// It works whatever state the config is in, since it is what people run to report a fault.
async fn print_version(common: &Common) -> Result<()> {
    say!("Hermes Agent v{}", env!("CARGO_PKG_VERSION"))?;
    let lookup = lookup(common);
    let python = async {
        let python = match Project::load(&lookup) {
            Ok(project) => find_python(&project, project.agent(common.agent.as_deref())?)?,
            Err(_) => hermes_runtime::Python::find(None, &lookup.current_folder, None)?,
        };
        Ok::<_, Error>(format!("{} ({})", python.version().await?, python.path.display()))
    };
    say!("{}", python.await.unwrap_or_else(|error| format!("Python: {}", error.message)))
}

/// What is missing was misnamed by the user, and the exit code says so.
fn misnamed(error: Error) -> Error {
    match error.kind {
        ErrorKind::NotFound => Error { kind: ErrorKind::Input, ..error },
        _ => error,
    }
}
