//! Version 1 of the file, written out. People have such files: never edit this to make it pass.

use hermes_api::{
    ErrorKind, KeyValue, Memory, Message, Revision, Role, Status, Summary, TaskStore, Versioned,
};
use hermes_stores::Sqlite;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::*;

const VERSION_1: &str = r#"
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1215458675;
PRAGMA user_version = 1;
CREATE TABLE sessions (id INTEGER PRIMARY KEY, agent TEXT NOT NULL, name TEXT NOT NULL,
  length INTEGER NOT NULL, updated INTEGER NOT NULL, summary_end INTEGER NOT NULL DEFAULT 0, summary TEXT,
  UNIQUE (agent, name));
CREATE INDEX sessions_by_update ON sessions (agent, updated);
CREATE TABLE messages (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE VIRTUAL TABLE search USING fts5 (tokens, content = '', contentless_delete = 1, tokenize = 'ascii');
CREATE TABLE tasks (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, session TEXT,
  json TEXT NOT NULL);
CREATE TABLE entries (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE keys (revision INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, expires INTEGER,
  value BLOB NOT NULL);
CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires IS NOT NULL;

INSERT INTO sessions VALUES (1, 'agent', 's', 3, 1700000000000000, 1, 'Asked about the weather.');
INSERT INTO messages VALUES
  (4294967296, '{"role":"user","content":"北京，天气? Cities"}'),
  (4294967297, '{"role":"assistant","content":"","tool_calls":[{"id":"c","name":"weather",
     "arguments":{"city":"北京"},"fault":"f"}],"provider_state":{"origin":"o","data":[1]}}'),
  (4294967298, '{"role":"tool","content":"Caching failed","tool_call_id":"c","is_error":true}');
INSERT INTO search (rowid, tokens) VALUES (4294967296, '北 京 ¦ 天 气 citi'), (4294967298, 'cach fail');

INSERT INTO tasks VALUES (1, 't1', 'agent', 's', '{"id":"t1","agent":"agent","session":"s","input":"hi",
  "metadata":{"user":"ana"},"params":{},"created":"2023-11-14T22:13:20Z"}');
INSERT INTO entries VALUES
  (1048576, '{"at_ms":0,"type":"cached","task":"t0"}'),
  (1048577, '{"at_ms":0,"type":"route","agent":"agent","rule":null,"handler":"chat","reason":"default"}'),
  (1048578, '{"at_ms":1,"type":"prompt","purpose":"chat","repeats":0,
     "messages":[{"role":"system","content":"Be brief."}],"tools":["weather"]}'),
  (1048579, '{"at_ms":2,"type":"setback","during":"model","error":{"kind":"rate_limited","message":"m"}}'),
  (1048580, '{"at_ms":5,"type":"reply","duration_ms":3,"model":"m","message":{"role":"assistant",
     "content":"ok"},"usage":{"input_tokens":7,"output_tokens":2,"cached_tokens":1},"truncated":true}'),
  (1048581, '{"at_ms":6,"type":"tool_call","id":"c","name":"weather","arguments":{}}'),
  (1048582, '{"at_ms":7,"type":"tool_result","id":"c","name":"weather","content":"x","is_error":false,
     "duration_ms":1}'),
  (1048583, '{"at_ms":8,"type":"done","output":"ok"}'),
  (1048584, '{"at_ms":9,"type":"failed","error":{"kind":"storage","message":"m","remedy":"r"}}');

INSERT INTO keys VALUES (4, 'live', 32503680000000000, x'01ff'), (5, 'expired', 1700000000000000, x'');
"#;

fn version_1() -> (TempDir, Sqlite) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("hermes.db");
    Connection::open(&path).unwrap().execute_batch(VERSION_1).unwrap();
    (folder, Sqlite::new(path))
}

#[tokio::test]
async fn its_sessions_are_read_searched_and_continued() {
    let (_folder, store) = version_1();
    let tail = store.tail(&key("s"), 5).await.unwrap();
    assert_eq!(tail.summary, Some(Summary { text: "Asked about the weather.".into(), end: 1 }));
    let [question, call, result] = &tail.messages[..] else { panic!("{tail:?}") };
    assert_eq!((question.role, call.role), (Role::User, Role::Assistant));
    assert_eq!(call.tool_calls[0].arguments["city"], "北京");
    assert!(call.tool_calls[0].fault.is_some() && call.provider_state.is_some());
    assert_eq!(*result, Message::tool_result("c", "Caching failed", true));
    assert_eq!(store.sessions(AGENT, 1).await.unwrap()[0].updated.to_string(), "2023-11-14T22:13:20Z");
    for query in ["天气", "cities", "cache"] {
        assert_eq!(found(&store, query).await.len(), 1, "{query}");
    }
    Memory::append(&store, &key("s"), Some(3), &messages(&["more"])).await.unwrap();
    assert_eq!(history(&store, "s").await.len(), 4);
}

#[tokio::test]
async fn its_journals_and_keys_are_read_and_continued() {
    let (_folder, store) = version_1();
    let task = store.find("t").await.unwrap().unwrap();
    assert_eq!((task.status, task.steps.len(), task.usage.input_tokens), (Status::Failed, 9, 7));
    assert_eq!(task.opening.metadata["user"], "ana");
    assert_eq!(task.error.unwrap().kind, ErrorKind::Storage);
    TaskStore::append(&store, &opening("t2", None), 0, &[done("ok")]).await.unwrap();
    assert_eq!(store.recent(5).await.unwrap().len(), 2);

    assert_eq!(store.get("live").await.unwrap(), Some(Versioned { value: vec![1, 255], revision: 4 }));
    assert_eq!(store.put("expired", b"x", None, Revision::Absent).await.unwrap(), 6);
}
