//! Devices that the hub doesn't know. Each shows a code, which its owner approves.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use hermes_config::Protocol;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use crate::{Credentials, Happening, Hub, random_hex};

const MAX_WAITING: usize = 64;
/// So that one machine can't take every place.
const MAX_FROM_ONE_ADDRESS: usize = 8;
const LIFETIME: Duration = Duration::from_secs(600);

/// What an unknown device says of itself. None of it is proven.
#[derive(Clone, PartialEq)]
pub struct Applicant {
    pub protocol: Protocol,
    /// The id that it would like.
    pub id: String,
    pub mac: Option<String>,
    /// The same in each of its requests, and known to nobody else if the wire allows that.
    pub binding: String,
    /// With no port.
    pub address: String,
    pub description: String,
}

pub struct Pairing {
    /// Six digits.
    pub code: String,
    /// It ends, with nothing, once the code has expired and been cleared away.
    pub approval: watch::Receiver<Option<Credentials>>,
    pub expires: Instant,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    pub code: String,
    /// The one that it gets unless another is chosen.
    pub id: String,
    pub protocol: Protocol,
    pub mac: Option<String>,
    pub address: String,
    pub description: String,
}

pub(crate) struct Waiting {
    applicant: Applicant,
    code: String,
    approval: watch::Sender<Option<Credentials>>,
    expires: Instant,
}

impl Waiting {
    fn pairing(&self) -> Pairing {
        Pairing { code: self.code.clone(), approval: self.approval.subscribe(), expires: self.expires }
    }

    fn application(&self) -> Application {
        let Applicant { protocol, id, mac, address, description, .. } = self.applicant.clone();
        Application { code: self.code.clone(), id, protocol, mac, address, description }
    }
}

impl Hub {
    /// The same device gets the same code for as long as that lasts.
    pub fn ask_to_pair(&self, applicant: Applicant) -> Result<Pairing> {
        let (id, description) = (excerpt(&applicant.id, 64), excerpt(&applicant.description, 200));
        let (applicant, mut all) = (Applicant { id, description, ..applicant }, self.applicants());
        let identity = |it: &Applicant| (it.protocol, it.id.clone(), it.mac.clone(), it.binding.clone());
        if let Some(known) = all.iter().find(|known| identity(&known.applicant) == identity(&applicant)) {
            return Ok(known.pairing());
        }
        let neighbours = all.iter().filter(|known| known.applicant.address == applicant.address).count();
        if all.len() >= MAX_WAITING || neighbours >= MAX_FROM_ONE_ADDRESS {
            return Err(Error::new(ErrorKind::Busy, "too many devices are waiting to be paired")
                .remedy("approve them, or try again in ten minutes"));
        }
        let code = loop {
            let code = format!(
                "{:06}",
                u32::from_str_radix(&random_hex::<4>()?, 16).unwrap_or_default() % 1_000_000
            );
            if all.iter().all(|known| known.code != code) {
                break code;
            }
        };
        let waiting = Waiting {
            applicant,
            code,
            approval: watch::Sender::default(),
            expires: Instant::now() + LIFETIME,
        };
        let (pairing, Application { code, id, address, .. }) = (waiting.pairing(), waiting.application());
        all.push(waiting);
        tracing::info!(
            "a device at {address} asks to be paired as `{id}`. If it shows {code}, run `hermes device approve {code}`"
        );
        self.announce(&id, Happening::Pairing { code });
        Ok(pairing)
    }

    pub fn applications(&self) -> Vec<Application> {
        self.applicants().iter().map(Waiting::application).collect()
    }

    /// Gives the device's id. Its key goes to the device alone.
    pub async fn approve(&self, code: &str, id: Option<&str>) -> Result<String> {
        let code = code.replace([' ', '-'], "");
        let found = self
            .applicants()
            .iter()
            .find(|it| it.code == code)
            .map(|it| (it.applicant.clone(), it.approval.clone()));
        let (Applicant { protocol, id: wanted, mac, binding, .. }, approval) = found.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("no device is waiting with the code {}", excerpt(&code, 20)),
            )
            .remedy("a code lasts ten minutes; `hermes device list` shows those that wait")
        })?;
        let id = id.map(str::to_owned).or_else(|| self.id_of_mac(mac.as_deref()?)).unwrap_or(wanted);
        let binding = mac.is_some().then_some(binding);
        approval.send_replace(Some(self.pair(&id, protocol, mac, binding).await?));
        self.applicants().retain(|waiting| waiting.code != code);
        Ok(id)
    }

    fn applicants(&self) -> parking_lot::MutexGuard<'_, Vec<Waiting>> {
        let mut all = self.0.applicants.lock();
        // A native device gets its key over the connection that asked, so its code ends with that.
        let is_there = |it: &Waiting| it.applicant.protocol != Protocol::Native || !it.approval.is_closed();
        all.retain(|waiting| waiting.expires > Instant::now() && is_there(waiting));
        all
    }
}
