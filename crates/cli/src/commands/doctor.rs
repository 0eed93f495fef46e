use hermes_runtime::{Finding, api::Result, examine};
use serde_json::json;

use super::load_project;
use crate::{
    Exit,
    arguments::{Common, Json},
    log,
    output::{self, say},
};

const UNCHECKED: &str = "not checked, since the config doesn't load";

pub async fn run(common: &Common, json: Json) -> Result<Exit> {
    log::leave_out_life_cycle();
    let findings = match load_project(common) {
        Ok(project) => examine(&project, project.agent(common.agent.as_deref())?).await,
        Err(error) => {
            let unchecked = |label| Finding::vital(label, Ok(UNCHECKED.into()));
            let config = Finding::vital("Config path", Err(error));
            vec![unchecked("Dependencies"), config, unchecked("Model endpoint"), unchecked("Connection")]
        }
    };
    let faults = findings
        .iter()
        .filter(|finding| finding.is_vital)
        .filter_map(|finding| finding.outcome.as_ref().err());
    let exit = faults.map(Exit::of).max().unwrap_or(Exit::Done);
    let lines = findings.iter().map(|Finding { label, outcome, is_vital }| match outcome {
        Ok(found) if found == UNCHECKED => (label, "skipped", found.clone()),
        Ok(found) => (label, "ok", found.clone()),
        Err(error) => (label, if *is_vital { "failed" } else { "warning" }, error.to_string()),
    });
    if json.wanted {
        let lines =
            lines.map(|(label, status, detail)| json!({"check": label, "status": status, "detail": detail}));
        return output::json(&lines.collect::<Vec<_>>()).map(|()| exit);
    }
    for (label, status, detail) in lines {
        let mark = if status == "ok" { String::new() } else { status.to_uppercase() + ", " };
        say!("{label}: {mark}{detail}")?;
    }
    Ok(exit)
}
