//! A short summary of some bytes, used to tell later whether a file still holds them.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// The length and checksum of all the bytes that have been added.
#[derive(Debug, Clone, Default)]
pub struct Fingerprint {
    length: u64,
    checksum: crc32fast::Hasher,
}

impl Fingerprint {
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut fingerprint = Self::default();
        io::copy(&mut File::open(path)?, &mut fingerprint)?;
        Ok(fingerprint)
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.checksum.update(bytes);
    }

    /// Whether the file has this length and checksum. An empty fingerprint matches no file.
    pub fn matches_file(&self, path: &Path) -> bool {
        let has_same_length = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == self.length);
        self.length > 0
            && has_same_length
            && Self::of_file(path).is_ok_and(|other| other.to_string() == self.to_string())
    }
}

impl Write for Fingerprint {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-{:08x}",
            self.length,
            self.checksum.clone().finalize()
        )
    }
}
