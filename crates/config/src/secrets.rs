//! Which of a project's values are secret.

use hermes_api::Secrets;
use serde_json::Value;

/// Keys that local servers' guides tell people to type. Hiding them would garble ordinary text.
const PLACEHOLDERS: [&str; 5] = ["ollama", "lm-studio", "not-needed", "placeholder", "unused"];

#[derive(Default)]
pub(crate) struct Hidden {
    pub values: Vec<String>,
    /// The variables that the values came from.
    pub variables: Vec<String>,
}

impl Hidden {
    /// Adds what `.env` holds for tools, which they may read but no log may show.
    pub fn with(&self, dotenv: &[(String, String)]) -> Secrets {
        let for_tools = dotenv.iter().filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value);
        Secrets::new(
            self.values
                .iter()
                .chain(for_tools)
                .filter(|value| !PLACEHOLDERS.contains(&value.as_str()))
                .cloned(),
        )
    }
}

/// The secrets in `text`, which is the value of the key at `path`.
pub(crate) fn secrets_in(text: &str, schema: &Value, path: &str) -> Vec<String> {
    if schema["writeOnly"] == true || (path.contains(".headers.") && names_a_secret(path)) {
        // A server may echo the token of `Bearer TOKEN` alone.
        return [Some(text), text.rsplit(' ').next()].into_iter().flatten().map(str::to_owned).collect();
    }
    let Some(url) = (schema["format"] == "uri").then(|| url::Url::parse(text).ok()).flatten() else {
        return Vec::new();
    };
    let in_query = url.query_pairs().filter(|(name, _)| names_a_secret(name));
    in_query.map(|(_, value)| value.into_owned()).chain(url.password().map(str::to_owned)).collect()
}

/// Whether a variable, header or URL parameter of this name should be taken to hold a secret.
fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "password", "authorization", "cookie"].iter().any(|word| name.ends_with(word))
}
