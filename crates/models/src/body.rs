//! Writes a request's JSON straight from borrowed data, with `extra_body` laid over it.

use hermes_api::Object;
use serde::Serialize;
use serde_json::Result;

pub struct Body<'a> {
    json: Vec<u8>,
    overlay: &'a Object,
}

impl<'a> Body<'a> {
    pub fn new(overlay: &'a Object) -> Self {
        let mut json = Vec::with_capacity(4096);
        json.push(b'{');
        Self { json, overlay }
    }

    /// Adds a key, unless `value` is `None` or the overlay has its own word on it.
    pub fn field(&mut self, key: &str, value: Option<impl Serialize>) -> Result<()> {
        match value {
            Some(value) if !self.overlay.contains_key(key) => self.write(key, value),
            _ => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        for (key, value) in self.overlay.iter().filter(|(_, value)| !value.is_null()) {
            self.write(key, value)?;
        }
        self.json.push(b'}');
        Ok(self.json)
    }

    fn write(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        if self.json.len() > 1 {
            self.json.push(b',');
        }
        serde_json::to_writer(&mut self.json, key)?;
        self.json.push(b':');
        serde_json::to_writer(&mut self.json, &value)
    }
}
