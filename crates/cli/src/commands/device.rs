use std::{ffi::OsString, process};

use hermes_runtime::{
    Database,
    api::{Error, ErrorKind, Object, Result},
    devices::{Address, Application, Credentials, Hub, Protocol, Report, Status, Summary},
    find_python,
    plugins::Sdk,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{link, load_trusting};
use crate::{
    Exit,
    arguments::{Common, Device, Json, OneDevice, Place},
    link::{Link, address},
    output::{self, note, say},
};

/// A running hub holds its devices in memory, so the database is only for when there is none.
enum Reach {
    Running(Link),
    Stored(Hub, Database),
}

pub async fn run(common: &Common, command: Device) -> Result<Exit> {
    match command {
        Device::List { json, place } => with_hub(common, place, async |hub| list(hub, json).await).await?,
        Device::Add(OneDevice { id, place }) => {
            let added = with_hub(common, place, async |hub| match hub {
                Reach::Running(link) => link.post(&["devices"], json!({"id": id})).await,
                Reach::Stored(hub, _) => hub.add(&id).await,
            });
            show_key(added.await?)?;
        }
        Device::Rotate(OneDevice { id, place }) => {
            let rotated = with_hub(common, place, async |hub| match hub {
                Reach::Running(link) => link.post(&["devices", &id, "rotate"], json!({})).await,
                Reach::Stored(hub, _) => hub.rotate(&id).await,
            });
            show_key(rotated.await?)?;
        }
        Device::Revoke(OneDevice { id, place }) => {
            let revoked = with_hub(common, place, async |hub| match hub {
                Reach::Running(link) => {
                    link.post(&["devices", &id, "revoke"], json!({})).await.map(|_: Summary| ())
                }
                Reach::Stored(hub, _) => hub.revoke(&id).await,
            });
            revoked.await.and_then(|()| say!("Revoked {id}"))?;
        }
        Device::Approve { code, id, place } => {
            let approving =
                async |hub: &Reach| hub.running()?.post(&["hub", "pairings", &code], json!({"id": id})).await;
            let Summary { id, .. } = with_hub(common, place, approving).await?;
            say!("Paired {id}")?;
        }
        Device::Send { id, capability, arguments, wait, json, place } => {
            let devices: Vec<_> = id.split(',').map(str::trim).collect();
            let sending = async |hub: &Reach| {
                let link = hub.running()?;
                let first = link.get::<Summary>(link.route(&["devices", devices[0]]).as_str(), &[]).await;
                let declared =
                    first.into_iter().flat_map(|first| first.capabilities).find(|it| it.name == capability);
                let arguments = parse(&arguments, &declared.unwrap_or_default().parameters)?;
                let body = json!({"devices": devices, "capability": capability, "arguments": arguments, "wait": wait, "until": "ended"});
                link.post(&["hub", "commands"], body).await
            };
            return report(with_hub(common, place, sending).await?, json);
        }
        Device::Simulate { id, help, mut options } => {
            options.extend(help.then(|| "--help".into()));
            return Err(simulate(common, &id, options).await?);
        }
    }
    Ok(Exit::Done)
}

async fn with_hub<T>(
    common: &Common,
    place: Place,
    work: impl AsyncFnOnce(&Reach) -> Result<T>,
) -> Result<T> {
    if let Some(url) = place.server {
        return work(&Reach::Running(link(common, url)?)).await;
    }
    let project = load_trusting(common)?;
    let reach =
        match Address::of_running_hub(&project).and_then(|hub| Some((address(&hub.url).ok()?, hub.token))) {
            Some((url, token)) => Reach::Running(Link::new(url, Some(token))?),
            None => {
                let database = Database::open(&project);
                Reach::Stored(database.hub(&project).await?, database)
            }
        };
    let outcome = work(&reach).await;
    if let Reach::Stored(_, database) = reach {
        database.close().await;
    }
    outcome
}

impl Reach {
    fn running(&self) -> Result<&Link> {
        let Self::Running(link) = self else {
            return Err(Error::new(ErrorKind::Unavailable, "this project's hub is not running")
                .remedy("start `hermes serve`, or name another with --server"));
        };
        Ok(link)
    }
}

async fn list(hub: &Reach, json: Json) -> Result<()> {
    let (devices, waiting): (_, Vec<Application>) = match hub {
        Reach::Stored(hub, _) => (hub.list(None, usize::MAX), Vec::new()),
        Reach::Running(link) => {
            let mut devices = Vec::<Summary>::new();
            loop {
                let after = devices.last().map_or("", |last| &last.id);
                match link.get::<Vec<_>>("api/v1/devices", &[("after", after)]).await? {
                    page if page.is_empty() => break (devices, link.get("api/v1/hub/pairings", &[]).await?),
                    page => devices.extend(page),
                }
            }
        }
    };
    match json.wanted {
        true => output::json(&devices)?,
        false if devices.is_empty() => note!("There are no devices. Add one with `hermes device add ID`."),
        false => {
            let width = devices.iter().map(|device| device.id.chars().count()).max().unwrap_or_default();
            for Summary { id, protocol, online, revoked, capabilities, .. } in &devices {
                let standing = if *revoked {
                    "revoked"
                } else if *online {
                    "online"
                } else {
                    "offline"
                };
                let names: Vec<_> = capabilities.iter().map(|capability| &*capability.name).collect();
                let line = format!("{id:width$}  {:7}  {standing:7}  {}", word(protocol), names.join(", "));
                say!("{}", line.trim_end())?;
            }
        }
    }
    for Application { code, id, address, .. } in waiting {
        note!(
            "`{id}` at {address} waits to be paired. If it shows {code}, run `hermes device approve {code}`."
        );
    }
    Ok(())
}

fn show_key(Credentials { id, key }: Credentials) -> Result<()> {
    note!("This is the key of {id}. It is not shown again.");
    say!("{key}")
}

/// A value is JSON if it reads as such, unless `schema` wants text there.
fn parse(typed: &[String], schema: &Value) -> Result<Object> {
    let one = |typed: &String| {
        let (name, value) = typed.split_once('=')?;
        let json =
            serde_json::from_str(value).ok().filter(|_| schema["properties"][name]["type"] != "string");
        Some((name.to_owned(), json.unwrap_or_else(|| Value::from(value))))
    };
    let arguments = match typed {
        [whole] if whole.trim_start().starts_with('{') => serde_json::from_str(whole).ok(),
        _ => typed.iter().map(one).collect(),
    };
    arguments.ok_or_else(|| {
        Error::new(ErrorKind::Input, "the arguments can't be read")
            .remedy(r#"write level=30 colour=red, or '{"level": 30}'"#)
    })
}

fn report(answer: Value, json: Json) -> Result<Exit> {
    #[derive(Deserialize)]
    struct Line {
        device: String,
        command: Option<Report>,
        error: Option<Error>,
    }
    let mut exit = Exit::Done;
    for Line { device, command, error } in Vec::deserialize(&answer).unwrap_or_default() {
        match (command, error) {
            (Some(Report { status: Status::Done, .. }), _) if json.wanted => {}
            (Some(Report { status: Status::Done, device, result: Value::Null, .. }), _) => {
                say!("{device}: done")?
            }
            (Some(Report { status: Status::Done, device, result, .. }), _) => {
                say!("{device}: done: {result}")?
            }
            (Some(Report { status, device, error, .. }), _) => {
                note!(
                    "{device}: {}{}",
                    word(&status),
                    error.map(|error| format!(": {error}")).unwrap_or_default()
                );
                exit = exit.max(Exit::Failed);
            }
            (None, error) => error.iter().for_each(|error| {
                note!("{device}: not sent: {error}");
                exit = exit.max(Exit::of(error));
            }),
        }
    }
    json.wanted.then(|| output::json(&answer)).transpose().map(|_| exit)
}

/// Returns only if Python can't be started, with why.
async fn simulate(common: &Common, id: &str, options: Vec<OsString>) -> Result<Error> {
    let project = load_trusting(common)?;
    let (python, database) = (find_python(&project, project.main())?, Database::open(&project));
    let key = database.hub(&project).await?.key(id, Protocol::Native).ok();
    database.close().await;
    let configured = || format!("http://127.0.0.1:{}", project.main().config.server.port);
    let url =
        Address::of_running_hub(&project).map_or_else(configured, |hub| hub.url).replacen("http", "ws", 1);
    let mut command = process::Command::new(&python.path);
    command.args(["-m", "hermes.device", id]).args(&options).env("PYTHONPATH", Sdk::unpack()?.keep());
    // A `json.py` in the current folder must not stand in for the real one.
    command.env("PYTHONSAFEPATH", "1");
    // The project's key is for its own hub, and goes to no other.
    if std::env::var_os("HERMES_HUB_URL").is_none()
        && !options.iter().any(|it| it.to_string_lossy().starts_with("--url"))
    {
        command.env("HERMES_HUB_URL", url).envs(key.map(|key| ("HERMES_DEVICE_KEY", key)));
    }
    let cause = hermes_platform::process::become_program(&mut command);
    Ok(Error::new(ErrorKind::Failed, format!("{} can't be started: {cause}", python.path.display())))
}

fn word(value: &impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}
