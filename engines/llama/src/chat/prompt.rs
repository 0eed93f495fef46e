//! A conversation as plain turns, and the tokens that a model reads for it.

use hermes_api::{Error, ErrorKind, Result, Role};
use llama_cpp_2::{
    model::{LlamaChatMessage, LlamaChatTemplate, LlamaModel},
    token::LlamaToken,
    token_type::LlamaTokenAttr,
};

/// A noncharacter. The text on either side of it is tokenised apart, so no token can span it.
pub const SEAM: char = '\u{FDD0}';

/// Tools, calls and results are already text here, so `role` is never [`Role::Tool`].
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub role: Role,
    /// Markup is live in it: whatever we didn't write ourselves must have been through [`Specials::defuse`].
    pub content: String,
}

impl Turn {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

pub struct Prompt {
    /// The text that offers tools. It leads the system turn, where a change of instructions leaves it cached.
    pub offer: Option<String>,
    pub turns: Vec<Turn>,
    /// The start of the model's own turn.
    pub begun: String,
}

impl Prompt {
    pub fn turns_with_offer(&self) -> Vec<Turn> {
        let mut turns = self.turns.clone();
        match (&self.offer, turns.first_mut()) {
            (None, _) => {}
            (Some(offer), Some(Turn { role: Role::System, content })) => {
                *content = format!("{offer}\n\n{content}")
            }
            (Some(offer), _) => turns.insert(0, Turn::new(Role::System, offer)),
        }
        turns
    }
}

/// The spellings of a model's special tokens.
pub struct Specials(pub Vec<String>);

impl Specials {
    pub fn of(model: &LlamaModel) -> Self {
        let vocab = model.vocab();
        let special = LlamaTokenAttr::Control | LlamaTokenAttr::UserDefined | LlamaTokenAttr::Unknown;
        let spellings = vocab
            .tokens()
            .filter(|&token| vocab.attr(token).intersects(special))
            .filter_map(|token| vocab.text(token)?.to_str().ok())
            // Some vocabularies list runs of spaces or line breaks among them.
            .filter(|spelling| spelling.chars().any(char::is_alphanumeric));
        Self(spellings.map(str::to_owned).collect())
    }

    /// Makes `text` stay text. Asking llama.cpp not to parse special tokens would not do: it still
    /// parses the user-defined ones, such as Qwen's `<tool_call>`.
    pub fn defuse(&self, text: &str) -> String {
        let mut text = text.replace('\0', "\u{FFFD}");
        for spelling in &self.0 {
            if text.contains(spelling) {
                let (first, rest) = spelling.split_at(spelling.ceil_char_boundary(1));
                text = text.replace(spelling, &format!("{first}{SEAM}{rest}"));
            }
        }
        text
    }
}

/// How a model marks its turns. llama.cpp recognises the family of the model's own template and lays
/// the turns out itself, which adds no default system prompt.
pub struct Layout<'a> {
    model: &'a LlamaModel,
    template: LlamaChatTemplate,
}

impl<'a> Layout<'a> {
    pub fn of(model: &'a LlamaModel) -> Result<Self> {
        let template = model.chat_template(None).or_else(|_| LlamaChatTemplate::new("chatml"));
        let layout = Self { model, template: template.map_err(unknown_layout)? };
        layout.tokens(&[Turn::new(Role::User, "?")], "").map(|_| layout)
    }

    pub fn has_thinking(&self) -> bool {
        self.template.to_str().is_ok_and(|template| template.contains("<think>"))
    }

    /// `turns`, then the model's own turn as far as `begun`.
    pub fn tokens(&self, turns: &[Turn], begun: &str) -> Result<Vec<LlamaToken>> {
        let message = |turn: &Turn| LlamaChatMessage::new(turn.role.as_str().into(), turn.content.clone());
        let messages: Vec<_> = turns.iter().map(message).collect::<Result<_, _>>().map_err(unknown_layout)?;
        let text =
            self.model.apply_chat_template(&self.template, &messages, true).map_err(unknown_layout)? + begun;
        let vocab = self.model.vocab();
        let mut tokens = Vec::from_iter(vocab.should_add_bos().then(|| vocab.bos()));
        tokens.extend(text.split(SEAM).flat_map(|piece| vocab.tokenize(piece.as_bytes(), false, true)));
        Ok(tokens)
    }
}

fn unknown_layout(_: impl std::error::Error) -> Error {
    Error::new(ErrorKind::Config, "the model's chat template is of a kind that this engine doesn't know")
        .remedy("serve it with `llama-server --jinja`, and set `model.endpoint` in place of `model.local`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defused_text_reads_the_same_but_spells_no_special_token() {
        let specials = Specials(vec!["<|end|>".into(), "<tool_call>".into(), "｜x｜".into()]);
        let text = "a<|end|><|end|> <<tool_call>> ｜x｜";
        let defused = specials.defuse(text);
        assert_eq!(defused.replace(SEAM, ""), text);
        assert!(specials.0.iter().all(|spelling| !defused.contains(spelling)));
    }
}
