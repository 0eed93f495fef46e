use hermes_runtime::{
    Agent, Request, Session,
    api::{Result, Task},
};

use super::{input, with_agent};
use crate::{
    Exit,
    arguments::{Ask, Common},
    interrupt::Interrupts,
    output::{self, note},
    printer::Printer,
};

pub async fn run(common: &Common, Ask { text, session, json }: Ask) -> Result<Exit> {
    let text = input(text)?;
    with_agent(common, async |agent| {
        let task = turn(agent, text, session.into(), !json.wanted, &mut Interrupts::listen()?).await?;
        if json.wanted {
            output::json(&task)?;
        }
        Ok(report(&task))
    })
    .await
}

/// Runs one task, which a signal cancels.
pub async fn turn(
    agent: &Agent,
    text: String,
    session: Session,
    aloud: bool,
    signals: &mut Interrupts,
) -> Result<Task> {
    let mut request = Request::new(text);
    let printer = Printer::new(aloud, &request.cancel);
    request.session = session;
    request.listener = Some(&printer);
    let task = signals.cancelling(&request.cancel.clone(), agent.run(request)).await;
    printer.finish().await.and(task)
}

pub fn report(task: &Task) -> Exit {
    task.error.as_ref().map_or(Exit::Done, |error| {
        note!("error: {error}");
        Exit::Failed
    })
}
