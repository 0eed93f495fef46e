//! Lays one file over another: an environment's over `config.yaml`, an agent's over the main one.

use std::collections::HashMap;

use crate::node::{Kind, Node, fold};

/// The keys of `model` that mean something for a server only, and for a local model only.
const SERVER_KEYS: [&str; 9] = [
    "endpoint",
    "provider",
    "api_key",
    "model_name",
    "headers",
    "extra_body",
    "first_token_timeout",
    "starts_in_reasoning",
    "replay_reasoning",
];
const LOCAL_KEYS: [&str; 3] = ["local", "context_size", "threads"];

pub(crate) fn overlay(mut base: Node, top: Node) -> Node {
    // A block that switches to another kind of thing can't use the old kind's keys.
    let sets = |key| top.field("model").is_some_and(|model| model.value.field(key).is_some());
    if sets("local") {
        forget(&mut base, "model", &SERVER_KEYS);
    } else if sets("endpoint") || sets("provider") {
        forget(&mut base, "model", &LOCAL_KEYS);
    }
    let memory_type = |file: &Node| Some(fold(file.field("memory")?.value.field("type")?.value.text()?));
    if memory_type(&top).is_some_and(|new| Some(new) != memory_type(&base)) {
        forget(&mut base, "memory", &["storage", "ttl", "path"]);
    }
    merge(base, top)
}

pub(crate) fn forget(file: &mut Node, block: &str, keys: &[&str]) {
    if let Kind::Map(fields) = &mut file.kind {
        for field in fields.iter_mut().filter(|field| fold(&field.key) == block) {
            keys.iter().for_each(|key| field.value.remove(key));
        }
    }
}

/// Maps merge key by key. Anything else, a list too, replaces what was there.
fn merge(base: Node, top: Node) -> Node {
    match (base.kind, top.kind) {
        (kind, Kind::Blank) => Node { at: base.at, kind },
        (Kind::Map(mut fields), Kind::Map(added)) => {
            let mut places: HashMap<_, _> = fields.iter().map(|field| fold(&field.key)).zip(0..).collect();
            for mut field in added {
                match places.remove(&fold(&field.key)) {
                    Some(place) => {
                        field.value = merge(fields[place].value.clone(), field.value);
                        fields[place] = field;
                    }
                    None => fields.push(field),
                }
            }
            Node { at: top.at, kind: Kind::Map(fields) }
        }
        (_, kind) => Node { at: top.at, kind },
    }
}
