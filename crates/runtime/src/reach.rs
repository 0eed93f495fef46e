//! Whether devices on the local network could reach the hub, as far as this machine can tell.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Project, ServerConfig};
use tokio::{
    net::{TcpStream, lookup_host},
    time::timeout,
};

use crate::{
    commons::Commons,
    devices::{Address, Hub, Protocol, Settings},
};

const ISOLATION: &str = "If a device can't connect, open this address from a phone on the same Wi-Fi. If that fails \
    too, a firewall is in the way, or the router has client (AP) isolation, as guest networks do, which keeps \
    wireless devices from reaching one another: switch it off, or use the main network";

/// None if the project has no device that connects to the hub, and makes no room for one.
pub(crate) async fn hub(project: &Project, commons: &Commons) -> Option<Result<String>> {
    let hub = Hub::open(commons.storage.database.keys.clone(), Settings::of(project)).await.ok()?;
    let config = &project.main().config;
    let is_meant_for_them = config.hub.tls.is_some() || config.server.host != ServerConfig::default().host;
    let has_some = hub.list(None, usize::MAX).iter().any(|device| device.protocol != Protocol::Mqtt);
    if is_meant_for_them || has_some { Some(reach(project).await) } else { None }
}

async fn reach(project: &Project) -> Result<String> {
    let refuse = |message: String, remedy: &str| Err(Error::new(ErrorKind::Config, message).remedy(remedy));
    let (config, running) = (&project.main().config, Address::of_running_hub(project));
    let port = running.as_ref().and_then(|hub| hub.url.rsplit(':').next()?.parse().ok());
    let (scheme, host, port) = match &config.hub.tls {
        Some(tls) => ("https", tls.host.as_deref().unwrap_or("0.0.0.0"), tls.port),
        None => ("http", &*config.server.host, port.unwrap_or(config.server.port)),
    };
    let bound: Vec<_> =
        lookup_host((host.trim_matches(['[', ']']), port)).await.into_iter().flatten().collect();
    let interfaces = if_addrs::get_if_addrs().into_iter().flatten();
    let interfaces = interfaces.filter(|it| !it.is_loopback() && !it.is_link_local()).map(|it| it.ip());
    let mut addresses: Vec<_> = interfaces.map(|ip: IpAddr| SocketAddr::new(ip, port)).collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    if addresses.is_empty() {
        return refuse(
            "this machine has no address on a network".into(),
            "connect it to the one that the devices use",
        );
    }
    for address in addresses {
        let is_reached = match running {
            Some(_) => {
                matches!(timeout(Duration::from_secs(2), TcpStream::connect(address)).await, Ok(Ok(_)))
            }
            None => bound.iter().any(|bound| bound.ip().is_unspecified() || *bound == address),
        };
        if is_reached {
            let how = if running.is_some() { "answers" } else { "will listen, once `hermes serve` runs," };
            return Ok(format!("it {how} at {scheme}://{address}/healthz. {ISOLATION}"));
        }
    }
    refuse(
        "it can be reached from this machine alone".into(),
        "set `server: {host: 0.0.0.0, token: \"${HERMES_TOKEN}\"}`, or give devices a port of their own with `hub.tls`",
    )
}
