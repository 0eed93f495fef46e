//! The JSON Schema of a config, derived from the settings' types.
//!
//! Beside the standard keywords, `x-short` names the key that a bare value stands for (`memory: buffer`),
//! `x-open` marks a choice that a plugin's name may stand in for, and `writeOnly` marks a secret.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::Config;

pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The schema for editors, which see a file before its variables are filled in.
pub fn schema() -> Value {
    let mut schema = of::<Config>();
    for_editors(&mut schema);
    schema["title"] = "Hermes config".into();
    schema
}

fn for_editors(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.shift_remove("format");
    if let Some(properties) = keywords.get_mut("properties").and_then(Value::as_object_mut) {
        properties.values_mut().for_each(for_editors);
        keywords.entry("additionalProperties").or_insert(false.into());
        keywords.insert("patternProperties".into(), json!({"^x-": true}));
    }
    keywords.get_mut("items").into_iter().for_each(for_editors);
    keywords
        .get_mut("additionalProperties")
        .filter(|each| each["x-short"].is_string())
        .into_iter()
        .for_each(for_editors);
    let is_open = keywords.shift_remove("x-open").is_some();
    let is_typed =
        keywords.contains_key("enum") || matches!(type_of(schema), "integer" | "number" | "boolean");
    let also = match schema.as_object_mut().and_then(|keywords| keywords.shift_remove("x-short")) {
        Some(_) => json!({"type": ["string", "boolean", "number"]}),
        None if is_open => json!({"type": ["string", "null"]}),
        None if is_typed => json!({"type": "string", "pattern": r"\$\{.+\}"}),
        None => return,
    };
    let description = schema.as_object_mut().and_then(|keywords| keywords.shift_remove("description"));
    *schema = json!({"anyOf": [schema.take(), also]});
    description.into_iter().for_each(|description| schema["description"] = description);
}

/// The type that `schema` asks for, leaving aside that it may be null. Empty if anything will do.
pub(crate) fn type_of(schema: &Value) -> &str {
    schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default()
}
