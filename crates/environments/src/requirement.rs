//! One line of `requires`, and whether an environment meets it.

use std::collections::HashSet;

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use pep508_rs::{
    ExtraName, VersionOrUrl,
    pep440_rs::{Operator, Version, VersionSpecifier},
};
use url::Url;

use crate::{interpreter::Interpreter, packages::Packages, run::hide_credentials};

/// The names by which plugins ask for their host. On the package index most are other people's programs.
pub(crate) const HOST_PACKAGES: [&str; 4] = ["hermes-agent", "hermes-agent-rs", "hermes", "astrbot"];
const MOST_REQUIREMENTS: usize = 500;
const LONGEST: usize = 1000;
/// The parser goes one call deeper for each.
const MOST_BRACKETS: usize = 32;

#[derive(Clone)]
pub(crate) struct Requirement {
    /// As it was written. It starts with a letter or digit, so no tool takes it for an option.
    pub text: String,
    parsed: pep508_rs::Requirement<Url>,
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let parsed = if text.len() > LONGEST {
            Err(format!("it is longer than {LONGEST} bytes"))
        } else if let Some(mistake) = fatal_mistake(text) {
            Err(mistake.into())
        } else {
            text.parse().map_err(|error: pep508_rs::Pep508Error<Url>| error.message.to_string())
        };
        parsed.map(|parsed| Self { text: text.to_owned(), parsed }).map_err(|cause| {
            let (text, cause) = (excerpt(&hide_credentials(text), 80), hide_credentials(&cause));
            Error::new(ErrorKind::Config, format!("`{text}` is no requirement: {cause}"))
                .remedy("write it as pip takes it, such as `numpy>=1.21` or `python>=3.9,<3.13`")
        })
    }

    /// Leaves out those that Hermes itself meets.
    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>> {
        if texts.len() > MOST_REQUIREMENTS {
            let message =
                format!("{} requirements are more than the {MOST_REQUIREMENTS} allowed", texts.len());
            return Err(Error::new(ErrorKind::Config, message).remedy("list them in requirements.txt"));
        }
        let all = texts.iter().map(|text| Self::parse(text));
        all.filter(|parsed| !parsed.as_ref().is_ok_and(Self::is_host)).collect()
    }

    /// In lower case, with hyphens.
    pub fn name(&self) -> &str {
        self.parsed.name.as_ref()
    }

    pub fn is_host(&self) -> bool {
        HOST_PACKAGES.contains(&self.name())
    }

    pub fn is_python(&self) -> bool {
        self.name() == "python"
    }

    /// Whether this is about the interpreter, and asks for another.
    pub fn rules_out(&self, interpreter: &Interpreter) -> bool {
        let version = interpreter.version();
        let admits = |specifier: &VersionSpecifier| match specifier.operator() {
            // Whoever writes `python<=3.12` means 3.12.4 too.
            Operator::Equal | Operator::LessThanEqual => {
                let digits = specifier.version().release().len();
                specifier.contains(&Version::new(version.release().iter().take(digits)))
            }
            _ => specifier.contains(version),
        };
        self.is_python() && self.applies(interpreter, &[]) && !self.specifiers().iter().all(admits)
    }

    /// What was found instead, if this is not met.
    pub fn lack(&self, interpreter: &Interpreter, packages: &Packages) -> Option<String> {
        if self.is_python() {
            self.rules_out(interpreter).then(|| format!("found {}", interpreter.version()))
        } else if self.applies(interpreter, &[]) {
            self.lack_of_package(interpreter, packages, &mut HashSet::new())
        } else {
            None
        }
    }

    /// Extras may ask for each other, so `seen` has those that were followed.
    fn lack_of_package(
        &self,
        interpreter: &Interpreter,
        packages: &Packages,
        seen: &mut HashSet<String>,
    ) -> Option<String> {
        let Some(package) = packages.get(self.name()) else { return Some("not installed".into()) };
        let metadata = package.metadata();
        let version = metadata.get("Version");
        let admits = |wanted: &VersionSpecifier| version.parse().is_ok_and(|found| wanted.contains(&found));
        if !self.specifiers().iter().all(admits) {
            return Some(format!("found {version}"));
        }
        if self.parsed.extras.is_empty() || !seen.insert(self.text.clone()) {
            return None;
        }
        let dependencies = metadata.all("Requires-Dist").filter_map(|text| Self::parse(text).ok());
        let lacks: Vec<_> = dependencies
            .filter(|other| other.applies(interpreter, &self.parsed.extras))
            .filter(|other| !other.applies(interpreter, &[]) && !other.is_host())
            .filter_map(|other| {
                let lack = other.lack_of_package(interpreter, packages, seen)?;
                Some(format!("needs {}: {lack}", other.text.split(';').next()?.trim()))
            })
            .collect();
        (!lacks.is_empty()).then(|| lacks.join("; "))
    }

    fn applies(&self, interpreter: &Interpreter, extras: &[ExtraName]) -> bool {
        self.parsed.evaluate_markers(&interpreter.markers, extras)
    }

    fn specifiers(&self) -> &[VersionSpecifier] {
        match &self.parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(specifiers)) => specifiers,
            Some(VersionOrUrl::Url(_)) | None => &[],
        }
    }
}

/// The parser panics on these mistakes, such as `numpy->=1`, so it must not see them.
fn fatal_mistake(text: &str) -> Option<&'static str> {
    let head = text.split([';', '@', '<', '>', '=', '!', '~', '(']).next().unwrap_or_default();
    let marks = ['-', '_', '.'];
    let mut names = head.split(|c: char| !c.is_ascii_alphanumeric() && !marks.contains(&c));
    if names.any(|name| name.ends_with(marks)) {
        return Some("a name must end in a letter or digit");
    }
    if text.matches('(').count() > MOST_BRACKETS {
        return Some("it has too many brackets");
    }
    let (_, marker) = text.split_once(';')?;
    (!marker.is_ascii()).then_some("what follows `;` must be ASCII")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_slip_of_the_finger_panics() {
        let text = "a-b[c,d] (>=1.2,!=1.*); python_version ~= '3.9' and ('x' in extra or os_name < \"z\")";
        assert!(Requirement::parse(text).is_ok());
        let mut refused = 0;
        for at in 0..text.len() {
            for slip in "-_.,;@[]()'\" *~=<é\u{3000}\0".chars() {
                for rest in [&text[at..], &text[at + 1..], ""] {
                    refused +=
                        usize::from(Requirement::parse(&format!("{}{slip}{rest}", &text[..at])).is_err());
                }
            }
        }
        assert!(refused > text.len());
        for depth in [MOST_BRACKETS, LONGEST - 3] {
            assert!(Requirement::parse(&format!("a; {}", "(".repeat(depth))).is_err());
        }
    }
}
