//! Reasoning and tool calls that are written into the text.

use crate::support::*;

const TIME_CALL: &str = r#"<tool_call>{"name": "time", "arguments": {}}</tool_call>"#;

/// One chunk for each character, so that every tag is split in every place.
fn spelled(content: &str) -> Response {
    deltas(content.chars().map(|c| json!({"content": c})))
}

/// The text and the calls in `content`. The sink must have been shown exactly that text.
async fn read(content: &str) -> (String, Value) {
    let rig = Rig::new([finish(spelled(content), "stop")]);
    let reply = rig.reply().await;
    assert_eq!(rig.shown().concat(), reply.message.content);
    (reply.message.content.clone(), called(&reply))
}

async fn assert_reads(content: &str, text: &str, calls: Value) {
    assert_eq!(read(content).await, (text.to_owned(), calls), "{content}");
}

async fn assert_untouched(content: &str) {
    assert_reads(content, content, json!([])).await;
}

fn starting_in_reasoning(stream: Response) -> Rig {
    Rig::with([finish(stream, "stop")], |settings| settings.starts_in_reasoning = true)
}

#[tokio::test]
async fn think_tags_split_over_chunks_are_filtered() {
    assert_reads("\n<think>\n先想 <b> a < b</think>\n\n你好", "你好", json!([])).await;
    assert_reads("One <think>hm</think> two<think>hm</think>!", "One two!", json!([])).await;
}

#[tokio::test]
async fn a_held_tag_prefix_is_flushed_at_the_end() {
    for content in ["1 <", "a <thin", "<<t<[TOOL] <thinker>", "  indented\n"] {
        assert_untouched(content).await;
    }
}

#[tokio::test]
async fn tags_that_are_only_talked_about_stay() {
    assert_untouched("Write `<think>` and ``</think>``.").await;
    assert_untouched("The <think> tag opens it.").await;
    assert_untouched("The <tool_call> tag holds JSON.").await;
}

#[tokio::test]
async fn reasoning_that_never_ends_is_no_answer() {
    let rig = Rig::new([finish(spelled("<think>Hm, so"), "length")]);
    assert!(rig.error().await.message.contains("output limit"));
    assert!(rig.shown().is_empty());
}

#[tokio::test]
async fn a_lost_opening_tag_is_cleaned_from_the_final_text() {
    let rig = Rig::new([finish(spelled(&format!("Hm {TIME_CALL} no.</think>\n\nNoon.")), "stop")]);
    assert_eq!(rig.reply().await.message, Message::assistant("Noon."));
}

#[tokio::test]
async fn starts_in_reasoning_keeps_it_from_the_sink_too() {
    let rig = starting_in_reasoning(spelled("Hm.</think>\nNoon."));
    assert_eq!(rig.reply().await.message.content, "Noon.");
    assert_eq!(rig.shown().concat(), "Noon.");
}

#[tokio::test]
async fn starts_in_reasoning_loses_no_answer_that_came_without_any() {
    assert_eq!(starting_in_reasoning(spelled("Noon.")).reply().await.message.content, "Noon.");
    let rig = starting_in_reasoning(deltas([
        json!({"reasoning": "Hm"}),
        json!({"content": "No"}),
        json!({"content": "on."}),
    ]));
    rig.reply().await;
    assert_eq!(rig.shown(), ["No", "on."]);
}

#[tokio::test]
async fn tool_call_tags_are_parsed_and_never_shown() {
    let weather =
        "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"</tool_call>\"}}\n</tool_call>";
    let calls = json!([["weather", {"city": "</tool_call>"}], ["time", {}], ["time", {}]]);
    assert_reads(&format!("Looking.\n{weather}\n{TIME_CALL}\n{TIME_CALL}"), "Looking.\n", calls).await;
}

#[tokio::test]
async fn a_whole_call_needs_no_closing_tag() {
    assert_reads(r#"<tool_call>{"name": "time", "parameters": {"a": 1}}"#, "", json!([["time", {"a": 1}]]))
        .await;
}

#[tokio::test]
async fn function_tags_are_typed_by_the_schema_with_or_without_their_wrapper() {
    let function = "<function=weather>\n<parameter=city>\n1234\n</parameter>\n<parameter=days>\n3\n</parameter>\n\
        <parameter=metric>True</parameter><parameter=hours>[1, 2]</parameter><parameter=note>7</parameter>\n</function>";
    let calls =
        json!([["weather", {"city": "1234", "days": 3, "metric": true, "hours": [1, 2], "note": "7"}]]);
    for (before, after) in [("", ""), ("", "\n</tool_call>"), ("<tool_call>\n", "\n</tool_call>")] {
        assert_reads(&format!("{before}{function}{after}"), "", calls.clone()).await;
    }
}

#[tokio::test]
async fn lm_studio_tool_requests_are_parsed() {
    let content = r#"[TOOL_REQUEST]{"name": "weather", "arguments": {"city": "Oslo"}}[END_TOOL_REQUEST]"#;
    assert_reads(content, "", json!([["weather", {"city": "Oslo"}]])).await;
}

#[tokio::test]
async fn kimi_call_tokens_are_parsed_with_their_id() {
    let content = "<|tool_calls_section_begin|><|tool_call_begin|>functions.weather:0<|tool_call_argument_begin|>\
        {\"city\": \"Oslo\"}<|tool_call_end|><|tool_calls_section_end|>";
    assert_reads(content, "", json!([["weather", {"city": "Oslo"}]])).await;
    assert_eq!(Rig::new([says(content)]).reply().await.message.tool_calls[0].id, "functions.weather:0");
}

#[tokio::test]
async fn a_written_call_that_is_broken_or_cut_off_is_a_fault() {
    for content in [
        r#"<tool_call>{"name": "weather", "arguments": {city: Oslo}}</tool_call>"#,
        r#"<tool_call>{"name": "weather", "arguments": {"city": "Os"#,
        "<function=weather><parameter=city>Oslo</parameter>",
        "<function=weather><parameter=city>Oslo</function>",
        "<function=weather>",
    ] {
        assert_reads(content, "", json!([["weather", "fault"]])).await;
    }
}

#[tokio::test]
async fn text_is_no_call_when_no_tools_were_offered() {
    let reply = Rig::new([says(TIME_CALL)]).ask(&plain_question()).await.unwrap();
    assert_eq!(reply.message, Message::assistant(TIME_CALL));
}

#[tokio::test]
async fn text_is_no_call_when_a_structured_call_came() {
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": "{}"}}]});
    let reply = Rig::new([finish(spelled(TIME_CALL).data(chunk(call)), "tool_calls")]).reply().await;
    assert_eq!(called(&reply), json!([["weather", {}]]));
}

#[tokio::test]
async fn text_is_no_call_when_it_names_no_offered_tool() {
    assert_untouched(
        r#"<tool_call>{"name": "launch", "arguments": {}}</tool_call> <function=launch></function>"#,
    )
    .await;
}

#[tokio::test]
async fn text_is_no_call_inside_reasoning() {
    assert_reads(&format!("<think>{TIME_CALL}</think>Noon."), "Noon.", json!([])).await;
    let reply = Rig::new([finish(deltas([json!({"reasoning": TIME_CALL, "content": "Noon."})]), "stop")])
        .reply()
        .await;
    assert_eq!(called(&reply), json!([]));
}

#[tokio::test]
async fn text_is_no_call_inside_code() {
    for (open, close) in
        [("```xml\n", "\n```"), ("~~~\n", "\n~~~"), ("````\n```\n", "\n```\n````"), ("`", "`")]
    {
        let example = format!("Like so: \n{open}{TIME_CALL}{close}\n");
        assert_untouched(&example).await;
        assert_reads(&format!("{example}{TIME_CALL}"), &example, json!([["time", {}]])).await;
    }
}
