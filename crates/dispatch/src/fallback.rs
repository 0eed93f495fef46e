use std::{ops::ControlFlow, sync::Arc};

use async_trait::async_trait;
use hermes_api::{CallContext, Error, ErrorKind, Model, ModelReply, ModelRequest, ReplySink, Result};

use crate::Retry;

/// Several models as one: passing faults are retried, and any fault moves on to the next model.
pub struct Fallback {
    pub models: Vec<Arc<dyn Model>>,
    pub retry: Retry,
}

#[async_trait]
impl Model for Fallback {
    fn name(&self) -> &str {
        self.models.first().map_or("", |model| model.name())
    }

    async fn complete(
        &self,
        request: &ModelRequest,
        sink: &dyn ReplySink,
        cx: &CallContext,
    ) -> Result<ModelReply> {
        let attempt = |index: usize| async move {
            // A model that hangs must leave the later ones their share of the time.
            let sharing = (self.models.len() - index) as u32;
            let cx =
                CallContext { patience: (sharing > 1).then(|| cx.clock.remaining() / sharing), ..cx.clone() };
            match self.models[index].complete(request, sink, &cx).await {
                // Text that was seen can't be taken back, and only the caller can shorten a prompt.
                Err(error)
                    if !sink.shown()
                        && !matches!(error.kind, ErrorKind::ContextOverflow | ErrorKind::Cancelled) =>
                {
                    ControlFlow::Continue(error)
                }
                outcome => ControlFlow::Break(outcome),
            }
        };
        let failed = |index: usize, error: &Error| sink.attempt_failed(self.models[index].name(), error);
        self.retry.first_success(self.models.len(), &cx.clock, attempt, failed).await
    }

    async fn check(&self, cx: &CallContext) -> Result<String> {
        let attempt = |index: usize| async move {
            self.models[index]
                .check(cx)
                .await
                .map_or_else(ControlFlow::Continue, |found| ControlFlow::Break(Ok(found)))
        };
        Retry { max_attempts: 1, ..self.retry }
            .first_success(self.models.len(), &cx.clock, attempt, |_, _| {})
            .await
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Mutex, time::Duration};

    use hermes_api::{Message, Unwatched};
    use tokio::time::Instant;

    use super::*;

    /// Fails with each of its errors in turn, then answers.
    struct Flaky {
        errors: Mutex<Vec<Error>>,
        asked: Mutex<Vec<Instant>>,
    }

    #[async_trait]
    impl Model for Flaky {
        fn name(&self) -> &str {
            "flaky"
        }

        async fn complete(&self, _: &ModelRequest, _: &dyn ReplySink, _: &CallContext) -> Result<ModelReply> {
            self.asked.lock().unwrap().push(Instant::now());
            let reply = ModelReply {
                model: "".into(),
                message: Message::assistant("hi"),
                usage: Default::default(),
                truncated: false,
            };
            self.errors.lock().unwrap().pop().map_or(Ok(reply), Err)
        }

        async fn check(&self, _: &CallContext) -> Result<String> {
            unreachable!()
        }
    }

    /// The outcome, and for each model the seconds at which it was asked.
    async fn ask(scripts: Vec<Vec<Error>>) -> (Result<ModelReply>, Vec<Vec<f64>>) {
        let flaky: Vec<_> = scripts
            .into_iter()
            .map(|errors| Arc::new(Flaky { errors: errors.into(), asked: Mutex::default() }))
            .collect();
        let models = flaky.iter().map(|model| model.clone() as Arc<dyn Model>).collect();
        let fallback = Fallback {
            models,
            retry: Retry { max_attempts: 3, delay: Duration::from_secs(1), backoff: 3.0 },
        };
        let (began, cx) = (Instant::now(), CallContext::new("t", Duration::from_secs(30)));
        let outcome = fallback.complete(&ModelRequest::default(), &Unwatched, &cx).await;
        let times = |model: &Arc<Flaky>| {
            model.asked.lock().unwrap().iter().map(|at| (*at - began).as_secs_f64()).collect()
        };
        (outcome, flaky.iter().map(times).collect())
    }

    fn down() -> Error {
        Error::new(ErrorKind::Unavailable, "down")
    }

    fn limited(seconds: u64) -> Error {
        Error {
            retry_after: Some(Duration::from_secs(seconds)),
            ..Error::new(ErrorKind::RateLimited, "slow down")
        }
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_multiplies_the_delay_until_the_attempts_are_used() {
        let (outcome, asked) = ask(vec![vec![down(); 9]]).await;
        assert_eq!(outcome.unwrap_err().message, "down (tried 3 times)");
        let [first, second, third] = asked[0][..] else { panic!("{asked:?}") };
        assert!(
            (1.0..1.21).contains(&(second - first)) && (3.0..3.61).contains(&(third - second)),
            "{asked:?}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_fault_is_not_retried_but_the_next_model_is_asked_at_once() {
        let (outcome, asked) = ask(vec![vec![Error::new(ErrorKind::Auth, "no")], vec![]]).await;
        assert!(outcome.is_ok());
        assert_eq!(asked, [[0.0], [0.0]]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_servers_delay_is_obeyed() {
        assert_eq!(ask(vec![vec![limited(7)]]).await.1, [[0.0, 7.0]]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_delay_past_the_deadline_fails_at_once_and_names_every_fault() {
        let (outcome, asked) =
            ask(vec![vec![limited(3600)], vec![Error::new(ErrorKind::Billing, "broke")]]).await;
        assert_eq!(outcome.unwrap_err().message, "slow down (it asks for a wait of 3600 s)\n  then: broke");
        assert_eq!(asked, [[0.0], [0.0]]);
    }
}
