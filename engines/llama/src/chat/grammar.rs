//! A GBNF grammar that admits only well-formed calls of the given tools.
//!
//! It enforces a schema's structure. Bounds and patterns are left to the tool's own validation.

use std::collections::HashMap;

use hermes_api::ToolSpec;
use serde_json::Value;

use super::{
    calls::{CallSyntax, UP_TO_NAME},
    json::spaced,
};

/// A schema nested deeper than this admits any JSON from there on.
const MAX_DEPTH: usize = 32;
/// In one reply.
const MAX_CALLS: usize = 8;

const JSON: &str = r#"value ::= string | number | boolean | null | array | object
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
"#;

/// The grammar for all that follows [`CallSyntax::lead`].
pub fn for_calls(syntax: &CallSyntax, tools: &[ToolSpec]) -> String {
    let (mut rules, mut calls) = (Vec::new(), Vec::new());
    for tool in tools {
        let mut builder =
            Builder { rules: &mut rules, document: &tool.parameters, references: HashMap::new() };
        let name = Value::from(tool.name.as_str()).to_string();
        let label = literal(&format!(r#"{}, "arguments": "#, &name[1..]));
        calls.push(format!(r#"{label} {} "}}""#, builder.object(&tool.parameters, 0)));
    }
    let (next, closing) = (literal(&[syntax.separator, UP_TO_NAME].concat()), literal(syntax.closing));
    let root = format!("call ({next} call){{0,{}}} {closing}", MAX_CALLS - 1);
    let rules: String =
        rules.iter().enumerate().map(|(index, body)| format!("r{index} ::= {body}\n")).collect();
    format!("root ::= {root}\ncall ::= {}\n{rules}{JSON}", calls.join(" | "))
}

struct Builder<'a> {
    /// The body of `r0`, `r1` and so on.
    rules: &'a mut Vec<String>,
    document: &'a Value,
    references: HashMap<&'a str, String>,
}

impl<'a> Builder<'a> {
    fn schema(&mut self, schema: &'a Value, depth: usize) -> String {
        let list = |keyword| schema[keyword].as_array().filter(|list| !list.is_empty());
        let depth = depth + 1;
        let choices: Vec<_> = if depth > MAX_DEPTH {
            return "value".into();
        } else if let Some(reference) = schema["$ref"].as_str() {
            return self.reference(reference, depth);
        } else if let Some(constant) = schema.get("const") {
            vec![literal(&spaced(constant))]
        } else if let Some(values) = list("enum") {
            values.iter().map(|value| literal(&spaced(value))).collect()
        } else if let Some(options) =
            list("anyOf").or(list("oneOf")).or(list("allOf").filter(|all| all.len() == 1))
        {
            options.iter().map(|option| self.schema(option, depth)).collect()
        } else if let Some(kinds) = list("type") {
            kinds.iter().map(|kind| self.typed(kind, schema, depth)).collect()
        } else {
            return self.typed(&schema["type"], schema, depth);
        };
        self.rule(choices.join(" | "))
    }

    fn typed(&mut self, kind: &Value, schema: &'a Value, depth: usize) -> String {
        match kind.as_str() {
            Some(scalar @ ("string" | "number" | "integer" | "boolean" | "null")) => scalar.into(),
            Some("array") => self.array(schema, depth),
            Some("object") => self.object(schema, depth),
            _ if schema["properties"].is_object() => self.object(schema, depth),
            _ => "value".into(),
        }
    }

    fn reference(&mut self, reference: &'a str, depth: usize) -> String {
        if let Some(name) = self.references.get(reference) {
            return name.clone();
        }
        let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.document.pointer(pointer))
        else {
            return "value".into();
        };
        // Named before it is built, since it may refer to itself.
        let (index, name) = (self.rules.len(), self.rule(String::new()));
        self.references.insert(reference, name.clone());
        self.rules[index] = self.schema(target, depth);
        name
    }

    fn array(&mut self, schema: &'a Value, depth: usize) -> String {
        let items = match schema["prefixItems"].as_array() {
            Some(tuple) => {
                tuple.iter().map(|item| self.schema(item, depth)).collect::<Vec<_>>().join(r#" ", " "#)
            }
            None => any_number_of(&self.schema(&schema["items"], depth)),
        };
        self.rule(format!(r#""[" {items} "]""#))
    }

    /// Members come in the schema's order, and the optional ones may be left out.
    fn object(&mut self, schema: &'a Value, depth: usize) -> String {
        let extra = &schema["additionalProperties"];
        let Some(properties) = schema["properties"].as_object() else {
            let member = format!(r#"string ": " {}"#, self.schema(extra, depth));
            let members = if extra == false { String::new() } else { any_number_of(&member) };
            return self.rule(format!(r#""{{" {members} "}}""#));
        };
        // The members from here on: when none has been written yet, and when one has and a comma is due.
        let (mut first, mut later) = (literal(""), literal(""));
        for (key, property) in properties.iter().rev() {
            let required = schema["required"].as_array().is_some_and(|keys| keys.iter().any(|k| k == key));
            let label = literal(&format!("{}: ", Value::from(key.as_str())));
            let member = format!("{label} {}", self.schema(property, depth));
            (first, later) = match required {
                true => (format!("{member} {later}"), format!(r#"", " {member} {later}"#)),
                false => (format!("{member} {later} | {first}"), format!(r#"(", " {member})? {later}"#)),
            };
            (first, later) = (self.rule(first), self.rule(later));
        }
        self.rule(format!(r#""{{" {first} "}}""#))
    }

    fn rule(&mut self, body: String) -> String {
        self.rules.push(body);
        format!("r{}", self.rules.len() - 1)
    }
}

fn any_number_of(item: &str) -> String {
    format!(r#"({item} (", " {item})*)?"#)
}

fn literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
