//! The file, when processes race or die and disks refuse.

use std::{
    fs::{self, Permissions},
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
};

use futures_util::future::join_all;
use hermes_api::{Error, ErrorKind, Memory, Message};
use hermes_stores::Sqlite;
use rusqlite::Connection;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::support::*;

fn assert_explains(error: Error, path: &Path, words: &str) {
    let text = error.to_string();
    assert!(error.kind == ErrorKind::Storage && error.remedy.is_some(), "{error:?}");
    assert!(text.contains(path.to_str().unwrap()) && text.contains(words), "{text}");
}

async fn try_to_say(store: &Sqlite, text: &str) -> hermes_api::Result<()> {
    store.append(&key("s"), None, &messages(&[text])).await
}

#[tokio::test]
async fn a_failing_write_leaves_the_rest_of_its_batch_whole() {
    let (folder, store) = sqlite_store();
    say(&store, "s", &["first"]).await;
    let other = Connection::open(database_in(&folder)).unwrap();
    other
        .execute_batch(
            "CREATE TRIGGER refuse BEFORE INSERT ON messages WHEN new.json LIKE '%poison%'
             BEGIN SELECT raise(FAIL, 'refused'); END;
             BEGIN IMMEDIATE",
        )
        .unwrap();
    // While the lock is held the writes queue up, and the only thread of this runtime stays free.
    let turns =
        [["a", "a"], ["b", "b"], ["half", "poison"], ["c", "c"], ["d", "d"]].map(|turn| messages(&turn));
    let s = key("s");
    let writes = join_all(turns.iter().map(|turn| store.append(&s, None, turn)));
    let (outcomes, ()) = tokio::join!(biased; writes, async { other.execute_batch("COMMIT").unwrap() });

    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false, true, true]);
    assert_eq!(history(&store, "s").await, ["first", "a", "a", "b", "b", "c", "c", "d", "d"]);
    assert!(found(&store, "half").await.is_empty());
}

#[tokio::test]
async fn processes_create_and_share_one_file() {
    const FILES: usize = 8;
    let store = |folder: &Path, file| Sqlite::new(folder.join(format!("{file}/hermes.db")));
    if let Some(folder) = child_argument() {
        // The end of standard input starts them all at once.
        std::io::stdin().lines().next();
        for file in 0..FILES {
            let store = store(folder.as_ref(), file);
            for _ in 0..5 {
                say(&store, "s", &["question", "answer"]).await;
                store.close().await;
            }
        }
        return;
    }
    let folder = TempDir::new().unwrap();
    let start = || child(folder.path()).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut children = [(); 4].map(|()| start());
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    assert_eq!(children.map(|mut child| child.wait().unwrap().success()), [true; 4]);
    for file in 0..FILES {
        assert_eq!(history(&store(folder.path(), file), "s").await, ["question", "answer"].repeat(20));
    }
}

#[tokio::test]
async fn what_was_reported_stored_survives_a_kill() {
    if let Some(path) = child_argument() {
        let store = Sqlite::new(path.into());
        for _ in 0..100_000 {
            say(&store, "s", &["question", "answer"]).await;
            println!("stored");
        }
        return;
    }
    let (folder, store) = sqlite_store();
    let mut reported = 0;
    for turns in [1, 20, 150] {
        let mut writer = child(database_in(&folder)).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut reports = lines.filter(|line| line.as_ref().unwrap().ends_with("stored"));
        assert!(reports.nth(turns - 1).is_some());
        writer.kill().unwrap();
        writer.wait().unwrap();
        reported += turns + reports.count();

        let history = history(&store, "s").await;
        assert!(history.len() >= 2 * reported);
        assert!(history.chunks(2).all(|turn| turn == ["question", "answer"]));
        assert_eq!(store.search(AGENT, "answer", None, usize::MAX).await.unwrap().len(), history.len() / 2);
        store.close().await;
    }
}

/// A limit on the size of files stands in for the disk. It binds a whole process, hence the child.
#[tokio::test]
async fn a_full_disk_is_explained_and_forgotten_once_there_is_room() {
    if child_argument().is_none() {
        return assert_passes(&mut child("with a limit"));
    }
    let _not_fatal = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap();
    let usual = getrlimit(Resource::Fsize);
    let large = "x".repeat(300_000);
    // The room runs out before the header, in the shared memory, in the tables, and in a message.
    for room in [0, 20_000, 40_000, 200_000] {
        let (folder, store) = sqlite_store();
        setrlimit(Resource::Fsize, Rlimit { current: Some(room), ..usual }).unwrap();
        let small = try_to_say(&store, "small").await;
        assert_explains(try_to_say(&store, &large).await.unwrap_err(), &database_in(&folder), "disk");
        setrlimit(Resource::Fsize, usual).unwrap();

        say(&store, "s", &["after"]).await;
        assert_eq!(small.is_ok(), room == 200_000);
        assert_eq!(history(&store, "s").await, ["small", "after"][small.is_err() as usize..]);
    }
}

#[tokio::test]
async fn a_read_only_place_is_explained_and_forgotten_once_mended() {
    // Root may write anywhere. On Linux this changes only this thread, and those that it starts.
    #[cfg(target_os = "linux")]
    if rustix::process::geteuid().is_root() {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
    }
    let (folder, store) = sqlite_store();
    let path = database_in(&folder);
    for (place, usual) in [(folder.path(), 0o700), (&path, 0o600)] {
        fs::set_permissions(place, Permissions::from_mode(usual & !0o200)).unwrap();
        assert_explains(store.check().await.unwrap_err(), &path, "writable");
        assert_explains(try_to_say(&store, "lost").await.unwrap_err(), &path, "writable");
        fs::set_permissions(place, Permissions::from_mode(usual)).unwrap();
        say(&store, "s", &["kept"]).await;
        store.close().await;
    }
    assert_eq!(history(&store, "s").await, ["kept", "kept"]);
}

#[tokio::test]
async fn a_file_that_is_not_ours_to_use_is_refused_and_left_alone() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    let run = |name, sql| Connection::open(path(name)).unwrap().execute_batch(sql).unwrap();
    fs::write(path("text"), "not a database\n".repeat(100)).unwrap();
    run("foreign", "CREATE TABLE sessions (theirs)");
    run(
        "foreign with a log",
        "PRAGMA journal_mode = WAL; PRAGMA application_id = 7; PRAGMA user_version = 1",
    );
    for name in ["newer", "damaged"] {
        let store = Sqlite::new(path(name));
        say(&store, "s", &["hello"]).await;
        store.close().await;
    }
    run("newer", "PRAGMA user_version = 2");
    run("damaged", "PRAGMA wal_checkpoint");
    let mut bytes = fs::read(path("damaged")).unwrap();
    bytes[100..].fill(0xAB);
    fs::write(path("damaged"), bytes).unwrap();

    for (name, words) in [
        ("text", "not a SQLite database"),
        ("foreign", "another program"),
        ("foreign with a log", "another program"),
        ("newer", "version 2"),
        ("damaged", "is damaged"),
    ] {
        let (before, store) = (fs::read(path(name)).unwrap(), Sqlite::new(path(name)));
        assert_explains(store.tail(&key("s"), 1).await.unwrap_err(), &path(name), words);
        assert_explains(store.check().await.unwrap_err(), &path(name), words);
        assert_explains(try_to_say(&store, "hello").await.unwrap_err(), &path(name), words);
        store.close().await;
        assert!(fs::read(path(name)).unwrap() == before, "{name}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 5);
}

#[tokio::test]
async fn a_file_deleted_while_in_use_is_made_again() {
    let (folder, store) = sqlite_store();
    say(&store, "s", &["before"]).await;
    fs::remove_file(database_in(&folder)).unwrap();
    say(&store, "s", &["after"]).await;
    assert_eq!(history(&Sqlite::new(database_in(&folder)), "s").await, ["after"]);
}

#[tokio::test]
async fn a_message_that_could_not_be_read_back_is_refused() {
    let (_folder, store) = sqlite_store();
    let data = (0..127).fold(serde_json::Value::Null, |inner, _| serde_json::json!([inner]));
    let provider_state = Some(hermes_api::ProviderState { origin: "o".into(), data });
    let turn = [Message::user("fine"), Message { provider_state, ..Message::assistant("deep") }];
    assert_eq!(store.append(&key("s"), None, &turn).await.unwrap_err().kind, ErrorKind::Input);
    assert!(history(&store, "s").await.is_empty());
}
