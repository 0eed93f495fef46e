//! What search promises, whatever the store.

use hermes_api::{Hit, Memory, Message, Role, SessionKey};

use crate::support::*;

const CHAT: [&str; 14] = [
    "我养了一只猫，名字叫汤圆。",
    "下周三我要去北京出差，住在国贸附近的酒店。",
    "请用Python写一个排序函数",
    "我对花生过敏，点菜的时候要注意。",
    "你的名字是什么？",
    "一路向北，京城已经不远了。",
    "市图书馆周一闭馆。",
    "My sister Ana lives in Lisbon and teaches the cello.",
    "What is the time in Tokyo?",
    "The staging database password is rotated every Friday.",
    "Where is the nearest café?",
    "I parked the car on level four of the airport garage.",
    "型号是ＲＴＸ４０９０ 🎉",
    "東京のホテルを予約しました",
];

async fn assert_finds_only(store: &dyn Memory, cases: &[(&str, usize)]) {
    for (query, index) in cases {
        assert_eq!(found(store, query).await, [CHAT[*index]], "{query}");
    }
}

pub async fn finds_chinese_words_of_any_length(store: &dyn Memory) {
    say(store, "s", &CHAT).await;
    assert_finds_only(
        store,
        &[("猫", 0), ("北京", 1), ("图书馆", 6), ("花生过敏", 3), ("ホテル", 13), ("🎉", 12)],
    )
    .await;
    assert!(found(store, "南京").await.is_empty());
}

pub async fn finds_latin_words_in_any_form(store: &dyn Memory) {
    say(store, "s", &CHAT).await;
    let cases = [
        ("python", 2),
        ("ＰＹＴＨＯＮ", 2),
        ("rtx4090", 12),
        ("CAFE", 10),
        ("passwords", 9),
        ("parking", 11),
    ];
    assert_finds_only(store, &cases).await;
}

pub async fn answers_whole_questions(store: &dyn Memory) {
    say(store, "s", &CHAT).await;
    for (question, answer) in [
        ("我的猫叫什么名字？", 0),
        ("我什么时候去北京出差？", 1),
        ("我对什么东西过敏？", 3),
        ("之前那个python排序是怎么写的", 2),
        ("Where does my sister live?", 7),
        ("How often is the password of the staging database rotated?", 9),
        ("Where is the car?", 11),
        ("你的名字是什么", 4),
    ] {
        assert_eq!(found(store, question).await[0], CHAT[answer], "{question}");
    }
}

pub async fn a_short_word_does_not_drown(store: &dyn Memory) {
    let wanted = format!("{}顺路去了上海的图书馆。", "今天天气很好，我们走了很远。".repeat(20));
    say(store, "s", &[&wanted]).await;
    say(store, "s", &["海上", "上上上", "大海", "图书", "书馆书馆", "地图"].repeat(10)).await;
    assert_eq!(found(store, "上海").await, [wanted.as_str()]);
    assert_eq!(found(store, "图书馆").await[0], wanted);
}

pub async fn keeps_to_the_agent_the_session_and_the_limit(store: &dyn Memory) {
    let stranger = SessionKey { agent: "other".into(), session: "a".into() };
    store.append(&stranger, None, &messages(&["apple"])).await.unwrap();
    store.append(&key("a"), None, &[Message::user(""), Message::assistant("apple")]).await.unwrap();
    say(store, "b", &["apple", "apple"]).await;

    let hit = Hit { session: "a".into(), position: 1, role: Role::Assistant, content: "apple".into() };
    assert_eq!(store.search(AGENT, "apple", Some("a"), usize::MAX).await.unwrap(), [hit]);
    assert_eq!(store.search(AGENT, "apple", Some("missing"), 5).await.unwrap(), []);
    for limit in 0..5 {
        let hits = store.search(AGENT, "apple", None, limit).await.unwrap();
        let places: Vec<_> = hits.iter().map(|hit| (hit.session.as_str(), hit.position)).collect();
        assert_eq!(places, [("b", 1), ("b", 0), ("a", 1)][..limit.min(3)]);
    }
}

pub async fn reaches_the_start_of_a_long_session(store: &dyn Memory) {
    say(store, "s", &["hay", "needle"]).await;
    say(store, "s", &["hay"; 450]).await;
    let hits = store.search(AGENT, "needle", None, 5).await.unwrap();
    assert_eq!(hits.iter().map(|hit| hit.position).collect::<Vec<_>>(), [1]);
}

pub async fn any_text_is_a_query(store: &dyn Memory) {
    say(store, "s", &["apple AND pear"]).await;
    for query in ["", " ", "\"", "*", "\0", "()", "'; DROP TABLE messages; --", "¦", "\u{301}", "NEAR(a b)"]
    {
        assert!(found(store, query).await.is_empty(), "{query:?}");
    }
    let long = "apple 苹果".repeat(100_000);
    for query in
        ["\"apple", "apple\0pear", "NOT apple", "-apple*", "tokens: apple", "^apple OR", "AND", &long]
    {
        assert_eq!(found(store, query).await, ["apple AND pear"]);
    }

    let mut random = fastrand::Rng::with_seed(11);
    let alphabet: Vec<_> = "\"'*^:()+-{} \0\n北京aZ9ßİǅﬁ㍿＂🎉\u{301}\u{200d}\u{fe0f}ำ¦".chars().collect();
    for round in 0..60 {
        let character = |random: &mut fastrand::Rng| match random.u8(..4) {
            0 => random.char(..'\u{3400}'),
            _ => alphabet[random.usize(..alphabet.len())],
        };
        let text: String = (0..12).map(|_| character(&mut random)).chain(['x']).collect();
        say(store, &round.to_string(), &[&text]).await;
        assert!(found(store, &text).await.contains(&text), "{text:?}");
    }
}
