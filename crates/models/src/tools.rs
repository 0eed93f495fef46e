//! The tools of one request, under names that every server accepts.

use std::borrow::Cow;

use hermes_api::{Error, ErrorKind, ModelRequest, Result, ToolChoice, ToolSpec};

use crate::Provider;

const LONGEST_NAME: usize = 64;
const MOST_OPENAI_TOOLS: usize = 128;

pub struct Tool<'a> {
    pub wire_name: Cow<'a, str>,
    pub spec: &'a ToolSpec,
}

pub struct Toolset<'a> {
    all: Vec<Tool<'a>>,
    chosen: Option<usize>,
}

impl<'a> Toolset<'a> {
    pub fn new(request: &'a ModelRequest, provider: Provider) -> Result<Self> {
        let mut all: Vec<Tool> = Vec::with_capacity(request.tools.len());
        for spec in request.tools.iter() {
            let taken = |name: &str| {
                request.tools.iter().any(|other| other.name == name)
                    || all.iter().any(|tool| tool.wire_name == name)
            };
            all.push(Tool { wire_name: acceptable(&spec.name, taken), spec });
        }
        let chosen = match &request.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::Tool(name) => {
                Some(all.iter().position(|tool| tool.spec.name == *name).ok_or_else(|| {
                    Error::new(
                        ErrorKind::Input,
                        format!("can't be steered to `{name}`, which is not among its tools"),
                    )
                    .remedy("list that tool under `tools`")
                })?)
            }
        };
        let tools = Self { all, chosen };
        let count = tools.offered().len();
        if provider == Provider::OpenAi && count > MOST_OPENAI_TOOLS {
            let message = format!("can be offered {MOST_OPENAI_TOOLS} tools, and this agent has {count}");
            return Err(
                Error::new(ErrorKind::Config, message).remedy("remove some, or share them among agents")
            );
        }
        Ok(tools)
    }

    /// The tool that the model is steered to.
    pub fn chosen(&self) -> Option<&Tool<'a>> {
        self.all.get(self.chosen?)
    }

    /// A chosen tool is offered alone: that steers even a server which ignores `tool_choice`.
    pub fn offered(&self) -> &[Tool<'a>] {
        self.chosen().map_or(&self.all, std::slice::from_ref)
    }

    /// The offered tool that the model means by `name`.
    pub fn find(&self, name: &str) -> Option<&'a ToolSpec> {
        self.offered()
            .iter()
            .find(|tool| tool.wire_name == name || tool.spec.name == name)
            .map(|tool| tool.spec)
    }

    /// The name for a call in the history, whose tool may be gone by now.
    pub fn wire_name<'s>(&'s self, name: &'s str) -> Cow<'s, str> {
        match self.all.iter().find(|tool| tool.spec.name == name) {
            Some(tool) => Cow::Borrowed(&tool.wire_name),
            None => acceptable(name, |name| self.all.iter().any(|tool| tool.wire_name == name)),
        }
    }

    /// The way back. A name that the model made up stays as it is, for the caller to answer.
    pub fn own_name(&self, wire_name: String) -> String {
        self.all
            .iter()
            .find(|tool| tool.wire_name == wire_name)
            .map_or(wire_name, |tool| tool.spec.name.clone())
    }
}

pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// `text` with an underscore for each character that names and ids may not hold.
pub fn plain(text: &str) -> String {
    text.replace(|c| !is_plain(c), "_")
}

/// `name` if it matches `[A-Za-z][A-Za-z0-9_-]{0,63}`, or else one like it that does and is not `taken`.
fn acceptable(name: &str, taken: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let begins_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if begins_well && name.len() <= LONGEST_NAME && name.chars().all(is_plain) {
        return Cow::Borrowed(name);
    }
    let mut stem =
        if begins_well { plain(name) } else { format!("tool_{}", plain(name).trim_start_matches('_')) };
    if name.is_ascii() && stem.len() <= LONGEST_NAME && !taken(&stem) {
        return Cow::Owned(stem);
    }
    // A hash, unlike a counter, gives a tool the same name whichever others are present.
    let mut hash =
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    stem.truncate(LONGEST_NAME - "_01234567".len());
    loop {
        let candidate = format!("{}_{hash:08x}", stem.trim_end_matches('_'));
        if !taken(&candidate) {
            return Cow::Owned(candidate);
        }
        hash = hash.wrapping_add(1);
    }
}
