//! Models named by their path.

use std::fs;

use hermes_api::ErrorKind;

use crate::{
    harness::{Home, ask},
    puppet,
};

#[tokio::test]
async fn a_folder_is_converted_once_and_again_when_it_changes() {
    let home = Home::new();
    let folder = home.path("model");
    for text in ["one", "two"] {
        puppet::write_folder(&folder, &puppet::script(text));
        let engine = home.engine(&folder).await;
        assert!(engine.check().await.unwrap().contains("will be converted"));
        assert!(engine.load().await.unwrap().1[0].message.starts_with("Converting model"));
        assert_eq!(engine.complete(&ask("Hi")).await.unwrap().message.content, text);
        assert_eq!(home.engine(&folder).await.load().await.unwrap(), ("model".into(), vec![]));
    }
}

#[tokio::test]
async fn a_file_that_is_no_usable_model_gets_a_cause_and_a_remedy() {
    let home = Home::new();
    let good = puppet::gguf(&[]).await;
    let path = home.path("model.gguf");
    let engine = home.engine(&path).await;
    assert!(engine.check().await.unwrap_err().message.contains("can't read"));
    for (content, cause) in [
        (b"<html>".to_vec(), "not a GGUF file"),
        (good[..good.len() / 2].to_vec(), "corrupted or incomplete"),
        (puppet::patched(good.clone(), "llama", "camel"), "unknown model architecture: 'camel'"),
    ] {
        fs::write(&path, content).unwrap();
        let error = engine.load().await.unwrap_err();
        assert!(error.message.contains(cause) && error.remedy.is_some(), "{error}");
    }
    fs::write(&path, good).unwrap();
    assert_eq!(engine.load().await.unwrap().0, "model.gguf");
}

#[tokio::test]
async fn a_folder_that_cannot_be_converted_says_why() {
    let home = Home::new();
    let folder = home.path("model");
    for (file, old, new, cause) in [
        ("config.json", "llama", "mamba", "its architecture is \"mamba\""),
        ("tokenizer.json", "Digits", "Spaces", "its tokenizer"),
        ("model.safetensors", "F32", "I32", "stored as I32"),
        ("model.safetensors", "lm_head", "lm_tail", "lm_tail"),
        ("model.safetensors", "{", "[", "not a whole safetensors file"),
    ] {
        puppet::write_folder(&folder, &[]);
        let path = folder.join(file);
        fs::write(&path, puppet::patched(fs::read(&path).unwrap(), old, new)).unwrap();
        let error = home.engine(&folder).await.load().await.unwrap_err();
        assert!(error.kind == ErrorKind::Config && error.message.contains(cause), "{error}");
    }
}
