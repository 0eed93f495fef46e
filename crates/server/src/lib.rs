//! Hermes over HTTP. It turns requests into calls on `hermes_runtime`, and knows nothing of how a task runs.
//!
//! A request comes in through `connections`, passes `front` (its id, `access`, the shape of errors), and
//! reaches one of `routes`. `running` is where a task is started, for every route that starts one, and
//! `talking` is the same for speech. Devices come in by `hub`, past `front`.

mod access;
mod background;
mod budget;
mod catalog;
mod connections;
mod extract;
mod failure;
mod front;
mod hub;
mod routes;
mod running;
mod schedules;
mod talking;
mod tls;
mod upload;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use hermes_runtime::{
    Edits, Team,
    api::{CancellationToken, Result},
    config::Project,
    devices::{Address, Posted},
};
use hermes_telemetry::Telemetry;
use tokio::{net::TcpListener, time::timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use crate::budget::Budget;

const TRIM_EVERY: Duration = Duration::from_secs(10);

pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
    edits: Edits,
    /// The devices' own port.
    tls: Option<(TcpListener, TlsAcceptor)>,
    _posted: Option<Posted>,
}

/// What every request can reach.
struct App {
    team: Team,
    telemetry: Arc<Telemetry>,
    budget: Budget,
    /// Opens the device routes for the project's own programs.
    hub_token: String,
    wires: TaskTracker,
    /// Closed once the server drains.
    tasks: TaskTracker,
    /// Comes with that, and ends the streams that would go on for ever.
    draining: CancellationToken,
    /// Cancels them all.
    abort: CancellationToken,
}

impl Server {
    /// `host` and `port` replace the config's. The port is taken first, since that fails soonest.
    pub async fn start(project: &Project, host: Option<&str>, port: Option<u16>) -> Result<Self> {
        let settings = &project.main().config.server;
        let wanted =
            connections::resolve(host.unwrap_or(&settings.host), port.unwrap_or(settings.port)).await?;
        access::check_exposure(project, wanted)?;
        let (listener, address) = connections::listen(wanted)?;
        let mut tls = None;
        if let Some(config) = &project.main().config.hub.tls {
            let wanted =
                connections::resolve(config.host.as_deref().unwrap_or("0.0.0.0"), config.port).await?;
            let (acceptor, (listener, address)) =
                (tls::acceptor(project, config)?, connections::listen(wanted)?);
            tracing::info!("devices can connect to https://{address}");
            tls = Some((listener, acceptor));
        }
        let hub = Address::new(address)?;
        // Posted before the tools and plugins start, which may look for it.
        let posted = hub.post(project).await;
        let telemetry = Arc::new(Telemetry::start(&|name| project.variable(name).map(str::to_owned))?);
        let (edits, meter) = (Edits::of_all(project), telemetry.clone());
        let team = Team::start(project, posted.as_ref().map_err(Clone::clone)).await?;
        team.plugins().measure(move |call| {
            meter.plugin_call(call.plugin, call.purpose, call.error, call.took, call.missed_target);
        });
        let (budget, wires, tasks, draining, abort) = Default::default();
        let app =
            Arc::new(App { team, telemetry, budget, hub_token: hub.token, wires, tasks, draining, abort });
        app.adopt_schedules().await;
        if let Err(error) = app.team.recover().await {
            tracing::error!("the background tasks that an earlier run left can't be read: {error}");
        }
        Ok(Self { app, listener, address, edits, tls, _posted: posted.ok() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `signal` resolves, and then drains. If it resolves again, tasks are cancelled at once.
    pub async fn run(self, mut signal: impl AsyncFnMut()) {
        let Self { app, listener, address, mut edits, tls, _posted } = self;
        let hang_up = CancellationToken::new();
        // It goes on while the server drains, so that a load balancer can hear of that.
        let wires = hub::start(&app);
        if let Some((listener, tls)) = tls {
            app.wires.spawn(connections::serve(
                listener,
                Some(tls),
                hub::alone(wires.clone()),
                hang_up.clone(),
            ));
        }
        let router = front::router(&app).merge(wires);
        let serving = tokio::spawn(connections::serve(listener, None, router, hang_up.clone()));
        tokio::spawn(schedules::keep(app.clone()));
        tokio::spawn(background::keep(app.clone()));
        tokio::spawn(app.draining.clone().run_until_cancelled_owned(give_back_memory()));
        tokio::select! {
            () = signal() => {}
            () = app.follow(&mut edits, address) => {}
        }
        app.tasks.close();
        app.draining.cancel();
        app.team.waiting_room().close();
        let limit = Duration::from_secs_f64(app.team.lineup().project.main().config.server.drain_timeout);
        if !app.tasks.is_empty() {
            tracing::info!("draining {} tasks, for at most {} s", app.tasks.len(), limit.as_secs_f32());
        }
        tokio::select! {
            _ = timeout(limit, async { tokio::join!(app.tasks.wait(), app.team.drain()) }) => {}
            () = signal() => {}
        }
        app.abort.cancel();
        app.tasks.wait().await;
        hang_up.cancel();
        app.wires.close();
        let wires = timeout(Duration::from_secs(5), app.wires.wait());
        let _ = tokio::join!(serving, app.team.close(), wires, app.telemetry.close());
    }
}

/// Never ends. Without it, a server would for ever be as large as in its busiest moment.
async fn give_back_memory() {
    loop {
        tokio::time::sleep(TRIM_EVERY).await;
        hermes_platform::heap::trim();
    }
}

impl App {
    /// Never ends.
    async fn follow(&self, edits: &mut Edits, address: SocketAddr) {
        let place = || {
            let lineup = self.team.lineup();
            let config = &lineup.project.main().config;
            (config.server.host.clone(), config.server.port, config.hub.tls.clone())
        };
        loop {
            let before = place();
            let applied = self.team.follow(edits, |project| access::check_exposure(project, address)).await;
            if applied.is_ok() {
                self.adopt_schedules().await;
            }
            self.telemetry.config_reload(applied.is_ok());
            match applied {
                Ok(()) if place() == before => tracing::info!("the edited config is applied"),
                Ok(()) => {
                    tracing::warn!(
                        "the edited config is applied, but a new `host`, `port` or `hub.tls` needs a restart"
                    )
                }
                Err(error) => tracing::error!("the edited config is not applied: {error}"),
            }
        }
    }
}
