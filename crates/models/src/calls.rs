//! Joins the fragments of streamed tool calls, however a server numbers and repeats them.

use hermes_api::{Error, ErrorKind, Object, Result, ToolCall};
use serde_json::Value;

use crate::{limits::check_call_count, tools::Toolset};

/// A piece of a call. An empty string is an absent one.
#[derive(Default)]
pub struct Fragment<'a> {
    /// A key to look a call up by, never a position.
    pub index: Option<i64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
}

impl Fragment<'_> {
    pub fn size(&self) -> usize {
        self.id.len() + self.name.len() + self.arguments.len()
    }
}

#[derive(Default)]
struct Partial {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    nesting: Nesting,
}

impl Partial {
    fn extend(&mut self, fragment: &Fragment) {
        if self.id.is_empty() {
            self.id.push_str(fragment.id);
        }
        // Some servers repeat the whole name in each fragment, and others send it in pieces.
        if self.name != fragment.name {
            self.name.push_str(fragment.name);
        }
        self.arguments.push_str(fragment.arguments);
        self.nesting.follow(fragment.arguments);
    }
}

#[derive(Default)]
pub struct Calls(Vec<Partial>);

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the position of the call that `fragment` joined or opened.
    pub fn add(&mut self, fragment: Fragment) -> Result<usize> {
        let Some(position) = self.continued_by(&fragment) else { return self.open(fragment) };
        self.0[position].extend(&fragment);
        Ok(position)
    }

    /// Like `add`, for a fragment that is known to begin a call.
    pub fn open(&mut self, fragment: Fragment) -> Result<usize> {
        check_call_count(self.0.len() + 1)?;
        let mut call = Partial { index: fragment.index, ..Partial::default() };
        call.extend(&fragment);
        self.0.push(call);
        Ok(self.0.len() - 1)
    }

    fn continued_by(&self, fragment: &Fragment) -> Option<usize> {
        let (has_id, has_name) = (!fragment.id.is_empty(), !fragment.name.is_empty());
        let same_index = |call: &Partial| fragment.index.is_some() && call.index == fragment.index;
        let same_id = |call: &Partial| has_id && call.id == fragment.id;
        let by_index = self.0.iter().rposition(same_index);
        let by_id = self.0.iter().rposition(same_id);
        if has_id && by_id.is_none() {
            // An unseen id opens a call, unless it is the late id of one that is under way.
            return by_index.filter(|&at| self.0[at].id.is_empty() && !self.0[at].nesting.closed);
        }
        let by_both = by_id.filter(|&at| same_index(&self.0[at]));
        let position = by_both.or(by_index).or(by_id).or(self.0.len().checked_sub(1))?;
        let call = &self.0[position];
        let new_index = fragment.index.is_some() && by_index.is_none();
        let opens = match call.nesting.closed {
            true => new_index || fragment.name != call.name || !fragment.arguments.trim().is_empty(),
            false => new_index && !has_id,
        };
        (!(has_name && opens)).then_some(position)
    }

    /// The calls in the order they were opened. `truncated` says that the output limit ended the last.
    pub fn finish(self, tools: &Toolset, truncated: bool) -> Result<Vec<ToolCall>> {
        let count = self.0.len();
        let mut calls: Vec<ToolCall> = Vec::with_capacity(count);
        for Partial { mut id, name, arguments, nesting, .. } in self.0 {
            if name.is_empty() {
                return Err(Error::new(ErrorKind::Protocol, "sent a tool call that names no tool")
                    .remedy("check that the server's tool-call parser suits this model"));
            }
            if id.is_empty() || calls.iter().any(|call| call.id == id) {
                // Nine letters and digits is the one form of id that every server takes back.
                id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
            let parsed = match truncated && calls.len() + 1 == count && !nesting.closed {
                true => Err("the arguments were cut off by the output limit".to_owned()),
                false => parse_arguments(&arguments),
            };
            let fault = parsed.as_ref().err().cloned();
            calls.push(ToolCall {
                id,
                name: tools.own_name(name),
                arguments: parsed.unwrap_or_default(),
                fault,
            });
        }
        Ok(calls)
    }
}

/// Arguments as text, from a server that may send them as text or as an object.
pub fn arguments_text(arguments: &Value) -> std::borrow::Cow<'_, str> {
    match arguments {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

fn parse_arguments(text: &str) -> Result<Object, String> {
    if text.trim().is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_str(text) {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(Value::Null) => Ok(Object::new()),
        Ok(_) => Err("the arguments are not a JSON object".to_owned()),
        Err(error) => Err(format!("the arguments are not valid JSON: {error}")),
    }
}

/// Knows whether growing JSON has closed its outermost brace, without reading any of it twice.
#[derive(Default)]
pub struct Nesting {
    depth: usize,
    pub in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Nesting {
    pub fn follow(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' => (self.depth, self.closed) = (self.depth + 1, false),
                b'}' => (self.depth, self.closed) = (self.depth.saturating_sub(1), self.depth == 1),
                _ => {}
            }
        }
    }
}
