//! What `Memory` promises, whatever the store.

use futures_util::future::join_all;
use hermes_api::{ErrorKind, Memory, Message, ProviderState, SessionKey, Summary, Tail, ToolCall};
use serde_json::json;

use crate::support::*;

fn summary(text: &str, end: u64) -> Summary {
    Summary { text: text.into(), end }
}

pub async fn a_missing_session_is_empty(store: &dyn Memory) {
    assert!(!store.check().await.unwrap().is_empty());
    store.append(&key("s"), Some(0), &[]).await.unwrap();
    store.set_summary(&key("s"), &summary("of nothing", 0)).await.unwrap();
    assert_eq!(store.tail(&key("s"), 5).await.unwrap(), Tail::default());
    assert_eq!(store.read(&key("s"), 0, 5).await.unwrap(), (0, vec![]));
    assert!(!store.delete(&key("s")).await.unwrap());
    assert!(listed(store, 5).await.is_empty());
    assert!(found(store, "nothing").await.is_empty());
}

pub async fn messages_come_back_as_they_went_in(store: &dyn Memory) {
    let arguments = json!({"z": 1.5, "a": ["北京", null]}).as_object().unwrap().clone();
    let turn = [
        Message::user("nul \0, quote \", 🎉\r\n"),
        Message {
            tool_calls: vec![ToolCall { id: "c".into(), name: "weather".into(), arguments, fault: None }],
            provider_state: Some(ProviderState { origin: "o".into(), data: json!({"signature": "x"}) }),
            ..Message::assistant("")
        },
        Message::tool_result("c", "x".repeat(100_000), true),
    ];
    store.append(&key("s"), Some(0), &turn).await.unwrap();
    assert_eq!(store.tail(&key("s"), 3).await.unwrap().messages, turn);
}

pub async fn positions_count_from_zero(store: &dyn Memory) {
    say(store, "s", &["0", "1", "2"]).await;
    say(store, "neighbour", &["x"]).await;
    say(store, "s", &["3"]).await;
    let s = key("s");
    assert_eq!(
        store.tail(&s, 2).await.unwrap(),
        Tail { messages: messages(&["2", "3"]), end: 4, summary: None }
    );
    assert_eq!(store.tail(&s, 0).await.unwrap(), Tail { end: 4, ..Tail::default() });
    assert_eq!(store.read(&s, 1, 2).await.unwrap(), (1, messages(&["1", "2"])));
    assert_eq!(store.read(&s, 3, usize::MAX).await.unwrap(), (3, messages(&["3"])));
    assert_eq!(store.read(&s, u64::MAX, usize::MAX).await.unwrap(), (u64::MAX, vec![]));
}

pub async fn a_stale_writer_fails_and_adds_nothing(store: &dyn Memory) {
    say(store, "s", &["a", "b"]).await;
    for (session, expected, texts) in [
        ("s", 0, &["late"][..]),
        ("s", 3, &["late"]),
        ("s", u64::MAX, &["late"]),
        ("s", 1, &[]),
        ("new", 1, &["late"]),
    ] {
        let error = store.append(&key(session), Some(expected), &messages(texts)).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Conflict);
    }
    assert_eq!(history(store, "s").await, ["a", "b"]);
    assert_eq!(listed(store, 5).await, ["s"]);
    assert!(found(store, "late").await.is_empty());
}

pub async fn one_of_many_racing_writers_wins(store: &dyn Memory) {
    let (s, turn) = (key("s"), messages(&["question", "answer"]));
    let outcomes = join_all((0..20).map(|_| store.append(&s, Some(0), &turn))).await;
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
    assert_eq!(history(store, "s").await, ["question", "answer"]);
}

pub async fn concurrent_turns_stay_whole(store: &dyn Memory) {
    let turns: Vec<_> = (0..100).map(|turn| turn.to_string()).collect();
    join_all(turns.iter().map(|turn| async move { say(store, "s", &[turn, turn, turn]).await })).await;
    let history = history(store, "s").await;
    assert_eq!(history.len(), 300);
    assert!(history.chunks(3).all(|turn| turn[0] == turn[1] && turn[1] == turn[2]));
}

pub async fn a_summary_only_moves_forward(store: &dyn Memory) {
    say(store, "s", &["0", "1", "2", "3"]).await;
    for (offered, kept) in [
        (summary("first", 2), "first"),
        (summary("covers less", 1), "first"),
        (summary("covers as much", 2), "covers as much"),
        (summary("of a longer session, since deleted", 5), "covers as much"),
        (summary("全部", 4), "全部"),
    ] {
        store.set_summary(&key("s"), &offered).await.unwrap();
        assert_eq!(store.tail(&key("s"), 0).await.unwrap().summary.unwrap().text, kept);
    }
    say(store, "s", &["4"]).await;
    assert_eq!(store.tail(&key("s"), 0).await.unwrap().summary, Some(summary("全部", 4)));
}

pub async fn sessions_are_listed_by_their_last_write(store: &dyn Memory) {
    for session in ["b", "c", "a", "c"] {
        say(store, session, &["x", "y"]).await;
    }
    history(store, "b").await;
    assert_eq!(listed(store, usize::MAX).await, ["c", "a", "b"]);
    assert_eq!(listed(store, 2).await, ["c", "a"]);
    assert!(listed(store, 0).await.is_empty());
    let newest = store.sessions(AGENT, 1).await.unwrap().remove(0);
    assert_eq!((newest.messages, newest.updated > "2020-01-01T00:00Z".parse().unwrap()), (4, true));
}

pub async fn names_never_collide(store: &dyn Memory) {
    let names =
        ["", "a", "A", "a:", ":a", "a:a", "1:a", "a\0", "a\0a", "*", "%", "{a}", "会话 \n'\"", "1", "01"];
    let keys = || {
        let pairs = names.into_iter().flat_map(|agent| names.map(|session| (agent, session)));
        pairs.map(|(agent, session)| SessionKey { agent: agent.into(), session: session.into() })
    };
    for key in keys() {
        store.append(&key, Some(0), &[Message::user(format!("{key:?}"))]).await.unwrap();
    }
    for key in keys() {
        assert_eq!(store.tail(&key, 5).await.unwrap().messages, [Message::user(format!("{key:?}"))]);
    }
    for agent in names {
        let sessions = store.sessions(agent, 100).await.unwrap();
        assert_eq!(sessions.iter().rev().map(|session| &session.id).collect::<Vec<_>>(), names);
    }
}

pub async fn a_deleted_session_starts_afresh(store: &dyn Memory) {
    say(store, "kept", &["the kept secret"]).await;
    say(store, "s", &["an old secret", "密码"]).await;
    store.set_summary(&key("s"), &summary("secrets", 1)).await.unwrap();
    assert!(store.delete(&key("s")).await.unwrap());
    assert_eq!(listed(store, 5).await, ["kept"]);

    store.append(&key("s"), Some(0), &messages(&["fresh", "start"])).await.unwrap();
    assert_eq!(store.tail(&key("s"), 5).await.unwrap().summary, None);
    assert_eq!(found(store, "secret 密码").await, ["the kept secret"]);
    assert_eq!(found(store, "fresh").await, ["fresh"]);
}

pub async fn limits_are_named(store: &dyn Memory) {
    let error = store.append(&key(&"n".repeat(4097)), None, &messages(&["x"])).await.unwrap_err();
    assert!(error.kind == ErrorKind::Input && error.message.contains("4096"), "{error}");
    say(store, "s", &["x"]).await;
    let error = store.set_summary(&key("s"), &summary(&"x".repeat(65 << 20), 1)).await.unwrap_err();
    assert!(error.kind == ErrorKind::Input && error.message.contains("64 MiB"), "{error}");
}

pub async fn random_calls_agree_with_a_plain_list(store: &dyn Memory) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut lists: [Vec<Message>; 3] = Default::default();
    for step in 0..400 {
        let session = random.usize(..lists.len());
        let (key, list) = (key(&session.to_string()), &mut lists[session]);
        let (end, limit) = (list.len(), random.usize(..6));
        match random.u8(..20) {
            0 => assert_eq!(store.delete(&key).await.unwrap(), !std::mem::take(list).is_empty()),
            1..10 => {
                let expected = [None, Some(end as u64), Some(random.u64(..4))][random.usize(..3)];
                let turn = vec![Message::user(format!("step {step}")); limit];
                let applies = expected.is_none_or(|expected| expected == end as u64);
                assert_eq!(store.append(&key, expected, &turn).await.is_ok(), applies);
                list.extend(turn.into_iter().filter(|_| applies));
            }
            10..15 => {
                let tail = store.tail(&key, limit).await.unwrap();
                assert_eq!((&tail.messages[..], tail.end), (&list[end.saturating_sub(limit)..], end as u64));
            }
            _ => {
                let from = random.usize(..end + 2);
                let expected = list.iter().skip(from).take(limit).cloned().collect();
                assert_eq!(store.read(&key, from as u64, limit).await.unwrap(), (from as u64, expected));
            }
        }
    }
}
