use hermes_runtime::{
    Inspection, Request,
    api::{Result, text::excerpt},
};
use serde_json::json;

use super::{input, sessions::transcribe, with_agent};
use crate::{
    arguments::{Ask, Common},
    output::{self, say},
    printer::Printer,
};

pub async fn run(common: &Common, Ask { text, session, json }: Ask) -> Result<()> {
    let mut request = Request::new(input(text)?);
    let printer = Printer::new(false, &request.cancel);
    request.session = session.into();
    request.listener = Some(&printer);
    let Inspection { routes, tools, prompt } =
        with_agent(common, async |agent| agent.inspect(request).await).await?;
    if json.wanted {
        return output::json(&json!({"routes": routes, "tools": tools, "prompt": prompt}));
    }
    for route in routes {
        say!("Agent: {}", route.agent)?;
        say!("Rule: {}", route.rule.as_deref().unwrap_or("none, so the default applies"))?;
        say!("Why: {}", route.reason)?;
        if !route.params.is_empty() {
            say!("Params: {}", json!(route.params))?;
        }
        say!("Handler: {}", route.handler)?;
    }
    say!("Tools:{}", if tools.is_empty() { " none" } else { "" })?;
    for tool in tools.iter() {
        let parameters = tool.parameters["properties"].as_object().into_iter().flatten();
        let parameters: Vec<_> = parameters.map(|(name, _)| name.as_str()).collect();
        say!("  {}({}): {}", tool.name, parameters.join(", "), excerpt(&tool.description, 200))?;
    }
    say!("Prompt:{}", if prompt.is_empty() { " none, since a handler answers" } else { "" })?;
    prompt.iter().try_for_each(|message| say!("  {}", transcribe(message, 4)))
}
