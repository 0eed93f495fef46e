//! Text to tokens. SQLite's index holds these, so a change here is a change of its format.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

const MAX_TEXT_BYTES: usize = 256 << 10;
/// Stands for whatever parts two unspaced characters, so that `北京` isn't found in `向北，京城`.
pub const GAP: &str = "¦";

/// The tokens of `text`, with a space after each: lower-case word stems, and single characters of the
/// scripts that have no spaces.
pub fn tokenise(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    let (mut tokens, mut word) = (String::with_capacity(text.len() * 4 / 3 + 1), String::new());
    let (mut after_unspaced, mut parted) = (false, false);
    for character in fold(text) {
        if is_unspaced(character) {
            end_word(&mut word, &mut tokens);
            if after_unspaced && parted {
                tokens.extend([GAP, " "]);
            }
            tokens.extend([character, ' ']);
            (after_unspaced, parted) = (true, false);
        } else if character.is_alphanumeric() {
            word.push(character);
            after_unspaced = false;
        } else {
            end_word(&mut word, &mut tokens);
            parted = true;
        }
    }
    end_word(&mut word, &mut tokens);
    tokens
}

/// Whether words are made of such characters with nothing to show where one ends.
pub fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{0E01}'..='\u{0EFF}' // Thai, Lao
        | '\u{2600}'..='\u{27BF}' | '\u{1F300}'..='\u{1FAFF}' // emoji
        | '\u{3005}'..='\u{3007}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' // Han
        | '\u{20000}'..='\u{3FFFF}' // rare Han
        | '\u{3041}'..='\u{30FA}' | '\u{30FC}'..='\u{30FF}' // kana
        | '\u{AC00}'..='\u{D7A3}' // Hangul, whose words carry their particles
    )
}

/// Takes away case, accents, width and variation selectors.
fn fold(text: &str) -> impl Iterator<Item = char> {
    let plain = DecomposingNormalizerBorrowed::new_nfkd()
        .normalize_iter(text.chars())
        .filter(|character| !matches!(character, '\u{0300}'..='\u{036F}' | '\u{FE00}'..='\u{FE0F}'))
        // By way of upper case, so that ß meets ss and the two small sigmas meet.
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase);
    ComposingNormalizerBorrowed::new_nfc().normalize_iter(plain)
}

fn end_word(word: &mut String, tokens: &mut String) {
    if !word.is_empty() {
        stem(word);
        tokens.extend([word.as_str(), " "]);
        word.clear();
    }
}

/// Makes the regular forms of an English word meet: `cache`, `caches`, `cached` and `caching` are `cach`.
fn stem(word: &mut String) {
    if word.len() <= 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return;
    }
    if !word.ends_with("ss") && !word.ends_with("us") {
        strip(word, "s");
    }
    if !word.ends_with("eed") && (strip(word, "ing") || strip(word, "ed")) {
        if let [_, _, .., before, last] = *word.as_bytes()
            && before == last
            && !b"lsfz".contains(&last)
        {
            word.pop();
        }
    } else if word.len() > 4 {
        strip(word, "e");
    }
    if word.len() > 3 && strip(word, "y") {
        word.push('i');
    }
}

/// Removes `suffix` if what is left could be a word.
fn strip(word: &mut String, suffix: &str) -> bool {
    let rest = word.strip_suffix(suffix).filter(|rest| rest.len() >= 3 && rest.contains(is_vowel));
    rest.map(str::len).map(|length| word.truncate(length)).is_some()
}

fn is_vowel(letter: char) -> bool {
    matches!(letter, 'a' | 'e' | 'i' | 'o' | 'u' | 'y')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_scripts_and_marks_gaps() {
        assert_eq!(tokenise("用Python写，好。OK 吗?"), "用 python 写 ¦ 好 ok 吗 ");
    }

    #[test]
    fn folds_case_width_and_accents() {
        assert_eq!(tokenise("ＲＵＳＴ２ Café ｶﾞ 한 Maß"), "rust2 cafe ガ ¦ 한 mass ");
    }

    #[test]
    fn the_forms_of_a_word_meet() {
        for forms in [
            "cache caches cached caching",
            "city cities",
            "stop stops stopped stopping",
            "class classes",
            "study studied studying",
            "call called",
            "add added",
            "string strings",
        ] {
            let tokens = tokenise(forms);
            let mut stems: Vec<_> = tokens.split_whitespace().collect();
            stems.dedup();
            assert_eq!(stems.len(), 1, "{tokens}");
        }
        assert_eq!(tokenise("not note car care"), "not note car care ");
    }
}
