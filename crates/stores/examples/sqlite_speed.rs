//! What the SQLite store costs a task: `sqlite_speed FOLDER`, on the disk to be measured.

use std::{error::Error, path::Path, process::Command, time::Instant};

use hermes_api::{Entry, Memory, Message, Opening, SessionKey, Step, TaskStore};
use hermes_stores::Sqlite;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const QUESTION: &str = "What will the weather be like in Beijing tomorrow? 明天北京的天气怎么样？";
const ANSWER: &str = "Sunny and mild, with a light wind from the north. 晴，北风二级，气温十八度。";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [flag, path] if flag == "--cold" => {
            let (began, store) = (Instant::now(), Sqlite::new(path.into()));
            task(&store).await?;
            store.close().await;
            print!("{}", began.elapsed().as_secs_f64());
            Ok(())
        }
        [folder] => {
            let folder = tempfile::tempdir_in(folder)?;
            measure(&folder.path().join("short.db"), 100).await?;
            measure(&folder.path().join("long.db"), 100_000).await
        }
        _ => Err("name a folder".into()),
    }
}

async fn measure(path: &Path, length: usize) -> Result {
    println!("a session of {length} messages");
    let store = Sqlite::new(path.into());
    for _ in 0..length / 100 {
        Memory::append(&store, &key(), None, &vec![turn(); 50].concat()).await?;
    }
    store.close().await;
    report("cold task", 300, async || {
        let output = Command::new(std::env::current_exe()?).arg("--cold").arg(path).output()?;
        Ok(String::from_utf8(output.stdout)?.parse()?)
    })
    .await?;
    report("warm task", 300, async || timed(task(&store)).await).await?;

    let (task, entry, mut index) = (opening(), [entry()], 0..);
    let mut append = async || Ok(TaskStore::append(&store, &task, index.next().unwrap_or(0), &entry).await?);
    report("journal append", 20_000, async || timed(append()).await).await?;
    let search = async || Ok(store.search("agent", "北京明天的天气好不好", None, 10).await.map(drop)?);
    report("search matching half or more", 5, async || timed(search()).await).await
}

/// The store's part in a task with no tool.
async fn task(store: &Sqlite) -> Result {
    let task = opening();
    let end = store.tail(&key(), 50).await?.end;
    TaskStore::append(store, &task, 0, &[entry(), entry()]).await?;
    TaskStore::append(store, &task, 2, &[entry(), entry()]).await?;
    Memory::append(store, &key(), Some(end), &turn()).await?;
    Ok(TaskStore::append(store, &task, 4, &[entry()]).await?)
}

async fn timed(work: impl Future<Output = Result>) -> Result<f64> {
    let began = Instant::now();
    work.await.map(|()| began.elapsed().as_secs_f64())
}

async fn report(name: &str, runs: usize, mut seconds: impl AsyncFnMut() -> Result<f64>) -> Result {
    let mut times = Vec::new();
    for _ in 0..runs {
        times.push(seconds().await? * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    let mean = times.iter().sum::<f64>() / runs as f64;
    println!("  {name}: median {:.3} ms, mean {mean:.3} ms", times[runs / 2]);
    Ok(())
}

fn key() -> SessionKey {
    SessionKey { agent: "agent".into(), session: "default".into() }
}

fn turn() -> [Message; 2] {
    [Message::user(QUESTION), Message::assistant(ANSWER)]
}

fn entry() -> Entry {
    Entry { at_ms: 1, step: Step::Done { output: ANSWER.repeat(2) } }
}

fn opening() -> Opening {
    Opening {
        id: format!("{:016x}", fastrand::u64(..)),
        agent: key().agent,
        session: Some(key().session),
        input: QUESTION.into(),
        metadata: Default::default(),
        params: Default::default(),
        created: jiff::Timestamp::now(),
    }
}
