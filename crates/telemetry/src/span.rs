//! W3C Trace Context: reading and writing `traceparent`.

/// A task's place in a trace.
#[derive(Debug, Clone)]
pub struct Span {
    pub(crate) trace: u128,
    pub(crate) id: u64,
    pub(crate) parent: Option<u64>,
    pub(crate) sampled: bool,
}

impl Span {
    /// A child of the span that a request's `traceparent` names. With no valid one, the root of a new trace.
    pub fn join(traceparent: Option<&str>) -> Self {
        traceparent.and_then(Self::child_of).unwrap_or_else(|| Self {
            trace: fastrand::u128(1..),
            id: fastrand::u64(1..),
            parent: None,
            sampled: true,
        })
    }

    /// The header that makes a callee a child of the task's span.
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace, self.id, u8::from(self.sampled))
    }

    pub(crate) fn child(&self) -> Self {
        Self { id: fastrand::u64(1..), parent: Some(self.id), ..*self }
    }

    fn child_of(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim_matches([' ', '\t']).split('-');
        let mut field = |digits| hex(fields.next()?, digits);
        let (version, trace, id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        // Only a later version may have more fields.
        let readable = version != 0xff && (version > 0 || fields.next().is_none());
        let caller = Self { trace, id: id.try_into().ok()?, parent: None, sampled: flags & 1 == 1 };
        (readable && trace != 0 && id != 0).then(|| caller.child())
    }
}

fn hex(text: &str, digits: usize) -> Option<u128> {
    let valid = text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    u128::from_str_radix(text, 16).ok().filter(|_| valid)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "0123456789abcdef0123456789abcdef";
    const CALLER: &str = "00000000000000a1";

    #[test]
    fn a_valid_header_is_joined_and_its_sampled_flag_passed_on() {
        for (version, rest, flags) in
            [("00", "01", "01"), ("00", "00", "00"), ("00", "02", "00"), ("07", "03-more", "01")]
        {
            let span = Span::join(Some(&format!(" {version}-{TRACE}-{CALLER}-{rest}")));
            assert_eq!(span.parent, Some(0xa1));
            assert_ne!(span.id, 0xa1);
            assert_eq!(span.traceparent(), format!("00-{TRACE}-{:016x}-{flags}", span.id));
        }
    }

    #[test]
    fn an_invalid_header_starts_a_trace() {
        for header in [
            String::new(),
            format!("00-{TRACE}-{CALLER}"),
            format!("00-{TRACE}-{CALLER}-01-more"),
            format!("ff-{TRACE}-{CALLER}-01"),
            format!("00-{}-{CALLER}-01", TRACE.to_uppercase()),
            format!("00-{:032}-{CALLER}-01", 0),
            format!("00-{TRACE}-{:016}-01", 0),
            format!("00-{TRACE}-{CALLER}-+1"),
            format!("00-{TRACE}0-{CALLER}-01"),
        ] {
            let span = Span::join(Some(&header));
            assert_eq!((span.parent, span.sampled), (None, true), "{header}");
            assert!(!span.traceparent().contains(TRACE), "{header}");
        }
    }
}
