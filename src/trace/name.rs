//! A key's name inside a larger buffer. Most names are short and their lengths vary, so a branch on
//! the length is often mispredicted. Reading sixteen bytes at once and masking off the excess
//! avoids that branch.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

const HEAD: usize = 16;

#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// The name, and the rest of the buffer after it.
    onwards: &'a [u8],
    length: usize,
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub fn within(buffer: &'a [u8], place: Range<usize>) -> Self {
        Self {
            onwards: &buffer[place.start..],
            length: place.end - place.start,
        }
    }

    #[inline(always)]
    pub fn alone(name: &'a [u8]) -> Self {
        Self {
            onwards: name,
            length: name.len(),
        }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }

    /// Returns the first sixteen bytes, padded with zeros if the name is shorter.
    #[inline(always)]
    fn head(self) -> u128 {
        const MASKS: [u8; 2 * HEAD] = *b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
        match (
            self.onwards.first_chunk(),
            MASKS[HEAD.saturating_sub(self.length)..].first_chunk(),
        ) {
            (Some(&head), Some(&mask)) => u128::from_le_bytes(head) & u128::from_le_bytes(mask),
            _ => padded(self.bytes()),
        }
    }

    #[inline(always)]
    pub fn hash(self) -> u64 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        if self.length <= HEAD {
            hasher.write_u128(self.head())
        } else {
            hasher.write(self.bytes())
        }
        hasher.finish()
    }

    #[inline(always)]
    pub fn equals(self, other: Name) -> bool {
        self.length == other.length
            && if self.length <= HEAD {
                self.head() == other.head()
            } else {
                self.bytes() == other.bytes()
            }
    }

    #[inline(always)]
    pub fn append_to(self, buffer: &mut Vec<u8>) {
        let end = buffer.len() + self.length;
        match self
            .onwards
            .first_chunk::<HEAD>()
            .filter(|_| self.length <= HEAD)
        {
            Some(head) => buffer.extend_from_slice(head),
            None => buffer.extend_from_slice(self.bytes()),
        }
        buffer.truncate(end);
    }
}

/// Reads fewer than sixteen bytes as a number, by two reads that may overlap.
#[inline(always)]
fn padded(bytes: &[u8]) -> u128 {
    let joined =
        |front: u128, back: u128, width: usize| front | back << (8 * (bytes.len() - width));
    if let (Some(&front), Some(&back)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return joined(
            u64::from_le_bytes(front).into(),
            u64::from_le_bytes(back).into(),
            8,
        );
    }
    if let (Some(&front), Some(&back)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return joined(
            u32::from_le_bytes(front).into(),
            u32::from_le_bytes(back).into(),
            4,
        );
    }
    let last_first = bytes.iter().rev();
    last_first.fold(0, |head, &byte| head << 8 | u128::from(byte))
}

#[test]
fn a_name_is_the_same_alone_as_within_a_buffer() {
    let buffer = Vec::from_iter(1..=40);
    for length in 0..=20 {
        let [alone, within] = [
            Name::alone(&buffer[..length]),
            Name::within(&buffer, 0..length),
        ];
        assert!(
            alone.equals(within) && alone.hash() == within.hash(),
            "{length}"
        );
    }
}
