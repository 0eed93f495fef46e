//! The streams, and the few things that are done with them.

use std::{ops::RangeInclusive, time::Duration};

use async_nats::{
    HeaderMap,
    header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE,
    jetstream::{
        ErrorCode,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
        message::StreamMessage,
        response::Response,
        stream::RawMessage,
    },
};
use futures_util::StreamExt;
use hermes_api::{Error, ErrorKind, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::link::{Link, TIME_LIMIT};

pub(crate) const KEYS: &str = "keys";
pub(crate) const JOURNALS: &str = "journals";
pub(crate) const WORK: &str = "work";
/// The same for work, journals and parcels, so that no waiting task outlasts what it needs.
pub(crate) const KEPT: Duration = Duration::from_secs(7 * 86_400);
const JOURNAL_BYTES: u64 = 1 << 30;
const MAX_WAITING: u64 = 100_000;
const MAX_WAITING_IN_A_SESSION: u64 = 1000;
const BATCH: usize = 256;
/// For a message that was seen a moment ago, and may have been deleted since.
const MOMENT: Duration = Duration::from_millis(250);

pub(crate) struct Stored {
    pub subject: String,
    pub sequence: u64,
    pub headers: HeaderMap,
    pub payload: Vec<u8>,
}

/// Reads the messages of some subjects in order.
///
/// Nothing here relies on NATS's count of those that wait. When they are replaced meanwhile, 2.9 counts too many
/// from then on.
pub(crate) struct Reader<'a> {
    link: &'a Link,
    consumer: PullConsumer,
    subjects: String,
    given: u64,
    /// The least sequence that it has not given.
    next: u64,
}

/// The server's own refusal.
type Answer<T> = Result<T, async_nats::jetstream::Error>;

impl Stored {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.as_str())
    }
}

impl Link {
    pub fn stream(&self, kind: &str) -> String {
        format!("{}-1-{kind}", self.name)
    }

    /// One that exists keeps its settings, so that its owner may change them.
    pub async fn create_streams(&self) -> Result<()> {
        let kept = KEPT.as_nanos() as u64;
        let work = json!({
            "retention": "workqueue", "max_age": kept, "max_msgs": MAX_WAITING, "discard": "new",
            "max_msgs_per_subject": MAX_WAITING_IN_A_SESSION, "discard_new_per_subject": true,
        });
        let journals = json!({"max_age": kept, "max_bytes": JOURNAL_BYTES});
        for (kind, settings) in
            [(KEYS, json!({"max_msgs_per_subject": 1})), (JOURNALS, journals), (WORK, work)]
        {
            self.define("CREATE", kind, settings).await?;
        }
        Ok(())
    }

    pub async fn define(&self, verb: &str, kind: &str, mut settings: Value) -> Result<()> {
        settings["name"] = self.stream(kind).into();
        settings["subjects"] = json!([self.subject(format!("{kind}.>"))]);
        settings["num_replicas"] = self.replicas.into();
        match self.ask::<Value>(verb, kind, settings).await? {
            Err(error) if error.error_code() != ErrorCode::STREAM_NAME_EXIST => Err(self.fault(error)),
            _ => Ok(()),
        }
    }

    /// Gives its sequence. It is a conflict if the subject's last is not `after`, where 0 stands for none,
    /// or if it is a duplicate. It is `Busy` if the stream is full.
    pub async fn store(
        &self,
        subject: &str,
        mut headers: HeaderMap,
        payload: Vec<u8>,
        after: Option<u64>,
    ) -> Result<u64> {
        #[derive(Deserialize)]
        struct Receipt {
            seq: u64,
            #[serde(default)]
            duplicate: bool,
        }
        after.inspect(|after| headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, after.to_string()));
        let storing = self.client.request_with_headers(self.subject(subject), headers, payload.into());
        match self.read_answer::<Receipt>(&self.bounded(storing).await?.payload)? {
            Ok(receipt) if receipt.duplicate => Err(overtaken()),
            Ok(receipt) => Ok(receipt.seq),
            Err(error) if error.error_code() == ErrorCode::STREAM_WRONG_LAST_SEQUENCE => Err(overtaken()),
            Err(error) if error.to_string().contains("maximum messages") => {
                Err(Error::new(ErrorKind::Busy, "the cluster's queue of tasks, or this session's, is full")
                    .remedy("try again later, or add nodes"))
            }
            Err(error) => Err(self.fault(error)),
        }
    }

    pub async fn last(&self, subject: &str) -> Result<Option<Stored>> {
        self.fetch(subject, json!({"last_by_subj": self.subject(subject)})).await
    }

    /// The first with a sequence of at least `from`.
    pub async fn first(&self, subjects: &str, from: u64) -> Result<Option<Stored>> {
        self.fetch(subjects, json!({"seq": from, "next_by_subj": self.subject(subjects)})).await
    }

    /// One that is gone already is no fault.
    pub async fn delete(&self, kind: &str, sequence: u64) -> Result<()> {
        self.ask::<Value>("MSG.DELETE", kind, json!({"seq": sequence, "no_erase": true})).await.map(drop)
    }

    pub async fn purge(&self, subjects: &str) -> Result<()> {
        let purged = self.ask::<Value>("PURGE", kind_of(subjects), json!({"filter": self.subject(subjects)}));
        purged.await?.map(drop).map_err(|error| self.fault(error))
    }

    /// The first sequence and the last.
    pub async fn extent(&self, kind: &str) -> Result<RangeInclusive<u64>> {
        let state = &self.info(kind).await?["state"];
        Ok(state["first_seq"].as_u64().unwrap_or_default()..=state["last_seq"].as_u64().unwrap_or_default())
    }

    pub async fn info(&self, kind: &str) -> Result<Value> {
        self.ask("INFO", kind, json!({})).await?.map_err(|error| self.fault(error))
    }

    pub async fn reader(&self, subjects: &str, from: u64, headers_only: bool) -> Result<Reader<'_>> {
        let config = pull::Config {
            filter_subject: self.subject(subjects),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: from.max(1) },
            ack_policy: AckPolicy::None,
            inactive_threshold: 2 * TIME_LIMIT,
            memory_storage: true,
            num_replicas: 1,
            headers_only,
            ..Default::default()
        };
        let creating = self.jetstream.create_consumer_on_stream(config, self.stream(kind_of(subjects)));
        let consumer = self.bounded(creating).await?;
        Ok(Reader { link: self, consumer, subjects: subjects.into(), given: 0, next: from })
    }

    /// All that are stored now.
    pub async fn read_all(&self, subjects: &str, from: u64, headers_only: bool) -> Result<Vec<Stored>> {
        // A reader costs more than a look, and most often there is nothing.
        let Some(first) = self.first(subjects, from).await? else { return Ok(Vec::new()) };
        let (mut reader, mut all) = (self.reader(subjects, first.sequence, headers_only).await?, Vec::new());
        while let Some(batch) = reader.batch().await? {
            all.extend(batch);
        }
        Ok(all)
    }

    async fn fetch(&self, subjects: &str, request: Value) -> Result<Option<Stored>> {
        #[derive(Deserialize)]
        struct Found {
            message: RawMessage,
        }
        match self.ask::<Found>("MSG.GET", kind_of(subjects), request).await? {
            Ok(Found { message }) => {
                let StreamMessage { subject, sequence, headers, payload, .. } =
                    message.try_into().map_err(|error| self.fault(error))?;
                Ok(Some(self.stored(&subject, sequence, headers, payload.into())))
            }
            Err(error) if error.error_code() == ErrorCode::NO_MESSAGE_FOUND => Ok(None),
            Err(error) => Err(self.fault(error)),
        }
    }

    pub fn stored(&self, subject: &str, sequence: u64, headers: HeaderMap, payload: Vec<u8>) -> Stored {
        let subject = subject.strip_prefix(&self.subject("")).unwrap_or(subject).to_owned();
        Stored { subject, sequence, headers, payload }
    }

    async fn ask<T: DeserializeOwned>(&self, verb: &str, kind: &str, request: Value) -> Result<Answer<T>> {
        let subject = format!("$JS.API.STREAM.{verb}.{}", self.stream(kind));
        self.read_answer(
            &self.bounded(self.client.request(subject, request.to_string().into())).await?.payload,
        )
    }

    fn read_answer<T: DeserializeOwned>(&self, json: &[u8]) -> Result<Answer<T>> {
        Ok(match serde_json::from_slice(json).map_err(|error| self.fault(error))? {
            Response::Ok(answer) => Ok(answer),
            Response::Err { error } => Err(error),
        })
    }
}

impl Reader<'_> {
    /// None once it has given all that are stored.
    pub async fn batch(&mut self) -> Result<Option<Vec<Stored>>> {
        let deadline = Instant::now() + TIME_LIMIT;
        while self.link.first(&self.subjects, self.next).await?.is_some() {
            match self.await_batch(MOMENT).await? {
                batch if !batch.is_empty() => return Ok(Some(batch)),
                _ if Instant::now() > deadline => return Err(self.link.fault("it holds a message back")),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Those that are there as soon as any is, or none after `patience`.
    pub async fn await_batch(&mut self, patience: Duration) -> Result<Vec<Stored>> {
        let link = self.link;
        let reading = async {
            let mut batch = self.consumer.fetch().max_messages(BATCH).expires(patience).messages().await?;
            let mut all = Vec::new();
            while let Some(message) = batch.next().await.transpose()? {
                let info = message.info()?;
                (self.given, self.next) = (self.given + 1, info.stream_sequence + 1);
                if info.consumer_sequence != self.given {
                    return Err("a message was lost on its way".into());
                }
                let (sequence, message) = (info.stream_sequence, message.message);
                let headers = message.headers.unwrap_or_default();
                all.push(link.stored(&message.subject, sequence, headers, message.payload.into()));
            }
            Ok::<_, async_nats::Error>(all)
        };
        link.bounded(reading).await
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let (client, info) = (self.link.client.clone(), self.consumer.cached_info());
        let subject = format!("$JS.API.CONSUMER.DELETE.{}.{}", info.stream_name, info.name);
        // If this is lost, the server drops it once it has been idle.
        if self.link.is_connected() {
            tokio::spawn(async move { client.publish(subject, Default::default()).await });
        }
    }
}

fn overtaken() -> Error {
    Error::new(ErrorKind::Conflict, "something else has written first").remedy("try again")
}

/// A subject's first word names its stream.
fn kind_of(subject: &str) -> &str {
    subject.split('.').next().unwrap_or_default()
}
