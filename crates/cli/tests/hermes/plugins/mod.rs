//! Plugins, through the real executable.

mod callbacks;
mod commands;
mod discovery;
mod examples;
mod hooks;
mod limits;
mod misbehaviour;
mod providers;
mod reload;
mod services;
mod settings;

use std::{fs, path::Path};

use serde_json::Value;

use crate::project::Project;

const PRELUDE: &str = "import json, os, subprocess, sys, time
from hermes import *


def note(*words):
    with open('notes', 'a') as file:
        print(*words, file=file)


class Main(Plugin):
";

impl Project {
    /// `body` is that of the plugin's class, and `keys` go in its manifest.
    fn plugin(&self, name: &str, keys: &str, body: &str) {
        let body: String = body.lines().map(|line| format!("    {line}\n")).collect();
        self.write(&format!("plugins/{name}/plugin.py"), &(PRELUDE.to_owned() + &body));
        let manifest = format!("name: {name}\nversion: 1.0.0\nentry_point: plugin:Main\n{keys}\n");
        if self.read(&format!("plugins/{name}/plugin.yaml")) != manifest {
            self.write(&format!("plugins/{name}/plugin.yaml"), &manifest);
        }
    }

    /// A plugin whose one tool has the plugin's name, and returns a Python expression.
    fn returning(&self, name: &str, keys: &str, expression: &str) {
        self.plugin(name, keys, &format!("@tool\ndef {name}(self):\n    return {expression}"));
    }

    fn example(&self, name: &str) {
        copy(&Path::new("../../examples/plugins").join(name), &self.path("plugins").join(name));
    }

    /// What plugins have passed to `note`.
    fn notes(&self) -> Vec<String> {
        self.read("notes").lines().map(str::to_owned).collect()
    }

    fn listed(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["plugins", "list"])).expect("an array")
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("a folder");
    for entry in from.read_dir().expect("an example").flatten() {
        match entry.path() {
            folder if folder.is_dir() => copy(&folder, &to.join(entry.file_name())),
            file => drop(fs::copy(file, to.join(entry.file_name())).expect("a copy")),
        }
    }
}

#[track_caller]
fn says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

#[track_caller]
fn is_inactive(plugins: &[Value], name: &str, words: &[&str]) {
    let plugin =
        plugins.iter().rfind(|plugin| plugin["name"] == name).unwrap_or_else(|| panic!("{plugins:#?}"));
    assert_eq!(plugin["status"], "INACTIVE", "{plugin:#}");
    says(plugin["error"].as_str().unwrap_or_default(), words);
}

fn active(plugins: &[Value]) -> Vec<&str> {
    plugins
        .iter()
        .filter(|plugin| plugin["status"] == "ACTIVE")
        .filter_map(|plugin| plugin["name"].as_str())
        .collect()
}
