//! A config's folder: the main agent, the further ones in `agents/`, and `.env`.

use std::path::{Path, PathBuf};

use hermes_api::{Error, ErrorKind, Result, Secrets, text::excerpt};
use serde_json::Value;

use crate::{
    Config, Lookup, Problem, Problems, device_rules, dotenv,
    lookup::Found,
    node::{Field, Kind, Node, same_name},
    overlay::{forget, overlay},
    problem::Location,
    rules, schema,
    secrets::Hidden,
    suggest,
    typing::Typing,
    variables::Variables,
    yaml,
};

const MAX_AGENTS: usize = 256;

#[derive(Clone)]
pub struct Project {
    /// Where relative paths start.
    pub folder: PathBuf,
    /// The main agent first.
    pub agents: Vec<Definition>,
    /// What `.env` adds to the environment.
    pub dotenv: Vec<(String, String)>,
    pub secrets: Secrets,
    /// The variables that gave the agent its own secrets.
    pub secret_variables: Vec<String>,
    /// What the user should hear of, though nothing is wrong.
    pub notices: Vec<String>,
    /// Where plugins are looked for. New ones go in the first.
    pub plugin_folders: Vec<PathBuf>,
    /// What it was loaded with, and can be loaded again with.
    pub lookup: Lookup,
    pub(crate) variables: Variables,
}

/// One agent's settings, and where they were written.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub config: Config,
    /// Its own files, leaving out those that it inherits from. Empty if all is default.
    pub files: Vec<PathBuf>,
    is_main: bool,
    pub(crate) source: Node,
}

impl Definition {
    /// A mistake at a JSON pointer into the config, such as `/tools/0/module`.
    pub fn problem(&self, pointer: &str, message: impl Into<String>, remedy: impl Into<String>) -> Problem {
        self.source.locate(pointer).problem(message, remedy)
    }

    /// An error that the setting at `pointer` led to.
    pub fn blame(&self, pointer: &str, error: Error) -> Problem {
        self.problem(pointer, error.message, error.remedy.unwrap_or_else(|| "see `hermes doctor`".into()))
    }

    /// Whether what is at `pointer` comes from the main agent's file.
    pub fn inherits(&self, pointer: &str) -> bool {
        !self.files.iter().any(|file| *file == *self.source.locate(pointer).file)
    }

    /// Whether the config switches this plugin on or off, if it says.
    pub fn enables(&self, plugin: &str) -> Option<bool> {
        self.config.plugins.iter().find(|(name, _)| same_name(name, plugin))?.1.enabled
    }

    /// Whether this is a file of `agents/` that does without the plugin.
    pub fn switches_off(&self, plugin: &str) -> bool {
        !self.is_main && self.enables(plugin) == Some(false) && !self.inherits(&format!("/plugins/{plugin}"))
    }

    /// An agent goes by its name, and by its file's unless that is another's name.
    pub fn called<'a>(name: &str, agents: &'a [Self]) -> Option<&'a Self> {
        let named = agents.iter().find(|agent| agent.name == name);
        named.or_else(|| agents.iter().find(|agent| agent.alias() == Some(name)))
    }

    /// Its file's name, without the extension.
    pub fn alias(&self) -> Option<&str> {
        self.files.first()?.file_stem()?.to_str()
    }
}

impl Project {
    pub fn load(lookup: &Lookup) -> Result<Self> {
        let Found { folder, files, plugin_folders, mut notices } = lookup.find()?;
        let nothing = Node { at: Location::whole(&folder.join("config.yaml")), kind: Kind::Blank };
        let source = read_over(nothing, &files)?;
        refuse_foreign(&source)?;
        let mut variables = Variables(lookup.variables.clone());
        // With no config, the folder may be another program's, and so may the files in it.
        let (mut dotenv, agent_files) = match files.is_empty() {
            true => Default::default(),
            false => {
                (dotenv::read(&folder.join(".env"), &mut variables)?, agent_files(&folder.join("agents"))?)
            }
        };
        let mut loader = Loader { schema: schema::of::<Config>(), variables, hidden: Hidden::default() };

        let mut inherited = source.clone();
        forget(&mut inherited, "agent", &["name"]);
        let (mut agents, mut problems) = (vec![loader.define(source, files, None)?], Problems::default());
        for file in agent_files {
            let (files, stem) =
                (lookup.layers(&file), file.file_stem().unwrap_or_default().to_string_lossy());
            let agent = read_over(inherited.clone(), &files)
                .and_then(|source| loader.define(source, files, Some(&stem)));
            let Some(agent) = problems.absorb(agent) else { continue };
            if agents.iter().any(|other| other.name == agent.name) {
                let message = format!("another agent is named `{}` too", agent.name);
                problems.push(Location::whole(&file).problem(message, "give it an `agent.name` of its own"));
            }
            problems.absorb(rules::check_plugin_switches(&agent));
            agents.push(agent);
        }

        problems.absorb(device_rules::check(&agents));
        problems.absorb(crate::settings::as_plugins(&mut agents, &mut notices));
        let hidden = problems.or(loader.hidden)?;
        let entries = agents.iter().flat_map(|agent| agent.config.tools.iter().chain(&agent.config.handlers));
        let names = entries.flat_map(|entry| &entry.requires_env).chain(dotenv.iter().map(|(name, _)| name));
        let exported = names.filter_map(|name| lookup.variables.get_key_value(name));
        let secrets = hidden.with(dotenv.iter().map(|(name, value)| (name, value)).chain(exported));
        let secret_variables = hidden.variables;
        dotenv.retain(|(name, _)| !lookup.variables.contains_key(name));
        let (lookup, variables) = (lookup.clone(), loader.variables);
        Ok(Self {
            folder,
            agents,
            dotenv,
            secrets,
            secret_variables,
            notices,
            plugin_folders,
            lookup,
            variables,
        })
    }

    /// The project as its files have it now. It shares its secrets with this one, so both hide them all.
    pub fn reload(&self) -> Result<Self> {
        let mut new = Self::load(&self.lookup)?;
        // Half a save, more likely than a wish to drop the token and the model.
        let is_empty = |project: &Self| project.main().source.fields().is_empty();
        if new.folder != self.folder || (is_empty(&new) && !is_empty(self)) {
            let message =
                format!("the config in {} is empty, gone, or hidden by another", self.folder.display());
            return Err(Error::new(ErrorKind::Config, message).remedy("put it back as it was, or restart"));
        }
        self.secrets.absorb(&new.secrets);
        new.secrets = self.secrets.clone();
        Ok(new)
    }

    /// From the environment, or `.env`.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.0.get(name).map(String::as_str)
    }

    /// The files whose change may change the main agent's settings, whether they exist or not.
    pub fn sources(&self) -> Vec<PathBuf> {
        let base = self.main().files.first().cloned().unwrap_or_else(|| self.folder.join("config.yaml"));
        self.lookup.overlay_of(&base).into_iter().chain([self.folder.join(".env"), base]).collect()
    }

    /// Whether the environment or `.env` sets a variable. One that is named like a secret is hidden from now on.
    pub fn lends(&self, name: &str) -> bool {
        let variable = self.variables.0.get_key_value(name);
        self.secrets.absorb(&Hidden::default().with(variable.into_iter()));
        variable.is_some()
    }

    /// The agent of the config itself, whose settings are also the whole project's.
    pub fn main(&self) -> &Definition {
        &self.agents[0]
    }

    /// The agent that is called `name`; with none, the main one.
    pub fn agent(&self, name: Option<&str>) -> Result<&Definition> {
        let Some(name) = name else { return Ok(self.main()) };
        Definition::called(name, &self.agents).ok_or_else(|| {
            Error::new(ErrorKind::Input, format!("no agent is named `{}`", excerpt(name, 100)))
                .remedy(suggest(name, self.agents.iter().map(|agent| &*agent.name)))
        })
    }

    /// `agent`, then every agent that it may hand a task to, directly or not.
    pub fn team<'a>(&'a self, agent: &'a Definition) -> Vec<&'a Definition> {
        let (mut team, mut asked) = (vec![agent], 0);
        while let Some(&member) = team.get(asked) {
            let router = &member.config.router;
            let rules =
                router.rules.iter().filter(|_| !member.inherits("/router/rules")).map(|rule| &rule.handler);
            for name in rules.chain(router.default.iter().filter(|_| !member.inherits("/router/default"))) {
                let named = Definition::called(name, &self.agents[1..]);
                team.extend(named.filter(|named| team.iter().all(|known| known.name != named.name)));
            }
            asked += 1;
        }
        team
    }

    /// A path as the config means it: from its folder, with `~` for the home folder.
    pub fn path(&self, typed: &str) -> PathBuf {
        match typed.strip_prefix("~/").zip(self.lookup.home.as_ref()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(typed),
        }
    }
}

struct Loader {
    schema: Value,
    variables: Variables,
    hidden: Hidden,
}

impl Loader {
    fn define(
        &mut self,
        source: Node,
        files: Vec<PathBuf>,
        file_stem: Option<&str>,
    ) -> Result<Definition, Problems> {
        let mut typing = Typing::new(Some(&self.variables), &mut self.hidden);
        let typed = typing.value(&source, &self.schema, "");
        let config: Config = match typing.problems.or(typed)? {
            Some(typed) => serde_json::from_value(typed)
                .map_err(|error| source.at.problem(error.to_string(), "see `hermes config schema`"))?,
            None => Config::default(),
        };
        let name = config.agent.name.clone().unwrap_or_else(|| file_stem.unwrap_or("hermes").to_owned());
        let agent = Definition { name, config, files, is_main: file_stem.is_none(), source };
        rules::check(&agent).map(|()| agent)
    }
}

fn read_over(base: Node, files: &[PathBuf]) -> Result<Node, Problems> {
    files.iter().try_fold(base, |base, file| Ok(overlay(base, yaml::read(file)?)))
}

fn refuse_foreign(source: &Node) -> Result<(), Problem> {
    let is_foreign = |model: &&Field| {
        let has = |key| model.value.field(key).is_some();
        has("default") && (has("provider") || model.at.file.ends_with(".hermes/config.yaml"))
    };
    match source.field("model").filter(is_foreign) {
        None => Ok(()),
        Some(model) => Err(model.at.problem(
            "this file belongs to Nous Research's Hermes Agent, a different program with the same name",
            "it was left as it is. Run `hermes init` in a folder of your own, or name your config with --config",
        )),
    }
}

/// The files of `agents/`, less overlays such as `helper.prod.yaml` and editors' hidden files.
fn agent_files(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let at = Location::whole(folder);
    let entries = folder
        .read_dir()
        .map_err(|error| at.problem(format!("can't be read: {error}"), "check its permissions"))?;
    let is_agent = |file: &PathBuf| {
        let (stem, extension) =
            (Path::new(file.file_stem().unwrap_or_default()), file.extension().unwrap_or_default());
        let is_overlay = stem.extension().is_some() && folder.join(stem.with_extension(extension)).exists();
        ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            && !is_overlay
            && !stem.to_string_lossy().starts_with('.')
    };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_agent).collect();
    files.sort();
    match files.len() > MAX_AGENTS {
        true => {
            Err(at.problem(format!("holds more than {MAX_AGENTS} agents"), "split them between projects"))
        }
        false => Ok(files),
    }
}
