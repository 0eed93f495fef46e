//! Search without an index: read the newest messages, and rank them as SQLite's `bm25` would.

use std::collections::HashSet;

use hermes_api::{Hit, Message, Result};

use super::{Phrase, Query, tokenise};
use crate::background::in_background;

const MAX_MESSAGES: usize = 20_000;
const MAX_BYTES: usize = 16 << 20;
/// BM25's constants, as FTS5 has them.
const K1: f64 = 1.2;
const B: f64 = 0.75;
const LEAST_RARITY: f64 = 1e-6;

/// The messages to search. Add the newest first: they win ties, and the oldest may not fit.
#[derive(Default)]
pub struct Scan {
    candidates: Vec<Hit>,
    bytes: usize,
}

impl Scan {
    pub fn is_full(&self) -> bool {
        self.candidates.len() >= MAX_MESSAGES || self.bytes >= MAX_BYTES
    }

    pub fn add(&mut self, session: &str, position: u64, message: &Message) {
        self.bytes += session.len() + message.content.len();
        let (session, content) = (session.to_owned(), message.content.clone());
        self.candidates.push(Hit { session, position, role: message.role, content });
    }

    pub async fn rank(self, query: Query, limit: usize) -> Result<Vec<Hit>> {
        in_background(move || {
            // With a space on both sides of every token, a phrase is a plain substring.
            let texts: Vec<_> =
                self.candidates.iter().map(|hit| format!(" {}", tokenise(&hit.content))).collect();
            let mut seen = HashSet::new();
            let best = query.tiers().flat_map(|tier| best_first(&texts, tier));
            best.filter(|index| seen.insert(*index)).take(limit).map(|i| self.candidates[i].clone()).collect()
        })
        .await
    }
}

/// The indexes of the texts that hold any of `phrases`.
fn best_first(texts: &[String], phrases: &[Phrase]) -> Vec<usize> {
    let lengths: Vec<_> =
        texts.iter().map(|text| (text.bytes().filter(|byte| *byte == b' ').count() - 1) as f64).collect();
    let total = lengths.iter().filter(|length| **length > 0.0).count() as f64;
    let mean_length = lengths.iter().sum::<f64>() / total;

    let mut scores = vec![0.0; texts.len()];
    for phrase in phrases {
        let needle = format!(" {} ", phrase.join(" "));
        let counts = texts.iter().map(|text| occurrences(text, &needle) as f64).enumerate();
        let holders: Vec<_> = counts.filter(|(_, count)| *count > 0.0).collect();
        let held = holders.len() as f64;
        let rarity = ((total - held + 0.5) / (held + 0.5)).ln().max(LEAST_RARITY);
        for (index, count) in holders {
            let damping = K1 * (1.0 - B + B * lengths[index] / mean_length);
            scores[index] += rarity * count * (K1 + 1.0) / (count + damping);
        }
    }
    let mut best: Vec<_> = (0..texts.len()).filter(|index| scores[*index] > 0.0).collect();
    best.sort_by(|a, b| f64::total_cmp(&scores[*b], &scores[*a]));
    best
}

/// Counts those that overlap too: neighbours share a space.
fn occurrences(mut text: &str, needle: &str) -> usize {
    let mut count = 0;
    while let Some(start) = text.find(needle) {
        text = &text[start + 1..];
        count += 1;
    }
    count
}
