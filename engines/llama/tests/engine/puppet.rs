//! A real, tiny Llama whose weights make it recite a script, for replies that no trained model can be
//! relied on to give. Each token alone decides the next, so no token may occur in a script twice.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, json};

use crate::harness::Home;

/// They come first, so a puppet with no better idea ends its turn. One token for each byte follows.
const ADDED: [&str; 6] = ["<|im_end|>", "<|im_start|>", "<tool_call>", "<think>", "</think>", "ab"];
const VOCABULARY: usize = ADDED.len() + 256;
const WIDTH: usize = VOCABULARY.next_multiple_of(64);

/// Writes the safetensors folder of a model that follows the first token of each pair with the second.
pub fn write_folder(folder: &Path, pairs: &[(usize, usize)]) {
    let config = json!({
        "model_type": "llama", "hidden_size": WIDTH, "intermediate_size": 32, "num_hidden_layers": 1,
        "num_attention_heads": WIDTH / 64, "num_key_value_heads": 1, "max_position_embeddings": 4096,
        "rope_theta": 10000, "rms_norm_eps": 1e-5, "bos_token_id": 1, "eos_token_id": 0,
    });
    let added =
        ADDED.iter().enumerate().map(|(id, text)| json!({"id": id, "content": text, "special": id < 2}));
    let vocab: Map<_, _> =
        (0..=255).map(|byte| (spelling(byte), json!(ADDED.len() + usize::from(byte)))).collect();
    let tokenizer = json!({
        "added_tokens": added.collect::<Vec<_>>(),
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": vocab, "merges": [["a", "b"]]},
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    fs::write(folder.join("model.safetensors"), weights(pairs)).unwrap();
}

/// Says `text` after the line break that opens its turn.
pub fn script(text: &str) -> Vec<(usize, usize)> {
    let (mut rest, mut tokens) = (text.as_bytes(), vec![ADDED.len() + usize::from(b'\n')]);
    while let Some(&byte) = rest.first() {
        let added = ADDED.iter().position(|text| rest.starts_with(text.as_bytes()));
        tokens.push(added.unwrap_or(ADDED.len() + usize::from(byte)));
        rest = &rest[added.map_or(1, |id| ADDED[id].len())..];
    }
    tokens.windows(2).map(|pair| (pair[0], pair[1])).collect()
}

/// The GGUF file of a puppet that the engine takes for SmolLM.
pub async fn gguf(pairs: &[(usize, usize)]) -> Vec<u8> {
    let home = Home::new();
    write_folder(&home.path("puppet"), pairs);
    home.engine(&home.path("puppet")).await.load().await.unwrap();
    let converted = home.path("hermes/@converted").read_dir().unwrap().map(|entry| entry.unwrap().path());
    fs::read(converted.into_iter().find(|path| path.extension().unwrap() == "gguf").unwrap()).unwrap()
}

/// The file of a puppet that is of no family the engine knows, and so is prompted as Qwen is.
pub async fn stranger(home: &Home, text: &str) -> PathBuf {
    let path = home.path("stranger.gguf");
    fs::write(&path, patched(gguf(&script(text)).await, "smollm", "falcon")).unwrap();
    path
}

pub fn patched(mut file: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let start = file.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    file[start..start + old.len()].copy_from_slice(new.as_bytes());
    file
}

/// The layer is all zeros, so the output matrix sees the last token's one-hot embedding.
fn weights(pairs: &[(usize, usize)]) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::new());
    let mut add = |name: &str, shape: &[usize], ones: Vec<usize>| {
        let mut numbers = vec![0f32; shape.iter().product()];
        ones.into_iter().for_each(|index| numbers[index] = 1.0);
        let offsets = [data.len(), data.len() + 4 * numbers.len()];
        header.insert(
            format!("{name}.weight"),
            json!({"dtype": "F32", "shape": shape, "data_offsets": offsets}),
        );
        data.extend(numbers.into_iter().flat_map(f32::to_le_bytes));
    };
    add("model.embed_tokens", &[VOCABULARY, WIDTH], (0..VOCABULARY).map(|id| id * WIDTH + id).collect());
    add("lm_head", &[VOCABULARY, WIDTH], pairs.iter().map(|(last, next)| next * WIDTH + last).collect());
    add("model.norm", &[WIDTH], (0..WIDTH).collect());
    for (name, shape) in [
        ("input_layernorm", &[WIDTH][..]),
        ("post_attention_layernorm", &[WIDTH]),
        ("self_attn.q_proj", &[WIDTH, WIDTH]),
        ("self_attn.k_proj", &[64, WIDTH]),
        ("self_attn.v_proj", &[64, WIDTH]),
        ("self_attn.o_proj", &[WIDTH, WIDTH]),
        ("mlp.gate_proj", &[32, WIDTH]),
        ("mlp.up_proj", &[32, WIDTH]),
        ("mlp.down_proj", &[WIDTH, 32]),
    ] {
        add(&format!("model.layers.0.{name}"), shape, Vec::new());
    }
    let header = json!(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

/// GPT-2's printable stand-in for a byte.
fn spelling(byte: u8) -> String {
    let printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let stand_in = 256 + (0..byte).filter(|byte| !printable(byte)).count() as u32;
    char::from_u32(if printable(&byte) { byte.into() } else { stand_in }).unwrap().into()
}
