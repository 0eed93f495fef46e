//! Shows a message, a tool call or a reply to each hook in turn. Each sees what the one before left.

use std::{borrow::Cow, sync::Arc};

use hermes_api::{
    Error, ErrorKind, Extension, Hook, HookAction, HookCall, HookPoint, Message, Object, Result, Role, Step,
};

use crate::run::Run;

pub(crate) struct Hooks<'a>(pub &'a [Arc<Extension>]);

impl Hooks<'_> {
    pub fn any(&self, point: HookPoint) -> bool {
        self.at(point).next().is_some()
    }

    /// What was changed before a block stays changed: it may be a secret that no trace should hold.
    pub async fn on_message(&self, text: &mut Cow<'_, str>, run: Run<'_>) -> Result<()> {
        for (plugin, hook) in self.at(HookPoint::OnMessage) {
            if let HookAction::Text(new) = ask(plugin, hook, HookCall::OnMessage { text }, run).await? {
                *text = new.into();
            }
        }
        Ok(())
    }

    /// Messages that a caller brings have not passed the hooks. One that is blocked is left out, or else a
    /// client that keeps sending it could never go on.
    pub async fn on_history(&self, history: &mut Vec<Message>, run: Run<'_>) {
        if !self.any(HookPoint::OnMessage) {
            return;
        }
        for mut message in std::mem::take(history) {
            let mut text = Cow::Owned(std::mem::take(&mut message.content));
            if message.role != Role::User || self.on_message(&mut text, run).await.is_ok() {
                history.push(Message { content: text.into_owned(), ..message });
            }
        }
    }

    pub async fn on_tool_call(
        &self,
        name: &str,
        arguments: &mut Cow<'_, Object>,
        run: Run<'_>,
    ) -> Result<()> {
        for (plugin, hook) in self.at(HookPoint::OnToolCall) {
            let call = HookCall::OnToolCall { name, arguments };
            if let HookAction::Arguments(new) = ask(plugin, hook, call, run).await? {
                *arguments = Cow::Owned(new);
            }
        }
        Ok(())
    }

    pub async fn on_response(&self, text: &mut String, run: Run<'_>) -> Result<()> {
        for (plugin, hook) in self.at(HookPoint::OnResponse) {
            if let HookAction::Text(new) = ask(plugin, hook, HookCall::OnResponse { text }, run).await? {
                *text = new;
            }
        }
        Ok(())
    }

    /// For the hooks that have nothing to block.
    pub async fn tell(&self, call: HookCall<'_>, run: Run<'_>) {
        for (plugin, hook) in self.at(call.point()) {
            if let Err(error) = enter(plugin, hook, call, run).await {
                run.journal.setback(&format!("the hook {}", call.point().label(plugin)), error).await;
            }
        }
    }

    pub async fn on_error(&self, error: &Error, run: Run<'_>) {
        if self.any(HookPoint::OnError) && !matches!(error.kind, ErrorKind::Cancelled | ErrorKind::Blocked) {
            let error = run.journal.secrets().redact_error(error.clone());
            self.tell(HookCall::OnError { error: &error }, run).await;
        }
    }

    fn at(&self, point: HookPoint) -> impl Iterator<Item = (&str, &dyn Hook)> {
        self.0.iter().filter_map(move |extension| {
            Some((&*extension.name, extension.hook.as_deref().filter(|hook| hook.handles(point))?))
        })
    }
}

/// A hook is not shown what it set off itself, or it would never end.
async fn enter(plugin: &str, hook: &dyn Hook, call: HookCall<'_>, run: Run<'_>) -> Result<HookAction> {
    let label = call.point().label(plugin);
    if run.cx.chain.contains(&label) {
        return Ok(HookAction::Pass);
    }
    hook.run(call, &run.cx.entering(&label)?).await
}

/// A block comes back as an error.
async fn ask(plugin: &str, hook: &dyn Hook, call: HookCall<'_>, run: Run<'_>) -> Result<HookAction> {
    let action = match enter(plugin, hook, call, run).await {
        Ok(action) => action,
        Err(error) if hook.fails_closed() => {
            HookAction::Block(format!("it could not be checked: {}", error.message))
        }
        Err(error) => {
            run.journal.setback(&format!("skipping the hook {}", call.point().label(plugin)), error).await;
            HookAction::Pass
        }
    };
    let (arguments, blocked) = match (&action, call) {
        (HookAction::Block(reason), _) => (None, Some(reason.clone())),
        (HookAction::Text(new), HookCall::OnMessage { text } | HookCall::OnResponse { text })
            if new != text =>
        {
            (None, None)
        }
        (HookAction::Arguments(new), HookCall::OnToolCall { arguments, .. }) if new != arguments => {
            (Some(new.clone()), None)
        }
        _ => return Ok(HookAction::Pass),
    };
    run.journal.record(Step::Hook { plugin: plugin.into(), hook: call.point(), arguments, blocked }).await;
    let HookAction::Block(reason) = action else { return Ok(action) };
    let what = match call.point() {
        HookPoint::OnMessage => "message",
        HookPoint::OnResponse => "reply",
        _ => "call",
    };
    Err(Error::new(ErrorKind::Blocked, format!("the {what} was blocked by the plugin {plugin}: {reason}")))
}
