//! Folders of documents, and an index that follows them.

mod engine;
mod folder;

use std::{path::PathBuf, time::Duration};

use folder::Entry;
pub use folder::{Folder, Skipped};
use hermes_api::{CallContext, Result, Secrets};
use hermes_config::DocumentsConfig;
use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    Finder,
    finder::{Found, Wanted, near_the_best},
    in_background,
    index::{Change, Known, Scope},
};

/// About this much text is read and written at a time, which bounds memory and how long the file is locked.
const BATCH_BYTES: u64 = 1 << 20;
/// What even an empty file counts for.
const ENTRY_BYTES: u64 = 1 << 10;
const SKIPPED_NAMED: usize = 5;

pub struct Documents {
    folders: Vec<Folder>,
    data: PathBuf,
    finder: Finder,
    config: DocumentsConfig,
    secrets: Secrets,
    reading: tokio::sync::Mutex<()>,
    consulted: Mutex<Vec<engine::Consulted>>,
}

/// The state of the index, and what it took to bring it there.
#[derive(Default, Serialize)]
pub struct Indexed {
    pub files: usize,
    pub passages: usize,
    pub changed: usize,
    pub removed: usize,
    pub embedded: usize,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Quotation {
    pub file: String,
    pub first_line: u64,
    pub last_line: u64,
    pub heading: String,
    pub text: String,
    pub score: f32,
    pub keywords: f32,
    pub similarity: Option<f32>,
}

impl Quotation {
    pub fn source(&self) -> String {
        match (self.first_line, self.last_line) {
            (first, last) if first == last => format!("{}:{first}", self.file),
            (first, last) => format!("{}:{first}-{last}", self.file),
        }
    }
}

impl Documents {
    /// Does no I/O. The folder `data` is never read.
    pub fn new(
        folders: Vec<Folder>,
        data: PathBuf,
        finder: Finder,
        config: DocumentsConfig,
        secrets: Secrets,
    ) -> Self {
        let (reading, consulted) = Default::default();
        Self { folders, data, finder, config, secrets, reading, consulted }
    }

    /// Brings words and vectors up to date.
    pub async fn index(&self, cx: &CallContext) -> Result<Indexed> {
        let mut indexed = self.follow().await?;
        let sources = self.finder.index.sources().await?;
        let skipped = |(file, known): (&String, &Known)| {
            Some(Skipped { file: file.clone(), reason: known.skipped.clone()? })
        };
        indexed.skipped = sources.iter().filter_map(skipped).collect();
        indexed.skipped.sort_by(|a, b| a.file.cmp(&b.file));
        indexed.files = sources.len() - indexed.skipped.len();
        indexed.passages = self.finder.index.count().await?;
        if indexed.passages > 0 {
            indexed.embedded = self.finder.embed_all(cx).await?;
        }
        Ok(indexed)
    }

    /// The relevant passages or, with `all`, the best whatever their scores. Indexing stops the task's clock.
    pub async fn search(
        &self,
        query: &str,
        limit: Option<usize>,
        all: bool,
        cx: &CallContext,
    ) -> Result<Vec<Quotation>> {
        let limit = limit.unwrap_or(self.config.passages);
        let finding = async {
            warn_of(&self.follow().await?.skipped);
            self.finder
                .find(Wanted { query, scope: Scope::All, limit, all, patience: Duration::MAX }, cx)
                .await
        };
        let mut found = cx.clock.stopped(finding).await?;
        if !all {
            found.truncate(near_the_best(found.iter().map(|found| found.score)));
        }
        let quote = |Found { source, passage, score, keywords, similarity }| Quotation {
            file: source,
            first_line: passage.first,
            last_line: passage.last,
            heading: self.secrets.redact(&passage.topic).into_owned(),
            text: self.secrets.redact(&passage.text).into_owned(),
            score,
            keywords,
            similarity,
        };
        Ok(found.into_iter().map(quote).collect())
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        let (folders, data) = (self.folders.clone(), self.data.clone());
        in_background(move || folder::list(&folders, &data)).await
    }

    /// Reads the files that have changed. It reports only what is newly skipped.
    async fn follow(&self) -> Result<Indexed> {
        let (_alone, index) = (self.reading.lock().await, &self.finder.index);
        let (mut known, mut stale) = (index.sources().await?, Vec::new());
        for entry in self.list().await? {
            let was = known.remove(&entry.name).map(|known| known.stamp);
            if was.as_ref() != Some(&entry.stamp) {
                stale.push((entry, was));
            }
        }
        let mut indexed = Indexed { changed: stale.len(), removed: known.len(), ..Indexed::default() };
        if !stale.is_empty() {
            tracing::info!("indexing documents: {} new or changed", stale.len());
        }
        let mut stale = stale.into_iter().peekable();
        while stale.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(next) = stale.next_if(|_| bytes < BATCH_BYTES) {
                bytes += next.0.bytes + ENTRY_BYTES;
                batch.push(next);
            }
            let changes: Vec<_> = in_background(|| Ok(batch.into_iter().map(change).collect())).await?;
            let skipped = |change: &Change| {
                Some(Skipped { file: change.source.clone(), reason: change.now.skipped.clone()? })
            };
            indexed.skipped.extend(changes.iter().filter_map(skipped));
            index.apply(changes).await?;
        }
        // Last, so that a file that was only renamed keeps its vectors.
        index.remove(known.into_keys().collect()).await?;
        Ok(indexed)
    }
}

fn change((entry, was): (Entry, Option<String>)) -> Change {
    let read = entry.read();
    let now = Known { stamp: entry.stamp, skipped: read.as_ref().err().cloned() };
    Change {
        source: entry.name,
        was,
        now,
        passages: read.unwrap_or_default(),
        extends: false,
        is_titled: true,
    }
}

fn warn_of(skipped: &[Skipped]) {
    for Skipped { file, reason } in skipped.iter().take(SKIPPED_NAMED) {
        tracing::warn!("{file} is skipped: {reason}");
    }
    if skipped.len() > SKIPPED_NAMED {
        let more = skipped.len() - SKIPPED_NAMED;
        tracing::warn!("{more} more files are skipped; `hermes documents index` lists them");
    }
}
