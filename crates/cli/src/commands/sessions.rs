use hermes_runtime::{
    Records,
    api::{Error, ErrorKind, Message, Result, Secrets, text::excerpt},
};
use serde_json::json;

use crate::{
    arguments::{Format, Sessions},
    output::{self, hanging, local_time, note, say, to_json},
};

/// A session is read this many messages at a time, so that a long one needs no more memory than a short one.
const PAGE: usize = 500;
const EXCERPT_CHARS: usize = 160;

pub async fn run(records: &Records, secrets: &Secrets, command: Sessions) -> Result<()> {
    if !records.is_lasting {
        note!("This agent's memory is a buffer, which ends with its process. `type: sqlite` keeps sessions.");
    }
    let (memory, agent) = (&records.memory, &records.agent);
    match command {
        Sessions::List { limit, json } => match memory.sessions(agent, limit).await? {
            sessions if json.wanted => output::json(&sessions),
            sessions if sessions.is_empty() => nothing(&format!("The agent {agent} has no sessions.")),
            sessions => sessions.iter().try_for_each(|session| {
                say!("{}  {:>6} messages  {}", local_time(session.updated), session.messages, session.id)
            }),
        },
        Sessions::Search { query, session, limit, json } => {
            let query = query.join(" ");
            let mut hits = memory.search(agent, &query, session.as_deref(), limit).await?;
            hits.iter_mut().for_each(|hit| hit.content = secrets.redact(&hit.content).into_owned());
            match hits {
                hits if json.wanted => output::json(&hits),
                hits if hits.is_empty() => nothing("No message matches."),
                hits => hits.iter().try_for_each(|hit| {
                    say!(
                        "{} #{} {}: {}",
                        hit.session,
                        hit.position,
                        hit.role.as_str(),
                        around(&hit.content, &query)
                    )
                }),
            }
        }
        Sessions::Show { name, json } => {
            print(records, secrets, name, if json.wanted { Format::Json } else { Format::Text }).await
        }
        // A copy to keep must be whole.
        Sessions::Export { name, format, .. } => print(records, &Secrets::default(), name, format).await,
        Sessions::Delete { names } => {
            let mut outcome = Ok(());
            for name in &names {
                outcome = outcome.and(if records.delete(name).await? {
                    say!("Deleted {name}")
                } else {
                    Err(missing(name))
                });
            }
            outcome
        }
    }
}

async fn print(records: &Records, secrets: &Secrets, name: Option<String>, format: Format) -> Result<()> {
    let name = match name {
        Some(name) => name,
        None => records
            .memory
            .sessions(&records.agent, 1)
            .await?
            .pop()
            .map_or("default".into(), |latest| latest.id),
    };
    let (key, mut from, mut separator) = (records.key(&name), 0, "[");
    loop {
        let (first, messages) = records.memory.read(&key, from, PAGE).await?;
        match (messages.is_empty(), from) {
            (true, 0) => return Err(missing(&name)),
            (true, _) if format == Format::Json => return say!("\n]"),
            (true, _) => return Ok(()),
            (false, _) => from = first + messages.len() as u64,
        }
        let mut page = String::new();
        for message in &secrets.redact_all(messages) {
            page += &match format {
                Format::Json => {
                    format!("{}\n  {}", std::mem::replace(&mut separator, ","), to_json(message, false)?)
                }
                Format::Jsonl => to_json(message, false)? + "\n",
                Format::Text => transcribe(message, 2) + "\n",
            };
        }
        output::write(&page)?;
    }
}

pub fn transcribe(message: &Message, indent: usize) -> String {
    let calls =
        message.tool_calls.iter().map(|call| format!("calls {} {}", call.name, json!(call.arguments)));
    let lines: Vec<_> =
        Some(message.content.clone()).filter(|text| !text.is_empty()).into_iter().chain(calls).collect();
    format!("{}: {}", message.role.as_str(), hanging(&lines.join("\n"), indent))
}

/// The part of a long message where a word of the query first stands.
fn around(content: &str, query: &str) -> String {
    let lower = content.to_ascii_lowercase();
    let found = query.split_whitespace().filter_map(|word| lower.find(&word.to_ascii_lowercase())).min();
    match content.floor_char_boundary(found.unwrap_or(0).saturating_sub(EXCERPT_CHARS / 2)) {
        0 => excerpt(content, EXCERPT_CHARS),
        start => format!("…{}", excerpt(&content[start..], EXCERPT_CHARS)),
    }
}

/// An empty listing leaves standard output empty, for the scripts that read it.
fn nothing(why: &str) -> Result<()> {
    note!("{why}");
    Ok(())
}

fn missing(name: &str) -> Error {
    Error::new(ErrorKind::Input, format!("no session is named `{name}`")).remedy("see `hermes sessions list`")
}
