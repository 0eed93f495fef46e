//! One connection, from its first event to its end. Any error ends it: some clients wait on after an `error` event.

use std::{io::Write, time::Duration};

use hermes_api::{CancellationToken, Error, ErrorKind, Result};
use hermes_devices::Hub;
use hermes_wyoming_events::{Event, Fault, Reader, encode};
use serde_json::{Value, json};
use tokio::{
    io::{self, Interest},
    net::{TcpStream, tcp::OwnedReadHalf},
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{client::Client, handling, hearing, info, speaking};

const MAX_EVENT_BYTES: usize = 1 << 20;
/// To close with bytes unread would reset the connection, and the client might lose the last event.
const LINGER: Duration = Duration::from_secs(2);
const HANG_UP_CHECK: Duration = Duration::from_secs(1);

pub async fn serve(hub: Hub, stream: TcpStream, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let ((mut input, output), (events, received)) = (stream.into_split(), mpsc::channel(1));
    let mut client = Client::new(hub, received, output, &closing);
    let gone = client.gone.clone();
    let reading = async {
        gone.run_until_cancelled(read(&mut input, events)).await;
        gone.cancel();
    };
    let answering = async {
        if let Err(error) = answer(&mut client).await
            && error.kind != ErrorKind::Cancelled
        {
            tracing::warn!("a Wyoming request failed: {error}");
            let _ = client.send("error", describe(&error), &[]).await;
        }
        gone.cancel();
    };
    tokio::join!(reading, answering);
    drop(client);
    closing.run_until_cancelled(timeout(LINGER, io::copy(&mut input, &mut io::sink()))).await;
}

pub fn turn_away(stream: TcpStream) {
    let error = Error::new(ErrorKind::Busy, "64 connections are open already").remedy("try again later");
    let _ = stream.into_std().and_then(|mut stream| stream.write(&encode("error", describe(&error), &[])));
}

/// Returns when the client hangs up. Nothing after a line that is no event counts, so neither does the body of a
/// web page's request.
async fn read(input: &mut OwnedReadHalf, events: mpsc::Sender<Result<Event>>) -> Option<()> {
    let mut reader = Reader::new(MAX_EVENT_BYTES);
    let refusal = loop {
        match reader.read(input).await {
            Ok(Some(event)) => pass_on(Ok(event), &events, input).await?,
            Ok(None) | Err(Fault::Io(_)) => return None,
            Err(Fault::Oversized) => {
                break Error::new(ErrorKind::Input, "an event is over the limit of 1 MiB")
                    .remedy("send it in parts");
            }
            Err(Fault::Garbled(_)) => {
                break Error::new(ErrorKind::Protocol, "what was sent is no Wyoming event")
                    .remedy("this port takes only Wyoming; HTTP goes to `server.port`");
            }
        }
    };
    pass_on(Err(refusal), &events, input).await?;
    io::copy(input, &mut io::sink()).await.ok().map(drop)
}

/// Waits while an earlier request is served, and gives none if the client hangs up meanwhile.
async fn pass_on(
    event: Result<Event>,
    events: &mpsc::Sender<Result<Event>>,
    input: &OwnedReadHalf,
) -> Option<()> {
    // A socket with unread bytes is always ready, so its end can't be awaited.
    let hung_up = async {
        sleep(HANG_UP_CHECK).await;
        while input.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            sleep(HANG_UP_CHECK).await;
        }
    };
    tokio::select! {
        biased;
        sent = events.send(event) => sent.ok(),
        () = hung_up => None,
    }
}

async fn answer(client: &mut Client) -> Result<()> {
    let (gone, mut language) = (client.gone.clone(), None);
    loop {
        let event = client.receive().await?;
        let unless_gone = |done: Option<Result<()>>| done.unwrap_or_else(|| Err(Error::cancelled()));
        match &*event.kind {
            "describe" => client.send("info", info::info(), &[]).await,
            "ping" => client.pong(&event).await,
            "transcribe" => {
                language = event.data["language"].as_str().map(str::to_owned);
                Ok(())
            }
            "audio-start" | "audio-chunk" => unless_gone(
                gone.run_until_cancelled(hearing::transcribe(client, event, language.take())).await,
            ),
            "synthesize" => unless_gone(gone.run_until_cancelled(speaking::say(client, &event)).await),
            "synthesize-start" => {
                unless_gone(gone.run_until_cancelled(speaking::follow(client, &event)).await)
            }
            "transcript" => handling::handle(client, &event).await,
            _ => Ok(()),
        }?;
    }
}

fn describe(error: &Error) -> Value {
    let remedy = error.remedy.as_ref().map(|remedy| format!("; {remedy}")).unwrap_or_default();
    json!({"text": format!("{}{remedy}", error.message), "code": error.kind})
}
