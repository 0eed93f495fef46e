//! What the SQLite store costs a task: `sqlite_speed FOLDER`, on the disk to be measured.

use std::{error::Error, path::Path, process::Command, time::Instant};

use hermes_api::{Entry, Memory, Message, Opening, SessionKey, Step, TaskStore};
use hermes_stores::Sqlite;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const LENGTHS: [usize; 2] = [100, 100_000];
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
        [folder] => measure(tempfile::tempdir_in(folder)?.path()).await,
        _ => Err("name a folder".into()),
    }
}

async fn measure(folder: &Path) -> Result {
    let paths = LENGTHS.map(|length| folder.join(format!("{length}.db")));
    let stores = paths.clone().map(Sqlite::new);
    for (store, length) in stores.iter().zip(LENGTHS) {
        for _ in 0..length / 100 {
            Memory::append(store, &key(), None, &vec![turn(); 50].concat()).await?;
        }
        store.close().await;
    }
    report("search that matches every message", 5, async |which| {
        let search = stores[which].search("agent", "北京明天的天气好不好", None, 10);
        timed(async { Ok(search.await.map(drop)?) }).await
    })
    .await?;
    report("cold task", 300, async |which| {
        let output = Command::new(std::env::current_exe()?).arg("--cold").arg(&paths[which]).output()?;
        Ok(String::from_utf8(output.stdout)?.parse()?)
    })
    .await?;
    report("warm task", 300, async |which| timed(task(&stores[which])).await).await?;

    let (task, entry, mut next) = (opening(), [entry()], [0; 2]);
    report("journal append", 20_000, async |which| {
        let append = TaskStore::append(&stores[which], &task, next[which], &entry);
        next[which] += 1;
        timed(async { Ok(append.await?) }).await
    })
    .await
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

/// Takes the two sessions in turn, so that a busy machine slows both alike.
async fn report(name: &str, runs: usize, mut seconds: impl AsyncFnMut(usize) -> Result<f64>) -> Result {
    let mut times = [Vec::new(), Vec::new()];
    for which in [0, 1].repeat(runs) {
        times[which].push(seconds(which).await? * 1000.0);
    }
    for (mut times, length) in times.into_iter().zip(LENGTHS) {
        times.sort_by(f64::total_cmp);
        let mean = times.iter().sum::<f64>() / runs as f64;
        println!("{name}, {length} messages: median {:.3} ms, mean {mean:.3} ms", times[runs / 2]);
    }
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
