//! Spells out what JSON Schema lets a tool leave unsaid but servers insist on.

use std::borrow::Cow;

use serde_json::{Value, json};

/// Keywords that hold a schema or a list of them. Others, such as `default`, hold data and are left alone.
const NESTED: &[&str] =
    &["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else"];
/// Keywords that map names to schemas.
const NAMED: &[&str] = &["properties", "patternProperties", "$defs", "definitions"];

/// `parameters` as an object with `properties`, in which every array has `items`.
pub fn mended(parameters: &Value) -> Cow<'_, Value> {
    if parameters["type"] == "object" && parameters["properties"].is_object() && !has_bare_array(parameters) {
        return Cow::Borrowed(parameters);
    }
    let mut schema = if parameters.is_object() { parameters.clone() } else { json!({}) };
    schema["type"] = json!("object");
    if !schema["properties"].is_object() {
        schema["properties"] = json!({});
    }
    add_items(&mut schema);
    Cow::Owned(schema)
}

/// Whether `schema` names `kind` as a type of its own or of one of its alternatives.
pub fn allows(schema: &Value, kind: &str) -> bool {
    let mut alternatives =
        ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    has_type(schema, kind) || alternatives.any(|alternative| allows(alternative, kind))
}

fn has_type(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|each| each == kind),
        only => only == kind,
    }
}

fn is_bare_array(schema: &Value) -> bool {
    has_type(schema, "array") && schema["items"].is_null()
}

fn has_bare_array(schema: &Value) -> bool {
    is_bare_array(schema)
        || schema.as_object().into_iter().flatten().any(|(keyword, value)| match value {
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => named.values().any(has_bare_array),
            _ if !NESTED.contains(&keyword.as_str()) => false,
            Value::Array(listed) => listed.iter().any(has_bare_array),
            only => has_bare_array(only),
        })
}

fn add_items(schema: &mut Value) {
    if is_bare_array(schema) {
        schema["items"] = json!({});
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                named.values_mut().for_each(add_items)
            }
            _ if !NESTED.contains(&keyword.as_str()) => {}
            Value::Array(listed) => listed.iter_mut().for_each(add_items),
            only => add_items(only),
        }
    }
}
