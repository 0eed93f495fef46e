//! Counts what plugins need against what the machine has, and hands out ports.

use std::{
    net::{Ipv4Addr, TcpListener},
    process::Stdio,
    sync::{Arc, Weak},
    time::Duration,
};

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Policy, Resources};
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub(crate) struct Ledger(Mutex<Vec<Weak<Claim>>>);

/// Held until the processes that it is for are gone.
pub(crate) struct Claim {
    pub port: Option<u16>,
    owner: u64,
    needs: Resources,
}

/// In MB. None where there is no such memory, or no way to ask.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    ram: Option<Stock>,
    gpu: Option<Stock>,
}

#[derive(Clone, Copy)]
struct Stock {
    total: u64,
    free: u64,
}

/// What this machine has to spare. None where there is no such memory, or no way to ask.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct FreeResources {
    pub cpu_cores: usize,
    pub ram_mb: Option<u64>,
    /// On the card with the most room.
    pub gpu_memory_mb: Option<u64>,
}

impl FreeResources {
    pub async fn measure() -> Self {
        let free = |stock: Stock| stock.free.min(stock.total);
        Self { cpu_cores: cores(), ram_mb: ram().map(free), gpu_memory_mb: gpu().await.map(free) }
    }
}

impl Machine {
    pub fn has_gpu(self) -> bool {
        self.gpu.is_some()
    }
}

impl Ledger {
    /// Looks only at what `needs` asks about.
    pub async fn survey(needs: Resources) -> Machine {
        Machine {
            ram: (needs.ram_mb > 0).then(ram).flatten(),
            gpu: if needs.gpu_memory_mb > 0 { gpu().await } else { None },
        }
    }

    pub fn claim(&self, owner: u64, policy: &Policy, machine: Machine) -> Result<Arc<Claim>> {
        let mut claims = self.claims();
        let held: Vec<_> = claims.iter().filter_map(Weak::upgrade).collect();
        let port = fit(policy, machine, &held, &[])?;
        let claim = Arc::new(Claim { port, owner, needs: policy.resource_requirements });
        *claims = held.iter().chain([&claim]).map(Arc::downgrade).collect();
        Ok(claim)
    }

    /// Fails if there would be no room even once `owner` had given back all that it holds.
    pub fn could_fit(&self, owner: u64, policy: &Policy, machine: Machine) -> Result<()> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.claims().iter().filter_map(Weak::upgrade).partition(|claim| claim.owner == owner);
        fit(policy, machine, &others, &own).map(drop)
    }

    fn claims(&self) -> MutexGuard<'_, Vec<Weak<Claim>>> {
        self.0.lock()
    }
}

/// Gives the port, if one is needed. Cores are shared in time, so they are not used up as memory is.
fn fit(
    policy: &Policy,
    machine: Machine,
    held: &[Arc<Claim>],
    returned: &[Arc<Claim>],
) -> Result<Option<u16>> {
    type Part = fn(Resources) -> u64;
    let needs = policy.resource_requirements;
    let unmet = |key: &str, need: String, left: u64| {
        Err(Error::new(ErrorKind::Unavailable, format!("it needs `{key}: {need}`, and this machine has {left} left"))
            .remedy(format!("make room with `hermes plugins disable NAME`, or lower `resource_requirements.{key}` in its settings")))
    };
    if needs.cpu_cores > 1.0 && needs.cpu_cores > cores() as f64 {
        return unmet("cpu_cores", needs.cpu_cores.to_string(), cores() as u64);
    }
    let (in_ram, on_gpu): (Part, Part) = (|needs| needs.ram_mb, |needs| needs.gpu_memory_mb);
    let kinds = [("ram_mb", machine.ram, in_ram), ("gpu_memory_mb", machine.gpu, on_gpu)];
    for (key, stock, part) in kinds {
        let sum = |claims: &[Arc<Claim>]| claims.iter().map(|claim| part(claim.needs)).sum::<u64>();
        let left = stock.map(|stock| stock.total.saturating_sub(sum(held)).min(stock.free + sum(returned)));
        if let Some(left) = left.filter(|&left| part(needs) > left) {
            return unmet(key, part(needs).to_string(), left);
        }
    }

    let ranges = policy.ports();
    let Some(first) = ranges.first() else { return Ok(None) };
    let holds = |claims: &[Arc<Claim>], port| claims.iter().any(|claim| claim.port == Some(port));
    let free = |port| match holds(returned, port) {
        true => Some(port),
        false => Some(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?.local_addr().ok()?.port()),
    };
    let mut ports = ranges
        .iter()
        .cloned()
        .flatten()
        .flat_map(|port| std::iter::repeat_n(port, if port == 0 { 8 } else { 1 }));
    let port = ports.find_map(|port| free(port).filter(|&port| !holds(held, port)));
    port.map(Some).ok_or_else(|| {
        let message = match first.len() {
            1 => format!("its port {} is in use", first.start()),
            _ => format!("all its ports from {} to {} are in use", first.start(), first.end()),
        };
        Error::new(ErrorKind::Unavailable, message)
            .remedy("unless a running agent has this very plugin there, set another `service_port` or `service_port_range`")
    })
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn ram() -> Option<Stock> {
    hermes_platform::machine::memory().map(|memory| Stock { total: memory.total, free: memory.free })
}

/// The card with the most room.
async fn gpu() -> Option<Stock> {
    let mut command = tokio::process::Command::new("nvidia-smi");
    command.args(["--query-gpu=memory.total,memory.free", "--format=csv,noheader,nounits"]);
    let asking = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(10), asking).await.ok()?.ok()?;
    let card = |line: &str| {
        let (total, free) = line.split_once(',')?;
        Some(Stock { total: total.trim().parse().ok()?, free: free.trim().parse().ok()? })
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(card).max_by_key(|card| card.free)
}
