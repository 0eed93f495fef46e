//! How often a whole question finds its passage: `search_quality SQUAD_FORMAT.json`.

use std::error::Error;

use hermes_api::{Memory, Message, SessionKey};
use hermes_stores::{Buffer, Sqlite};
use serde::Deserialize;

#[derive(Deserialize)]
struct DataSet {
    data: Vec<Article>,
}

#[derive(Deserialize)]
struct Article {
    paragraphs: Vec<Passage>,
}

#[derive(Deserialize)]
struct Passage {
    context: String,
    qas: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args().nth(1).ok_or("name a file in SQuAD's format")?;
    let set: DataSet = serde_json::from_slice(&std::fs::read(file)?)?;
    let passages: Vec<_> = set.data.into_iter().flat_map(|article| article.paragraphs).collect();
    let folder = tempfile::tempdir()?;
    measure("SQLite", &Sqlite::new(folder.path().join("hermes.db")), &passages).await?;
    measure("scan", &Buffer::new(usize::MAX, false), &passages).await
}

async fn measure(name: &str, store: &dyn Memory, passages: &[Passage]) -> Result<(), Box<dyn Error>> {
    let key = SessionKey { agent: "agent".into(), session: "passages".into() };
    let messages: Vec<_> = passages.iter().map(|passage| Message::user(&passage.context)).collect();
    store.append(&key, None, &messages).await?;
    let (mut asked, mut first, mut in_five) = (0, 0, 0);
    for (position, passage) in (0..).zip(passages) {
        for Question { question } in &passage.qas {
            let hits = store.search(&key.agent, question, None, 5).await?;
            let rank = hits.iter().position(|hit| hit.position == position);
            asked += 1;
            first += u32::from(rank == Some(0));
            in_five += u32::from(rank.is_some());
        }
    }
    let percent = |count| 100.0 * f64::from(count) / f64::from(asked);
    println!("{name}: {asked} questions, first {:.1}%, in five {:.1}%", percent(first), percent(in_five));
    Ok(())
}
