//! Tells a prompt that is too long from an output limit that is too high. Servers word the two alike, but
//! dropping history cures only the first.

use super::report::Report;

const OVERFLOW_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error", "1261"];
const OVERFLOW_PHRASES: &[&str] = &[
    "exceeds the context window",
    "maximum context length",
    "maximum prompt length",
    "range of input length should be",
    "exceeded model token limit",
    "prompt exceeds max length",
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "exceeds the available context size",
    "greater than the context length",
    "context size has been exceeded",
    "context length exceeded",
    "longer than the maximum model length",
];
const OUTPUT_LIMIT_KEYS: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];
const TOO_HIGH: &[&str] = &["too large", "range", "maximum", "at most", "less than", "exceed", "<="];

pub fn prompt_is_too_long(report: &Report) -> bool {
    report.has_code(OVERFLOW_CODES)
        || report.says(OVERFLOW_PHRASES)
        || (report.says(&["input token count"]) && report.says(&["exceeds the maximum"]))
}

pub fn output_limit_is_too_high(report: &Report) -> bool {
    match output_and_window(&report.lowered) {
        // The two share the window. Blame the one that takes most of it.
        Some((output, window)) => output > window / 2,
        None => report.says(OUTPUT_LIMIT_KEYS) && report.says(TOO_HIGH) && !prompt_is_too_long(report),
    }
}

fn output_and_window(text: &str) -> Option<(u64, u64)> {
    let after = |phrase| numbers(text.split_once(phrase)?.1).next();
    let before = |phrase| numbers(text.split_once(phrase)?.0).next_back();
    if let Some((_, sum)) = text.split_once("exceed context limit:") {
        // Anthropic: `INPUT + OUTPUT > WINDOW`.
        let mut terms = numbers(sum).skip(1);
        return terms.next().zip(terms.next());
    }
    let output = [" in the completion", " for the completion", " in the output", " output tokens"];
    output
        .into_iter()
        .find_map(before)
        .or_else(|| after("is too large:"))
        .zip(after("maximum context length is"))
}

fn numbers(text: &str) -> impl DoubleEndedIterator<Item = u64> {
    text.split(|c: char| !c.is_ascii_digit() && c != ',')
        .filter_map(|digits| digits.replace(',', "").parse().ok())
}
