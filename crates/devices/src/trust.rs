//! Who may connect as which device.

use std::sync::Arc;

use hermes_api::{
    Error, ErrorKind, Result,
    text::{excerpt, hex},
};
use hermes_config::{DeviceConfig, Protocol, RESERVED_IDS, is_device_name, mac_address};
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hub, device::Device, random_hex, records::Record};

const MAX_DEVICES: usize = 100_000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    pub id: String,
    pub key: String,
}

impl Record {
    pub(crate) fn protocol(&self, config: &DeviceConfig) -> Protocol {
        config.protocol().unwrap_or(self.protocol)
    }

    pub(crate) fn is_revoked(&self, config: &DeviceConfig) -> bool {
        self.revoked.as_ref().is_some_and(|revoked| config.key.is_none() || *revoked == fingerprint(config))
    }

    pub(crate) fn mac(&self, config: &DeviceConfig) -> Option<String> {
        config.mac.as_deref().and_then(mac_address).or(self.mac.clone().filter(|_| self.is_paired))
    }

    /// One that was made for another wire, or for another board, is no longer its key.
    pub(crate) fn key(&self, config: &DeviceConfig) -> Option<String> {
        let still_holds = self.protocol(config) == self.protocol && self.mac(config) == self.mac;
        config.key.clone().or(self.key.clone().filter(|_| still_holds))
    }
}

fn fingerprint(config: &DeviceConfig) -> String {
    hex(digest(&SHA256, config.key.as_deref().unwrap_or_default().as_bytes()))
}

impl Hub {
    /// What the device has to prove that it knows. Fails with `NotFound` for one that has yet to be paired,
    /// and with `Auth` for one that is revoked.
    pub fn key(&self, id: &str, protocol: Protocol) -> Result<String> {
        let key = self.lookup(id).map(|device| self.admitted(&device, protocol)).transpose()?;
        key.flatten().ok_or_else(|| not_paired(id))
    }

    /// The id of the device that was approved with this address.
    pub fn id_of_mac(&self, mac: &str) -> Option<String> {
        let (settings, mac) = (self.settings(), Some(mac_address(mac)?));
        let has_it = |device: &Arc<Device>| device.facts().record.mac(&settings.device(&device.id)) == mac;
        self.all().into_iter().filter(has_it).map(|device| device.id.to_string()).max_by_key(|id| {
            // The config has the last word.
            settings.device(id).mac.is_some()
        })
    }

    /// The key of a Xiaozhi device, for whoever shows its `binding`. If it has none yet, this becomes it.
    pub async fn claim(&self, id: &str, binding: &str) -> Result<String> {
        let (device, settings, fresh) = (self.find(id)?, self.settings(), random_hex::<32>()?);
        self.admitted(&device, Protocol::Xiaozhi)?;
        let key = {
            let (record, config) = (&mut device.facts().record, &settings.device(id));
            match record.key(config) {
                Some(key) if record.binding.as_ref().is_none_or(|bound| is_same(bound, binding)) => {
                    record.binding = Some(binding.to_owned());
                    key
                }
                Some(_) => {
                    return Err(Error::new(
                        ErrorKind::Auth,
                        format!("the device {id} is bound to another Client-Id"),
                    )
                    .remedy("if it was flashed anew, approve it again by its code"));
                }
                None => {
                    (record.protocol, record.mac) = (Protocol::Xiaozhi, record.mac(config));
                    record.binding = Some(binding.to_owned());
                    record.key.insert(fresh).clone()
                }
            }
        };
        device.save(self).await.map(|()| key)
    }

    /// Whether a Xiaozhi device's token and `binding` are the right ones. Gives the key.
    pub fn verify(&self, id: &str, token: &str, binding: &str) -> Result<String> {
        let (key, bound) = (self.key(id, Protocol::Xiaozhi)?, self.find(id)?.facts().record.binding.clone());
        match is_same(&key, token) && bound.is_some_and(|bound| is_same(&bound, binding)) {
            true => Ok(key),
            false => Err(Error::new(ErrorKind::Auth, "the token or the Client-Id is wrong")
                .remedy("restart the device, so that it asks for its configuration again")),
        }
    }

    /// Pairs a native device ahead.
    pub async fn add(&self, id: &str) -> Result<Credentials> {
        self.pair(id, Protocol::Native, None, None).await
    }

    /// The old key stops working at once. It also ends a revocation.
    pub async fn rotate(&self, id: &str) -> Result<Credentials> {
        let (device, settings, key) = (self.find(id)?, self.settings(), random_hex::<32>()?);
        let config = settings.device(id);
        if config.key.is_some() {
            return Err(Error::new(ErrorKind::Conflict, format!("the key of {id} is in the config"))
                .remedy("change it there, or remove it and rotate again"));
        }
        {
            let record = &mut device.facts().record;
            // It would hand the new key to whoever shows the old Client-Id.
            if record.is_revoked(&config) && record.protocol(&config) == Protocol::Xiaozhi {
                return Err(Error::new(ErrorKind::Conflict, format!("{id} is a revoked Xiaozhi board"))
                    .remedy("restart it, and approve the code that it shows"));
            }
            record.binding = record.binding.take().filter(|_| record.key(&config).is_some());
            (record.protocol, record.mac) = (record.protocol(&config), record.mac(&config));
            (record.key, record.revoked) = (Some(key.clone()), None);
        }
        self.apply(&device, "has a new key").await.map(|()| Credentials { id: id.into(), key })
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        let device = self.find(id)?;
        device.facts().record.revoked = Some(fingerprint(&self.settings().device(id)));
        self.review(&device);
        self.abandon_commands(&device, &revoked(id));
        self.apply(&device, "is revoked").await
    }

    /// An id is free if it has no working key. A board may also take its own id again.
    pub(crate) async fn pair(
        &self,
        id: &str,
        protocol: Protocol,
        mac: Option<String>,
        binding: Option<String>,
    ) -> Result<Credentials> {
        let (settings, key) = (self.settings(), random_hex::<32>()?);
        if !is_device_name(id) || RESERVED_IDS.contains(&id) {
            return Err(Error::new(
                ErrorKind::Input,
                format!("`{}` can't be a device's id", excerpt(id, 64)),
            )
            .remedy("use up to 64 letters, digits, -, _ and dots, such as desk-assistant"));
        }
        let conflict =
            |message: String, remedy: &str| Err(Error::new(ErrorKind::Conflict, message).remedy(remedy));
        if self.0.devices.lock().len() >= MAX_DEVICES {
            return conflict("the hub has 100,000 devices".into(), "use a second hub");
        }
        if let Some(other) = mac.as_deref().and_then(|mac| self.id_of_mac(mac)).filter(|other| other != id) {
            return conflict(format!("this board is the device {other}"), "approve it under that id");
        }
        let (device, config) = (self.enrol(id), settings.device(id));
        {
            let record = &mut device.facts().record;
            let is_same_board = mac.is_some() && record.mac(&config) == mac;
            let is_in_use = (record.is_paired || settings.devices.contains_key(id))
                && record.key(&config).is_some()
                && !record.is_revoked(&config);
            let is_another_s = config.key.is_some() || config.mac.is_some() || is_in_use;
            if config.protocol().is_some_and(|wanted| wanted != protocol) || (is_another_s && !is_same_board)
            {
                return conflict(
                    format!("the id {id} is taken"),
                    "choose another, or rotate or revoke that device's key",
                );
            }
            let (key, unchanged) = (Some(key.clone()), std::mem::take(record));
            *record = Record { protocol, is_paired: true, key, mac, binding, revoked: None, ..unchanged };
        }
        self.apply(&device, "is paired").await.map(|()| Credentials { id: id.into(), key })
    }

    /// Gives its key, if it has one.
    pub(crate) fn admitted(&self, device: &Device, protocol: Protocol) -> Result<Option<String>> {
        let (settings, id) = (self.settings(), &device.id);
        let (record, config) = (&device.facts().record, &settings.device(id));
        if !(record.is_paired || settings.devices.contains_key(&**id)) || record.protocol(config) != protocol
        {
            return Err(not_paired(id));
        }
        match record.is_revoked(config) {
            true => Err(revoked(id)),
            false => Ok(record.key(config).filter(|_| protocol != Protocol::Mqtt)),
        }
    }

    /// Cuts the device off if what it connected with no longer lets it in.
    pub(crate) fn review(&self, device: &Arc<Device>) {
        let Some(connection) = device.facts().connection.clone() else { return };
        if let Err(reason) = self.still_admits(device, connection.protocol, &connection.key) {
            self.end(device, &connection, reason);
        }
    }

    pub(crate) fn still_admits(
        &self,
        device: &Device,
        protocol: Protocol,
        key: &Option<String>,
    ) -> Result<()> {
        match self.admitted(device, protocol)? {
            current if current != *key || (key.is_none() && protocol != Protocol::Mqtt) => {
                Err(Error::new(ErrorKind::Auth, format!("the key of {} has changed", device.id))
                    .remedy("give it the new one"))
            }
            _ => Ok(()),
        }
    }

    async fn apply(&self, device: &Arc<Device>, news: &str) -> Result<()> {
        self.review(device);
        self.0.offered.outdate();
        device.changed.send_replace(());
        tracing::info!("device {} {news}", device.id);
        device.save(self).await
    }
}

/// Comparing digests tells an observer nothing of where two secrets differ.
fn is_same(a: &str, b: &str) -> bool {
    digest(&SHA256, a.as_bytes()).as_ref() == digest(&SHA256, b.as_bytes()).as_ref()
}

fn not_paired(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the device `{}` is not paired", excerpt(id, 64)))
        .remedy("give it a key with `hermes device add`, or approve its code")
}

pub(crate) fn revoked(id: &str) -> Error {
    Error::new(ErrorKind::Auth, format!("the device {id} is revoked"))
        .remedy(format!("approve its code, or give it a new key with `hermes device rotate {id}`"))
}
