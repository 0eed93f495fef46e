//! Runs a model on tokens. It knows nothing of messages or tools.

mod sampler;
mod session;
mod snapshots;

use hermes_api::{Error, ErrorKind, Result};
use llama_cpp_2::{
    llama_backend::LlamaBackend,
    model::{LlamaModel, params::LlamaModelParams},
};

pub use self::{
    sampler::Sampler,
    session::{Ending, Lane, Session, common_prefix},
};
use crate::{native, store::ModelFile};

pub struct Loaded {
    pub file: ModelFile,
    pub model: LlamaModel,
    // Declared last, so that it outlives the model.
    backend: LlamaBackend,
}

impl Loaded {
    pub fn new(file: ModelFile) -> Result<Self> {
        let backend =
            LlamaBackend::init().map_err(|error| Error::new(ErrorKind::Failed, error.to_string()))?;
        let model = LlamaModel::load_from_file(&backend, &file.path, &LlamaModelParams::default()).map_err(|_| {
            Error::new(ErrorKind::Config, format!("can't load {}: {}", file.path.display(), native::take_error()))
                .remedy("if the file is damaged, delete it and fetch it again; if its architecture is unknown, choose another model")
        })?;
        Ok(Self { file, model, backend })
    }
}
