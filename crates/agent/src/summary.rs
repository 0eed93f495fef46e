//! Folds a session's older messages into its summary. The messages themselves stay in the store.

use std::sync::Arc;

use hermes_api::{Error, ErrorKind, Message, Model, ModelRequest, Result, Role, Summary, text};

use crate::{History, history::Recalled, journal::Asking, run::Run};

const INSTRUCTIONS: &str = "Summarise the conversation below for an assistant who will carry it on. Keep every \
    name, number, decision, preference and open question. Write in the conversation's language, and reply with \
    the summary alone.";
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_SUMMARY_BYTES: usize = 16 << 10;
/// How often the batch is halved for a model whose window it overflows.
const MAX_HALVINGS: u32 = 5;

pub struct Summariser {
    pub model: Arc<dyn Model>,
    /// How full the window is when a summary is made, from 0 to 1.
    pub trigger: f64,
}

impl Summariser {
    pub(crate) async fn update(
        &self,
        history: &History,
        recalled: &mut Recalled,
        run: Run<'_>,
    ) -> Result<()> {
        let covered = recalled.summary.as_ref().map_or(0, |summary| summary.end);
        let threshold = (history.window as f64 * self.trigger).round().max(2.0) as usize;
        let Some(key) = recalled.key.as_ref().filter(|_| recalled.end >= covered + threshold as u64) else {
            return Ok(());
        };
        // The latest turns stay word for word.
        let keep_from =
            turn_at_or_after(&recalled.messages, recalled.messages.len().saturating_sub(threshold / 2));
        let due = (recalled.start() + keep_from as u64).saturating_sub(covered) as usize;
        let (first, batch) = history.memory.read(key, covered, due.min(history.reach())).await?;
        let batch = &batch[..batch.len().min((covered as usize + due).saturating_sub(first as usize))];
        if batch.is_empty() {
            return Ok(());
        }
        let (text, count) = self.write_in_time(recalled.summary.as_ref(), batch, run).await?;
        let summary = Summary { text, end: first + count as u64 };
        history.memory.set_summary(key, &summary).await?;
        recalled.adopt(summary);
        Ok(())
    }

    /// The reply matters more, so a summary gets a third of the time that is left.
    async fn write_in_time(
        &self,
        earlier: Option<&Summary>,
        batch: &[Message],
        run: Run<'_>,
    ) -> Result<(String, usize)> {
        let spent = run.cx.clock.spent(run.cx.clock.remaining() / 3);
        tokio::select! {
            written = self.write(earlier, batch, run) => written,
            () = spent => Err(Error::new(ErrorKind::Timeout, "the model took too long")),
        }
    }

    /// Returns the new summary, and how many of `batch` it covers.
    async fn write(
        &self,
        earlier: Option<&Summary>,
        batch: &[Message],
        run: Run<'_>,
    ) -> Result<(String, usize)> {
        let mut halvings = 0;
        loop {
            let count = turn_at_or_after(batch, (batch.len() >> halvings).max(1));
            let earlier = earlier.map(|summary| format!("Summary so far: {}", summary.text));
            let lines = batch[..count].iter().map(|message| line(message, MAX_MESSAGE_BYTES >> halvings));
            let transcript = earlier.into_iter().chain(lines).collect::<Vec<_>>().join("\n");
            let messages = vec![Message::system(INSTRUCTIONS), Message::user(transcript)];
            let request = ModelRequest { messages, ..Default::default() };
            match run.journal.ask(&*self.model, &request, Asking::aside("summary"), run.cx).await {
                Err(error) if error.kind == ErrorKind::ContextOverflow && halvings < MAX_HALVINGS => {
                    halvings += 1
                }
                Err(error) => return Err(error),
                Ok(reply) if reply.message.content.trim().is_empty() => {
                    return Err(Error::new(ErrorKind::Protocol, "the model wrote no summary"));
                }
                Ok(mut reply) => {
                    text::cut(&mut reply.message.content, MAX_SUMMARY_BYTES);
                    return Ok((reply.message.content, count));
                }
            }
        }
    }
}

fn turn_at_or_after(messages: &[Message], index: usize) -> usize {
    (index..messages.len()).find(|&index| messages[index].role == Role::User).unwrap_or(messages.len())
}

fn line(message: &Message, bytes: usize) -> String {
    let mut line = format!("{}: {}", message.role.as_str(), message.content);
    for call in &message.tool_calls {
        line += &format!("[calls {} with {}]", call.name, serde_json::json!(call.arguments));
    }
    text::cut(&mut line, bytes);
    line
}
