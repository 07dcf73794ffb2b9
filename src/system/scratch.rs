//! A temporary folder that is cleaned up even if its process is killed, by a later process.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

/// The process that owns a folder holds a lock on this file inside it. The system releases the lock
/// when the process dies, so an unlocked file marks an abandoned folder.
const LOCK: &str = ".in-use";

/// A folder that is removed when dropped. If a killed process leaves its folder behind, that folder
/// is removed when another is created with the same parent and prefix.
pub struct ScratchFolder {
    folder: TempDir,
    _lock: File,
}

impl ScratchFolder {
    /// Makes a folder in `parent` that only this user can enter, named `prefix` and some random
    /// letters.
    pub fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        remove_abandoned(parent, prefix);
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // The file gets its name only once it is locked, so no other process can find it unlocked.
        let lock = tempfile::NamedTempFile::new_in(folder.path())?;
        let lock = match lock.as_file().lock() {
            Ok(()) => lock.persist(folder.path().join(LOCK))?,
            Err(_) => lock.into_file(),
        };
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders whose owners have died. This is only tidying, so a folder that cannot be
/// read or removed is left as it is.
fn remove_abandoned(parent: &Path, prefix: &str) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        let lock = entry.path().join(LOCK);
        if is_ours && lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
