mod layers;
mod mistakes;
mod plugins;
mod values;

use std::fs;

use hermes_config::{Config, Lookup, Project};
use tempfile::TempDir;

/// A current folder, with a home folder inside it.
struct Folder {
    _scratch: TempDir,
    lookup: Lookup,
}

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = TempDir::new().expect("a scratch folder");
        let (current_folder, home) = (scratch.path().to_owned(), Some(scratch.path().join("home")));
        let folder = Self { _scratch: scratch, lookup: Lookup { current_folder, home, ..Lookup::default() } };
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn with(config: &str) -> Self {
        Self::new(&[("config.yaml", config)])
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.lookup.current_folder.join(name);
        fs::create_dir_all(path.parent().expect("a parent"))
            .and_then(|()| fs::write(path, content))
            .expect("a write");
    }

    fn set(mut self, name: &str, value: &str) -> Self {
        self.lookup.variables.insert(name.into(), value.into());
        self
    }

    fn project(&self) -> Project {
        Project::load(&self.lookup).unwrap_or_else(|error| panic!("{error}"))
    }

    fn config(&self) -> Config {
        self.project().agents.remove(0).config
    }

    /// With paths as they are from the current folder.
    fn error(&self) -> String {
        let error = Project::load(&self.lookup).err().expect("a config that is refused");
        error.to_string().replace(&format!("{}/", self.lookup.current_folder.display()), "")
    }
}

#[test]
fn the_checked_in_schema_is_current() {
    let checked_in: serde_json::Value =
        serde_json::from_str(include_str!("../../../../docs/config.schema.json")).unwrap();
    assert!(checked_in == hermes_config::schema(), "run: hermes config schema > docs/config.schema.json");
}

#[test]
fn every_key_is_documented() {
    fn keys(schema: &serde_json::Value, found: &mut Vec<String>) {
        found.extend(schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()));
        let children = schema.as_object().into_iter().flat_map(|object| object.values());
        children.chain(schema.as_array().into_iter().flatten()).for_each(|child| keys(child, found));
    }
    let (manual, mut missing) = (include_str!("../../../../docs/configuration.md"), Vec::new());
    keys(&hermes_config::schema(), &mut missing);
    assert!(missing.len() > 50);
    missing
        .retain(|key| !["`{}`", ".{}`", "`{}."].iter().any(|form| manual.contains(&form.replace("{}", key))));
    assert_eq!(missing, [""; 0]);
}
