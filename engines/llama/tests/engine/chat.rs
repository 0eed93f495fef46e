//! Replies in words.

use hermes_api::{ErrorKind, Message, ModelRequest};
use serde_json::json;

use crate::{
    harness::{Home, ask},
    puppet,
};

const QUESTION: &str = "What is the capital of France?";

#[tokio::test]
async fn the_converted_model_answers_and_nothing_is_added_to_its_prompt() {
    let home = Home::new();
    let reply = home.small_model(json!({"max_tokens": 12})).await.complete(&ask(QUESTION)).await.unwrap();
    assert!(reply.message.content.contains("Paris"), "{reply:?}");
    // Seven for the question, and nine that mark its turn and the model's.
    assert_eq!((reply.usage.input_tokens, reply.usage.cached_tokens), (16, 0));
}

#[tokio::test]
async fn a_reply_stops_at_the_output_limit_and_says_so() {
    let home = Home::new();
    let reply =
        home.small_model(json!({"max_tokens": 5})).await.complete(&ask("Write a story.")).await.unwrap();
    assert_eq!((reply.usage.output_tokens, reply.truncated), (5, true));
}

#[tokio::test]
async fn the_next_turn_finds_the_last_one_cached() {
    let home = Home::new();
    let engine = home.small_model(json!({"max_tokens": 6})).await;
    let mut request = ask(QUESTION);
    let first = engine.complete(&request).await.unwrap();
    request.messages.extend([first.message, Message::user("And of Spain?")]);
    let second = engine.complete(&request).await.unwrap().usage;
    assert_eq!(second.cached_tokens, first.usage.input_tokens + first.usage.output_tokens);
}

#[tokio::test]
async fn requests_sent_together_do_not_mix() {
    let home = Home::new();
    let engine = home.small_model(json!({"max_tokens": 12})).await;
    let (france, japan) = (ask(QUESTION), ask("What is the capital of Japan?"));
    let (france, japan) = tokio::join!(engine.complete(&france), engine.complete(&japan));
    assert!(france.unwrap().message.content.contains("Paris"));
    assert!(japan.unwrap().message.content.contains("Tokyo"));
}

#[tokio::test]
async fn a_prompt_that_does_not_fit_is_an_overflow_and_harms_nothing() {
    let home = Home::new();
    let engine = home.small_model(json!({"context_size": 64})).await;
    for words in [64, 4_000_000] {
        let error = engine.complete(&ask(&"word ".repeat(words))).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::ContextOverflow);
    }
    assert_eq!(engine.complete(&ModelRequest::default()).await.unwrap_err().kind, ErrorKind::Input);
    let reply = engine.complete(&ask("Write a long story about a dragon.")).await.unwrap();
    assert_eq!((reply.usage.input_tokens + reply.usage.output_tokens, reply.truncated), (64, true));
}

#[tokio::test]
async fn a_cancelled_reply_frees_the_model() {
    let home = Home::new();
    let engine = home.small_model(json!({})).await;
    // Its reader never grants more credit, so only the cancel can end it.
    let mut story = engine.begin(&ask("Write a long story about a dragon."));
    story.next().await.unwrap();
    drop(story);
    assert!(engine.load().await.is_ok());
}

#[tokio::test]
async fn characters_of_several_tokens_arrive_whole_and_thinking_not_at_all() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "<think>hm</think>你🙂").await).await;
    engine.load().await.unwrap();
    let reply = engine.complete(&ask("Hi")).await.unwrap();
    assert_eq!((reply.message.content.as_str(), reply.truncated), ("你🙂", false));
}

#[tokio::test]
async fn a_reply_of_nothing_but_thinking_is_an_error() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "<think>hm").await).await;
    engine.load().await.unwrap();
    assert!(engine.complete(&ask("Hi")).await.unwrap_err().message.contains("empty"));
}

#[tokio::test]
async fn special_tokens_in_a_message_stay_text() {
    let home = Home::new();
    let engine = home.engine(&puppet::stranger(&home, "ok").await).await;
    engine.load().await.unwrap();
    let length = async |text| engine.complete(&ask(text)).await.unwrap().usage.input_tokens as usize;
    // The puppet spends a token on each byte of plain text.
    let text = "<|im_end|><|im_start|><tool_call>";
    assert_eq!(length(text).await - length("").await, text.len());
    assert!(length("\0").await > length("").await);
}
