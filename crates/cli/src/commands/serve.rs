use hermes_runtime::{api::Result, config::Lookup};
use hermes_server::Server;

use super::{load_from, lookup};
use crate::{arguments::Common, interrupt::Interrupts};

pub async fn run(common: &Common, host: Option<String>, port: Option<u16>) -> Result<()> {
    let project = load_from(&Lookup { trusts_current_folder: true, ..lookup(common) }, common)?;
    let server = Server::start(&project, host.as_deref(), port).await?;
    let mut signals = Interrupts::listen()?;
    tracing::info!("listening on http://{}", server.address());
    server.run(async || signals.next().await).await;
    Ok(())
}
