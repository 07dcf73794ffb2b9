//! The value of a variable or of a template, with what is known of where it came from.

use std::net::IpAddr;
use std::ops::Range;

use crate::trace::field::{Prefix, write_network};

/// nginx takes no key that is longer, and a map that uses its own value must not fill the memory.
const LONGEST_TEXT: usize = 65_536;

#[derive(Clone, Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// If a part of the text is not in the log, the doubt about it. The bytes are then a guess.
    pub doubt: Option<usize>,
    /// Whether any of it comes from the client's address.
    pub holds_the_address: bool,
    /// Where the text holds the first bytes of a packed address, and that address.
    packed: Option<(Range<usize>, IpAddr)>,
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(v4) => v4.octets().into(),
        IpAddr::V6(v6) => v6.octets().into(),
    }
}

impl Text {
    pub fn known(bytes: impl Into<Vec<u8>>) -> Self {
        Self::in_doubt(bytes, None)
    }

    pub fn guessed(bytes: impl Into<Vec<u8>>, doubt: usize) -> Self {
        Self::in_doubt(bytes, Some(doubt))
    }

    pub fn in_doubt(bytes: impl Into<Vec<u8>>, doubt: Option<usize>) -> Self {
        Self {
            bytes: bytes.into(),
            doubt,
            holds_the_address: false,
            packed: None,
        }
    }

    pub fn packed(address: IpAddr, doubt: Option<usize>) -> Self {
        let bytes = octets(address);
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
        self.bytes.extend(&more.bytes);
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
            bytes: self.bytes[part].into(),
            doubt: self.doubt,
            holds_the_address: self.holds_the_address,
            packed,
        }
    }

    /// Writes a packed address as text, or its first bytes as a network, so that a report can show
    /// the key.
    pub fn readable(mut self) -> Vec<u8> {
        if let Some((range, address)) = self.packed {
            let bits = 8 * range.len() as u32;
            let mut network = Vec::new();
            write_network(address, Prefix { v4: bits, v6: bits }, &mut network);
            self.bytes.splice(range, network);
        }
        self.bytes
    }
}
