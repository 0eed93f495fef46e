//! Picks out of a model's bytes what a person may see: whole characters, no thinking, no calls.

const THINKING: (&str, &str) = ("<think>", "</think>");
const CALL: &str = "<tool_call>";

#[derive(Default)]
pub struct Visible {
    watch_for_calls: bool,
    state: State,
    /// The start of a character.
    bytes: Vec<u8>,
    /// What may yet turn out to be a tag, or space before one.
    held: String,
    pub text: String,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Starting,
    Thinking,
    Speaking,
    Calling,
}

impl Visible {
    pub fn new(watch_for_calls: bool) -> Self {
        Self { watch_for_calls, ..Self::default() }
    }

    /// Returns what these bytes add to `text`.
    pub fn push(&mut self, bytes: &[u8]) -> &str {
        self.decode(bytes);
        let ready = self.settle();
        self.show(ready)
    }

    /// Returns what was held back in vain.
    pub fn finish(&mut self) -> &str {
        let hidden = matches!(self.state, State::Thinking | State::Calling);
        self.show(if hidden { 0 } else { self.held.trim_end().len() })
    }

    pub fn is_calling(&self) -> bool {
        self.state == State::Calling
    }

    fn decode(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let last = self.bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let whole = self.bytes.len() - if unfinished { last.len() } else { 0 };
        self.held.push_str(&String::from_utf8_lossy(&self.bytes[..whole]));
        self.bytes.drain(..whole);
    }

    /// Moves through the states, and says how much of `held` is now sure to be visible.
    fn settle(&mut self) -> usize {
        loop {
            match self.state {
                State::Starting => {
                    self.held = self.held.trim_start().into();
                    self.state = match self.held.starts_with(THINKING.0) {
                        true => State::Thinking,
                        false if THINKING.0.starts_with(&self.held) => return 0,
                        false => State::Speaking,
                    };
                }
                State::Thinking => {
                    let Some((_, after)) = self.held.split_once(THINKING.1) else { return 0 };
                    (self.held, self.state) = (after.into(), State::Starting);
                }
                State::Speaking if !self.watch_for_calls => return self.held.trim_end().len(),
                State::Speaking => {
                    if let Some((before, _)) = self.held.split_once(CALL) {
                        self.state = State::Calling;
                        return before.trim_end().len();
                    }
                    let partial_tag = self.held.rfind('<').filter(|&at| CALL.starts_with(&self.held[at..]));
                    return self.held[..partial_tag.unwrap_or(self.held.len())].trim_end().len();
                }
                State::Calling => return 0,
            }
        }
    }

    fn show(&mut self, length: usize) -> &str {
        let start = self.text.len();
        self.text.extend(self.held.drain(..length));
        &self.text[start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is shown, which must be the same wherever the tokens happen to end.
    fn shown(bytes: impl AsRef<[u8]>, watch_for_calls: bool) -> (String, bool) {
        let run = |size| {
            let mut visible = Visible::new(watch_for_calls);
            let mut shown: String =
                bytes.as_ref().chunks(size).map(|piece| visible.push(piece).to_owned()).collect();
            shown += visible.finish();
            assert_eq!(shown, visible.text);
            (shown, visible.is_calling())
        };
        (2..40).for_each(|size| assert_eq!(run(size), run(1)));
        run(1)
    }

    #[test]
    fn characters_stay_whole() {
        assert_eq!(shown("你好 🙂 é", false).0, "你好 🙂 é");
        assert_eq!(shown(b"a\xffb\xe4\xbdc\xe4", false).0, "a\u{FFFD}b\u{FFFD}c");
    }

    #[test]
    fn thinking_is_never_shown() {
        assert_eq!(shown("\n<think>a <tool_call> b</think>\n\nYes.", true), ("Yes.".into(), false));
        assert_eq!(shown("<think>and so on", true).0, "");
    }

    #[test]
    fn a_call_ends_the_text_only_when_tools_are_on_offer() {
        assert_eq!(shown("One moment.\n<tool_call>\n{", true), ("One moment.".into(), true));
        assert_eq!(shown("Write <tool_call>.", false), ("Write <tool_call>.".into(), false));
    }

    #[test]
    fn what_only_looks_like_a_tag_is_shown() {
        for text in ["1 < 2 <tools> <tool", "<thin", "<b>x</b>"] {
            assert_eq!(shown(text, true).0, text);
        }
    }
}
