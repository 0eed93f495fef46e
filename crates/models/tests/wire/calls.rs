//! Tool calls, in every way that servers cut them into fragments.

use crate::support::*;

const OSLO: &str = r#"{"city":"Oslo"}"#;
const ROME: &str = r#"{"city":"Rome"}"#;

/// A fragment. A negative index is none at all.
fn part(index: i64, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let mut call = json!({"id": id, "function": {"name": name, "arguments": arguments.into()}});
    if index >= 0 {
        call["index"] = index.into();
    }
    json!({"tool_calls": [call]})
}

fn rig(parts: impl IntoIterator<Item = Value>) -> Rig {
    Rig::new([finish(deltas(parts), "tool_calls")])
}

async fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    called(&rig(parts).reply().await)
}

fn oslo() -> Value {
    json!([["weather", {"city": "Oslo"}]])
}

fn oslo_and_rome() -> Value {
    json!([["weather", {"city": "Oslo"}], ["weather", {"city": "Rome"}]])
}

#[tokio::test]
async fn later_fragments_carry_only_index_and_arguments() {
    let more =
        |index, arguments| json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]});
    let opened = [part(0, "a", "weather", ""), part(1, "b", "weather", "")];
    let interleaved = [more(0, &OSLO[..5]), more(1, ROME), more(0, &OSLO[5..])];
    let reply = rig(opened.into_iter().chain(interleaved)).reply().await;
    assert_eq!(called(&reply), oslo_and_rome());
    assert_eq!(reply.message.tool_calls.iter().map(|call| &call.id).collect::<Vec<_>>(), ["a", "b"]);
}

#[tokio::test]
async fn fragments_may_have_no_index() {
    let parts =
        [part(-1, "a", "weather", OSLO), part(-1, "b", "weather", &ROME[..5]), part(-1, "", "", &ROME[5..])];
    assert_eq!(joined(parts).await, oslo_and_rome());
}

#[tokio::test]
async fn an_unseen_id_opens_a_call_under_a_used_index() {
    let parts =
        [part(0, "a", "weather", OSLO), part(0, "b", "weather", &ROME[..5]), part(0, "", "", &ROME[5..])];
    assert_eq!(joined(parts).await, oslo_and_rome());
}

#[tokio::test]
async fn a_seen_id_finds_its_call_when_the_index_cannot() {
    for index in [-1, 0] {
        let parts = [
            part(index, "a", "weather", &OSLO[..5]),
            part(index, "b", "weather", ROME),
            part(index, "a", "", &OSLO[5..]),
        ];
        assert_eq!(joined(parts).await, oslo_and_rome());
    }
}

#[tokio::test]
async fn the_first_call_may_have_index_one() {
    assert_eq!(joined([part(1, "a", "weather", ""), part(1, "", "", OSLO)]).await, oslo());
}

#[tokio::test]
async fn calls_keep_arrival_order_whatever_their_index() {
    assert_eq!(
        joined([part(i64::MAX, "a", "weather", OSLO), part(0, "b", "weather", ROME)]).await,
        oslo_and_rome()
    );
}

#[tokio::test]
async fn an_empty_id_or_name_in_a_continuation_is_absent() {
    let reply = rig([part(0, "a", "weather", &OSLO[..5]), part(0, "", "", &OSLO[5..]), part(0, "", "", "")])
        .reply()
        .await;
    assert_eq!((called(&reply), reply.message.tool_calls[0].id.as_str()), (oslo(), "a"));
}

#[tokio::test]
async fn the_whole_name_and_id_may_repeat_in_each_fragment() {
    // The first piece ends on a brace that closes nothing.
    let pieces = [r#"{"city":"\"}"#, r#"","a":{}"#, "}", ""];
    let parts = pieces.map(|piece| part(0, "a", "weather", piece));
    assert_eq!(joined(parts).await, json!([["weather", {"city": "\"}", "a": {}}]]));
}

#[tokio::test]
async fn a_name_may_come_in_pieces() {
    assert_eq!(
        joined([part(0, "a", "wea", ""), part(0, "", "ther", ""), part(0, "", "", OSLO)]).await,
        oslo()
    );
}

#[tokio::test]
async fn an_id_may_come_late() {
    let reply = rig([part(0, "", "weather", ""), part(0, "a", "", OSLO)]).reply().await;
    assert_eq!((called(&reply), reply.message.tool_calls[0].id.as_str()), (oslo(), "a"));
}

#[tokio::test]
async fn a_name_with_arguments_opens_a_call_after_a_complete_one() {
    for (index, id) in [(-1, ""), (0, ""), (0, "same")] {
        let reply = rig([part(index, id, "weather", OSLO), part(index, id, "weather", ROME)]).reply().await;
        assert_eq!(called(&reply), oslo_and_rome());
        assert_ne!(reply.message.tool_calls[0].id, reply.message.tool_calls[1].id);
    }
}

#[tokio::test]
async fn calls_without_ids_are_told_apart_by_index() {
    assert_eq!(
        joined([part(0, "", "time", ""), part(1, "", "time", "")]).await,
        json!([["time", {}], ["time", {}]])
    );
}

#[tokio::test]
async fn a_missing_id_is_made_up_once_for_the_call_and_its_result() {
    let rig = rig([part(0, "", "weather", OSLO)]);
    let message = rig.reply().await.message;
    let id = message.tool_calls[0].id.clone();
    let body = rig.body_of(&after(message)).await;
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_eq!(body["messages"][1]["tool_calls"][0]["id"], id);
    assert_eq!(body["messages"][2]["tool_call_id"], id);
}

#[tokio::test]
async fn a_servers_id_is_kept_even_when_it_recurs_in_a_later_round() {
    let rig = rig([part(0, "functions.time:0", "time", "{}")]);
    let second = rig.ask(&after(rig.reply().await.message)).await.unwrap();
    assert_eq!(second.message.tool_calls[0].id, "functions.time:0");
    assert_eq!(rig.bodies()[1]["messages"][2]["tool_call_id"], "functions.time:0");
}

#[tokio::test]
async fn arguments_may_be_an_object() {
    assert_eq!(joined([part(0, "a", "weather", json!({"city": "Oslo"}))]).await, oslo());
}

#[tokio::test]
async fn blank_or_null_arguments_are_an_empty_object() {
    for arguments in [json!(""), json!(" \n"), json!("null"), Value::Null] {
        assert_eq!(joined([part(0, "a", "time", arguments)]).await, json!([["time", {}]]));
    }
}

#[tokio::test]
async fn broken_arguments_are_a_fault_and_never_guessed_at() {
    for broken in [r#"{"city":"Os"#, r#"{"city":"Oslo""#, "{\"city\":\"Os\nlo\"}", "[1]", "{}{}"] {
        let parts = [part(0, "a", "weather", broken), part(1, "b", "time", "{}")];
        assert_eq!(joined(parts).await, json!([["weather", "fault"], ["time", {}]]), "{broken}");
    }
}

#[tokio::test]
async fn broken_arguments_are_replayed_as_an_empty_object() {
    let replayed = rig([part(0, "a", "weather", r#"{"city":"#)]).replayed().await;
    assert_eq!(replayed["tool_calls"][0]["function"]["arguments"], "{}");
}

#[tokio::test]
async fn calls_count_even_when_the_finish_reason_is_stop() {
    assert_eq!(
        called(&Rig::new([finish(deltas([part(0, "a", "weather", OSLO)]), "stop")]).reply().await),
        oslo()
    );
}

#[tokio::test]
async fn with_length_the_last_call_is_suspect() {
    let cut = |last| {
        Rig::new([finish(deltas([part(0, "a", "time", ""), part(1, "b", "weather", last)]), "length")])
    };
    assert_eq!(called(&cut("").reply().await), json!([["time", {}], ["weather", "fault"]]));
    assert_eq!(called(&cut(OSLO).reply().await), json!([["time", {}], ["weather", {"city": "Oslo"}]]));
}

#[tokio::test]
async fn content_and_calls_may_come_together() {
    let mut delta = part(0, "a", "weather", OSLO);
    delta["content"] = "Looking.".into();
    let reply = rig([delta]).reply().await;
    assert_eq!((called(&reply), reply.message.content.as_str()), (oslo(), "Looking."));
}

#[tokio::test]
async fn the_old_function_call_field_is_a_call() {
    let parts =
        [json!({"function_call": {"name": "weather"}}), json!({"function_call": {"arguments": OSLO}})];
    assert_eq!(called(&Rig::new([finish(deltas(parts), "function_call")]).reply().await), oslo());
}

#[tokio::test]
async fn each_call_of_a_plain_json_reply_stands_alone() {
    let call = json!({"id": "", "function": {"name": "time", "arguments": ""}});
    let body = json!({"choices": [{"message": {"content": null, "tool_calls": [call, call]}}]});
    assert_eq!(
        called(&Rig::new([Response::json(200, body)]).reply().await),
        json!([["time", {}], ["time", {}]])
    );
}

#[tokio::test]
async fn a_nameless_call_or_an_endless_list_is_an_error() {
    assert_eq!(rig([part(0, "a", "", OSLO)]).error().await.kind, ErrorKind::Protocol);
    let error = rig((0..513).map(|index| part(index, "", "time", "{}"))).error().await;
    assert!(error.message.contains("more than 512 tool calls"), "{error}");
}
