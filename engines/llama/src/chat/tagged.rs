//! Qwen's way with tools, which many other models share: the model speaks, and may break into
//! `<tool_call>` tags. The tags and the layout are those of Qwen3's chat template.

use hermes_api::{Message, ModelRequest, Result, Role, ToolSpec};

use super::{
    calls::{CallSyntax, declaration},
    exchange::Exchange,
    prompt::{Prompt, Specials, Turn},
};

const SYNTAX: CallSyntax = CallSyntax {
    opening: "<tool_call>\n",
    separator: "\n</tool_call>\n<tool_call>\n",
    closing: "\n</tool_call>",
};

/// A model that finds its thinking already closed goes straight to the answer.
const NO_THINKING: &str = "<think>\n\n</think>\n\n";

pub fn reply(exchange: &mut Exchange, request: &ModelRequest, forced: Option<&ToolSpec>) -> Result<Message> {
    let mut prompt = prompt(request, exchange.specials(), exchange.has_thinking());
    let mut message = Message::assistant("");
    if forced.is_none() {
        let spoken = exchange.speak(&prompt)?;
        if !spoken.is_calling() {
            return Ok(Message::assistant(spoken.text));
        }
        prompt.begun += &before_calls(&spoken.text, exchange.specials());
        message.content = spoken.text;
    }
    let tools = forced.map_or(&*request.tools, std::slice::from_ref);
    message.tool_calls = exchange.call(&prompt, &SYNTAX, tools)?;
    Ok(message)
}

fn prompt(request: &ModelRequest, specials: &Specials, has_thinking: bool) -> Prompt {
    let begun = if has_thinking { NO_THINKING } else { "" };
    let question = request.messages.iter().rposition(|message| message.role == Role::User);
    let mut turns: Vec<Turn> = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        let text = specials.defuse(&message.content);
        let turn = match message.role {
            Role::System | Role::User => Turn::new(message.role, text),
            Role::Assistant => {
                // As in training, only the turns since the question keep their thinking.
                let thinking = if Some(index) > question { begun } else { "" };
                let said = match &message.tool_calls[..] {
                    [] => text,
                    calls => before_calls(&message.content, specials) + &SYNTAX.write(calls, specials),
                };
                Turn::new(Role::Assistant, [thinking, &said].concat())
            }
            Role::Tool => {
                let follows_a_result =
                    request.messages[..index].last().is_some_and(|last| last.role == Role::Tool);
                let earlier =
                    turns.pop_if(|_| follows_a_result).map(|turn| turn.content + "\n").unwrap_or_default();
                Turn::new(Role::User, format!("{earlier}<tool_response>\n{text}\n</tool_response>"))
            }
        };
        turns.push(turn);
    }
    let offer = (!request.tools.is_empty()).then(|| offer(&request.tools, specials));
    Prompt { offer, turns, begun: begun.into() }
}

fn before_calls(text: &str, specials: &Specials) -> String {
    if text.is_empty() { String::new() } else { specials.defuse(text) + "\n" }
}

fn offer(tools: &[ToolSpec], specials: &Specials) -> String {
    let tools = specials.defuse(&tools.iter().map(declaration).collect::<Vec<_>>().join("\n"));
    format!(
        "# Tools\n\nCall any of these functions where it helps with the user's request.\n\n\
         Their signatures are between the <tools></tools> tags:\n<tools>\n{tools}\n</tools>\n\n\
         Write each call as a JSON object with its name and arguments, between \
         <tool_call></tool_call> tags:\n<tool_call>\n\
         {{\"name\": <name>, \"arguments\": <JSON object>}}\n</tool_call>"
    )
}

#[cfg(test)]
mod tests {
    use super::{super::sample, *};

    #[test]
    fn a_conversation_takes_qwens_form() {
        let prompt = prompt(&sample::request(), &sample::specials(), true);
        assert_eq!(
            sample::turns(&prompt)[2..],
            [
                "assistant: Hello <X>",
                "user: Weather?",
                "assistant: <think>\n\n</think>\n\n\
                 <tool_call>\n{\"name\": \"reply\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>\n\
                 <tool_call>\n{\"name\": \"reply\", \"arguments\": {\"city\": \"<X>\"}}\n</tool_call>",
                "user: <tool_response>\nSnow\n</tool_response>\n<tool_response>\nNo <X>\n</tool_response>",
            ]
        );
        assert_eq!(prompt.begun, NO_THINKING);
        let system = &prompt.turns_with_offer()[0].content;
        assert!(system.starts_with("# Tools") && system.ends_with("</tool_call>\n\nBe brief."));
    }
}
