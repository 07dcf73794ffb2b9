//! A temporary file for lists that do not fit the memory budget. It has no name on disk, so nothing
//! is left behind however the process ends.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, OnceLock};

use crate::trace::Budget;

/// A handle to the file. Clones share one file, which is created when the first of them needs it.
#[derive(Clone)]
pub struct Overflow {
    /// How much each list may keep in memory.
    pub bytes_in_memory: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    file: OnceLock<File>,
    writing: Mutex<()>,
}

impl Overflow {
    /// Divides the lists' part of the budget, an eighth, among `lists` lists that exist at once.
    pub fn within(budget: Budget, lists: usize) -> Self {
        let share = budget.for_lists() / lists.max(1) as u64;
        Self {
            bytes_in_memory: share.max(32 * 1024) as usize,
            shared: Arc::default(),
        }
    }

    /// Adds bytes to the end of the file, and returns where they are.
    pub(super) fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let _turn = self.shared.writing.lock().expect("no writer panics");
        let mut file = match self.shared.file.get() {
            Some(file) => file,
            None => {
                let made = tempfile::tempfile()?;
                self.shared.file.get_or_init(|| made)
            }
        };
        let start = file.stream_position()?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    /// Reads a range of the file. The buffer is small, since hundreds of ranges may be read at
    /// once.
    pub(super) fn read(&self, unread: Range<u64>) -> BufReader<impl Read> {
        BufReader::with_capacity(
            4096,
            Stretch {
                file: self.shared.file.get(),
                unread,
            },
        )
    }
}

/// Reads one range of the file. It keeps its own position, so that many readers can share the file.
struct Stretch<'a> {
    file: Option<&'a File>,
    unread: Range<u64>,
}

impl Read for Stretch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = self.file else { return Ok(0) };
        let length = buffer
            .len()
            .min((self.unread.end - self.unread.start) as usize);
        file.read_exact_at(&mut buffer[..length], self.unread.start)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}
