//! The value of a variable or of a template, with what is known of where it came from.

use std::net::IpAddr;
use std::ops::Range;

use smallvec::SmallVec;

use crate::trace::field::{Prefix, write_network};

/// nginx takes no key that is longer, and a map that uses its own value must not fill the memory.
const LONGEST_TEXT: usize = 65_536;

/// A walk makes and copies many short texts, and these take no allocation.
pub type Bytes = SmallVec<[u8; 48]>;

#[derive(Default)]
pub struct Text {
    pub bytes: Bytes,
    /// If a part of the text is not in the log, the doubt about it. The bytes are then a guess.
    pub doubt: Option<usize>,
    /// Whether any of it comes from the client's address.
    pub holds_the_address: bool,
    /// Where the text holds the first bytes of a packed address, and that address.
    packed: Option<(Range<usize>, IpAddr)>,
}

impl Clone for Text {
    /// A derived clone would copy the bytes one at a time.
    fn clone(&self) -> Self {
        Self {
            bytes: Bytes::from_slice(&self.bytes),
            packed: self.packed.clone(),
            ..*self
        }
    }
}

impl Text {
    pub fn known(bytes: impl AsRef<[u8]>) -> Self {
        Self::in_doubt(bytes, None)
    }

    pub fn guessed(bytes: impl AsRef<[u8]>, doubt: usize) -> Self {
        Self::in_doubt(bytes, Some(doubt))
    }

    pub fn in_doubt(bytes: impl AsRef<[u8]>, doubt: Option<usize>) -> Self {
        Self {
            bytes: Bytes::from_slice(bytes.as_ref()),
            doubt,
            holds_the_address: false,
            packed: None,
        }
    }

    pub fn packed(address: IpAddr, doubt: Option<usize>) -> Self {
        let bytes = match address {
            IpAddr::V4(v4) => Bytes::from_slice(&v4.octets()),
            IpAddr::V6(v6) => Bytes::from_slice(&v6.octets()),
        };
        Self {
            packed: Some((0..bytes.len(), address)),
            holds_the_address: true,
            bytes,
            doubt,
        }
    }

    pub fn append(&mut self, more: &Self) {
        let start = self.bytes.len();
        self.holds_the_address |= more.holds_the_address;
        if start + more.bytes.len() > LONGEST_TEXT {
            self.bytes.resize(LONGEST_TEXT, 0);
            return;
        }
        if let (None, Some((range, address))) = (&self.packed, &more.packed) {
            self.packed = Some((start + range.start..start + range.end, *address));
        }
        self.bytes.extend_from_slice(&more.bytes);
        self.doubt = self.doubt.or(more.doubt);
    }

    pub fn part(&self, part: Range<usize>) -> Self {
        let starts_inside = |(range, _): &&(Range<usize>, IpAddr)| part.contains(&range.start);
        let packed = self
            .packed
            .as_ref()
            .filter(starts_inside)
            .map(|(range, address)| {
                (
                    range.start - part.start..range.end.min(part.end) - part.start,
                    *address,
                )
            });
        Self {
            bytes: Bytes::from_slice(&self.bytes[part]),
            doubt: self.doubt,
            holds_the_address: self.holds_the_address,
            packed,
        }
    }

    /// Writes a packed address as text, or its first bytes as a network, so that a report can show
    /// the key.
    pub fn readable(&self) -> Vec<u8> {
        let Some((range, address)) = &self.packed else {
            return self.bytes.to_vec();
        };
        let bits = 8 * range.len() as u32;
        let mut text = Vec::with_capacity(self.bytes.len() + 48);
        text.extend_from_slice(&self.bytes[..range.start]);
        write_network(*address, Prefix { v4: bits, v6: bits }, &mut text);
        text.extend_from_slice(&self.bytes[range.end..]);
        text
    }
}
