use std::sync::Arc;

use hermes_api::{Result, Tool};
use hermes_builtin_web::{Fetch, NoSearch, Search};
use hermes_config::{BuiltIn, Definition};

use super::Fitting;

const SEARCH: &str = "web_search";

pub(super) async fn fit(fitting: &mut Fitting<'_>) -> Result<()> {
    let agent = fitting.agent;
    if agent.config.lists(BuiltIn::Fetch) {
        match Fetch::new(agent) {
            Ok(fetch) => fitting.add_tools("fetch", [fetch.tool()]),
            Err(problem) => fitting.problems.push(problem),
        }
    }
    let pointer = match routes_to_search(agent) {
        _ if agent.config.lists(BuiltIn::WebSearch) => "/tools".into(),
        Some(pointer) if !is_users_own(fitting) => pointer,
        _ => return Ok(()),
    };
    match Search::new(&agent.config.web_search) {
        Some(search) => fitting.add_tools(SEARCH, [search.tool()]),
        None => do_without_search(fitting, &pointer),
    }
    Ok(())
}

/// Where the router first names it, if it does.
fn routes_to_search(agent: &Definition) -> Option<String> {
    let router = &agent.config.router;
    let rule = router.rules.iter().position(|rule| rule.handler == SEARCH);
    let default = || (router.default.as_deref() == Some(SEARCH)).then(|| "/router/default".into());
    rule.map(|index| format!("/router/rules/{index}/handler")).or_else(default)
}

/// A rule that names a function, an agent or a plugin's tool of that name goes on meaning that.
fn is_users_own(Fitting { project, agent, commons, functions, .. }: &Fitting<'_>) -> bool {
    let is_it = |tool: &Arc<dyn Tool>| tool.spec().name == SEARCH;
    let plugins = hermes_api::Extensions::current(&commons.plugins.view(agent));
    functions.tools.iter().chain(plugins.iter().flat_map(|plugin| &plugin.tools)).any(is_it)
        || functions.handlers.iter().any(|(name, _)| name == SEARCH)
        || Definition::called(SEARCH, &project.agents[1..]).is_some()
}

fn do_without_search(fitting: &mut Fitting<'_>, pointer: &str) {
    let (agent, stand_in) = (fitting.agent, Arc::new(NoSearch::default()));
    if !agent.inherits(pointer) {
        let remedy =
            "add `web_search: {provider: searxng, endpoint: URL}`, or `{provider: brave, api_key: KEY}`";
        tracing::warn!(
            "{}",
            agent.problem(pointer, "`web_search` has no provider, so it can't search", remedy)
        );
    }
    if !fitting.functions.handlers.iter().any(|(name, _)| name == SEARCH) {
        fitting.functions.handlers.push((SEARCH.into(), stand_in.clone()));
    }
    if agent.config.lists(BuiltIn::WebSearch) {
        fitting.add_tools(SEARCH, [stand_in.clone() as Arc<dyn Tool>]);
        fitting.add_context_engine(SEARCH, stand_in);
    }
}
