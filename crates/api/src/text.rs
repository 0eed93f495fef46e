//! Shortening text without splitting a character, comparing names as people type them, and hexadecimal.

use sha2::{Digest, Sha256};

/// Cuts `text` to at most `limit` bytes plus a note of what is missing, which a model can read.
pub fn cut(text: &mut String, limit: usize) {
    if text.len() > limit {
        let (whole, kept) = (text.len(), text.floor_char_boundary(limit));
        text.truncate(kept);
        text.push_str(&format!("\n[cut: {kept} of {whole} bytes shown]"));
    }
}

/// The start of `text` on one line of at most `chars` characters, with no control characters.
pub fn excerpt(text: &str, chars: usize) -> String {
    let mut flat = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = flat.by_ref().take(chars).collect();
    if flat.next().is_some() { start + "…" } else { start }
}

/// What is left of a name when case, `-` and `_` don't count.
pub fn fold(name: &str) -> String {
    name.trim().chars().filter(|c| !matches!(c, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// Whether two names differ at most in case, `-` and `_`.
pub fn same_name(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

/// Two lower-case digits a byte. Stored keys and file names are made of these.
pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stands for any text in a stored key, a subject or a file's name.
pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_splits_a_character() {
        let mut text = "你好吗".to_owned();
        cut(&mut text, 4);
        assert_eq!(text, "你\n[cut: 3 of 9 bytes shown]");
        assert_eq!(excerpt(" 你\n好\x1b吗", 4), "你 好 …");
    }
}
