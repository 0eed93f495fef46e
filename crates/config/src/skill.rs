//! Reads a `SKILL.md`: YAML between two `---` lines, and then instructions.

use std::path::Path;

use crate::{Problems, node::Node, problem::Location, typing::switch, yaml};

pub struct SkillFile {
    pub name: Option<String>,
    pub description: String,
    /// False where `disable-model-invocation` keeps it from the model.
    pub is_offered: bool,
    pub body: String,
}

impl SkillFile {
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let (text, at) = (yaml::read_text(path)?, Location::whole(path));
        let lines: Vec<_> = text.lines().collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let start = lines.iter().position(|line| !line.trim().is_empty());
        let start = start.filter(|&start| is_fence(&lines[start])).ok_or_else(|| {
            at.problem(
                "has no front matter",
                "start it with the lines `---`, `name: ...`, `description: ...`, `---`",
            )
        })?;
        let length = lines[start + 1..].iter().position(is_fence).ok_or_else(|| {
            at.problem("its front matter never ends", "put a line with `---` before the instructions")
        })?;
        // From the file's first line, so that a mistake has the right number.
        let (front, body) = lines.split_at(start + 1 + length);
        let slip = front
            .iter()
            .filter(|line| line.starts_with("description"))
            .find_map(|line| yaml::punctuation_slip(line));
        let front = yaml::parse(&front.join("\n"), path).or_else(|mistake| {
            let mended: Vec<_> = front.iter().map(|line| quoted(line, path)).collect();
            yaml::parse(&mended.join("\n"), path).map_err(|_| mistake)
        })?;
        let description = value(&front, "description").ok_or_else(|| {
            let remedy = "add `description: ` and a text that says what the skill does and when to use it";
            front.locate("/description").problem("the skill has no description", slip.unwrap_or(remedy))
        })?;
        Ok(Self {
            name: value(&front, "name"),
            description,
            is_offered: value(&front, "disable-model-invocation").and_then(|typed| switch(&typed))
                != Some(true),
            body: body[1..].join("\n").trim().to_owned(),
        })
    }
}

fn value(front: &Node, key: &str) -> Option<String> {
    Some(front.field(key)?.value.text()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Other agents take `description: Use when: ...`, which is not YAML, so published skills have such lines.
fn quoted(line: &str, path: &Path) -> String {
    match line.trim_end().split_once(": ") {
        Some((key, value))
            if !key.contains(' ')
                && !value.trim_start().starts_with(['"', '\'', '|', '>'])
                && yaml::parse(line, path).is_err() =>
        {
            format!("{key}: '{}'", value.replace('\'', "''"))
        }
        _ => line.to_owned(),
    }
}
