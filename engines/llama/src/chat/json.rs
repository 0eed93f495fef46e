//! JSON spaced as Python writes it, which is how models saw it in training.

use serde_json::Value;

pub fn spaced(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", list(items.iter().map(spaced).collect())),
        Value::Object(members) => {
            let member =
                |(key, value): (&String, _)| format!("{}: {}", Value::from(key.as_str()), spaced(value));
            format!("{{{}}}", list(members.iter().map(member).collect()))
        }
        scalar => scalar.to_string(),
    }
}
