//! Reads the import hooks with which some editable installs point at their source.

use std::path::{Path, PathBuf};

use super::read;

/// Each module and its place, from the hook that a `.pth` file's `import` line loads. Setuptools writes
/// `MAPPING = {'name': 'path'}`; hatchling and pdm, through `editables`, `F.map_module('name', 'path')`.
pub(super) fn of_import(site: &Path, code: &str) -> Vec<(String, PathBuf)> {
    let module = code.split(';').next().unwrap_or_default().trim();
    let hook = read(&site.join(format!("{module}.py")));
    let lines = hook.lines().filter(|line| line.starts_with("MAPPING") || line.contains(".map_module("));
    let mut strings = lines.flat_map(strings);
    std::iter::from_fn(|| Some((strings.next()?, PathBuf::from(strings.next()?)))).collect()
}

/// The string literals in a line, as `repr` writes them.
fn strings(line: &str) -> Vec<String> {
    let (mut characters, mut found) = (line.chars(), Vec::new());
    while let Some(quote) = characters.find(|character| matches!(character, '\'' | '"')) {
        let mut text = String::new();
        while let Some(character) = characters.next().filter(|character| *character != quote) {
            text.extend(if character == '\\' { unescape(&mut characters) } else { Some(character) });
        }
        found.push(text);
    }
    found
}

fn unescape(characters: &mut std::str::Chars) -> Option<char> {
    let digits = match characters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        't' => return Some('\t'),
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&characters.take(digits).collect::<String>(), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_paths_with_quotes_and_unusual_spaces() {
        let line = r#"MAPPING: dict[str, str] = {'a': "/ada's/a", 'b': '/插件\u3000\'"\\/b'}"#;
        assert_eq!(strings(line), ["a", "/ada's/a", "b", "/插件\u{3000}'\"\\/b"]);
    }
}
