//! What a device says that it can do.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use hermes_api::{Error, ErrorKind, Object, Result, text::excerpt};
use hermes_config::is_device_name;
use jsonschema::Validator;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{MAX_JSON_BYTES, check_size};

const MAX_CAPABILITIES: usize = 128;
/// One capability goes into a prompt whole.
const MAX_CAPABILITY_BYTES: usize = 4 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declaration {
    pub firmware: String,
    pub description: String,
    pub capabilities: Vec<Capability>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capability {
    pub name: String,
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
    /// A JSON Schema for each key of the state that is given back after a reboot.
    pub state: Object,
    pub available: bool,
    /// Whether the agent goes on as soon as the device has accepted the command.
    pub long: bool,
    /// How long a command may go without a result or progress. The default is 30 s, and if it is long, an hour.
    pub timeout_ms: Option<u64>,
}

/// A capability that has been checked. Devices of one make share theirs.
pub(crate) struct Skill {
    pub declared: Capability,
    validator: Validator,
}

#[derive(Default)]
pub(crate) struct Skills(Mutex<HashMap<String, Weak<Skill>>>);

impl Default for Capability {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: String::new(),
            parameters: json!({"type": "object", "properties": {}}),
            state: Object::new(),
            available: true,
            long: false,
            timeout_ms: None,
        }
    }
}

impl Skills {
    /// Fails with the field that is wrong.
    pub fn learn(&self, capabilities: Vec<Capability>) -> Result<Vec<Arc<Skill>>> {
        check_size("`capabilities`", &capabilities, MAX_JSON_BYTES)?;
        if capabilities.len() > MAX_CAPABILITIES {
            return Err(wrong("capabilities", "has more than 128 entries", "declare fewer"));
        }
        let mut names = HashSet::new();
        let learn = |(index, declared): (usize, Capability)| {
            let field = format!("capabilities[{index}]");
            if !names.insert(declared.name.clone()) {
                return Err(wrong(&format!("{field}.name"), "is an earlier capability's too", "rename one"));
            }
            let text = json!(declared).to_string();
            if let Some(known) = self.0.lock().get(&text).and_then(Weak::upgrade) {
                return Ok(known);
            }
            let (skill, mut known) = (Arc::new(Skill::new(declared, &field)?), self.0.lock());
            if known.len() == known.capacity() {
                known.retain(|_, skill| skill.strong_count() > 0);
            }
            known.insert(text, Arc::downgrade(&skill));
            Ok(skill)
        };
        capabilities.into_iter().enumerate().map(learn).collect()
    }
}

impl Skill {
    fn new(declared: Capability, field: &str) -> Result<Self> {
        check_size(&format!("`{field}`"), &declared, MAX_CAPABILITY_BYTES)?;
        if !is_device_name(&declared.name) {
            let remedy = "use up to 64 letters, digits, -, _ and dots, with a letter or digit first";
            return Err(wrong(&format!("{field}.name"), "is no name", remedy));
        }
        if declared.timeout_ms.is_some_and(|limit| !(1..=86_400_000).contains(&limit)) {
            return Err(wrong(
                &format!("{field}.timeout_ms"),
                "is not from 1 to 86400000",
                "mend it, or leave it out",
            ));
        }
        let parameters = format!("{field}.parameters");
        if declared.parameters["type"] != "object" {
            return Err(wrong(
                &parameters,
                "is not of the type `object`",
                "write {\"type\": \"object\", \"properties\": …}",
            ));
        }
        for (key, schema) in &declared.state {
            compile(schema, &format!("{field}.state.{}", excerpt(key, 64)))?;
        }
        Ok(Self { validator: compile(&declared.parameters, &parameters)?, declared })
    }

    /// An argument that the schema doesn't name is refused, unless the schema says what to do with such.
    pub fn check(&self, arguments: &Object) -> Result<()> {
        let Capability { name, parameters, .. } = &self.declared;
        let is_closed =
            parameters["additionalProperties"].is_null() && parameters["patternProperties"].is_null();
        let known = parameters["properties"].as_object().filter(|_| is_closed);
        let stray = arguments.keys().find(|key| known.is_some_and(|known| !known.contains_key(*key)));
        let cause = match (stray, self.validator.validate(&json!(arguments))) {
            (Some(stray), _) => format!("it has no argument `{stray}`"),
            (None, Err(error)) => match error.instance_path().to_string().strip_prefix('/') {
                Some(argument) => format!("`{argument}`: {error}"),
                None => error.to_string(),
            },
            (None, Ok(())) => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::Input,
            format!("the arguments of {name} are wrong: {}", excerpt(&cause, 300)),
        )
        .remedy(format!("it takes {parameters}")))
    }

    pub fn keeps(&self, key: &str, value: &Value) -> bool {
        self.declared.state.get(key).is_some_and(|schema| jsonschema::is_valid(schema, value))
    }
}

fn compile(schema: &Value, field: &str) -> Result<Validator> {
    // A few references that fan out would take for ever to check.
    if ["\"$ref\":", "\"$dynamicRef\":", "\"$recursiveRef\":"]
        .iter()
        .any(|key| schema.to_string().contains(key))
    {
        return Err(wrong(field, "has a `$ref`", "write the schema out in its place"));
    }
    jsonschema::validator_for(schema).map_err(|error| {
        let cause = format!("is no JSON Schema at `{}`: {error}", error.instance_path());
        wrong(field, &excerpt(&cause, 300), "mend it")
    })
}

fn wrong(field: &str, cause: &str, remedy: &str) -> Error {
    Error::new(ErrorKind::Input, format!("`{field}` {cause}")).remedy(remedy)
}
