//! Reads one YAML file into a [`Node`].

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Read,
    path::Path,
};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use crate::{
    Problem, Problems,
    node::{Field, Kind, Node},
    problem::Location,
    variables::StandIns,
};

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
/// A message about a value names the keys above it, so a long one would be copied for each.
const MAX_KEY_BYTES: usize = 1024;
/// How much aliases may copy in all, which stops a small file from unfolding into a huge one.
const MAX_COPIED_BYTES: usize = 4 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String, Problem> {
    let (at, mut bytes) = (Location::whole(path), Vec::new());
    File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(
        |error| at.problem(format!("can't be read: {error}"), "check the path and its permissions"),
    )?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(at.problem("is over the limit of 1 MiB", "check that this is the right file"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err(at.problem("is not UTF-8 text", "save it again with the encoding UTF-8")),
    }
}

pub(crate) fn read(path: &Path) -> Result<Node, Problems> {
    parse(&read_text(path)?, path)
}

/// `path` is what messages call the text.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Node, Problems> {
    let stand_ins = StandIns::absent_from(text);
    let text = stand_ins.mask(text);
    let mut reader = Reader {
        text: &text,
        stand_ins,
        events: Parser::new_from_str(&text),
        file: Location::whole(path),
        anchors: HashMap::new(),
        copied: 0,
        problems: Problems::default(),
    };
    let document = reader.document()?;
    reader.problems.or(document)
}

struct Reader<'a> {
    text: &'a str,
    stand_ins: StandIns,
    events: Parser<'a, StrInput<'a>>,
    file: Location,
    anchors: HashMap<usize, Node>,
    copied: usize,
    /// Mistakes that reading can go on after.
    problems: Problems,
}

impl Reader<'_> {
    fn document(&mut self) -> Result<Node, Problem> {
        let mut document = Node { at: self.file.clone(), kind: Kind::Blank };
        while let Some(node) = self.node(0)? {
            match (&document.kind, &node.kind) {
                (_, Kind::Blank) => {}
                (Kind::Blank, _) => document = node,
                _ => {
                    return Err(node
                        .at
                        .problem("a second YAML document begins", "remove the `---` above this line"));
                }
            }
        }
        Ok(document)
    }

    /// The next node, or none at the end of the list, map or file that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| self.explain(&error))?;
            let at = Location { line: span.start.line(), ..self.file.clone() };
            if depth > MAX_DEPTH {
                return Err(too_deep(&at));
            }
            if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                let remedy = "quote the value, or write ${NAME} for a variable";
                self.problems.push(
                    at.problem("a value that starts with ! is a YAML tag, which has no meaning here", remedy),
                );
            }
            let kind = match &event {
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => match &**value {
                    _ if value.is_empty() || span.start.index() == span.end.index() => Kind::Blank,
                    "~" | "null" | "Null" | "NULL" => Kind::Null,
                    text => Kind::Text { text: self.stand_ins.unmask(text), quoted: false },
                },
                Event::Scalar { value, .. } => {
                    Kind::Text { text: self.stand_ins.unmask(value), quoted: true }
                }
                Event::SequenceStart { .. } => Kind::List(
                    std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?,
                ),
                Event::MappingStart { .. } => Kind::Map(self.fields(depth + 1)?),
                Event::Alias { anchor_id, .. } => return self.alias(*anchor_id, &at, depth).map(Some),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Node { at, kind };
            if let Some(anchor) = event.anchor_id() {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn alias(&mut self, anchor: usize, at: &Location, depth: usize) -> Result<Node, Problem> {
        let node = self.anchors.get(&anchor);
        let node =
            node.ok_or_else(|| at.problem("an alias is inside what it refers to", "write the value out"))?;
        let (size, nested) = node.measure();
        self.copied += size;
        if self.copied > MAX_COPIED_BYTES {
            return Err(at.problem("aliases unfold to more than 4 MiB", "use fewer aliases inside aliases"));
        }
        if depth + nested > MAX_DEPTH { Err(too_deep(at)) } else { Ok(node.clone()) }
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>, Problem> {
        let (mut fields, mut merged, mut lines) = (Vec::new(), Vec::new(), HashMap::new());
        while let Some(key) = self.node(depth)? {
            let Some(value) = self.node(depth)? else { break };
            let Kind::Text { text, quoted } = key.kind else {
                return Err(key
                    .at
                    .problem("a key must be a plain name", "write `name: value`, or quote the value"));
            };
            if text.len() > MAX_KEY_BYTES {
                return Err(key.at.problem("a key is over the limit of 1 KiB", "choose a shorter name"));
            }
            if text == "<<" && !quoted {
                match value.kind {
                    Kind::Map(more) => merged.extend(more),
                    Kind::List(maps) => merged.extend(maps.iter().flat_map(Node::fields).cloned()),
                    _ => self.problems.push(key.at.problem("`<<` merges a block", "write `<<: *anchor`")),
                }
            } else if let Some(first) = lines.insert(text.clone(), key.at.line) {
                self.problems.push(duplicate(&text, &key.at, first));
            } else {
                fields.push(Field { key: text, at: key.at, value });
            }
        }
        let mut taken: HashSet<_> = lines.into_keys().collect();
        fields.extend(merged.into_iter().filter(|field| taken.insert(field.key.clone())));
        Ok(fields)
    }

    fn explain(&self, error: &ScanError) -> Problem {
        let at = |line| Location { line, ..self.file.clone() };
        let line = error.marker().line();
        // The parser often points at a line beside the slip.
        let onward = |count| self.text.lines().zip(1..).skip(line.saturating_sub(2)).take(count);
        let is_tabbed = |text: &str| text.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t');
        let reach = if error.info().contains("tab") { usize::MAX } else { 3 };
        if let Some((_, line)) = onward(reach).find(|(text, _)| is_tabbed(text) && !text.trim().is_empty()) {
            return at(line)
                .problem("a tab is used for indentation", "indent with spaces: YAML allows no tabs");
        }
        // What was meant as a comment is read as the start of a text, which may go on for many lines.
        let comments =
            self.text.lines().zip(1..).take(line).filter(|(text, _)| text.trim_start().starts_with("//"));
        let mut suspects = onward(2).chain(comments);
        if let Some((remedy, line)) = suspects.find_map(|(text, line)| Some((punctuation_slip(text)?, line)))
        {
            return at(line).problem("this is not `key: value`", remedy);
        }
        let is_unprintable = |c: char| c.is_control() && !c.is_whitespace();
        if let Some((_, line)) = onward(2).find(|(text, _)| text.contains(is_unprintable)) {
            return at(line).problem("there is a control character", "remove it, or type the line again");
        }
        let remedy = match error.kind() {
            ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
                "put a value that holds backslashes in single quotes"
            }
            _ => {
                "check the indentation, and quote a value that holds `: ` or starts with one of [ { * & ! % @ `"
            }
        };
        at(line).problem(format!("not valid YAML: {}", error.info()), remedy)
    }
}

/// The remedy, if `text` is a key and a value with the wrong thing between or before them.
pub(crate) fn punctuation_slip(text: &str) -> Option<&'static str> {
    let text = text.trim_start_matches([' ', '-']);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let mut after = rest.chars();
    match (rest.len() < text.len(), after.next()?, after.next()) {
        (true, '：', _) => Some("type an ASCII colon and a space (`: `) in place of the full-width `：`"),
        (true, ':', Some(next)) if !next.is_whitespace() && next != '/' => {
            Some("put a space after the colon")
        }
        (true, ':', Some('\u{3000}' | '\u{a0}')) => {
            Some("put an ordinary space after the colon, not a full-width or no-break one")
        }
        (false, '`', Some('`')) => Some("remove the ``` lines that were copied with the text"),
        (false, '/', Some('/')) => Some("start a comment with # in place of //"),
        (true, '=', _) => Some("type `: ` in place of `=`"),
        (false, '\u{3000}' | '\u{a0}', _) => {
            Some("indent with ordinary spaces, not full-width or no-break ones")
        }
        _ => None,
    }
}

pub(crate) fn duplicate(key: &str, at: &Location, first_line: usize) -> Problem {
    at.problem(
        format!("duplicate key `{key}`, first set on line {first_line}"),
        "remove one, or join the two",
    )
}

fn too_deep(at: &Location) -> Problem {
    at.problem(format!("nested more than {MAX_DEPTH} deep"), "flatten it")
}
