//! The utterances that are arriving by `asr.feed`.

use std::collections::VecDeque;

use hermes_api::{Error, ErrorKind, Result};
use hermes_protocol::speech::Feed;
use parking_lot::{Mutex, MutexGuard};

/// A host may abandon a stream without a word, so the one that was fed longest ago makes way.
const MAX_OPEN: usize = 64;

/// For each feed: [`take`](Self::take) the stream's state, use it, and [`keep`](Self::keep) it.
/// A feed that fails or is cancelled in between ends its stream.
pub struct Streams<S>(Mutex<VecDeque<Open<S>>>);

struct Open<S> {
    stream: u64,
    bytes: u64,
    state: S,
}

impl<S> Default for Streams<S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S> Streams<S> {
    /// None if the feed begins its stream. Fails if it doesn't follow on from what is held.
    pub fn take(&self, &Feed { stream, offset, .. }: &Feed) -> Result<Option<S>> {
        let mut open = self.open();
        let held = open.iter().position(|open| open.stream == stream).and_then(|index| open.remove(index));
        match held {
            _ if offset == 0 => Ok(None),
            Some(held) if held.bytes == offset => Ok(Some(held.state)),
            _ => {
                let bytes = held.map_or(0, |held| held.bytes);
                let message =
                    format!("stream {stream} has had {bytes} bytes, and this feed's offset is {offset}");
                Err(Error::new(ErrorKind::Conflict, message)
                    .remedy("send the utterance again from its start"))
            }
        }
    }

    /// Drops `state` if the feed was its stream's last.
    pub fn keep(&self, feed: &Feed, state: S) {
        if feed.last {
            return;
        }
        let mut open = self.open();
        open.retain(|open| open.stream != feed.stream);
        if open.len() == MAX_OPEN {
            open.pop_front();
        }
        let bytes = feed.offset.saturating_add(feed.audio.0.len() as u64);
        open.push_back(Open { stream: feed.stream, bytes, state });
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<Open<S>>> {
        self.0.lock()
    }
}

#[cfg(test)]
mod tests {
    use hermes_protocol::speech::Base64;

    use super::*;

    /// Feeds two bytes, and says how many feeds the stream has had.
    fn feed(streams: &Streams<u32>, stream: u64, offset: u64, last: bool) -> Result<u32> {
        let feed = Feed { stream, offset, audio: Base64(vec![0; 2].into()), last, hints: Default::default() };
        let count = streams.take(&feed)?.unwrap_or(0) + 1;
        streams.keep(&feed, count);
        Ok(count)
    }

    #[test]
    fn a_stream_goes_on_only_from_where_it_stopped() {
        let streams = Streams::default();
        assert_eq!(feed(&streams, 7, 0, false), Ok(1));
        assert_eq!(feed(&streams, 7, 2, false), Ok(2));
        assert_eq!(feed(&streams, 7, 0, false), Ok(1));
        assert_eq!(feed(&streams, 7, 4, false).unwrap_err().kind, ErrorKind::Conflict);
        assert_eq!(feed(&streams, 8, 0, true), Ok(1));
        assert!(feed(&streams, 8, 2, false).is_err());
    }

    #[test]
    fn the_stream_fed_longest_ago_makes_way() {
        let streams = Streams::default();
        for stream in 0..MAX_OPEN as u64 {
            feed(&streams, stream, 0, false).unwrap();
        }
        feed(&streams, 0, 2, false).unwrap();
        feed(&streams, 999, 0, false).unwrap();
        assert!(feed(&streams, 1, 2, false).is_err());
        assert_eq!(feed(&streams, 0, 4, false), Ok(3));
        assert_eq!(feed(&streams, 2, 2, false), Ok(2));
    }
}
