use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Error;

/// Shorter values are placeholders such as `local` or `EMPTY`; hiding those would garble ordinary text.
const SHORTEST: usize = 6;
const MASK: &str = "[redacted]";

/// The values that must appear in no log, trace or error.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut values: Vec<_> = values.into_iter().filter(|value| value.len() >= SHORTEST).collect();
        // Longest first, so that a secret inside another doesn't leave the rest of that one showing.
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        Self(values.into())
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, secret| match text.contains(secret) {
            true => Cow::Owned(text.replace(secret, MASK)),
            false => text,
        })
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
        if self.0.is_empty() {
            return data;
        }
        let Ok(mut json) = serde_json::to_value(&data) else { return data };
        match self.redact_json(&mut json) {
            true => serde_json::from_value(json).unwrap_or(data),
            false => data,
        }
    }

    fn redact_json(&self, json: &mut Value) -> bool {
        match json {
            Value::String(text) => match self.redact(text) {
                Cow::Owned(redacted) => {
                    *text = redacted;
                    true
                }
                Cow::Borrowed(_) => false,
            },
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.redact_json(item) | any),
            Value::Object(fields) => {
                fields.values_mut().fold(false, |any, item| self.redact_json(item) | any)
            }
            _ => false,
        }
    }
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
    fn hides_overlapping_secrets_whole_and_leaves_placeholders() {
        let secrets = Secrets::new(["sk-123", "sk-123456", "local"].map(String::from));
        assert_eq!(secrets.redact("sk-123456 at localhost"), "[redacted] at localhost");
        assert_eq!(secrets.redact_all(vec![Message::user("a sk-123")]), [Message::user("a [redacted]")]);
    }
}
