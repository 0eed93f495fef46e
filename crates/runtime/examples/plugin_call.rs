//! Times calls to a plugin's tool, for `bench/run --only plugin-call`.
//!
//! `plugin_call TOOL COUNT`, run in a project, prints each call's nanoseconds and answer on a line.

use std::{
    error::Error,
    fmt::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use hermes_api::{CallContext, Extensions, Object};
use hermes_config::{Lookup, Project};
use hermes_plugins::{Plugins, View};
use hermes_stores::Sqlite;

const TASK_LIMIT: Duration = Duration::from_secs(300);

// One thread, as in the `hermes` command.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [tool, count] = &arguments[..] else { return Err("usage: plugin_call TOOL COUNT".into()) };
    let count = count.parse()?;
    let project = Project::load(&Lookup::from_process(Some("config.yaml".into()), None))?;
    let store = Sqlite::new(project.path("data/hermes.db"));
    let plugins = Plugins::start(&project, Arc::new(store.clone()), None).await;
    plugins.settled(None).await;
    let report = time_calls(&plugins.view(project.agent(None)?), tool, count).await;
    plugins.stop().await;
    store.close().await;
    print!("{}", report?);
    Ok(())
}

/// The clock also covers what a task does for each call: finding the tool, and making its context.
async fn time_calls(view: &View, name: &str, count: usize) -> Result<String, Box<dyn Error>> {
    let metadata = [("session_id", "default"), ("agent", "main")];
    let metadata = metadata.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    let task = CallContext { metadata: Arc::new(metadata), ..CallContext::new("benchmark", TASK_LIMIT) };
    let mut report = String::new();
    for _ in 0..count {
        let start = Instant::now();
        let extensions = view.current();
        let mut tools = extensions.iter().flat_map(|extension| &extension.tools);
        let tool = tools.find(|tool| tool.spec().name == name).ok_or("no active plugin has that tool")?;
        let answer = tool.call(&Object::new(), &task.entering(name)?).await?;
        let took = start.elapsed();
        writeln!(report, "{} {answer}", took.as_nanos())?;
    }
    Ok(report)
}
