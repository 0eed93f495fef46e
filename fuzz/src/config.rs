//! The files that people type: configs, `.env`, manifests and skills.

use std::{collections::HashMap, fs};

use hermes_api::{Error, ErrorKind, Result};
use hermes_config::{Lookup, Manifest, Project, SkillFile};
use tempfile::TempDir;

use crate::input::parts;

const KEY: &str = "sk-secret";

/// The input is `config.yaml`, `.env`, an overlay and a further agent.
pub fn project(input: &[u8]) -> bool {
    let names = ["config.yaml", ".env", "config.prod.yaml", "agents/helper.yaml"];
    let files: Vec<_> = names.into_iter().zip(parts::<4>(input)).collect();
    let variables = [("HERMES_ENV", "prod"), ("PORT", "8080"), ("EMPTY", ""), ("API_KEY", KEY)];
    let Ok(project) = load(&files, &variables) else { return false };
    for agent in &project.agents {
        assert!(
            project.agent(Some(&agent.name)).is_ok() && project.team(agent).len() <= project.agents.len()
        );
        for key in agent.config.model.chain().iter().filter_map(|model| model.api_key.as_deref()) {
            assert!(!key.contains(KEY) || !project.secrets.redact(key).contains(KEY), "a key is not hidden");
        }
    }
    true
}

/// The input is a value, and lines for `.env`. However the value is handed over, it arrives unchanged.
pub fn variables(input: &[u8]) -> bool {
    let [text, lines] = parts(input).map(String::from_utf8_lossy);
    // Its ends keep it from being blank. A file's carriage returns become line feeds.
    let text = format!("<{}>", text.replace('\r', ""));
    let literal = text.replace("${", "$${");
    let escaped = literal.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let in_yaml = |c: char| match c.is_control() || c >= '\u{feff}' {
        true => format!("\\U{:08x}", u32::from(c)),
        false => c.into(),
    };
    let config = format!(
        "model:\n  endpoint: http://localhost\n  extra_body:\n    exported: ${{EXPORTED}}\n    \
         in_env: ${{NOTHING:-${{IN_ENV}}}}\n    typed: \"{}\"\n",
        escaped.chars().map(in_yaml).collect::<String>()
    );
    let dotenv = format!("IN_ENV=\"{escaped}\"");
    let files = [("config.yaml", config.as_bytes()), (".env", dotenv.as_bytes())];
    let project = load(&files, &[("EXPORTED", &text)]).unwrap();
    for key in ["exported", "in_env", "typed"] {
        assert_eq!(project.main().config.model.chain()[0].extra_body[key], *text, "{key}");
    }

    let files = [("config.yaml", &b"#"[..]), (".env", lines.as_bytes())];
    let Ok(project) = load(&files, &[("A", "exported")]) else { return false };
    assert_eq!(project.variable("A"), Some("exported"));
    let last: HashMap<_, _> = project.dotenv.iter().cloned().collect();
    assert!(last.iter().all(|(name, value)| project.variable(name) == Some(value)));
    true
}

/// The input is a manifest or a `SKILL.md`, and a config with settings for the plugin `it`.
pub fn manifest(input: &[u8]) -> bool {
    let [file, config] = parts(input);
    let folder = write(&[("plugin.yaml", file), ("SKILL.md", file)]);
    let skill = SkillFile::read(&folder.path().join("SKILL.md")).map_err(Error::from);
    if let Ok(skill) = explained(skill, &folder) {
        assert!(!skill.description.is_empty());
        return true;
    }
    let Ok(Some(manifest)) = explained(Manifest::find(folder.path()), &folder) else { return false };
    assert!(!manifest.name.is_empty() && !manifest.name.contains('/'));
    let project = load(&[("config.yaml", config)], &[("PORT", "8080")]);
    project.and_then(|project| project.plugin_config("it", Some(&manifest))).is_ok()
}

fn write(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files.iter().filter(|(_, content)| !content.is_empty()) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
    }
    folder
}

fn load(files: &[(&str, &[u8])], variables: &[(&str, &str)]) -> Result<Project> {
    let folder = write(files);
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let lookup = Lookup { current_folder: folder.path().into(), variables, ..Lookup::default() };
    explained(Project::load(&lookup), &folder)
}

/// A mistake names its file and a remedy.
fn explained<T>(outcome: Result<T>, folder: &TempDir) -> Result<T> {
    outcome.inspect_err(|error| {
        let names_file = error.message.starts_with(&*folder.path().to_string_lossy());
        assert!(error.kind == ErrorKind::Config && names_file && error.message.contains("help: "), "{error}");
    })
}
