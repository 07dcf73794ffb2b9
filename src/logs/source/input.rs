//! Opens an input, decompressing it and converting UTF-16 to UTF-8 where needed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::model::text::{path_name, quoted};
use crate::model::{Error, Fingerprint, Progress, Result, bad_input};

/// The file that lists a run's results in their folder.
pub const RESULTS_MANIFEST: &str = ".ratesim-files";

/// A file that is not text fails as a table with a strange header, so those errors give this
/// advice.
pub const IF_NOT_TEXT: &str = "If the file is not text, save a spreadsheet as CSV, unpack \
    anything but gzip and zstd, and give UTF-16 a byte-order mark";

#[derive(Debug, Clone)]
pub enum Source {
    File(PathBuf),
    /// Standard input keeps a fingerprint of what was read, since a pipe does not say which file
    /// feeds it.
    Stdin(Arc<Mutex<Fingerprint>>),
    /// The trace of a built-in scenario.
    Embedded {
        name: &'static str,
        bytes: &'static [u8],
    },
}

pub type Input<'a> = Box<dyn Read + Send + 'a>;

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass unchanged, since
/// replacing those that are not UTF-8 could merge two keys into one.
pub fn decoded(bytes: impl Read + Send) -> impl Read + Send {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path_name(path),
            Self::Stdin(_) => "standard input".into(),
            Self::Embedded { name, .. } => (*name).into(),
        }
    }

    /// Whether writing to `path` would destroy this input. A file that is piped in is known only
    /// once it has been read.
    pub fn is_at(&self, path: &Path) -> bool {
        let Some(target) = identity(path.metadata()) else {
            return false;
        };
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

    /// Returns the size on disk in bytes, or 0 if the source is not a file. Asking for it first
    /// reports a missing file before any other is read.
    pub fn size(&self) -> Result<u64> {
        let Self::File(path) = self else { return Ok(0) };
        Ok(path
            .metadata()
            .map_err(|cause| self.unreadable(&cause))?
            .len())
    }

    pub fn can_be_read_twice(&self) -> bool {
        match self {
            // A path that is missing gets its own error when it is opened.
            Self::File(path) => path.is_file() || !path.exists(),
            Self::Stdin(_) => false,
            Self::Embedded { .. } => true,
        }
    }

    /// Replaces each folder among the inputs with the files in it.
    pub fn with_folders_opened(inputs: Vec<Self>) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        let mut seen = HashSet::new();
        for input in inputs {
            let mut is_new =
                |path: &Path| identity(path.metadata()).is_none_or(|file| seen.insert(file));
            match &input {
                Self::File(folder) if folder.is_dir() => {
                    let files = files_under(folder).map_err(|cause| input.unreadable(&cause))?;
                    if files.is_empty() {
                        return Err(bad_input!(
                            "the folder {} holds no file. Check the path",
                            input.name()
                        ));
                    }
                    // A folder of logs often has a link, such as `current`, to one of them.
                    sources.extend(
                        files
                            .into_iter()
                            .filter(|file| is_new(file))
                            .map(Self::File),
                    );
                }
                Self::File(file) if !is_new(file) => {
                    let name = quoted(input.name());
                    return Err(bad_input!(
                        "{name} is named twice, which would double its requests: name it once"
                    ));
                }
                _ => sources.push(input),
            }
        }
        Ok(sources)
    }

    pub fn open<'a>(&self, progress: &'a dyn Progress) -> Result<Input<'a>> {
        self.decode(progress)
            .map_err(|cause| self.unreadable(&cause))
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
                let mut decoder = zstd::Decoder::new(whole)?;
                // Allow the largest window that `zstd --long` writes. Only as much memory as the
                // file needs is used.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            _ => Box::new(whole),
        };
        Ok(Box::new(decoded(plain)))
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        bad_input!("cannot read {}: {cause}. Check the path", self.name())
    }
}

/// Lists the files in a folder and below it, in order of name. Hidden entries and subfolders of
/// ratesim's own results are left out.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let path = entry.path();
        // A link to a folder is not followed, since it could lead in a circle.
        if entry.file_type()?.is_dir() && !path.join(RESULTS_MANIFEST).exists() {
            files.extend(files_under(&path)?);
        } else if path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

/// Returns a regular file's device and inode, which are the same by any path or link to it.
fn identity(metadata: io::Result<std::fs::Metadata>) -> Option<(u64, u64)> {
    metadata
        .ok()
        .filter(|found| found.is_file())
        .map(|found| (found.dev(), found.ino()))
}

struct FingerprintedStdin(Arc<Mutex<Fingerprint>>);

impl Read for FingerprintedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = io::stdin().read(buffer)?;
        self.0
            .lock()
            .expect("no reader thread panics")
            .add(&buffer[..length]);
        Ok(length)
    }
}

struct Counted<'a> {
    stored: Input<'a>,
    progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stored
            .read(buffer)
            .inspect(|&bytes| self.progress.advance(bytes as u64))
    }
}
