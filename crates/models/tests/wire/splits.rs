//! Where the bytes or the text of a stream were split makes no difference.

use fastrand::Rng;

use crate::{anthropic, support::*};

const ROUNDS: usize = 100;

/// `items` in pieces of random length.
fn split<'a, T>(mut items: &'a [T], rng: &mut Rng) -> Vec<&'a [T]> {
    let longest = *rng.choice(&[3, 20, 200]).unwrap();
    std::iter::from_fn(|| items.split_off(..rng.usize(1..=longest.min(items.len()).max(1)))).collect()
}

async fn assert_any_split_reads_alike(provider: Provider, body: &str, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let splits = (0..ROUNDS)
        .map(|_| split(body.as_bytes(), &mut rng).into_iter().fold(Response::events(), Response::bytes));
    let rig =
        Rig::with([Response::events().bytes(body)].into_iter().chain(splits), |s| s.provider = provider);
    let whole = rig.reply().await;
    assert_eq!(
        (whole.message.content.as_str(), called(&whole)),
        ("你好 🙂", json!([["weather", {"city": "北京"}]]))
    );
    for round in 0..ROUNDS {
        assert_eq!(rig.reply().await, whole, "round {round}");
        assert_eq!(rig.shown().concat(), whole.message.content, "round {round}");
    }
}

#[tokio::test]
async fn any_split_of_a_chat_completions_stream_gives_the_same_reply() {
    let call = |function| chunk(json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}));
    let body = format!(
        "\u{feff}: 保持\r\n\r\ndata: {}\r\n\r\ndata:{}\r\rdata: {{\"choices\":\r\ndata: []}}\n\ndata: {}\n\ndata: {}\n\ndata: [DONE]",
        chunk(json!({"reasoning_content": "想一想"})),
        text("<think>嗯</think>你好 🙂"),
        call(json!({"name": "weather", "arguments": "{\"city\":"})),
        call(json!({"arguments": "\"北京\"}"})),
    );
    assert_any_split_reads_alike(Provider::OpenAi, &body, 1).await;
}

#[tokio::test]
async fn any_split_of_a_messages_stream_gives_the_same_reply() {
    let call = anthropic::tool_use("a", "weather", &["{\"city\":", "\"北京\"}"]);
    let events =
        anthropic::message([anthropic::thinking(), anthropic::words(&["你好", " 🙂"]), call], "tool_use");
    assert_any_split_reads_alike(
        Provider::Anthropic,
        &events.iter().map(anthropic::event).collect::<String>(),
        2,
    )
    .await;
}

#[tokio::test]
async fn any_split_of_any_jumble_of_markup_gives_the_same_reply() {
    let parts: Vec<_> =
        "<think>,</think>,<tool_call>,</tool_call>,{\"name\":\"time\"},<function=time>,</function>,\
        [TOOL_REQUEST],<|tool_call_begin|>,<|tool_calls_section_end|>,```,`,<,[,\",\n, ,字,ok"
            .split(',')
            .collect();
    let mut rng = Rng::with_seed(3);
    let mut responses = Vec::new();
    for _ in 0..5 * ROUNDS {
        let jumble: Vec<char> =
            (0..rng.usize(1..12)).flat_map(|_| rng.choice(&parts).unwrap().chars()).collect();
        let pieces =
            split(&jumble, &mut rng).into_iter().map(|piece| json!({"content": String::from_iter(piece)}));
        responses.extend([says(&String::from_iter(&jumble)), finish(deltas(pieces), "stop")]);
    }
    let rig = Rig::new(responses);
    let read = async || rig.ask(&question()).await.map(|reply| (called(&reply), reply.message.content));
    for round in 0..5 * ROUNDS {
        let (whole, in_pieces) = (read().await, read().await);
        assert_eq!(whole, in_pieces, "round {round}");
        let text = whole.map(|(_, text)| text).unwrap_or_default();
        assert!(rig.shown().concat().ends_with(&text), "round {round}");
    }
}
