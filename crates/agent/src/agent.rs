use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use hermes_api::{
    CallContext, Error, Event, Message, Model, Opening, Result, Route, Step, Task, ToolChoice, ToolSpec,
};

use crate::{
    Cache, History, Journal, Router, Target, Toolbox, cache::Slot, history::Recalled, prompt::Prompt,
    router::Decision,
};

pub struct Agent {
    pub name: String,
    pub instructions: Option<String>,
    pub model: Arc<dyn Model>,
    pub router: Router,
    pub tools: Toolbox,
    pub history: History,
    pub cache: Option<Cache>,
    pub timeout: Duration,
    pub max_steps: usize,
}

/// One task in flight. Nothing else is shared between its steps.
pub struct Run<'a> {
    pub opening: &'a Opening,
    /// Whether the caller chose the session. Tasks whose session nobody named share one cache.
    pub named_session: bool,
    pub journal: Journal<'a>,
    pub cx: &'a CallContext,
}

/// What would happen to a task.
pub struct Inspection {
    /// One for each agent that the task would pass through.
    pub routes: Vec<Route>,
    pub tools: Arc<[ToolSpec]>,
    /// Empty if the model would not be asked.
    pub prompt: Vec<Message>,
}

/// A reply that is not stored yet.
pub(crate) struct Answer<'a> {
    pub output: String,
    pub cacheable: bool,
    /// Whether the listener has had the text already.
    pub streamed: bool,
    /// The tool calls and results that led to it, then the reply itself.
    pub messages: Vec<Message>,
    pub owed: Vec<Owed<'a>>,
}

/// What one agent has to store once the whole task has succeeded.
pub(crate) struct Owed<'a> {
    history: &'a History,
    recalled: Recalled,
    turn: Vec<Message>,
    slot: Option<Slot<'a>>,
}

impl Answer<'_> {
    fn plain(output: String, cacheable: bool) -> Self {
        Self {
            messages: vec![Message::assistant(&output)],
            output,
            cacheable,
            streamed: false,
            owed: Vec::new(),
        }
    }
}

impl Agent {
    pub async fn run(&self, run: Run<'_>) -> Task {
        let outcome = match run.journal.saving_during(run.cx.bound(self.answer(&run))).await {
            // Past this point neither a cancel nor the time limit may leave a reply half stored.
            Ok(answer) => commit(answer, &run).await,
            Err(error) => Err(error),
        };
        run.journal.close(outcome).await
    }

    fn answer<'a>(&'a self, run: &'a Run<'a>) -> BoxFuture<'a, Result<Answer<'a>>> {
        Box::pin(async move {
            let mut recalled = self.history.recall(&self.name, run.opening).await?;
            let slot = self.cache.as_ref().map(|cache| cache.slot(&self.name, run, &recalled));
            let mut answer = match Slot::reply(slot.as_ref(), run).await {
                Some(output) => Answer::plain(output, false),
                None => self.handle(&mut recalled, run).await?,
            };
            let turn = std::iter::once(Message::user(&run.opening.input)).chain(answer.messages).collect();
            answer.messages = vec![Message::assistant(&answer.output)];
            answer.owed.push(Owed {
                history: &self.history,
                recalled,
                turn,
                slot: slot.filter(|_| answer.cacheable),
            });
            Ok(answer)
        })
    }

    async fn handle<'a>(&'a self, recalled: &mut Recalled, run: &'a Run<'a>) -> Result<Answer<'a>> {
        let Decision { route, destination, timeout } =
            self.router.decide(&self.name, &*self.model, run).await;
        let params = route.params.clone();
        run.journal.record(Step::Route(route)).await;
        if let Some(timeout) = timeout {
            run.cx.clock.set_limit(timeout);
        }
        match &destination.target {
            Target::Chat => self.chat(recalled, ToolChoice::Auto, run).await,
            Target::Tool => self.chat(recalled, ToolChoice::Tool(destination.name.clone()), run).await,
            Target::Agent(agent) => {
                run.cx.clock.set_limit(timeout.unwrap_or(agent.timeout));
                // Whether and how long its reply is cached is that agent's own affair.
                Ok(Answer { cacheable: false, ..agent.answer(run).await? })
            }
            Target::Handler(handler) => {
                let mut task = run.opening.clone();
                task.params.extend(params);
                run.journal.save().await;
                let output =
                    handler.handle(&task, &recalled.messages, run.cx).await.map_err(|error| Error {
                        message: format!("the handler {} failed: {}", destination.name, error.message),
                        ..error
                    })?;
                Ok(Answer::plain(run.journal.secrets().redact(&output).into_owned(), handler.cacheable()))
            }
        }
    }

    /// Routes the task and builds its first prompt. Runs no tool and stores nothing.
    pub async fn inspect(&self, run: &Run<'_>) -> Result<Inspection> {
        let (mut agent, mut routes) = (self, Vec::new());
        loop {
            let decision = agent.router.decide(&agent.name, &*agent.model, run).await;
            routes.push(decision.route);
            match &decision.destination.target {
                Target::Agent(next) => agent = next,
                Target::Handler(_) => {
                    return Ok(Inspection { routes, tools: Arc::default(), prompt: Vec::new() });
                }
                Target::Chat | Target::Tool => {
                    let recalled = agent.history.recall(&agent.name, run.opening).await?;
                    let request = Prompt::new(agent, &recalled, &run.opening.input).request;
                    let prompt = run.journal.secrets().redact_all(request.messages);
                    return Ok(Inspection { routes, tools: request.tools, prompt });
                }
            }
        }
    }
}

async fn commit(answer: Answer<'_>, run: &Run<'_>) -> Result<String> {
    for owed in &answer.owed {
        owed.history.store(&owed.recalled, &owed.turn).await?;
    }
    for slot in answer.owed.iter().filter_map(|owed| owed.slot.as_ref()) {
        slot.fill(&answer.output, run).await;
    }
    if !answer.streamed {
        run.journal.tell(Event::Text(&answer.output)).await;
    }
    Ok(answer.output)
}
