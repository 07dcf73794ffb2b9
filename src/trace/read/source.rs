//! A file's bytes: decompressed, and UTF-8 if it was UTF-16.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::model::text::path_name;
use crate::model::{Error, Fingerprint, Progress, Result, bad_input};

#[derive(Debug, Clone)]
pub enum Source {
    File(PathBuf),
    /// It keeps a fingerprint of what has been read, since a pipe does not say which file feeds it.
    Stdin(Arc<Mutex<Fingerprint>>),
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
            Self::File(path) => path_name(path),
            Self::Stdin(_) => "standard input".into(),
            Self::Embedded { name, .. } => (*name).into(),
        }
    }

    /// Whether writing to `path` would destroy this input. A file that is piped in is known only once it
    /// has been read.
    pub fn is_at(&self, path: &Path) -> bool {
        let Some(target) = identity(path.metadata()) else { return false };
        match self {
            Self::File(own) => identity(own.metadata()) == Some(target),
            Self::Stdin(seen) => {
                let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
                identity(stdin.and_then(|file| file.metadata())) == Some(target)
                    || seen.lock().is_ok_and(|seen| seen.matches_file(path))
            }
            Self::Embedded { .. } => false,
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
            Self::Stdin(seen) => Box::new(FingerprintedStdin(Arc::clone(seen))),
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

/// What tells a regular file from every other, by whichever path or link it is reached.
fn identity(metadata: io::Result<std::fs::Metadata>) -> Option<(u64, u64)> {
    metadata.ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()))
}

struct FingerprintedStdin(Arc<Mutex<Fingerprint>>);

impl Read for FingerprintedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = io::stdin().read(buffer)?;
        self.0.lock().expect("no reader thread panics").add(&buffer[..length]);
        Ok(length)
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
