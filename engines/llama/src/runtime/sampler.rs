//! Chooses the next token.

use std::hash::{BuildHasher, RandomState};

use hermes_api::{Error, ErrorKind, Result};
use llama_cpp_2::{
    model::LlamaModel,
    sampling::LlamaSampler,
    token::{LlamaToken, data::LlamaTokenData, data_array::LlamaTokenDataArray},
};

use crate::native;

/// How many tokens may repeat earlier ones in a row before that is discouraged, and how far back to look.
const FREE_REPEAT: i32 = 12;
const REPEAT_WINDOW: i32 = 512;

pub struct Sampler {
    chain: LlamaSampler,
    has_grammar: bool,
}

impl Sampler {
    pub fn for_text(model: &LlamaModel, temperature: f32) -> Self {
        // Small models fall into loops. This penalises only long repeats, so numbers and names are safe.
        let mut steps = vec![LlamaSampler::dry(model, 0.8, 1.75, FREE_REPEAT, REPEAT_WINDOW, [""; 0])];
        if temperature > 0.0 {
            let seed = RandomState::new().hash_one(()) as u32;
            steps.extend([
                LlamaSampler::top_k(40),
                LlamaSampler::temp(temperature),
                LlamaSampler::dist(seed),
            ]);
        } else {
            steps.push(LlamaSampler::greedy());
        }
        Self { chain: LlamaSampler::chain_simple(steps), has_grammar: false }
    }

    /// Always takes the likeliest token that the GBNF `grammar` admits.
    pub fn for_grammar(model: &LlamaModel, grammar: &str) -> Result<Self> {
        let grammar = LlamaSampler::grammar(model, grammar, "root").map_err(|_| {
            Error::new(
                ErrorKind::Input,
                format!("the tools' schemas make no grammar: {}", native::take_error()),
            )
            .remedy("look for a `$ref` that leads straight back to itself")
        })?;
        Ok(Self { chain: LlamaSampler::chain_simple([grammar, LlamaSampler::greedy()]), has_grammar: true })
    }

    /// With none, the grammar admits no token at all.
    pub fn next(&mut self, logits: &[f32]) -> Option<LlamaToken> {
        let all = (0..).zip(logits).map(|(id, &logit)| LlamaTokenData::new(LlamaToken(id), logit, 0.0));
        // Holding a whole vocabulary against a grammar is slow, and the likeliest token usually passes.
        let likeliest = self.has_grammar.then(|| all.clone().max_by(|a, b| a.logit().total_cmp(&b.logit())));
        let token = likeliest.flatten().and_then(|one| self.choose([one])).or_else(|| self.choose(all))?;
        self.chain.accept(token);
        Some(token)
    }

    fn choose(&mut self, candidates: impl IntoIterator<Item = LlamaTokenData>) -> Option<LlamaToken> {
        let mut candidates = LlamaTokenDataArray::from_iter(candidates, false);
        self.chain.apply(&mut candidates);
        let chosen = candidates.data.get(candidates.selected?)?;
        chosen.logit().is_finite().then(|| chosen.id())
    }
}
