//! Reads a tool call that a model wrote as text, because its server did not parse it out.

use hermes_api::{Object, ToolSpec};
use serde_json::Value;

use crate::{calls::arguments_text, schema::allows, tools::Toolset};

pub struct WrittenCall {
    pub id: String,
    pub name: String,
    /// JSON text. If the model's was broken so is this, and the call will be answered, not run.
    pub arguments: String,
}

/// One way of writing a call.
pub struct Notation {
    pub open: &'static str,
    pub close: &'static str,
    read: fn(&str, &Toolset) -> Option<WrittenCall>,
}

const FUNCTION: Notation = Notation { open: "<function=", close: "</function>", read: read_function };

pub static NOTATIONS: [Notation; 4] = [
    Notation { open: "<tool_call>", close: "</tool_call>", read: read_json },
    Notation { open: "[TOOL_REQUEST]", close: "[END_TOOL_REQUEST]", read: read_json },
    Notation { open: "<|tool_call_begin|>", close: "<|tool_call_end|>", read: read_kimi },
    FUNCTION,
];

impl Notation {
    /// Whether a call's body can begin with `c`. If not, the tag was only being talked about.
    pub fn can_begin_with(&self, c: char) -> bool {
        matches!(c, '{' | '<') || !matches!(self.open, "<tool_call>" | "[TOOL_REQUEST]")
    }

    /// The calls in `markup`, which begins with `open`. `None` unless each names an offered tool.
    pub fn parse(&self, markup: &str, tools: &Toolset) -> Option<Vec<WrittenCall>> {
        let body = markup.strip_prefix(self.open)?;
        if self.open == FUNCTION.open {
            return Some(vec![(self.read)(body, tools)?]);
        }
        let body = body.strip_suffix(self.close).unwrap_or(body).trim();
        if !body.starts_with(FUNCTION.open) {
            return Some(vec![(self.read)(body, tools)?]);
        }
        let functions = body.split_inclusive(FUNCTION.close);
        functions.map(|function| read_function(function.trim().strip_prefix(FUNCTION.open)?, tools)).collect()
    }
}

fn call(id: &str, name: &str, arguments: &str, tools: &Toolset) -> Option<WrittenCall> {
    tools.find(name)?;
    Some(WrittenCall { id: id.to_owned(), name: name.to_owned(), arguments: arguments.to_owned() })
}

/// `{"name": "f", "arguments": {…}}`
fn read_json(body: &str, tools: &Toolset) -> Option<WrittenCall> {
    match serde_json::from_str::<Value>(body) {
        Ok(json) => {
            let arguments = json.get("arguments").unwrap_or(&json["parameters"]);
            call("", json["name"].as_str()?, &arguments_text(arguments), tools)
        }
        Err(_) => call("", body.split_once("\"name\"")?.1.split('"').nth(1)?, body, tools),
    }
}

/// `functions.f:0<|tool_call_argument_begin|>{…}`
fn read_kimi(body: &str, tools: &Toolset) -> Option<WrittenCall> {
    let (id, arguments) = body.split_once("<|tool_call_argument_begin|>")?;
    let id = id.trim();
    let name = id.strip_prefix("functions.").unwrap_or(id);
    call(id, name.rsplit_once(':').map_or(name, |(name, _)| name), arguments, tools)
}

/// `f><parameter=p>value</parameter></function>`
fn read_function(body: &str, tools: &Toolset) -> Option<WrittenCall> {
    let (name, rest) = body.split_once('>')?;
    let name = name.trim();
    let tool = tools.find(name)?;
    match rest.strip_suffix(FUNCTION.close).map(str::trim) {
        Some(json) if json.starts_with('{') => call("", name, json, tools),
        whole => match whole.and_then(|parameters| read_parameters(parameters, tool)) {
            Some(arguments) => call("", name, &Value::Object(arguments).to_string(), tools),
            // The model never finished the arguments, and this JSON says as much.
            None => call("", name, "{", tools),
        },
    }
}

fn read_parameters(mut text: &str, tool: &ToolSpec) -> Option<Object> {
    let mut arguments = Object::new();
    while !text.is_empty() {
        let (name, rest) = text.strip_prefix("<parameter=")?.split_once('>')?;
        let (value, rest) = rest.split_once("</parameter>")?;
        // The template puts each value on lines of its own; any further white space is the value's.
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        arguments.insert(name.trim().to_owned(), typed(value, &tool.parameters["properties"][name.trim()]));
        text = rest.trim_start();
    }
    Some(arguments)
}

/// Every value is written as text, so only the schema can tell `42` from `"42"`.
fn typed(text: &str, schema: &Value) -> Value {
    let literal = match text.trim() {
        "True" => "true",
        "False" => "false",
        "None" => "null",
        other => other,
    };
    let listed = schema["enum"].as_array().is_some_and(|values| values.iter().any(|value| value == text));
    match serde_json::from_str(literal) {
        Ok(Value::Null) if allows(schema, "null") => Value::Null,
        Ok(value) if !listed && !allows(schema, "string") => value,
        _ => Value::String(text.to_owned()),
    }
}
