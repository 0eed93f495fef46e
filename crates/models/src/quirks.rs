//! The ways in which one server wants its requests unlike the rest.
//!
//! A vendor's own host tells us at once. Behind any other address, such as a relay's, we learn from the
//! refusal and reword the request.

use hermes_api::{Error, ErrorKind, ModelRequest, ToolChoice};

use crate::Settings;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Vendor {
    OpenAi,
    DeepSeek,
    DashScope,
    Kimi,
    Gemini,
    Other,
}

impl Vendor {
    pub fn at(host: &str) -> Self {
        let under =
            |domain| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let domains = [
            ("openai.com", Self::OpenAi),
            ("openai.azure.com", Self::OpenAi),
            ("deepseek.com", Self::DeepSeek),
            ("aliyuncs.com", Self::DashScope),
            ("moonshot.ai", Self::Kimi),
            ("moonshot.cn", Self::Kimi),
            ("kimi.com", Self::Kimi),
            ("generativelanguage.googleapis.com", Self::Gemini),
        ];
        domains.into_iter().find(|(domain, _)| under(*domain)).map_or(Self::Other, |(_, vendor)| vendor)
    }
}

/// Which assistant messages take their reasoning back with them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Replay {
    Never,
    ToolTurns,
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Quirks {
    /// The key for the output limit.
    pub max_tokens_key: &'static str,
    pub refuses_stream_options: bool,
    pub refuses_tool_choice: bool,
    /// Whether `tools` must be there, even empty, while the history holds calls.
    pub needs_tools_key: bool,
    /// Whether a call without a thought signature needs a stand-in.
    pub needs_signatures: bool,
    pub replay: Replay,
    /// What to send where `reasoning_content` is required and we have none.
    pub reasoning_filler: Option<&'static str>,
}

const KIMI_FILLER: &str = " ";

impl Quirks {
    pub fn expected(vendor: Vendor, settings: &Settings) -> Self {
        let model = settings.model_name.as_deref().unwrap_or_default();
        let openai_reasoner = ["o1", "o3", "o4", "gpt-5"].iter().any(|family| model.starts_with(family));
        Self {
            max_tokens_key: match vendor == Vendor::OpenAi || openai_reasoner {
                true => "max_completion_tokens",
                false => "max_tokens",
            },
            refuses_stream_options: false,
            refuses_tool_choice: false,
            needs_tools_key: false,
            needs_signatures: vendor == Vendor::Gemini,
            replay: match settings.replay_reasoning {
                None => Replay::ToolTurns,
                Some(true) => Replay::Always,
                Some(false) => Replay::Never,
            },
            reasoning_filler: match vendor {
                Vendor::DeepSeek => Some(""),
                Vendor::Kimi => Some(KIMI_FILLER),
                _ => None,
            },
        }
    }

    /// The quirks that would explain `refusal`, if it names something that we can put differently.
    pub fn taught_by(mut self, refusal: &Error, request: &ModelRequest, settings: &Settings) -> Option<Self> {
        if !matches!(refusal.kind, ErrorKind::Refused | ErrorKind::Config) {
            return None;
        }
        let text = refusal.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let before = self;
        if says(&["max_completion_tokens"]) && says(&["instead", "not supported", "unsupported"]) {
            self.max_tokens_key = "max_completion_tokens";
        }
        self.refuses_stream_options |= says(&["stream_options", "include_usage"]);
        self.refuses_tool_choice |=
            request.tool_choice != ToolChoice::Auto && says(&["tool_choice", "tool choice"]);
        self.needs_tools_key |= says(&["without `tools=`", "toolconfig field must be defined"]);
        self.needs_signatures |= says(&["thought_signature"]);
        if says(&["reasoning_content", "reasoning_details", "'reasoning'", "\"reasoning\"", ".reasoning"]) {
            if says(&["is missing", "missing `", "passed back", "required"]) {
                let is_kimi = says(&["missing in assistant tool call message"]);
                self.reasoning_filler = Some(if is_kimi { KIMI_FILLER } else { "" });
                if self.replay == Replay::ToolTurns {
                    self.replay = Replay::Always;
                }
            } else if settings.replay_reasoning.is_none() {
                self.replay = Replay::Never;
            }
        }
        (self != before).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(host: &str) -> Quirks {
        Quirks::expected(Vendor::at(host), &Settings::default())
    }

    #[test]
    fn a_vendors_own_host_needs_no_refusal_to_learn_from() {
        assert_eq!(at("api.openai.com").max_tokens_key, "max_completion_tokens");
        assert_eq!(at("api.deepseek.com").reasoning_filler, Some(""));
        assert_eq!(at("api.moonshot.cn").reasoning_filler, Some(" "));
        assert!(at("generativelanguage.googleapis.com").needs_signatures);
        assert_eq!(at("notopenai.com"), at("127.0.0.1"));
    }
}
