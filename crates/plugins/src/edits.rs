//! Waits for a project's config to be edited.

use std::{path::PathBuf, time::Duration};

use hermes_api::Result;
use hermes_config::Project;
use tokio::time::sleep;

use crate::plugin::{SETTLING, Stamps, code_files};

const LOOK_EVERY: Duration = Duration::from_millis(400);

pub struct Edits {
    project: Project,
    is_whole: bool,
    seen: Stamps,
}

impl Edits {
    /// To the main config, its overlay and `.env`.
    pub fn of_settings(project: &Project) -> Self {
        Self::new(project, false)
    }

    /// To those, `agents/` and `tools/`.
    pub fn of_all(project: &Project) -> Self {
        Self::new(project, true)
    }

    fn new(project: &Project, is_whole: bool) -> Self {
        let mut edits = Self { project: project.clone(), is_whole, seen: Stamps::default() };
        edits.seen = edits.stamps();
        edits
    }

    /// The project as the next edit leaves it.
    pub async fn next(&mut self) -> Result<Project> {
        loop {
            sleep(LOOK_EVERY).await;
            let stamps = self.stamps();
            if stamps != self.seen {
                // An editor may have emptied or moved the file, and not yet written it.
                sleep(SETTLING).await;
                if stamps == self.stamps() {
                    self.seen = stamps;
                    return self.project.reload();
                }
            }
        }
    }

    fn stamps(&self) -> Stamps {
        let mut files: Vec<PathBuf> = self.project.sources();
        if self.is_whole {
            let agents = self.project.path("agents").read_dir().into_iter().flatten().flatten();
            files.extend(
                agents
                    .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
                    .map(|entry| entry.path()),
            );
            files.extend(code_files(&self.project.path("tools")));
        }
        Stamps::of(files, &self.seen)
    }
}
