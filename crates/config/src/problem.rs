use std::{fmt, path::Path, sync::Arc};

use hermes_api::{Error, ErrorKind};

use crate::node::fold;

/// Past this many, more mistakes only bury the first.
const MAX_SHOWN: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub file: Arc<Path>,
    /// Counts from 1; 0 stands for the whole file.
    pub line: usize,
}

impl Location {
    pub fn whole(file: &Path) -> Self {
        Self { file: file.into(), line: 0 }
    }

    pub fn problem(&self, message: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem { at: self.clone(), message: message.into(), remedy: remedy.into() }
    }
}

/// One mistake in a config.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    at: Location,
    message: String,
    remedy: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.at.file.display())?;
        if self.at.line > 0 {
            write!(f, ":{}", self.at.line)?;
        }
        write!(f, ": {}\n  help: {}", self.message, self.remedy)
    }
}

#[derive(Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes the mistakes out of `result`, so that the search for more can go on.
    pub(crate) fn absorb<T>(&mut self, result: Result<T, impl Into<Self>>) -> Option<T> {
        result.map_err(|problems| self.0.extend(problems.into().0)).ok()
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Problems::from(problem).into()
    }
}

impl From<Problems> for Error {
    fn from(Problems(mut problems): Problems) -> Self {
        problems.sort();
        problems.dedup();
        let mut lines: Vec<_> = problems.iter().take(MAX_SHOWN).map(Problem::to_string).collect();
        if problems.len() > MAX_SHOWN {
            lines.push(format!("and {} more", problems.len() - MAX_SHOWN));
        }
        Error::new(ErrorKind::Config, lines.join("\n"))
    }
}

/// A remedy for a name that is not one of `known`: the nearest if one is near, else the list.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    correction(name, known.iter().copied()).unwrap_or_else(|| format!("use one of: {}", known.join(", ")))
}

/// The remedy for `name`, if it looks like a slip in typing one or more of `known`.
pub(crate) fn correction<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    if name.contains(['，', '、']) {
        return Some("if these are several names, type an ASCII comma (`, `) between them".into());
    }
    nearest(name, known).map(|meant| format!("did you mean `{meant}`?"))
}

pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = fold(name).chars().take(64).collect();
    let likenesses = known.map(|candidate| (strsim::jaro_winkler(&typed, &fold(candidate)), candidate));
    likenesses.filter(|(likeness, _)| *likeness >= 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
