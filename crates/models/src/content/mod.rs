//! Separates what a person should see from the reasoning and tool calls that models write into their text.
//!
//! The filter takes one character at a time, so where the stream was split can make no difference.

mod code;
mod written_call;

use std::mem::take;

use code::Code;
pub use written_call::WrittenCall;
use written_call::{NOTATIONS, Notation};

use crate::{calls::Nesting, tools::Toolset};

const THINK: &str = "<think>";
const END_THINK: &str = "</think>";
/// Kimi's brackets around its calls, which say nothing themselves.
const WRAPPERS: [&str; 2] = ["<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"];
/// Qwen often closes a `<tool_call>` that it never opened.
const STRAY_CLOSE: &str = "</tool_call>";

enum Place {
    Text,
    /// `doubtful` reasoning turns out to have been text if it is never closed.
    Reasoning {
        doubtful: bool,
    },
    /// Past a call's opening tag, and before its body.
    CallOpened(&'static Notation),
    /// A JSON body is followed, because its strings may hold the closing tag.
    Call(&'static Notation, Option<Nesting>),
}

pub struct Filter<'a> {
    tools: &'a Toolset<'a>,
    place: Place,
    /// What can't be judged yet: the start of a tag, or markup that is still open.
    held: String,
    code: Code,
    visible: String,
    /// Whether `visible` has more than white space.
    has_words: bool,
    /// How much of `visible` has been handed out.
    handed_out: usize,
    /// Set after markup, whose surrounding blank lines go with it.
    skip_space: bool,
    has_reasoned: bool,
    calls: Vec<WrittenCall>,
}

impl<'a> Filter<'a> {
    pub fn new(tools: &'a Toolset<'a>, starts_in_reasoning: bool) -> Self {
        Self {
            tools,
            place: if starts_in_reasoning { Place::Reasoning { doubtful: true } } else { Place::Text },
            held: String::new(),
            code: Code::default(),
            visible: String::new(),
            has_words: false,
            handed_out: 0,
            skip_space: false,
            has_reasoned: false,
            calls: Vec::new(),
        }
    }

    pub fn push(&mut self, text: &str) {
        text.chars().for_each(|c| self.step(c));
    }

    /// The server sends reasoning in a field of its own, so the text does not start inside it.
    pub fn reasoning_came_apart(&mut self) {
        if self.held.is_empty() && matches!(self.place, Place::Reasoning { .. }) {
            self.place = Place::Text;
        }
    }

    /// The visible text that is new since the last call.
    pub fn fresh(&mut self) -> &str {
        let end = if self.has_words { self.visible.len() } else { 0 };
        &self.visible[std::mem::replace(&mut self.handed_out, end)..end]
    }

    /// Settles what is still held. `is_answer` says that the model ended by choice, with no call.
    pub fn flush(&mut self, is_answer: bool) {
        match self.place {
            Place::Reasoning { doubtful } if !(doubtful && is_answer) => self.held.clear(),
            Place::Call(notation, _) => self.end_call(notation),
            _ => self.release(),
        }
    }

    pub fn finish(self) -> (String, Vec<WrittenCall>) {
        (if self.has_words { self.visible } else { String::new() }, self.calls)
    }

    fn step(&mut self, c: char) {
        match &mut self.place {
            Place::Text => self.step_in_text(c),
            Place::Reasoning { .. } => {
                self.held.push(c);
                if c == '>' && self.held.ends_with(END_THINK) {
                    self.has_reasoned = true;
                    self.discard();
                }
            }
            Place::CallOpened(_) if c.is_whitespace() => self.held.push(c),
            &mut Place::CallOpened(notation) => {
                match notation.can_begin_with(c) {
                    true => self.place = Place::Call(notation, (c == '{').then(Nesting::default)),
                    false => self.release(),
                }
                self.step(c);
            }
            &mut Place::Call(notation, ref mut json) => {
                self.held.push(c);
                let in_string = json.as_mut().is_some_and(|json| {
                    json.follow(c.encode_utf8(&mut [0; 4]));
                    json.in_string
                });
                if !in_string && self.held.ends_with(notation.close) {
                    self.end_call(notation);
                }
            }
        }
    }

    fn step_in_text(&mut self, c: char) {
        self.code.follow(c);
        if matches!(c, '<' | '[') && !self.code.is_open() {
            // No tag has one of these past its start, so whatever is held was not a tag.
            self.release();
        } else if self.held.is_empty() {
            return self.show(c);
        }
        self.held.push(c);
        match self.tags().find(|tag| tag.starts_with(&self.held)) {
            Some(tag) if tag == self.held => self.obey(tag),
            Some(_) => {}
            None => self.release(),
        }
    }

    /// The tags that mean something here.
    fn tags(&self) -> impl Iterator<Item = &'static str> + use<> {
        let for_calls = NOTATIONS.iter().map(|notation| notation.open).chain(WRAPPERS);
        let has_tools = !self.tools.offered().is_empty();
        std::iter::once(THINK)
            .chain((!self.has_reasoned).then_some(END_THINK))
            .chain(for_calls.filter(move |_| has_tools))
            .chain((!self.calls.is_empty()).then_some(STRAY_CLOSE))
    }

    fn obey(&mut self, tag: &str) {
        if let Some(notation) = NOTATIONS.iter().find(|notation| notation.open == tag) {
            self.place = Place::CallOpened(notation);
        } else if tag == THINK {
            self.place = Place::Reasoning { doubtful: self.has_words };
        } else if tag == END_THINK {
            // The template wrote the opening tag, so everything up to here was reasoning.
            *self = Self { has_reasoned: true, skip_space: true, ..Self::new(self.tools, false) };
        } else {
            self.discard();
        }
    }

    fn end_call(&mut self, notation: &Notation) {
        match notation.parse(&self.held, self.tools) {
            Some(calls) => {
                self.calls.extend(calls);
                self.discard();
            }
            None => self.release(),
        }
    }

    /// What is held was markup.
    fn discard(&mut self) {
        self.held.clear();
        self.place = Place::Text;
        if !self.has_words {
            self.visible.clear();
        }
        self.skip_space = self.visible.chars().next_back().is_none_or(char::is_whitespace);
    }

    /// What is held was text after all.
    fn release(&mut self) {
        take(&mut self.held).chars().for_each(|c| self.show(c));
        self.place = Place::Text;
    }

    fn show(&mut self, c: char) {
        if !c.is_whitespace() {
            (self.has_words, self.skip_space) = (true, false);
        }
        if !self.skip_space {
            self.visible.push(c);
        }
    }
}
