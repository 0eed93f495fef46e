//! Ranks an index's passages by their words and their meaning, and has them embedded for that.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use hermes_api::{CallContext, Embedder, Error, ErrorKind, Result, TextRole};
use hermes_config::SearchMode;
use hermes_stores::{Phrase, Query, tokenise};
use parking_lot::Mutex;

use crate::{
    index::{Index, Scope, Scores},
    passages::{Passage, pieces},
};

/// What the keywords' score counts for beside the cosine. It does best on the half of XQuAD that the benchmark omits.
const KEYWORD_WEIGHT: f32 = 0.7;
/// A passage is relevant if it reaches either of these, and this share of the best passage's score.
const MIN_SIMILARITY: f32 = 0.4;
const MIN_KEYWORDS: f32 = 0.25;
const MIN_SHARE: f32 = 0.7;

const MAX_QUERY_BYTES: usize = 4096;
const BATCH_PASSAGES: usize = 16;
/// Fetching a model doesn't count towards these.
const QUERY_TIME: Duration = Duration::from_secs(15);
const BATCH_TIME: Duration = Duration::from_secs(120);
/// How long an embedder that timed out is left alone, so that not every task waits for it.
const REST: Duration = Duration::from_secs(60);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Greetings, and the words around a request. They say nothing of what is looked for.
static CHATTER: LazyLock<String> = LazyLock::new(|| {
    let english = "hello hi hey thanks thank please ok okay yes no bye goodbye good morning afternoon evening \
        night great nice cool sure there can could would will should tell about this that these we our us they \
        have has had am m t re ll with from by as if so very much many any some get know doing";
    format!(
        " {}",
        tokenise(&format!("{english} 你 您 好 谢 请 问 再 见 嗨 早 上 晚 安 啊 呀 吧 的 吗 嗯 们"))
    )
});

pub struct Finder {
    pub(crate) index: Index,
    /// None if only keywords count.
    embedder: Option<Arc<dyn Embedder>>,
    mode: SearchMode,
    min_similarity: f32,
    embedding: tokio::sync::Mutex<()>,
    resting: Mutex<Option<(Instant, Error)>>,
}

pub(crate) struct Wanted<'a> {
    pub query: &'a str,
    pub scope: Scope,
    pub limit: usize,
    /// Whether the best passages are given even if none is relevant.
    pub all: bool,
    /// How long it may spend on embedding passages first. The rest is found by keywords for now.
    pub patience: Duration,
}

pub(crate) struct Found {
    pub source: String,
    pub passage: Passage,
    pub score: f32,
    pub keywords: f32,
    pub similarity: Option<f32>,
}

impl Finder {
    pub fn new(
        index: Index,
        embedder: Option<Arc<dyn Embedder>>,
        mode: SearchMode,
        min_similarity: Option<f32>,
    ) -> Self {
        let (embedding, resting) = Default::default();
        let min_similarity = min_similarity.unwrap_or(MIN_SIMILARITY);
        Self { index, embedder, mode, min_similarity, embedding, resting }
    }

    /// The best first. If the embedder fails, keywords answer alone.
    pub(crate) async fn find(&self, wanted: Wanted<'_>, cx: &CallContext) -> Result<Vec<Found>> {
        let query = &wanted.query[..wanted.query.floor_char_boundary(MAX_QUERY_BYTES)];
        let phrases = phrases(query);
        if phrases.is_empty() && !wanted.all {
            return Ok(Vec::new());
        }
        let meanings = self.match_meaning(query, &wanted, cx).await.unwrap_or_else(|error| {
            tracing::warn!("searching by keywords alone, since embedding failed: {error}");
            Scores::new()
        });
        let words = match self.mode {
            SearchMode::Vectors if !meanings.is_empty() => Scores::new(),
            _ => self.index.match_words(phrases, wanted.scope).await?,
        };
        let of = |scores: &Scores, id| scores.get(&id).copied().unwrap_or_default();
        let is_relevant =
            |id| of(&words, id) >= MIN_KEYWORDS || meanings.get(&id) >= Some(&self.min_similarity);
        let ids: HashSet<_> = words.keys().chain(meanings.keys()).copied().collect();
        let mut ranked: Vec<_> = (ids.into_iter().filter(|&id| wanted.all || is_relevant(id)))
            .map(|id| (id, of(&meanings, id) + KEYWORD_WEIGHT * of(&words, id)))
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        ranked.truncate(wanted.limit);
        let passages = self.index.passages(ranked.iter().map(|(id, _)| *id).collect()).await?;
        let found = ranked.into_iter().zip(passages).filter_map(|((id, score), passage)| {
            let ((source, passage), similarity) = (passage?, meanings.get(&id).copied());
            Some(Found { source, passage, score, keywords: of(&words, id), similarity })
        });
        Ok(found.collect())
    }

    /// Embeds every passage that needs it, and gives their number.
    pub(crate) async fn embed_all(&self, cx: &CallContext) -> Result<usize> {
        let Some(embedder) = &self.embedder else { return Ok(0) };
        let (model, _) = self.embed_query(&**embedder, "Which model is this?", cx).await?;
        self.catch_up(&**embedder, &model, Duration::MAX, cx).await
    }

    async fn match_meaning(&self, query: &str, wanted: &Wanted<'_>, cx: &CallContext) -> Result<Scores> {
        let Some(embedder) = &self.embedder else { return Ok(Scores::new()) };
        let (model, vector) = self.embed_query(&**embedder, query, cx).await?;
        if let Err(error) = self.catch_up(&**embedder, &model, wanted.patience, cx).await {
            tracing::warn!("some passages are found by keywords alone, since embedding failed: {error}");
        }
        self.index.match_vector(&model, &vector, wanted.scope.clone()).await
    }

    /// Gives the model's name too, with its width, since a server may swap the model behind a name.
    async fn embed_query(
        &self,
        embedder: &dyn Embedder,
        query: &str,
        cx: &CallContext,
    ) -> Result<(String, Vec<f32>)> {
        let vector = self.embed(embedder, &[query.to_owned()], TextRole::Query, cx).await?.concat();
        Ok((format!("{} ({})", embedder.name(), vector.len()), vector))
    }

    async fn catch_up(
        &self,
        embedder: &dyn Embedder,
        model: &str,
        patience: Duration,
        cx: &CallContext,
    ) -> Result<usize> {
        let began = Instant::now();
        let Ok(_alone) = tokio::time::timeout(patience, self.embedding.lock()).await else { return Ok(0) };
        let (ids, mut done, mut reported) = (self.index.unembedded(model).await?, 0, Instant::now());
        if ids.len() > BATCH_PASSAGES {
            tracing::info!("embedding {} passages with {}", ids.len(), embedder.name());
        }
        for batch in ids.chunks(BATCH_PASSAGES) {
            let passages = self.index.still_unembedded(model, batch).await?;
            let texts: Vec<_> = passages.iter().map(|(_, topic, text)| pieces(topic, text)).collect();
            if !texts.is_empty() {
                let mut vectors =
                    self.embed(embedder, &texts.concat(), TextRole::Passage, cx).await?.into_iter();
                let own = texts.iter().map(|pieces| vectors.by_ref().take(pieces.len()).flatten().collect());
                let embedded = passages.iter().map(|(id, ..)| *id).zip(own).collect();
                self.index.add_vectors(model, embedded).await?;
            }
            done += batch.len();
            if began.elapsed() > patience && done < ids.len() {
                tracing::info!("{} passages are left to embed later", ids.len() - done);
                break;
            }
            if reported.elapsed() > PROGRESS_EVERY {
                tracing::info!("embedded {done} of {} passages", ids.len());
                reported = Instant::now();
            }
        }
        Ok(done)
    }

    async fn embed(
        &self,
        embedder: &dyn Embedder,
        texts: &[String],
        role: TextRole,
        cx: &CallContext,
    ) -> Result<Vec<Vec<f32>>> {
        let resting = || self.resting.lock();
        if let Some((_, error)) = resting().as_ref().filter(|(since, _)| since.elapsed() < REST) {
            return Err(error.clone());
        }
        let limit = if role == TextRole::Query { QUERY_TIME } else { BATCH_TIME };
        let cx = cx.afresh(limit);
        cx.bound(embedder.embed(texts, role, &cx)).await.map_err(|error| match error.kind {
            ErrorKind::Timeout => {
                let error = Error::new(error.kind, format!("{} gave no answer in time", embedder.name()))
                    .remedy("check the server that `embeddings` names");
                resting().insert((Instant::now(), error)).1.clone()
            }
            _ => error,
        })
    }
}

/// How many of `scores`, which fall, are near enough to the first to be worth a place in a prompt.
pub(crate) fn near_the_best(scores: impl IntoIterator<Item = f32>) -> usize {
    let mut best = None;
    scores.into_iter().take_while(|&score| score >= MIN_SHARE * *best.get_or_insert(score)).count()
}

fn phrases(query: &str) -> Vec<Phrase> {
    let is_chatter = |phrase: &Phrase| phrase.iter().all(|token| CHATTER.contains(&format!(" {token} ")));
    let parts = Query::parse(query).map(|query| query.parts().to_vec()).unwrap_or_default();
    parts.into_iter().filter(|phrase| !is_chatter(phrase)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_talk_looks_for_nothing() {
        for text in [
            "Hello there!",
            "Good morning, how are you?",
            "Thanks very much",
            "你好",
            "谢谢你！",
            "早上好",
            "?",
        ] {
            assert_eq!(phrases(text), Vec::<Phrase>::new(), "{text}");
        }
        assert_eq!(phrases("Hi, can you tell me about trains?"), [["train"]]);
    }
}
