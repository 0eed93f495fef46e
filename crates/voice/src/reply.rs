//! The agent's answer to what was said, spoken while it is written.

use async_trait::async_trait;
use hermes_api::{Entry, Event, Listener, Step, VoiceTimes};
use hermes_devices::Thought;
use hermes_speech::Dictation;
use parking_lot::Mutex;
use tokio::{sync::mpsc, time::Instant};

use crate::{Cue, player::Player, recognition::Words, speaking::speak, turn::Stage};

/// About two hours of speech. The rest is left unsaid.
const MAX_SPOKEN_BYTES: usize = 100_000;

/// It never holds the task up, since other devices wait for the same session.
struct Prompter {
    /// With how much text it has had.
    dictation: Mutex<(Dictation, usize)>,
    sentences: mpsc::UnboundedSender<String>,
}

pub(crate) async fn reply(stage: Stage, Words { id, text, recogniser, utterance_ms, ended }: Words) {
    let (hub, device) = (stage.uplink.hub().clone(), stage.uplink.id().to_owned());
    let start = Cue::Start { request_id: id.clone() };
    if stage.cue(Cue::Heard(text.clone())).await.and(stage.cue(start).await).is_err() {
        return;
    }
    let (began, (sentences, written), mut player) =
        (Instant::now(), mpsc::unbounded_channel(), Player::new(&stage));
    let thinking = async {
        let prompter = Prompter { dictation: Mutex::default(), sentences };
        let (id, cancel) = (Some(id.clone()), stage.cancel.clone());
        let thought =
            Thought { id, listener: Some(&prompter), cancel, ..hub.settings().thought(&device, text) };
        hub.brain()?.think(thought).await
    };
    let (task, spoken) =
        tokio::join!(thinking, stage.unless_interrupted(speak(&stage, player.as_mut(), written, &id)));

    let since = |from: Instant, to: Instant| to.duration_since(from).as_millis() as u64;
    let interrupted = stage.cancel.is_cancelled();
    let times = VoiceTimes {
        recogniser,
        utterance_ms,
        recognition_ms: since(ended, began),
        first_audio_ms: player.and_then(|player| player.first_frame).map(|first| since(began, first)),
        interrupted,
        error: spoken.err().filter(|_| !interrupted),
        device,
    };
    let failure = task.as_ref().map_or_else(|error| Some(error.clone()), |task| task.error.clone());
    if let Some(error) = failure.or(times.error.clone()).filter(|_| !interrupted) {
        tracing::error!("device {}: it is not answered aloud: {}", times.device, error.message);
        let _ = stage.cue(Cue::Failed(error)).await;
    }
    drop(stage);
    if let (Ok(brain), Ok(task)) = (hub.brain(), task) {
        brain.annotate(&task, since(began, Instant::now()).max(task.duration_ms), Step::Voice(times)).await;
    }
}

#[async_trait]
impl Listener for Prompter {
    async fn on_event(&self, event: Event<'_>) {
        let (dictation, length) = &mut *self.dictation.lock();
        let sentences = match event {
            Event::Text(text) => {
                let text = &text[..text.floor_char_boundary(MAX_SPOKEN_BYTES - *length)];
                *length += text.len();
                dictation.push(text)
            }
            // What the model says before a tool call is heard while the tool runs.
            Event::Step(Entry { step: Step::Reply { .. } | Step::Done { .. }, .. }) => dictation.finish(),
            _ => return,
        };
        sentences.into_iter().for_each(|sentence| _ = self.sentences.send(sentence));
    }
}
