//! One voice's neural network.

use std::path::Path;

use hermes_api::{Error, ErrorKind, Result, text::excerpt};
use ort::{environment::Environment, session::Session, value::Tensor};
use parking_lot::Mutex;

use crate::description::{Description, Inference};

/// Leaves room for the overshoot of resampling and of lossy codecs.
const PEAK: f32 = 0.9;
/// A piece that is quieter than this is a breath, and isn't made loud.
const QUIETEST_PEAK: f32 = 0.05;

pub struct Model {
    pub description: Description,
    session: Mutex<Session>,
}

impl Model {
    pub fn load(
        weights: &Path,
        description: Description,
        runtime: &Environment,
        threads: usize,
    ) -> Result<Self> {
        let unusable = |reason: &str| {
            let message = format!("can't use {}: {}", weights.display(), excerpt(reason, 300));
            Error::new(ErrorKind::Config, message)
                .remedy("use a Piper voice's .onnx file; if it was downloaded, delete it and run again")
        };
        let session = open(weights, runtime, threads).map_err(|error| unusable(&error.to_string()))?;
        let model = Self { description, session: Mutex::new(session) };
        // The first run is the slowest, and shows whether this is a voice at all.
        model.speak("a.", model.description.speaker(None)?, 1.0).map_err(|error| unusable(&error.message))?;
        Ok(model)
    }

    pub fn speak(&self, phonemes: &str, speaker: Option<i64>, speed: f64) -> Result<Vec<f32>> {
        let mut samples = self.run(self.description.ids(phonemes), speaker, speed).map_err(|error| {
            Error::new(ErrorKind::Failed, format!("the voice failed: {}", excerpt(&error.to_string(), 300)))
        })?;
        let gain = PEAK / samples.iter().fold(QUIETEST_PEAK, |peak, sample| peak.max(sample.abs()));
        samples.iter_mut().for_each(|sample| *sample *= gain);
        Ok(samples)
    }

    fn run(&self, ids: Vec<i64>, speaker: Option<i64>, speed: f64) -> ort::Result<Vec<f32>> {
        let Inference { noise_scale, length_scale, noise_w } = self.description.inference;
        let scales = vec![noise_scale, length_scale / speed as f32, noise_w];
        let count = ids.len() as i64;
        let mut inputs = vec![
            ("input", Tensor::from_array(([1, count], ids))?.into_dyn()),
            ("input_lengths", Tensor::from_array(([1i64], vec![count]))?.into_dyn()),
            ("scales", Tensor::from_array(([3i64], scales))?.into_dyn()),
        ];
        if let Some(speaker) = speaker {
            inputs.push(("sid", Tensor::from_array(([1i64], vec![speaker]))?.into_dyn()));
        }
        let mut session = self.session.lock();
        let outputs = session.run(inputs)?;
        let audio = outputs.get("output").ok_or_else(|| ort::Error::new("it has no `output`"))?;
        Ok(audio.try_extract_tensor::<f32>()?.1.to_vec())
    }
}

fn open(weights: &Path, runtime: &Environment, threads: usize) -> ort::Result<Session> {
    Session::builder(runtime)?
        .with_intra_threads(threads)?
        // Spinning threads would take the cores from a chat model that is writing the next sentence.
        .with_intra_op_spinning(false)?
        // No two inputs have the same shape.
        .with_memory_pattern(false)?
        .commit_from_file(weights)
}
