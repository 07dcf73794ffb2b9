//! A file's bytes: decompressed, and UTF-8 if it was UTF-16.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use crate::model::text::printable;
use crate::model::{Error, Progress, Result, bad_input};

#[derive(Debug, Clone)]
pub enum Source {
    File(PathBuf),
    Stdin,
    /// The trace of a built-in scenario.
    Embedded {
        name: &'static str,
        bytes: &'static [u8],
    },
}

pub(super) type Input<'a> = Box<dyn Read + Send + 'a>;

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass unchanged.
pub fn decoded(bytes: impl Read + Send) -> impl Read + Send {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => printable(path.as_os_str().as_encoded_bytes()),
            Self::Stdin => "standard input".into(),
            Self::Embedded { name, .. } => (*name).into(),
        }
    }

    /// Bytes as stored; 0 if unknown. Also finds a missing file before any other is read.
    pub fn size(&self) -> Result<u64> {
        let Self::File(path) = self else { return Ok(0) };
        let metadata = path.metadata().map_err(|cause| self.unreadable(&cause))?;
        if metadata.is_dir() {
            return Err(bad_input!("{0} is a folder: name the files in it, as in {0}/*.log", self.name()));
        }
        Ok(metadata.len())
    }

    pub(super) fn open<'a>(&self, progress: &'a dyn Progress) -> Result<Input<'a>> {
        self.decode(progress).map_err(|cause| self.unreadable(&cause))
    }

    fn decode<'a>(&self, progress: &'a dyn Progress) -> io::Result<Input<'a>> {
        let stored: Input = match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Stdin => Box::new(io::stdin()),
            Self::Embedded { bytes, .. } => Box::new(*bytes),
        };
        let mut stored = Counted { stored, progress };
        let mut magic = Vec::new();
        stored.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = Cursor::new(magic.clone()).chain(stored);
        let plain: Input = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(zstd::Decoder::new(whole)?)
            }
            _ => Box::new(whole),
        };
        Ok(Box::new(decoded(plain)))
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        bad_input!("cannot read {}: {cause}. Check the path", self.name())
    }
}

struct Counted<'a> {
    stored: Input<'a>,
    progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stored.read(buffer).inspect(|&bytes| self.progress.advance(bytes as u64))
    }
}
