//! Joins what voices give, line by line and in any format, into one stream.

use std::{
    io::{self, Cursor, Read},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use hermes_api::{AudioSink, CallContext, Error, ErrorKind, Manner, Result, Synthesizer};
use hermes_audio::{Decoder, Encoder, Format, RawPcm, Resampler};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::apart;

/// A line's audio waits here for a slow listener, so that the voice is free for other requests.
const MAX_LINE_BYTES: usize = 32 << 20;
/// The start of a long block need not wait until all of it is resampled.
const PART_SAMPLES: usize = 4096;

pub(crate) struct Reel {
    format: Format,
    /// With none, that of the first line.
    rate: Option<u32>,
    encoder: Mutex<Option<(Encoder, u32)>>,
    samples: AtomicUsize,
    audio: mpsc::Sender<Vec<u8>>,
}

struct Inlet {
    chunks: mpsc::UnboundedSender<Vec<u8>>,
    bytes: AtomicUsize,
    overflow: Notify,
}

struct Outlet {
    chunks: mpsc::UnboundedReceiver<Vec<u8>>,
    chunk: Cursor<Vec<u8>>,
}

impl Reel {
    pub fn new(format: Format, rate: Option<u32>, audio: mpsc::Sender<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self { format, rate, encoder: Mutex::default(), samples: AtomicUsize::default(), audio })
    }

    /// In samples.
    pub fn length(&self) -> usize {
        self.samples.load(Relaxed)
    }

    pub async fn take(
        self: &Arc<Self>,
        voice: &(impl Synthesizer + ?Sized),
        text: &str,
        manner: &Manner,
        cx: &CallContext,
    ) -> Result<()> {
        let (sender, chunks) = mpsc::unbounded_channel();
        let saying = async {
            let inlet = Inlet { chunks: sender, bytes: AtomicUsize::default(), overflow: Notify::new() };
            tokio::select! {
                said = voice.synthesize(text, manner, &inlet, cx) => said,
                () = inlet.overflow.notified() => {
                    Err(Error::new(ErrorKind::Protocol, format!("{} gave over 32 MiB for a few sentences", voice.name())))
                }
            }
        };
        let (reel, raw) = (self.clone(), voice.raw_rate().map(|rate| RawPcm { rate, channels: 1 }));
        let outlet = Outlet { chunks, chunk: Cursor::default() };
        let (said, added) = tokio::join!(saying, apart(move || reel.add(Decoder::open_stream(outlet, raw)?)));
        said.and(added.map_err(|error| match error.kind {
            ErrorKind::Input | ErrorKind::UnsupportedFormat => {
                Error::new(ErrorKind::Protocol, format!("{} gave no usable audio: {}", voice.name(), error.message))
                    .remedy("have it give a whole file such as WAV or MP3, or set `output_format: pcm16` and `sample_rate`")
            }
            _ => error,
        }))
    }

    pub async fn finish(self: &Arc<Self>) -> Result<()> {
        let reel = self.clone();
        apart(move || reel.encoder.lock().take().map_or(Ok(()), |(encoder, _)| reel.send(encoder.finish()?)))
            .await
    }

    fn add(&self, mut line: Decoder) -> Result<()> {
        let (mut slot, rate) = (self.encoder.lock(), self.rate.unwrap_or(line.rate()));
        let (encoder, rate) = match &mut *slot {
            Some(begun) => begun,
            empty => empty.insert((Encoder::new(self.format, rate)?, rate)),
        };
        let mut resampler = Resampler::new(line.rate(), *rate)?;
        while let Some(block) = line.next_block()? {
            self.samples.fetch_add(block.len(), Relaxed);
            for part in block.chunks(PART_SAMPLES) {
                self.send(encoder.push(&resampler.push(part))?)?;
            }
        }
        self.send(encoder.push(&resampler.finish())?)
    }

    fn send(&self, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.audio.blocking_send(bytes).or(Err(Error::cancelled())) }
    }
}

#[async_trait]
impl AudioSink for Inlet {
    async fn audio(&self, bytes: Vec<u8>) {
        match self.bytes.fetch_add(bytes.len(), Relaxed) {
            ..MAX_LINE_BYTES => _ = self.chunks.send(bytes),
            _ => self.overflow.notify_one(),
        }
    }
}

impl Read for Outlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Some(next) = self.chunks.blocking_recv() else { return Ok(0) };
            self.chunk = Cursor::new(next);
        }
        self.chunk.read(buffer)
    }
}
