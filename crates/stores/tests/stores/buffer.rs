use hermes_api::{Memory, Summary};
use hermes_stores::Buffer;

use crate::support::*;

#[tokio::test]
async fn the_oldest_drop_out_and_positions_stay() {
    let buffer = Buffer::new(2, false);
    say(&buffer, "s", &["zero", "one", "two"]).await;
    buffer.append(&key("s"), Some(3), &messages(&["three"])).await.unwrap();
    assert_eq!(buffer.read(&key("s"), 0, 5).await.unwrap(), (2, messages(&["two", "three"])));
    assert_eq!(buffer.search(AGENT, "three", None, 5).await.unwrap()[0].position, 3);
    assert!(found(&buffer, "zero").await.is_empty());
}

#[tokio::test]
async fn messages_wait_for_their_summary() {
    let buffer = Buffer::new(2, true);
    say(&buffer, "s", &["0", "1", "2", "3", "4"]).await;
    assert_eq!(history(&buffer, "s").await.len(), 5);
    buffer.set_summary(&key("s"), &Summary { text: "…".into(), end: 2 }).await.unwrap();
    assert_eq!(history(&buffer, "s").await, ["2", "3", "4"]);
    buffer.set_summary(&key("s"), &Summary { text: "…".into(), end: 5 }).await.unwrap();
    assert_eq!(history(&buffer, "s").await, ["3", "4"]);
}

#[tokio::test]
async fn a_session_that_is_never_summarised_stops_growing() {
    let buffer = Buffer::new(2, true);
    say(&buffer, "s", &["x"; 10_003]).await;
    assert_eq!(buffer.read(&key("s"), 0, 1).await.unwrap().0, 3);
}

#[tokio::test]
async fn the_least_recently_used_session_goes() {
    let buffer = Buffer::new(2, false);
    for session in 0..10_000 {
        say(&buffer, &session.to_string(), &["x"]).await;
    }
    history(&buffer, "0").await;
    say(&buffer, "one more", &["x"]).await;
    assert_eq!(listed(&buffer, usize::MAX).await.len(), 10_000);
    assert_eq!((history(&buffer, "0").await.len(), history(&buffer, "1").await.len()), (1, 0));
}
