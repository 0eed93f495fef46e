//! What the model sees: one system message, whole earlier turns, then the turn in progress.

use hermes_api::{Error, ErrorKind, Message, ModelRequest, Result, Role, text};

use crate::{Agent, history::Recalled, run::Run};

/// A tool result or summary of this many bytes is not shortened further.
const SHORT_ENOUGH: usize = 512;

pub(crate) struct Prompt {
    pub request: ModelRequest,
    /// Where the earlier turns are in the request's messages.
    history: std::ops::Range<usize>,
    /// Where the summary starts in the system message.
    summary: Option<usize>,
    /// How many leading messages are as they were when last sent.
    sent: usize,
}

impl Prompt {
    /// Each context engine gets what the one before left. One that fails is skipped.
    pub async fn build(agent: &Agent, recalled: &Recalled, run: Run<'_>) -> Self {
        let mut prompt = Self::new(agent, recalled, &run.opening.input);
        for extension in agent.extensions.current() {
            if let Some(engine) = &extension.context_engine {
                let built = engine.build(&prompt.request.messages, run.cx).await;
                if let Some(messages) = usable(built, &extension.name, run).await {
                    prompt.adopt(messages);
                }
            }
        }
        prompt
    }

    /// Makes it smaller, through a context engine if one will. False if nothing can.
    pub async fn compress(&mut self, agent: &Agent, run: Run<'_>) -> bool {
        let total = |messages: &[Message]| messages.iter().map(size).sum::<usize>();
        for extension in agent.extensions.current() {
            if let Some(engine) = &extension.context_engine {
                let compressed = engine.compress(&self.request.messages, run.cx).await;
                // Every round costs a request to the model, so it has to gain more than a few bytes.
                let most = total(&self.request.messages) * 9 / 10;
                if let Some(messages) = usable(compressed, &extension.name, run).await
                    && total(&messages) <= most
                {
                    self.adopt(messages);
                    return true;
                }
            }
        }
        self.shrink()
    }

    fn adopt(&mut self, messages: Vec<Message>) {
        let start = usize::from(messages[0].role == Role::System);
        let end = messages.iter().rposition(|message| message.role == Role::User).unwrap_or(start);
        (self.history, self.summary, self.sent) = (start..end, None, 0);
        self.request.messages = messages;
    }

    fn new(agent: &Agent, recalled: &Recalled, input: &str) -> Self {
        let summary =
            recalled.summary.as_ref().map(|s| format!("Summary of the earlier conversation:\n{}", s.text));
        // Some chat templates refuse a second system message, so the summary joins the first.
        let brought =
            recalled.messages.iter().filter(|message| recalled.key.is_none() && message.role == Role::System);
        let system = agent
            .instructions
            .clone()
            .into_iter()
            .chain(brought.map(|message| message.content.clone()))
            .chain(summary)
            .reduce(|a, b| format!("{a}\n\n{b}"));
        let summary =
            recalled.summary.as_ref().zip(system.as_ref()).map(|(s, system)| system.len() - s.text.len());
        let mut messages: Vec<_> = system.map(Message::system).into_iter().collect();
        let start = messages.len();
        messages.extend(paired(&recalled.messages));
        let history = start..messages.len();
        messages.push(Message::user(input));
        Self {
            request: ModelRequest { messages, tools: agent.tools.specs(), ..Default::default() },
            history,
            summary,
            sent: 0,
        }
    }

    /// Returns how many leading messages the previous request had too.
    pub fn mark_sent(&mut self) -> usize {
        std::mem::replace(&mut self.sent, self.request.messages.len())
    }

    /// Halves the long tool results, the rest of the history, or the summary: whichever takes most room.
    /// False if none can shrink.
    fn shrink(&mut self) -> bool {
        self.sent = 0;
        let messages = &mut self.request.messages;
        let results =
            || messages.iter().filter(|message| is_long_result(message)).map(|message| message.content.len());
        let (result_bytes, longest) = (results().sum::<usize>(), results().max().unwrap_or_default());
        let history_bytes: usize =
            messages[self.history.clone()].iter().filter(|m| !is_long_result(m)).map(size).sum();
        let summary_bytes =
            self.summary.map(|start| messages[0].content.len() - start).filter(|&bytes| bytes > SHORT_ENOUGH);
        if result_bytes > history_bytes.max(summary_bytes.unwrap_or_default()) {
            let long = messages.iter_mut().filter(|message| is_long_result(message));
            long.for_each(|message| text::cut(&mut message.content, longest / 2));
        } else if let Some(bytes) = summary_bytes.filter(|&bytes| bytes > history_bytes) {
            let system = &mut messages[0].content;
            system.truncate(system.floor_char_boundary(system.len() - bytes / 2));
        } else {
            return self.drop_older_half();
        }
        true
    }

    fn drop_older_half(&mut self) -> bool {
        let history = &self.request.messages[self.history.clone()];
        let history_bytes: usize = history.iter().map(size).sum();
        let mut dropped = 0;
        let count = history.iter().position(|message| {
            let is_enough = message.role == Role::User && dropped * 2 >= history_bytes;
            dropped += size(message);
            is_enough
        });
        let count = count.unwrap_or(history.len());
        self.request.messages.drain(self.history.start..self.history.start + count);
        self.history.end -= count;
        count > 0
    }
}

async fn usable(given: Result<Option<Vec<Message>>>, engine: &str, run: Run<'_>) -> Option<Vec<Message>> {
    match given.transpose()?.and_then(well_formed) {
        Ok(messages) => Some(messages),
        Err(error) => {
            run.journal.setback(&format!("skipping the context engine {engine}"), error).await;
            None
        }
    }
}

/// A plugin's messages as servers demand them, with all system messages joined in the first.
pub(crate) fn well_formed(messages: Vec<Message>) -> Result<Vec<Message>> {
    let (system, turns): (Vec<_>, Vec<_>) = messages.into_iter().partition(|m| m.role == Role::System);
    let system = system.into_iter().map(|message| message.content).reduce(|a, b| format!("{a}\n\n{b}"));
    match paired(&turns) {
        turns if turns.is_empty() => Err(Error::new(ErrorKind::Input, "none of the messages is the user's")),
        turns => Ok(system.map(Message::system).into_iter().chain(turns).collect()),
    }
}

fn is_long_result(message: &Message) -> bool {
    message.role == Role::Tool && message.content.len() > SHORT_ENOUGH
}

fn size(message: &Message) -> usize {
    let arguments = message.tool_calls.iter().flat_map(|call| call.arguments.values());
    16 + message.content.len() + arguments.map(|value| value.to_string().len()).sum::<usize>()
}

/// `messages` as servers demand them: starting with the user, and with exactly one result right after
/// each call. Whatever a store hands back, one bad turn can't spoil every later request.
fn paired(messages: &[Message]) -> Vec<Message> {
    let mut paired = Vec::with_capacity(messages.len());
    let from_user = messages.iter().position(|message| message.role == Role::User).unwrap_or(messages.len());
    for group in messages[from_user..].chunk_by(|_, next| next.role == Role::Tool) {
        let Some((head, results)) = group.split_first().filter(|(head, _)| head.role != Role::System) else {
            continue;
        };
        paired.push(head.clone());
        paired.extend(head.tool_calls.iter().map(|call| {
            let result = results.iter().find(|result| result.tool_call_id.as_ref() == Some(&call.id));
            result
                .cloned()
                .unwrap_or_else(|| Message::tool_result(&call.id, "Error: the call was interrupted", true))
        }));
    }
    paired
}

#[cfg(test)]
mod tests {
    use hermes_api::ToolCall;

    use super::*;

    fn calling(ids: &[&str]) -> Message {
        let call = |id: &&str| ToolCall {
            id: id.to_string(),
            name: "f".into(),
            arguments: Default::default(),
            fault: None,
        };
        Message { tool_calls: ids.iter().map(call).collect(), ..Message::assistant("") }
    }

    fn result(id: &str, content: &str) -> Message {
        Message::tool_result(id, content, false)
    }

    #[test]
    fn an_orphan_result_is_dropped() {
        let history = [result("a", "1"), Message::assistant("x"), Message::user("hi"), result("b", "2")];
        assert_eq!(paired(&history), [Message::user("hi")]);
    }

    #[test]
    fn an_unanswered_call_gets_an_error_result() {
        let mended =
            paired(&[Message::user("hi"), calling(&["a", "b"]), result("b", "2"), Message::user("next")]);
        let results: Vec<_> =
            mended[2..4].iter().map(|m| (m.tool_call_id.as_deref().unwrap(), m.is_error)).collect();
        assert_eq!((results, mended.len()), (vec![("a", true), ("b", false)], 5));
    }

    #[test]
    fn two_results_with_one_id_become_one_and_a_recurring_id_keeps_its_own() {
        let (user, call) = (Message::user("hi"), calling(&["a"]));
        let history =
            [user.clone(), call.clone(), result("a", "1"), result("a", "2"), call.clone(), result("a", "3")];
        assert_eq!(paired(&history), [user, call.clone(), result("a", "1"), call, result("a", "3")]);
    }
}
