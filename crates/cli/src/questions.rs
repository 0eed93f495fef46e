//! Asks the person at the terminal whether a tool may run.

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    time::Duration,
};

use async_trait::async_trait;
use hermes_platform::terminal;
use hermes_runtime::api::{Approver, CallContext, Object, ToolCall, ToolSpec, Verdict};
use parking_lot::Mutex;
use serde_json::Value;

use crate::output::{note, write_aside};

/// How much of one argument is shown until the person asks for the rest.
const SHOWN_LINES: usize = 20;
const SHOWN_CHARS: usize = 2000;
const KEY_POLL: Duration = Duration::from_millis(20);

/// One conversation's questions.
#[derive(Default)]
pub struct Questions {
    /// The tools that may run from now on.
    always: Mutex<HashSet<String>>,
}

impl Questions {
    pub async fn ask(&self, tool: &str, arguments: &Object) -> Verdict {
        if self.always.lock().contains(tool) {
            return Verdict::Allow;
        }
        let name = visible(tool).replace('\n', "\\n");
        if !is_attended() {
            note!("warning: {name} was not run, since it needs approval and there is no terminal to ask at");
            note!("  help: add `{}` to the config", visible(&Verdict::line_that_allows(tool)));
            return Verdict::unattended(tool);
        }
        let (shown, mut is_cut) = describe(arguments, true);
        write_aside(&format!("The agent asks to run {name}\n{shown}"));
        loop {
            let view = if is_cut { ", [v]iew all" } else { "" };
            let prompt = format!("Run {name}? [y]es, [N]o, [a]lways in this conversation{view}: ");
            match answer_to(&prompt).await.trim().to_lowercase().as_str() {
                "y" | "yes" => return Verdict::Allow,
                "a" | "always" => {
                    self.always.lock().insert(tool.to_owned());
                    return Verdict::Allow;
                }
                "" | "n" | "no" => return Verdict::declined(),
                "v" | "view" => {
                    is_cut = false;
                    write_aside(&describe(arguments, false).0);
                }
                _ => {}
            }
        }
    }
}

#[async_trait]
impl Approver for Questions {
    async fn approve(&self, call: &ToolCall, _tool: &ToolSpec, _cx: &CallContext) -> Verdict {
        self.ask(&call.name, &call.arguments).await
    }
}

fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && !terminal::is_in_background()
}

/// Polls, since a thread that sat in `read` would take the line that follows a withdrawn question.
async fn answer_to(prompt: &str) -> String {
    struct Unanswered;
    impl Drop for Unanswered {
        fn drop(&mut self) {
            // Half an answer must not become the next message, or the shell's next command.
            let _ = terminal::discard_input();
            note!("\nThe question is closed.");
        }
    }
    // What was typed before the question was there to be read doesn't answer it.
    if terminal::discard_input().is_err() {
        return String::new();
    }
    write_aside(prompt);
    let (unanswered, mut line) = (Unanswered, String::new());
    while !terminal::poll_line(&mut line) {
        tokio::time::sleep(KEY_POLL).await;
    }
    std::mem::forget(unanswered);
    if !line.ends_with('\n') {
        note!("");
        return String::new();
    }
    line
}

/// With whether anything is left out. A bar before each line of a text keeps it from passing for an argument.
fn describe(arguments: &Object, may_cut: bool) -> (String, bool) {
    let (mut described, mut is_cut) = (String::new(), false);
    for (name, value) in arguments {
        let text = match value {
            Value::String(text) if !text.is_empty() => text.clone(),
            other => other.to_string(),
        };
        let by_lines = text.match_indices('\n').nth(SHOWN_LINES - 1).map(|(at, _)| at + 1);
        let by_chars = text.char_indices().nth(SHOWN_CHARS).map(|(at, _)| at);
        let end = by_lines.into_iter().chain(by_chars).min().filter(|_| may_cut);
        let (shown, rest) = text.split_at(end.unwrap_or(text.len()));
        described += &format!("  {}:", visible(name).replace('\n', "\\n"));
        match shown.contains('\n') {
            true => described.extend(visible(shown).lines().map(|line| format!("\n    | {line}"))),
            false => described += &format!(" {}", visible(shown)),
        }
        if !rest.is_empty() {
            described += &format!("\n    ({} more characters are not shown)", rest.chars().count());
            is_cut = true;
        }
        described.push('\n');
    }
    (described, is_cut)
}

/// Spells out what would move the cursor, reorder the text or not show at all.
fn visible(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
    };
    text.chars().fold(String::new(), |mut shown, c| {
        match is_hidden(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
        shown
    })
}
