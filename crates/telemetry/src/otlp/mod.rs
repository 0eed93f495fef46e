//! Sends spans to a collector in batches, from a queue that no task ever waits for.

mod collector;
mod protobuf;
mod settings;
mod spans;
mod wire;

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use collector::Collector;
use hermes_api::{CancellationToken, Result, Task};
pub use settings::Settings;
use tokio::{sync::mpsc, time::timeout};

use crate::{Span, calls::Call, metrics::ByOutcome};

const QUEUED_SPANS: usize = 4096;
const BATCH_SPANS: usize = 512;
/// How long a span waits for others to share its request.
const BATCH_DELAY: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Exporter {
    queue: mpsc::Sender<wire::Span>,
    tally: Arc<Tally>,
    closing: CancellationToken,
    /// Cancelled once all is sent.
    closed: CancellationToken,
}

impl Exporter {
    pub fn start(settings: Settings, spans: ByOutcome) -> Result<Self> {
        let collector = Collector::new(settings)?;
        let (queue, mut queued) = mpsc::channel(QUEUED_SPANS);
        let tally = Arc::new(Tally { spans, warning: Once::new() });
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let exporter = Self { queue, tally: tally.clone(), closing: closing.clone(), closed: closed.clone() };
        tokio::spawn(async move {
            while let Some(batch) = next_batch(&mut queued, &closing).await {
                let count = batch.len();
                match collector.send(batch).await {
                    Ok(()) => tally.spans.good.inc_by(count as u64),
                    Err(cause) => tally.dropped(count, &cause),
                }
            }
            closed.cancel();
        });
        Ok(exporter)
    }

    /// Queues all of a task's spans or none, and builds them only if there is room.
    pub fn offer(&self, task: &Task, calls: &[Call], span: &Span) {
        let count = 1 + calls.len();
        match self.queue.try_reserve_many(count) {
            Ok(places) => places.zip(spans::of(task, calls, span)).for_each(|(place, span)| place.send(span)),
            Err(_) => self.tally.dropped(count, "doesn't keep up"),
        }
    }

    pub async fn close(&self) {
        self.closing.cancel();
        if timeout(CLOSE_TIMEOUT, self.closed.cancelled()).await.is_err() {
            self.tally.dropped(QUEUED_SPANS - self.queue.capacity(), "didn't take the last of them in time");
        }
    }
}

/// None once the queue is closed and empty.
async fn next_batch(
    queued: &mut mpsc::Receiver<wire::Span>,
    closing: &CancellationToken,
) -> Option<Vec<wire::Span>> {
    let mut next = async || match closing.run_until_cancelled(queued.recv()).await {
        Some(span) => span,
        None => queued.try_recv().ok(),
    };
    let mut batch = vec![next().await?];
    let fill = async {
        while batch.len() < BATCH_SPANS
            && let Some(span) = next().await
        {
            batch.push(span);
        }
    };
    let _ = timeout(BATCH_DELAY, fill).await;
    Some(batch)
}

struct Tally {
    spans: ByOutcome,
    warning: Once,
}

impl Tally {
    fn dropped(&self, count: usize, cause: &str) {
        self.spans.bad.inc_by(count as u64);
        self.warning.call_once(|| {
            tracing::warn!(
                "spans are dropped: the OTLP collector {cause}; `hermes_otlp_spans_total` counts further ones"
            );
        });
    }
}
