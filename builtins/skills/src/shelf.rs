//! Finds the skills that there are now. Only a file that has changed is read again.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use hermes_api::{Error, text::excerpt};
use hermes_config::SkillFile;
use hermes_platform::Stamp;
use parking_lot::Mutex;

const MAX_SKILLS: usize = 500;
const MAX_FOLDERS: usize = 5000;
const MAX_DEPTH: usize = 4;
/// These two are the format's own.
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Skill {
    pub name: String,
    pub description: String,
    pub file: PathBuf,
}

impl Skill {
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// None for one that is not for the model.
    fn read(file: &Path) -> Result<Option<Self>, String> {
        let SkillFile { name, description, is_offered, .. } =
            SkillFile::read(file).map_err(|problems| Error::from(problems).message)?;
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(is_offered.then(|| Self {
            name: excerpt(name.as_deref().unwrap_or(&folder), NAME_CHARS),
            description: excerpt(&description, DESCRIPTION_CHARS),
            file: file.to_owned(),
        }))
    }
}

pub(crate) struct Shelf {
    agent: String,
    folders: Vec<PathBuf>,
    last: Mutex<Look>,
}

/// What one look through the folders found.
#[derive(Default)]
struct Look {
    files: HashMap<PathBuf, (Stamp, Result<Option<Skill>, String>)>,
    complaints: Vec<String>,
}

impl Shelf {
    pub fn new(agent: &str, folders: Vec<PathBuf>) -> Self {
        Self { agent: agent.to_owned(), folders, last: Mutex::default() }
    }

    /// Of two with one name, the first is taken. Each fault is logged when it appears.
    pub fn skills(&self) -> Vec<Skill> {
        let mut last = self.last.lock();
        let (mut look, mut skills) = (Look::default(), Vec::<Skill>::new());
        for (file, stamp) in self.files(&mut look.complaints) {
            let known = last.files.remove(&file).filter(|(before, _)| *before == stamp);
            let read = known.map_or_else(|| Skill::read(&file), |(_, read)| read);
            match &read {
                Ok(Some(skill)) => skills.push(skill.clone()),
                Ok(None) => {}
                Err(problem) => look.complaints.push(format!("skipping a skill: {problem}")),
            }
            look.files.insert(file, (stamp, read));
        }
        let mut taken = HashMap::new();
        skills.retain(|skill| {
            let first = taken.entry(skill.name.to_lowercase().replace(['-', '_'], ""));
            let first = first.or_insert_with(|| skill.file.clone());
            if *first != skill.file {
                let (file, first, name) = (skill.file.display(), first.display(), &skill.name);
                let remedy = "give one of them another `name`";
                look.complaints
                    .push(format!("skipping {file}: {first} is named `{name}` too\n  help: {remedy}"));
            }
            *first == skill.file
        });
        for complaint in look.complaints.iter().filter(|complaint| !last.complaints.contains(complaint)) {
            tracing::warn!(agent = self.agent, "{complaint}");
        }
        *last = look;
        skills
    }

    /// Each `SKILL.md`, once. Nothing is looked for below one.
    fn files(&self, complaints: &mut Vec<String>) -> Vec<(PathBuf, Stamp)> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for top in &self.folders {
            let mut waiting = VecDeque::from([(top.clone(), 0)]);
            while let Some((folder, depth)) = waiting.pop_front() {
                if files.len() == MAX_SKILLS || seen.len() == MAX_FOLDERS {
                    complaints.push(format!(
                        "skipping {} and what follows: the limits are {MAX_SKILLS} skills and {MAX_FOLDERS} \
                         folders\n  help: list only the skills' own folders in `skills`",
                        folder.display()
                    ));
                    return files;
                }
                let entries = match folder.canonicalize().and_then(|real| Ok((real, folder.read_dir()?))) {
                    Ok((real, entries)) if seen.insert(real.clone()) => entries,
                    Ok(_) => continue,
                    Err(error) => {
                        let remedy = "`skills` lists folders that hold a folder for each skill";
                        complaints
                            .push(format!("{} can't be read: {error}\n  help: {remedy}", folder.display()));
                        continue;
                    }
                };
                let mut entries: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
                entries.sort();
                match entries.iter().find_map(|entry| Some((entry.clone(), stamp(entry)?))) {
                    Some(file) => files.push(file),
                    None if depth < MAX_DEPTH => {
                        waiting.extend(
                            entries.into_iter().filter(|entry| may_hold(entry)).map(|f| (f, depth + 1)),
                        );
                    }
                    None => {}
                }
            }
        }
        if files.is_empty() && complaints.is_empty() {
            complaints.push("`skills` holds no skill\n  help: write one as FOLDER/NAME/SKILL.md".into());
        }
        files
    }
}

/// None unless it is a skill's own file.
fn stamp(path: &Path) -> Option<Stamp> {
    path.file_name().filter(|name| name.eq_ignore_ascii_case("SKILL.md"))?;
    let about = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp::of(&about))
}

fn may_hold(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && name != "node_modules" && path.is_dir()
}
