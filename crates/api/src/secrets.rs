use std::{borrow::Cow, fmt, sync::Arc};

use parking_lot::{RwLock, RwLockReadGuard};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Error;

/// Shorter values are placeholders such as `local` or `EMPTY`; hiding those would garble ordinary text.
const SHORTEST: usize = 6;
/// A shorter line of a longer secret, such as a lone brace, gives nothing away.
const SHORTEST_LINE: usize = 16;
/// The keys whose values tell our types' variants apart.
const TAGS: [&str; 6] = ["type", "role", "kind", "status", "created", "hook"];
pub const MASK: &str = "[redacted]";

/// The values that must appear in no log, trace or error.
///
/// Clones share them, so one that is added later, with a plugin's new settings, is hidden everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let secrets = Self::default();
        secrets.add(values.into_iter().flat_map(spellings).filter(|value| value.len() >= SHORTEST).collect());
        secrets
    }

    pub fn absorb(&self, other: &Self) {
        let more = other.values().clone();
        self.add(more);
    }

    fn add(&self, more: Vec<String>) {
        let mut values = self.0.write();
        values.extend(more);
        // Longest first, so that a secret inside another doesn't leave the rest of that one showing.
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
    }

    fn values(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.0.read()
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.values().iter().fold(Cow::Borrowed(text), |text, secret| match text.contains(secret) {
            true => Cow::Owned(text.replace(secret, MASK)),
            false => text,
        })
    }

    /// For text that comes in pieces. Takes out of `pending` what can be shown, and leaves an end that the
    /// next piece may complete to a secret.
    pub fn release(&self, pending: &mut String) -> String {
        let mut text = self.redact(pending).into_owned();
        let held = |secret: &String| {
            let from = text.len().saturating_sub(secret.len() - 1);
            (from..text.len()).find(|&at| secret.as_bytes().starts_with(&text.as_bytes()[at..]))
        };
        let from = self.values().iter().filter_map(held).min();
        *pending = text.split_off(from.unwrap_or(text.len()));
        text
    }

    pub fn redact_error(&self, error: Error) -> Error {
        Error {
            message: self.redact(&error.message).into_owned(),
            remedy: error.remedy.as_deref().map(|remedy| self.redact(remedy).into_owned()),
            ..error
        }
    }

    /// Redacts every string in `data`, wherever it is.
    pub fn redact_all<T: Serialize + DeserializeOwned>(&self, data: T) -> T {
        // Nearly always there is nothing to hide, and searching flat text is cheaper than building a tree.
        let is_empty = self.values().is_empty();
        if is_empty || serde_json::to_string(&data).is_ok_and(|json| !self.is_in(&json)) {
            return data;
        }
        // A secret that is also a word of the format would spoil it, so a second try leaves those words.
        for keep_format in [false, true] {
            let Ok(mut json) = serde_json::to_value(&data) else { break };
            if !self.redact_json(&mut json, keep_format) {
                break;
            }
            if let Ok(redacted) = serde_json::from_value(json) {
                return redacted;
            }
        }
        data
    }

    fn is_in(&self, text: &str) -> bool {
        self.values().iter().any(|secret| text.contains(secret))
    }

    /// Returns whether anything changed.
    fn redact_json(&self, json: &mut Value, keep_format: bool) -> bool {
        let mut changed = false;
        match json {
            Value::String(text) if self.is_in(text) => {
                (*text, changed) = (self.redact(text).into_owned(), true)
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| changed |= self.redact_json(item, keep_format))
            }
            Value::Object(fields) => {
                if !keep_format && fields.keys().any(|key| self.is_in(key)) {
                    let renamed = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, value)| (self.redact(&key).into(), value));
                    (*fields, changed) = (renamed.collect(), true);
                }
                for (_, value) in
                    fields.iter_mut().filter(|(key, _)| !(keep_format && TAGS.contains(&key.as_str())))
                {
                    changed |= self.redact_json(value, keep_format);
                }
            }
            _ => {}
        }
        changed
    }
}

/// A secret whole, and line by line as a log gets it: each as it is, in a JSON result, and in the JSON of that.
fn spellings(secret: String) -> Vec<String> {
    let escaped = |text: &str| {
        let json = Value::from(text).to_string();
        json[1..json.len() - 1].to_owned()
    };
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
    lines
        .chain([&*secret])
        .flat_map(|text| [text.to_owned(), escaped(text), escaped(&escaped(text))])
        .collect()
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;

    #[test]
    fn a_secret_that_is_a_word_of_the_format_does_not_let_others_through() {
        let secrets = Secrets::new(["assistant", "sk-123456"].map(String::from));
        assert_eq!(secrets.redact_all(Message::assistant("sk-123456")), Message::assistant("[redacted]"));
    }

    #[test]
    fn hides_a_secret_of_several_lines_in_json_in_keys_and_line_by_line() {
        let secret = "a-first-long-line-\"1\"\nthe-second-long-line";
        let secrets = Secrets::new([secret.to_owned()]);
        assert_eq!(secrets.redact(&Value::from(secret).to_string()), "\"[redacted]\"");
        assert_eq!(secrets.redact("the-second-long-line"), "[redacted]");
        assert_eq!(secrets.redact_all(serde_json::json!({secret: 1})), serde_json::json!({"[redacted]": 1}));
    }

    #[test]
    fn hides_a_secret_that_comes_in_pieces_and_holds_back_nothing_else() {
        let (secrets, mut pending) = (Secrets::new(["密码-123456".to_owned()]), String::new());
        let shown = ["a 密", "码-12", "3456 密", "度", " b"].map(|piece| {
            pending += piece;
            secrets.release(&mut pending)
        });
        assert_eq!(shown, ["a ", "", "[redacted] ", "密度", " b"]);
    }

    #[test]
    fn hides_overlapping_secrets_whole_and_leaves_placeholders() {
        let secrets = Secrets::new(["sk-123", "sk-123456", "local"].map(String::from));
        assert_eq!(secrets.redact("sk-123456 at localhost"), "[redacted] at localhost");
        assert_eq!(secrets.redact_all(vec![Message::user("a sk-123")]), [Message::user("a [redacted]")]);
    }
}
