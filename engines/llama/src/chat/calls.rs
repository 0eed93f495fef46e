//! Tools and their calls, as text.

use hermes_api::{Object, ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::json;

use super::{json::spaced, prompt::Specials};

pub const UP_TO_NAME: &str = r#"{"name": ""#;

/// What a family of models puts around its calls, each of which is `{"name": …, "arguments": …}`.
pub struct CallSyntax {
    pub opening: &'static str,
    pub separator: &'static str,
    pub closing: &'static str,
}

impl CallSyntax {
    /// The text that leaves a model nothing to write but a tool's name.
    pub fn lead(&self) -> String {
        [self.opening, UP_TO_NAME].concat()
    }

    pub fn write(&self, calls: &[ToolCall], specials: &Specials) -> String {
        let json = |call: &ToolCall| spaced(&json!({"name": call.name, "arguments": call.arguments}));
        let calls: Vec<_> = calls.iter().map(|call| specials.defuse(&json(call))).collect();
        [self.opening, &calls.join(self.separator), self.closing].concat()
    }

    /// Reads what followed the [`lead`](Self::lead). A call that is written twice counts once.
    pub fn read(&self, text: &str) -> Option<Vec<ToolCall>> {
        #[derive(Deserialize)]
        struct Written {
            name: String,
            arguments: Object,
        }
        let text = [UP_TO_NAME, text].concat();
        let (mut rest, mut calls) = (text.as_str(), Vec::new());
        loop {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            let Written { name, arguments } = values.next()?.ok()?;
            let call = ToolCall { id: format!("call_{}", calls.len() + 1), name, arguments, fault: None };
            if !calls
                .iter()
                .any(|earlier: &ToolCall| earlier.name == call.name && earlier.arguments == call.arguments)
            {
                calls.push(call);
            }
            rest = &rest[values.byte_offset()..];
            if rest == self.closing {
                return Some(calls);
            }
            rest = rest.strip_prefix(self.separator)?;
        }
    }
}

pub fn declaration(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> String {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    spaced(&json!({"type": "function", "function": function}))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: CallSyntax = CallSyntax { opening: "<c>[", separator: ", ", closing: "]</c>" };

    #[test]
    fn reads_back_what_it_writes_even_when_a_string_holds_the_closing() {
        let text = r#"a", "arguments": {"x": ["]</c>", 2]}}, {"name": "b", "arguments": {}}]</c>"#;
        let calls = LIST.read(text).unwrap();
        assert_ne!(calls[0].id, calls[1].id);
        assert_eq!(LIST.write(&calls, &Specials(vec![])), LIST.lead() + text);
    }

    #[test]
    fn a_doubled_call_counts_once_and_a_cut_one_spoils_all() {
        let text = r#"a", "arguments": {}}, {"name": "a", "arguments": {}}]</c>"#;
        assert_eq!(LIST.read(text).unwrap().len(), 1);
        assert_eq!(LIST.read(&text[..30]), None);
    }
}
