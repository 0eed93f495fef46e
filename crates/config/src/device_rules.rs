//! The mistakes in `devices` and `hub` that the schema can't see.

use std::collections::HashSet;

use hermes_api::language_tag;

use crate::{Definition, Problems, Protocol, RESERVED_IDS, is_device_name, mac_address, suggest};

const SHORTEST_KEY: usize = 16;
const NAME_REMEDY: &str = "use up to 64 letters, digits, -, _ and dots, with a letter or digit first";

pub(crate) fn check(agents: &[Definition]) -> Result<(), Problems> {
    let (main, mut problems) = (&agents[0], Problems::default());
    let mut report =
        |pointer: &str, message: &str, remedy: &str| problems.push(main.problem(pointer, message, remedy));
    let (hub, mut taken) = (&main.config.hub, HashSet::new());
    let mut answering =
        vec![("/hub/wyoming/agent".to_owned(), hub.wyoming.as_ref().and_then(|it| it.agent.as_ref()))];
    for (id, device) in &main.config.devices {
        let (at, protocol) = (|key: &str| format!("/devices/{id}{key}"), device.protocol());
        answering.push((at("/agent"), device.agent.as_ref()));
        if !is_device_name(id) || RESERVED_IDS.contains(&&**id) {
            report(&at(""), "this can't be a device's id", NAME_REMEDY);
        }
        if device.stand_in.as_ref() == Some(id) {
            report(&at("/stand_in"), "a device can't stand in for itself", "name another, or remove it");
        }
        match &device.key {
            Some(_) if protocol != Some(Protocol::Native) => {
                report(&at("/key"), "only a native device has a `key`", "remove it");
            }
            Some(key) if key.len() < SHORTEST_KEY => {
                report(
                    &at("/key"),
                    "a key of under 16 characters can be guessed",
                    "make one with `openssl rand -hex 32`",
                );
            }
            Some(key) if !taken.insert(key.clone()) => {
                report(
                    &at("/key"),
                    "another device has this key, and could pass for this one",
                    "give each its own",
                );
            }
            _ => {}
        }
        match device.mac.as_deref().map(mac_address) {
            Some(_) if protocol != Some(Protocol::Xiaozhi) => {
                report(&at("/mac"), "only a Xiaozhi device has a `mac`", "remove it");
            }
            Some(None) => {
                report(&at("/mac"), "this is no MAC address", "write it like \"aa:bb:cc:dd:ee:01\"")
            }
            Some(Some(mac)) if !taken.insert(mac.clone()) => {
                report(&at("/mac"), "another device has this address", "keep one");
            }
            _ => {}
        }
        let topics =
            device.state_topic.iter().chain(&device.availability_topic).chain(device.events.values());
        match protocol == Some(Protocol::Mqtt) {
            true if hub.mqtt.is_none() => {
                report(
                    &at("/protocol"),
                    "there is no broker for this device",
                    "add `hub: {mqtt: mqtt://localhost:1883}`",
                );
            }
            false if topics.count() + device.capabilities.len() > 0 => {
                report(
                    &at(""),
                    "only an MQTT device has topics and `capabilities` here",
                    "add `protocol: mqtt`",
                );
            }
            _ => {}
        }
        for name in
            device.capabilities.keys().chain(device.events.keys()).filter(|name| !is_device_name(name))
        {
            report(&at(""), &format!("`{name}` can't name a capability or an event"), NAME_REMEDY);
        }
        if let Some(Err(error)) = device.language.as_deref().map(language_tag) {
            report(&at("/language"), &error.message, &error.remedy.unwrap_or_default());
        }
    }
    let rules = hub.rules.iter().enumerate();
    answering.extend(rules.map(|(index, rule)| (format!("/hub/rules/{index}/agent"), rule.agent.as_ref())));
    for (pointer, name) in answering {
        if let Some(name) = name.filter(|name| Definition::called(name, agents).is_none()) {
            let remedy = suggest(name, agents.iter().map(|agent| &*agent.name));
            report(&pointer, &format!("no agent is named `{name}`"), &remedy);
        }
    }
    problems.or(())
}
